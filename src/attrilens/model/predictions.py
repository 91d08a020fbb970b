"""What a model says of a batch, and the table of that."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.new_classes.matching import NewClass
from attrilens.core.predictor import Predictor, softmax
from attrilens.data.schema import Names, fold
from attrilens.errors import listing
from attrilens.model.batch import Batch
from attrilens.storage.contents import ModelContents

OWN_COLUMNS = ("status", "class", "class_probability", "tags")


@dataclass(frozen=True)
class Predictions:
    """A batch's attribute `probabilities` (n, m) and those `decided` present; and each row's class
    (n,), as a column of the scores, with its probability.

    A row that failed has NaN, and a row without a class has -1.
    """

    probabilities: np.ndarray
    decided: np.ndarray
    classes: np.ndarray
    class_probability: np.ndarray


def predict(model: ModelContents, batch: Batch, classes: Names = None) -> Predictions:
    """Describe every row of a batch, and choose its class among `classes`."""
    candidates = model.classes.candidates(classes)
    rows = batch.X.stack(partial(_predict, model.predictor, model.classes.new, candidates))
    P, winners = batch.spread(rows[:, :-2]), batch.spread(rows[:, -2].astype(int), -1)
    return Predictions(P, model.predictor.attributes.decide(P), winners, batch.spread(rows[:, -1]))


def _predict(
    predictor: Predictor, new: list[NewClass], candidates: np.ndarray, X: np.ndarray
) -> np.ndarray:
    scores = predictor.predict(X, new, candidates)
    winners, confidence = np.full(len(X), -1), np.full(len(X), np.nan)
    if candidates.any():
        P = softmax(scores.classes)
        winners, confidence = P.argmax(1), P.max(1)
    return np.column_stack([scores.probabilities, winners, confidence]).astype(np.float32)


def prediction_table(model: ModelContents, batch: Batch, found: Predictions) -> pd.DataFrame:
    """A row for each input: what was carried over, `OWN_COLUMNS`, then the attributes."""
    P, decided = found.probabilities, found.decided
    status = np.full(len(batch), "ok", object)
    status[list(batch.problems)] = list(batch.problems.values())
    guessed = zip(model.schema.columns, model.predictor.attributes.guessed, strict=True)
    tags = _joined(
        [f"{name} (guess)" if own else name for name, own in guessed],
        decided & (model.predictor.attributes.least_tag <= P),
    )
    own = status, model.classes.at(found.classes), rounded(found.class_probability), tags

    described: list[tuple[str, Any]] = []
    for attribute, span in zip(model.schema.attributes, model.schema.spans, strict=True):
        if attribute.kind != "flag":
            described.append((attribute.name, _joined(attribute.values, decided[:, span])))
        described += zip(attribute.columns, map(rounded, P[:, span].T), strict=True)
    return with_carried(batch.carried, dict(zip(OWN_COLUMNS, own, strict=True)), described)


def fillable(model: ModelContents) -> np.ndarray:
    """The columns (m,) of the attributes that had labels, and are more than a guess from words."""
    own = model.predictor.attributes
    learned = own.labelled & ~own.guessed
    for span in model.schema.spans:
        learned[span] = learned[span].any()
    return np.asarray(learned)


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
