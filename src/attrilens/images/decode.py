"""Image files to upright sRGB pixels, decoded no larger than they are needed."""

import functools
import importlib.util
import io
import math
import struct
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from attrilens.errors import InputError
from attrilens.images import depth
from attrilens.images.colour import plain_colours, to_srgb
from attrilens.images.depth import Levels
from attrilens.images.perceptual_hash import SIDE as HASH_SIDE
from attrilens.images.perceptual_hash import perceptual_hash
from attrilens.images.picture import Box, Picture
from attrilens.images.sources import read_source

MAX_PIXELS = 160_000_000
LEVEL_SAMPLE = 100
REDUCING_GAP = 3
"""A resize first averages blocks of pixels, while that leaves so many times the size."""
# Leaves out the formats that Pillow reads by running another program, such as EPS.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "JPEG2000", "AVIF")

_TOO_LARGE = f"too large: over {MAX_PIXELS:,} pixels; scale the picture down"
# The formats that can be decoded small: JPEG at a half to an eighth, HEIF from its own preview.
# They are decoded this many times larger than needed, which hides their cruder filters.
_MARGINS = {"JPEG": 2, "MPO": 2, "HEIF": 1.5}
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_DECODER_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, LookupError)
_EACH_ITS_OWN: Levels = {}
# All threads together decode no more than this at once. A larger picture is decoded alone.
PIXELS_IN_FLIGHT = 50_000_000
_room, _room_changed = PIXELS_IN_FLIGHT, threading.Condition()

Size = tuple[int, int]

# Pillow warns from 89 megapixels, which phones exceed; MAX_PIXELS is the limit here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# glibc gives a freed block back only if it is over 32 MB. Pillow's are 16 MB, so each thread would
# keep as much as its largest picture took.
Image.core.set_block_size(max(Image.core.get_block_size(), 2**26))


@dataclass(frozen=True)
class Crop:
    """A box squashed to uint8 `pixels` (side, side, 3), and its `perceptual_hash`."""

    pixels: np.ndarray
    hash: bytes


def square_crops(
    data: bytes, boxes: Sequence[Box | None], side: int, levels: Levels
) -> list[Crop | str]:
    """Each box of an image, or the cause of its failure."""

    def crop(part: Image.Image, size: Size, profile: bytes | None) -> Crop:
        return Crop(np.asarray(_resized(part, size, profile)), perceptual_hash(part))

    try:
        crops = _cut(data, boxes, levels, lambda *_: (side, side), crop)
    except InputError as error:
        return [str(error)] * len(boxes)
    if side >= HASH_SIDE:
        return crops
    # For so small a crop, the picture may have been decoded too small to be hashed.
    pairs = zip(crops, square_crops(data, boxes, HASH_SIDE, levels), strict=True)
    return [
        Crop(a.pixels, b.hash) if isinstance(a, Crop) and isinstance(b, Crop) else a
        for a, b in pairs
    ]


def resized_parts(
    data: bytes, boxes: Sequence[Box], sizes: Sequence[Size], levels: Levels
) -> list[np.ndarray]:
    """Uint8 (height, width, 3) of each box of an image, in its own size.

    Raises `InputError`, with a short cause, if the picture cannot be read.
    """
    parts = _cut(data, boxes, levels, lambda place, *_: sizes[place], _resized)
    if cause := next((part for part in parts if isinstance(part, str)), None):
        raise InputError(cause)
    return [np.asarray(part) for part in parts]


def thumbnail(picture: Picture, side: int, levels: Levels = _EACH_ITS_OWN) -> bytes:
    """A JPEG of the upright picture or its box, at most `side` pixels wide and high.

    Raises `InputError`, with a short cause, if the picture cannot be read.
    """

    def fitted(place: int, width: int, height: int) -> Size:
        fit = min(1, side / max(width, height))
        return max(1, round(width * fit)), max(1, round(height * fit))

    (part,) = _cut(read_source(picture.source), [picture.box], levels, fitted, _resized)
    if isinstance(part, str):
        raise InputError(part)
    out = io.BytesIO()
    part.save(out, "JPEG", quality=82)
    return out.getvalue()


def choose_levels(pictures: Sequence[Picture]) -> dict[str, tuple[float, float]]:
    """One scale for each kind of deep picture in a seeded sample of `pictures`."""
    sources = list(dict.fromkeys(picture.source for picture in pictures))
    ranges: dict[str, list[tuple[float, float]]] = {}
    for row in np.random.default_rng(0).permutation(len(sources))[:LEVEL_SAMPLE]:
        with suppress(InputError):
            if not read_source(sources[row], 8).startswith(depth.DEEP_SIGNATURES):
                continue
            with _opened(data := read_source(sources[row])) as image, _in_flight(image):
                if depth.is_deep(image, data, _EACH_ITS_OWN):
                    values = depth.deep_values(image, data)
                    ranges.setdefault(depth.kind_of(values), []).append(depth.bulk(values))
    return {kind: depth.common_levels(kind, ranges[kind]) for kind in sorted(ranges)}


def header_facts(data: bytes) -> tuple[bool, Size]:
    """Whether a file's pixels depend on levels, and its upright size; (0, 0) if it is no
    picture.
    """
    with suppress(InputError), _opened(data) as image:
        deep = data.startswith(depth.DEEP_SIGNATURES) and depth.is_deep(image, data, _EACH_ITS_OWN)
        return deep, _upright_size(image)
    return False, (0, 0)


