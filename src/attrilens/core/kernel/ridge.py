"""Exact kernel ridge regression, with each group's left-out scores in closed form."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from attrilens.core.projection import rbf
from attrilens.core.targets import Targets


@dataclass(frozen=True)
class KernelBlocks:
    """The kernel matrix of scaled rows `Z`, made a block at a time. Where each column is known on
    few of the rows, that is far less than the whole.
    """

    Z: np.ndarray

    def __len__(self) -> int:
        return len(self.Z)


def fit_ridge(
    K: np.ndarray | KernelBlocks,
    targets: Targets,
    alpha: float,
    most_patterns: int | None = None,
    expected: np.ndarray | float = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise ``sum_i weight_i (t_i - expected_i - mean - f(x_i))^2 + alpha |f|^2`` by column.

    Each column is fitted on just the rows where it is known. Returns the dual weights and the
    scores ``expected_i + f(x_i)`` from a fit without row i's group, both (n, m + c). Columns past
    the first `most_patterns` patterns of known rows are not fitted. `K` is overwritten.
    """
    T = targets.matrix() - expected
    dual, held_out = np.zeros((2, *T.shape), np.float32)
    groups = np.unique(targets.groups, return_inverse=True)[1]
    # The columns that are known everywhere come last, since their fit takes K's own memory.
    for known, columns in sorted(targets.patterns()[:most_patterns], key=lambda p: p[0].all()):
        fit = _fit_known(K, T[np.ix_(known, columns)], known, targets.weight[known], groups, alpha)
        dual[np.ix_(known, columns)], held_out[:, columns] = fit
    return dual, held_out + expected


def inverse_factor(A: np.ndarray) -> np.ndarray:
    """The upper triangular R with ``R @ R.T == inv(A)``, overwriting the symmetric `A`."""
    factor, failed = lapack.spotrf(A.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The kernel matrix is not positive definite.")
    return np.asarray(lapack.strtri(factor, lower=True, overwrite_c=True)[0].T)


def times_factor(A: np.ndarray, R: np.ndarray, transposed: bool = False) -> np.ndarray:
    """``A @ R`` or ``A @ R.T`` at half the cost of a full product, overwriting `A`."""
    return np.asarray(blas.strmm(1, R.T, A.T, lower=True, trans_a=transposed, overwrite_b=True).T)


def _block(K: np.ndarray | KernelBlocks, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    if isinstance(K, KernelBlocks):
        return rbf(K.Z if len(rows) == len(K) else K.Z[rows], K.Z[columns])
    return K if len(columns) == len(K) else K.take(rows, 0).take(columns, 1)


def _fit_known(
    K: np.ndarray | KernelBlocks,
    T: np.ndarray,
    known: np.ndarray,
    weight: np.ndarray,
    groups: np.ndarray,
    alpha: float,
) -> tuple[np.ndarray, np.ndarray]:
    inside, outside = np.flatnonzero(known), np.flatnonzero(~known)
    A = _block(K, inside, inside)
    # The second term keeps the matrix positive definite in float32 under any weights.
    A[np.diag_indices_from(A)] += np.maximum(alpha / weight, 2e-7 * len(A))
    R = inverse_factor(A)
    # The fit to a column of ones shows how the scores move with the mean; see the end.
    T = np.c_[T - np.average(T, 0, weight), np.ones(len(T))].astype(np.float32)
    dual = times_factor(times_factor(T.T.copy(), R), R, transposed=True).T

    residual = np.empty_like(T)
    for rows in _batches(groups[inside]):
        block = R[rows, rows.min() :]
        residual[rows] = np.linalg.solve(block @ block.transpose(0, 2, 1), dual[rows])
    scores = np.empty((len(K), T.shape[1]), np.float32)
    scores[inside] = T - residual
    if len(outside):
        cross = _block(K, outside, inside)
        scores[outside] = cross @ dual
        related = np.isin(groups[outside], groups[inside])
        if related.any():
            influence = times_factor(times_factor(cross[related], R), R, transposed=True)
            influence *= groups[outside[related], None] == groups[inside]
            scores[outside[related]] -= influence @ residual

    # Centre each group's fit on the mean of the other groups. Centred on the mean of all, the
    # scores of features that say nothing would spell out the left-out label, with its sign turned.
    sums = np.zeros((groups.max() + 1, T.shape[1]))
    np.add.at(sums, groups[inside], weight[:, None] * T)
    shift = sums[:, :-1] / np.maximum(weight.sum() - sums[:, -1:], 1e-6)
    return dual[:, :-1], scores[:, :-1] + shift[groups] * scores[:, -1:]


def _batches(groups: np.ndarray) -> Iterator[np.ndarray]:
    """Row numbers of shape (groups, size), for a few groups of one size at a time."""
    sizes = np.bincount(groups)[groups]
    order = np.argsort(groups, kind="stable")
    for size in np.unique(sizes):
        rows = order[sizes[order] == size].reshape(-1, size)
        step = max(1, 128 // size)
        yield from np.split(rows, range(step, len(rows), step))
