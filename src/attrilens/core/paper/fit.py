"""The paper's attribute classifiers and its direct baseline, tuned as in its section 3."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np

from attrilens.core.blocks.rows import Rows
from attrilens.core.blocks.threads import FEWEST_CELLS, threaded
from attrilens.core.folds import assign_folds
from attrilens.core.metrics import mean_known, ranking_scores
from attrilens.core.paper.class_svm import ClassFit, fit_class_svm
from attrilens.core.paper.selection import FINE, N_FOLDS, ROUGH, best_setting, validation_folds
from attrilens.core.paper.simpls import Latent, fit_simpls_folds, project
from attrilens.core.paper.svm import SVMSolver, balanced_costs, load_features
from attrilens.core.progress import Progress, silent
from attrilens.core.targets import row_weights
from attrilens.errors import InputError

__all__ = ["ClassFit", "LinearFit", "fit_class_svm", "fit_direct", "fit_paper", "fit_paper_sizes"]

Selection = Literal["split", "folds", "classes"]

SIZES = (1, 2, 3, 5, 10, 15, 20, 25, 35, 50, 70, 100)
# C times the number of rows, for latent scores of variance 1.
LATENT_CS = np.array([1, 4, 16, 64, 256])
# C for features of total variance 1.
DIRECT_CS = np.array([1 / 32, 1 / 8, 1 / 2, 2, 8])


@dataclass(frozen=True)
class LinearFit:
    """Attribute classifiers with margins ``((X - center) @ weights) @ coef.T + intercept``.

    Attributes
    ----------
    center : ndarray of shape (d,)
    weights : ndarray of shape (d, k), or None for classifiers on the features themselves
        The SIMPLS weights, scaled so that the training rows' scores have variance 1.
    coef : ndarray of shape (m, k) or (m, d)
    intercept : ndarray of shape (m,)
    C : ndarray of shape (m,)
        C of eq. 12, for balanced weights that average 1.
    held_out : ndarray of shape (n, m)
        Each training row's margins from a model, its SIMPLS included, that did not see its group.
    curve : dict
        The mean validation AUC for each number of components that was tried.
    """

    center: np.ndarray
    weights: np.ndarray | None
    coef: np.ndarray
    intercept: np.ndarray
    C: np.ndarray
    held_out: np.ndarray
    curve: dict[int, float] = field(default_factory=dict)

    def margins(self, X: Rows) -> np.ndarray:
        """The margins of new rows, of shape (n, m)."""
        direction = self.coef.T if self.weights is None else self.weights @ self.coef.T
        return project(X, self.center, direction) + self.intercept.astype(X.dtype)


def fit_paper(
    X: Rows,
    Y: np.ndarray,
    *,
    groups: np.ndarray,
    sample_weight: np.ndarray | None = None,
    classes: np.ndarray | None = None,
    n_components: int | None = None,
    selection: Selection = "split",
    whiten: bool = True,
    progress: Progress = silent,
) -> LinearFit:
    """Fit SIMPLS, then a hinge SVM with balanced weights on its scores for each attribute.

    Parameters
    ----------
    X : Rows of shape (n, d)
    Y : ndarray of shape (n, m)
        0, 1, or NaN for unknown. SIMPLS reads an unknown cell as its column's mean, and the SVMs
        leave it out.
    groups : int ndarray of shape (n,)
        Rows of one group stay in one fold.
    sample_weight : ndarray of shape (n,), optional
    classes : int ndarray of shape (n,), optional
        Spread evenly over the folds, or kept apart by ``selection="classes"``.
    n_components : int, optional
        By default, the number with the best mean AUC under `selection`.
    selection : {"split", "folds", "classes"}
        Validate on one half of the rows, by 5 folds, or by 5 folds of whole classes (section 3.1).
    whiten : bool
    progress : callable
    """
    curve = {}
    if n_components is None:
        weight = row_weights(sample_weight, len(Y))
        curve = _validate_sizes(X, Y, groups, weight, classes, selection, whiten, progress)
        n_components = max(curve, key=lambda size: np.nan_to_num(curve[size]))
    (fit,) = fit_paper_sizes(
        X,
        Y,
        [n_components],
        groups=groups,
        sample_weight=sample_weight,
        classes=classes,
        whiten=whiten,
        progress=progress,
    )
    return replace(fit, curve=curve)


def fit_paper_sizes(
    X: Rows,
    Y: np.ndarray,
    sizes: Sequence[int],
    *,
    groups: np.ndarray,
    sample_weight: np.ndarray | None = None,
    classes: np.ndarray | None = None,
    whiten: bool = True,
    progress: Progress = silent,
) -> list[LinearFit]:
    """Do `fit_paper` for each number of components in `sizes` (Figure 3), from one SIMPLS run."""
    weight = row_weights(sample_weight, len(Y))
    folds = validation_folds(groups, N_FOLDS, classes, progress)
    left_out = [*range(folds.max() + 1), None]
    progress("Finding the latent space", 0, 1)
    spaces = _latent_spaces(X, Y, max(sizes), folds, left_out, weight, whiten)
    progress("Finding the latent space", 1, 1)
    fits = []
    for size in sizes:
        designs = ((T[:, :size], SVMSolver(T[:, :size], np.float32)) for _, T in spaces)
        fit = _fit_tuned(designs, Y, weight, folds, LATENT_CS, progress)
        latent = spaces[-1][0]
        fits.append(replace(fit, center=latent.x_mean, weights=latent.weights[:, :size]))
    return fits


def fit_direct(
    X: Rows,
    Y: np.ndarray,
    *,
    groups: np.ndarray,
    sample_weight: np.ndarray | None = None,
    progress: Progress = silent,
) -> LinearFit:
    """Fit the paper's baseline: the SVMs of `fit_paper`, tuned alike, on the raw features."""
    weight = row_weights(sample_weight, len(Y))
    folds = validation_folds(groups, N_FOLDS, None, progress)
    features = load_features(X)
    share = weight / weight.sum()
    center = np.einsum("i,ij->j", share, features).astype(X.dtype)
    features -= center
    spread = float(np.einsum("i,ij,ij->", share, features, features)) ** 0.5 or 1.0
    features /= spread
    designs = [(features, SVMSolver(features, np.float32))] * (folds.max() + 2)
    fit = _fit_tuned(designs, Y, weight, folds, DIRECT_CS * len(Y), progress)
    return replace(fit, center=center.astype(float), coef=fit.coef / spread, C=fit.C / spread**2)


