"""From labels and their features to a model's contents, with the record of how good it is."""

from dataclasses import replace
from itertools import compress

import msgspec
import numpy as np

from attrilens.core.attribute_model import AttributeModel
from attrilens.core.paper.fit import Selection
from attrilens.core.targets import Targets, labelled_rows, yes_or_no
from attrilens.core.training import (
    Settings,
    across_classes,
    classify,
    fit_attributes,
    fit_predictor,
)
from attrilens.data.classes import Classes
from attrilens.data.schema import Schema
from attrilens.data.tables.labels import Labels
from attrilens.data.tables.marks import CHECKED
from attrilens.errors import listing
from attrilens.model.batch import Batch
from attrilens.model.job import Job
from attrilens.model.targets import targets_of
from attrilens.model.worded import Words
from attrilens.scoring.intervals import resample
from attrilens.scoring.metrics import ScoredRows, measure
from attrilens.storage.contents import ModelContents
from attrilens.storage.record import Figures, TrainingRecord

MOST_FINGERPRINTS = 1_000_000
# With fewer independent rows, held-out figures are mostly luck.
FEWEST_GROUPS = 10


def fit_model(
    labels: Labels,
    batch: Batch,
    settings: Settings,
    job: Job,
    weight: np.ndarray | None = None,
    per_class: bool = False,
    selection: Selection | None = None,
    words: Words | None = None,
) -> ModelContents:
    """Fit a whole model. With `per_class`, the rows' attributes are their classes' signatures."""
    if words and labelled_rows(labels.Y, labels.y)[batch.ok].sum() < 2:
        labels = replace(labels, Y=labels.Y + np.nan, y=np.full(len(labels.y), -1), fair=None)
    schema, (targets, class_names) = labels.schema, targets_of(labels, batch, weight, job)
    by_class = per_class and len(class_names) > 1
    settings = replace(settings, selection=selection or ("classes" if by_class else "split"))
    teacher = words.scores(schema, class_names, job) if words else None
    hashes = batch.picture_hashes
    fit = fit_predictor(
        batch.X, targets, schema.choice_runs, settings, job.progress, hashes, teacher
    )
    held, used = fit.attributes, (targets.weight > 0) & labelled_rows(targets.Y, targets.y)
    if held.copies.count:
        job.note(
            f"{held.copies.count:,} of the {used.sum():,} rows are copies or near-copies of "
            "another. Each set of them was held out together."
        )
    across = None
    if per_class and len(class_names) >= 4:
        rows, P = across_classes(batch.X, held, settings, job.progress)
        across = _figures(schema, held.model, replace(rows, n_classes=0), P, rows.y)
    measured, classes, fair = held, fit.classes, targets.fair_only()
    if labels.has_corrections and _can_fit(fair):
        # Corrections are the mistakes of a model that knew these rows. Beside them, a row that is
        # held out would seem far harder than a new picture is.
        measured = fit_attributes(
            batch.X, fair, schema.choice_runs, held.settings, picture_hashes=hashes, teacher=teacher
        )
        classes = classify(measured)[1]
        job.note(
            "The figures leave out the corrections of model-labelled cells, so the model is likely "
            f"better than they say. Put an x under {CHECKED!r} in each row that you have checked."
        )
    counts = None
    if targets.fair is not None:
        truth = yes_or_no(targets.Y)
        counts = list(zip((truth == 1).sum(0).tolist(), (truth == 0).sum(0).tolist(), strict=True))
    record = TrainingRecord(
        method=settings.method,
        n_components=int(held.n_components),
        per_class_attributes=per_class,
        rows=int(used.sum()),
        failed_rows=len(batch.problems),
        readings=labels.readings,
        columns=labels.columns,
        validation=_figures(
            schema, measured.model, measured.targets, measured.probabilities, classes
        ),
        across_classes=across,
        copies=held.copies.count,
        labels=counts,
        words=len(words.sample.rows) if words else None,
        guessed=list(compress(schema.columns, held.model.guessed)) or None,
    )
    fingerprints = np.unique(batch.fingerprints()[:, used])[:MOST_FINGERPRINTS]
    parts = fit.predictor, record, fingerprints, held.copies.index
    model = ModelContents(schema, Classes(class_names), batch.backbone, *parts)
    if words:
        return words.with_other_classes(model, targets.y, job)
    if unused := [
        labels.class_names[c] for c in np.setdiff1d(range(len(labels.class_names)), labels.y)
    ]:
        job.note(f"These classes have no row yet: {listing(unused)}.")
    return model


def _can_fit(targets: Targets) -> bool:
    return bool(((targets.weight > 0) & labelled_rows(targets.Y, targets.y)).sum() >= FEWEST_GROUPS)


def _figures(
    schema: Schema, model: AttributeModel, known: Targets, P: np.ndarray, classes: np.ndarray
) -> Figures:
    """The figures of held-out predictions, on the labels that are a fair sample."""
    known = known.fair_only()
    Y, y = known.Y, known.y if known.n_classes > 1 else np.full(len(known), -1)
    if len(np.unique(known.groups[y >= 0])) < FEWEST_GROUPS:
        y = np.full(len(y), -1)
    guesses = P, model.decide(P), y, classes
    rows = ScoredRows(
        schema, model.varies & ~model.guessed, Y, *guesses, known.groups, known.weight
    )
    enough = len(np.unique(known.groups[rows.labelled])) >= FEWEST_GROUPS
    metrics = measure(rows, enough)
    intervals = {"intervals": resample(rows, metrics).to_dict() if len(Y) else {}}
    return msgspec.convert(metrics.to_dict() | intervals, Figures)
