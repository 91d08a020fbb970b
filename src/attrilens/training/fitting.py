"""From labels and their features to a model's contents, with the record of how good it is."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress

import numpy as np

from attrilens.core.attention.join import with_probe
from attrilens.core.blocks.rows import Rows
from attrilens.core.class_rules import class_rules
from attrilens.core.familiar import Familiar
from attrilens.core.familiar_fit import fit_familiar
from attrilens.core.kernel.prior import TeacherScores
from attrilens.core.paper.fit import Selection
from attrilens.core.predictor import Predictor
from attrilens.core.targets import Targets, labelled_rows, yes_or_no
from attrilens.core.training import (
    AttributeFit,
    Classified,
    Settings,
    across_classes,
    classify,
    fit_attributes,
    fit_predictor,
)
from attrilens.dataset.classes import Classes
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.features import Features
from attrilens.dataset.kinds import CHOICE
from attrilens.dataset.overlap import disagreements_among
from attrilens.dataset.schema import Schema
from attrilens.errors import listing
from attrilens.images.backbones.base import Backbone
from attrilens.io.tables.own_columns import CHECKED
from attrilens.model.attention import helpful_attention
from attrilens.model.job import Job
from attrilens.model.targets import targets_of
from attrilens.model.worded import Words
from attrilens.storage.contents import ModelContents
from attrilens.storage.record import Figures, TrainingRecord
from attrilens.training.measuring import (
    FEWEST_GROUPS,
    calibrated_and_measured,
    figures_of,
    scored_rows,
)
from attrilens.training.scenes import scene_features
from attrilens.training.thorough import AttentionProbe

MOST_FINGERPRINTS = 1_000_000


def fit_model(
    dataset: Dataset,
    batch: Features,
    settings: Settings,
    job: Job,
    weight: np.ndarray | None = None,
    per_class: bool = False,
    selection: Selection | None = None,
    words: Words | None = None,
    probe: AttentionProbe | None = None,
    on_measured: Callable[[Classified], None] | None = None,
) -> ModelContents:
    """Fit a whole model. With `per_class`, the rows' attributes are their classes' signatures.

    `on_measured` is given each held-out fit that is measured. The last is the model's.
    """
    if words and labelled_rows(dataset.Y, dataset.y)[batch.ok].sum() < 2:
        dataset = replace(
            dataset, Y=dataset.Y + np.nan, y=np.full(len(dataset.y), -1), validation=None
        )
    schema, (targets, class_names) = dataset.schema, targets_of(dataset, batch, weight, job)
    by_class, backbone = per_class and len(class_names) > 1, batch.backbone
    selection = selection or ("classes" if by_class else "split")
    settings = replace(settings, selection=selection, grades=schema.grade_runs)
    teacher = words.scores(schema, class_names, job) if words else None
    hashes, choices = batch.picture_hashes, schema.choice_runs
    fit = fit_predictor(batch.X, targets, choices, settings, job.progress, hashes, teacher)
    held, used = fit.attributes, (targets.weight > 0) & labelled_rows(targets.Y, targets.y)
    dataset = _without_false_grades(dataset, held.unordered, job)
    schema, predictor = dataset.schema, fit.predictor
    measured: Classified = fit
    if probe:
        measured, backbone = probe.with_heads(fit, job)
        predictor = with_probe(predictor, measured)
    if backbone:
        predictor = replace(predictor, familiar=_familiar(batch, backbone, held, teacher, job))
    repeated, disagreements = disagreements_among(dataset, batch, np.flatnonzero(batch.ok)[used])
    if disagreements:
        job.note(disagreements)
    if held.copies.count > repeated:
        job.note(
            f"{held.copies.count - repeated:,} of the {used.sum():,} rows are copies or "
            "near-copies of another. Each set of them was held out together."
        )
    across = None
    if per_class and len(class_names) >= 4:
        rows, P_across = across_classes(batch.X, held, settings, job.progress)
        across = figures_of(
            scored_rows(schema, held.model, replace(rows, n_classes=0), P_across, rows.y)
        )
    validation = targets.validation_sample()
    if dataset.has_corrections and _can_fit(validation):
        # Corrections are the mistakes of a model that knew these rows. Beside them, a row that is
        # held out would seem far harder than a new picture is.
        refit = fit_attributes(
            batch.X, validation, choices, held.settings, picture_hashes=hashes, teacher=teacher
        )
        measured = classify(refit)
        job.note(
            "The figures leave out the corrections of model-labelled cells, so the model is likely "
            f"better than they say. Put an x under {CHECKED!r} in each row that you have checked."
        )

    def finished(predictor: Predictor, by: Classified) -> tuple[Predictor, Figures]:
        ruled = _with_rules(predictor, schema, targets, settings)
        rows = np.flatnonzero(batch.ok)[by.attributes.rows]
        if on_measured:
            on_measured(by)
        return calibrated_and_measured(
            ruled, by.attributes, by.class_scores, dataset, rows, class_names
        )

    predictor, figures = finished(predictor, measured)
    # Attributes that were lent by classes are for new classes, which a head would not know.
    attention = None if probe or per_class else helpful_attention(fit, batch, job)
    if attention:
        again = attention if measured is fit else helpful_attention(measured, batch, job)
        attended = replace(with_probe(predictor, attention.joined), fallback=predictor)
        predictor, figures = finished(attended, again.joined if again else measured)
        backbone = attention.backbone
    counts = None
    if targets.validation is not None or probe:
        truth = yes_or_no(targets.Y)
        counts = list(zip((truth == 1).sum(0).tolist(), (truth == 0).sum(0).tolist(), strict=True))
    class_rows = np.bincount(targets.y[used] + 1, minlength=len(class_names) + 1)[1:]
    record = TrainingRecord(
        method=settings.method,
        n_components=int(held.n_components),
        per_class_attributes=per_class,
        rows=int(used.sum()),
        failed_rows=len(batch.problems),
        readings=dataset.every_reading,
        columns=dataset.columns,
        validation=figures,
        across_classes=across,
        copies=held.copies.count,
        labels=counts,
        class_rows=dict(zip(class_names, class_rows.tolist(), strict=True)) or None,
        words=len(words.sample.rows) if words else None,
        guessed=list(compress(schema.columns, held.model.guessed)) or None,
        attention_gain=attention.gain.share if attention else None,
    )
    fingerprints = np.unique(batch.fingerprints()[:, used])[:MOST_FINGERPRINTS]
    parts = predictor, record, fingerprints, held.copies.index
    model = ModelContents(schema, Classes(class_names), backbone, *parts)
    if words:
        return words.with_other_classes(model, targets.y, job)
    if unused := np.delete(dataset.class_names, dataset.y[dataset.y >= 0]).tolist():
        job.note(f"These classes have no row yet: {listing(unused)}.")
    return model


def _without_false_grades(dataset: Dataset, unordered: tuple[int, ...], job: Job) -> Dataset:
    """A column that only looked like grades holds named values, such as the codes of kinds."""
    attributes, readings = list(dataset.schema.attributes), dict(dataset.readings)
    for place, (attribute, span) in enumerate(zip(attributes, dataset.schema.spans, strict=True)):
        if span.start in unordered and attribute.blank is None:
            attributes[place] = replace(attribute, kind=CHOICE)
            readings[attribute.name] = f"one of {listing(attribute.values)}"
            job.note(f"Held-out rows show no order in {attribute.name!r}, so it is not grades.")
    if tuple(attributes) == dataset.schema.attributes:
        return dataset
    return replace(dataset, schema=Schema(tuple(attributes)), readings=list(readings.items()))


def _familiar(
    batch: Features, backbone: Backbone, fit: AttributeFit, teacher: TeacherScores | None, job: Job
) -> Familiar | None:
    """Distances say what is unfamiliar only among the features of pictures."""
    X, targets = batch.X.take(fit.rows), fit.targets
    if teacher and len(teacher.X) > len(targets):
        X, targets = (
            Rows.of(teacher.X, layout=X.layout),
            targets[:0].with_unlabelled(len(teacher.X)),
        )
    scenes = scene_features(list(compress(batch.pictures or (), batch.ok)), backbone, job)
    return fit_familiar(X, targets, scenes)


def _can_fit(targets: Targets) -> bool:
    return bool(((targets.weight > 0) & labelled_rows(targets.Y, targets.y)).sum() >= FEWEST_GROUPS)


def _with_rules(
    predictor: Predictor, schema: Schema, targets: Targets, settings: Settings
) -> Predictor:
    """No number is ever a tag; and under the default method, no attribute contradicts its class."""
    thresholds = predictor.attributes.thresholds.copy()
    thresholds[list(schema.numbers)] = 1
    model = replace(predictor.attributes, thresholds=thresholds)
    if settings.method == "auto" and (rules := class_rules(targets)):
        model = replace(model, barred=rules[0], required=rules[1])
    return replace(predictor, attributes=model)
