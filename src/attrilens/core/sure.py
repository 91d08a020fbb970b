"""Cuts on confidence above which answers are right as often as a user asks.

This is Learn then Test (Angelopoulos, Bates, Candes, Jordan and Lei, 2021) on held-out answers:
cuts are tried from the highest down, each with an exact binomial test, until one fails.
"""

import math
from dataclasses import dataclass

import numpy as np

from attrilens.core.targets import Targets, yes_or_no
from attrilens.errors import InputError

CUTS = 100
# The share of the held-out rows that lies above each cut.
SHARES_ABOVE = np.linspace(0, 1, CUTS) ** 1.5
# The chance that one cut breaks its promise. It is shared between runs of tests that start from
# these shares of the rows, so that one cluster of confident mistakes cannot stop them all.
RISK, STARTS = 0.1, (0, 0.25, 0.5)
# Held-out accuracy is extrapolated to this many times the labelled pictures at most.
MOST_GROWTH, BISECTIONS = 10, 16


@dataclass(frozen=True)
class SelectiveCalibration:
    """How often held-out answers were wrong, at or above each of some levels of confidence.

    Row j is column j's yeses, and row m + j its noes; the values of one choice share their yeses.
    The last row is the class.

    Attributes
    ----------
    confidence : (2 m + 1, CUTS) the levels, falling.
    answers, errors : (2 m + 1, CUTS) the independent answers at or above each, and the wrong ones.
    pictures : (2 m + 1,) the independent pictures with a label for each row's column. Model
        format 2 lacks it.
    """

    confidence: np.ndarray
    answers: np.ndarray
    errors: np.ndarray
    pictures: np.ndarray | None = None

    def cuts(self, sure: float) -> np.ndarray:
        """The least confidence (2 m + 1,) that keeps the promise; infinite where none does."""
        check_sure(sure)
        accepted = _accepted(self.answers.astype(float), self.errors, sure, STARTS)
        return np.asarray(np.where(accepted, self.confidence, np.inf).min(1))

    def of_rows(self, rows: np.ndarray) -> SelectiveCalibration:
        return SelectiveCalibration(self.confidence[rows], self.answers[rows], self.errors[rows])

    def share_answered(self, sure: float, growth: float = 1) -> float:
        """The share of all the held-out answers that are at or above the cuts; or that would be,
        were there `growth` times as many, and as often right.
        """
        answers = self.answers.astype(float)
        starts = STARTS if growth == 1 else STARTS[1:]
        accepted = _accepted(answers * growth, self.errors * growth, sure, starts)
        return float((answers * accepted).max(1).sum() / max(answers[:, -1].sum(), 1))

    def pictures_needed(self, sure: float) -> np.ndarray:
        """How many more labelled pictures (2 m + 1,) would give each row a cut, if their answers
        were right as often as the held-out ones. Infinite where those were too often wrong.
        """
        answers, pictures = self.answers.astype(float), self._pictures()
        fewest = fewest_answers(sure)

        def has_cut(more: np.ndarray) -> np.ndarray:
            growth = (1 + more / np.maximum(pictures, 1))[:, None]
            # The few most confident answers say too little to extrapolate from.
            accepted = _accepted(answers * growth, self.errors * growth, sure, STARTS[1:])
            return np.asarray(accepted.any(1))

        low, high = np.zeros(len(pictures)), MOST_GROWTH * np.maximum(pictures, fewest)
        reachable = has_cut(high)
        for _ in range(BISECTIONS):
            middle = np.ceil((low + high) / 2)
            enough = has_cut(middle)
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        needed = np.where(reachable, high, np.inf)
        return np.ceil(np.where(pictures == 0, fewest, needed))

    def _pictures(self) -> np.ndarray:
        if self.pictures is not None:
            return self.pictures.astype(float)
        totals = self.answers[:, -1].astype(float)
        yeses, noes = totals[:-1].reshape(2, -1)
        return np.r_[yeses + noes, yeses + noes, totals[-1]]


def check_sure(sure: float) -> None:
    if not (isinstance(sure, int | float | np.floating) and 0.5 <= sure < 1):
        raise InputError(f"sure is a share from 0.5 to under 1, such as 0.95, not {sure!r}.")


