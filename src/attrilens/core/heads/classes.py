"""The classifier of the training classes, which reads the attributes first and the image second."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from attrilens.core.blocks.threads import threaded
from attrilens.core.paper.class_svm import fit_class_svm
from attrilens.core.predictor import ClassHead, softmax
from attrilens.core.targets import MANY_CLASSES, Targets

# The share of their fitted weight that attributes keep once they are predicted rather than known.
# Left free, it falls to zero, since the direct class scores hold the same evidence; explanations
# would then say nothing and corrections would do nothing.
ATTRIBUTE_SHARE = 0.6
# Discounting the classes' sizes trades a little overall accuracy for more on the small ones.
PRIOR_DISCOUNT = 0.3
RIVALS = 32


@dataclass(frozen=True)
class ClassHeadFit:
    """A head, and each row's class scores (n, c) from one that did not see the row's group."""

    head: ClassHead
    held_out: np.ndarray


def fit_class_head(
    P: np.ndarray, direct: np.ndarray, targets: Targets, folds: np.ndarray
) -> ClassHeadFit:
    """Fit two softmax regressions, given held-out attribute probabilities and direct class scores.

    The first learns what the true attributes say of the class. The second learns how much each
    class's direct score adds, once predicted attributes have taken the place of the true ones.
    """
    y, weight, c = targets.y, targets.weight, targets.n_classes
    center = np.average(P, 0, weight).astype(np.float32)
    truth, P = np.where(np.isnan(targets.Y), P, targets.Y) - center, P - center
    log_prior = np.log(np.bincount(y, weight, c) / weight.sum() + 1e-9)
    # A class with one group has no left-out score of its own to learn from.
    pairs = np.unique(np.c_[y, targets.groups], axis=0)
    repeated = np.bincount(pairs[:, 0], minlength=c)[y] > 1
    if c > MANY_CLASSES:
        listed, standing_for = _shortlists(direct, y)
        own = np.take_along_axis(direct, listed, 1)

    def fit(rows: np.ndarray) -> ClassHead:
        coef = ATTRIBUTE_SHARE * _attribute_weights(truth[rows], y[rows], weight[rows], c)
        rows = rows & repeated
        if c > MANY_CLASSES:
            said = (np.einsum("ik,ik->i", P[rows], coef[j]) for j in listed[rows].T)
            offset = np.column_stack(list(said)) + log_prior[listed[rows]] / 2 + standing_for
            found = _direct_weights(own[rows], offset, 0 * y[rows], weight[rows], c, listed[rows])
        else:
            offset = P[rows] @ coef.T + log_prior / 2
            found = _direct_weights(direct[rows], offset, y[rows], weight[rows], c)
        return ClassHead(center, coef, found[0], found[1] + log_prior / 2)

    with threaded(P.size > 10**4) as mapper:
        head, *others = mapper(fit, (folds != fold for fold in (-1, *np.unique(folds))))
    held_out, shift = np.empty_like(direct), -PRIOR_DISCOUNT * log_prior
    for fold, other in zip(np.unique(folds), others, strict=True):
        for rows in _parts(np.flatnonzero(folds == fold)):
            held_out[rows] = other(P[rows], direct[rows]) + shift
    return ClassHeadFit(replace(head, intercept=head.intercept + shift), held_out)


def fit_paper_head(logits: np.ndarray, targets: Targets) -> ClassHeadFit:
    """Section 3.2's SVM on the predicted attributes, scaled so that its softmax is calibrated."""
    y, weight = targets.y, targets.weight
    center = logits.mean(0)
    svm = fit_class_svm(logits - center, y, groups=targets.groups, sample_weight=weight)
    (scale,) = fit_softmax(
        lambda b: b[0] * svm.held_out,
        lambda G: np.array([(G * svm.held_out).sum()]),
        y,
        weight,
        prior=np.array([3.0]),
        penalty=np.array([0.1]),
    ).clip(0.1)
    head = ClassHead(center, scale * svm.coef, None, scale * svm.intercept, on_logits=True)
    return ClassHeadFit(head, scale * svm.held_out)


