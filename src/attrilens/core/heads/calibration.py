"""The heads of all attributes, from held-out latent scores."""

from collections.abc import Callable

import numpy as np

from attrilens.core.attribute_model import probabilities_from
from attrilens.core.folds import assign_folds
from attrilens.core.grades import NO_RUNS, at_least
from attrilens.core.heads.attributes import Heads, fit_heads
from attrilens.core.heads.grades import loss_of_order, steepness_of, threshold_scores
from attrilens.core.heads.recalibration import head_weights, recalibrated
from attrilens.core.targets import Targets, known_mean, varying


def smoothed_rates(Y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    count = (~np.isnan(Y)).sum(0)
    return np.asarray((np.nan_to_num(known_mean(Y, weight)) * count + 0.5) / (count + 1))


def calibrated_heads(
    scores: np.ndarray,
    Y: np.ndarray,
    sample: Targets,
    class_columns: np.ndarray,
    n_shared: int,
    ordered: np.ndarray,
) -> Heads:
    """The heads of all attributes on held-out `scores` (n, t), which are of single values."""
    Y, m = at_least(Y, ordered), Y.shape[1]
    # An attribute that never varied keeps its one value, as surely as its count of labels allows.
    rate, varies = smoothed_rates(Y, sample.weight), varying(Y)
    coef, intercept = np.zeros((scores.shape[1], m)), np.log(rate / (1 - rate))
    logits = np.tile(intercept.astype(np.float32), (len(sample), 1))
    if varies.any():
        mixing = threshold_scores(scores.shape[1], ordered)
        mixing = mixing[:, np.r_[np.flatnonzero(varies), class_columns]].astype(scores.dtype)
        folds = assign_folds(sample.groups, 5, sample.y)
        known, validation = Y[:, varies], sample.validation
        validation = None if validation is None else validation[:, :m][:, varies]
        counted = 1 if validation is None else head_weights(validation)
        steep = steepness_of(m, ordered)[varies]
        heads = fit_heads(scores @ mixing, known, sample.weight, folds, n_shared, counted, steep)
        if validation is not None:
            heads = recalibrated(heads, known, validation, sample.validation_weight)
        coef[:, varies], intercept[varies] = mixing @ heads.coef, heads.intercept
        logits[:, varies] = heads.held_out
    return Heads(coef, intercept, logits)


def heads_of_grades(
    calibrate: Callable[[np.ndarray], Heads],
    Y: np.ndarray,
    choices: np.ndarray,
    ordered: np.ndarray,
) -> tuple[Heads, np.ndarray]:
    """Heads that take those of the `ordered` runs as grades which gain by it, and each run's
    `loss_of_order`.
    """
    heads = calibrate(ordered)
    if not len(ordered):
        return heads, np.empty(0)
    with_order = probabilities_from(heads.held_out, choices, ordered)
    without = probabilities_from(calibrate(NO_RUNS).held_out, choices)
    runs = (np.s_[:, start:stop] for start, stop in ordered)
    losses = np.array([loss_of_order(Y[run], with_order[run], without[run]) for run in runs])
    return heads if (losses <= 0).all() else calibrate(ordered[losses <= 0]), losses
