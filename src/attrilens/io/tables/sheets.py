"""The rows of a CSV, TSV or spreadsheet file, as text, each with its line."""

import codecs
import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from attrilens.dataset.texts import text_of
from attrilens.errors import InputError

Row = tuple[int, list[str]]
MAX_BYTES = 2**30
MAX_SHEET_CELLS = 30_000_000
_MAX_LINE = 2**22
# Unicode, and what Excel saves as "CSV" in each region.
_ENCODINGS = (
    "utf-8", "utf-8-sig", "utf-16", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255",
    "cp1256", "cp1257", "cp874", "cp932", "cp949", "gb18030", "big5",
)  # fmt: skip
_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>/]*>')


@dataclass(frozen=True)
class Dialect:
    """How a text table is written."""

    encoding: str
    separator: str


def delimited_rows(path: Path, dialect: Dialect, content: bytes | None = None) -> Iterator[Row]:
    """Yield the rows of a text table, or of the `content` that it is going to have."""
    binary = path.open("rb") if content is None else io.BytesIO(content)
    with io.TextIOWrapper(binary, dialect.encoding, newline="") as file:
        lines = partial(file.readline, _MAX_LINE)
        reader = csv.reader(
            iter(lines, ""), delimiter=dialect.separator, skipinitialspace=True, strict=True
        )
        line = 1
        try:
            for cells in reader:
                if len(cells) != 1 or not cells[0].startswith("```"):  # Pasted with its fence.
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{path.name} line {line} has a quote that is not closed, or a very long cell "
                f"({error}). Double any quote inside a quoted value."
            ) from error


def count_lines(path: Path) -> int:
    """About how many lines a text file has, without reading them as text."""
    with path.open("rb") as file:
        blocks = iter(partial(file.read, 2**22), b"")
        return sum(block.count(b"\n") or block.count(b"\r") for block in blocks)


def dialect_of(path: Path) -> Dialect:
    import chardet

    # chardet weighs only the first 16 kB, where file names and repeats would drown the words that
    # tell one code page from another.
    with path.open("rb") as file:
        lines = b"".join(islice((line for line in file if not line.isascii()), 2000))
    words = dict.fromkeys(lines.replace(b",", b" ").replace(b";", b" ").split())
    sample = b" ".join(word for word in words if not word.isascii())
    found = chardet.detect(sample, include_encodings=_ENCODINGS, prefer_superset=True)["encoding"]
    if found is None:
        raise InputError(f"{path.name} is not a table that can be read. Save it as CSV UTF-8.")
    encoding = codecs.lookup(found).name
    with path.open(encoding=encoding, newline="") as file:
        top = list(islice(iter(partial(file.readline, _MAX_LINE), ""), 60))
    return Dialect(encoding, _separator(top))


def _separator(lines: list[str]) -> str:
    """The separator that splits most of `lines`, and most evenly; a comma for a single column."""

    def merit(separator: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            widths.update(len(cells) for cells in rows if any(cells))
        if widths.pop(1, 0) >= widths.total():
            return 0, 0
        width, rows_of_width = widths.most_common(1)[0]
        return widths.total() + rows_of_width, width

    return max(",\t;|", key=merit)


def workbook_rows(path: Path, notes: list[str]) -> Iterator[Row]:
    """Yield the rows of a workbook's longest visible sheet, noting which if there is a choice."""
    import python_calamine as calamine

    merges = path.suffix.lower() != ".ods"
    try:
        if zipfile.is_zipfile(path):
            _refuse_vast_workbook(path)
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        sheets = [
            book.get_sheet_by_name(sheet.name, load_merged_cells=merges)
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
            and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path.name} is not a workbook that can be read ({error}). Save it again, or as CSV."
        ) from error
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        return
    # A cover page is short, but so may be the first of a train and a test sheet.
    longest = max(sheet.height for sheet in sheets)
    sheet = next(s for s in sheets if s.height == longest or (s.height > 5 and s.width > 1))
    if len(sheets) > 1:
        notes.append(f"{path.name} has {len(sheets)} sheets; only {sheet.name!r} was read.")
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1]:  # A cell merged downwards speaks for each row.
            row[left : left + 1] = rows[top][left : left + 1]
    for line, cells in enumerate(rows, 1):
        yield line, list(map(text_of, cells))


def _refuse_vast_workbook(path: Path) -> None:
    """Measure each sheet first: the reader allots memory to every cell between the corners."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(
                f"{path.name} unpacks to over {MAX_BYTES >> 20:,} MB, the limit for a table. "
                "Save it as CSV or Parquet."
            )
        for member in archive.namelist():
            height, width = 0, 0
            with archive.open(member) as file:
                while "worksheets/" in member and (block := file.read(2**22)):
                    if cells := _CELL.findall(block):
                        height = max(height, int(cells[-1][1]))
                        width = max(width, *map(_column_number, {cell[0] for cell in cells}))
            if height * width > MAX_SHEET_CELLS:
                raise InputError(
                    f"{path.name} has a sheet of {height:,} rows and {width:,} columns; the limit "
                    f"is {MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
