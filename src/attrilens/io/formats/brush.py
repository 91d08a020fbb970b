"""The box round a brush stroke in Label Studio, from its run-length code.

The code is a stream of bits: the count of values (32), the bits in a value less one (5), four sizes
of a run's length less one (4 each), and then runs. The values are the RGBA of each pixel in turn.
"""

from collections.abc import Iterator

from attrilens.io.formats.parsing import MalformedError
from attrilens.io.formats.shapes import Point

CHANNELS = 4


def painted_corners(code: bytes, width: int) -> list[Point]:
    """Points whose extent is that of the painted pixels; none if nothing is painted."""
    corners: list[Point] = []
    for start, stop in _painted_runs(code):
        top, left = divmod(start // CHANNELS, width)
        bottom, right = divmod((stop - 1) // CHANNELS, width)
        if bottom > top:
            left, right = 0, width - 1
        corners += [(left, top), (right + 1, bottom + 1)]
    return corners


def _painted_runs(code: bytes) -> Iterator[tuple[int, int]]:
    bits, at = f"{int.from_bytes(code):0{8 * len(code)}b}", 0

    def read(count: int) -> int:
        nonlocal at
        at += count
        if at > len(bits):
            raise MalformedError("a brush's code is cut short")
        return int(bits[at - count : at], 2)

    total, value_size = read(32), read(5) + 1
    length_sizes = [read(4) + 1 for _ in range(4)]
    start = 0
    while start < total:
        repeats = read(1)
        stop = start + 1 + read(length_sizes[read(2)])
        if not repeats:
            yield from ((k, k + 1) for k in range(start, stop) if read(value_size))
        elif read(value_size):
            yield start, stop
        start = stop
