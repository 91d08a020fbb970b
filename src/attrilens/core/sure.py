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
# The chance that one cut breaks its promise. It is shared between two runs of tests. One starts
# from the fewest answers that could pass, and one further on, where an early mistake is outweighed.
RISK, LATER_START = 0.1, 0.25


@dataclass(frozen=True)
class TrackRecord:
    """Held-out answers at or above each of some falling levels of `confidence`: how many
    independent `answers` there were, and their `errors`. All are (2 m + 1, CUTS).

    Row j is column j's yeses, and row m + j its noes; the values of one choice share their yeses.
    The last row is the class.
    """

    confidence: np.ndarray
    answers: np.ndarray
    errors: np.ndarray

    def cuts(self, sure: float) -> np.ndarray:
        """The least confidence (2 m + 1,) that keeps the promise; infinite where none does."""
        from scipy.special import betainc

        if not (isinstance(sure, int | float | np.floating) and 0.5 <= sure < 1):
            raise InputError(f"sure is a share from 0.5 to under 1, such as 0.95, not {sure!r}.")
        n, wrong = self.answers.astype(float), self.errors.astype(float)
        passes = (n > wrong) & (betainc(np.maximum(n - wrong, 1e-9), wrong + 1, sure) <= RISK / 2)
        fewest, cuts = math.log(RISK / 2, sure), np.full(len(n), np.inf)
        for start in fewest, np.maximum(fewest, LATER_START * n[:, -1:]):
            tried = n >= start
            kept = tried & np.logical_and.accumulate(passes | ~tried, axis=1)
            cuts = np.minimum(cuts, np.where(kept, self.confidence, np.inf).min(1))
        return cuts


def fit_record(
    P: np.ndarray,
    decided: np.ndarray,
    choices: np.ndarray,
    classes: np.ndarray,
    chance: np.ndarray,
    known: Targets,
) -> TrackRecord:
    """From held-out probabilities and decisions (n, m), and `classes` (n,) with their `chance`."""
    truth, m = yes_or_no(known.Y), P.shape[1]
    confidence = np.where(np.isnan(np.c_[truth, truth]), np.nan, confidences(P, decided))
    right, owners = np.c_[truth == 1, truth == 0], np.arange(2 * m + 1)
    for start, stop in choices:
        chosen = np.arange(len(P)), start + P[:, start:stop].argmax(1)
        own = confidence[chosen], right[chosen]
        confidence[:, start:stop] = confidence[:, m + start : m + stop] = np.nan
        (confidence[:, start], right[:, start]), owners[start:stop] = own, start
    confidence = np.c_[confidence, np.where(known.y >= 0, chance, np.nan)]
    right = np.c_[right, classes == known.y]
    return TrackRecord(
        *(a[owners] for a in _counted(confidence, right, known.groups, known.weight))
    )


def _counted(
    confidence: np.ndarray, right: np.ndarray, groups: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A record's arrays, from each held-out answer's `confidence` (n, k), NaN where there is none,
    and whether it was `right`. The rows of one group count as one answer.
    """
    levels = np.full((confidence.shape[1], CUTS), np.inf)
    answers, errors = np.zeros((2, *levels.shape), np.float32)
    for j, column in enumerate(np.ascontiguousarray(confidence.T)):
        if len(rows := np.flatnonzero(~np.isnan(column))):
            rows = rows[np.argsort(-column[rows], kind="stable")]
            ranked, first = column[rows], np.zeros(len(rows), bool)
            first[np.unique(groups[rows], return_index=True)[1]] = True
            levels[j] = ranked[(np.linspace(0, 1, CUTS) ** 1.5 * (len(rows) - 1)).astype(int)]
            last = np.searchsorted(-ranked, -levels[j], "right") - 1
            rate = (weight[rows] * ~right[rows, j]).cumsum() / weight[rows].cumsum()
            answers[j] = first.cumsum()[last]
            errors[j] = answers[j] * rate[last]
    return levels, answers, errors


def confidences(P: np.ndarray, decided: np.ndarray) -> np.ndarray:
    """The confidence (n, 2 m) of each yes and of each no; NaN for the answer that was not given."""
    return np.c_[np.where(decided, P, np.nan), np.where(decided, np.nan, 1 - P)]
