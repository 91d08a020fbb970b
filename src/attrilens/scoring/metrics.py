"""How good some predictions are, attribute by attribute and in all."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.metrics import (
    calibration_error,
    class_accuracy,
    harmonic_mean,
    mean_known,
    quadratic_kappa,
    ranking_scores,
)
from attrilens.core.targets import labelled_rows, yes_or_no
from attrilens.dataset.schema import Schema
from attrilens.scoring.numbers import ScoredNumber

FEWEST_TO_JUDGE = 3
A_NUMBER = "a number"
GENERALISED = "seen_accuracy", "unseen_accuracy", "harmonic_mean"
"""Per-class accuracy on trained and on added classes, with all competing (Xian et al., 2017)."""


@dataclass(frozen=True)
class ScoredRows:
    """Labels beside predictions. A row without any label counts for nothing.

    Attributes
    ----------
    varies : (m,) false for a column that had one value in training.
    Y, P, decided : (n, m) labels with NaN for unknown, probabilities, and what was called present.
    y, predicted : (n,) true and predicted class numbers; -1 in `y` is not scored.
    groups : (n,) rows that share a number are not independent.
    weight : (n,) how many rows each stands for, in a sample.
    seen : how many of the class numbers are of trained classes, if others were added.
    unfamiliar : (n,) the rows for which `predict` withholds these answers, if that is known.
    numbers : by name. Their columns of `Y` are unknown.
    """

    schema: Schema
    varies: np.ndarray
    Y: np.ndarray
    P: np.ndarray
    decided: np.ndarray
    y: np.ndarray
    predicted: np.ndarray
    groups: np.ndarray
    weight: np.ndarray
    seen: int | None = None
    unfamiliar: np.ndarray | None = None
    numbers: dict[str, ScoredNumber] = field(default_factory=dict)

    @cached_property
    def labelled(self) -> np.ndarray:
        numbers = (number.known for number in self.numbers.values())
        return np.asarray(np.any([labelled_rows(self.Y, self.y), *numbers], axis=0))

    @property
    def seen_and_unseen(self) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the rows of trained classes, and of added ones."""
        unseen = self.y >= (self.seen or 0)
        return (self.y >= 0) & ~unseen, unseen

    @cached_property
    def truth(self) -> np.ndarray:
        """`Y` cut to 0 and 1."""
        return yes_or_no(self.Y)


def with_numbers(rows: ScoredRows, Y: np.ndarray, estimates: dict[int, np.ndarray]) -> ScoredRows:
    """`rows` with its numbers scored as such, given their labels in `Y` and their `estimates`."""
    if not estimates:
        return rows
    numbers = {
        rows.schema.numbers[column]: ScoredNumber(Y[:, column], answers.astype(np.float32))
        for column, answers in estimates.items()
    }
    others = rows.Y.copy()
    others[:, list(estimates)] = np.nan
    return replace(rows, Y=others, numbers=numbers)


