"""Ways to bring feature columns to a common scale, and to fewer dimensions."""

from dataclasses import replace

import numpy as np
from sklearn.utils.extmath import randomized_range_finder

from attrilens.core.projection import Scaler


def standard_scaler(X: np.ndarray) -> Scaler:
    """Give each column that varies the same variance, and all of them together a variance of 1."""
    center = X.mean(0, dtype=float)
    centred = X - center.astype(X.dtype)
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred, dtype=float) / len(X))
    varies = np.ptp(X, axis=0) > 0
    gain = varies / np.sqrt(max(int(varies.sum()), 1))
    return Scaler(center, np.where(varies, spread, 1), gain.astype(np.float32))


def other_scalers(standard: Scaler, X: np.ndarray) -> list[Scaler]:
    """Scalers that suit columns in one unit, and columns with long tails."""
    low, median, high = np.quantile(X[:: max(1, len(X) // 300)], [0.1, 0.5, 0.9], axis=0)
    spread = np.where(high > low, (high - low) / 2.5, standard.spread)
    compressed = Scaler(median, spread, np.ones_like(standard.gain), compress=True)
    deviation = compressed(X).std(0)
    gain = standard.gain / np.where(deviation > 0, deviation, 1)
    return [reweighted(standard, standard.spread), replace(compressed, gain=gain)]


def reweighted(scaler: Scaler, weight: np.ndarray) -> Scaler:
    """Scale the columns of an evenly weighted `scaler` by `weight`, keeping the total variance."""
    weight = weight * (scaler.gain > 0)
    norm = np.sqrt((weight**2).sum() / max(np.count_nonzero(scaler.gain), 1))
    return replace(scaler, gain=(scaler.gain * weight / (norm or 1)).astype(np.float32))


def reduced(scaler: Scaler, X: np.ndarray, rank: int) -> Scaler:
    """Add a basis of at most `rank` leading principal directions, if `X` is wider than that.

    A randomised range finder gives a span that holds nearly all the variance that the exact
    directions do. The basis is rounded to the half precision in which it is stored.
    """
    scaler = replace(scaler, basis=None)
    if len(scaler.center) <= rank:
        return scaler
    rounds = 2 if len(X) > rank else 0
    basis = randomized_range_finder(
        scaler(X).T,
        size=min(rank, len(X)),
        n_iter=rounds,
        power_iteration_normalizer="LU",
        random_state=0,
    )
    return replace(scaler, basis=basis.astype(np.float16))
