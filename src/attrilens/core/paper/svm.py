"""Linear SVMs for every column of Y together (eq. 12)."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from attrilens.core.blocks.rows import Rows
from attrilens.core.blocks.threads import threaded
from attrilens.core.paper.svm_newton import newton_path
from attrilens.errors import InputError

BATCH_CELLS = 2**17
NARROW, MOST_NEWTON_WIDTH = 256, 2048
MOST_CELLS, MOST_GRAM_BYTES = 10**9, 2**30
# Newton's method needs no compiler, and is quick enough for a job under both of these.
FEWEST_COMPILED_CELLS, FEWEST_COMPILED_FLOPS = 2**16, 2**29
# Planes are scaled up by this share of the tolerance. That clears the rounding error from rows on
# the margin, which a huge C would otherwise turn into most of the objective.
LEEWAY = 0.05


@dataclass(frozen=True)
class Planes:
    """An SVM for each C and column: `coef` of shape (n_Cs, m, d), `intercept` of (n_Cs, m)."""

    coef: np.ndarray
    intercept: np.ndarray

    def margins(self, X: np.ndarray) -> np.ndarray:
        """The margins of the rows of X, of shape (n_Cs, n, m)."""
        return X @ self.coef.astype(X.dtype).mT + self.intercept[:, None].astype(X.dtype)


@dataclass(frozen=True)
class _Job:
    """The problems, one to a row of `positive` and `cost`, and where their solutions go."""

    positive: np.ndarray
    cost: np.ndarray
    Cs: np.ndarray
    squared: bool
    tol: float
    coef: np.ndarray
    intercept: np.ndarray

    @property
    def settings(self) -> tuple[np.ndarray, bool, float, float]:
        return self.Cs, self.squared, self.tol, LEEWAY * self.tol


def load_features(X: Rows) -> np.ndarray:
    """Copy the rows into one array for `SVMSolver`, or refuse if they are too many."""
    if len(X) * X.width > MOST_CELLS:
        raise InputError(
            f"SVMs on the features themselves hold them in memory, {MOST_CELLS:,} values at most, "
            f"but there are {len(X):,} x {X.width:,}. Reduce them first, as SIMPLS does."
        )
    return X.load()


def balanced_costs(Y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Weigh each cell so that a column's positives add up to one half, as do its negatives."""
    cost = np.zeros(Y.shape, weight.dtype)
    for side in (Y > 0.5, Y <= 0.5):
        share = side * weight[:, None]
        total = share.sum(axis=0, dtype=float)
        cost += share / np.where(total > 0, 2 * total, 1).astype(weight.dtype)
    return cost


