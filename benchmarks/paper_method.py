"""The paper's method beside ikpls and LinearSVC, and its whole training at the paper's size."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from ikpls.numpy import PLS
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC

from attrilens.core.blocks.rows import Rows
from attrilens.core.folds import assign_folds
from attrilens.core.metrics import mean_known, ranking_scores
from attrilens.core.paper.fit import LATENT_CS, fit_paper
from attrilens.core.paper.whitening import whitening_matrix
from benchmarks.datasets import apascal
from benchmarks.harness import measure, supplied_features, versus
from benchmarks.simpls import UNSCALED, synthetic

N_COMPONENTS = 35


def tune_peer(T: np.ndarray, y: np.ndarray, folds: np.ndarray) -> LinearSVC:
    """One attribute's LinearSVC, with C chosen from our own grid by 5 folds."""

    def fit(C: float, rows: np.ndarray) -> LinearSVC:
        svm = LinearSVC(C=C / rows.sum(), loss="hinge", class_weight="balanced", random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return svm.fit(T[rows], y[rows])

    def held_out_auc(C: float) -> float:
        margins = np.empty(len(y))
        for fold in range(5):
            margins[folds == fold] = fit(C, folds != fold).decision_function(T[folds == fold])
        return roc_auc_score(y, margins)

    return fit(max(LATENT_CS, key=held_out_auc), folds >= 0)


def fit_peer(X: np.ndarray, Y: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights and intercepts of the margins. One PLS fit serves all folds, where we make six."""
    whitened = Y @ whitening_matrix(np.cov(Y.T))
    pls = PLS(1 if X.shape[1] > 1000 else 2, **UNSCALED).fit(X, whitened, N_COMPONENTS)
    T = pls.transform(X).astype(float)
    scale = T.std(axis=0)
    svms = Parallel(-1)(delayed(tune_peer)(T / scale, y, folds) for y in Y.T)
    weights = pls.R / scale @ np.vstack([svm.coef_ for svm in svms]).T
    return weights, np.hstack([svm.intercept_ for svm in svms]) - pls.X_mean @ weights


def compare(job: str, train: tuple, test: tuple, groups: np.ndarray) -> Iterator[dict[str, str]]:
    (X, Y), (X_test, Y_test) = train, test

    def auc(margins: np.ndarray) -> str:
        return f"{100 * mean_known(ranking_scores(Y_test, margins)[0]):.2f}"

    fit = partial(fit_paper, Rows.of(X), Y, groups=groups)
    ours = measure(partial(fit, n_components=N_COMPONENTS), 3)
    peer = measure(partial(fit_peer, X, Y, assign_folds(groups, 5)), 2)
    weights, intercept = peer.result
    both = f"AUC {auc(ours.result.margins(Rows.of(X_test)))}, {auc(X_test @ weights + intercept)}"
    yield versus(f"C by 5 values x 5 folds, {job}", ours, "ikpls + LinearSVC", peer, both)
    whole = measure(fit)
    row = versus(f"The same and the number of components, {job}", whole, "", whole)
    yield row | {
        "peer": "the paper, at its size on a 3.2 GHz Core i7: 20.2 minutes",
        "ratio": "",
        "accuracy (ours, peer)": f"AUC {auc(whole.result.margins(Rows.of(X_test)))}",
    }


def run() -> Iterator[dict[str, str]]:
    # Start joblib's workers, so that the peer is not charged for that.
    rows = np.arange(20)
    Parallel(-1)(delayed(tune_peer)(rows[:, None], rows % 2, rows % 5) for _ in range(8))
    train, test = ((supplied_features(split), apascal(split)[1]) for split in ("train", "test"))
    yield from compare("a-Pascal's DINOv2 features", train, test, apascal("train")[3])
    for n, d in (5000, 9000), (6340, 9751):
        X, Y = synthetic(n + 2000, d, 64)
        Y = np.where(np.random.default_rng(0).random(Y.shape) < 0.1, Y[::-1], Y)
        yield from compare(
            f"synthetic, {n:,} x {d:,}", (X[:n], Y[:n]), (X[n:], Y[n:]), np.arange(n)
        )
