"""Writing files so that nothing is lost, and tables so that names stay text."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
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
    return "".join(csv_blocks(frame))


def write_csv(frame: "pd.DataFrame", path: str | os.PathLike[str]) -> None:
    """Write `csv_text` atomically, with the byte-order mark that Excel needs for accents."""
    texts = (series.dropna() for _, series in frame.items() if series.dtype.kind not in "biuf")
    plain = all(str(cell).isascii() for cell in chain(frame.columns, *texts))
    with atomic(path) as file:
        file.write(b"" if plain else "\ufeff".encode())
        for block in csv_blocks(frame):
            file.write(block.encode(errors="backslashreplace"))


def csv_blocks(frame: "pd.DataFrame") -> Iterator[str]:
    """`csv_text` in blocks of rows, which keeps the memory flat."""
    yield ",".join(_field(str(name)) for name in frame.columns) + "\n"
    step = max(2**21 // max(frame.shape[1], 1), 1)
    for start in range(0, len(frame), step):
        cells = [_fields(series) for _, series in frame.iloc[start : start + step].items()]
        yield "".join([(",".join(row) or '""') + "\n" for row in zip(*cells, strict=True)])


def _fields(series: "pd.Series") -> list[str]:
    """The CSV field of each row."""
    if series.dtype == object:
        series = series.map(str, na_action="ignore")  # Lists have no hash, and True hashes as 1.
    codes, distinct = series.factorize()
    if series.dtype.kind in "iuf":
        numbers = np.asarray(distinct)
        fields = list(map(str, numbers if numbers.itemsize < 8 else numbers.tolist()))
    else:
        fields = [_field(str(value)) for value in distinct.tolist()]
    return np.array([*fields, ""], object)[codes].tolist()


def _field(text: str) -> str:
    if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