def fewest_answers(sure: float) -> float:
    """How many independent answers, all of them right, it takes to pass the test."""
    return math.log(RISK / len(STARTS), sure)


def _passes(answers: np.ndarray, errors: np.ndarray, sure: float) -> np.ndarray:
    """Where the binomial test rejects an accuracy of `sure` or less."""
    from scipy.special import betainc

    right = answers - errors
    p_value = betainc(np.maximum(right, 1e-9), errors + 1.0, sure)
    return np.asarray((right > 0) & (p_value <= RISK / len(STARTS)))


def _accepted(
    answers: np.ndarray, errors: np.ndarray, sure: float, starts: tuple[float, ...]
) -> np.ndarray:
    """The cuts that a run from any of some `starts` reaches before its first test fails."""
    passes, accepted = _passes(answers, errors, sure), np.zeros(answers.shape, bool)
    for start in starts:
        tried = (answers >= fewest_answers(sure)) & (start <= SHARES_ABOVE)
        accepted |= tried & np.logical_and.accumulate(passes | ~tried, axis=1)
    return accepted


def fit_calibration(
    P: np.ndarray,
    decided: np.ndarray,
    choices: np.ndarray,
    classes: np.ndarray,
    class_probability: np.ndarray,
    targets: Targets,
) -> SelectiveCalibration:
    """Count the errors of held-out probabilities and decisions (n, m), and of `classes` (n,).

    Labels that a model picked are left out: they are no sample of the pictures to come.
    """
    targets = targets.validation_sample()
    truth, m = yes_or_no(targets.Y), P.shape[1]
    labelled = np.c_[~np.isnan(truth), ~np.isnan(truth), targets.y >= 0]
    confidence = np.where(labelled, np.c_[confidences(P, decided), class_probability], np.nan)
    right = np.c_[truth == 1, truth == 0, classes == targets.y]
    owners = np.arange(2 * m + 1)
    for start, stop in choices:
        chosen = np.arange(len(P)), start + decided[:, start:stop].argmax(1)
        chosen_confidence, chosen_right = confidence[chosen], right[chosen]
        confidence[:, start:stop] = confidence[:, m + start : m + stop] = np.nan
        confidence[:, start], right[:, start] = chosen_confidence, chosen_right
        owners[start:stop] = start
    levels, answers, errors = _counted(confidence, right, targets.groups, targets.weight)
    pictures = [len(np.unique(targets.groups[column])) for column in labelled.T]
    return SelectiveCalibration(
        levels[owners], answers[owners], errors[owners], np.array(pictures, np.int32)
    )


def _counted(
    confidence: np.ndarray, right: np.ndarray, groups: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The levels, answers and errors, from each held-out answer's `confidence` (n, k), NaN where
    there is none, and whether it was `right`. The rows of one group count as one answer.
    """
    levels = np.full((confidence.shape[1], CUTS), np.inf)
    answers, errors = np.zeros((2, *levels.shape), np.float32)
    for j, column in enumerate(np.ascontiguousarray(confidence.T)):
        if len(rows := np.flatnonzero(~np.isnan(column))):
            rows = rows[np.argsort(-column[rows], kind="stable")]
            ranked, first = column[rows], np.zeros(len(rows), bool)
            first[np.unique(groups[rows], return_index=True)[1]] = True
            levels[j] = ranked[(SHARES_ABOVE * (len(rows) - 1)).astype(int)]
            last = np.searchsorted(-ranked, -levels[j], "right") - 1
            rate = (weight[rows] * ~right[rows, j]).cumsum() / weight[rows].cumsum()
            # Unequal weights make the answers worth fewer: Kish's effective sample size.
            worth = weight[rows].cumsum() ** 2 / (weight[rows] ** 2).cumsum()
            answers[j] = first.cumsum()[last] * worth[last] / (last + 1)
            errors[j] = answers[j] * rate[last]
    return levels, answers, errors


def confidences(P: np.ndarray, decided: np.ndarray) -> np.ndarray:
    """The confidence (n, 2 m) of each yes and of each no; NaN for the answer that was not given."""
    return np.c_[np.where(decided, P, np.nan), np.where(decided, np.nan, 1 - P)]
