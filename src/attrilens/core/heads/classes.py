"""The classifier of the training classes, which reads the attributes first and the image second."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from attrilens.core.blocks.threads import threaded
from attrilens.core.paper.class_svm import fit_class_svm
from attrilens.core.predictor import ClassHead, softmax
from attrilens.core.targets import Targets

# The share of their fitted weight that attributes keep once they are predicted rather than known.
# Left free, it falls to zero, since the direct class scores hold the same evidence; explanations
# would then say nothing and corrections would do nothing.
ATTRIBUTE_SHARE = 0.6
# Discounting the classes' sizes trades a little overall accuracy for more on the small ones.
PRIOR_DISCOUNT = 0.3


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

    def fit(rows: np.ndarray) -> ClassHead:
        coef = ATTRIBUTE_SHARE * _attribute_weights(truth[rows], y[rows], weight[rows], c)
        rows = rows & repeated
        offset = P[rows] @ coef.T + log_prior / 2
        slope, bias = _direct_weights(direct[rows], offset, y[rows], weight[rows])
        return ClassHead(center, coef, slope, bias + log_prior / 2)

    with threaded(P.size > 10**4) as mapper:
        head, *others = mapper(fit, (folds != fold for fold in (-1, *np.unique(folds))))
    held_out = np.empty_like(direct)
    for fold, other in zip(np.unique(folds), others, strict=True):
        rows = folds == fold
        held_out[rows] = P[rows] @ other.coef.T + direct[rows] * other.slope + other.intercept
    shift = -PRIOR_DISCOUNT * log_prior
    return ClassHeadFit(replace(head, intercept=head.intercept + shift), held_out + shift)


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


def _direct_weights(
    direct: np.ndarray, offset: np.ndarray, y: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each class's slope, as a common one plus three times its own part, and its bias."""
    c, offset = direct.shape[1], offset.astype(np.float32)

    def unpack(b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return b[0] + 3 * b[1 : c + 1], b[c + 1 :]

    def scores(b: np.ndarray) -> np.ndarray:
        slope, bias = unpack(b)
        return np.asarray(offset + direct * slope + bias)

    def pull_back(G: np.ndarray) -> np.ndarray:
        slopes = np.einsum("ij,ij->j", G, direct)
        return np.r_[slopes.sum(), 3 * slopes, G.sum(0)]

    prior, penalty = np.r_[8, np.zeros(2 * c)], np.r_[0.05, np.full(c, 3), np.full(c, 0.5)]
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
