"""New tables as CSV, in which names stay text."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?%?")
_NEEDS_QUOTES = re.compile(r'[",;|\t\r\n]|^ ')


def csv_text(frame: pd.DataFrame) -> str:
    """`frame` as CSV, without its index.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which the readers
    here take off again. Each distinct value is formatted once, which makes this several times
    as fast as pandas on predictions; ``python -m benchmarks tables`` measures that.
    """
    return "".join(csv_blocks(frame))


def csv_bytes(frame: pd.DataFrame) -> Iterator[bytes]:
    """`csv_text` in UTF-8, with the byte-order mark that Excel needs for accents."""
    texts = (series.dropna() for _, series in frame.items() if series.dtype.kind not in "biuf")
    if not all(str(cell).isascii() for cell in chain(frame.columns, *texts)):
        yield "\ufeff".encode()
    yield from (block.encode(errors="backslashreplace") for block in csv_blocks(frame))


def csv_blocks(frame: pd.DataFrame) -> Iterator[str]:
    """`csv_text` in blocks of rows, which keeps the memory flat."""
    yield ",".join(csv_field(str(name)) for name in frame.columns) + "\n"
    step = max(2**21 // max(frame.shape[1], 1), 1)
    for start in range(0, len(frame), step):
        cells = [_fields(series) for _, series in frame.iloc[start : start + step].items()]
        yield "".join([(",".join(row) or '""') + "\n" for row in zip(*cells, strict=True)])


def _fields(series: pd.Series) -> list[str]:
    """The CSV field of each row."""
    if series.dtype == object:
        series = series.map(str, na_action="ignore")  # Lists have no hash, and True hashes as 1.
    codes, distinct = series.factorize()
    if series.dtype.kind in "iuf":
        numbers = np.asarray(distinct)
        fields = list(map(str, numbers if numbers.itemsize < 8 else numbers.tolist()))
    else:
        fields = [csv_field(str(value)) for value in distinct.tolist()]
    return np.array([*fields, ""], object)[codes].tolist()


def csv_field(text: str, quoted: bool = False) -> str:
    """`text` as a field under any separator, with no formula in it."""
    if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if quoted or _NEEDS_QUOTES.search(text) else text
