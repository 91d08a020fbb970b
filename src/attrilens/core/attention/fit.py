"""The default method's attention heads: one without each fold, all trained at once."""

import math
from collections.abc import Iterator

import numpy as np

from attrilens.core.adamw import Checkpoint, starting_at
from attrilens.core.attention.ensemble import Ensemble
from attrilens.core.attention.head import AttentionHead
from attrilens.core.attention.reduction import fit_reduction
from attrilens.core.attention.training import (
    BATCH,
    Schedule,
    first_head,
    head_labels,
    predict_head,
    train_head,
)
from attrilens.core.blocks.threads import threaded
from attrilens.core.folds import assign_folds
from attrilens.core.progress import Progress
from attrilens.core.training import AttributeFit

STAGE = "Training the attention head"
FOLDS = 4
# These were chosen on held-out training rows of coffee leaves, BCCD and drawn surface defects.
# A step sees most of the patches, since a small subject may be in just one.
SCHEDULE = Schedule(hidden=96, rate=6e-3, decay=2.5, dropout=0.2, patch_share=0.75, parts=1)
# A head takes `STEPS` for `ROWS`. More rows need fewer epochs, so the steps grow more slowly.
STEPS, ROWS, GROWTH = 400, 1000, 0.6


def fit_ensemble(
    packed: np.ndarray, held: AttributeFit, progress: Progress
) -> tuple[Ensemble, np.ndarray]:
    """Heads for the `packed` tokens of a fit's rows, and each row's log-odds (k, m + c) from the
    head that did not see it.
    """
    progress(STAGE, 0, 1)
    reduction = fit_reduction(packed)
    tokens, (T, weight) = reduction.tokens(packed), head_labels(held)
    folds = assign_folds(held.targets.groups, FOLDS, held.targets.y)
    steps_an_epoch = len(T) * (1 - 1 / FOLDS) / BATCH
    epochs = math.ceil(STEPS * (len(T) / ROWS) ** GROWTH / steps_an_epoch)

    def training(fold: int) -> Iterator[Checkpoint[AttentionHead]]:
        rows = np.flatnonzero(folds != fold)
        start = starting_at(first_head(tokens, T[rows], fold, SCHEDULE))
        known = rows, np.nan_to_num(T[rows]), weight[rows]
        return train_head(tokens, *known, epochs, start, SCHEDULE)

    trainings = [training(fold) for fold in range(folds.max() + 1)]
    with threaded() as mapper:  # Each head has a core to itself, an epoch at a time.
        for epoch in range(epochs):
            heads = [point.head for point in mapper(next, trainings)]
            progress(STAGE, epoch + 1, epochs)
    logits = np.zeros_like(T)
    for fold, head in enumerate(heads):
        logits[folds == fold] = predict_head(tokens, np.flatnonzero(folds == fold), head)
    return Ensemble(tuple(map(reduction.absorbed, heads))), logits
