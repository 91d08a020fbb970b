"""Linear SVMs for every column of Y together (eq. 12)."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from attrilens.core.svm_newton import newton_path
from attrilens.core.threads import threaded

BATCH_CELLS = 2**18
NARROW = 128
MOST_NEWTON_WIDTH = 2048
MOST_GRAM_BYTES = 2**30
FEWEST_COMPILED_FLOPS = 2**28


@dataclass(frozen=True)
class Planes:
    """An SVM for each C and column: `coef` of shape (n_Cs, m, d), `intercept` of (n_Cs, m)."""

    coef: np.ndarray
    intercept: np.ndarray

    def margins(self, X: np.ndarray) -> np.ndarray:
        """The margins of the rows of X, of shape (n_Cs, n, m)."""
        return X @ self.coef.astype(X.dtype).mT + self.intercept[:, None].astype(X.dtype)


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
    folds of a validation, given as costs of zero, share it. Narrow features go to Newton's method.
    Wide ones go to coordinate descent, and on to Newton's method where that crawls, as at large C.

    Parameters
    ----------
    X : float32 or float64 ndarray of shape (n, d)

    Examples
    --------
    >>> X, Y = np.array([[0.0], [4.0]]), np.array([[0.0], [1.0]])
    >>> SVMSolver(X).solve(Y, np.ones((2, 1))).margins(X).round(2).tolist()
    [[[-1.0], [1.0]]]
    """

    def __init__(self, X: np.ndarray) -> None:
        self.center = X.mean(axis=0, dtype=float).astype(X.dtype)
        self._X = np.subtract(X, self.center, order="C")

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
        Cs = np.asarray(Cs, float)
        positive, cost = (Y > 0.5).T, np.where(np.isnan(Y), 0, cost).T
        has_yes, has_no = ((side & (cost > 0)).any(axis=1) for side in (positive, ~positive))
        n, d = self._X.shape
        planes = Planes(np.zeros((len(Cs), len(cost), d)), np.zeros((len(Cs), len(cost))))
        planes.intercept[:] = has_yes.astype(int) - has_no
        todo = np.flatnonzero(has_yes & has_no)
        problem = planes, positive, cost, Cs, squared, tol
        rank = min(n, d)
        if rank > NARROW and len(todo) * len(Cs) * n * rank**2 >= FEWEST_COMPILED_FLOPS:
            todo = self._by_descent(todo, *problem)
        if len(todo) and rank <= MOST_NEWTON_WIDTH:
            todo = self._by_newton(todo, *problem)
        if len(todo):
            warnings.warn(
                f"The SVMs of {len(todo)} of the {len(cost)} columns stopped short of their "
                "optimum. Scale the features, or lower C.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return Planes(planes.coef, planes.intercept - planes.coef @ self.center)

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

    def _by_newton(
        self,
        columns: np.ndarray,
        out: Planes,
        positive: np.ndarray,
        cost: np.ndarray,
        Cs: np.ndarray,
        squared: bool,
        tol: float,
    ) -> np.ndarray:
        """Solve `columns` into `out`, and return those that did not converge."""
        basis, features = self._narrowed
        rows = np.flatnonzero(cost.any(axis=0))
        dtype = self._X.dtype if tol >= 1e-3 else np.dtype(float)
        X = np.ones((len(rows), features.shape[1] + 1), dtype)
        X[:, :-1] = features[rows]
        size = max(1, BATCH_CELLS // max(len(X), X.shape[1] ** 2))
        count = -(-len(columns) // size)
        # An even number of batches keeps two cores busy to the end.
        batches = np.array_split(columns, min(count + (count > 1 and count % 2), len(columns)))

        def solve(batch: np.ndarray) -> np.ndarray:
            sign = positive[batch].take(rows, axis=1).astype(dtype) * 2 - 1
            weight = cost[batch].take(rows, axis=1).astype(dtype)
            w, converged = newton_path(X, sign, weight, Cs, squared, tol)
            out.coef[:, batch] = w[..., :-1] if basis is None else w[..., :-1] @ basis.T
            out.intercept[:, batch] = w[..., -1]
            return batch[~converged]

        with threaded(len(batches) > 1) as mapper:
            return np.concatenate(list(mapper(solve, batches)))

    def _by_descent(
        self,
        columns: np.ndarray,
        out: Planes,
        positive: np.ndarray,
        cost: np.ndarray,
        Cs: np.ndarray,
        squared: bool,
        tol: float,
    ) -> np.ndarray:
        """Do as `_by_newton` does."""
        from attrilens.core.svm_dual import dual_path

        X, gram = self._X, self._gram
        norms = np.einsum("ij,ij->i", X, X).astype(float)
        features = (X, False, norms) if gram is None else (gram, True, norms)

        def solve(j: int) -> tuple[np.ndarray, np.ndarray, bool]:
            sign, weight = positive[j] * 2.0 - 1, cost[j].astype(float)
            return dual_path(*features, sign, weight, Cs, squared, tol)

        with threaded() as mapper:
            solutions, intercepts, converged = zip(*mapper(solve, columns), strict=True)
        coef = np.stack(solutions, axis=1)
        out.coef[:, columns] = coef if gram is None else np.tensordot(coef.astype(X.dtype), X, 1)
        out.intercept[:, columns] = np.stack(intercepts, axis=1)
        return columns[~np.array(converged)]
