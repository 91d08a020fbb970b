"""A copy of a partly labelled table, with the model's answers in its unknown cells."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from attrilens.dataset.dataset import Dataset
from attrilens.io.tables import marks, own_columns
from attrilens.io.tables.editing import Edit, EditedTable
from attrilens.io.tables.encoding import encode
from attrilens.io.tables.spelling import Spelling
from attrilens.io.tables.table import Table


@dataclass(frozen=True)
class _Answers:
    """The model's texts for some `rows` of the labels. A new column has no `position`."""

    name: str
    position: int | None
    rows: np.ndarray
    texts: np.ndarray
    confidence: np.ndarray


def fill_blanks(
    table: Table,
    dataset: Dataset,
    probabilities: np.ndarray,
    decided: np.ndarray,
    classes: np.ndarray | None = None,
    class_probability: np.ndarray | None = None,
) -> EditedTable:
    """Fill a table's unknown cells, each in its column's own spelling.

    An attribute or class that has no column gets one. Three more columns name each row's
    model-labelled cells, give the least confidence among them, and let the user check the row.

    Parameters
    ----------
    table : Table
    dataset : Dataset
        `table`, read with the model's schema.
    probabilities : ndarray of shape (n, m)
        NaN where nothing is to be filled, as in a row whose picture could not be read. A number's
        column holds its estimates.
    decided : ndarray of shape (n, m), bool
    classes : object ndarray of shape (n,), optional
        Names, or None.
    class_probability : ndarray of shape (n,), optional
    """
    spelling, places = Spelling(table, dataset), np.searchsorted(table.lines, dataset.lines)
    answers = list(_attribute_answers(table, dataset, spelling, probabilities, decided))
    if classes is not None and class_probability is not None:
        unknown = (dataset.y < 0) & ~_settled(dataset)[:, -1]
        if dataset.class_origin is not None:  # A class that no schema declares is still the user's.
            column, hidden = table.columns[dataset.class_origin], marks.model_cells(table).unchanged
            typed = column.known[column.codes] & ~hidden.get(column.position, np.False_)
            unknown &= ~typed[places]
        rows = np.flatnonzero(unknown & classes.astype(bool))
        texts = spelling.class_texts(classes[rows])
        answers.insert(0, _Answers(*spelling.class_column(), rows, texts, class_probability[rows]))

    edits, least = [], np.full(len(places), np.nan)
    entries: list[list[str]] = [[] for _ in places]
    for answer in answers:
        name = answer.name if answer.position is None else ""
        edits.append(Edit(answer.position, dataset.lines[answer.rows], answer.texts, name))
        made = {text: marks.mark(answer.name, text) for text in set(answer.texts)}
        for row, text in zip(answer.rows.tolist(), answer.texts, strict=True):
            entries[row].append(made[text])
        least[answer.rows] = np.fmin(least[answer.rows], answer.confidence)

    filled = np.flatnonzero([bool(own) for own in entries])
    if earlier := marks.own_column(table, own_columns.MARKS):
        for row in filled.tolist():
            entries[row] += _still_reviewed(earlier.texts[earlier.codes[places[row]]], entries[row])
    for name, texts in {
        own_columns.MARKS: np.array([marks.SEPARATOR.join(entries[row]) for row in filled], object),
        own_columns.CONFIDENCE: least[filled].round(4),
        # A row that gets new answers has to be checked again.
        own_columns.CHECKED: np.full(len(filled), "", object),
    }.items():
        ours = marks.own_column(table, name)
        position = ours.position if ours else None
        edits.append(Edit(position, dataset.lines[filled], texts, "" if ours else name))
    return EditedTable(table, edits)


def filled_count(filled: EditedTable) -> int:
    """How many cells `fill_blanks` has filled. Its last three edits are of our own columns."""
    return sum(len(edit.lines) for edit in filled.edits[:-3])


def _settled(dataset: Dataset) -> np.ndarray:
    """The cells (n, a + 1) to leave even if unknown: in a table with a random sample, a "cannot
    tell" is part of its record.
    """
    return dataset.answered & (dataset.order is not None)


def _still_reviewed(earlier: str, entries: list[str]) -> list[str]:
    """Marks for the cells of a row that an earlier fill wrote, and that are the user's now."""
    again = set(map(marks.marked_name, entries))
    names = (entry.partition("=")[0].strip() for entry in earlier.split(";") if entry.strip())
    return [f"{name}={marks.REVIEWED}" for name in names if marks.marked_name(name) not in again]


def _attribute_answers(
    table: Table,
    dataset: Dataset,
    spelling: Spelling,
    probabilities: np.ndarray,
    decided: np.ndarray,
) -> Iterator[_Answers]:
    places = np.searchsorted(table.lines, dataset.lines)
    parts = [(j, p) for j, own in enumerate(dataset.schema.attributes) for p in spelling.parts(own)]
    settled = _settled(dataset)
    for j, part in parts:
        unknown = np.isnan(dataset.Y[:, part.span]).all(axis=1) & ~settled[:, j]
        unknown &= ~np.isnan(probabilities[:, part.span.start])
        if part.column:  # A cell that could not be understood is still the user's.
            unknown &= ~encode(table, part.column, part.attribute)[1][part.column.codes[places]]
        rows = np.flatnonzero(unknown)
        p, present = probabilities[rows, part.span], decided[rows, part.span]
        confidence = np.where(present, p, 1 - p).min(axis=1)
        if part.attribute.kind.numeric:
            present, confidence = p, np.full(len(rows), np.nan)
        yield _Answers(part.name, part.position, rows, spelling.texts(part, present), confidence)
