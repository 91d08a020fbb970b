"""Any table that a user brings, as named columns under the right header."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from attrilens.dataset.texts import NO, YES, clean, fold, key_of, number_of, text_of
from attrilens.errors import InputError, require, suggestion
from attrilens.io.paths import is_image_name
from attrilens.io.tables import sheets
from attrilens.io.tables.cells import Column
from attrilens.io.tables.own_columns import own_name

Source = str | os.PathLike[str] | pd.DataFrame
WORKBOOKS = frozenset([".xlsx", ".xlsm", ".xls", ".ods"])
PARQUET = frozenset([".parquet", ".pq"])
TABLE_SUFFIXES = (
    WORKBOOKS | PARQUET | {".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".xml"}
)
MAX_ROWS = 10_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 500_000_000
MAX_DISTINCT = 20_000_000
_HEADINGS = frozenset(["image", "path", "img_name", "filename", "class", "label", "attribute"])


class EmptyTableError(InputError):
    """A table has no rows."""


@dataclass(frozen=True, eq=False)
class Table:
    """The rows under a header. `frame` is the user's DataFrame, if the table came as one, and
    `dialect` says how it is written, if it came as the text file `name` in `folder`. One that was
    converted from another `layout` may bring what that `declares`, as a schema's entries.
    `origin` tells the tables that were made from a whole folder. A text table that is not yet in
    its file has its `content`. Of an export, some columns are `passed_over` for a reason unless the
    user asks for them, and some fields are `unread`. It may also name `empty_pictures`, which have
    no row and no object, each with its split; and `unfinished_pictures`, which nobody has done.
    """

    name: str
    folder: Path
    columns: list[Column]
    lines: np.ndarray
    header_line: int = 0
    frame: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)
    transposed: bool = False
    dialect: sheets.Dialect | None = None
    layout: str = ""
    declares: Mapping[str, Any] = field(default_factory=dict)
    origin: Literal["table", "annotation folder", "class folders"] = "table"
    content: bytes | None = None
    passed_over: Mapping[str, str] = field(default_factory=dict)
    unread: tuple[str, ...] = ()
    empty_pictures: Mapping[str, str] = field(default_factory=dict)
    unfinished_pictures: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, row: int | None = None) -> str:
        """The place of a row, or of the header, for a message."""
        if self.transposed:
            return self.name if row is None else f"{self.name} column {self.lines[row]}"
        if self.header_line:
            return f"{self.name} line {self.header_line if row is None else self.lines[row]}"
        return self.name if row is None else f"{self.name} row {self.lines[row]} (counted from 0)"

    def present(self, name: str | None) -> str | None:
        """`name`, if the table has such a column."""
        return name if name and any(fold(c.name) == fold(name) for c in self.columns) else None

    def column(self, name: str) -> Column:
        """The column that the user calls `name`."""
        for same in (str, fold):
            if found := [c for c in self.columns if same(c.name) == same(clean(name))]:
                self.refuse_duplicates(found)
                return found[0]
        names = [column.name for column in self.columns]
        raise InputError(f"{self.name} has no column {name!r}.{suggestion(name, names)}")

    def refuse_duplicates(self, columns: Sequence[Column]) -> None:
        """Refuse two of `columns` that have one name."""
        seen: dict[str, Column] = {}
        for column in columns:
            other = seen.setdefault(fold(column.name), column)
            if other is not column and column.name:
                raise InputError(
                    f"{self.where()} has duplicate columns: {other.position + 1} and "
                    f"{column.position + 1} are both named {column.name!r}. Rename or delete one."
                )

    def take(self, rows: np.ndarray) -> Self:
        """The table with only `rows`, given in order."""
        if len(rows) == len(self):
            return self
        return replace(self, columns=[c.take(rows) for c in self.columns], lines=self.lines[rows])

    def row_kinds(self) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the empty rows, and of the rows that only repeat the header or add up totals."""
        empty, echo = np.ones((2, len(self)), bool)
        echo &= self.header_line > 0 and len(self.columns) > 1
        for column in self.columns:
            if empty.any():
                empty &= column.blank[column.codes]
            if echo.any():
                echo &= (column.cells == column.header)[column.codes]
        if self.header_line and not empty.all():
            last = np.flatnonzero(~empty)[-1]
            texts = [key_of(text_of(c.cells[c.codes[last]])).rstrip(":") for c in self.columns]
            words = [text for text in texts if text and np.isnan(number_of(text))]
            if words in (["total"], ["totals"], ["sum"], ["grand total"]) and (
                sum(column.count(column.among(words)) for column in self.columns) <= 1
            ):
                echo[last] = True
                self.notes.append(f"{self.where(last)} holds totals and was passed over.")
        return empty, echo

    def records(self) -> Self:
        """The table without its empty rows, repeated headers and totals."""
        empty, echo = self.row_kinds()
        return self.take(np.flatnonzero(~empty & ~echo)).require_rows()

    def require_rows(self) -> Self:
        if not len(self):
            raise EmptyTableError(f"{self.name} has no rows under its header.")
        return self


