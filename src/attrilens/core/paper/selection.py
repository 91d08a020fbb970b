"""What the searches for the paper's settings share."""

import numpy as np

from attrilens.core.folds import assign_folds, splittable
from attrilens.core.progress import Progress
from attrilens.errors import InputError

N_FOLDS = 5
# Duality gaps: one that moves a held-out AUC by under 0.001, and one for the model that is kept.
ROUGH, FINE = 1e-2, 1e-3


def validation_folds(
    groups: np.ndarray, n_folds: int, strata: np.ndarray | None, progress: Progress
) -> np.ndarray:
    """Do `assign_folds`, with two folds at least: a lone group has to be split."""
    if len(groups) < 2:
        raise InputError(f"Training needs 2 rows or more, but got {len(groups)} sample.")
    return assign_folds(splittable(groups, progress), n_folds, strata)


def best_setting(scores: np.ndarray) -> np.ndarray:
    """The place of the best score along axis 0. Of ties, as on easy data, the middle is safest."""
    order = np.argsort(np.abs(np.arange(len(scores)) - len(scores) // 2), kind="stable")
    return order[np.nan_to_num(scores[order]).argmax(axis=0)]
