"""Joining a head's log-odds with the default method's, as far as held-out rows support."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from attrilens.core.folds import assign_folds
from attrilens.core.heads.attributes import choose_thresholds
from attrilens.core.heads.boosts import choose_boosts
from attrilens.core.heads.classes import fit_softmax
from attrilens.core.heads.logistic import log_loss
from attrilens.core.training import Fit

# The deviations of the priors on the two weights and the shift: those that all columns share, and
# each column's own. They are centred on the default method alone.
SHARED, OWN = np.array([0.3, 0.3, 0.1]), np.array([0.08, 0.08, 0.1])
ALONE = np.array([1.0, 0, 0])


def join(fit: Fit, places: np.ndarray, head_logits: np.ndarray) -> Fit:
    """`fit` with a head, whose `head_logits` (k, m + c) are of unseen rows at `places`.

    The result's held-out rows are those alone, each joined by weights from the others.
    """
    held, predictor = fit.attributes, fit.predictor
    model, targets, m = held.model, held.targets[places], held.logits.shape[1]
    validation, learned = targets.validation_sample(), model.varies & ~model.guessed
    inputs = np.stack(
        [held.logits[places], head_logits[:, :m], np.ones_like(head_logits[:, :m])], axis=2
    )
    Y, scores = (
        np.where(learned, model.head_targets(validation.Y), np.nan),
        np.stack([fit.class_scores[places], head_logits[:, m:]], 2),
    )
    logits, class_scores = held.logits[places], fit.class_scores[places]
    folds = assign_folds(targets.groups, 4, targets.y)
    for out in (folds == fold for fold in np.unique(folds)):
        logits[out] = (inputs[out] * _weights(inputs[~out], Y[~out], learned)).sum(2)
        class_scores[out] = scores[out] @ _class_weights(scores[~out], validation.y[~out])
    (of_kernel, of_head, shift), (a, b) = (
        _weights(inputs, Y, learned).T,
        _class_weights(scores, validation.y),
    )

    P = model.probabilities(logits)
    layout = predictor.layout.with_probe(head_logits.shape[1])
    enough = learned & ~np.isnan(targets.Y).all(0)
    model = replace(
        model,
        coef=model.coef * of_kernel,
        intercept=model.intercept * of_kernel + shift,
        thresholds=np.where(
            enough, choose_thresholds(P, targets.Y, targets.weight), model.thresholds
        ),
        boosts=choose_boosts(P, validation.Y, validation.weight, model.choices),
        attention=np.r_[of_head, np.full(targets.n_classes, b)].astype(np.float32),
        probe_columns=layout.probe,
    )
    if (head := predictor.head) and head.slope is not None:
        head = replace(head, coef=a * head.coef, slope=a * head.slope, intercept=a * head.intercept)
    predictor = replace(predictor, layout=layout, attributes=model, head=head)
    rows = {"rows": held.rows[places], "targets": targets, "latent": held.latent[places]}
    return Fit(
        predictor, replace(held, model=model, logits=logits, probabilities=P, **rows), class_scores
    )


def _weights(inputs: np.ndarray, Y: np.ndarray, learned: np.ndarray) -> np.ndarray:
    """Each column's (m, 3) weights on its `inputs` (n, m, 3)."""
    known, filled = ~np.isnan(Y), np.nan_to_num(Y)

    def weights(b: np.ndarray) -> np.ndarray:
        return np.asarray(ALONE + learned[:, None] * (SHARED * b[:3] + OWN * b[3:].reshape(-1, 3)))

    def objective(b: np.ndarray) -> tuple[float, np.ndarray]:
        z = (inputs * weights(b)).sum(2)
        pull = np.einsum("ij,ijk->jk", known * (expit(z) - filled), inputs)
        gradient = np.r_[SHARED * pull.sum(0), (OWN * pull).ravel()]
        return (known * log_loss(filled, z)).sum() + b @ b / 2, gradient + b

    fitted = weights(
        minimize(objective, np.zeros(3 + 3 * Y.shape[1]), jac=True, method="L-BFGS-B").x
    )
    return np.maximum(fitted, [0, 0, -np.inf]).astype(np.float32)


def _class_weights(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The weights (2,) on two sets of class scores (n, c, 2)."""
    if not (known := y >= 0).any():
        return ALONE[:2]
    labelled, prior, penalty = scores[known], ALONE[:2], SHARED[:2] ** -2
    fitted = fit_softmax(
        lambda b: labelled @ b,
        lambda G: np.tensordot(G, labelled),
        y[known],
        np.ones(len(labelled)),
        prior,
        penalty,
    )
    return np.asarray(fitted.clip(0))