def read_table(source: Source) -> Table:
    """Read a DataFrame, or a CSV, TSV, spreadsheet or Parquet file."""
    if isinstance(source, pd.DataFrame):
        return from_frame(source, "DataFrame", Path())
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A table is a path or a DataFrame, not {type(source).__name__}.")
    path = Path(source).expanduser()
    try:
        if not path.is_file():
            problem = "is not a file" if path.exists() else "does not exist"
            raise InputError(f"The table {path} {problem}. Give a CSV, TSV, xlsx or Parquet file.")
        refuse_over(path.name, path.stat().st_size, sheets.MAX_BYTES, "bytes")
        if path.suffix.lower() in PARQUET:
            return from_frame(_read_parquet(path), path.name, path.parent)
        notes: list[str] = []
        if path.suffix.lower() in WORKBOOKS:
            return _from_rows(sheets.workbook_rows(path, notes), path, notes)
        refuse_over(path.name, sheets.count_lines(path) - 1, MAX_ROWS, "rows")
        if not (dialect := sheets.dialect_of(path)).encoding.startswith("utf"):
            notes.append(
                f"{path.name} is not in Unicode, and was read as {dialect.encoding}. If its "
                "letters come out wrong, save it as CSV UTF-8."
            )
        table = _from_rows(sheets.delimited_rows(path, dialect), path, notes)
        return replace(table, dialect=dialect)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeError as error:
        raise InputError(f"{path.name} is not text throughout. Save it as CSV UTF-8.") from error


def from_content(content: bytes, path: Path, dialect: sheets.Dialect) -> Table:
    """A text table as it will read once `content` is written to `path`."""
    table = _from_rows(sheets.delimited_rows(path, dialect, content), path, [])
    return replace(table, dialect=dialect, content=content)


def from_frame(frame: pd.DataFrame, name: str, folder: Path) -> Table:
    """Wrap a DataFrame. An index that is named, or is not row numbers, gives the last columns."""
    refuse_vast(name, *frame.shape)
    named = [(text_of(header), series) for header, series in frame.items()]
    for level, header in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        if header not in frame.columns and (header is not None or index.dtype.kind not in "iu"):
            named.append((text_of(header), index.to_series()))
    columns = [Column.of(header, j, series) for j, (header, series) in enumerate(named)]
    return Table(name, folder, columns, np.arange(len(frame)), frame=frame)


def refuse_vast(name: str, rows: int, columns: int) -> None:
    """Refuse a table past the limits."""
    refuse_over(name, rows, MAX_ROWS, "rows")
    refuse_over(name, columns, MAX_COLUMNS, "columns")
    refuse_over(name, rows * columns, MAX_CELLS, "cells")


def refuse_over(name: str, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(
            f"{name} has over {limit:,} {unit}, the limit for a table. "
            "Split it, or leave out what is not needed."
        )


def _read_parquet(path: Path) -> pd.DataFrame:
    parquet = require("pyarrow.parquet", "Reading Parquet", "pyarrow")
    try:
        file = parquet.ParquetFile(path)
        refuse_vast(path.name, file.metadata.num_rows, file.metadata.num_columns)
        return file.read().to_pandas(integer_object_nulls=True)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path.name} is not a whole Parquet file. Export it again.") from error


