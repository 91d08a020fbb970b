"""Held-out scores to calibrated probabilities, and those to yes/no thresholds."""

from dataclasses import dataclass

import numpy as np

from attrilens.core.attribute_model import LEAST_TAG
from attrilens.core.heads.logistic import fit_logistic
from attrilens.core.metrics import ranked_counts
from attrilens.core.targets import is_soft, known_mean, yes_above

PENALTIES = (320.0, 80.0, 20.0, 5.0)


@dataclass(frozen=True)
class Heads:
    """Log-odds ``scores @ coef + intercept``, and those (n, m) of heads that never saw a row."""

    coef: np.ndarray
    intercept: np.ndarray
    held_out: np.ndarray


def fit_heads(
    scores: np.ndarray,
    Y: np.ndarray,
    weight: np.ndarray,
    folds: np.ndarray,
    n_shared: int = 0,
    cell_weight: np.ndarray | float = 1,
    steepness: np.ndarray | float = 1,
) -> Heads:
    """Fit each attribute's logistic head on held-out `scores` (n, t); the first m are their own.

    A head sees its own score, lightly penalised, and the `n_shared` leading principal components of
    all the scores, under the penalty with the least held-out loss. With none, it is Platt scaling.
    Every column of `Y` must vary. Its `steepness` widens the prior on its own slope.
    """
    m = Y.shape[1]
    center, spread = scores.mean(0), scores.std(0)
    spread = np.where(spread > 1e-6, spread, np.inf)
    Z = ((scores - center) / spread).astype(np.float32)
    mixing = np.zeros((Z.shape[1], 0), np.float32)
    if n_shared:
        values, vectors = np.linalg.eigh(Z.T @ Z / len(Z))
        keep = np.flatnonzero(values > 1e-4)[-n_shared:]
        mixing = vectors[:, keep]
    shared = np.c_[Z @ mixing, np.ones(len(Z), np.float32)]
    cells = (weight[:, None] * cell_weight * ~np.isnan(Y)).astype(np.float32)
    filled = np.nan_to_num(Y).astype(np.float32)

    rate = np.clip(known_mean(Y, weight), 1e-6, 1 - 1e-6)
    prior = np.c_[np.zeros((m, mixing.shape[1])), np.log(rate / (1 - rate)), np.full(m, 0.8)]
    own = np.ascontiguousarray(Z[:, :m])
    # The left-out scores of two or three positives say little, and could even turn a ranking over.
    # So the fewer they are, the closer the slope stays to its prior; and it is always positive.
    rarer = np.minimum((rate < Y).sum(0), (rate >= Y).sum(0)).clip(1)
    own_penalty = (0.2 + 20 / rarer) / steepness**2
    best = None
    for strength in PENALTIES if n_shared else PENALTIES[:1]:
        penalty = np.c_[np.full((m, mixing.shape[1]), strength), np.full(m, 0.02), own_penalty]
        start = prior if best is None else best.coef
        fit = fit_logistic(shared, own, filled, cells, folds, penalty, prior, start)
        if best is not None and fit.held_out_loss > best.held_out_loss * 0.997:
            break
        best = fit
    assert best is not None
    coef = mixing @ best.coef[:, :-2].T
    coef[np.diag_indices(m)] += np.maximum(best.coef[:, -1], 0.1)
    coef /= spread[:, None]
    return Heads(coef, best.coef[:, -2] - center @ coef, best.held_out)


def choose_thresholds(P: np.ndarray, Y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The probability above which each attribute is decided present, from held-out `P`.

    For calibrated probabilities, F1 peaks at a threshold of half its peak value. That value is far
    steadier than the place of the peak when positives are few. F1 would have a classifier that
    knows nothing always say yes, so a threshold below 0.5 stays above the attribute's base rate.
    A column of fractions is cut where its labels are. No threshold is under `LEAST_TAG`.
    """
    peaks = np.ones(Y.shape[1])
    for j in range(Y.shape[1]):
        hits, misses = ranked_counts(Y[:, j], P[:, j], weight)
        if len(hits) and hits[-1]:
            peaks[j] = (2 * hits / (hits + misses + hits[-1])).max()
    by_f1 = np.minimum(np.fmax(peaks / 2, 1.25 * known_mean(Y, weight)), 0.5)
    return np.maximum(np.where(is_soft(Y), yes_above(Y), by_f1), LEAST_TAG)
