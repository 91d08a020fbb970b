"""Class scores for more classes than a kernel's landmarks could tell apart.

A class's score is the product of a row with the direction of that class's mean, both whitened as
in ridge regression. The Sherman-Morrison formula takes a row out of the whitening.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from attrilens.core.blocks.rows import Rows
from attrilens.core.kernel.ridge import inverse_factor, times_factor
from attrilens.core.projection import Prototypes, Scaler, unit
from attrilens.core.targets import Targets

MOST_KERNEL_CLASSES = 1000
MOST_BYTES, MOST_WIDTH = 30e6, 4096
# Ridge penalties, as multiples of the rows' mean square along a direction.
PENALTIES, TUNING_ROWS = (0.25, 1.0, 4.0, 32.0), 1000
# The scores' deviation, which suits the priors of the class head.
SPREAD = 0.2


def fit_prototypes(
    X: Rows, targets: Targets, scored: np.ndarray, scaler: Scaler, held_out: np.ndarray
) -> Prototypes:
    """Fit them, and write to `held_out` (k, c) the scores of the rows in the mask `scored`. A row's
    own class is then the mean of that class's other groups.
    """
    if len(scaler.center) <= min(MOST_WIDTH, MOST_BYTES / 2 / targets.n_classes):
        scaler = replace(scaler, basis=None)
    sums, classes = _Sums(X, targets, scored, scaler), np.arange(targets.n_classes)
    few = targets.largest_classes()
    rows = np.flatnonzero(scored & np.isin(targets.y, few))
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:TUNING_ROWS])
    Z, least = unit(scaler(X.take(rows).load())), np.inf
    for penalty in PENALTIES:
        trial = sums.whitening(penalty)
        scores = sums.held_out(Z.copy(), rows, few, trial, *sums.directions(few, trial))
        own = scores[np.arange(len(rows)), np.searchsorted(few, targets.y[rows])]
        if (loss := np.log((scores >= own[:, None]).sum(1)).mean()) < least:
            least, R, gain = loss, trial, SPREAD / max(scores.std(), 1e-9)

    (directions, lengths), done = sums.directions(classes, R), 0
    for block in X.select(scored).blocks:
        Z, part = unit(scaler(block.load(X.dtype))), slice(done, done := done + len(block))
        held_out[part] = sums.held_out(
            Z, np.flatnonzero(scored)[part], classes, R, directions, lengths
        )
        held_out[part] *= gain
    return Prototypes(scaler, (gain * times_factor(directions, R, transposed=True)).astype("f2"))


class _Sums:
    """The weighted sums of the rows' directions by class, and their scatter.

    A set is the rows of one class in one group. Those with a scored row are summed too.
    """

    def __init__(self, X: Rows, targets: Targets, scored: np.ndarray, scaler: Scaler) -> None:
        y, weight, c = targets.y, targets.weight, targets.n_classes
        sets = np.unique(targets.groups.astype(int) * (c + 1) + y, return_inverse=True)[1]
        shared = np.isin(sets, sets[scored]) & (np.bincount(sets)[sets] > 1)
        self._places = np.where(shared, c + np.searchsorted(np.unique(sets[shared]), sets), -1)
        width = scaler(np.zeros((1, X.width))).shape[1]
        self._sums = np.zeros((max(c, self._places.max() + 1), width), np.float32)
        self._scatter = np.zeros((width, width), np.float32)
        for rows, part, scatter in X.map(partial(_summed, scaler), np.c_[y, self._places], weight):
            self._sums[rows] += part
            self._scatter += scatter
        mass = np.bincount(y + 1, weight)[y + 1]
        others = mass - np.bincount(sets, weight)[sets]
        self._stretch = np.where(others > 1e-6 * mass, mass / np.maximum(others, 1e-30), 0)
        self._y, self._weight = y, weight

    def whitening(self, penalty: float) -> np.ndarray:
        A = self._scatter.copy()
        A[np.diag_indices_from(A)] += penalty * max(A.trace() / len(A), 1e-3)
        return inverse_factor(A)

    def directions(self, classes: np.ndarray, R: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some classes' whitened sums, as unit vectors and their lengths."""
        whitened = times_factor(self._sums[classes], R)
        return unit(whitened), np.maximum(np.linalg.norm(whitened, axis=1), 1e-6)

    def held_out(
        self,
        Z: np.ndarray,
        rows: np.ndarray,
        classes: np.ndarray,
        R: np.ndarray,
        directions: np.ndarray,
        lengths: np.ndarray,
    ) -> np.ndarray:
        """The scores of `rows` for rising `classes`, theirs among them. `Z` is overwritten."""
        U, places = times_factor(Z, R), self._places[rows]
        scores, leverage = U @ directions.T, self._weight[rows] * np.vecdot(U, U)
        own, shared = leverage.copy(), places >= 0
        if shared.any():
            own[shared] = np.vecdot(U[shared], times_factor(self._sums[places[shared]], R))
        known = np.flatnonzero(self._y[rows] >= 0)
        cells = known, np.searchsorted(classes, self._y[rows[known]])
        scores[cells] = (scores[cells] - own[known] / lengths[cells[1]]) * self._stretch[
            rows[known]
        ]
        scores /= np.maximum(1 - leverage, 1e-3)[:, None]
        return np.asarray(scores)


def _summed(
    scaler: Scaler, X: np.ndarray, places: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The places that occur in `places` (n, k), their rows' sums, and the scatter of all rows."""
    rows, root = np.nonzero(places >= 0)[0], np.sqrt(weight, dtype=np.float32)
    occurring, inverse = np.unique(places[places >= 0], return_inverse=True)
    Z = unit(scaler(X)) * root[:, None]
    return (
        occurring,
        csr_array((root[rows], (inverse, rows)), (len(occurring), len(X))) @ Z,
        Z.T @ Z,
    )
