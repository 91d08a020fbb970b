"""Writing a command's result to a file, and never over the user's own work.

The cache holds the checksum of each output. A file that still has it is ours to replace.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from attrilens.errors import InputError


@contextmanager
def replacing(output: Path | None, force: bool, inputs: Iterable[object]) -> Iterator[None]:
    """Check `output` before the work, and remember it as ours once that has written it."""
    if output is None:
        yield
        return
    from attrilens.files import check_writable, refuse_overwrite

    refuse_overwrite(output, [Path(str(path)) for path in inputs if path])
    check_writable(output)
    refuse_others_work(output, force)
    yield
    remember(output)


def remember(output: Path) -> None:
    with suppress(OSError):  # Without the record, the next run only asks for --force.
        if output.is_file():
            (record := _record(output)).parent.mkdir(parents=True, exist_ok=True)
            record.write_bytes(_checksum(output))


def write(output: Path, force: bool, blocks: Iterable[bytes]) -> None:
    """Write inside `replacing`. The file may have been edited while the work went on."""
    from attrilens.files import atomic

    with atomic(output) as file:
        file.writelines(blocks)
        refuse_others_work(output, force)


def refuse_others_work(output: Path, force: bool) -> None:
    if force or not output.is_file() or not output.stat().st_size:
        return
    with suppress(OSError):
        if _record(output).read_bytes() == _checksum(output):
            return
    raise InputError(
        f"{output} is there already, and is not an unchanged output of attrilens. Use another "
        "name, or add --force to replace it."
    )


def _record(output: Path) -> Path:
    from attrilens.images.cache import cache_folder

    return cache_folder() / "outputs" / hashlib.sha256(os.fsencode(output.resolve())).hexdigest()


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
