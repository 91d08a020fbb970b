"""What a model says of a batch, and the table of that."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, fields
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.familiar import Familiar, Reason, allowing_boxes
from attrilens.core.new_classes.matching import NewClass
from attrilens.core.predictor import Predictor, softmax
from attrilens.core.sure import SelectiveCalibration, confidences
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.features import Features
from attrilens.dataset.schema import Names, marked
from attrilens.dataset.texts import fold
from attrilens.errors import InputError, listing
from attrilens.io.tables.editing import EditedTable
from attrilens.io.tables.fill import fill_blanks
from attrilens.io.tables.table import Table
from attrilens.storage.contents import ModelContents

MUCH = 0.2
DIGITS = 5
# What is said of pictures that are unfamiliar for each reason. The first that holds is given.
EXPLANATIONS = {
    Reason.SCENE: (
        "a whole scene, while the model was trained on boxes cut from such scenes",
        "Give a box for each object, or use 'attrilens find' with a model trained with --find.",
    ),
    Reason.UNLIKE: (
        "unlike the training pictures",
        "With another camera or microscope, label some of its pictures and train again.",
    ),
    Reason.COLOUR: (
        "unlike the training pictures in colour or brightness, on which the answers rest",
        "With other lighting or staining, label some such pictures and train again.",
    ),
}
OWN_COLUMNS = ("status", "class", "class_probability", "tags")


@dataclass(frozen=True)
class Predictions:
    """A batch's attribute `probabilities` (n, m) and those `decided` present; and each row's class
    (n,), as a column of the scores, with its probability.

    A row that failed has NaN, and a row without a class has -1. `reasons` (n,) say why a row is
    unfamiliar, if it is.
    """

    probabilities: np.ndarray
    decided: np.ndarray
    classes: np.ndarray
    class_probability: np.ndarray
    reasons: np.ndarray

    @classmethod
    def none(cls, columns: int) -> Predictions:
        """Those of no row, by a model with this many attribute columns."""
        P = np.empty((0, columns), np.float32)
        return cls(P, P > 0, np.empty(0, int), np.empty(0, np.float32), np.empty(0, np.uint8))

    def take(self, rows: np.ndarray) -> Predictions:
        return Predictions(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def unfamiliar(self) -> np.ndarray:
        return np.asarray(self.reasons > 0)


def predict(
    model: ModelContents,
    batch: Features,
    classes: Names = None,
    anyway: bool = False,
    corrections: np.ndarray | None = None,
    proposed: np.ndarray | None = None,
) -> Predictions:
    """Describe every row of a batch, and choose its class among `classes`.

    Naming the classes says what the pictures are, so none is then unfamiliar; nor with `anyway`.
    `corrections` (n, m) are true attributes, or NaN. A row keeps its `proposed` class (n,), as a
    column of the scores, unless an added class wins.
    """
    candidates = model.classes.candidates(classes)
    known = [np.full(len(batch.X), -1) if proposed is None else proposed[batch.ok]]
    if corrections is not None:
        known.append(corrections[batch.ok])
    rows = batch.X.stack(partial(_predict, model.predictor, model.classes.new, candidates), *known)
    P, winners = batch.spread(rows[:, :-3]), batch.spread(rows[:, -3].astype(int), -1)
    chance = batch.spread(rows[:, -2])
    reasons = allowing_boxes(batch.spread(rows[:, -1], 0), batch.boxed)
    if classes is not None or anyway:
        reasons[:] = 0
    decided = decide(model, P, winners, by_rules=corrections is None)
    return Predictions(P, decided, winners, chance, reasons)


def decide(
    model: ModelContents, P: np.ndarray, classes: np.ndarray, by_rules: bool = True
) -> np.ndarray:
    """What rows have (n, m), given their `classes` (n,) as columns of the scores.

    A user's corrections go before the rules that training showed, so those can be left out.
    """
    decided = model.predictor.attributes.decide(P, classes if by_rules else None)
    return np.asarray(decided & model.applicable[classes])


def _predict(
    predictor: Predictor,
    new: list[NewClass],
    candidates: np.ndarray,
    X: np.ndarray,
    proposed: np.ndarray,
    corrections: np.ndarray | None = None,
) -> np.ndarray:
    trained = predictor.score_trained(X, corrections)
    scores = predictor.score_new(trained, new, candidates)
    winners, reasons = predictor.judge(trained, new, scores.classes)
    winners = np.where((proposed >= 0) & (winners < len(predictor.signatures)), proposed, winners)
    confidence = np.full(len(X), np.nan)
    if candidates.any():
        confidence = softmax(scores.classes)[np.arange(len(X)), winners]
    return np.column_stack([scores.probabilities, winners, confidence, reasons]).astype(np.float32)


def estimates_of(model: ModelContents, P: np.ndarray) -> dict[int, np.ndarray]:
    """By column, each number's low end, estimate and high end (n, 3), rounded to be shown."""
    estimates = model.predictor.numbers.estimates(P)
    return {column: significant(answers) for column, answers in estimates.items()}


