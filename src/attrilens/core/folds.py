"""Validation folds that keep related rows together."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from attrilens.core.progress import Progress


def merge_groups(*groupings: np.ndarray) -> np.ndarray:
    """Number the sets of rows that are linked, in any chain, by a shared value in any grouping."""
    n = len(groupings[0])
    firsts = []
    for grouping in groupings:
        _, first, inverse = np.unique(grouping, return_index=True, return_inverse=True)
        firsts.append(first[inverse])
    return linked_groups(np.stack([np.tile(np.arange(n), len(firsts)), np.concatenate(firsts)]), n)


def linked_groups(pairs: np.ndarray, n: int) -> np.ndarray:
    """Number the sets of `n` rows that `pairs` (2, p) link in any chain."""
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(n, n))
    return np.asarray(connected_components(graph, directed=False)[1])


def assign_folds(groups: np.ndarray, n_folds: int, strata: np.ndarray | None = None) -> np.ndarray:
    """Give each row a fold from 0 up, with each group in one fold and each stratum spread evenly.

    Groups are dealt out in a seeded order, so the time is linear in the rows; scikit-learn's
    ``StratifiedGroupKFold`` spends a Python loop on every group. There are fewer folds than
    `n_folds` when there are fewer groups. Pass the classes as `groups` for class-disjoint folds.
    """
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    order = np.argsort(first)[np.random.default_rng(0).permutation(len(first))]
    if strata is not None:
        order = order[np.argsort(strata[first[order]], kind="stable")]
    fold = np.empty(len(first), np.intp)
    fold[order] = np.arange(len(first)) % n_folds
    return fold[inverse]


def splittable(groups: np.ndarray, progress: Progress) -> np.ndarray:
    """`groups`; or, if there is only one, a group for each row."""
    if (groups != groups[0]).any():
        return groups
    progress.note("All rows are in one group, so validation splits it and may flatter.")
    return np.arange(len(groups))
