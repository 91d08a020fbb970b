"""Changing a table's cells, with all else kept as it was.

In a text file, every byte outside the changed cells stays: the separator, encoding, line ends,
title rows, quotes and spelling. Other tables come out as a DataFrame, or as CSV.
"""

import codecs
import io
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from attrilens.dataset.texts import text_of
from attrilens.io.tables.csv_output import csv_bytes, csv_field
from attrilens.io.tables.table import Table, from_content

ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Edit:
    """`texts` for the rows at some `lines` of the column at `position`, which gets the header
    `name` if one is given. Without a position it is a new column, and texts may be numbers.
    """

    position: int | None
    lines: np.ndarray
    texts: np.ndarray
    name: str = ""


@dataclass(frozen=True)
class EditedTable:
    """A whole `table`, empty rows and all, with `edits` and `new_rows` of texts by position. A text
    table may also lose the rows at some `deleted` lines.
    """

    table: Table
    edits: Sequence[Edit]
    new_rows: Sequence[dict[int, str]] = ()
    deleted: Sequence[int] = ()

    @property
    def has_changes(self) -> bool:
        return bool(self.edits or self.new_rows or self.deleted)

    def frame(self) -> pd.DataFrame:
        """A copy as a DataFrame. One that came as a DataFrame keeps its index and its types."""
        frame = _frame(self.table)
        for edit in self.edits:
            rows = self._rows(edit)
            if edit.position is None:
                numeric = edit.texts.dtype.kind == "f"
                cells = np.full(len(frame), np.nan if numeric else "", float if numeric else object)
                cells[rows] = edit.texts
                _append(frame, edit.name, cells)
            elif len(rows) and edit.position < frame.shape[1]:
                frame.isetitem(
                    edit.position, _filled(frame.iloc[:, edit.position], rows, edit.texts)
                )
        return frame

    def content(self) -> bytes:
        """The edited file; or, of a table that is not a text file, a CSV file."""
        if self.table.dialect is None:
            return b"".join(csv_bytes(self.frame()))
        original = self.table.content or (self.table.folder / self.table.name).read_bytes()
        encoding = self.table.dialect.encoding
        if encoding == "utf-16" and original.startswith(codecs.BOM_UTF16_BE):
            return codecs.BOM_UTF16_BE + self._text(original.decode(encoding)).encode("utf-16-be")
        text = self._text(original.decode(encoding))
        if not original.isascii() or text.isascii():
            try:
                return text.encode(encoding)
            except UnicodeEncodeError:
                self.table.notes.append(
                    f"{self.table.name} needs letters that {encoding} lacks, so it is now UTF-8."
                )
        return text.encode("utf-8-sig", "backslashreplace")  # Excel needs the mark to read accents.

    def applied(self) -> Table:
        """A text table as it reads after the edits, with its new `content`."""
        table, content = self.table, self.content()
        assert table.dialect is not None
        dialect = table.dialect
        if content.startswith(codecs.BOM_UTF8):
            dialect = replace(dialect, encoding="utf-8-sig")
        if not self._only_changes_cells():
            parsed = from_content(content, table.folder / table.name, dialect)
            return replace(parsed, notes=table.notes)
        columns = list(table.columns)
        for edit in self.edits:
            assert edit.position is not None
            columns[edit.position] = columns[edit.position].with_texts(self._rows(edit), edit.texts)
        return replace(table, columns=columns, dialect=dialect, content=content)

    def _only_changes_cells(self) -> bool:
        """Whether the columns and the rows' lines stay as they are."""
        for edit in self.edits:
            if edit.position is None or edit.name or edit.texts.dtype != object:
                return False
            column = self.table.columns[edit.position]
            old = "".join(column.cells[column.codes[self._rows(edit)]])
            if "\n" in old or "\r" in old:
                return False
        return not self.new_rows and not self.deleted

    def _rows(self, edit: Edit) -> np.ndarray:
        return np.searchsorted(self.table.lines, edit.lines)

    def _text(self, text: str) -> str:
        table, width = self.table, len(self.table.columns)
        assert table.dialect is not None
        file = _Lines(text, table.dialect.separator)
        added = [edit for edit in self.edits if edit.position is None]
        places = iter(range(width, width + len(added)))
        edits = [(next(places) if e.position is None else e.position, e) for e in self.edits]
        headers = {place: edit.name for place, edit in edits if edit.name}
        size = width + len(added)
        every = (
            table.lines
            if added
            else np.unique(np.concatenate([[], *(e.lines for e in self.edits)]))
        )
        for start in range(0, len(every), ROWS_AT_ONCE):
            lines = every[start : start + ROWS_AT_ONCE].astype(int)
            changes: defaultdict[int, dict[int, str]] = defaultdict(dict)
            for place, edit in edits:
                here = (edit.lines >= lines[0]) & (edit.lines <= lines[-1])
                for line, cell in zip(edit.lines[here].tolist(), edit.texts[here], strict=True):
                    changes[line][place] = cell if isinstance(cell, str) else file.number(cell)
            for line in lines.tolist():
                file.change(line, changes[line], size if added else None)
        if headers:
            # A header that is repeated further down has to stay equal to the first.
            same = np.all([(c.cells == c.header)[c.codes] for c in table.columns], axis=0)
            for line in table.header_line, *table.lines[same].tolist():
                file.change(line, headers, size if added else None)
        file.delete(self.deleted)
        for cells in self.new_rows:
            file.append([cells.get(place, "") for place in range(size)])
        return "".join(file.lines)


