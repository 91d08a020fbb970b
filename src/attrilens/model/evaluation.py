"""A model measured on a labelled table."""

from functools import partial

import numpy as np

from attrilens.core.targets import labelled_rows
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.features import Features
from attrilens.dataset.schema import Names
from attrilens.errors import InputError, listing
from attrilens.model.descriptions import class_signatures
from attrilens.model.inputs import trained_on
from attrilens.model.job import Job
from attrilens.model.predictions import answered, guess_notes, predict
from attrilens.model.where import evidence
from attrilens.report.evaluation import Evaluation
from attrilens.report.results import Results
from attrilens.scoring.metrics import ScoredRows, measure, with_numbers
from attrilens.scoring.selective import selective
from attrilens.storage.contents import ModelContents

USUAL_SURE = 0.95


def evaluate(
    model: ModelContents,
    dataset: Dataset,
    batch: Features,
    classes: Names,
    sure: float | None,
    job: Job,
) -> Evaluation:
    found, notes, candidates = predict(model, batch, classes), [], model.classes.candidates(classes)
    names = zip(model.classes.columns, candidates, strict=True)
    y = dataset.class_places(name if competes else None for name, competes in names)
    if candidates.any() and (strays := (y < 0) & (dataset.y >= 0)).any():
        absent = (dataset.class_names[c] for c in np.unique(dataset.y[strays]))
        notes.append(
            f"Class accuracy leaves out {strays.sum():,} rows whose class is not among the "
            f"candidates: {listing(absent)}."
        )
    Y = dataset.Y
    if model.record.per_class_attributes and np.isnan(Y).all():
        new = (item.signature for item in model.classes.new)
        Y = np.vstack([model.predictor.signatures, *new, np.full(Y.shape[1], np.nan)])[y]
    Y, y = np.where(batch.ok[:, None], Y, np.nan), np.where(batch.ok, y, -1)
    if np.isnan(Y).all() and (y < 0).all():
        raise InputError(
            f"{dataset.name} has no labels for any of the model's attributes or classes."
        )
    if candidates.sum() == 1 and (y >= 0).any():
        notes.append("There is only one class to choose, so there is no class accuracy.")
        y = np.full(len(y), -1)
    groups = np.arange(len(y)) if dataset.groups is None else dataset.groups
    guesses = found.probabilities, found.decided, y, found.classes
    varies = model.predictor.attributes.varies
    trained = len(model.classes.trained) if model.classes.added else None
    rows = ScoredRows(
        model.schema, varies, Y, *guesses, groups, np.ones(len(y)), trained, found.unfamiliar
    )
    rows = with_numbers(rows, Y, model.predictor.numbers.estimates(found.probabilities))
    count = int(rows.labelled.sum())
    if seen := int(trained_on(model, batch.take(rows.labelled)).sum()) if count else 0:
        share = f"{seen:,} of these {count:,}" if seen < count else f"All {count:,}"
        notes.append(
            f"{share} {'labelled ' * (count < len(y))}rows were among the training rows, or are "
            f"near-copies of them, so the figures "
            f"{'flatter the model' if seen < count else 'say nothing of new pictures'}."
        )
    if odd := int((found.unfamiliar & rows.labelled).sum()):
        notes.append(
            f"{odd:,} of these rows are unlike the training pictures. They get no answer from "
            "predict, but are scored here as with --anyway."
        )
    notes += guess_notes(model)
    decisions = labelled_rows(rows.Y, y).any()
    level = sure or (USUAL_SURE if model.predictor.calibration else None)
    shares = selective(rows, answered(model, found, level), level) if level and decisions else None
    job.note(*notes)
    backbone, projection = model.backbone, model.predictor.attributes.projection
    results = Results(
        rows,
        measure(rows),
        dataset.name,
        backbone.name if backbone else f"{model.predictor.width:,} features",
        model.record.method,
        dataset.notes + notes,
        batch.problems,
        batch.carried,
        dataset.lines,
        batch.pictures,
        backbone.levels if backbone else None,
        np.array(model.classes.columns, object),
        class_signatures(model),
        model.record.label_counts(),
        model.predictor.attributes.guessed,
        lambda mask: projection(batch.rows.select(mask & batch.ok).load()),
        shares,
        partial(_evidence, model, batch),
    )
    return Evaluation(results, seen, odd)


def _evidence(model: ModelContents, batch: Features, row: int, columns: list[int]) -> np.ndarray:
    assert batch.pictures is not None
    x = batch.rows.take(np.array([row])).load()[0]
    return evidence(model, batch.pictures[row], columns, x)
