"""Joining a head's log-odds with the default method's, as far as held-out rows support."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from attrilens.core.folds import assign_folds
from attrilens.core.heads.attributes import choose_thresholds
from attrilens.core.heads.boosts import choose_boosts
from attrilens.core.heads.classes import fit_softmax
from attrilens.core.heads.logistic import log_loss
from attrilens.core.predictor import Predictor
from attrilens.core.targets import known_mean
from attrilens.core.training import Classified

# The deviations of the priors on the two weights and the shift: those that all columns share, and
# each column's own. They are centred on the default method alone.
SHARED, OWN = np.array([0.3, 0.3, 0.1]), np.array([0.08, 0.08, 0.1])
ALONE = np.array([1.0, 0, 0])
# A head learns little from few examples. With this many, it gets half of the weight that others do.
EXAMPLES_FOR_HALF = 20


def join(alone: Classified, places: np.ndarray, head_logits: np.ndarray) -> Classified:
    """A fit with a head, whose `head_logits` (k, m + c) are of unseen rows at `places`.

    The result's held-out rows are those alone, each joined by weights from the others.
    """
    held, head = alone.attributes, alone.head
    model, targets, m = held.model, held.targets[places], held.logits.shape[1]
    validation, learned = targets.validation_sample(), model.varies & ~model.guessed
    folds = assign_folds(targets.groups, 4, targets.y)
    parts = [folds == fold for fold in np.unique(folds)]

    # Each side counts by how far it moves from the usual odds, so a head that knows nothing of a
    # rare attribute does not argue against it.
    usual, leeway = _usual_odds_and_leeway(model.head_targets(targets.Y), targets.weight)
    logits, weight, leeway = held.logits[places], validation.weight, leeway * learned
    inputs = np.stack([logits - usual, head_logits[:, :m] - usual, np.ones_like(logits)], axis=2)
    Y = np.where(learned, model.head_targets(validation.Y), np.nan)
    for out in parts:
        weights = _weights(inputs[~out], usual, Y[~out], weight[~out], leeway)
        logits[out] = usual + (inputs[out] * weights).sum(2)
    of_kernel, of_head, shift = _weights(inputs, usual, Y, weight, leeway).T
    shift = shift + usual * (1 - of_kernel - of_head)
    P = model.probabilities(logits)

    class_scores, y = alone.class_scores[places], validation.y
    if head:  # The classes read the attributes, which have just changed.
        class_scores += np.where(learned, P - held.probabilities[places], 0) @ head.coef.T
    scores = np.stack([class_scores, head_logits[:, m:]], axis=2)
    for out in parts:
        class_scores[out] = scores[out] @ _class_weights(scores[~out], y[~out], weight[~out])
    a, b = _class_weights(scores, y, weight)
    if head and head.slope is not None:
        head = replace(head, coef=a * head.coef, slope=a * head.slope, intercept=a * head.intercept)

    enough = learned & ~np.isnan(targets.Y).all(0)
    thresholds = choose_thresholds(P, targets.Y, targets.weight)
    model = replace(
        model,
        coef=model.coef * of_kernel,
        intercept=model.intercept * of_kernel + shift,
        thresholds=np.where(enough, thresholds, model.thresholds),
        boosts=choose_boosts(P, validation.Y, weight, model.choices),
        attention=np.r_[of_head, np.full(targets.n_classes, b)].astype(np.float32),
    )
    rows = {"rows": held.rows[places], "targets": targets, "latent": held.latent[places]}
    held = replace(held, model=model, logits=logits, probabilities=P, **rows)
    return Classified(held, head, class_scores)


def with_probe(predictor: Predictor, joined: Classified) -> Predictor:
    """`predictor` for features that end with the log-odds of the head that was `joined`."""
    layout = predictor.layout.with_probe(joined.attributes.targets.width)
    model = replace(joined.attributes.model, probe_columns=layout.probe)
    return replace(predictor, layout=layout, attributes=model, head=joined.head)


def _usual_odds_and_leeway(T: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's log-odds (m,) over all rows; and how far (m,) a head may change it, up to 1."""
    rates = np.nan_to_num(known_mean(T, weight), nan=0.5).clip(0.005, 0.995)
    rarer = np.minimum(np.nansum(T, 0), np.nansum(1 - T, 0))
    return logit(rates).astype(np.float32), rarer / (rarer + EXAMPLES_FOR_HALF)


def _weights(
    inputs: np.ndarray, usual: np.ndarray, Y: np.ndarray, weight: np.ndarray, leeway: np.ndarray
) -> np.ndarray:
    """Each column's (m, 3) weights on its `inputs` (n, m, 3), whose sum is added to `usual`."""
    known, filled = ~np.isnan(Y) * weight[:, None], np.nan_to_num(Y)

    def weights(b: np.ndarray) -> np.ndarray:
        return np.asarray(ALONE + leeway[:, None] * (SHARED * b[:3] + OWN * b[3:].reshape(-1, 3)))

    def objective(b: np.ndarray) -> tuple[float, np.ndarray]:
        z = usual + (inputs * weights(b)).sum(2)
        pull = np.einsum("ij,ijk->jk", known * (expit(z) - filled), inputs) * leeway[:, None]
        gradient = np.r_[SHARED * pull.sum(0), (OWN * pull).ravel()]
        return (known * log_loss(filled, z)).sum() + b @ b / 2, gradient + b

    fitted = weights(
        minimize(objective, np.zeros(3 + 3 * Y.shape[1]), jac=True, method="L-BFGS-B").x
    )
    return np.maximum(fitted, [0, 0, -np.inf]).astype(np.float32)


def _class_weights(scores: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The weights (2,) on two sets of class scores (n, c, 2)."""
    if not (known := y >= 0).any():
        return ALONE[:2]
    labelled, prior, penalty = scores[known], ALONE[:2], SHARED[:2] ** -2
    fitted = fit_softmax(
        lambda b: labelled @ b,
        lambda G: np.tensordot(G, labelled),
        y[known],
        weight[known],
        prior,
        penalty,
    )
    return np.asarray(fitted.clip(0))
