"""What the report shows of a comparison, as plain data."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from attrilens.io.paths import last_part
from attrilens.report.comparison import MEAN_ERROR, Comparison

MOST_CHANGES = 100
LEAST_SHOWN = 0.0005
"""A smaller difference rounds to 0.0 points. For a number, this is a share of its error."""
_LOWER_IS_BETTER = ("calibration_error", MEAN_ERROR)

type Outcome = Literal["better", "worse", "unclear"]


@dataclass(frozen=True)
class Difference:
    """One figure of the two models. `low` and `high` bound their difference, and may be NaN."""

    name: str
    this: float
    other: float
    low: float
    high: float
    outcome: Outcome

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.low)


@dataclass(frozen=True)
class ComparisonSummary:
    """The `headline` differences, and each of the `attributes`' in average precision, worst first.

    `numbers` are those in mean error.
    `changes` are the first of `n_changes`: a row's name, an attribute, its label and both answers.
    """

    this: str
    other: str
    headline: list[Difference]
    attributes: list[Difference]
    numbers: list[Difference]
    right_only_in: dict[str, int]
    changes: list[tuple[str, ...]]
    n_changes: int
    notes: list[str]


def summarise_comparison(comparison: Comparison, names: tuple[str, str]) -> ComparisonSummary:
    figures = comparison.figures.dropna(subset=["this", "other"]).to_dict("records")
    by_attribute = sorted(
        (row for row in figures if row["figure"] == "ap"), key=lambda row: row["difference"]
    )
    changes = [
        (
            last_part(row["image"]) if "image" in row else f"line {row['line']}",
            *(str(row[key]) for key in ("attribute", "label", "this", "other")),
        )
        for row in comparison.changed.head(MOST_CHANGES).to_dict("records")
    ]
    return ComparisonSummary(
        this=names[0],
        other=names[1],
        headline=[_difference(row["figure"], row) for row in figures if not row["attribute"]],
        attributes=[_difference(row["attribute"], row) for row in by_attribute],
        numbers=[
            _difference(row["attribute"], row) for row in figures if row["figure"] == MEAN_ERROR
        ],
        right_only_in=comparison.to_dict()["right_only_in"],
        changes=changes,
        n_changes=len(comparison.changed),
        notes=comparison.notes,
    )


def outcome_of(row: dict[Any, Any]) -> Outcome:
    """What a row of `Comparison.figures` shows of this model beside the other."""
    if row["low"] is None:
        return "unclear"
    least = LEAST_SHOWN * (row["other"] if row["figure"] == MEAN_ERROR else 1)
    gains, loses = row["low"] > least, row["high"] < -least
    if row["figure"] in _LOWER_IS_BETTER:
        gains, loses = loses, gains
    return "better" if gains else "worse" if loses else "unclear"


def _difference(name: str, row: dict[Any, Any]) -> Difference:
    return Difference(name, row["this"], row["other"], row["low"], row["high"], outcome_of(row))
