"""The cache folder, and the features kept in it."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import platformdirs

from attrilens.core.work import Progress
from attrilens.data.output import atomic
from attrilens.data.picture import Box
from attrilens.errors import InputError

_LOCK_WAIT_SECONDS = 60


def cache_folder() -> Path:
    """``ATTRILENS_CACHE``, or the platform's cache folder."""
    chosen = os.environ.get("ATTRILENS_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("attrilens")


def keep_file(path: Path, content: bytes, progress: Progress) -> None:
    """Write a file of the cache whole or not at all. A failure costs time only, so it is a note."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic(path) as file:
            file.write(content)
    except (OSError, InputError) as error:
        progress(f"Could not keep a file for the next run. {error}", 0, 0)


class FeatureCache:
    """One backbone's features, by image content and box, for use from one thread.

    SQLite's transactions keep the file whole through a kill or a full disk, and let processes
    share it. The journal is the default one, as write-ahead logs fail on network drives. A cache
    that cannot be read or written says so once, and the work goes on without it.
    """

    def __init__(self, backbone_key: str, progress: Progress) -> None:
        self._path = cache_folder() / "features" / f"{backbone_key}.sqlite"
        self._progress = progress
        self._database: sqlite3.Connection | None = None
        self._writable = True
        with self._optional():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, timeout=_LOCK_WAIT_SECONDS)
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS features (picture TEXT PRIMARY KEY, vector BLOB)"
            )

    def get(self, digest: str, box: Box | None) -> np.ndarray | None:
        """The features of `box` in the image whose content has `digest`, if they were kept."""
        if self._database:
            with self._optional():
                query = "SELECT vector FROM features WHERE picture = ?"
                for (vector,) in self._database.execute(query, [_name(digest, box)]).fetchall():
                    return np.frombuffer(vector, "<f4")
        return None

    def put(self, rows: Iterable[tuple[str, Box | None, np.ndarray]]) -> None:
        """Keep the features of each digest and box, in one transaction."""
        if self._database and self._writable:
            values = [(_name(digest, box), x.astype("<f4").tobytes()) for digest, box, x in rows]
            with self._optional(), self._database:
                self._database.executemany("INSERT OR IGNORE INTO features VALUES (?, ?)", values)

    def close(self) -> None:
        if self._database:
            self._database.close()

    @contextmanager
    def _optional(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if self._writable:
                self._progress(
                    f"New features are not being cached: {self._path}: {error}. Free some space, "
                    "delete that file, or set ATTRILENS_CACHE to another folder.",
                    0,
                    0,
                )
            self._writable = False


def _name(digest: str, box: Box | None) -> str:
    return digest if box is None else f"{digest} {','.join(str(int(edge)) for edge in box)}"