def with_estimates(
    model: ModelContents, P: np.ndarray, others: np.ndarray | None = None
) -> np.ndarray:
    """`others` (n, m), by default `P` itself, with each number's estimate in its column."""
    answers = (P if others is None else others).astype(float)
    for column, estimates in estimates_of(model, P).items():
        answers[:, column] = estimates[:, 1]
    return answers


def significant(numbers: np.ndarray, digits: int = DIGITS) -> np.ndarray:
    """Numbers rounded to some `digits`, but never before their points."""
    magnitude = np.floor(np.log10(np.fmax(np.abs(numbers), 1e-12)))
    unit = 10.0 ** np.maximum(digits - 1 - magnitude, 0)
    return np.asarray((numbers * unit).round() / unit)


def gathered(parts: list[Predictions], rows: np.ndarray, count: int) -> Predictions:
    """The predictions of `count` rows, of which `parts` hold those at `rows`."""
    arrays = []
    for field in fields(Predictions):
        known = np.concatenate([getattr(part, field.name) for part in parts])
        blank = {"f": np.nan, "i": -1, "u": 0, "b": False}[known.dtype.kind]
        arrays.append(np.full((count, *known.shape[1:]), blank, known.dtype))
        arrays[-1][rows] = known
    return Predictions(*arrays)


def answered(model: ModelContents, found: Predictions, sure: float | None) -> np.ndarray:
    """Which answers (n, m + 1) are given, with the class last: none for an unfamiliar picture, and
    with `sure`, only those that held-out rows show to be that often right.
    """
    P, m = found.probabilities, found.probabilities.shape[1]
    given = ~np.isnan(np.c_[P, found.class_probability]) & ~found.unfamiliar[:, None]
    given[:, :m] &= model.applicable[found.classes]
    if sure is None:
        return given
    cuts, numbers = sure_cuts(model, sure), list(model.schema.numbers)
    estimated = given[:, numbers]  # Their intervals say how sure they are.
    passes = confidences(P, found.decided) >= cuts[:-1]
    given[:, :m] &= passes[:, :m] | passes[:, m:]
    given[:, numbers] = estimated
    for span in model.schema.choices:
        given[:, span] = given[:, span].any(1, keepdims=True)
    # No held-out row was of an added class.
    given[:, m] &= (found.class_probability >= cuts[-1]) & (
        found.classes < len(model.classes.trained)
    )
    return given


def sure_cuts(model: ModelContents, sure: float) -> np.ndarray:
    return _calibration_of(model).cuts(sure)


def _calibration_of(model: ModelContents) -> SelectiveCalibration:
    if model.predictor.calibration is None:
        raise InputError("This model kept no held-out answers to be sure by. Train it again.")
    return model.predictor.calibration


def familiar_of(model: ModelContents) -> Familiar:
    if model.predictor.familiar is None:
        raise InputError("Oddness needs a model that this version trained on 10 pictures or more.")
    return model.predictor.familiar


def main_reason(reasons: int) -> Reason | None:
    return next((reason for reason in EXPLANATIONS if reasons & reason), None)


def unfamiliar_notes(reasons: np.ndarray) -> list[str]:
    """Say why rows get no answer. That a few are simply unlike the others needs no note."""
    counts: Counter[Reason | None] = Counter()
    for combined, count in enumerate(np.bincount(reasons).tolist()):
        counts[main_reason(combined)] += count
    if np.count_nonzero(reasons) <= MUCH * len(reasons):
        counts[Reason.UNLIKE] = 0
    return [
        f"No class or tags for {counts[reason]:,} of {len(reasons):,} pictures: each is {cause}. "
        f"{remedy} To answer anyway, add --anyway, or anyway=True."
        for reason, (cause, remedy) in EXPLANATIONS.items()
        if counts[reason]
    ]


def withheld_notes(model: ModelContents, found: Predictions, sure: float | None) -> list[str]:
    """Say what is unfamiliar, and what has too few labels ever to be sure."""
    notes = unfamiliar_notes(found.reasons)
    if sure is None:
        return notes
    asked = answered(model, found, None)
    asked[:, :-1] &= model.predictor.attributes.labelled
    settled = int(((answered(model, found, sure) >= asked).all(1) & asked.any(1)).sum())
    count = f"{settled:,} of {len(asked):,} pictures ({settled / len(asked):.0%})"
    return [
        *notes,
        f"{count} have all their answers, and need no check.",
        *_never_sure_notes(model, sure),
    ]


def _never_sure_notes(model: ModelContents, sure: float) -> list[str]:
    """Name the attributes that get no answer at this level, and say what would change that."""
    m = len(model.schema.columns)
    rows_of = {"the class": np.array([2 * m])} if model.classes.trained else {}
    for attribute, span in zip(model.schema.attributes, model.schema.spans, strict=True):
        if attribute.kind.numeric:
            continue
        columns = np.arange(span.start, span.stop)
        rows_of[attribute.name] = (
            columns if attribute.kind.exclusive else np.r_[columns, m + columns]
        )
    cuts = sure_cuts(model, sure)
    never = [name for name, rows in rows_of.items() if np.isinf(cuts[rows]).all()]
    if not never:
        return []

    needed = _calibration_of(model).pictures_needed(sure)
    more = {name: needed[rows_of[name]].min() for name in never}
    promise, notes = f"to promise {100 * sure:g}%", []
    if too_few := [
        f"{count:,.0f} more for {name}" for name, count in more.items() if count < np.inf
    ]:
        notes.append(
            f"Too few pictures are labelled {promise}. Label about {listing(too_few)}; or ask for "
            "less. The boxes of one picture count once, as do near-copies and the rows of a group. "
            "Pictures that a model picked do not count."
        )
    if too_wrong := [name for name, count in more.items() if count == np.inf]:
        notes.append(
            f"Held-out answers were wrong too often {promise} for {listing(too_wrong)}. Ask for "
            "less, or improve the model with more labels."
        )
    return notes


