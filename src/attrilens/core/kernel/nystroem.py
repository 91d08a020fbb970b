"""Kernel ridge regression on a fixed number of landmarks: time linear in the rows, memory flat."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve

from attrilens.core.blocks.rows import Rows
from attrilens.core.kernel.ridge import inverse_factor, times_factor
from attrilens.core.progress import Progress
from attrilens.core.projection import KernelProjection, Scaler, rbf, rbf_gram
from attrilens.core.targets import Targets

ROWS_AT_ONCE = 4096
TUNING_COLUMNS = 512


def fit_nystroem(
    X: Rows,
    targets: Targets,
    folds: np.ndarray,
    scaler: Scaler,
    landmarks: np.ndarray,
    alpha: float,
    progress: Progress,
    prior: KernelProjection | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise the loss of `ridge.fit_ridge` over the functions that the landmarks span.

    Returns the dual weights of all rows, (l, m + c), and those without each fold, (f, l, m + c).
    """
    K = rbf_gram(landmarks)
    K[np.diag_indices_from(K)] += 1e-6 * len(K)
    R = inverse_factor(K)
    mean, n_folds = targets.means(), folds.max() + 1
    duals = np.zeros((n_folds + 1, len(landmarks), targets.width), np.float32)
    passes = _passes(targets)
    done, total = 0, sum(int(known.sum()) for known, _ in passes)
    for known, columns in passes:
        moments = partial(_moments, prior, scaler, landmarks, R, mean, columns, targets.n_classes)
        grams = np.zeros((n_folds, *R.shape), np.float32)
        crosses = np.zeros((n_folds, len(R), len(columns)), np.float32)
        for fold in np.unique(folds[known]):
            progress("Fitting the model", done, total)
            rows = known & (folds == fold)
            part, features = targets[rows], X.select(rows).joined(n_folds)
            grams[fold], crosses[fold] = features.sum(moments, part.Y, part.y, part.weight)
            done += len(part)
        for dual, weights in zip(duals, _solutions(grams, crosses, alpha), strict=True):
            dual[:, columns] = R @ weights.astype(np.float32)
    progress("Fitting the model", total, total)
    return duals[-1], duals[:-1]


def _passes(targets: Targets) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows and columns of each pass over the features.

    The least labelled columns get passes of their own, until those have cost as much as one over
    every row. The others share a pass, in which an unknown cell counts as its column's mean.
    """
    patterns = sorted(targets.patterns(), key=lambda pattern: pattern[0].sum())
    alone = int((np.cumsum([known.sum() for known, _ in patterns]) <= len(targets)).sum())
    if alone == len(patterns):
        return patterns
    masks, columns = zip(*patterns[alone:], strict=True)
    return [*patterns[:alone], (np.any(masks, axis=0), np.concatenate(columns))]


def _moments(
    prior: KernelProjection | None,
    scaler: Scaler,
    landmarks: np.ndarray,
    R: np.ndarray,
    mean: np.ndarray,
    columns: np.ndarray,
    n_classes: int,
    X: np.ndarray,
    Y: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """``F'F`` (its lower triangle) and ``F'T`` of a block's whitened kernel features F."""
    root = np.sqrt(weight, dtype=np.float32)[:, None]
    T = Targets(Y, y, n_classes, weight, y).matrix()
    T -= mean + prior(X) if prior else mean
    T = np.nan_to_num(T[:, columns], copy=False)
    T *= root
    gram = np.zeros(R.shape, np.float32, order="F")
    cross = np.zeros((len(R), len(columns)), np.float32)
    for start in range(0, len(X), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        F = times_factor(rbf(scaler(X[rows]), landmarks), R)
        F *= root[rows]
        gram = blas.ssyrk(1, F.T, 1, gram, overwrite_c=True)
        cross += F.T @ T[rows]
    return gram.T, cross


def _solutions(grams: np.ndarray, crosses: np.ndarray, alpha: float) -> Iterator[np.ndarray]:
    """The weights without each fold, then with all, at the penalty that suits the first fold."""
    gram, cross = grams.sum(0, dtype=float), crosses.sum(0, dtype=float)

    def solve(G: np.ndarray, B: np.ndarray, penalty: float) -> np.ndarray:
        G[np.diag_indices_from(G)] += max(penalty, 1e-7 * np.trace(G))
        return np.asarray(cho_solve(cho_factor(G.T, overwrite_a=True, check_finite=False), B))

    def error(penalty: float) -> float:
        some = np.s_[:, :: 1 + cross.shape[1] // TUNING_COLUMNS]
        W = solve(gram - grams[0], cross[some] - crosses[0][some], penalty)
        return float((W * (blas.ssymm(1, grams[0].T, W) - 2 * crosses[0][some])).sum())

    best = min((alpha / 4, alpha, alpha * 4), key=error)
    yield from (solve(gram - G, cross - B, best) for G, B in zip(grams, crosses, strict=True))
    yield solve(gram, cross, best)
