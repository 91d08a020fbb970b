"""The cache folder, and the files that are kept in it. They are checked as they are read."""

import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.files import atomic


def cache_folder() -> Path:
    """``ATTRILENS_CACHE``, or the platform's cache folder."""
    chosen = os.environ.get("ATTRILENS_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("attrilens")


def keep_file(path: Path, content: bytes, progress: Progress) -> None:
    """Write a file of the cache, with its checksum. A failure costs time only, so it is a note."""
    try:
        for target, part in (path, content), (_checksum_file(path), b"%d" % zlib.crc32(content)):
            with atomic(target) as file:
                file.write(part)
    except InputError as error:
        progress.note(f"Could not keep a file for the next run. {error}")


def kept_file(path: Path) -> bytes | None:
    """What `keep_file` wrote; None if that is gone or damaged."""
    with suppress(OSError):
        checksum, content = _checksum_file(path).read_bytes(), path.read_bytes()
        if checksum == b"%d" % zlib.crc32(content):
            return content
    return None


def kept_graph(key: str, build: Callable[[], bytes], progress: Progress) -> bytes:
    """An ONNX graph from the cache, or else built and kept there."""
    path = cache_folder() / "backbones" / f"{key}.onnx"
    if (graph := kept_file(path)) is None:
        keep_file(path, graph := build(), progress)
    return graph


def _checksum_file(path: Path) -> Path:
    return path.with_suffix(".crc32")