def prediction_table(
    model: ModelContents, batch: Features, found: Predictions, sure: float | None = None
) -> pd.DataFrame:
    """A row for each input: what was carried over, `OWN_COLUMNS`, then the attributes."""
    P, given, schema = found.probabilities, answered(model, found, sure), model.schema
    P = np.where(model.applicable[found.classes], P, np.float32("nan"))
    decided, attributes = found.decided & given[:, :-1], model.predictor.attributes
    status = np.where(found.unfamiliar, "unfamiliar", "ok").astype(object)
    status[list(batch.problems)] = list(batch.problems.values())
    names = list(map(marked, schema.columns, attributes.guessed, strict=True))
    classes = model.classes.at(np.where(given[:, -1], found.classes, -1))
    tags = _joined(names, decided & (attributes.least_tag <= P))
    own = dict(
        zip(OWN_COLUMNS, (status, classes, rounded(found.class_probability), tags), strict=True)
    )
    if sure is not None:
        open_ = answered(model, found, None) & ~given
        open_ = np.column_stack([open_[:, -1], *(open_[:, span].any(1) for span in schema.spans)])
        own["unsure"] = _joined(
            ["class", *(attribute.name for attribute in schema.attributes)], open_
        )

    described: list[tuple[str, Any]] = []
    numbers = estimates_of(model, P)
    for attribute, span in zip(schema.attributes, schema.spans, strict=True):
        if attribute.kind.numeric:
            low, estimate, high = np.where(given[:, span], numbers[span.start], np.nan).T
            name = attribute.name
            described += [(name, estimate), (f"{name}_low", low), (f"{name}_high", high)]
            continue
        if attribute.kind.has_values:
            described.append((attribute.name, _joined(attribute.values, decided[:, span])))
        described += zip(attribute.columns, map(rounded, P[:, span].T), strict=True)
    return with_carried(batch.carried, own, described)


def filled(
    model: ModelContents,
    table: Table,
    dataset: Dataset,
    found: Predictions,
    sure: float | None,
    varied: bool = False,
) -> EditedTable:
    """`table` with the answers that are given in its unknown cells. Guesses from words are left
    out, and with `varied`, so are attributes whose labels were all the same.
    """
    given, own = answered(model, found, sure), model.predictor.attributes
    given[:, :-1] &= model.applicable[dataset.class_places(model.classes.columns)]
    learned = (own.varies if varied else own.labelled) & ~own.guessed
    for span in model.schema.spans:  # One cell holds all of an attribute's tags.
        given[:, span] = given[:, span].all(1, keepdims=True) & learned[span].any()
    P = np.where(given[:, :-1], with_estimates(model, found.probabilities), np.nan)
    names = model.classes.at(np.where(given[:, -1], found.classes, -1))
    classes = names if len(model.classes.names) > 0 else None
    return fill_blanks(table, dataset, P, found.decided, classes, found.class_probability)


def guess_notes(model: ModelContents, columns: Collection[str] | None = None) -> list[str]:
    """Say which of the model's `columns` rest on their words alone."""
    names = [name for name in model.record.guessed or () if columns is None or name in columns]
    text = f"These are guesses from their names, as they have too few labels: {listing(names)}."
    return [text] if names else []


def with_carried(
    carried: pd.DataFrame, own: dict[str, Any], attributes: list[tuple[str, Any]] | None = None
) -> pd.DataFrame:
    """Join the input's columns, ours and the attributes'. Ours keep their names in a clash."""
    taken = {fold(name) for name in own}

    def free(name: str, kind: str) -> str:
        while fold(name) in taken:
            name = f"{name} ({kind})"
        taken.add(fold(name))
        return name

    first = {free(str(name), "input"): column.array for name, column in carried.items()}
    taken.add("image")
    last = {free(name, "attribute"): values for name, values in attributes or ()}
    return pd.DataFrame(first | own | last, copy=False)


def rounded(probabilities: np.ndarray) -> np.ndarray:
    """Six decimals: all that float32 holds, in numbers that are short to write."""
    return probabilities.astype(float).round(6)


def _joined(names: list[str] | tuple[str, ...], present: np.ndarray) -> np.ndarray:
    """Each row's names with commas between; each distinct row is joined once."""
    packed = np.ascontiguousarray(np.packbits(np.c_[present, np.ones(len(present), bool)], axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    texts = [", ".join(compress(names, present[row].tobytes())) for row in first]
    return np.array(texts, object)[inverse]
