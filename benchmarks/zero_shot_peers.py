"""DAP and ESZSL, each tuned on classes held out of its training classes."""

from functools import cache
from itertools import product

import numpy as np
from scipy.special import log_expit

from attrilens.core.folds import assign_folds
from attrilens.core.heads.logistic import fit_logistic
from attrilens.core.metrics import class_accuracy


def _tuned(fit_and_score, X, Y, y, S, grid):
    """The setting with the best per-class accuracy over four class-disjoint folds."""
    folds, totals = assign_folds(y, 4), np.zeros(len(grid))
    for fold in range(4):
        out = folds == fold
        hidden = np.unique(y[out])
        for i, scores in enumerate(fit_and_score(X[~out], Y[~out], y[~out], S, X[out], grid)):
            totals[i] += class_accuracy(y[out], hidden[scores[:, hidden].argmax(1)])[1]
    return grid[totals.argmax()]


def _principal(X, X_test, rank):
    """Centred features of total variance 1, on at most `rank` principal directions."""
    center = X.mean(0)
    X, X_test = X - center, X_test - center
    size = np.sqrt((X**2).sum(1).mean())
    if X.shape[1] <= rank:
        return X / size, X_test / size
    tall = len(X) > X.shape[1]
    values, vectors = np.linalg.eigh(X.T @ X if tall else X @ X.T)
    keep = np.flatnonzero(values > 1e-5 * values[-1])[-rank:]
    basis = (vectors[:, keep] if tall else X.T @ vectors[:, keep] / np.sqrt(values[keep])) / size
    return X @ basis, X_test @ basis


def _eszsl(X, Y, y, S, X_test, grid):
    seen, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)

    @cache
    def moments(balanced):
        weight = (1 / sizes[codes] / len(seen) if balanced else np.full(len(y), 1 / len(y))).astype(
            "f"
        )
        center = weight @ X
        weighted = (X - center).T * weight
        values, vectors = np.linalg.eigh(weighted @ (X - center))
        return values, vectors.T @ (weighted @ (y[:, None] == seen)), (X_test - center) @ vectors

    @cache
    def by_class(gamma, balanced):
        values, cross, rotated = moments(balanced)
        return rotated @ (cross / (values + gamma)[:, None])

    for gamma, lam, centre, normalise, balanced in grid:
        T = S - centre * S[seen].mean(0)
        T = T / np.linalg.norm(T, axis=1, keepdims=True) if normalise else T
        inverse = np.linalg.inv(T[seen].T @ T[seen] + lam * np.eye(T.shape[1]))
        yield by_class(gamma, balanced) @ (T[seen] @ inverse @ T.T)


def eszsl(X, Y, y, S, X_test):
    """Romera-Paredes and Torr, 2015: scores (n, c) of a bilinear ridge model.

    Centred signatures, unit-length ones and balanced classes are tuned too, as they can help much.
    """
    X, X_test = _principal(X, X_test, 2400)
    either = False, True
    grid = list(product(10 ** np.arange(-4, 0.1, 0.5), 10.0 ** np.arange(-2, 4), *[either] * 3))
    return next(_eszsl(X, Y, y, S, X_test, [_tuned(_eszsl, X, Y, y, S, grid)]))


def _dap(X, Y, y, S, X_test, grid):
    binary = S.mean() < S
    labels = Y if np.isin(Y, (0, 1)).all() else binary[y].astype(np.float32)
    varies = np.ptp(labels, axis=0) > 0
    labels, binary = labels[:, varies], binary[:, varies]
    X, X_test = (np.c_[A, np.ones(len(A))].astype(np.float32) for A in (X, X_test))
    start = np.zeros((labels.shape[1], X.shape[1] + 1))
    for penalty in sorted({penalty for penalty, _ in grid}, reverse=True):
        penalties = np.r_[np.full(X.shape[1] - 1, penalty), 1e-3, 1]
        ones, folds = np.ones_like(labels), np.zeros(len(X), int)
        start = fit_logistic(X, 0 * labels, labels, ones, folds, penalties, 0 * start, start).coef
        z = X_test @ start[:, :-1].T
        for prior in (
            labels.mean(0) if empirical else 0.5 for p, empirical in grid if p == penalty
        ):
            yes, no = log_expit(z) - np.log(prior), log_expit(-z) - np.log1p(-prior)
            yield yes @ binary.T + no @ ~binary.T


def dap(X, Y, y, S, X_test):
    """Lampert, Nickisch and Harmeling, 2009, with logistic classifiers on 128 components."""
    X, X_test = _principal(X, X_test, 128)
    grid = list(product((10, 1, 0.1, 0.01), (False, True)))
    return next(_dap(X, Y, y, S, X_test, [_tuned(_dap, X, Y, y, S, grid)]))
