"""All that SIMPLS needs to know of the rows, for several training sets at once.

That is ``X'Y``, and products of ``X'X`` with vectors. Tall data gives ``X'X`` in the same one
pass; wide data is passed over again for each product. Neither makes a centred copy of X: rows are
taken relative to a shift near their mean, which keeps float32 exact where the mean is large, and
the small remainder is corrected afterwards.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from attrilens.core.blocks.rows import Rows

TILE_CELLS = 2**20
MOST_GRAM_CELLS = 2**26
MOST_COPIED_BYTES = 2**30
FEWEST_COMPILED_CELLS = 2**22
# In the time that one cell takes to come from memory, two cores do about this many multiply-adds.
CELL_COST = 12


@dataclass(frozen=True)
class Moments:
    """Weighted sums over one training set, centred on its own means."""

    x_mean: np.ndarray
    y_mean: np.ndarray
    cross: np.ndarray
    """``Y'X``, of shape (m, d)."""
    y_scatter: np.ndarray
    """``Y'Y``, of shape (m, m)."""
    noise: np.ndarray
    """Each column's share in `rounding`."""
    drift: np.ndarray
    """The share in `rounding` of the correction from the shift to the mean."""

    def rounding(self, r: np.ndarray) -> float:
        """The value of ``r'X'Xr`` that rounding error alone could give."""
        return self.noise.dot(r * r) + self.drift.dot(r) ** 2


