"""Read and decode files in other processes, to keep up with a GPU.

A small picture spends much of its time in Python, where threads wait for one another.
"""

import os
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from attrilens.core.blocks.threads import cores
from attrilens.errors import InputError
from attrilens.images.chunks import Chunk, KnownFile, decode_chunk
from attrilens.images.decode import PIXELS_IN_FLIGHT, Crop
from attrilens.images.depth import Levels
from attrilens.images.seen_files import Sighting, read_file

IDLE_SECONDS, FILES_AT_ONCE = 30, 32


def survey(paths: Sequence[Path]) -> list[Sighting | None]:
    """What each file holds, or None if it cannot be read. The paths are absolute."""
    parts = (paths[start : start + FILES_AT_ONCE] for start in range(0, len(paths), FILES_AT_ONCE))
    with _workers() as pool:
        return [sighting for part in pool.map(_survey, parts) for sighting in part]


def decode_apart(chunk: Chunk, side: int, levels: Levels) -> list[Crop | str]:
    """Do `decode_chunk` in another process.

    Large pictures stay in this one, where one limit on memory holds for all threads. Their time
    goes in code that lets other threads run.
    """
    if not all(_is_small(file) for file, _ in chunk):
        return decode_chunk(chunk, side, levels)
    with _workers() as pool:
        return pool.submit(decode_chunk, chunk, side, levels).result()


def _is_small(file: bytes | KnownFile) -> bool:
    if isinstance(file, bytes):
        return False
    width, height = file.content.size
    return width * height <= PIXELS_IN_FLIGHT // cores()


def _survey(paths: Sequence[Path]) -> list[Sighting | None]:
    sightings: list[Sighting | None] = []
    for path in paths:
        try:
            sightings.append(read_file(path)[1])
        except InputError:
            sightings.append(None)
    return sightings


@contextmanager
def _workers() -> Iterator[Executor]:
    try:
        yield _pool(os.getpid())
    except BrokenExecutor as error:
        _pool.cache_clear()
        raise InputError(
            "A process that was decoding pictures was stopped, perhaps for lack of memory. Run "
            "this again: it goes on from there. OMP_NUM_THREADS sets the number of processes."
        ) from error


@cache
def _pool(owner: int) -> Executor:
    """A process for each core. Unlike the standard library's, they do not run the user's script
    again. A forked child is another `owner`, and gets its own.
    """
    from joblib.externals.loky import ProcessPoolExecutor

    pool: Executor = ProcessPoolExecutor(
        cores(),
        timeout=IDLE_SECONDS,
        initializer=_follow,
        initargs=(owner,),
        env={"OPENBLAS_NUM_THREADS": "1"},
    )
    return pool


def _follow(owner: int) -> None:
    """Leave Ctrl-C to the process `owner`, and end if that is killed."""

    def watch() -> None:
        while os.getppid() == owner:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # Windows goes on naming a parent that has ended.
        threading.Thread(target=watch, daemon=True).start()