def _latent_spaces(
    X: Rows,
    Y: np.ndarray,
    size: int,
    folds: np.ndarray,
    left_out: Sequence[int | None],
    weight: np.ndarray,
    whiten: bool,
) -> list[tuple[Latent, np.ndarray]]:
    """Each SIMPLS fit, rescaled to scores of variance 1, with the scores of all rows."""
    if (unknown := np.isnan(Y)).any():
        known = weight @ ~unknown
        Y = np.where(unknown, weight @ np.nan_to_num(Y) / np.where(known, known, 1), Y)
    fits = fit_simpls_folds(
        X, Y, size, folds, left_out, sample_weight=weight, whiten=whiten, scores=True
    )
    scales = (weight[folds != out].sum() ** 0.5 for out in left_out)
    return [
        (replace(fit, weights=fit.weights * scale), (fit.scores * scale).astype(np.float32))
        for fit, scale in zip(fits, scales, strict=True)
    ]


def _validate_sizes(
    X: Rows,
    Y: np.ndarray,
    groups: np.ndarray,
    weight: np.ndarray,
    classes: np.ndarray | None,
    selection: Selection,
    whiten: bool,
    progress: Progress,
) -> dict[int, float]:
    """The mean validation AUC of the SVMs on each number of components."""
    if selection == "classes":
        if classes is None or len(np.unique(classes)) < 2:
            raise InputError('selection="classes" needs rows of two classes or more.')
        folds = assign_folds(classes, N_FOLDS)
    elif selection in ("split", "folds"):
        folds = validation_folds(groups, 2 if selection == "split" else N_FOLDS, classes, silent)
    else:
        raise InputError(f'selection must be "split", "folds" or "classes", not {selection!r}.')
    left_out = [1] if selection == "split" else list(range(folds.max() + 1))
    stage = "Choosing the number of components"
    progress(stage, 0, len(SIZES))
    spaces = _latent_spaces(X, Y, SIZES[-1], folds, left_out, weight, whiten)
    costs = [balanced_costs(Y, weight * (folds != out)) for out in left_out]
    most = max(1, *(T.shape[1] for _, T in spaces))
    curve = {}
    for size in sorted({min(size, most) for size in SIZES}):
        aucs = []
        for out, (_, T), cost in zip(left_out, spaces, costs, strict=True):
            planes = SVMSolver(T[:, :size], np.float32).solve(Y, cost, LATENT_CS[1:2], tol=ROUGH)
            rows = (folds == out) & (weight > 0)
            aucs.append(ranking_scores(Y[rows], planes.margins(T[rows, :size])[0])[0])
        curve[size] = mean_known(np.concatenate(aucs))
        progress(stage, len(curve), len(SIZES))
    progress(stage, len(SIZES), len(SIZES))
    return curve


def _fit_tuned(
    designs: Iterable[tuple[np.ndarray, SVMSolver]],
    Y: np.ndarray,
    weight: np.ndarray,
    folds: np.ndarray,
    Cs: np.ndarray,
    progress: Progress,
) -> LinearFit:
    """Choose each attribute's C by held-out AUC. `designs` are each fold's, then the final."""
    stage, n_folds = "Fitting the attribute classifiers", folds.max() + 1
    held_out = np.empty((len(Cs), *Y.shape), np.float32)
    for fold, (features, solver) in enumerate(designs):
        progress(stage, fold, n_folds + 1)
        if fold < n_folds:
            rows = folds == fold
            planes = solver.solve(Y, balanced_costs(Y, weight * ~rows), Cs, tol=ROUGH)
            held_out[:, rows] = planes.margins(features[rows])
    judged = np.where(weight[:, None] > 0, Y, np.nan)
    with threaded(held_out.size >= FEWEST_CELLS) as mapper:
        auc = np.array([auc for auc, _ in mapper(partial(ranking_scores, judged), held_out)])
    best = best_setting(auc)
    planes = solver.solve(Y, balanced_costs(Y, weight) * Cs[best], tol=FINE)
    progress(stage, n_folds + 1, n_folds + 1)
    return LinearFit(
        center=np.zeros(features.shape[1]),
        weights=None,
        coef=planes.coef[0],
        intercept=planes.intercept[0],
        C=Cs[best] / weight.sum(),
        held_out=np.take_along_axis(held_out, best[None, None], axis=0)[0],
    )
