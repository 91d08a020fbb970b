"""Which pictures teach the most. `Z` is scaled so that ``exp(-|z - z'|^2)`` is the kernel."""

from collections.abc import Sequence

import numpy as np

from attrilens.core.projection import rbf

# Pictures are chosen among this many of the least certain, or, to cover the pool, of any.
UNCERTAIN, COVERING = 400, 1200
# What a copy of a picture already on the page adds to its margin. Chosen on a quarter of the
# training rows of a-Pascal and WBCAtt.
CROWDING = 0.75
LIKELIEST = 5


def likeliest_values(values: Sequence[str], scores: np.ndarray | None) -> list[list[str]]:
    """Each row's few likeliest of some `values`, in order; none for a row without `scores`."""
    if scores is None or not values:
        return []
    places = np.argsort(-scores, axis=1, kind="stable")[:, :LIKELIEST]
    scored = ~np.isnan(scores).any(axis=1)
    return [[values[j] for j in row] if ok else [] for row, ok in zip(places, scored, strict=True)]


def near_the_boundary(Z: np.ndarray, margin: np.ndarray, count: int) -> np.ndarray:
    """The `count` rows of least `margin`, each marked down for its likeness to those before it."""
    rows = np.argsort(margin, kind="stable")[:UNCERTAIN]
    K, cost = rbf(Z[rows], Z[rows]), margin[rows].astype(float)
    usual, crowded, chosen = min(np.median(K), 0.99), np.zeros(len(rows)), list[int]()
    for _ in range(min(count, len(rows))):
        chosen.append(best := int((cost + CROWDING * crowded).argmin()))
        cost[best], crowded = np.inf, np.maximum(crowded, (K[best] - usual) / (1 - usual))
    return rows[chosen]


def covering(Z: np.ndarray, labelled: np.ndarray, count: int) -> np.ndarray:
    """The `count` rows that bring the most of `Z` nearer to a row with a label.

    This is greedy kernel coverage, as in MaxHerding (Bae, Noh and Sutherland, 2024). It visits
    each kind of picture in turn, and so finds a rare attribute's first examples.
    """
    Z = Z[:COVERING]
    K, chosen = rbf(Z, Z), list[int]()
    reached = rbf(Z, labelled).max(1, initial=0)
    for _ in range(min(count, len(Z))):
        gains = np.maximum(K, reached).sum(1)
        gains[chosen] = -np.inf
        chosen.append(best := int(gains.argmax()))
        reached = np.maximum(reached, K[best])
    return np.array(chosen, int)
