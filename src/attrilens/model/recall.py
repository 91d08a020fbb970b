"""A model whose cuts are moved so that it finds as many of something as a user asks."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from attrilens.core.predictor import Predictor
from attrilens.core.recall import RecallCalibration, examples_needed
from attrilens.dataset.texts import fold
from attrilens.errors import InputError
from attrilens.model.job import Job
from attrilens.storage.contents import ModelContents

Recall = Mapping[str, float] | None


def with_recall(model: ModelContents, recall: Recall, job: Job) -> ModelContents:
    """`model` with a cut for each name in `recall`. It says what share each will flag."""
    if not recall:
        return model
    if not isinstance(recall, Mapping):
        raise InputError('Give a recall for each name, as in recall={"defect": 0.98}.')
    if (calibration := model.predictor.recall) is None:
        raise InputError("This model kept no held-out answers to set a recall by. Train it again.")
    predictor, rivalries = model.predictor, set[int]()
    for name, share in recall.items():
        column, rivalry = _column_of(model, name)
        if rivalry in rivalries:
            raise InputError(f"{name!r} excludes another name that has a recall. Ask for one.")
        rivalries.add(rivalry)
        cut, flagged = _cut(calibration, column, name, share)
        predictor = _with_cut(predictor, column, cut)
        job.note(
            f"To find {100 * share:g}% of {name!r}, it flags about {100 * flagged:.3g}% of "
            "pictures like the training pictures. Unfamiliar ones get no answer: check those too."
        )
    return replace(model, predictor=predictor)


def _column_of(model: ModelContents, name: str) -> tuple[int, int]:
    """A name's place among the columns and then the classes, and the first place of its rivals."""
    schema, m = model.schema, len(model.schema.columns)
    known = model.classes.get(name) or model.classes.get(fold(name).removeprefix("class="))
    if schema.get(name) is None and known:
        if known in model.classes.added:
            raise InputError(f"{known!r} is an added class, and has no held-out rows to go by.")
        return m + model.classes.trained.index(known), m
    column = schema.find(name)
    pairs = zip(schema.attributes, schema.spans, strict=True)
    attribute, span = next((a, span) for a, span in pairs if column < span.stop)
    if attribute.kind.numeric or attribute.kind.ordered:
        raise InputError(f"A recall is for a yes/no, a named value or a class, and not {name!r}.")
    return column, span.start if attribute.kind.exclusive else column


def _cut(
    calibration: RecallCalibration, column: int, name: str, share: float
) -> tuple[float, float]:
    if not (isinstance(share, int | float | np.floating) and 0.5 <= share < 1):
        raise InputError(f"A recall is a share from 0.5 to under 1, such as 0.98, not {share!r}.")
    if column >= len(calibration.examples):
        raise InputError("A class has a recall only in a model of 2 to 250 classes.")
    if (found := calibration.cut(column, share)) is None:
        had, needed = math.floor(calibration.examples[column]), examples_needed(share)
        raise InputError(
            f"To promise that it finds {100 * share:g}% of {name!r}, the model needs {needed:,} "
            f"examples, and it had {had:,}. Label {max(needed - had, 1):,} more, or ask for less. "
            "The boxes of one picture count once, and pictures that a model picked do not count."
        )
    return found


def _with_cut(predictor: Predictor, column: int, cut: float) -> Predictor:
    """The promise goes before any rule that a class never has the attribute."""
    model, m = predictor.attributes, len(predictor.attributes.rates)
    if column >= m:
        return replace(predictor, class_cut=(column - m, cut))
    run = next((slice(a, b) for a, b in model.choices if a <= column < b), None)
    if run is None:
        run = slice(column, column + 1)
        model = replace(model, thresholds=np.where(np.arange(m) == column, cut, model.thresholds))
    else:
        boosts = np.ones(m) if model.boosts is None else model.boosts.astype(float)
        boosts[run], boosts[column] = 1, np.exp(-cut)
        model = replace(model, boosts=boosts)
    if model.barred is not None and model.required is not None:
        others = np.ones(m, bool)
        others[run] = False
        model = replace(model, barred=model.barred & others, required=model.required & others)
    return replace(predictor, attributes=model)
