"""The columns that attrilens keeps in a table, which say where its labels came from.

A mark such as ``furry=yes`` records what the model wrote. Once the user changes the cell, checks
the row or deletes the mark, the cell is theirs.
"""

from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np

from attrilens.dataset.texts import NO, YES, fold, key_of
from attrilens.io.tables.cells import Column
from attrilens.io.tables.table import Table

MARKS = "model_labelled"
CONFIDENCE = "model_confidence"
CHECKED = "row_checked"
RANDOM_ORDER = "random_order"
OURS = {
    MARKS: "it describes model-labelled cells",
    CONFIDENCE: "it describes model-labelled cells",
    CHECKED: "it describes model-labelled cells",
    RANDOM_ORDER: "it records the rows that were drawn at random",
}
SEPARATOR = "; "
REVIEWED = "(reviewed)"
"""In a mark, in place of the model's answer: the cell is the user's, who saw that answer first."""


def mark(name: str, text: str) -> str:
    """The mark for a cell of column `name` that the model filled with `text`."""
    return f"{_name(name)}={text.replace(';', ',')}"


def _name(name: str) -> str:
    return name.replace(";", ",").replace("=", ":")


def marked_name(entry: str) -> str:
    """The column that a mark is about, in the form in which names are compared."""
    return fold(entry.partition("=")[0])


def without_mark(marks: str, name: str) -> str:
    """A row's `marks`, less the one for column `name`."""
    others = (e for e in marks.split(";") if marked_name(e) != marked_name(mark(name, "")))
    return SEPARATOR.join(entry.strip() for entry in others if entry.strip())


def own_column(table: Table, name: str) -> Column | None:
    """One of `OURS`, if the table has it."""
    return next((column for column in table.columns if fold(column.name) == name), None)


def checked_rows(table: Table) -> np.ndarray:
    """The rows with anything but a blank or a no under `CHECKED`."""
    if (column := own_column(table, CHECKED)) is None:
        return np.zeros(len(table), bool)
    return np.asarray((column.known & ~column.among(NO))[column.codes])


def gist(text: str) -> str:
    """What a cell says, in a form that survives a spreadsheet's own way of saving it."""
    key = key_of(text.replace(";", ","))
    return "yes" if key in YES else "no" if key in NO or not key else key.lstrip("0")


def hide_marked(table: Table) -> tuple[Table, dict[int, np.ndarray], dict[int, np.ndarray]]:
    """The table with every cell that is still the model's made unknown.

    With it come two masks of rows for each marked column, by position: the cells that were hidden,
    and those that the user has changed or checked.
    """
    if (marks := own_column(table, MARKS)) is None:
        return table, {}, {}

    @cache
    def parse(entry: str) -> tuple[str, str | None]:
        _, equals, text = entry.partition("=")
        return marked_name(entry), gist(text) if equals else None

    holders = defaultdict(list)
    for i, text in enumerate(marks.texts):
        for entry in text.split(";"):
            holders[parse(entry)].append(i)
    by_name = defaultdict(list)
    for (name, said), cells in holders.items():
        by_name[name].append((said, cells))

    columns, hidden, reviewed, checked = list(table.columns), {}, {}, checked_rows(table)
    for at, column in enumerate(table.columns):
        if column.name and (entries := by_name.get(marked_name(mark(column.name, "")))):
            gists = np.array([gist(text) for text in column.texts])
            unchanged, ever = np.zeros((2, len(table)), bool)
            for said, cells in entries:
                marked = np.bincount(cells, minlength=len(marks.cells))[marks.codes] > 0
                unchanged |= marked if said is None else marked & (gists == said)[column.codes]
                ever |= marked
            hidden[column.position] = models = unchanged & ~checked
            reviewed[column.position] = ever & ~models
            columns[at] = column.hide(models) if models.any() else column
    if count := sum(int(rows.sum()) for rows in hidden.values()):
        table.notes.append(
            f"{count:,} cells of {table.name} are still marked as model-labelled and count as "
            f"unknown. To accept a row's cells, put an x in its {CHECKED!r} cell."
        )
    return replace(table, columns=columns), hidden, reviewed
