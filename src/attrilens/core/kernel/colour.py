"""A second kernel, on the histogram of colours. Each attribute weighs it against the first."""

from dataclasses import replace

import numpy as np

from attrilens.core.blocks.rows import Rows
from attrilens.core.kernel.fit import ALPHA, GAMMA, KernelSettings, fit_latent
from attrilens.core.projection import KernelProjection, Scaler
from attrilens.core.targets import Targets

# It is exact up to so many rows, and then has so many landmarks. That keeps it a small part of the
# time, and a histogram has little more to teach.
LIMITS = 1600, 400
SCALING_ROWS, ROWS_AT_ONCE = 2000, 512
# The deviation of the prior on both weights, about 1 for the network and 0 for the colours.
SPREAD = 0.5
# Colours count once their weight is this many standard errors, squared, from 0.
EVIDENCE = 3.0


def colour_scaler(X: np.ndarray, columns: slice) -> Scaler:
    """Scale the histogram's `columns` alike: they share a unit, and rare colours stay small."""
    H = X[:, columns]
    gain = np.full(H.shape[1], (GAMMA / max(H.var(0).sum(), 1e-6)) ** 0.5, np.float32)
    return Scaler(H.mean(0), np.ones(H.shape[1], np.float32), gain, start=columns.start)


def with_colour(
    network: KernelProjection, scores: np.ndarray, X: Rows, targets: Targets, choices: np.ndarray
) -> tuple[KernelProjection, np.ndarray]:
    """Add the colours' kernel to the `network`'s, and to its held-out `scores` of these rows."""
    assert X.layout.colour is not None
    sample = X.select(targets.sample(SCALING_ROWS)[0]).load()
    kernel = KernelSettings(colour_scaler(sample, X.layout.colour), ALPHA)
    colour, colour_scores = fit_latent(X, targets, np.ones(len(X), bool), kernel, limits=LIMITS)
    owners = np.minimum(np.arange(targets.width), targets.Y.shape[1])
    for start, stop in choices:
        owners[start:stop] = start
    a, b = _weights(scores, colour_scores, targets, owners)
    colour = replace(colour, dual=colour.dual * b)
    if not b.any():
        colour = replace(colour, landmarks=colour.landmarks[:0], dual=colour.dual[:0])
    scores *= a
    colour_scores *= b
    scores += colour_scores
    return replace(network, dual=network.dual * a, colour=colour), scores


def _weights(
    first: np.ndarray, second: np.ndarray, targets: Targets, owners: np.ndarray
) -> np.ndarray:
    """Weights (2, t) for two sets of held-out scores (n, t). Columns of one owner share theirs."""
    sums, mean = np.zeros((targets.width, 12)), targets.means().astype(np.float32)
    for start in range(0, len(targets), ROWS_AT_ONCE):
        T = targets[rows := slice(start, start + ROWS_AT_ONCE)].matrix()
        known = ~np.isnan(T)
        rest = np.where(known, T - mean - first[rows], 0)
        scores = np.stack([first[rows], second[rows]]) * known
        # A rare column's errors lie where its scores are large, so each cell's own error counts.
        pulls = scores * rest
        squares = (np.einsum("aik,bik->kab", A, A).reshape(-1, 4) for A in (scores, pulls))
        sums += np.column_stack([*squares, pulls.sum(1).T, (rest**2).sum(0), known.sum(0)])
    sums = np.column_stack([np.bincount(owners, column, 1)[owners] for column in sums.T])
    gram, scatter = sums[:, :4].reshape(-1, 2, 2), sums[:, 4:8].reshape(-1, 2, 2)
    noise = sums[:, 10] / np.maximum(sums[:, 11], 1) + 1e-9
    inverse = np.linalg.inv(gram + (noise / SPREAD**2)[:, None, None] * np.eye(2))
    change = (inverse @ sums[:, 8:10, None])[..., 0].T
    variance = (inverse @ scatter @ inverse)[:, 1, 1]
    kept = np.maximum(1 - EVIDENCE * variance / (change[1] ** 2 + 1e-30), 0) ** 0.5 * (
        change[1] > 0
    )
    return np.asarray([np.maximum(1 + kept * change[0], 0.05), kept * change[1]], np.float32)
