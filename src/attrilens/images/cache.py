"""The cache folder, and what is kept in it. All of it is checked as it is read."""

import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs

from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.files import atomic

# Others hold the lock for milliseconds, so a longer wait means that one of them is stuck.
_LOCK_WAIT_SECONDS = 3
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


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


@dataclass(frozen=True)
class Described:
    """A picture's `features`, and its perceptual `hash`, which caches of version 0.1 lack."""

    features: np.ndarray
    hash: bytes | None


class FeatureCache:
    """One backbone's features by a name for each picture, for use from one thread.

    SQLite's transactions keep the file whole through a kill or a full disk, and let processes
    share it. The journal is the default one, as write-ahead logs fail on network drives. A cache
    that cannot be used says so once, and the work goes on without it.
    """

    def __init__(self, backbone_key: str, width: int, progress: Progress) -> None:
        self._path = cache_folder() / "features" / f"{backbone_key}.sqlite"
        self._width, self._progress = width, progress
        self._database: sqlite3.Connection | None = None
        self._writable = True
        with self._optional():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = database = sqlite3.connect(self._path, timeout=_LOCK_WAIT_SECONDS)
            database.text_factory = bytes
            database.execute(
                "CREATE TABLE IF NOT EXISTS features (picture TEXT PRIMARY KEY, vector BLOB)"
            )
            with suppress(sqlite3.OperationalError):  # It is there already.
                database.execute("ALTER TABLE features ADD COLUMN seal BLOB")

    def get(self, name: str) -> Described | None:
        """What was kept for a picture, unless it has been damaged since."""
        if self._database:
            with self._optional():
                query = "SELECT vector, seal FROM features WHERE picture = ?"
                for vector, seal in self._database.execute(query, [name]).fetchall():
                    whole = isinstance(vector, bytes) and len(vector) == 4 * self._width
                    picture_hash = seal[4:] if isinstance(seal, bytes) else None
                    if whole and seal == (picture_hash and _seal(name, vector, picture_hash)):
                        return Described(np.frombuffer(vector, "<f4"), picture_hash or None)
        return None

    def put(self, rows: Iterable[tuple[str, Described]]) -> None:
        """Keep each name's description, in one transaction."""
        if self._database and self._writable:
            vectors = ((name, row.features.astype("<f4").tobytes(), row.hash) for name, row in rows)
            values = [(name, x, _seal(name, x, hashed or b"")) for name, x, hashed in vectors]
            with self._optional(), self._database:
                self._database.executemany("REPLACE INTO features VALUES (?, ?, ?)", values)

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    @contextmanager
    def _optional(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            code = getattr(error, "sqlite_errorname", "")
            remedy = "Free some space, or set ATTRILENS_CACHE to another folder."
            if code.startswith("SQLITE_BUSY"):
                remedy = "Another program holds it."
                self.close()  # Each further picture would wait as long.
            elif code.startswith(_DAMAGE):
                remedy = "It was damaged, and the next run makes it anew."
                self.close()
                with suppress(OSError):
                    self._path.unlink()
            if self._writable:
                self._progress.note(
                    f"New features are not being cached: {self._path}: {error}. {remedy}"
                )
            self._writable = False


def _seal(name: str, vector: bytes, picture_hash: bytes) -> bytes:
    """A checksum of the whole row, then the picture's hash."""
    return zlib.crc32(name.encode() + picture_hash + vector).to_bytes(4) + picture_hash
