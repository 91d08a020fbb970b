"""Classes from predicted attributes, by a linear multi-class SVM (section 3.2)."""

from dataclasses import dataclass

import numpy as np

from attrilens.core.paper.selection import FINE, N_FOLDS, ROUGH, best_setting, validation_folds
from attrilens.core.paper.svm import Planes, SVMSolver
from attrilens.core.progress import silent
from attrilens.core.targets import row_weights

# C times the number of rows, for margins of variance 1.
CS = np.array([1, 4, 16, 64, 256])
# A class's rows weigh its size to minus this power: 0 is no weighting and 1 is balanced.
STRENGTHS = (0.5, 0.25, 0.75, 0.0, 1.0)


@dataclass(frozen=True)
class ClassFit:
    """A score for each class, ``margins @ coef.T + intercept``, of which the highest wins.

    Attributes
    ----------
    coef : ndarray of shape (c, p)
    intercept : ndarray of shape (c,)
    held_out : ndarray of shape (n, c)
        Each training row's scores from a model that did not see its group.
    """

    coef: np.ndarray
    intercept: np.ndarray
    held_out: np.ndarray


def fit_class_svm(
    margins: np.ndarray,
    y: np.ndarray,
    *,
    groups: np.ndarray,
    sample_weight: np.ndarray | None = None,
) -> ClassFit:
    """Fit each class against the rest with squared hinge loss.

    C is chosen first, at half-strength class weights, and then the strength: each for the best sum
    of overall and per-class accuracy over 5 folds.

    Parameters
    ----------
    margins : ndarray of shape (n, p)
        Held-out attribute margins: those of rows that the classifiers were fitted to are too sure.
    y : ndarray of shape (n,)
        Class codes from 0 to c - 1.
    groups : int ndarray of shape (n,)
        Rows of one group stay in one fold.
    sample_weight : ndarray of shape (n,), optional
    """
    weight = row_weights(sample_weight, len(y))
    folds = validation_folds(groups, N_FOLDS, y, silent)
    Y = (y[:, None] == np.arange(y.max() + 1)).astype(np.float32)
    scale = margins.std(axis=0, dtype=float)
    scale[scale <= 1e-6 * np.abs(margins).max(axis=0, initial=0)] = np.inf
    features = (margins / scale).astype(np.float32)
    solver = SVMSolver(features, np.float32)

    def solve(weight: np.ndarray, strength: float, Cs: np.ndarray, tol: float) -> Planes:
        cost = _class_weighted(y, weight, strength)
        return solver.solve(Y, cost[:, None], Cs, squared=True, tol=tol)

    credit = _class_weighted(y, weight, 0) + _class_weighted(y, weight, 1)
    best, Cs = -1.0, CS
    for strength in STRENGTHS:
        scores = np.empty((len(Cs), *Y.shape), np.float32)
        for fold in range(folds.max() + 1):
            rows = folds == fold
            scores[:, rows] = solve(weight * ~rows, strength, Cs, ROUGH).margins(features[rows])
        accuracy = (scores.argmax(axis=2) == y) @ credit
        at = best_setting(accuracy)
        Cs = Cs[at, None]
        if accuracy[at] > best + 1e-9:
            best, chosen, held_out = accuracy[at], strength, scores[at].copy()
    planes = solve(weight, chosen, Cs, FINE)
    return ClassFit(planes.coef[0] / scale, planes.intercept[0], held_out)


def _class_weighted(y: np.ndarray, weight: np.ndarray, strength: float) -> np.ndarray:
    """Row weights that add up to 1, with each class's divided by its size to the `strength`."""
    size = np.bincount(y, weight)
    cost = weight / np.where(size > 0, size, 1)[y] ** strength
    return cost / (cost.sum() or 1)
