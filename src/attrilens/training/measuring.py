"""What held-out predictions show: a model's figures, its cuts and its intervals."""

from dataclasses import replace

import msgspec
import numpy as np

from attrilens.core.attribute_model import AttributeModel
from attrilens.core.numbers_fit import fit_numbers
from attrilens.core.predictor import Predictor, softmax
from attrilens.core.recall import fit_recall
from attrilens.core.sure import fit_calibration
from attrilens.core.targets import Targets
from attrilens.core.training import AttributeFit, held_out_classes
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.schema import Schema
from attrilens.model.targets import number_scale
from attrilens.scoring.intervals import resample
from attrilens.scoring.metrics import ScoredRows, measure, with_numbers
from attrilens.storage.record import Figures

# With fewer independent rows, held-out figures are mostly luck.
FEWEST_GROUPS = 10


def calibrated_and_measured(
    predictor: Predictor,
    fit: AttributeFit,
    class_scores: np.ndarray,
    dataset: Dataset,
    rows: np.ndarray,
    class_names: tuple[str, ...],
) -> tuple[Predictor, Figures]:
    """`predictor` with its calibrations, and its figures. The fit held out the dataset's `rows`."""
    model, targets, P = predictor.attributes, fit.targets, fit.probabilities
    classes = held_out_classes(fit, class_scores)
    runs = np.array_split(class_scores, 1 + class_scores.size // 2**22)
    chance = np.concatenate([softmax(p).max(1) for p in runs]) if class_scores.size else 0 * classes
    decider = replace(fit.model, barred=model.barred, required=model.required)
    calibration = fit_calibration(
        P=np.where(model.guessed, np.nan, P),
        decided=decider.decide(P, classes),
        choices=model.choices,
        classes=classes,
        class_probability=chance,
        targets=targets,
    )
    recall = fit_recall(P, model.choices, class_scores, targets)
    predictor = replace(predictor, calibration=calibration, recall=recall)

    scored = scored_rows(dataset.schema, decider, targets, P, classes)
    if dataset.schema.numbers:
        Y = dataset.Y[rows]
        predictor = replace(predictor, numbers=fit_numbers(number_scale(dataset), Y, P, targets))
        sampled = np.where(np.isnan(scored.Y), np.nan, Y)
        scored = with_numbers(scored, sampled, predictor.numbers.estimates(P))
    return predictor, figures_of(scored, class_names)


def scored_rows(
    schema: Schema, model: AttributeModel, known: Targets, P: np.ndarray, classes: np.ndarray
) -> ScoredRows:
    """Held-out predictions beside the labels of the validation sample."""
    known = known.validation_sample()
    y = known.y if known.n_classes > 1 else np.full(len(known), -1)
    if len(np.unique(known.groups[y >= 0])) < FEWEST_GROUPS:
        y = np.full(len(y), -1)
    return ScoredRows(
        schema=schema,
        varies=model.varies & ~model.guessed,
        Y=known.Y,
        P=P,
        decided=model.decide(P, classes),
        y=y,
        predicted=classes,
        groups=known.groups,
        weight=known.weight,
    )


def figures_of(rows: ScoredRows, class_names: tuple[str, ...] = ()) -> Figures:
    enough = len(np.unique(rows.groups[rows.labelled])) >= FEWEST_GROUPS
    metrics = measure(rows, enough)
    intervals = resample(rows, metrics).to_dict() if len(rows.Y) else {}
    known = rows.y >= 0
    y, weight, count = rows.y[known], rows.weight[known], len(class_names)
    sizes, mass = np.bincount(y, minlength=count), np.bincount(y, weight, count)
    found = np.bincount(y, weight * (rows.predicted[known] == y), count)
    classes = [
        {"name": name, "known": int(sizes[c]), "recall": float(found[c] / mass[c])}
        for c, name in enumerate(class_names)
        if sizes[c]
    ]
    more = {"intervals": intervals, "classes": classes or None, "numbers": metrics.numbers or None}
    return msgspec.convert(metrics.to_dict() | more, Figures)
