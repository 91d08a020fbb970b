"""Logistic regression for all attributes at once, with held-out margins at no further cost."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from attrilens.core.blocks.threads import threaded

ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class LogisticFit:
    """Weights of shape (m, k + 1), the last on each attribute's own score, and (n, m) margins."""

    coef: np.ndarray
    held_out: np.ndarray
    held_out_loss: float


def fit_logistic(
    shared: np.ndarray,
    own: np.ndarray,
    Y: np.ndarray,
    weight: np.ndarray,
    folds: np.ndarray,
    penalty: np.ndarray,
    prior: np.ndarray,
    start: np.ndarray,
) -> LogisticFit:
    """Minimise the log loss of ``[shared, own_j] @ b_j`` plus ``penalty @ (b_j - prior_j)^2 / 2``.

    Newton's method runs on every column j together. Gradients and Hessians are kept by fold, so
    that one more step from the solution, without a fold's share, gives that fold's margins.

    Parameters
    ----------
    shared : (n, k) inputs common to all attributes, a column of ones among them.
    own, Y, weight : (n, m); `Y` runs from 0 to 1 and a weight of 0 masks a cell.
    folds : (n,) fold numbers.
    penalty : (k + 1,) or (m, k + 1)
    prior, start : (m, k + 1)
    """
    members = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    ridge = penalty[..., None] * np.eye(start.shape[1])

    def margins(coef: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        coef = coef.astype(shared.dtype)
        return shared[rows] @ coef[:, :-1].T + own[rows] * coef[:, -1]

    def loss(coef: np.ndarray, z: np.ndarray) -> np.ndarray:
        return (weight * log_loss(Y, z)).sum(0, dtype=float) + (penalty * (coef - prior) ** 2).sum(
            1
        ) / 2

    coef = start
    z = margins(coef)
    best = loss(coef, z)
    for _ in range(50):
        p = expit(z)
        slope, curve = weight * (p - Y), weight * p * (1 - p)
        with threaded(shared.size > 10**5) as mapper:
            by_fold = ((shared[r], own[r], slope[r], curve[r]) for r in members)
            parts = list(mapper(lambda arrays: _derivatives(*arrays), by_fold))
        gradient = sum(g for g, _ in parts) + penalty * (coef - prior)
        hessian = sum(h for _, h in parts) + ridge
        step = _solve(hessian, gradient)
        moving = (step * gradient).sum(1) > 1e-3 * best
        if not moving.any():
            break
        size = np.ones((len(coef), 1))
        for _ in range(20):
            z = margins(coef - size * step)
            trial = loss(coef - size * step, z)
            worse = trial > best * (1 + 1e-6)
            if not worse.any():
                break
            size[worse] /= 2
        coef, best = coef - size * step, trial

    held_out = np.empty_like(z)
    for rows, (g, h) in zip(members, parts, strict=True):
        held_out[rows] = margins(coef - _solve(hessian - h, gradient - g), rows)
    return LogisticFit(coef - step, held_out, float(loss(prior, held_out).sum()))


def log_loss(Y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The cross-entropy of each cell, given its log-odds."""
    return np.asarray(np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))) - Y * z)


def _solve(hessian: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    return np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0]


def _derivatives(
    shared: np.ndarray, own: np.ndarray, slope: np.ndarray, curve: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Every column's gradient (m, k + 1) and Hessian (m, k + 1, k + 1) on these rows."""
    k, m = shared.shape[1], own.shape[1]
    upper = np.triu_indices(k)
    # With the products of the shared columns at hand, all Hessians are one matrix product.
    packed = np.zeros((len(upper[0]), m))
    for start in range(0, len(shared), ROWS_AT_ONCE):
        part = np.ascontiguousarray(shared[start : start + ROWS_AT_ONCE].T)
        packed += (part[upper[0]] * part[upper[1]]) @ curve[start : start + ROWS_AT_ONCE]
    hessian = np.empty((m, k + 1, k + 1))
    hessian[:, upper[0], upper[1]] = hessian[:, upper[1], upper[0]] = packed.T
    hessian[:, k, :k] = hessian[:, :k, k] = (curve * own).T @ shared
    hessian[:, k, k] = (curve * own * own).sum(0)
    return np.c_[slope.T @ shared, (slope * own).sum(0)].astype(float), hessian