class _Lines:
    """The lines of a text table, in which single fields can be replaced."""

    def __init__(self, text: str, separator: str) -> None:
        self.lines = _lines_of(text)
        self._separator = separator
        self._field = re.compile(rf' *"(?:[^"]|"")*"(?!")|(?! *")[^{re.escape(separator)}\r\n]*')
        self._decimal = "," if separator != "," and re.search(r"\d,\d", text[: 2**16]) else "."
        self._end = next(iter(re.findall(r"\r\n|\n|\r", text[: 2**16])), "\n")

    def number(self, value: float) -> str:
        return text_of(value).replace(".", self._decimal)

    def change(self, line: int, cells: dict[int, str], width: int | None) -> None:
        """Set `cells`, by position, in the record that starts at `line`. Make it `width` wide."""
        fields, end = self._record(line - 1)
        size = width or max(len(fields), max(cells, default=0) + 1)
        fields = (fields + [""] * size)[:size]
        for place, text in cells.items():
            old = fields[place].lstrip(" ")
            indent = fields[place][: len(fields[place]) - len(old)]
            fields[place] = indent + self._encoded(text, old.startswith('"'))
        self.lines[line - 1] = self._separator.join(fields) + end

    def delete(self, lines: Sequence[int]) -> None:
        """Delete the records that start at some `lines`. The later ones move up."""
        for line in lines:
            self._record(line - 1)
            self.lines[line - 1] = ""
        if lines:
            self.lines = list(filter(None, self.lines))

    def append(self, cells: list[str]) -> None:
        if self.lines and not self.lines[-1].endswith(("\n", "\r")):
            self.lines[-1] += self._end
        self.lines.append(self._separator.join(self._encoded(c, False) for c in cells) + self._end)

    def _encoded(self, text: str, quoted: bool) -> str:
        plain = self._decimal == "," and not quoted and re.fullmatch(r"\d+,\d+", text)
        return text if plain else csv_field(text, quoted)

    def _record(self, at: int) -> tuple[list[str], str]:
        """A record's raw fields and its line end. Its further lines, if any, are joined to it."""
        record, following = self.lines[at], at + 1
        body = record.rstrip("\r\n")
        fields = body.split(self._separator)
        # Splitting is many times as fast, and right unless it cuts a quoted field.
        if '"' not in body or all(self._field.fullmatch(each) for each in fields if '"' in each):
            return fields, record[len(body) :]
        fields, start = [], 0
        while True:
            while (match := self._field.match(record, start)) is None:
                record, self.lines[following] = record + self.lines[following], ""
                following += 1
            fields.append(match[0])
            if not record.startswith(self._separator, match.end()):
                return fields, record[match.end() :]
            start = match.end() + 1


def _lines_of(text: str) -> list[str]:
    """`splitlines` is several times as fast, but also splits at marks that a cell may hold."""
    if any(mark in text for mark in "\v\f\x1c\x1d\x1e\x85\u2028\u2029"):
        return io.StringIO(text, newline="").readlines()
    return text.splitlines(keepends=True)


def _frame(table: Table) -> pd.DataFrame:
    """A copy of the table in which each column keeps its position."""
    if table.frame is None:
        frame = pd.DataFrame({c.position: c.cells[c.codes] for c in table.columns}, dtype=object)
        return frame.set_axis([column.header for column in table.columns], axis=1)
    frame = table.frame.set_axis(table.frame.columns.to_flat_index(), axis=1).copy()
    for column in table.columns[frame.shape[1] :]:
        _append(frame, column.header, column.cells[column.codes])
    return frame.reset_index(drop=True) if frame.shape != table.frame.shape else frame


def _append(frame: pd.DataFrame, name: str, cells: object) -> None:
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        frame.insert(frame.shape[1], name, cells, allow_duplicates=True)  # type: ignore[arg-type]


def _filled(series: pd.Series, rows: np.ndarray, texts: np.ndarray) -> Any:
    """The cells of `series` with `texts` in `rows`, as numbers or booleans if the rest are."""
    cells = series.to_numpy(object, copy=True)
    kind = pd.api.types.infer_dtype(series.dropna())
    try:
        if kind == "boolean":
            cells[rows] = [{"True": True, "False": False, "": None}[text] for text in texts]
        elif kind in ("integer", "floating"):
            cells[rows] = [float(text if text != "" else "nan") for text in texts]
        else:
            raise ValueError(kind)
        return pd.Series(cells).astype(series.dtype).array
    except ValueError, KeyError, TypeError:
        cells[rows] = texts
        return cells
