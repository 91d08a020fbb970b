"""Each number's estimates against its labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from attrilens.dataset.texts import rounded_numeral
from attrilens.report.results import Results

MOST_POINTS = 600


@dataclass(frozen=True)
class NumberPlot:
    """A number's `figures`, the numerals at the `ends` of both axes, and points in a square of side
    100: the x and y of each, whether its interval misses its label, and its tooltip.
    """

    figures: dict[str, Any]
    ends: tuple[str, str]
    logarithmic: bool
    points: list[tuple[float, float, bool, str]]


def number_plots(results: Results) -> list[NumberPlot]:
    return [_plot(results, figures) for figures in results.metrics.numbers]


def _plot(results: Results, figures: dict[str, Any]) -> NumberPlot:
    number = results.rows.numbers[figures["attribute"]]
    rows = np.flatnonzero(number.known)
    rows = rows[:: 1 + len(rows) // MOST_POINTS]
    true, (low, estimate, high) = number.true[rows], number.answers[rows].T
    both = np.array([true, estimate], float)
    logarithmic = bool(both.min() > 0 and both.max() > 10 * np.median(true))
    places = np.log(both) if logarithmic else both
    x, y = (100 * (places - places.min()) / (np.ptp(places) or 1)).round(1).tolist()
    missed = ((true < low) | (true > high)).tolist()
    texts = [
        f"{results.row_name(row)}: {rounded_numeral(label)}, estimated {rounded_numeral(answer)}"
        for row, label, answer in zip(rows.tolist(), true, estimate, strict=True)
    ]
    ends = rounded_numeral(both.min()), rounded_numeral(both.max())
    return NumberPlot(figures, ends, logarithmic, list(zip(x, y, missed, texts, strict=True)))