def _from_rows(rows: Iterator[sheets.Row], path: Path, notes: list[str]) -> Table:
    top: list[sheets.Row] = []
    filled: list[sheets.Row] = []
    for row in rows:
        refuse_vast(path.name, row[0], len(row[1]))
        top += [row] if filled else []
        filled += [row] if any(map(clean, row[1])) else []
        if len(filled) == 40 or len(top) == 200:
            break
    if not filled:
        raise EmptyTableError(f"{path.name} is empty. It needs a header and a row for each image.")
    at = _find_header([[key_of(clean(cell)) for cell in cells] for _, cells in filled])
    header_line, header = filled[at]
    if any(map(is_image_name, header)):
        raise InputError(
            f"{path.name} line {header_line} names an image, so the table has no header. "
            "Add a first line of column names, such as image,class."
        )
    if at:
        notes.append(f"The header of {path.name} is on line {header_line}; nothing above is read.")
    widths = Counter(len(cells) for _, cells in filled[at + 1 :])
    usual = max(widths, key=lambda w: (widths[w], w == len(header)), default=len(header))
    body = chain((row for row in top if row[0] > header_line), rows)
    lines, columns = _gather(_squared(body, header, usual, path.name), header, path.name)
    return Table(path.name, path.parent, columns, lines, header_line, notes=notes)


def _find_header(rows: list[list[str]]) -> int:
    """The header among the top rows: a title, export details and group names are narrower."""
    sizes = [sum(map(bool, row)) + (not row[0]) for row in rows]  # An index column has no name.
    known = [len(_HEADINGS.intersection(row)) for row in rows]
    wide = [i for i, size in enumerate(sizes) if 2 * size > max(sizes) or (known[i] and i == 0)]
    best, data = wide[0], False
    for i in wide[1:]:
        data |= any(c in YES or c in NO or is_image_name(c) or number_of(c) >= 0 for c in rows[i])
        # Once values have begun, it takes more than one that happens to be a usual heading.
        if data and (known[best] or known[i] + (sizes[i] > sizes[best]) < 2):
            continue
        if (known[i] > 0, sizes[i]) > (known[best] > 0, sizes[best]):
            best = i
    return best


def _squared(
    rows: Iterator[sheets.Row], header: list[str], usual: int, name: str
) -> Iterator[sheets.Row]:
    """Give each row the header's width. A separator that ends every row may differ, and a row
    that was added by hand may stop before our own columns.
    """
    width = len(header)
    users_width = max((i + 1 for i, name in enumerate(header) if not own_name(name)), default=0)
    for row in rows:
        line, cells = row
        if len(cells) == width:
            yield row
        elif not any(map(clean, cells)):
            if len(cells) > 1 or width == 1:
                yield line, [""] * width
        elif len(cells) == usual and not any(map(clean, cells[width:] + header[usual:])):
            yield line, (cells + [""] * width)[:width]
        elif users_width <= len(cells) < width:
            yield line, cells + [""] * (width - len(cells))
        else:
            fix = "Quote values that contain the separator."
            raise InputError(
                f"{name} line {line} has {len(cells)} cell{'s' * (len(cells) > 1)} but the header "
                f"has {width}. {fix if len(cells) > width else 'Add the missing cells.'}"
            )


def _gather(
    rows: Iterator[sheets.Row], header: list[str], name: str
) -> tuple[np.ndarray, list[Column]]:
    """Number each column's distinct cells, a few rows at a time so that the text is not kept."""
    seen: list[dict[str, int]] = [defaultdict(count().__next__) for _ in header]
    parts = [[np.empty(0, np.uint8)] for _ in header]
    lines, n = [np.empty(0, np.int64)], 0
    while block := list(islice(rows, max(64, 2**16 // len(header)))):
        numbers, cells = zip(*block, strict=True)
        lines.append(np.array(numbers))
        for codes, part, column in zip(seen, parts, zip(*cells, strict=True), strict=True):
            coded = np.fromiter(map(codes.__getitem__, column), np.uint32, len(column))
            part.append(coded.astype(np.min_scalar_type(len(codes))))
        n += len(block)
        refuse_vast(name, n, len(header))
        refuse_over(name, sum(map(len, seen)), MAX_DISTINCT, "different values")
    return np.concatenate(lines), [
        Column(text, j, np.concatenate(parts.pop(0)), np.array(list(seen.pop(0)), object))
        for j, text in enumerate(header)
    ]
