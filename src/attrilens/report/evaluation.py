"""Predictions measured against labels, as a user gets them."""

import os
from dataclasses import dataclass
from typing import Any

import pandas as pd

from attrilens.report.comparison import Comparison, compare
from attrilens.report.comparison_summary import summarise_comparison
from attrilens.report.page import notebook_html, write_report
from attrilens.report.results import Results
from attrilens.scoring.metrics import ScoredRows


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `Model.evaluate` or `score` found. A notebook shows it as the report.

    Attributes
    ----------
    results : all that the report shows, as plain data.
    training_rows : how many of the labelled rows the model was trained on, near-copies included.
    unfamiliar_rows : how many are unlike the training pictures. They are scored like the others.
    """

    results: Results
    training_rows: int = 0
    unfamiliar_rows: int = 0

    @property
    def rows(self) -> ScoredRows:
        """The labels that were scored, beside the predictions."""
        return self.results.rows

    @property
    def attributes(self) -> pd.DataFrame:
        """The figures of each attribute."""
        return self.results.metrics.attributes

    @property
    def notes(self) -> list[str]:
        return self.results.notes

    def to_dict(self) -> dict[str, Any]:
        """All figures as JSON values, as ``evaluate --json`` prints them."""
        return self._figures() | {"intervals": self.results.intervals.to_dict()}

    def against(self, other: Evaluation) -> Comparison:
        """These figures less those of `other`, which must be of the same table."""
        return compare(self.results, other.results)

    def save_report(
        self,
        path: str | os.PathLike[str],
        comparison: Comparison | None = None,
        names: tuple[str, str] = ("this model", "the other"),
    ) -> None:
        """Write the report: one HTML file that works offline.

        It begins with the `comparison` from `against`, if one is given, under the two `names`.
        """
        summary = summarise_comparison(comparison, names) if comparison else None
        write_report(self.results, path, summary)

    def __getitem__(self, name: str) -> Any:
        return (self.to_dict() if name == "intervals" else self._figures())[name]

    def __repr__(self) -> str:
        headline = self.results.metrics.headline
        if finding := self.results.finding:
            headline = headline | {"map50": finding.figures.map50}
        figures = (f"{name}={round(v, 4)}" for name, v in headline.items() if v is not None)
        return f"Evaluation({', '.join(figures)})"

    def _repr_html_(self) -> str:
        return notebook_html(self.results)

    def _figures(self) -> dict[str, Any]:
        counts = {"failed_rows": len(self.results.problems), "training_rows": self.training_rows}
        counts["unfamiliar_rows"] = self.unfamiliar_rows
        more = {"notes": self.notes, "sure": self.results.sure}
        finding = self.results.finding.to_dict() if self.results.finding else {}
        return counts | more | self.results.metrics.to_dict() | finding
