"""The default method's latent space: kernel ridge scores of the attributes and the classes."""

from dataclasses import replace

import numpy as np

from attrilens.core.folds import assign_folds
from attrilens.core.nystroem import fit_nystroem
from attrilens.core.projection import KernelProjection, rbf_gram
from attrilens.core.ridge import fit_ridge
from attrilens.core.rows import Rows
from attrilens.core.scaling import reduced, standard_scaler
from attrilens.core.targets import Targets
from attrilens.core.tuning import tune_kernel
from attrilens.core.work import Progress

EXACT_ROWS = 8000
LANDMARKS = 3072
TUNING_ROWS = 1200
REDUCED_WIDTH = 1024
# Budgets that keep a model file under 50 MB.
KERNEL_BYTES = 33e6
BASIS_BYTES = 20e6


def fit_latent(
    X: Rows, targets: Targets, scored: np.ndarray, progress: Progress
) -> tuple[KernelProjection, np.ndarray]:
    """Fit the projection, and score the rows in the mask `scored` without their own groups."""
    progress("Choosing the kernel", 0, 1)
    exact = len(X) <= EXACT_ROWS
    chosen = targets.sample(EXACT_ROWS)[0]
    sample = X.select(chosen).load()
    few = targets[chosen].sample(TUNING_ROWS)[0]
    scaler, alpha = tune_kernel(sample[few], targets[chosen][few], standard_scaler(sample))
    progress("Choosing the kernel", 1, 1)

    budget = KERNEL_BYTES
    if not exact or len(X) * (2 * X.width + 4 * targets.width) > budget:
        scaler = reduced(scaler, sample, min(REDUCED_WIDTH, int(BASIS_BYTES / 2 / X.width)))
        budget -= 0 if scaler.basis is None else scaler.basis.nbytes * 0.8
    # Training sees the landmarks as they are stored, so that a saved model is the same model.
    landmarks = np.clip(scaler(sample), -6e4, 6e4).astype(np.float16)
    room = int(budget / (2 * landmarks.shape[1] + 4 * targets.width))
    if exact and len(X) <= room:
        progress("Fitting the latent space", 0, 1)
        dual, held_out = fit_ridge(rbf_gram(landmarks.astype(np.float32)), targets, alpha)
        progress("Fitting the latent space", 1, 1)
        return KernelProjection(scaler, landmarks, dual), held_out[scored]

    landmarks = landmarks[np.random.default_rng(0).permutation(len(sample))[: min(LANDMARKS, room)]]
    folds = assign_folds(targets.groups, 5, targets.y)
    dual, left_out = fit_nystroem(
        X, targets, folds, scaler, landmarks.astype(np.float32), alpha, progress
    )
    projection = KernelProjection(scaler, landmarks, dual)
    held_out = np.empty((scored.sum(), targets.width), np.float32)
    for fold in np.unique(folds[scored]):
        rows = X.select(scored & (folds == fold))
        held_out[folds[scored] == fold] = rows.stack(replace(projection, dual=left_out[fold]))
    return projection, held_out
