"""The two columns that tell a filled table's model-labelled cells from the user's own.

A mark such as ``furry=yes`` records what the model wrote. Once the user changes the cell or deletes
the mark, the cell is theirs.
"""

from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np

from attrilens.data.cells import NO, YES, key_of
from attrilens.data.schema import fold
from attrilens.data.table import Table

MARKS = "model_labelled"
CONFIDENCE = "model_confidence"
SEPARATOR = "; "


def mark(name: str, text: str) -> str:
    """The mark for a cell of column `name` that the model filled with `text`."""
    return f"{_name(name)}={text.replace(';', ',')}"


def _name(name: str) -> str:
    return name.replace(";", ",").replace("=", ":")


def _gist(text: str) -> str:
    """What a cell says, in a form that survives a spreadsheet's own way of saving it."""
    key = key_of(text.replace(";", ","))
    return "yes" if key in YES else "no" if key in NO or not key else key.lstrip("0")


def hide_marked(table: Table) -> Table:
    """The table with every cell that is still the model's made unknown."""
    marks = next((column for column in table.columns if fold(column.name) == MARKS), None)
    if marks is None:
        return table

    @cache
    def parse(entry: str) -> tuple[str, str | None]:
        name, equals, text = entry.partition("=")
        return fold(name), _gist(text) if equals else None

    holders = defaultdict(list)
    for i, text in enumerate(marks.texts):
        for entry in text.split(";"):
            holders[parse(entry)].append(i)
    by_name = defaultdict(list)
    for (name, gist), cells in holders.items():
        by_name[name].append((gist, cells))

    columns, hidden = [], 0
    for column in table.columns:
        theirs = np.zeros(len(table), bool)
        if column.name and (entries := by_name.get(fold(_name(column.name)))):
            gists = np.array([_gist(text) for text in column.texts])
            for gist, cells in entries:
                marked = np.bincount(cells, minlength=len(marks.cells))[marks.codes] > 0
                theirs |= marked if gist is None else marked & (gists == gist)[column.codes]
        columns.append(column.hide(theirs) if theirs.any() else column)
        hidden += int(theirs.sum())
    if hidden:
        table.notes.append(
            f"{hidden:,} cells of {table.name} are still marked as model-labelled and count as "
            f"unknown. To accept a row's cells, clear its {MARKS!r} cell."
        )
    return replace(table, columns=columns)
