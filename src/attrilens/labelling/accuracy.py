"""An attribute's accuracy on its validation sample, and the rows that stand for the pictures."""

import math
from dataclasses import dataclass

import numpy as np

from attrilens.scoring.bootstrap import wilson_interval

SMALLEST_SAMPLE = 10


@dataclass(frozen=True)
class Accuracy:
    """The share of right answers with its 95% interval, and that of the `commonest` answer."""

    accuracy: float
    low: float
    high: float
    commonest: float


def accuracy_of(
    truth: np.ndarray, decided: np.ndarray, weights: np.ndarray, groups: np.ndarray
) -> Accuracy:
    """Compare `decided` with `truth` (n, columns). A row is right if all its columns are."""
    weights = weights / weights.sum()
    accuracy = min(float(np.average((decided == truth).all(axis=1), weights=weights)), 1)
    # Kish's effective sample size, with the rows of one group as one.
    group_weights = np.bincount(np.unique(groups, return_inverse=True)[1], weights)
    low, high = wilson_interval(accuracy, 1 / (group_weights**2).sum())
    same_answers = np.unique(truth, axis=0, return_inverse=True)[1].ravel()
    return Accuracy(accuracy, low, high, float(np.bincount(same_answers, weights).max()))


@dataclass(frozen=True)
class ValidationSample:
    """The rows of a learner that measure it, and what they stand for.

    Attributes
    ----------
    mask : over the learner's rows.
    batches, came_with : for each row of the sample, its batch and whether it came with the table.
    drawn_sizes, came_with_sizes : for each batch, how many rows each of its two strata stands for.
    covers_all : whether no batch that matters is without rows in the sample.
    """

    mask: np.ndarray
    batches: np.ndarray
    came_with: np.ndarray
    drawn_sizes: np.ndarray
    came_with_sizes: np.ndarray
    covers_all: bool

    def weights(self, right: np.ndarray) -> np.ndarray:
        """Each row's share of all the pictures, given whether the learner has it `right`.

        A batch's two strata count as one, which narrows the interval, unless they clearly differ.
        """
        weights = np.zeros(len(right))
        for batch in np.unique(self.batches):
            rows = self.batches == batch
            came_with, drawn = rows & self.came_with, rows & ~self.came_with
            if _differ(right[came_with], right[drawn]):
                weights[came_with] = self.came_with_sizes[batch] / came_with.sum()
                weights[drawn] = self.drawn_sizes[batch] / drawn.sum()
            else:
                weights[rows] = (self.came_with_sizes[batch] + self.drawn_sizes[batch]) / rows.sum()
        return np.asarray(weights / weights.sum())


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two samples' shares of successes are over two standard errors apart."""
    if not (len(first) and len(second)):
        return False
    share = np.r_[first, second].mean()
    error = math.sqrt(share * (1 - share) * (1 / len(first) + 1 / len(second)))
    return bool(abs(first.mean() - second.mean()) > 2 * error)