@dataclass(frozen=True)
class Metrics:
    """Headline figures from 0 to 1 (None where there is nothing to measure), and a table.

    The table has a row for each probability column: ``attribute``, ``known`` and ``positives``
    (counts of labels), ``auc``, ``ap``, ``precision``, ``recall``, ``f1``, ``calibration_error``,
    and ``note``, which says why a row has no figures and is left out of the means. `named`
    has each attribute with one named value: its ``known`` labels, its ``accuracy``, and that of
    always giving the ``commonest`` value. Grades also have their ``mean_error`` and ``kappa``.
    `numbers` has the `ScoredNumber.figures` of each number.
    """

    headline: dict[str, Any]
    attributes: pd.DataFrame
    named: list[dict[str, Any]]
    numbers: list[dict[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        table = self.attributes.astype(object).where(self.attributes.notna(), None)
        lists = {"attributes": table.to_dict("records"), "named": self.named}
        return self.headline | lists | {"numbers": self.numbers}


def measure(rows: ScoredRows, enough: bool = True) -> Metrics:
    """The figures of `rows`. No column has any unless the rows are `enough`."""
    schema, weight, truth, decided = rows.schema, rows.weight, rows.truth, rows.decided
    yes, no = truth == 1, truth == 0
    positives, negatives = yes.sum(0), no.sum(0)
    note = np.select(
        [
            np.isin(np.arange(len(positives)), list(schema.numbers)),
            positives + negatives == 0,
            ~rows.varies,
            np.full(len(positives), not enough),
            positives < FEWEST_TO_JUDGE,
            negatives < FEWEST_TO_JUDGE,
        ],
        [
            A_NUMBER,
            "no labels",
            "one value in training",
            "too few rows",
            "too few positives",
            "too few negatives",
        ],
        "",
    )
    hit, miss, alarm, rest = (
        np.einsum("i,ij->j", weight, cells)
        for cells in (yes & decided, yes & ~decided, no & decided, no & ~decided)
    )
    auc, ap = ranking_scores(truth, rows.P, weight)
    with np.errstate(invalid="ignore"):
        f1, f1_of_no = 2 * hit / (2 * hit + miss + alarm), 2 * rest / (2 * rest + miss + alarm)
        figures = {"auc": auc, "ap": ap, "precision": hit / (hit + alarm)}
        figures |= {"recall": hit / (hit + miss), "f1": f1}
    figures["calibration_error"] = calibration_error(rows.Y, rows.P, weight)
    figures = {name: np.where(note == "", values, np.nan) for name, values in figures.items()}
    macro = [
        mean_known(np.array(a.kind.f1_terms(f1[span], f1_of_no[span])))
        for a, span in zip(schema.attributes, schema.spans, strict=True)
        if (note[span] == "").any()
    ]
    known = rows.y >= 0
    overall = per_class = float("nan")
    if known.any():
        overall, per_class = class_accuracy(rows.y[known], rows.predicted[known], weight[known])
    headline = {
        "mean_auc": mean_known(figures["auc"]),
        "mean_ap": mean_known(figures["ap"]),
        "macro_f1": mean_known(np.array(macro)),
        "calibration_error": mean_known(figures["calibration_error"]),
        "class_accuracy": overall,
        "per_class_accuracy": per_class,
    }
    if rows.seen is not None:
        old, new = (
            class_accuracy(rows.y[part], rows.predicted[part], weight[part])[1]
            if part.any()
            else np.nan
            for part in rows.seen_and_unseen
        )
        headline |= dict(zip(GENERALISED, (old, new, float(harmonic_mean(old, new))), strict=True))
    counts = {"attribute": schema.columns, "known": positives + negatives, "positives": positives}
    return Metrics(
        {"rows": int(rows.labelled.sum())}
        | {name: None if np.isnan(v) else v for name, v in headline.items()},
        pd.DataFrame(counts | figures | {"note": note}),
        list(_named(rows)) if enough else [],
        [
            {"attribute": name} | number.figures(weight)
            for name, number in rows.numbers.items()
            if enough and number.known.any()
        ],
    )


def _named(rows: ScoredRows) -> Iterator[dict[str, Any]]:
    for attribute, span in zip(rows.schema.attributes, rows.schema.spans, strict=True):
        yes = rows.Y[:, span] == 1
        known = yes.any(1)
        if attribute.kind.exclusive and known.any() and rows.varies[span].any():
            share = rows.weight * known / rows.weight[known].sum()
            figures = {
                "attribute": attribute.name,
                "known": int(known.sum()),
                "accuracy": float(share @ (yes & rows.decided[:, span]).any(1)),
                "commonest": float((share @ yes).max()),
            }
            if attribute.kind.ordered:
                true, given = yes.argmax(1), rows.decided[:, span].argmax(1)
                errors = np.abs(attribute.sizes[true] - attribute.sizes[given])
                figures["mean_error"] = float(share @ errors)
                figures["kappa"] = quadratic_kappa(true, given, share)
            yield figures