def upright_size(picture: Picture) -> tuple[int, int]:
    """The width and height of the whole picture once it is upright: the frame of its boxes."""
    with _opened(read_source(picture.source)) as image:
        return _upright_size(image)


def _cut[T](
    data: bytes,
    boxes: Sequence[Box | None],
    levels: Levels,
    size_of: Callable[[int, int, int], Size],
    finish: Callable[[Image.Image, Size, bytes | None], T],
) -> list[T | str]:
    """Cut out and `finish` each box, decoding once for all that need the same resolution.

    `size_of` takes a box's place, width and height, and gives the size that it is wanted in.
    """
    with _opened(data) as image:
        width, height = _upright_size(image)
        margin = _MARGINS.get(image.format or "")
    parts: list[T | str] = []
    wanted: dict[Size | None, list[tuple[int, Box, Size]]] = {}
    for i, box in enumerate(boxes):
        left, top, right, bottom = box or (0, 0, width, height)
        inside = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
        w, h = inside[2] - inside[0], inside[3] - inside[1]
        parts.append(f"empty box: {box} covers none of the {width} x {height} picture")
        if w > 0 and h > 0:
            size = size_of(i, w, h)
            # Each box picks its own resolution, so that its pixels do not depend on the others.
            reduction = int(min(w / size[0], h / size[1]) / margin) if margin else 1
            wanted.setdefault(_draft(data, reduction), []).append((i, inside, size))
    for draft, requests in wanted.items():
        with _decoded(data, draft, levels) as (pixels, profile):
            zoom = np.tile([pixels.width / width, pixels.height / height], 2)
            for i, inside, size in requests:
                edges = tuple(np.rint(zoom * inside))
                whole = edges == (0, 0, *pixels.size)
                parts[i] = finish(pixels if whole else pixels.crop(edges), size, profile)
    return parts


def _draft(data: bytes, reduction: int) -> tuple[int, int] | None:
    """The size to ask for to get the file's smallest form within `reduction`; None for the full."""
    if reduction < 2:
        return None
    with _opened(data) as image:
        full = image.size
        image.draft(None, (image.width // reduction, image.height // reduction))
        # JPEG's reduced sizes are rounded up, and asking for one exactly would get the next.
        return None if image.size == full else (max(image.width - 1, 1), max(image.height - 1, 1))


def _resized(part: Image.Image, size: Size, profile: bytes | None) -> Image.Image:
    return to_srgb(part.resize(size, Image.Resampling.BICUBIC, reducing_gap=REDUCING_GAP), profile)


@contextmanager
def _decoded(
    data: bytes, draft: Size | None, levels: Levels
) -> Iterator[tuple[Image.Image, bytes | None]]:
    """The upright pixels, of at least the size `draft`, and their colour profile."""
    with _opened(data) as image:
        # A progressive JPEG is held at full size, whatever size it is decoded to.
        progressive = image.size if "progressive" in image.info else None
        if draft:
            image.draft(None, draft)
        with _in_flight(image, progressive):
            turn, pixels = _TURNS.get(_orientation(image)), image
            if depth.is_deep(image, data, levels):
                pixels = depth.eight_bits(depth.deep_values(image, data), levels)
            pixels = plain_colours(pixels)
            pixels = pixels if turn is None else pixels.transpose(turn)
            yield pixels, image.info.get("icc_profile")
            pixels.close()


@contextmanager
def _in_flight(image: Image.Image, size: Size | None = None) -> Iterator[None]:
    """Wait until there is room to decode `image`, and free its pixels before giving that up."""
    global _room
    count = min(math.prod(size or image.size), PIXELS_IN_FLIGHT)
    with _room_changed:
        _room_changed.wait_for(lambda: _room >= count)
        _room -= count
    try:
        yield
    finally:
        image.close()
        with _room_changed:
            _room += count
            _room_changed.notify_all()


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    """Open an image by its content, and turn what its decoder raises into an `InputError`."""
    if not data:
        raise InputError("empty file")
    try:
        with _header(data) as image:
            if image.width * image.height > MAX_PIXELS:
                raise InputError(_TOO_LARGE)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(_TOO_LARGE) from error
    except MemoryError as error:
        raise InputError("too large for this machine's memory; scale the picture down") from error
    except UnidentifiedImageError as error:
        raise InputError("not an image, or its header is damaged") from error
    except (*_DECODER_ERRORS, struct.error) as error:
        raise InputError(f"damaged: {' '.join(str(error).split())[:120]}") from error


def _header(data: bytes) -> Image.Image:
    formats = FORMATS + _heif() if data[4:8] == b"ftyp" else FORMATS
    try:
        return Image.open(io.BytesIO(data), formats=formats)
    except UnidentifiedImageError:
        if data[:4] in TiffImagePlugin.PREFIXES:
            return depth.DeepTiff(io.BytesIO(data))
        raise


@functools.cache
def _heif() -> tuple[str]:
    # pi-heif is the same decoder without GPL code, but cannot read a picture's quick preview.
    library = "pillow_heif" if importlib.util.find_spec("pillow_heif") else "pi_heif"
    importlib.import_module(library).register_heif_opener()
    return ("HEIF",)


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation still to be applied; the TIFF and HEIF decoders apply their own."""
    if image.format in ("TIFF", "HEIF"):
        return 1
    try:
        # PNG's own getexif would decode all the pixels, to look for tags behind them.
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    except (*_DECODER_ERRORS, struct.error):
        return 1


def _upright_size(image: Image.Image) -> tuple[int, int]:
    return (image.height, image.width) if 5 <= _orientation(image) <= 8 else image.size
