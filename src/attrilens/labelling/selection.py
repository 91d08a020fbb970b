"""Which pictures teach the most. `Z` is scaled so that ``exp(-|z - z'|^2)`` is the kernel."""

from collections.abc import Sequence

import numpy as np

from attrilens.core.kernel.fit import ALPHA
from attrilens.core.kernel.ridge import inverse_factor
from attrilens.core.projection import rbf

# Pictures are chosen among this many of the least certain, or, to cover the pool, of any.
UNCERTAIN, COVERING = 600, 1200
# A picture's doubt falls by a factor of e with this much more margin. Chosen on splits of the
# training rows of a-Pascal, WBCAtt, the coffee leaves and a shop's catalogue.
MARGIN_SCALE = 0.25
LIKELIEST = 5


def likeliest_values(values: Sequence[str], scores: np.ndarray | None) -> list[list[str]]:
    """Each row's few likeliest of some `values`, in order; none for a row without `scores`."""
    if scores is None or not values:
        return []
    places = np.argsort(-scores, axis=1, kind="stable")[:, :LIKELIEST]
    scored = ~np.isnan(scores).any(axis=1)
    return [[values[j] for j in row] if ok else [] for row, ok in zip(places, scored, strict=True)]


def most_informative(
    Z: np.ndarray, margin: np.ndarray, labelled: np.ndarray, count: int, among: int = UNCERTAIN
) -> np.ndarray:
    """The `count` rows whose answers would settle most, `among` those of least `margin`.

    Kernel ridge regression is the mean of a Gaussian process. Given the `labelled` rows, let that
    have covariance C. An answer for row i then takes ``C[i, j]^2 / (C[i, i] + ALPHA)`` off the
    variance of row j, whatever the answer is. Each pick takes off the most, summed over the rows by
    their doubt. This is the variance reduction of Cohn, Ghahramani and Jordan (1996).
    """
    rows = np.argsort(margin, kind="stable")[: max(among, count)]
    doubt = np.exp(-margin[rows] / MARGIN_SCALE).astype(np.float32)
    C, chosen = _covariance(Z[rows], labelled), list[int]()
    for _ in range(min(count, len(rows))):
        noisy_variance = C.diagonal() + ALPHA
        gains = C**2 @ doubt / noisy_variance
        gains[chosen] = -np.inf
        chosen.append(best := int(gains.argmax()))
        C -= np.outer(C[best], C[best] / noisy_variance[best])
    return rows[chosen]


def _covariance(Z: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """The Gaussian process's covariance among the rows `Z`, once it has seen the `labelled`."""
    if not (len(Z) and len(labelled)):
        return rbf(Z, Z)
    noisy_kernel = rbf(labelled, labelled) + ALPHA * np.eye(len(labelled), dtype=np.float32)
    explained = rbf(Z, labelled) @ inverse_factor(noisy_kernel)
    return np.asarray(rbf(Z, Z) - explained @ explained.T)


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
