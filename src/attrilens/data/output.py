"""Writing files so that nothing is lost, and tables so that names stay text."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from attrilens.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?%?")
_NEEDS_QUOTES = re.compile(r'[",;|\t\r\n]|^ ')


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only once it is whole and on the disk.

    A link keeps pointing at the file, and the file keeps its permissions.
    """
    given = Path(path).expanduser()
    target = Path(os.path.realpath(given))
    temporary = target.parent / f".{target.name[:40]}.{secrets.token_hex(6)}.tmp"
    try:
        if given.exists() and not (given.is_file() and os.access(given, os.W_OK)):
            # A pipe or device is written in place; a folder or read-only file refuses here.
            with given.open("wb") as file:
                yield file
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier file is unchanged."
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def refuse_overwrite(output: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of `inputs`, under any name or link."""
    try:
        written = Path(output).expanduser().stat()
    except OSError:
        return
    for path in inputs:
        with suppress(OSError):
            if os.path.samestat(written, Path(path).expanduser().stat()):
                raise InputError(
                    f"The output {output} would overwrite the input {path}. Choose another name."
                )


def csv_text(frame: "pd.DataFrame") -> str:
    """`frame` as CSV, without its index.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which the readers
    here take off again. Each distinct value is formatted once, so rounded numbers are fastest.
    """
    return "".join(_csv_blocks(frame)[1])


def write_csv(frame: "pd.DataFrame", path: str | os.PathLike[str]) -> None:
    """Write `csv_text` atomically, with the byte-order mark that Excel needs for accents."""
    plain, blocks = _csv_blocks(frame)
    with atomic(path) as file:
        file.write(b"" if plain else "\ufeff".encode())
        for block in blocks:
            file.write(block.encode(errors="backslashreplace"))


def _csv_blocks(frame: "pd.DataFrame") -> tuple[bool, Iterator[str]]:
    """Whether the text is all ASCII, and the text in blocks of rows."""
    header = ",".join(_field(str(name)) for name in frame.columns)
    columns = [_fields(series) for _, series in frame.items()]
    plain = header.isascii() and all("".join(fields).isascii() for fields, _ in columns)

    def blocks() -> Iterator[str]:
        yield header + "\n"
        for start in range(0, len(frame), 2000):
            cells = [fields[codes[start : start + 2000]].tolist() for fields, codes in columns]
            yield "".join([(",".join(row) or '""') + "\n" for row in zip(*cells, strict=True)])

    return plain, blocks()


def _fields(series: "pd.Series") -> tuple[np.ndarray, np.ndarray]:
    """The CSV field for each distinct value, and each row's place among them."""
    if series.dtype == object:
        series = series.map(str, na_action="ignore")  # Lists have no hash, and True hashes as 1.
    codes, distinct = series.factorize()
    if series.dtype.kind in "iuf":
        numbers = np.asarray(distinct)
        fields = list(map(str, numbers if numbers.itemsize < 8 else numbers.tolist()))
    else:
        fields = [_field(str(value)) for value in distinct.tolist()]
    return np.array([*fields, ""], object), codes.astype(np.int32)


def _field(text: str) -> str:
    if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