def _attribute_weights(A: np.ndarray, y: np.ndarray, weight: np.ndarray, c: int) -> np.ndarray:
    """The weights (c, m). Very many classes are dealt into sets, each with a softmax of its own:
    a class's odds against another do not depend on the rest.
    """
    if c > MANY_CLASSES:
        coef, count = np.empty((c, A.shape[1])), math.ceil(c / MANY_CLASSES)
        for own in np.array_split(np.random.default_rng(0).permutation(c), count):
            rows, own = np.isin(y, own), np.sort(own)
            places = np.searchsorted(own, y[rows])
            coef[own] = _attribute_weights(A[rows], places, weight[rows], len(own))
        return coef
    A = np.c_[A, np.ones(len(A))].astype(np.float32)
    penalty = np.tile(np.r_[np.ones(A.shape[1] - 1), 0.1], c)
    flat = fit_softmax(
        lambda b: A @ b.reshape(c, -1).T,
        lambda G: (G.T @ A).ravel(),
        y,
        weight,
        0 * penalty,
        penalty,
    )
    return flat.reshape(c, -1)[:, :-1]


def _shortlists(direct: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A sampled softmax's classes (n, k): each row's own, its closest rivals, and a sample of the
    others. Also the log (k,) of how many classes each place stands for.
    """
    c, rng, found = direct.shape[1], np.random.default_rng(0), []
    for rows in _parts(np.arange(len(y))):
        behind = -direct[rows]
        behind[np.arange(len(rows)), y[rows]] = np.inf
        order = np.argpartition(behind, (RIVALS, c - 1), axis=1)
        others = np.take_along_axis(order, rng.integers(RIVALS, c - 1, (len(rows), RIVALS)), 1)
        found.append(np.c_[y[rows], order[:, :RIVALS], others])
    return np.vstack(found), np.log(np.repeat([1, (c - 1 - RIVALS) / RIVALS], [1 + RIVALS, RIVALS]))


def _parts(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, 1 + len(rows) // 512)


def _direct_weights(
    direct: np.ndarray,
    offset: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    c: int,
    listed: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each class's slope, as a common one plus three times its own part, and its bias.

    The columns of `direct` and `offset` are the classes, or else those `listed` for each row.
    """
    offset, columns = offset.astype(np.float32), slice(None) if listed is None else listed

    # Among very many classes, each has too few rows to say much of its own slope and bias.
    stiffness = 1 if listed is None else 30

    def by_class(G: np.ndarray) -> np.ndarray:
        return np.asarray(G.sum(0) if listed is None else np.bincount(listed.ravel(), G.ravel(), c))

    def unpack(b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return b[0] + 3 * b[1 : c + 1], b[c + 1 :]

    def scores(b: np.ndarray) -> np.ndarray:
        slope, bias = unpack(b)
        return np.asarray(offset + direct * slope[columns] + bias[columns])

    def pull_back(G: np.ndarray) -> np.ndarray:
        slopes = by_class(G * direct)
        return np.r_[slopes.sum(), 3 * slopes, by_class(G)]

    prior, penalty = np.r_[8, np.zeros(2 * c)], np.r_[0.05, stiffness * np.repeat([3, 0.5], c)]
    return unpack(fit_softmax(scores, pull_back, y, weight, prior, penalty))


def fit_softmax(
    scores: Callable[[np.ndarray], np.ndarray],
    pull_back: Callable[[np.ndarray], np.ndarray],
    y: np.ndarray,
    weight: np.ndarray,
    prior: np.ndarray,
    penalty: np.ndarray,
) -> np.ndarray:
    """Minimise the cross-entropy of ``scores(b)`` plus ``penalty @ (b - prior)^2 / 2``.

    `scores` is affine in b and gives (n, c); `pull_back` is the transpose of its linear part.
    """
    truth, weight = (np.arange(len(y)), y), weight.astype(np.float32)

    def objective(b: np.ndarray) -> tuple[float, np.ndarray]:
        G = softmax(scores(b.astype(np.float32)))
        loss = -np.log(G[truth], dtype=float) @ weight + penalty @ (b - prior) ** 2 / 2
        G[truth] -= 1
        G *= weight[:, None]
        return loss, pull_back(G) + penalty * (b - prior)

    options = {"ftol": 1e-5, "maxiter": 200}
    return np.asarray(minimize(objective, prior, jac=True, method="L-BFGS-B", options=options).x)
