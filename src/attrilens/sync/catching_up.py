"""Following the pages that other processes have answered, without reading the table again.

They have written those answers to the table. If writing them to our own copy gives the very bytes
that are on the disk, nobody has edited the table, and there is nothing to merge.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from attrilens.dataset.record import Record
from attrilens.sync.view import Outdated, View
from attrilens.sync.writer import updated


def caught_up(record: Record, view: View, since: int, path: Path, rewritten: bool) -> View | None:
    """A `view` of the revision `since`, as of now; None if the table has to be read.

    It was `rewritten` if its file has changed since that revision.
    """
    if record.reshaped_at > since:
        return None
    outdated = _changed_since(record, view, since)
    edited, rows = updated(record, view, outdated)
    if not edited.has_changes:
        return None if rewritten else view
    table = edited.applied()
    with suppress(OSError):
        if table.lines is view.table.lines and table.content == path.read_bytes():
            revisions = view.revisions.copy()
            revisions[rows] = [outdated.revisions[row] for row in rows.tolist()]
            return replace(view, table=replace(table, content=None), revisions=revisions)
    return None


def _changed_since(record: Record, view: View, since: int) -> Outdated:
    """The cells that were written, and the last revision that changed each of their rows."""
    revisions, cells = np.zeros(len(view.items), int), {}
    for attribute in view.columns:
        written_at = record.standing(attribute).revisions[view.items]
        cells[attribute] = np.flatnonzero(written_at > since)
        revisions = np.maximum(revisions, written_at)
    for revision, items in record.draws_since(since):
        rows = view.rows_of(items)
        np.maximum.at(revisions, rows[rows >= 0], revision)
    rows = np.flatnonzero(revisions > since)
    return Outdated(cells, rows, dict(zip(rows.tolist(), revisions[rows].tolist(), strict=True)))
