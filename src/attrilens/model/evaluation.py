"""A model measured on a labelled table."""

from functools import partial

import numpy as np

from attrilens.core.targets import labelled_rows
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.features import Features
from attrilens.dataset.scenes import Scenes, scenes_of
from attrilens.dataset.schema import Names
from attrilens.errors import InputError
from attrilens.model.descriptions import class_signatures
from attrilens.model.finding import BOX_COLUMNS
from attrilens.model.finding_evaluation import evaluate_finding
from attrilens.model.inputs import trained_on
from attrilens.model.job import Job
from attrilens.model.predictions import answered, guess_notes, predict
from attrilens.model.scored import ONE_CLASS, beside_labels
from attrilens.model.where import evidence
from attrilens.report.evaluation import Evaluation
from attrilens.report.results import Results
from attrilens.scoring.metrics import measure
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
    found = predict(model, batch, classes)
    rows, notes = beside_labels(model, dataset, found, batch.ok, classes)
    measured, finding = rows.labelled.copy(), None
    if model.finder and (scenes := _scenes(dataset, notes)):
        finding, finding_notes = evaluate_finding(model, dataset, scenes, classes, job)
        notes = [note for note in notes if note != ONE_CLASS] + finding_notes
        measured[scenes.rows] = batch.ok[scenes.rows]
    if not (measured.any() or finding or ONE_CLASS in notes):
        raise InputError(
            f"{dataset.name} has no labels for any of the model's attributes or classes."
        )
    count = int(measured.sum())
    if seen := int(trained_on(model, batch.take(measured)).sum()) if count else 0:
        share = f"{seen:,} of these {count:,}" if seen < count else f"All {count:,}"
        notes.append(
            f"{share} {'labelled ' * (count < len(batch))}rows were among the training rows, or "
            "are near-copies of them, so the figures "
            f"{'flatter the model' if seen < count else 'say nothing of new pictures'}."
        )
    if odd := int((found.unfamiliar & rows.labelled).sum()):
        notes.append(
            f"{odd:,} of these rows are unlike the training pictures. They get no answer from "
            "predict, but are scored here as with --anyway."
        )
    notes += guess_notes(model)
    decisions = labelled_rows(rows.Y, rows.y).any()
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
        finding,
    )
    return Evaluation(results, seen, odd)


def _scenes(dataset: Dataset, notes: list[str]) -> Scenes | None:
    """The whole pictures that a finder can be measured on. If there are none, add to `notes`."""
    pictures = dataset.pictures or []
    has_boxes = set(BOX_COLUMNS) <= set(dataset.carried) or any(p.box for p in pictures)
    if has_boxes and pictures and (scenes := scenes_of(dataset)).pictures:
        return scenes
    notes.append("Finding is not measured, since that takes pictures and their objects' boxes.")
    return None


def _evidence(model: ModelContents, batch: Features, row: int, columns: list[int]) -> np.ndarray:
    assert batch.pictures is not None
    x = batch.rows.take(np.array([row])).load()[0]
    return evidence(model, batch.pictures[row], columns, x)
