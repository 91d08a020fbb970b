"""The latent space that features and attributes share (section 2.1), by de Jong's SIMPLS."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from numbers import Integral

import numpy as np
from scipy.linalg.lapack import dsyevr, ssyevr

from attrilens.core.blocks.rows import Rows
from attrilens.core.blocks.threads import threaded_rows
from attrilens.core.paper.scatter import TILE_CELLS, Moments, Scatter, plan
from attrilens.core.paper.whitening import whitening_matrix
from attrilens.core.targets import row_weights
from attrilens.errors import InputError


@dataclass(frozen=True)
class Latent:
    """A SIMPLS fit. Its first k components are the fit with k components.

    Attributes
    ----------
    x_mean : ndarray of shape (d,)
    y_mean : ndarray of shape (m,)
    weights : ndarray of shape (d, k)
        W of eq. 5: the scores ``T = (X - x_mean) @ weights`` of the training rows are orthonormal.
        A column's largest entry is positive. There are fewer columns than were asked for when X has
        no more directions that vary with Y.
    y_loadings : ndarray of shape (m, k)
        ``T @ y_loadings.T + y_mean`` predicts Y in its own units, also after whitening.
    scores : ndarray of shape (n, k) or None
        T of every row, left out or not, if it was asked for.
    """

    x_mean: np.ndarray
    y_mean: np.ndarray
    weights: np.ndarray
    y_loadings: np.ndarray
    scores: np.ndarray | None = None


def fit_simpls(
    X: Rows,
    Y: np.ndarray,
    n_components: int,
    *,
    sample_weight: np.ndarray | None = None,
    whiten: bool = True,
) -> Latent:
    """Maximise ``cov(X w, Y c)`` over unit w and c, each score orthogonal to those before (eq. 4).

    Parameters
    ----------
    X : Rows of shape (n, d)
    Y : ndarray of shape (n, m)
    n_components : int
    sample_weight : ndarray of shape (n,), optional
        A weight of 2 counts as two copies of the row.
    whiten : bool
        Whether to decorrelate Y first (eq. 6).

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(20, 5))
    >>> fit_simpls(Rows.of(X), X[:, :2] > 0, 3).weights.shape
    (5, 3)
    """
    folds = np.zeros(len(Y), np.intp)
    return fit_simpls_folds(
        X, Y, n_components, folds, [None], sample_weight=sample_weight, whiten=whiten
    )[0]


def fit_simpls_folds(
    X: Rows,
    Y: np.ndarray,
    n_components: int,
    folds: np.ndarray,
    left_out: Sequence[int | None],
    *,
    sample_weight: np.ndarray | None = None,
    whiten: bool = True,
    scores: bool = False,
) -> list[Latent]:
    """Do `fit_simpls` without each fold of `left_out` in turn, the fits sharing every pass over X.

    `folds` gives each row's fold, from 0 up. ``None`` in `left_out` stands for the fit to all rows.
    """
    if not isinstance(n_components, Integral) or n_components < 1:
        raise InputError(f"n_components must be a whole number from 1 up, not {n_components!r}.")
    n_components = min(n_components, len(Y) - 1, X.width)
    weight = row_weights(sample_weight, len(Y))
    member = np.array([[fold != out for fold in range(folds.max() + 1)] for out in left_out])
    X, gram = plan(X, n_components, len(member))
    with threaded_rows(X) as rows:
        scatter = Scatter(rows, Y, weight, folds, member, gram)
        each = rows.mapper if X.mapper is map and len(member) > 1 and not gram else map
        start = partial(_Deflation, n_components=n_components, whiten=whiten, eps=scatter.eps)
        fits = list(each(start, scatter.moments))
        R = np.array([fit.direction() for fit in fits]) if n_components else np.empty(0)

        def step(i: int) -> bool:
            if goes_on := fits[i].add(R[i], P[i], None if T is None or not scores else T[:, i]):
                R[i] = fits[i].direction()
            return goes_on

        running = list(range(len(fits))) if n_components else []
        while running:
            P, T = scatter.times(R)
            running = list(compress(running, list(each(step, running))))
        found = list(each(_Deflation.result, fits))
    if scores and any(fit.scores is None for fit in found):
        center = found[-1].x_mean
        together = project(X, center, np.hstack([fit.weights for fit in found]))
        parts = np.split(together, np.cumsum([fit.weights.shape[1] for fit in found])[:-1], axis=1)
        shifts = ((center - fit.x_mean) @ fit.weights for fit in found)
        return [
            replace(fit, scores=T + shift)
            for fit, T, shift in zip(found, parts, shifts, strict=True)
        ]
    return found


def project(X: Rows, center: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``(X - center) @ weights`` in X's dtype, without a centred copy of X."""
    shift = center.astype(X.dtype)
    offset = ((shift - center) @ weights).astype(X.dtype)
    with threaded_rows(X) as rows:
        return rows.stack(partial(_project_block, shift, weights.astype(X.dtype), offset))


