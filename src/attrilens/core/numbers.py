"""Numbers, such as a weight or a count.

Each is learned as a soft label, its *level* from 0 to 1. Curves that are fitted on held-out rows
turn the predicted level into an estimate and an interval.
"""

from dataclasses import dataclass

import numpy as np

COVERAGE = 0.9
# The log-odds at the ends of the interval.
_EDGE = np.log((1 + COVERAGE) / (1 - COVERAGE))


@dataclass(frozen=True)
class NumberScale:
    """For the q `columns` that hold numbers, some rising `sizes` (q, k) and their `levels`."""

    columns: np.ndarray
    sizes: np.ndarray
    levels: np.ndarray

    def levels_of(self, Y: np.ndarray) -> np.ndarray:
        """Labels (..., m) with each number as its level."""
        return self._mapped(Y, self.sizes, self.levels)

    def sizes_of(self, Y: np.ndarray) -> np.ndarray:
        """The way back from `levels_of`."""
        return self._mapped(Y, self.levels, self.sizes)

    def _mapped(self, Y: np.ndarray, knots: np.ndarray, values: np.ndarray) -> np.ndarray:
        Y = Y.copy() if len(self.columns) else Y
        for column, x, y in zip(self.columns, knots, values, strict=True):
            Y[..., column] = np.interp(Y[..., column], x, y)
        return Y


NO_NUMBERS = NumberScale(np.empty(0, int), np.empty((0, 0)), np.empty((0, 0)))


@dataclass(frozen=True)
class Numbers:
    """What turns predicted levels into numbers.

    Attributes
    ----------
    knots : (q, g) rising predicted levels.
    curves : (q, 3, g) the interval's low end, the estimate and the high end at each. They are NaN
        for a number that had no labels.
    whole : (q,) whether all its labels were whole numbers, as the answers then are.
    """

    scale: NumberScale
    knots: np.ndarray
    curves: np.ndarray
    whole: np.ndarray

    def estimates(self, P: np.ndarray) -> dict[int, np.ndarray]:
        """By column of `P` (n, m), each row's low end, estimate and high end (n, 3)."""
        return {
            column: answers.round() if whole else answers
            for column, whole in zip(self.scale.columns.tolist(), self.whole, strict=True)
            for answers in [self._unrounded(P, column)]
        }

    def chance_from(self, P: np.ndarray, column: int, bound: np.ndarray | float) -> np.ndarray:
        """The probability (n,) that a number is `bound` or more, by a logistic tail on either side
        of its estimate.
        """
        low, estimate, high = self._unrounded(P, column).T
        least = 1e-6 * (1 + np.abs(estimate))
        if self.whole[self._place(column)]:
            bound, least = np.ceil(bound) - 0.5, 0.5 + least
        reach = np.maximum(np.where(bound > estimate, high - estimate, estimate - low), least)
        return np.asarray(1 / (1 + np.exp(np.clip(_EDGE * (bound - estimate) / reach, -60, 60))))

    def _unrounded(self, P: np.ndarray, column: int) -> np.ndarray:
        place = self._place(column)
        curves = self.curves[place]
        return np.column_stack(
            [np.interp(P[:, column], self.knots[place], each) for each in curves]
        )

    def _place(self, column: int) -> int:
        return int(np.searchsorted(self.scale.columns, column))


NO_ESTIMATES = Numbers(NO_NUMBERS, np.empty((0, 0)), np.empty((0, 3, 0)), np.empty(0, bool))
