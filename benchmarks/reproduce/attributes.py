"""Attribute prediction (Figures 3 to 5), training times (section 3.2) and zero-shot (Table 2)."""

import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from attrilens.core.folds import assign_folds
from attrilens.core.heads.attributes import fit_heads
from attrilens.core.metrics import class_accuracy, mean_known, ranking_scores
from attrilens.core.new_classes.matching import balanced, nearest_signature, paper_signatures
from attrilens.core.paper.fit import LinearFit, fit_direct, fit_paper, fit_paper_sizes
from attrilens.core.paper.simpls import fit_simpls, project
from benchmarks.reproduce.objects import Task

SIZES = list(range(5, 55, 5))
SHOWN = ["Headlight", "Vert Cyl", "Ear"]


@dataclass(frozen=True)
class Method:
    """Fitted attribute classifiers, with their training time, test margins and test AUCs."""

    fit: LinearFit
    seconds: float
    margins: np.ndarray
    auc: np.ndarray


@dataclass(frozen=True)
class WhitenedRidge:
    """Test objects in three dimensions, their place in `SHOWN`, and how well each set separates."""

    points: np.ndarray
    labels: np.ndarray
    accuracy: dict[int, float]


def train_paper(task: Task, n_components: int | None = None) -> Method:
    return _timed(task, fit_paper, classes=task.train.codes, n_components=n_components)


def train_direct(task: Task) -> Method:
    return _timed(task, fit_direct)


def _timed(task: Task, function, **options) -> Method:
    began = time.perf_counter()
    fit = function(task.train.rows, task.train.Y, groups=task.train.groups, **options)
    seconds = time.perf_counter() - began
    margins = fit.margins(task.test.rows)
    return Method(fit, seconds, margins, task.auc(margins))


def size_curves(task: Task) -> dict[str, list[float]]:
    """Figure 3: the mean AUC at each of `SIZES`, without and with whitening."""
    train, curves = task.train, {}
    for name, whiten in ("PLS", False), ("wPLS", True):
        fits = fit_paper_sizes(
            train.rows, train.Y, SIZES, groups=train.groups, classes=train.codes, whiten=whiten
        )
        curves[name] = [mean_known(task.auc(fit.margins(task.test.rows))) for fit in fits]
    return curves


def latent_spaces(task: Task, names: list[str]) -> dict[str, WhitenedRidge]:
    """Figure 4, for the objects that have exactly one of the attributes in `SHOWN`.

    Separation is the per-class test accuracy of LDA on the first two or three dimensions.
    """
    latent = fit_simpls(task.train.rows, task.train.Y, 3)
    pca = PCA(3, random_state=0).fit(task.train.X)
    columns, spaces = [names.index(name) for name in SHOWN], {}
    sides = [side[side.Y[:, columns].sum(axis=1) == 1] for side in (task.train, task.test)]
    known, labels = (side.Y[:, columns].argmax(axis=1) for side in sides)
    even = np.full(len(SHOWN), 1 / len(SHOWN))
    for name, axes in ("wPLS", latent.weights), ("PCA", pca.components_.T):
        seen, points = (project(side.rows, latent.x_mean, axes) for side in sides)
        accuracy = {}
        for k in 2, 3:
            lda = LinearDiscriminantAnalysis(priors=even).fit(seen[:, :k], known)
            accuracy[k] = 100 * class_accuracy(labels, lda.predict(points[:, :k]))[1]
        spaces[name] = WhitenedRidge(points, labels, accuracy)
    return spaces


def zero_shot(task: Task, method: Method) -> np.ndarray:
    """Table 2: overall and per-class accuracy of the nearest thresholded signature."""
    train = task.train
    varied = np.ptp(train.Y, axis=0) > 0
    folds = assign_folds(train.groups, 5)
    heads = fit_heads(
        method.fit.held_out[:, varied], train.Y[:, varied], np.ones(len(folds)), folds
    )
    P = expit(method.margins[:, varied] @ heads.coef + heads.intercept)
    P = balanced(P, train.Y[:, varied].mean(axis=0))
    scores = nearest_signature(P, paper_signatures(task.frequencies.to_numpy())[:, varied])
    predicted = task.frequencies.index.to_numpy(str)[scores.argmax(axis=1)]
    return 100 * np.array(class_accuracy(task.test.y, predicted))


def gain_interval(task: Task, ours: Method, baseline: Method, draws: int = 200) -> list[float]:
    """A 95% interval for the gain in mean AUC, by resampling whole test images."""
    rng, test, gains = np.random.default_rng(0), task.test, []
    members = pd.Series(test.groups).groupby(test.groups).indices
    images = list(members.values())
    judged = ~np.isnan(ours.auc)
    for _ in range(draws):
        rows = np.concatenate([images[i] for i in rng.integers(len(images), size=len(images))])
        first, second = (ranking_scores(test.Y[rows], m.margins[rows])[0] for m in (ours, baseline))
        gains.append(100 * mean_known((first - second)[judged]))
    return np.percentile(gains, [2.5, 97.5]).tolist()
