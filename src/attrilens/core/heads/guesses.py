"""Heads for the columns that have words but no two different labels, so nothing to calibrate on."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from attrilens.core.attribute_model import AttributeModel
from attrilens.core.kernel.prior import smoothed_rate

# Log-odds for each standard deviation of the score, at a correlation of 1 with the labels.
SLOPE = 2.5


def with_guesses(
    model: AttributeModel, Y: np.ndarray, pool: np.ndarray, correlation: np.ndarray
) -> AttributeModel:
    """Let the columns that never varied follow their own latent scores, which over the teacher's
    `pool` (p, t) give a mean probability near their rate in the labels `Y`.
    """
    guessed, rate = np.flatnonzero(~model.varies), smoothed_rate(Y)
    for start, stop in model.choices:
        rate[start:stop] /= rate[start:stop].sum() + 1e-3
    scores = pool[:, guessed]
    slope = SLOPE * correlation[guessed] / np.maximum(scores.std(0), 1e-6)
    shift = logit(rate[guessed]) - slope * scores.mean(0)
    for _ in range(5):
        shift += logit(rate[guessed]) - logit(expit(scores * slope + shift).mean(0))
    coef, intercept, rates = model.coef.copy(), model.intercept.copy(), model.rates.copy()
    coef[guessed, guessed], intercept[guessed], rates[guessed] = slope, shift, rate[guessed]
    every = np.ones(len(rates), bool)
    return replace(
        model, coef=coef, intercept=intercept, rates=rates, varies=every, from_words=~model.varies
    )
