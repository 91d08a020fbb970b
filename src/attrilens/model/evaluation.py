"""A model measured on a labelled table."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from attrilens.data.labels import Labels
from attrilens.data.schema import Names
from attrilens.errors import InputError, listing
from attrilens.model.batch import Batch
from attrilens.model.job import Job
from attrilens.model.scores import Scores, score
from attrilens.model.state import Outcome, State, class_places


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `Model.evaluate` found. A notebook shows it as the report.

    Attributes
    ----------
    Y : (n, m) the labels that were scored; NaN in the rows that failed.
    y : (n,) each row's true class among ``model.scored_classes``; -1 if it was not scored.
    training_rows : how many of the rows the model was trained on.
    """

    model: State
    labels: Labels
    batch: Batch
    outcome: Outcome
    Y: np.ndarray
    y: np.ndarray
    scores: Scores
    training_rows: int
    notes: list[str]

    @property
    def attributes(self) -> pd.DataFrame:
        """The figures of each attribute."""
        return self.scores.attributes

    def to_dict(self) -> dict[str, Any]:
        """All figures as JSON values, as ``evaluate --json`` prints them."""
        counts = {"failed_rows": len(self.batch.problems), "training_rows": self.training_rows}
        return counts | {"notes": self.notes} | self.scores.to_dict()

    def __getitem__(self, name: str) -> Any:
        return self.to_dict()[name]

    def __repr__(self) -> str:
        figures = {k: round(v, 4) for k, v in self.scores.headline.items() if v is not None}
        return f"Evaluation({', '.join(f'{name}={value}' for name, value in figures.items())})"

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write the report: one HTML file that works offline."""
        from attrilens.report import write_report

        write_report(self, path)

    def _repr_html_(self) -> str:
        from attrilens.report import notebook_html

        return notebook_html(self)


def evaluate(model: State, labels: Labels, batch: Batch, classes: Names, job: Job) -> Evaluation:
    outcome, notes = model.judge(batch, classes), []
    names = zip(model.scored_classes, model.candidates(classes), strict=True)
    y = class_places(labels, (name if competes else None for name, competes in names))
    if model.classes and (strays := (y < 0) & (labels.y >= 0)).any():
        absent = (labels.class_names[c] for c in np.unique(labels.y[strays]))
        notes.append(
            f"Class accuracy leaves out {strays.sum():,} rows whose class is not among the "
            f"candidates: {listing(absent)}."
        )
    Y = labels.Y
    if model.summary["per_class_attributes"] and np.isnan(Y).all():
        new = (item.signature for item in model.added.values())
        Y = np.vstack([model.recogniser.signatures, *new, np.full(Y.shape[1], np.nan)])[y]
    Y, y = np.where(batch.ok[:, None], Y, np.nan), np.where(batch.ok, y, -1)
    if np.isnan(Y).all() and (y < 0).all():
        raise InputError(
            f"{labels.name} has no labels for any of the model's attributes or classes."
        )
    if seen := int(model.trained_on(batch).sum()):
        notes.append(
            f"{seen:,} of these {len(batch):,} rows were among the training rows, so the figures "
            "flatter the model."
        )
    job.note(*notes)
    ok, describer = batch.ok, model.recogniser.describer
    P, winners = outcome.probabilities[ok], outcome.winners[ok]
    scores = score(model.schema, describer, Y[ok], P, y[ok], winners)
    return Evaluation(model, labels, batch, outcome, Y, y, scores, seen, labels.notes + notes)
