"""The score from which a found object counts."""

import numpy as np

from attrilens.core.finding.detections import Detections

LOWEST, HIGHEST, WITHOUT_EVIDENCE = 0.05, 0.95, 0.4
# A class's own threshold counts as much as the common one once it rests on this many objects.
HALF_TRUST = 4


def unbiased_thresholds(labelled: Detections, found: Detections, n_classes: int) -> np.ndarray:
    """Each class's threshold (c,) at which held-out pictures give as many objects as they have."""
    common = _keeping(found.scores, len(labelled)) if len(labelled) else WITHOUT_EVIDENCE
    thresholds = np.full(n_classes, common)
    for number in range(n_classes):
        if count := int((labelled.classes == number).sum()):
            trust = count / (count + HALF_TRUST)
            thresholds[number] += trust * (
                _keeping(found.scores[found.classes == number], count) - common
            )
    return thresholds


def _keeping(scores: np.ndarray, count: int) -> float:
    """The threshold midway between the `count`-th best score and the next."""
    ranked = np.r_[np.sort(scores)[::-1], np.zeros(count + 1)]
    return float(np.clip(ranked[count - 1 : count + 1].mean(), LOWEST, HIGHEST))
