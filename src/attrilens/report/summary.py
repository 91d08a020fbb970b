"""All that a report says, as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from attrilens.core.calibration import yes_above
from attrilens.model.evaluation import Evaluation
from attrilens.report import maps, trust
from attrilens.report.bootstrap import Bootstrap, Figure, Resampled, steady_mean
from attrilens.report.examples import Example, examples, last_part, row_name, thumbnails

MOST_FAILURES = 20
COLUMNS_AT_ONCE = 16


@dataclass(frozen=True)
class AttributeSummary:
    """One probability column. `resampled` is None if it has no figures."""

    name: str
    positives: int
    known: int
    figures: dict[str, Figure]
    verdict: str
    reason: str
    resampled: Resampled | None
    examples: dict[str, list[Example]]


@dataclass(frozen=True)
class Summary:
    """A report's content. No path in it reaches past a file's own name.

    Attributes
    ----------
    headline : the figures that could be measured, under the names that `Scores` gives them.
    failures : the name and cause of the first rows that could not be read, of `failed_rows`.
    thumbnails : data URIs, by row.
    """

    table: str
    source: str
    method: str
    rows: int
    groups: int
    classes: int
    notes: list[str]
    failed_rows: int
    failures: list[tuple[str, str]]
    headline: dict[str, Figure]
    attributes: list[AttributeSummary]
    thumbnails: dict[int, str]
    confusion: maps.Grid | None
    mixups: list[maps.Mixup]
    class_map: maps.Grid | None
    latent: maps.Latent | None


def summarise(evaluation: Evaluation) -> Summary:
    model, labels, batch = evaluation.model, evaluation.labels, evaluation.batch
    groups = np.arange(len(batch)) if labels.groups is None else labels.groups
    # Rows that failed have no labels, and join a group that has some.
    groups = np.where(batch.ok, groups, groups[batch.ok.argmax()])
    bootstrap, cut = Bootstrap(groups), yes_above(evaluation.Y)
    attributes = list(_attributes(evaluation, bootstrap, cut))
    shown = [example for a in attributes for kind in a.examples.values() for example in kind]
    table = last_part(labels.name)
    return Summary(
        table,
        last_part(model.backbone.name) if model.backbone else f"{model.width:,} features",
        model.summary["method"],
        len(batch.X),
        bootstrap.groups,
        len(model.classes),
        [note.replace(labels.name, table) for note in evaluation.notes],
        len(batch.problems),
        [
            (row_name(evaluation, row), cause.partition(":")[0])  # The rest may name a path.
            for row, cause in islice(batch.problems.items(), MOST_FAILURES)
        ],
        _headline(evaluation, bootstrap, attributes),
        attributes,
        thumbnails(evaluation, shown),
        *maps.confusion(evaluation),
        maps.class_map(evaluation),
        maps.latent(evaluation, cut),
    )


def _attributes(
    evaluation: Evaluation, bootstrap: Bootstrap, cut: float
) -> Iterator[AttributeSummary]:
    describer, P = evaluation.model.recogniser.describer, evaluation.outcome.probabilities
    for scores, trained, varies, y, p, decided in zip(
        evaluation.attributes.to_dict("records"),
        evaluation.model.summary["validation"]["attributes"],
        describer.varies,
        *map(_columns, (evaluation.Y, P, describer.decide(P))),
        strict=True,
    ):
        rows = np.flatnonzero(~np.isnan(y))
        if len(rows) < len(y):
            y, p, decided = y[rows], p[rows], decided[rows]
        yes = y > cut
        resampled = None if scores["note"] else bootstrap.attribute(rows, y, yes, p, decided)
        figures = {
            name: bootstrap.figure(scores[name], getattr(resampled, name, np.empty(0)))
            for name in ("auc", "ap", "precision", "recall", "f1", "calibration_error")
        }
        yield AttributeSummary(
            scores["attribute"],
            scores["positives"],
            scores["known"],
            figures,
            *trust.judge(figures["auc"], figures["ap"], _sides(scores), _sides(trained), varies),
            resampled,
            examples(evaluation, rows, yes, p, decided) if len(rows) else {},
        )


def _sides(scores: dict[Any, Any]) -> tuple[int, int]:
    return scores["positives"], scores["known"] - scores["positives"]


def _columns(A: np.ndarray) -> Iterator[np.ndarray]:
    """Each column in one piece. Several are copied together, as they share lines of the cache."""
    for start in range(0, A.shape[1], COLUMNS_AT_ONCE):
        yield from np.ascontiguousarray(np.ascontiguousarray(A[:, start:][:, :COLUMNS_AT_ONCE]).T)


def _headline(
    evaluation: Evaluation, bootstrap: Bootstrap, attributes: list[AttributeSummary]
) -> dict[str, Figure]:
    resampled, schema = {}, evaluation.model.schema
    if (evaluation.y >= 0).any():
        both = bootstrap.classes(evaluation.y, evaluation.outcome.winners)
        resampled["class_accuracy"], resampled["per_class_accuracy"] = both
    if judged := [a.resampled for a in attributes if a.resampled]:
        macro = []
        for attribute, span in zip(schema.attributes, schema.spans, strict=True):
            if own := [a.resampled for a in attributes[span] if a.resampled]:
                of_no = [] if attribute.kind == "choice" else [r.f1_of_no for r in own]
                macro.append(steady_mean(np.array([r.f1 for r in own] + of_no)))
        for name, parts in {
            "mean_auc": [r.auc for r in judged],
            "mean_ap": [r.ap for r in judged],
            "macro_f1": macro,
            "calibration_error": [r.calibration_error for r in judged],
        }.items():
            resampled[name] = steady_mean(np.array(parts))
    figures = evaluation.scores.headline
    return {
        k: bootstrap.figure(value, resampled[k]) for k, value in figures.items() if k in resampled
    }
