"""Which labels are a fair sample of the pictures, on which figures and calibration may rest.

Labels that a model asked for are not: it asks about the hard cases. Nor are corrections of its
answers. A table that is labelled with attrilens numbers the rows drawn at random. An attribute's
fair sample is those rows, in that order, up to the first one that lacks its answer.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from attrilens.io.tables import marks
from attrilens.io.tables.table import Table

CANNOT_TELL = "?"


def read_sampling(
    table: Table,
    known: np.ndarray,
    positions: Sequence[Sequence[int | None]],
    hidden: Mapping[int, np.ndarray],
    reviewed: Mapping[int, np.ndarray],
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """`Labels.answered`, `fair` and `order`, given the `known` cells (n, a), the positions of the
    columns behind each of those, and the masks from `marks.hide_marked`.
    """
    answered, seen_first = known.copy(), np.zeros(known.shape, bool)
    for j, own in enumerate(positions):
        for position in (p for p in own if p is not None):
            column = table.columns[position]
            if (doubts := column.among([CANNOT_TELL])).any():
                answered[:, j] |= doubts[column.codes] & ~hidden.get(position, np.False_)
            if position in reviewed:
                seen_first[:, j] |= reviewed[position]
    numbered = marks.own_column(table, marks.RANDOM_ORDER)
    order = None if numbered is None else numbered.numbers[numbered.codes].astype(float)
    biased = order is not None or seen_first.any()
    return answered, fair_sample(answered, seen_first, order) if biased else None, order


def fair_sample(answered: np.ndarray, reviewed: np.ndarray, order: np.ndarray | None) -> np.ndarray:
    """The fair cells (n, a), given those that are `answered` and the `reviewed` among them."""
    fair = answered & ~reviewed
    if order is not None:
        drawn = np.argsort(order, kind="stable")[: np.count_nonzero(~np.isnan(order))]
        fair = np.zeros_like(answered)
        fair[drawn] = np.logical_and.accumulate(answered[drawn], axis=0)
    return np.asarray(fair | answered.all(0))
