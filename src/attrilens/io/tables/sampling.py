"""Which of a table's labels are its validation sample, on which figures and calibration may rest.

Labels that a model asked for are not: it asks about the hard cases. Nor are corrections of its
answers, unless they cover the whole column.
"""

from collections.abc import Sequence

import numpy as np

from attrilens.io.tables.stamps import Stamps
from attrilens.io.tables.table import Table

PAGE = 24
MOST_RESERVED = 480
# Batches that together hold less than this share of the pictures can hardly move a figure.
SMALL_SHARE = 0.05
RAKING_ROUNDS = 200


def reserved_count(pictures: int) -> int:
    """How many pictures at the start of a batch's random order a model never picks."""
    return int(np.clip(pictures // 5, min(2 * PAGE, pictures // 2), MOST_RESERVED))


def validation_sample(
    table: Table,
    names: Sequence[str],
    answered: np.ndarray,
    reviewed: np.ndarray,
    order: np.ndarray | None,
    stamps: Stamps | None,
) -> np.ndarray | None:
    """The cells (n, a) of the sample, or None if all are.

    `names` are the attributes, and `reviewed` the `answered` cells that a model had filled first.
    `order` is each row's number in the random order, if the table has one.
    """
    if stamps:
        sampled = stamps.sampled(names, [column.name for column in table.columns])
        return np.asarray(sampled & answered & ~reviewed)
    if order is not None:
        return _by_random_order(answered, order)
    if reviewed.any():
        return np.asarray(answered & (~reviewed | answered.all(axis=0)))
    return None


def batch_weights(batches: np.ndarray, sample: np.ndarray) -> np.ndarray | None:
    """Row weights (n,) under which each attribute's `sample` (n, a) holds the batches by their
    sizes, found by raking. None if there is one batch.
    """
    _, codes, sizes = np.unique(batches, return_inverse=True, return_counts=True)
    sampled = sample.any(axis=1)
    if len(np.unique(codes[sampled])) < 2:
        return None
    weights = np.ones(len(codes))
    samples = [np.flatnonzero(column) for column in sample.T if column.any()]
    for _ in range(RAKING_ROUNDS):
        before = weights.copy()
        for rows in samples:
            held = np.bincount(codes[rows], weights[rows], len(sizes))
            wanted = sizes * held.sum() / sizes[held > 0].sum()
            weights[rows] *= wanted[codes[rows]] / held[codes[rows]]
        if np.allclose(weights, before, rtol=0.005):
            break
    weights[sampled] /= weights[sampled].mean()
    return weights


def unsampled_count(batches: np.ndarray, sample: np.ndarray) -> int:
    """How many rows are in batches that the `sample` (n, a) has not reached, if they matter."""
    count = int((~np.isin(batches, batches[sample.any(axis=1)])).sum())
    return count if SMALL_SHARE * len(batches) <= count < len(batches) else 0


def _by_random_order(answered: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Without stamps, an attribute's sample is the numbered rows up to the first unanswered one.

    Pages cannot fill a column without numbering all the reserved rows. With fewer numbers than
    that, a full column came with the table.
    """
    numbered = np.argsort(order, kind="stable")[: np.count_nonzero(~np.isnan(order))]
    sample = np.zeros_like(answered)
    sample[numbered] = np.logical_and.accumulate(answered[numbered], axis=0)
    if len(numbered) < reserved_count(len(order)):
        sample |= answered.all(axis=0)
    return sample
