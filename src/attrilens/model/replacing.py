"""Writing over a model file without losing what it holds."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from attrilens.data.modelfile import DamagedModelError
from attrilens.errors import InputError
from attrilens.images.cache import cache_folder
from attrilens.model.state import State
from attrilens.model.storage import read_state


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """A lock on a model file among this user's processes, kept out of the model's folder."""
    from filelock import FileLock

    name = hashlib.sha256(os.fsencode(Path(path).expanduser().resolve())).hexdigest()[:16]
    with ExitStack() as stack:
        with suppress(OSError):  # a cache that cannot be written must not cost a trained model
            stack.enter_context(FileLock(cache_folder() / "locks" / name))
        yield


def replaced(output: str | os.PathLike[str]) -> State | None:
    """The model at `output`, if any. A file that may be something else of the user's is refused."""
    path = Path(output).expanduser()
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {output}: there is no folder {path.parent}.")
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return None
    try:
        return State(**read_state(path))
    except InputError as error:
        if isinstance(error, DamagedModelError) and path.suffix == ".attrilens":
            return None
        raise InputError(f"Will not write over {output}. {error}") from error
