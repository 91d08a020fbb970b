"""How good some predictions are, attribute by attribute and in all."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.calibration import yes_or_no
from attrilens.core.describer import Describer
from attrilens.core.metrics import calibration_error, class_accuracy, mean_known, ranking_scores
from attrilens.data.schema import Schema

FEWEST_TO_JUDGE = 3


@dataclass(frozen=True)
class Scores:
    """Headline figures from 0 to 1 (None where there is nothing to measure), and a table.

    The table has a row for each probability column: ``attribute``, ``known`` and ``positives``
    (counts of labels), ``auc``, ``ap``, ``precision``, ``recall``, ``f1``, ``calibration_error``,
    and ``note``, which says why a row has no figures and is left out of the means.
    """

    headline: dict[str, Any]
    attributes: pd.DataFrame

    def to_dict(self) -> dict[str, Any]:
        table = self.attributes.astype(object).where(self.attributes.notna(), None)
        return self.headline | {"attributes": table.to_dict("records")}


def score(
    schema: Schema,
    describer: Describer,
    Y: np.ndarray,
    P: np.ndarray,
    classes: np.ndarray,
    predicted: np.ndarray,
    weight: np.ndarray | None = None,
) -> Scores:
    """Score probabilities `P` against labels `Y`, and class numbers against `classes` (-1: none).

    A row of a sample stands for `weight` rows.
    """
    weight = np.ones(len(Y)) if weight is None else weight
    truth, decided = yes_or_no(Y), describer.decide(P)
    yes, no = truth == 1, truth == 0
    positives, negatives = yes.sum(0), no.sum(0)
    note = np.select(
        [
            positives + negatives == 0,
            ~describer.varies,
            positives < FEWEST_TO_JUDGE,
            negatives < FEWEST_TO_JUDGE,
        ],
        ["no labels", "one value in training", "too few positives", "too few negatives"],
        "",
    )
    hit, miss, alarm, rest = (
        np.einsum("i,ij->j", weight, cells)
        for cells in (yes & decided, yes & ~decided, no & decided, no & ~decided)
    )
    auc, ap = ranking_scores(truth, P, weight)
    with np.errstate(invalid="ignore"):
        f1, f1_of_no = 2 * hit / (2 * hit + miss + alarm), 2 * rest / (2 * rest + miss + alarm)
        figures = {"auc": auc, "ap": ap, "precision": hit / (hit + alarm)}
        figures |= {"recall": hit / (hit + miss), "f1": f1}
    figures["calibration_error"] = calibration_error(Y, P, weight)
    figures = {name: np.where(note == "", values, np.nan) for name, values in figures.items()}
    macro = [
        mean_known(f1[span] if a.kind == "choice" else np.r_[f1[span], f1_of_no[span]])
        for a, span in zip(schema.attributes, schema.spans, strict=True)
        if (note[span] == "").any()
    ]
    known = classes >= 0
    overall = per_class = float("nan")
    if known.any():
        overall, per_class = class_accuracy(classes[known], predicted[known], weight[known])
    headline = {
        "mean_auc": mean_known(figures["auc"]),
        "mean_ap": mean_known(figures["ap"]),
        "macro_f1": mean_known(np.array(macro)),
        "calibration_error": mean_known(figures["calibration_error"]),
        "class_accuracy": overall,
        "per_class_accuracy": per_class,
    }
    counts = {"attribute": schema.columns, "known": positives + negatives, "positives": positives}
    return Scores(
        {"rows": len(Y)} | {name: None if np.isnan(v) else v for name, v in headline.items()},
        pd.DataFrame(counts | figures | {"note": note}),
    )
