"""A table of the cache: rows of one size, each under a name and with a checksum."""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from attrilens.core.progress import Progress, silent
from attrilens.images.cache import cache_folder

NAMES_AT_ONCE = 500
# Others hold the lock for milliseconds, so a longer wait means that one of them is stuck.
_LOCK_WAIT_SECONDS = 3
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")

Row = tuple[bytes, bytes]
"""A vector, and any more bytes. With features those are the picture's perceptual hash."""


class CacheTable:
    """The table `name`, whose vectors have `size` bytes, for use from one thread.

    SQLite's transactions keep the file whole through a kill or a full disk, and let processes
    share it. The journal is the default one, as write-ahead logs fail on network drives. A table
    that cannot be used says so once, and the work goes on without it.
    """

    def __init__(self, name: str, size: int, progress: Progress) -> None:
        self._path = cache_folder() / f"{name}.sqlite"
        self._size, self._progress = size, progress
        self._database: sqlite3.Connection | None = None
        self._writable = True
        with self._optional():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = database = sqlite3.connect(self._path, timeout=_LOCK_WAIT_SECONDS)
            database.text_factory = bytes
            database.execute(
                "CREATE TABLE IF NOT EXISTS features "
                "(picture TEXT PRIMARY KEY, vector BLOB, seal BLOB)"
            )

    def get(self, names: Sequence[str]) -> dict[str, Row]:
        """What was kept under these names, less any row that has been damaged since."""
        rows = {}
        for start in range(0, len(names), NAMES_AT_ONCE):
            for name, vector, seal in self._select(names[start : start + NAMES_AT_ONCE]):
                if not (isinstance(vector, bytes) and isinstance(seal, bytes)):
                    continue
                if len(vector) == self._size and seal == _seal(name, vector, seal[4:]):
                    rows[name.decode()] = vector, seal[4:]
        return rows

    def put(self, rows: Iterable[tuple[str, Row]]) -> None:
        """Keep each name's row, in one transaction."""
        if self._database and self._writable:
            values = ((name, row[0], _seal(name.encode(), *row)) for name, row in rows)
            with self._optional(), self._database:
                self._database.executemany("REPLACE INTO features VALUES (?, ?, ?)", values)

    def _select(self, names: Sequence[str]) -> list[tuple[bytes, object, object]]:
        if self._database:
            with self._optional():
                marks = ",".join("?" * len(names))
                query = f"SELECT picture, vector, seal FROM features WHERE picture IN ({marks})"
                return self._database.execute(query, names).fetchall()
        return []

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
                remedy = "It was damaged or out of date, and the next run makes it anew."
                self.close()
                with suppress(OSError):
                    self._path.unlink()
            if self._writable:
                self._progress.note(
                    f"New features are not being cached: {self._path}: {error}. {remedy}"
                )
            self._writable = False


def feature_table(key: str, width: int, progress: Progress) -> CacheTable:
    """The float32 features of the network with this `key`."""
    return CacheTable(f"features/{key}", 4 * width, progress)


def recent_table(folder: str, key: str, size: int, kept: int) -> CacheTable:
    """One model's table in a `folder` that holds those of the last `kept` models alone."""
    table, tables = CacheTable(f"{folder}/{key}", size, silent), cache_folder() / folder
    with suppress(OSError):
        os.utime(tables / f"{key}.sqlite")
        for old in sorted(tables.glob("*.sqlite"), key=os.path.getmtime)[:-kept]:
            old.unlink()
    return table


def _seal(name: bytes, vector: bytes, more: bytes) -> bytes:
    """A checksum of the whole row, then its further bytes."""
    return zlib.crc32(vector, zlib.crc32(name + more)).to_bytes(4) + more
