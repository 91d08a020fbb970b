"""The marks that tell a model's cells from a person's.

A mark such as ``furry=yes`` records what the model wrote. Once the user changes the cell or checks
the row, the cell is theirs.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from attrilens.dataset.texts import NO, fold, same_cell
from attrilens.errors import InputError
from attrilens.io.tables.cells import Column
from attrilens.io.tables.own_columns import CHECKED, MARKS, UNMARKED, own_name
from attrilens.io.tables.table import Table

SEPARATOR = "; "
REVIEWED = "(reviewed)"
"""In a mark, in place of the model's answer: the cell is the user's, who saw that answer first."""
FOUND = "(found)"
"""Among a row's marks: a model found its box too."""
# A column is taken for a renamed one if this share of each answer's marks fit it.
LEAST_FIT = 0.75

_Marked = dict[str | None, np.ndarray]
"""The rows that are marked with each text. None stands for a mark that gives no text."""


@dataclass(frozen=True)
class ModelCells:
    """Masks of rows for each marked column, by position: the cells that are `unchanged` and so the
    model's, and those that the user has `reviewed`, by a change or a check.
    """

    unchanged: dict[int, np.ndarray]
    reviewed: dict[int, np.ndarray]

    def hidden_in(self, table: Table) -> Table:
        """The table with the model's cells made unknown."""
        if not (count := sum(int(rows.sum()) for rows in self.unchanged.values())):
            return table
        table.notes.append(
            f"{count:,} cells of {table.name} are still marked as model-labelled and count as "
            f"unknown. To accept a row's cells, put an x in its {CHECKED!r} cell."
        )
        columns = list(table.columns)
        for position, rows in self.unchanged.items():
            columns[position] = columns[position].hide(rows)
        return replace(table, columns=columns)


def mark(name: str, text: str) -> str:
    """The mark for a cell of column `name` that the model filled with `text`."""
    return f"{name.replace(';', ',').replace('=', ':')}={text.replace(';', ',')}"


def marked_name(entry: str) -> str:
    """The column that a mark is about, in the form in which names are compared."""
    return fold(entry.partition("=")[0])


def own_column(table: Table, name: str) -> Column | None:
    """One of our own columns, if the table has it."""
    return next((column for column in table.columns if own_name(column.name) == name), None)


def checked_rows(table: Table) -> np.ndarray:
    """The rows with anything but a blank or a no under `CHECKED`."""
    if (column := own_column(table, CHECKED)) is None:
        return np.zeros(len(table), bool)
    return np.asarray((column.known & ~column.among(NO))[column.codes])


def model_cells(table: Table) -> ModelCells:
    """Compare the table's cells with their marks."""
    found, checked = ModelCells({}, {}), checked_rows(table)
    for column, marked in _marked_columns(table).items():
        fitting = np.any([_fitting(column, text, rows) for text, rows in marked.items()], axis=0)
        found.unchanged[column.position] = unchanged = fitting & ~checked
        found.reviewed[column.position] = np.any(list(marked.values()), axis=0) & ~unchanged
    return found


def found_rows(table: Table) -> np.ndarray:
    """The rows whose boxes a model found, or may have, and that nobody has checked."""
    if (marks := own_column(table, MARKS)) is None:
        return np.zeros(len(table), bool)
    rows = np.array([FOUND in text for text in marks.texts], bool)[marks.codes]
    if flag := own_column(table, UNMARKED):
        rows |= flag.known[flag.codes] & marks.known[marks.codes]
    return np.asarray(rows & ~checked_rows(table))


def with_lost_marks(table: Table, are_checked: bool) -> Table:
    """Some rows were marked on reading, since they came from a model or a file into CVAT. Say so,
    or take those marks away if the user says that the rows `are_checked`, as from found objects.
    """
    flag, marks = own_column(table, UNMARKED), own_column(table, MARKS)
    if are_checked and (rows := found_rows(table)).any():
        return replace(table, columns=[c.hide(rows) if c is marks else c for c in table.columns])
    if are_checked or flag is None or marks is None or not (rows := flag.known[flag.codes]).any():
        return table
    message = (
        f"{rows.sum():,} shapes or tags in {table.name} came into CVAT from a model or a file, and "
        f"have no {MARKS!r} to show what people have changed. So they count as unknown. If people "
        "made or checked all of them, give a schema with 'imports_checked = true' under [_table]."
    )
    if rows.all() and not table.dialect:
        raise InputError(message)
    table.notes.append(message)
    return table


def refuse_predictions(table: Table) -> None:
    """Refuse, as labels, what `predict` and `find` write: nothing in it tells a model's cells."""
    names = {fold(column.name): column for column in table.columns}
    status = names.get("status")
    if status and {"xmin", "ymax", "score", "tags", "class_probability"} <= names.keys():
        raise InputError(
            f"{table.name} holds the objects that a model found, which are model-labelled: figures "
            "from them would only say how well one model copies another. To check and correct "
            "them, use 'find --format' or 'label --find'."
        )
    ours = status and "tags" in names and 2 * status.count(status.among(["ok"])) > len(table)
    if "class_probability" in names or (ours and any("=" in name for name in names)):
        raise InputError(
            f"{table.name} holds a model's predictions, which are not labels: figures from them "
            "would only say how well one model copies another. To check and correct a model's "
            "answers, have them marked as such with 'predict --fill', and use that copy."
        )


def _marked_columns(table: Table) -> dict[Column, _Marked]:
    """The marks of each column. Those of a column that is gone go to one that they fit."""
    marks, found = _read_marks(table), {}
    others = []
    for column in table.columns:
        if marked := marks.pop(marked_name(mark(column.name, "")), None):
            found[column] = marked
        elif column.name and not own_name(column.name):
            others.append(column)
    for name, marked in marks.items():
        fits = {column: _fit(column, marked) for column in others if column not in found}
        if fits and fits[best := max(fits, key=fits.__getitem__)] >= LEAST_FIT:
            found[best] = marked
            table.notes.append(f"The marks for {name!r} fit {best.name!r}, taken as its new name.")
    return found


def _read_marks(table: Table) -> dict[str, _Marked]:
    if (column := own_column(table, MARKS)) is None:
        return {}

    @cache
    def parse(entry: str) -> tuple[str, str | None]:
        _, equals, text = entry.partition("=")
        return marked_name(entry), text.strip() if equals else None

    cells_by_entry = defaultdict(list)
    for cell, entries in enumerate(column.texts):
        for entry in entries.split(";"):
            cells_by_entry[parse(entry)].append(cell)
    marks: defaultdict[str, _Marked] = defaultdict(dict)
    for (name, text), cells in cells_by_entry.items():
        if name:
            marks[name][text] = np.bincount(cells, minlength=len(column.cells))[column.codes] > 0
    return marks


def _fitting(column: Column, text: str | None, rows: np.ndarray) -> np.ndarray:
    """Those of some `rows` whose cells still hold `text`."""
    if text is None:
        return rows
    same = np.zeros(len(column.cells), bool)
    for cell in np.unique(column.codes[rows]):
        same[cell] = same_cell(text, column.texts[cell])
    return np.asarray(rows & same[column.codes])


def _fit(column: Column, marked: _Marked) -> float:
    """The least share, over the model's answers, of their marks that a column's cells fit."""
    answers = {text: rows for text, rows in marked.items() if text and text != REVIEWED}
    if len(column.cells) > 100 * len(answers):
        return 0
    return min(_fitting(column, text, rows).sum() / rows.sum() for text, rows in answers.items())
