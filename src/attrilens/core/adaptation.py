"""Move new classes toward the unlabelled rows that they win."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from attrilens.core.matching import NewClass
from attrilens.core.recogniser import Recogniser, softmax
from attrilens.core.rows import Rows

ROUNDS = 4
FEWEST_ROWS = 3


def adapt(
    recogniser: Recogniser, new: Sequence[NewClass], pool: Rows, candidates: np.ndarray
) -> list[NewClass]:
    """Give each new class the mean of the rows that it wins among `candidates`, in a few rounds.

    Any earlier pool is forgotten. A class that wins hardly any rows adopts none.
    """
    new = [replace(item, pool_mean=None) for item in new]
    for _ in range(ROUNDS):
        sums, masses, counts = pool.sum(partial(_won, recogniser, new, candidates))
        means = (sums / np.maximum(masses, 1e-9)[:, None]).astype(pool.dtype)
        new = [
            replace(item, pool_mean=mean if count >= FEWEST_ROWS else None)
            for item, mean, count in zip(new, means, counts, strict=True)
        ]
    return new


def _won(
    recogniser: Recogniser, new: list[NewClass], candidates: np.ndarray, X: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    P = softmax(np.where(candidates, recogniser.judge(X, new).scores, -np.inf))
    share = np.where(P.max(1, keepdims=True) == P, P, 0)[:, -len(new) :] ** 2
    return share.T @ X, share.sum(0), (share > 0).sum(0)
