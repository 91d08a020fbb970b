"""The default method's latent space: kernel ridge scores of the attributes and the classes."""

from dataclasses import dataclass, replace

import numpy as np

from attrilens.core.blocks.rows import Rows
from attrilens.core.folds import assign_folds
from attrilens.core.kernel.nystroem import fit_nystroem
from attrilens.core.kernel.ridge import KernelBlocks, fit_ridge
from attrilens.core.kernel.scaling import reduced, standard_scaler
from attrilens.core.kernel.tuning import tune_kernel
from attrilens.core.progress import Progress, silent
from attrilens.core.projection import KernelProjection, Scaler, rbf_gram
from attrilens.core.targets import Targets

EXACT_ROWS = 8000
# A table in which each attribute is known on few rows, as labelling leaves it, is exact up to here.
SPARSE_ROWS = 40_000
LANDMARKS = 3072
TUNING_ROWS = 1200
REDUCED_WIDTH = 1024
# Budgets that keep a model file under 50 MB.
KERNEL_BYTES = 33e6
BASIS_BYTES = 20e6
# These are between what tuning picks for a-Pascal and for WBCAtt.
GAMMA, ALPHA = 0.4, 0.4


@dataclass(frozen=True)
class KernelSettings:
    """The kernel ``exp(-|scaler(x) - scaler(x')|^2)``, and the ridge penalty."""

    scaler: Scaler
    alpha: float


def usual_kernel(X: np.ndarray) -> KernelSettings:
    """The kernel for when there are no labels, or no time, to tune it."""
    scaler = standard_scaler(X)
    return KernelSettings(replace(scaler, gain=scaler.gain * np.float32(GAMMA**0.5)), ALPHA)


def choose_kernel(
    X: Rows,
    targets: Targets,
    progress: Progress = silent,
    pool: np.ndarray | None = None,
) -> KernelSettings:
    """Tune on the pooled features of a sample, and reduce them if the model would be large.

    A `pool` of unlabelled rows, which will be landmarks too, sets the scale if it is the larger.
    """
    progress("Choosing the kernel", 0, 1)
    chosen = targets.sample(EXACT_ROWS)[0]
    sample = X.select(chosen).load()[:, X.layout.pooled]
    width = sample.shape[1]
    rows, tuned = targets[chosen].of_few_classes()
    few = tuned.sample(TUNING_ROWS)[0]
    pool = sample[:0] if pool is None else pool[:, X.layout.pooled]
    standard = standard_scaler(max(sample, pool, key=len))
    scaler, alpha = tune_kernel(sample[rows][few], tuned[few], standard)
    if len(X) > EXACT_ROWS or (len(X) + len(pool)) * (2 * width + 4 * targets.width) > KERNEL_BYTES:
        scaler = reduced(scaler, sample, min(REDUCED_WIDTH, int(BASIS_BYTES / 2 / width)))
    progress("Choosing the kernel", 1, 1)
    return KernelSettings(scaler, alpha)


def fit_latent(
    X: Rows,
    targets: Targets,
    scored: np.ndarray,
    kernel: KernelSettings,
    prior: KernelProjection | None = None,
    progress: Progress = silent,
    limits: tuple[int, int] | None = None,
) -> tuple[KernelProjection, np.ndarray]:
    """Fit the projection, and score the rows in the mask `scored` without their own groups.

    The fit is drawn toward the scores of `prior`, or else toward each column's mean. A prior must
    have the kernel's scaler, and must not have been fitted to these labels. `limits` stand in for
    `EXACT_ROWS` and `LANDMARKS`.
    """
    scaler, alpha = kernel.scaler, kernel.alpha
    exact_rows, most_landmarks = limits or (EXACT_ROWS, LANDMARKS)
    if not targets.n_classes and np.isnan(targets.Y).all():
        landmarks = scaler(np.empty((0, X.width))).astype(np.float16)
        dual, held_out = (np.zeros((n, targets.width), np.float32) for n in (0, scored.sum()))
        return KernelProjection(scaler, landmarks, dual), held_out
    sizes = [int(known.sum()) for known, _ in targets.patterns()] if len(X) <= SPARSE_ROWS else []
    sparse = len(X) > exact_rows and bool(sizes) and max(sizes) <= exact_rows / 2
    sample = (X if sparse else X.select(targets.sample(exact_rows)[0])).load()
    # Training sees the landmarks as they are stored, so that a saved model is the same model.
    landmarks = np.clip(scaler(sample), -6e4, 6e4).astype(np.float16)
    budget = KERNEL_BYTES - (0 if scaler.basis is None else scaler.basis.nbytes * 0.8)
    room = int(budget / (2 * landmarks.shape[1] + 4 * targets.width))
    if sparse or len(X) <= min(exact_rows, room):
        progress("Fitting the model", 0, 1)
        Z, expected = landmarks.astype(np.float32), prior(sample) if prior else 0
        K = KernelBlocks(Z) if sparse else rbf_gram(Z)
        dual, held_out = fit_ridge(K, targets, alpha, expected=expected)
        progress("Fitting the model", 1, 1)
        return KernelProjection(scaler, landmarks, dual).plus(prior), held_out[scored]

    landmarks = landmarks[
        np.random.default_rng(0).permutation(len(sample))[: min(most_landmarks, room)]
    ]
    folds = assign_folds(targets.groups, 5, targets.y)
    dual, left_out = fit_nystroem(
        X, targets, folds, scaler, landmarks.astype(np.float32), alpha, progress, prior
    )
    held_out = np.empty((scored.sum(), targets.width), np.float32)
    for fold in np.unique(folds[scored]):
        without = KernelProjection(scaler, landmarks, left_out[fold]).plus(prior)
        held_out[folds[scored] == fold] = X.select(scored & (folds == fold)).stack(without)
    return KernelProjection(scaler, landmarks, dual.copy()).plus(prior), held_out