def _project_block(
    shift: np.ndarray, weights: np.ndarray, offset: np.ndarray, X: np.ndarray
) -> np.ndarray:
    out = np.empty((len(X), weights.shape[1]), X.dtype)
    step = max(TILE_CELLS // X.shape[1], 256)
    for start in range(0, len(X), step):
        np.matmul(X[start : start + step] - shift, weights, out=out[start : start + step])
    out += offset
    return out


class _Deflation:
    """One fit under way: ``S = Y'X``, less its part along the loadings found so far.

    S is deflated lazily. Only the small ``S S'`` is updated for each component; S itself is
    brought up to date when so little of it is left that the update would lose digits.
    """

    def __init__(self, moments: Moments, n_components: int, whiten: bool, eps: float) -> None:
        self.moments, self.count, self.scores = moments, 0, list[np.ndarray]()
        S, y_squares = moments.cross, moments.y_scatter.trace()
        if whiten and y_squares:
            S = whitening_matrix(moments.y_scatter).T @ S
            y_squares = len(S)
        if len(S) > S.shape[1]:
            S = np.linalg.qr(S).R
        self.solver = ssyevr if eps > 1e-10 else dsyevr
        self.least_covariance = 10 * eps * np.sqrt(y_squares)
        self.weights, self.basis = np.zeros((2, n_components, S.shape[1]))
        self._restart(S)

    def _restart(self, S: np.ndarray) -> None:
        self.S, self.square = S, S @ S.T
        self.left = self.square.trace()
        self.stale_below = 1e-4 * self.left

    def _deflated(self, vectors: np.ndarray) -> np.ndarray:
        basis = self.basis[: self.count]
        return vectors - vectors.dot(basis.T).dot(basis)

    def direction(self) -> np.ndarray:
        """The unit weight vector of greatest covariance among those still allowed."""
        if self.left < self.stale_below:
            self._restart(self._deflated(self._deflated(self.S)))
        m = len(self.square)
        size = self.left if self.left > 0 else 1
        values, vectors = self.solver(self.square.T / size, range="I", il=m, iu=m)[:2]
        self.covariance = (max(float(values[0]), 0) * size) ** 0.5
        r = self._deflated(vectors[:, 0].astype(float).dot(self.S))
        return r / (r.dot(r) ** 0.5 or 1)

    def add(self, r: np.ndarray, p: np.ndarray, t: np.ndarray | None) -> bool:
        """Take the component with weights `r`, ``p = X'Xr`` and perhaps the scores ``t = Xr``.
        Say whether more may follow.
        """
        squares = r.dot(p)
        if squares <= self.moments.rounding(r):
            return False
        if self.covariance <= self.least_covariance * squares**0.5:
            return False
        self.weights[self.count] = r / squares**0.5
        self.scores += [] if t is None else [t / t.dtype.type(squares**0.5)]
        v = self._deflated(self._deflated(p))
        self.basis[self.count] = v = v / v.dot(v) ** 0.5
        self.count += 1
        along = self.S.dot(v)
        self.square -= along[:, None] * along
        self.left -= along.dot(along)
        return self.count < len(self.weights)

    def result(self) -> Latent:
        W = self.weights[: self.count]
        signs = np.sign(W[np.arange(len(W)), np.abs(W).argmax(axis=1)]).astype(np.float32)
        W, T = W.T * signs, np.column_stack(self.scores) * signs if self.scores else None
        return Latent(self.moments.x_mean, self.moments.y_mean, W, self.moments.cross @ W, T)
