"""Writing files so that nothing is lost."""

import os
import shutil
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from attrilens.errors import InputError

Stamp = tuple[int, ...] | None
MAX_CHECKSUM_BYTES = 2**24


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Hold off every other attrilens that would change `path`, whoever runs it and wherever."""
    from filelock import FileLock

    lock_file = _beside(path, "lock")
    with _writing(path):
        lock_file.touch()  # Where no file can be made, filelock may try for ever.
        lock = FileLock(lock_file, is_singleton=True)
        lock.acquire()
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # A waiter sees that its file is gone, and locks a new one.
                lock_file.unlink()
        lock.release()


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only once it is whole and on the disk.

    A link keeps pointing at the file, and the file keeps its permissions. The temporary file
    always has the same name, so one that a killed run leaves is gone after the next.
    """
    given = Path(path).expanduser()
    target, temporary = Path(os.path.realpath(given)), _beside(path, "tmp")
    with _writing(path):
        if given.exists() and not (given.is_file() and os.access(given, os.W_OK)):
            # A pipe or device is written in place; a folder or read-only file refuses here.
            with given.open("wb") as file:
                yield file
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with locked(path):
            try:
                temporary.unlink(missing_ok=True)
                with temporary.open("xb") as file:
                    if target.exists():
                        shutil.copymode(target, temporary)
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
                temporary.replace(target)
            finally:
                temporary.unlink(missing_ok=True)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse, before any work is done for it, an output that could not be written."""
    given = Path(path).expanduser()
    with _writing(path):
        if not given.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {given.parent}.")
        with suppress(FileNotFoundError):
            given.stat()  # Unlike the tests below, this refuses a name that is too long.
        if given.is_file() or given.is_dir():
            given.open("ab").close()
        if given.is_file() or not given.exists():
            with locked(path):
                _beside(path, "tmp").unlink(missing_ok=True)


def stamp_of(path: str | Path) -> Stamp:
    """What changes whenever a file does: its inode, size and two times. None if there is none.

    Network drives that have no inodes keep times in whole seconds, so two files of one size could
    pass for each other. There a checksum takes the inode's place, unless the file is large.
    """
    try:
        facts = os.stat(path)  # noqa: PTH116 - a Path for each of many files is slow
        identity = facts.st_ino
        if not identity and stat.S_ISREG(facts.st_mode) and facts.st_size <= MAX_CHECKSUM_BYTES:
            identity = zlib.crc32(Path(path).read_bytes())
    except OSError, ValueError:
        return None
    return identity, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


def _beside(path: str | os.PathLike[str], kind: str) -> Path:
    target = Path(os.path.realpath(Path(path).expanduser()))
    whole_name = zlib.crc32(os.fsencode(target.name))
    return target.parent / f".{target.name[:40]}.{whole_name:08x}.{kind}"


@contextmanager
def _writing(path: object) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier file is unchanged."
        ) from error


def refuse_overwrite(output: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of `inputs`, under any name or link."""
    target = Path(output).expanduser()
    try:
        written = target.stat()
    except OSError:
        return
    for path in inputs:
        with suppress(OSError):
            if _same_file(target, written, Path(path).expanduser()):
                raise InputError(
                    f"The output {output} would overwrite the input {path}. Choose another name."
                )


def _same_file(path: Path, status: os.stat_result, other: Path) -> bool:
    """Whether `other` is the file at `path`, which has this `status`."""
    other_status = other.stat()
    if status.st_ino and other_status.st_ino:
        return os.path.samestat(status, other_status)
    # Some network drives give every file the inode 0. Many of them also ignore letter case.
    if (status.st_size, status.st_mtime_ns) != (other_status.st_size, other_status.st_mtime_ns):
        return False
    return os.path.realpath(path).casefold() == os.path.realpath(other).casefold()
