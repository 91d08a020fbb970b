"""Patch tokens on disk, for as long as a head is being trained on them."""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from attrilens.core.adamw import Checkpoint, Weights, checkpoint_from, starting_at
from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.files import locked
from attrilens.images.cache import cache_folder, keep_file, kept_file

STEPS = 127 / 4.5
"""Tokens have a deviation of 1, and are stored as whole multiples of one over this."""
ABANDONED_AFTER_SECONDS = 3 * 24 * 3600


def as_int8(tokens: np.ndarray) -> np.ndarray:
    """Tokens as they are stored."""
    return np.asarray(np.rint(tokens * STEPS).clip(-127, 127).astype(np.int8))


class TokenStore:
    """Named parts of tokens, and the checkpoints of the heads that read them.

    A file counts once its checksum is there, so a run that was interrupted goes on from those.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def part(self, name: str, make: Callable[[], bytes]) -> bytes:
        """A part's content, which is made and kept unless it is there."""
        if (content := kept_file(self._path(name))) is None:
            self.keep(name, content := make())
        return content

    def has(self, name: str) -> bool:
        """Whether a part is there, and whole."""
        return kept_file(self._path(name)) is not None

    def keep(self, name: str, content: bytes) -> None:
        keep_file(self._path(name), content, _Fatal())

    def read_into(self, out: np.ndarray, name: str, offset: int = 0) -> None:
        """Fill `out` from a part that has been made."""
        with self._path(name).open("rb", buffering=0) as file:
            file.seek(offset)
            file.readinto(out.data)

    def require_room(self, names: list[str], bytes_each: int) -> None:
        """Refuse to start on parts that the disk cannot hold."""
        needed = bytes_each * sum(not self._path(name).exists() for name in names)
        if needed > shutil.disk_usage(self.folder).free:
            raise InputError(
                f"This training needs {needed / 1e9:.1f} GB more in {self.folder.parent} while "
                "it runs. Free some space, or set ATTRILENS_CACHE to another folder."
            )

    def checkpoint[Head: Weights](self, name: str, first: Head) -> Checkpoint[Head]:
        """Where the training of that name stopped, or else its start from the head `first`."""
        content = kept_file(self._checkpoint_path(name))
        return checkpoint_from(content, type(first)) if content else starting_at(first)

    def keep_checkpoint(self, name: str, point: Checkpoint, progress: Progress) -> None:
        keep_file(self._checkpoint_path(name), point.to_bytes(), progress)

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.tokens"

    def _checkpoint_path(self, name: str) -> Path:
        return self.folder / f"head-{name}.npz"


class _Fatal(Progress):
    def note(self, text: str) -> None:
        raise InputError(text)


@contextmanager
def token_store(job: bytes) -> Iterator[TokenStore]:
    """Lend the store of the `job` that these bytes describe. It is deleted unless the work fails;
    what other runs left is deleted after three days.
    """
    folder = cache_folder() / "tokens" / hashlib.sha256(job).hexdigest()[:32]
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make {folder.parent}: {error.strerror}. Set ATTRILENS_CACHE."
        ) from error
    for other in folder.parent.glob("[!.]*"):
        with suppress(OSError):
            if other != folder and time.time() - other.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                shutil.rmtree(other)
    with locked(folder):
        folder.mkdir(exist_ok=True)
        yield TokenStore(folder)
        shutil.rmtree(folder, ignore_errors=True)
