"""Scores of attribute and class predictions. NaN in `Y` is an unknown label and is left out."""

import numpy as np

from attrilens.errors import InputError


def ranking_scores(
    Y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Area under the ROC curve and average precision of each column, each of shape (m,).

    Both equal scikit-learn's, from one sort a column; its input checks cost more than the sort,
    and model selection asks for thousands of columns. A label above 0.5 is a positive. A column
    without both a positive and a negative gets NaN.
    """
    auc, ap = np.full((2, Y.shape[1]), np.nan)
    for j in range(Y.shape[1]):
        hits, misses = ranked_counts(Y[:, j], scores[:, j], weight)
        if len(hits) and hits[-1] and misses[-1]:
            area = np.trapezoid(np.r_[0, hits], np.r_[0, misses])
            auc[j] = area / (hits[-1] * misses[-1])
            ap[j] = np.diff(hits, prepend=0) @ (hits / (hits + misses)) / hits[-1]
    return auc, ap


def ranked_counts(
    y: np.ndarray, score: np.ndarray, weight: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The positives and the negatives at or above each distinct score, from the highest down."""
    known = np.flatnonzero(~np.isnan(y))
    order = known[np.argsort(-score[known])]
    last = np.flatnonzero(np.diff(score[order], append=-np.inf))
    count = np.ones(len(order)) if weight is None else weight[order]
    hits = np.cumsum(count * (y[order] > 0.5))[last]
    return hits, np.cumsum(count)[last] - hits


def mean_known(values: np.ndarray) -> float:
    """The mean of the values that are not NaN; NaN if there are none."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else float("nan")


def calibration_error(Y: np.ndarray, P: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each column's expected calibration error (m,), over ten bins of equal width."""
    errors = np.full(Y.shape[1], np.nan)
    for j in np.flatnonzero(~np.isnan(Y).all(0)):
        known = ~np.isnan(Y[:, j])
        p, w = P[known, j], weight[known]
        gaps = np.bincount(np.minimum(p * 10, 9).astype(int), w * (p - Y[known, j]))
        errors[j] = np.abs(gaps).sum() / w.sum()
    return errors


def class_accuracy(
    y: np.ndarray, predicted: np.ndarray, weight: np.ndarray | None = None
) -> tuple[float, float]:
    """Overall accuracy, and the mean of each true class's own accuracy."""
    inverse = np.unique(y, return_inverse=True)[1]
    sizes = np.bincount(inverse, weight)
    right = np.bincount(inverse, (y == predicted) * (1 if weight is None else weight))
    return float(right.sum() / sizes.sum()), float(np.mean(right / sizes))


def harmonic_mean(a: np.ndarray | float, b: np.ndarray | float) -> np.ndarray:
    return np.asarray(2 * a * b / np.maximum(a + b, 1e-12))


def best_rows(score: np.ndarray, top: int | None) -> np.ndarray:
    """The numbers of the `top` rows that have a score, from the highest down."""
    if top is not None and top < 1:
        raise InputError(f"The number of rows to list must be 1 or more, not {top}.")
    rows = np.flatnonzero(~np.isnan(score))
    if top is not None and top < len(rows):
        rows = rows[score[rows] >= np.partition(score[rows], -top)[-top]]
    return rows[np.argsort(-score[rows], kind="stable")][:top]


def quadratic_kappa(true: np.ndarray, given: np.ndarray, weight: np.ndarray) -> float | None:
    """Cohen's kappa with quadratic weights, of two rankings by place. None if neither varies."""
    means = [np.average(places, weights=weight) for places in (true, given)]
    squares = np.average(true**2 + given**2, weights=weight)
    by_chance = squares - 2 * means[0] * means[1]
    if by_chance < 1e-9:
        return None
    return float(1 - np.average((true - given) ** 2, weights=weight) / by_chance)
