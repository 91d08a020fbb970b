"""The cells of a column of numbers, as people write them: with units and separators."""

import re
from collections import Counter

import numpy as np

from attrilens.dataset.kinds import LARGEST_NUMBER
from attrilens.dataset.texts import fold, number_of
from attrilens.errors import InputError
from attrilens.io.tables.cells import Column
from attrilens.io.tables.table import Table

_QUANTITY = re.compile(
    r"(?P<sign>[-+]?)(?P<before>[$€£¥]|[a-z]{3} )? ?"
    r"(?P<number>[-+]?(?:\d(?:[\d.,' ]*\d)?|[.,]\d+)(?:e[-+]?\d+)?) ?(?P<after>[^\d\s.,+-]\S{0,7})?"
)
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(\{0}\d{{3}})+(\{1}\d*)?"


def measurements(table: Table, column: Column, known: np.ndarray) -> np.ndarray:
    """Each distinct cell's number. It is NaN if the cell has none, or has an unusual unit."""
    if column.numeric:
        numbers = np.where(known, column.numbers, np.nan)
        return np.where(np.abs(numbers) < LARGEST_NUMBER, numbers, np.nan)
    matches = {
        cell: match
        for cell in np.flatnonzero(known).tolist()
        if (match := _QUANTITY.fullmatch(fold(column.texts[cell]).replace("\N{MINUS SIGN}", "-")))
    }
    units = {cell: (m["before"] or m["after"] or "").strip() for cell, m in matches.items()}
    usual = Counter(unit for unit in units.values() if unit).most_common(1)
    texts = {
        cell: match["sign"] + re.sub("[' ]", "", match["number"])
        for cell, match in matches.items()
        if not units[cell] or units[cell] == usual[0][0]
    }
    thousands = _thousands_separator(table, column, texts)
    numbers = np.full(len(known), np.nan)
    for cell, text in texts.items():
        grouped = thousands and _is_grouped(text, thousands)
        numbers[cell] = number_of(text.replace(thousands, "") if grouped else text)
    return np.where(np.abs(numbers) < LARGEST_NUMBER, numbers, np.nan)


def _thousands_separator(table: Table, column: Column, texts: dict[int, str]) -> str:
    """A comma, a point or nothing. A cell that can be read in one way only tells."""
    decimals = {
        mark
        for text in texts.values()
        for mark, other in (".,", ",.")
        if (mark in text and not _is_grouped(text, mark))
        or (text.count(other) > 1 and _is_grouped(text, other))
    }
    if len(decimals) == 1:
        return "," if decimals == {"."} else "."
    with_comma = [cell for cell, text in texts.items() if _is_grouped(text, ",")]
    if with_comma and not decimals:
        row, text = column.first(np.arange(len(column.cells)) == with_comma[0])
        raise InputError(
            f"{table.where(row)} has {text!r} in column {column.name!r}. Its comma could part the "
            "thousands or the decimals. Write the column with decimal points, and no other marks."
        )
    return ""


def _is_grouped(text: str, mark: str) -> bool:
    """Whether `mark` could part the thousands in a number."""
    return bool(re.fullmatch(_GROUPED.format(mark, "," if mark == "." else "."), text))