class SVMSolver:
    """Minimise ``|w|^2 / 2 + C sum_i cost_i max(0, 1 - y_i (w x_i + b))`` for many y on one X.

    The intercept b is free, as in LIBSVM. What depends on X alone is computed once, so that the
    folds of a validation, given as costs of zero, share it. Large jobs go to coordinate descent.
    Newton's method takes the small ones, and any column on which descent crawls, as at large C.

    Parameters
    ----------
    X : ndarray of shape (n, d)
    dtype : type
        That of coordinate descent. Float32 is faster, and serves for a `tol` down to 1e-3.

    Examples
    --------
    >>> X, Y = np.array([[0.0], [4.0]]), np.array([[0.0], [1.0]])
    >>> SVMSolver(X).solve(Y, np.ones((2, 1))).margins(X).round(2).tolist()
    [[[-1.0], [1.0]]]
    """

    def __init__(self, X: np.ndarray, dtype: type = np.float64) -> None:
        self.center = X.mean(axis=0, dtype=float)
        self._X = np.subtract(X, self.center, out=np.empty(X.shape, dtype))

    def solve(
        self,
        Y: np.ndarray,
        cost: np.ndarray,
        Cs: Sequence[float] | np.ndarray = (1.0,),
        *,
        squared: bool = False,
        tol: float = 1e-4,
    ) -> Planes:
        """Fit every column of Y at every C.

        A column with one value gets the margin -1 or 1 everywhere, and one with none gets 0.

        Parameters
        ----------
        Y : ndarray of shape (n, m)
            Above 0.5 is a positive, and NaN is unknown.
        cost : ndarray of shape (n, m) or (n, 1)
            Each cell's weight.
        Cs : sequence of float, rising
        squared : bool
            Whether to square the hinge.
        tol : float
            The duality gap to stop at, as a share of the objective.
        """
        (n, d), m = self._X.shape, Y.shape[1]
        positive = np.ascontiguousarray((Y > 0.5).T)
        cost = np.ascontiguousarray(np.where(np.isnan(Y), 0, cost).T, float)
        has_yes, has_no = ((side & (cost > 0)).any(axis=1) for side in (positive, ~positive))
        coef = np.zeros((len(Cs), m, d))
        intercept = np.tile(has_yes.astype(float) - has_no, (len(Cs), 1))
        job = _Job(positive, cost, np.array(Cs, float), squared, float(tol), coef, intercept)
        todo = fitted = np.flatnonzero(has_yes & has_no)
        rank, cells = min(n, d), len(todo) * n
        if cells >= FEWEST_COMPILED_CELLS or cells * len(Cs) * rank**2 >= FEWEST_COMPILED_FLOPS:
            todo = self._by_descent(job, todo)
        if len(todo) and rank <= MOST_NEWTON_WIDTH:
            todo = self._by_newton(job, todo)
        if len(todo):
            warnings.warn(
                f"The SVMs of {len(todo)} of the {m} columns stopped short of their "
                "optimum. Scale the features, or lower C.",
                ConvergenceWarning,
                stacklevel=2,
            )
        coef /= 1 - LEEWAY * tol
        intercept[:, fitted] /= 1 - LEEWAY * tol
        return Planes(coef, intercept - coef @ self.center)

    @cached_property
    def _gram(self) -> np.ndarray | None:
        n, d = self._X.shape
        pays = n < 4 * d and n * n * self._X.itemsize <= MOST_GRAM_BYTES
        return self._X @ self._X.T if pays else None

    @cached_property
    def _narrowed(self) -> tuple[np.ndarray | None, np.ndarray]:
        """A basis of the rows if they are fewer than the columns, and the rows in that basis."""
        if len(self._X) >= self._X.shape[1]:
            return None, self._X
        basis, triangle = np.linalg.qr(self._X.T.astype(float))
        return basis, triangle.T

    def _by_newton(self, job: _Job, columns: np.ndarray) -> np.ndarray:
        """Solve `columns`, and return those that did not converge."""
        basis, features = self._narrowed
        rows = np.flatnonzero(job.cost.any(axis=0))
        X = np.ones((len(rows), features.shape[1] + 1))
        X[:, :-1] = features[rows]
        size = max(1, BATCH_CELLS // max(len(X), X.shape[1] ** 2))
        batches = np.array_split(columns, -(-len(columns) // size))

        def solve(batch: np.ndarray) -> np.ndarray:
            sign = job.positive[batch].take(rows, axis=1) * 2.0 - 1
            cost = job.cost[batch].take(rows, axis=1)
            w, converged = newton_path(X, sign, cost, *job.settings)
            job.coef[:, batch] = w[..., :-1] if basis is None else w[..., :-1] @ basis.T
            job.intercept[:, batch] = w[..., -1]
            return batch[~converged]

        with threaded(len(batches) > 1) as mapper:
            return np.concatenate(list(mapper(solve, batches)))

    def _by_descent(self, job: _Job, columns: np.ndarray) -> np.ndarray:
        """Do as `_by_newton` does."""
        from attrilens.core.paper.svm_dual import dual_path

        X, gram = self._X, self._gram
        A, used = (X, job.cost.any(axis=0)) if gram is None else (gram, slice(None))
        # A wide matrix is not worth copying to leave out a fold.
        rows = used if A.shape[1] <= NARROW else slice(None)
        A, norms = A[rows], np.einsum("ij,ij->i", X, X)[rows].astype(float)
        solutions = np.empty((len(columns), len(job.Cs), A.shape[1] + 1))
        # About what Newton's method would cost.
        most_visits = len(A) * max(100, min(X.shape))

        def solve(j: int, out: np.ndarray) -> bool:
            labels = job.positive[j][rows] * 2.0 - 1, job.cost[j][rows]
            return dual_path(A, gram is not None, norms, *labels, *job.settings, most_visits, out)

        with threaded() as mapper:
            tasks = zip(columns, solutions, strict=True)
            converged = np.array(list(mapper(lambda task: solve(*task), tasks)))
        coef = solutions[..., :-1]
        if gram is not None:
            coef = np.tensordot(coef.astype(X.dtype), X, 1)
        job.coef[:, columns] = coef.swapaxes(0, 1)
        job.intercept[:, columns] = solutions[..., -1].T
        return columns[~converged]
