"""The bytes of a picture's file."""

import os
import stat
from collections.abc import Collection
from pathlib import Path

from attrilens.errors import InputError

MAX_BYTES = 2**30


def read_source(source: Path | bytes, size: int = -1) -> bytes:
    """A picture's file, or its first `size` bytes; or an `InputError` with a short cause."""
    if isinstance(source, bytes):
        return source
    try:
        facts = source.stat()
        if not stat.S_ISREG(facts.st_mode):
            raise InputError(f"not a file: {source}")
        if facts.st_size > MAX_BYTES:
            raise InputError(f"too large: over {MAX_BYTES:,} bytes; scale the picture down")
        with source.open("rb") as file:
            return file.read(size)
    except InputError:
        raise
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise InputError(f"missing: {source}") from error
    except OSError as error:
        raise InputError(f"unreadable: {source}: {error.strerror}") from error


def refuse_mostly_missing(sources: Collection[Path | bytes]) -> None:
    """Stop if more than half of the files are not there, which means that the folder is wrong."""
    # Unlike Path.exists, this takes a name that is too long or unreachable for a missing one.
    missing = [s for s in sources if isinstance(s, Path) and not os.path.exists(s)]  # noqa: PTH110
    if 2 * len(missing) <= len(sources):
        return
    if len(sources) == 1:
        raise InputError(f"There is no picture at {missing[0].absolute()}. Check the path.")
    raise InputError(
        f"{len(missing):,} of the {len(sources):,} image files are missing. The first path tried "
        f"was {missing[0].absolute()}. Name the folder that holds them with --images."
    )
