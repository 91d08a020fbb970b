"""Fitting the scale of each number, and its curves."""

import numpy as np

from attrilens.core.numbers import COVERAGE, Numbers, NumberScale
from attrilens.core.targets import Targets

KNOTS, WINDOWS = 129, 21
# Levels stay this far inside 0 and 1, so that their log-odds are moderate.
MARGIN = 0.02
# With fewer labels in the validation sample, the picked ones count too. With fewer in all, the
# interval is their whole range.
FEWEST_ROWS = 20
# The share of the rows that each end of an interval is tried with.
TAILS = np.linspace(0.01, 0.15, 29)


def fit_scale(Y: np.ndarray, columns: list[int], least_rank: float = 0.05) -> NumberScale:
    """Levels that follow a number's size, and the more it is skewed, its rank.

    Ranks keep a few large values from ruling the fit, and part many zeros from the small values.
    """
    sizes, levels = np.zeros((2, len(columns), KNOTS))
    for place, column in enumerate(columns):
        y = np.sort(Y[~np.isnan(Y[:, column]), column]).astype(float)
        if not len(y) or y[0] == y[-1]:
            sizes[place], levels[place] = y[0] if len(y) else 0, 0.5
            continue
        sizes[place] = knots = np.quantile(y, np.linspace(0, 1, KNOTS), method="nearest")
        ranks = np.searchsorted(y, knots, "left") + np.searchsorted(y, knots, "right")
        skewness = np.mean((y - y.mean()) ** 3) / y.std() ** 3
        share = max(min((abs(skewness) - 0.5) / 2, 0.8), least_rank)
        clipped = knots.clip(*np.quantile(y, [0.005, 0.995]))
        level = share * _stretched(ranks) + (1 - share) * _stretched(clipped)
        levels[place] = MARGIN + (1 - 2 * MARGIN) * _stretched(level)
    return NumberScale(np.array(columns, int), sizes, levels)


def fit_numbers(scale: NumberScale, Y: np.ndarray, P: np.ndarray, targets: Targets) -> Numbers:
    """Curves from the held-out levels `P` (n, m) of rows whose numbers are in `Y` (n, m)."""
    count, sample = len(scale.columns), targets.validation_sample()
    knots, curves = np.zeros((count, KNOTS)), np.full((count, 3, KNOTS), np.nan)
    whole = np.zeros(count, bool)
    for place, column in enumerate(scale.columns):
        labelled, sampled = ~np.isnan(targets.Y[:, column]), ~np.isnan(sample.Y[:, column])
        rows = sampled if sampled.sum() >= FEWEST_ROWS else labelled
        if not rows.any():
            continue
        y, predicted = Y[rows, column].astype(float), P[rows, column].astype(float)
        whole[place] = (Y[labelled, column] % 1 == 0).all()
        knots[place] = np.quantile(predicted, np.linspace(0, 1, KNOTS))
        errors = targets.Y[rows, column] - predicted
        shares = np.r_[TAILS, 0.5, 1 - TAILS]
        levels = knots[place] + _local_quantiles(predicted, errors, sample.weight[rows], shares)
        sizes = np.interp(levels, scale.levels[place], scale.sizes[place])
        lows, estimate, highs = sizes[: len(TAILS)], sizes[len(TAILS)], sizes[-len(TAILS) :]
        if len(y) < FEWEST_ROWS:
            curves[place] = np.broadcast_arrays(y.min(), estimate.clip(y.min(), y.max()), y.max())
            continue

        # Ties and rounding change what a pair of quantiles covers, so that is measured.
        ends = np.array([np.interp(predicted, knots[place], each) for each in (*lows, *highs)])
        low, high = np.split(ends.round() if whole[place] else ends, 2)
        covered = np.average((low <= y) & (y <= high), axis=1, weights=sample.weight[rows])
        # The quantiles have seen these rows, and would cover a little fewer of others.
        wanted = COVERAGE + 0.5 / (_bandwidth(len(y)) * len(y))
        best = np.abs(covered - min(wanted, 1)).argmin()
        curves[place] = lows[best], estimate, highs[best]
    return Numbers(scale, knots, curves, whole)


def _local_quantiles(
    predicted: np.ndarray, errors: np.ndarray, weight: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Some quantiles (s, KNOTS) of the errors, among the rows that rank near each knot."""
    order = np.argsort(errors, kind="stable")
    ranks = (np.argsort(np.argsort(predicted, kind="stable"))[order] + 0.5) / len(order)
    centres, quantiles = np.linspace(0, 1, WINDOWS), []
    for centre in centres:
        near = weight[order] * np.exp(-0.5 * ((ranks - centre) / _bandwidth(len(order))) ** 2)
        quantiles.append(np.interp(shares, (near.cumsum() - near / 2) / near.sum(), errors[order]))
    places = np.linspace(0, 1, KNOTS)
    return np.array([np.interp(places, centres, each) for each in np.transpose(quantiles)])


def _bandwidth(count: int) -> float:
    """In ranks from 0 to 1."""
    return float(count**-0.3)


def _stretched(rising: np.ndarray) -> np.ndarray:
    return np.asarray((rising - rising[0]) / ((rising[-1] - rising[0]) or 1))
