"""Fit a `Matcher`: its space, its weights, and the rows that measure what a new class costs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from attrilens.core.blocks.threads import threaded
from attrilens.core.folds import assign_folds
from attrilens.core.kernel.fit import KernelSettings
from attrilens.core.kernel.scaling import reduced, standard_scaler
from attrilens.core.new_classes.matching import HeldOutFold, Matcher, MatchingRule
from attrilens.core.new_classes.rehearsal import latent_scaler, rehearse
from attrilens.core.new_classes.whitened_ridge import fit_whitened_ridge
from attrilens.core.targets import Targets

RANK = 384
BASIS_BYTES = 8e6
# Enough to measure a cost of 3 points to about a third of a point.
HELD_OUT_ROWS = 2000


def fit_matcher(
    X: np.ndarray,
    targets: Targets,
    predicted: np.ndarray,
    kernel: KernelSettings | None,
    latent: np.ndarray,
) -> Matcher:
    """Fit on rows with no unknown attribute, whose held-out classes are `predicted` (n,). With a
    `kernel`, `latent` (n, m) is its held-out attribute scores.

    Every class counts alike, whatever its size.
    """
    scaler = reduced(
        kernel.scaler if kernel else standard_scaler(X),
        X,
        min(RANK, int(BASIS_BYTES / 2 / X.shape[1])),
    )
    Z = scaler(X)
    size = np.sqrt(Z.var(0).sum()) or 1
    scaler, Z = replace(scaler, gain=scaler.gain / size), Z / size
    y = targets.y if targets.n_classes else np.zeros(len(Z), int)
    weight = targets.weight / np.bincount(y + 1, targets.weight)[y + 1]
    even = replace(targets, y=y, n_classes=max(targets.n_classes, 1), weight=weight)
    standard = latent_scaler(latent, weight) if kernel and latent.shape[1] else None

    with threaded(len(Z) > 200) as mapper:
        rows, few = even.of_few_classes()
        weights, shrinkage = rehearse(
            Z[rows], few, (size, kernel.alpha) if kernel else None, mapper
        )

        def hold_out(aside: np.ndarray) -> HeldOutFold:
            (space,) = fit_whitened_ridge(Z[~aside], even[~aside], (shrinkage,))
            rows = aside & (targets.y >= 0)
            unseen = Z[rows]
            if scaler.basis is not None and len(Z) <= RANK:
                # The basis spans these very rows, where a new row keeps only its part in the span.
                span = np.linalg.qr(Z[~aside].T).Q
                unseen = unseen @ span @ span.T
            labels = y[rows].astype(np.int32), predicted[rows].astype(np.int32)
            standing_for = targets.weight[rows].astype(np.float32)
            scores = None if standard is None else standard(latent[rows]).astype(np.float16)
            return HeldOutFold(space, unseen.astype(np.float16), *labels, standing_for, scores)

        held_out = tuple(mapper(hold_out, _folds(targets)))
    (space,) = fit_whitened_ridge(Z, even, (shrinkage,))
    return Matcher(scaler, space, weights.astype(np.float32), MatchingRule(), held_out, standard)


def _folds(targets: Targets) -> Iterator[np.ndarray]:
    """Masks of as many of five folds as it takes to hold `HELD_OUT_ROWS` rows with a class."""
    folds, count = assign_folds(targets.groups, 5, targets.y), 0
    for fold in range(folds.max() + 1):
        size = int(((folds == fold) & (targets.y >= 0)).sum())
        if count < HELD_OUT_ROWS and size and folds.max() > 0:
            yield folds == fold
            count += size