class Scatter:
    """The `moments` of each training set, and products with its ``X'X``.

    Parameters
    ----------
    X : Rows of shape (n, d)
    Y : ndarray of shape (n, m)
    weight : ndarray of shape (n,)
    parts : ndarray of shape (n,)
        The part, from 0 up, that each row belongs to.
    member : bool ndarray of shape (n_sets, n_parts)
        The parts that make up each training set.
    gram : bool
        Whether to form ``X'X``.
    """

    def __init__(
        self,
        X: Rows,
        Y: np.ndarray,
        weight: np.ndarray,
        parts: np.ndarray,
        member: np.ndarray,
        gram: bool,
    ) -> None:
        stored = np.finfo(X.dtype).eps
        head = replace(X.blocks[0], keep=_spread(X.blocks[0].keep, len(X.blocks[0]))).load(X.dtype)
        self._shift = _typical(head)
        if (np.abs(self._shift) <= 2 * head.std(axis=0, dtype=float)).all():
            self._shift *= 0  # A small mean costs no digits, and the rows can be read in place.
        if not 1e-12 < np.abs(head - self._shift).max() < 1e12:
            X = replace(X, dtype=np.dtype(np.float64))  # Squares could leave float32's range.
        self._X, self.eps = X, float(stored)
        y_shift = _typical(Y[:: len(Y) // 64 + 1].astype(np.float64))
        summing = partial(_block_sums, self._shift, y_shift, member.shape[1], gram)
        sums = X.sum(summing, Y, weight, parts)
        if member.size > 1:
            sums = [np.tensordot(member, part, 1) for part in sums]
        yx, yy, xx = sums
        self._gram = xx if gram else None
        self._weights = None if gram else (member.T[parts] * weight[:, None]).astype(X.dtype)
        totals = np.maximum(yy[:, -1, -1], np.finfo(float).tiny)
        self._sums, self._offsets = yx[:, -1], yx[:, -1] / totals[:, None]
        squares = xx.diagonal(axis1=1, axis2=2) if gram else xx
        resolution = 4 * self.eps if gram else (100 * self.eps) ** 2
        self.moments = []
        for i, total in enumerate(totals):
            x_mean, y_sum = self._shift + self._offsets[i], yy[i, -1, :-1]
            y_scatter = yy[i, :-1, :-1] - y_sum[:, None] * (y_sum / total)
            varies = y_scatter.diagonal() > 1e-12 * yy[i].diagonal()[:-1]
            cross = yx[i, :-1]
            cross -= y_sum[:, None] * self._offsets[i]
            cross[~varies] = 0
            y_scatter *= varies * varies[:, None]
            noise = resolution * squares[i] + total * (self.eps * x_mean) ** 2
            y_mean = y_shift + y_sum / total
            drift = self._offsets[i] * (100 * self.eps * total) ** 0.5
            self.moments.append(Moments(x_mean, y_mean, cross, y_scatter, noise, drift))

    def times(self, R: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Multiply each row of `R`, of shape (n_sets, d), by its training set's centred ``X'X``.

        A pass over X also gives all rows' centred scores along each, of shape (n, n_sets).
        """
        along = np.vecdot(R, self._offsets)
        P = -self._sums * along[:, None]
        if self._weights is None:
            return P + (R[:, None] @ self._gram)[:, 0], None
        X, scores = self._X, []
        product = partial(_block_product, len(X) * X.width >= FEWEST_COMPILED_CELLS)
        for part, T in X.map(partial(product, self._shift, R.astype(X.dtype)), self._weights):
            P += part
            scores.append(T)
        return P, np.vstack(scores) - along.astype(X.dtype)


def plan(X: Rows, n_components: int, n_sets: int) -> tuple[Rows, bool]:
    """Choose the cheaper route: the rows to read, and whether to form ``X'X`` from them."""
    n, d = X.shape
    at_hand = X.mapper is map and all(
        isinstance(block.source, np.ndarray)
        and block.source.dtype == X.dtype
        and block.source.flags.c_contiguous
        and block.keep is None
        for block in X.blocks
    )
    fast = at_hand and n * d >= FEWEST_COMPILED_CELLS
    by_passes = n * n_components * CELL_COST * max(1, n_sets / 2) * (1 if fast else 5)
    by_gram = d * (n / 2 + CELL_COST * n_sets * (n_components + 10))
    if by_gram < by_passes and n_sets * d * d <= MOST_GRAM_CELLS:
        return X, True
    if not at_hand and X.mapper is map and n * d * X.dtype.itemsize <= MOST_COPIED_BYTES:
        return Rows.of(X.load()), False  # Converting the rows costs more than a pass over them.
    return X, False


def _spread(keep: np.ndarray | None, n: int) -> np.ndarray:
    """A few rows from all over a block."""
    return (np.arange(n) if keep is None else keep)[:: n // 64 + 1]


def _typical(rows: np.ndarray) -> np.ndarray:
    """The mean row, exact in a constant column."""
    return rows[0] + (rows - rows[0]).sum(axis=0) / len(rows)


def _block_sums(
    shift: np.ndarray,
    y_shift: np.ndarray,
    n_parts: int,
    gram: bool,
    X: np.ndarray,
    Y: np.ndarray,
    weight: np.ndarray,
    parts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """``Y'X``, ``Y'Y`` and ``X'X`` or its diagonal for each part, with ones appended to Y."""
    d, m = X.shape[1], Y.shape[1]
    yx = np.zeros((n_parts, m + 1, d), X.dtype)
    yy = np.zeros((n_parts, m + 1, m + 1))
    xx = np.zeros((n_parts, d, d) if gram else (n_parts, d), X.dtype)
    step = max(TILE_CELLS // max(d, m), 4096 if gram else 256)
    for part in range(n_parts):
        members = np.flatnonzero(parts == part)
        for start in range(0, len(members), step):
            rows = slice(start, start + step) if n_parts == 1 else members[start : start + step]
            Z = X[rows] - shift if shift.any() else X[rows]
            U = np.ones((len(Z), m + 1))
            np.subtract(Y[rows], y_shift, out=U[:, :m])
            if (weight[rows] != 1).any():
                root = np.sqrt(weight[rows, None])
                Z = Z * root.astype(Z.dtype)
                U *= root
            yx[part] += U.astype(Z.dtype, copy=False).T @ Z
            yy[part] += U.T @ U
            xx[part] += Z.T @ Z if gram else np.einsum("ij,ij->j", Z, Z)
    return yx, yy, xx


def _block_product(
    large: bool, shift: np.ndarray, R: np.ndarray, X: np.ndarray, W: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if not large:
        T = (Z := X - shift) @ R.T
        return (T * W).T @ Z, T
    from attrilens.core.paper.scatter_kernel import scatter_times

    X = X.view()
    X.flags.writeable = False  # Numba would compile again for a read-only array.
    return scatter_times(X, shift.astype(X.dtype, copy=False), R, W)
