"""Cuts that find as large a share of the pictures with something as a user asks.

A cut is an order statistic of the held-out examples' scores, as in Neyman-Pearson classification
(Tong, Feng and Li, 2018): the highest at which an exact binomial test still shows the recall.
"""

import math
from dataclasses import dataclass

import numpy as np

from attrilens.core.sure import CUTS, RISK
from attrilens.core.targets import MANY_CLASSES, Targets, yes_or_no

# The share of the examples that lies under each cut.
SHARES_BELOW = np.linspace(0, 0.75, CUTS) ** 2


@dataclass(frozen=True)
class RecallCalibration:
    """What held-out rows show for some cuts on the `leads` of each column, and then of each class.

    Attributes
    ----------
    cuts : (t, CUTS) rising.
    misses : (t, CUTS) how many of the independent `examples` (t,) lie under each.
    flagged : (t, CUTS) the share of all rows that does not.
    """

    cuts: np.ndarray
    misses: np.ndarray
    flagged: np.ndarray
    examples: np.ndarray

    def cut(self, column: int, recall: float) -> tuple[float, float] | None:
        """The highest cut that keeps the promise, if any does, and the share that it flags."""
        from scipy.special import betainc

        misses = self.misses[column].astype(float)
        found = self.examples[column] - misses
        passes = (found > 0) & (betainc(np.maximum(found, 1e-9), misses + 1, recall) <= RISK)
        if not passes.any():
            return None
        place = np.flatnonzero(passes)[-1]
        return float(self.cuts[column, place]), float(self.flagged[column, place])


def examples_needed(recall: float) -> int:
    """How many independent examples it takes, if the cut misses none."""
    return math.ceil(math.log(RISK, recall))


def leads(scores: np.ndarray) -> np.ndarray:
    """How far each of some rivals' scores (n, k) is ahead of the best of the others."""
    if scores.shape[1] < 2:
        return np.zeros_like(scores)
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T[..., None]
    return np.asarray(scores - np.where(scores == first, second, first))


def fit_recall(
    P: np.ndarray, choices: np.ndarray, class_scores: np.ndarray, targets: Targets
) -> RecallCalibration:
    """From held-out probabilities (n, m) and class scores (n, c). The lead of a yes/no column is
    its probability, and that of a named value is in log-odds.
    """
    targets, scores = targets.validation_sample(), P.copy()
    for start, stop in choices:
        scores[:, start:stop] = leads(np.log(P[:, start:stop]))
    truth = yes_or_no(targets.Y)
    if 1 < targets.n_classes <= MANY_CLASSES:
        scores = np.c_[scores, leads(class_scores)]
        truth = np.c_[truth, targets.matrix()[:, P.shape[1] :]]
    cuts, misses, flagged = np.zeros((3, scores.shape[1], CUTS), np.float32)
    examples = np.zeros(scores.shape[1], np.float32)
    for j, (score, label) in enumerate(zip(scores.T, truth.T, strict=True)):
        if not len(rows := np.flatnonzero(label == 1)):
            continue
        weight, known = targets.weight[rows], ~np.isnan(label)
        # The rows of one group count once, and unequal weights make them worth fewer.
        worth = weight.sum() ** 2 / (weight**2).sum() / len(rows)
        examples[j] = len(np.unique(targets.groups[rows])) * worth
        cuts[j] = np.quantile(score[rows], SHARES_BELOW, method="lower") - 1e-6
        misses[j] = examples[j] * _shares_below(score[rows], weight, cuts[j])
        flagged[j] = 1 - _shares_below(score[known], targets.weight[known], cuts[j])
    return RecallCalibration(cuts, misses, flagged, examples)


def _shares_below(scores: np.ndarray, weight: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    passed = np.bincount(np.searchsorted(cuts, scores), weight, len(cuts) + 1)
    return np.asarray(passed.cumsum()[:-1] / weight.sum())
