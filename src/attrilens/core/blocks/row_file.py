"""Rows that are too many for memory, in a temporary file."""

import mmap
import shutil
import tempfile
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from attrilens.errors import InputError

MOST_IN_MEMORY = 128 * 2**20


class RowFile:
    """A float32 matrix that is indexed like an array. Its file has no name, so not even a killed
    run leaves it behind. Each read maps the file anew, which lets its pages leave the process.
    """

    dtype = np.dtype(np.float32)

    def __init__(self, shape: tuple[int, int], folder: Path) -> None:
        self.shape, self._lock, self._folder = shape, threading.Lock(), folder
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.truncate(4 * shape[0] * shape[1])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> np.ndarray:
        whole = mmap.mmap(self._file.fileno(), 0)
        return np.asarray(np.frombuffer(whole, self.dtype).reshape(self.shape)[rows])

    def __setitem__(self, rows: int | slice, values: np.ndarray) -> None:
        """Write one row or a run of them. Through a map, a full disk would kill the process."""
        first = rows.indices(len(self))[0] if isinstance(rows, slice) else rows
        try:
            with self._lock:
                self._file.seek(4 * first * self.shape[1])
                self._file.write(np.ascontiguousarray(values, self.dtype).data)
                self._file.flush()
        except OSError as error:
            raise InputError(
                f"The features need {4e-9 * self.shape[0] * self.shape[1]:.1f} GB "
                f"in {self._folder} "
                f"while this runs: {error.strerror}. Free some space, or set ATTRILENS_CACHE to "
                "another folder."
            ) from error


def empty_rows(n: int, width: int, folder: Path) -> np.ndarray | RowFile:
    """Room for float32 (n, width): in `folder` if that is much and fits there twice over, which
    leaves room to cache it; or else in memory.
    """
    if (size := 4 * n * width) > MOST_IN_MEMORY:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(folder).free > 2 * size:
                return RowFile((n, width), folder)
    return np.empty((n, width), np.float32)
