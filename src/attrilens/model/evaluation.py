"""A model measured on a labelled table."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from attrilens.data.schema import Names
from attrilens.data.tables.labels import Labels
from attrilens.errors import InputError, listing
from attrilens.model.batch import Batch
from attrilens.model.descriptions import class_signatures
from attrilens.model.inputs import trained_on
from attrilens.model.job import Job
from attrilens.model.predictions import MUCH, answered, guess_notes, predict
from attrilens.model.where import evidence
from attrilens.report import notebook_html, write_report
from attrilens.report.results import Results
from attrilens.scoring.intervals import Intervals, resample
from attrilens.scoring.metrics import Metrics, ScoredRows, measure
from attrilens.scoring.selective import selective
from attrilens.storage.contents import ModelContents

USUAL_SURE = 0.95


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `Model.evaluate` found. A notebook shows it as the report.

    Attributes
    ----------
    rows : the labels that were scored, beside the predictions.
    training_rows : how many of the labelled rows the model was trained on, near-copies included.
    unfamiliar_rows : how many are unlike the training pictures. They are scored like the others.
    sure : what `scoring.selective` says of the answers that ``sure`` would give.
    """

    model: ModelContents
    labels: Labels
    batch: Batch
    rows: ScoredRows
    metrics: Metrics
    training_rows: int
    notes: list[str]
    unfamiliar_rows: int
    sure: dict[str, Any] | None

    @property
    def attributes(self) -> pd.DataFrame:
        """The figures of each attribute."""
        return self.metrics.attributes

    @cached_property
    def intervals(self) -> Intervals:
        return resample(self.rows, self.metrics)

    def to_dict(self) -> dict[str, Any]:
        """All figures as JSON values, as ``evaluate --json`` prints them."""
        return self._figures() | {"intervals": self.intervals.to_dict()}

    def __getitem__(self, name: str) -> Any:
        return (self.to_dict() if name == "intervals" else self._figures())[name]

    def __repr__(self) -> str:
        figures = {k: round(v, 4) for k, v in self.metrics.headline.items() if v is not None}
        return f"Evaluation({', '.join(f'{name}={value}' for name, value in figures.items())})"

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write the report: one HTML file that works offline."""
        write_report(self.results(), path)

    def results(self) -> Results:
        """What the report shows, as plain data."""
        model, batch, backbone = self.model, self.batch, self.model.backbone
        projection = model.predictor.attributes.projection
        return Results(
            self.rows,
            self.metrics,
            self.intervals,
            self.labels.name,
            backbone.name if backbone else f"{model.predictor.width:,} features",
            model.record.method,
            self.notes,
            batch.problems,
            batch.carried,
            self.labels.lines,
            batch.pictures,
            backbone.levels if backbone else None,
            np.array(model.classes.columns, object),
            class_signatures(model),
            model.record.label_counts(),
            model.predictor.attributes.guessed,
            lambda mask: projection(batch.X.select(mask[batch.ok]).load()),
            self.sure,
            self._evidence,
        )

    def _evidence(self, row: int, columns: list[int]) -> np.ndarray:
        assert self.batch.pictures is not None
        x = self.batch.X.take(self.batch.ok[:row].sum(keepdims=True)).load()[0]
        return evidence(self.model, self.batch.pictures[row], columns, x)

    def _repr_html_(self) -> str:
        return notebook_html(self.results())

    def _figures(self) -> dict[str, Any]:
        counts = {"failed_rows": len(self.batch.problems), "training_rows": self.training_rows}
        return (
            counts
            | {"unfamiliar_rows": self.unfamiliar_rows, "notes": self.notes, "sure": self.sure}
            | self.metrics.to_dict()
        )


def evaluate(
    model: ModelContents, labels: Labels, batch: Batch, classes: Names, sure: float | None, job: Job
) -> Evaluation:
    found, notes, candidates = predict(model, batch, classes), [], model.classes.candidates(classes)
    names = zip(model.classes.columns, candidates, strict=True)
    y = labels.class_places(name if competes else None for name, competes in names)
    if candidates.any() and (strays := (y < 0) & (labels.y >= 0)).any():
        absent = (labels.class_names[c] for c in np.unique(labels.y[strays]))
        notes.append(
            f"Class accuracy leaves out {strays.sum():,} rows whose class is not among the "
            f"candidates: {listing(absent)}."
        )
    Y = labels.Y
    if model.record.per_class_attributes and np.isnan(Y).all():
        new = (item.signature for item in model.classes.new)
        Y = np.vstack([model.predictor.signatures, *new, np.full(Y.shape[1], np.nan)])[y]
    Y, y = np.where(batch.ok[:, None], Y, np.nan), np.where(batch.ok, y, -1)
    if np.isnan(Y).all() and (y < 0).all():
        raise InputError(
            f"{labels.name} has no labels for any of the model's attributes or classes."
        )
    if candidates.sum() == 1 and (y >= 0).any():
        notes.append("There is only one class to choose, so there is no class accuracy.")
        y = np.full(len(y), -1)
    groups = np.arange(len(y)) if labels.groups is None else labels.groups
    guesses = found.probabilities, found.decided, y, found.classes
    varies = model.predictor.attributes.varies
    trained = len(model.classes.trained) if model.classes.added else None
    rows = ScoredRows(model.schema, varies, Y, *guesses, groups, np.ones(len(y)), trained)
    count = int(rows.labelled.sum())
    if seen := int(trained_on(model, batch.take(rows.labelled)).sum()) if count else 0:
        share = f"{seen:,} of these {count:,}" if seen < count else f"All {count:,}"
        notes.append(
            f"{share} {'labelled ' * (count < len(y))}rows were among the training rows, or are "
            f"near-copies of them, so the figures "
            f"{'flatter the model' if seen < count else 'say nothing of new pictures'}."
        )
    if (odd := int((found.unfamiliar & rows.labelled).sum())) > MUCH * count:
        notes.append(f"{odd:,} of these rows are unlike the training pictures, but are scored too.")
    notes += guess_notes(model)
    level = sure or (USUAL_SURE if model.predictor.record else None)
    shares = selective(rows, answered(model, found, level), level) if level and count else None
    job.note(*notes)
    return Evaluation(
        model, labels, batch, rows, measure(rows), seen, labels.notes + notes, odd, shares
    )
