"""Answers to changes in the sheet, and the way back."""

from dataclasses import replace

import numpy as np

from attrilens.io.tables import marks
from attrilens.io.tables.labels import Labels
from attrilens.io.tables.sampling import CANNOT_TELL, fair_sample
from attrilens.io.tables.spelling import Spelling
from attrilens.labelling.fields import Field
from attrilens.labelling.journal import Change, Entry
from attrilens.labelling.sheet import Sheet, same_cell

NOT_YET = "n/a"
"""For an unanswered cell where a blank would mean no."""


def record_answers(
    sheet: Sheet, field: Field, rows: np.ndarray, Y: np.ndarray, drawn: np.ndarray, random: bool
) -> str:
    """Write labels `Y` for `rows`, and put the rows `drawn` next in the random order.

    Returns the id of the journal's entry. Call it while the sheet is changing.
    """
    labels, doubts = sheet.labels, np.isnan(Y).any(1)
    spelling, changes = Spelling(sheet.table, labels), []
    if field.span is None:
        names = np.array(field.attribute.values, object)[Y.argmax(1)]
        cells = {field.name: spelling.class_texts(names)}
    else:
        cells = {
            part.name: spelling.texts(
                part,
                Y[:, part.span.start - field.span.start : part.span.stop - field.span.start] == 1,
                plain_no=True,
            )
            for part in spelling.parts(field.attribute)
        }
    kept = sheet.texts(marks.MARKS, rows)
    for name, texts in cells.items():
        changes += sheet.changes(name, rows, np.where(doubts, CANNOT_TELL, texts).tolist())
        kept = [marks.without_mark(text, name) for text in kept]
    changes += sheet.changes(marks.MARKS, rows, kept)
    for other in sheet.fields:
        if other != field and other.attribute.blank == "no in labelled rows":
            open_ = rows[~labels.answered[rows, other.place]]
            blank = open_[[not text for text in sheet.texts(other.name, open_)]]
            changes += sheet.changes(other.name, blank, [NOT_YET] * len(blank))
    order, numbering = _numbered(sheet, drawn)
    keys = [sheet.keys[row] for row in rows]
    entry = Entry(
        "answers", changes=changes + numbering, attribute=field.name, rows=keys, random=random
    )
    sheet.commit(entry, _with_answers(labels, field, rows, Y, order))
    return entry.id


def record_drawn(sheet: Sheet, drawn: np.ndarray) -> None:
    """Put rows next in the random order, without answers."""
    if numbering := _numbered(sheet, drawn)[1]:
        sheet.commit(Entry("drawn", changes=numbering))


def undo(sheet: Sheet, entry: Entry) -> None:
    """Take back an entry's answers, except in cells that have been changed since."""
    back = []
    for change in entry.changes:
        row = sheet.row_of(change.row)
        # Other attributes may have gone on from the same random order.
        if row is None or change.column == marks.RANDOM_ORDER:
            continue
        if same_cell(now := sheet.texts(change.column, [row])[0], change.new):
            back.append(Change(change.row, change.column, now, change.old))
    sheet.commit(Entry("undone", id=entry.id, changes=back))


def _numbered(sheet: Sheet, drawn: np.ndarray) -> tuple[np.ndarray, list[Change]]:
    """The random order with `drawn` at its end, and the changes that make it so."""
    labels = sheet.labels
    order = np.full(len(labels.y), np.nan) if labels.order is None else labels.order.copy()
    new = drawn[np.isnan(order[drawn])]
    order[new] = np.nanmax(order, initial=0) + 1 + np.arange(len(new))
    return order, sheet.changes(marks.RANDOM_ORDER, new, [f"{n:.0f}" for n in order[new]])


def _with_answers(
    labels: Labels, field: Field, rows: np.ndarray, Y: np.ndarray, order: np.ndarray
) -> Labels:
    """`labels` as the table will read."""
    answered = labels.answered.copy()
    answered[rows, field.place] = True
    if field.span is None:
        labels = replace(labels, y=labels.y.copy())
        labels.y[rows] = np.where(np.isnan(Y).any(1), -1, Y.argmax(1))
    else:
        labels = replace(labels, Y=labels.Y.copy())
        labels.Y[rows, field.span] = Y
    fair = fair_sample(answered, np.zeros_like(answered), order)
    return replace(labels, answered=answered, fair=fair, order=order)
