"""How good the estimates of a number are."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class ScoredNumber:
    """A number's labels (n,), NaN where unknown, and each row's low end, estimate and high end."""

    true: np.ndarray
    answers: np.ndarray

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.true) & ~np.isnan(self.answers[:, 1])

    @property
    def errors(self) -> np.ndarray:
        return np.asarray(np.abs(self.answers[:, 1] - self.true))

    def figures(self, weight: np.ndarray) -> dict[str, Any]:
        """The count of ``known`` labels; the ``mean_error``, and the ``usual_error`` of always
        giving their median; and the intervals' ``coverage`` and mean ``width``, if there are any.
        """
        known = self.known
        true, (low, _, high), weight = self.true[known], self.answers[known].T, weight[known]
        median = weighted_median(true, weight)
        has_intervals = not np.isnan([low, high]).any()
        terms = {
            "mean_error": self.errors[known],
            "usual_error": np.abs(true - median),
            "coverage": (low <= true) & (true <= high) if has_intervals else None,
            "width": high - low if has_intervals else None,
        }
        means = {
            name: None if each is None else float(np.average(each, weights=weight))
            for name, each in terms.items()
        }
        return {"known": len(true)} | means


def weighted_median(values: np.ndarray, weight: np.ndarray) -> float:
    order = np.argsort(values)
    return float(values[order[np.searchsorted(weight[order].cumsum(), weight.sum() / 2)]])
