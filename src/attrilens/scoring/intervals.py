"""The 95% intervals of some `Metrics`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from attrilens.core.metrics import harmonic_mean
from attrilens.scoring.bootstrap import Bootstrap, Figure, Resampled, steady_mean
from attrilens.scoring.metrics import GENERALISED, Metrics, ScoredRows

COLUMNS_AT_ONCE = 16
# The cells of `Resampled.decisions` that are right and wrong for each rate.
RATES = {"precision": (3, 1), "recall": (3, 2), "precision_of_no": (0, 2), "recall_of_no": (0, 1)}


@dataclass(frozen=True)
class Column:
    """One probability column's `figures` by name. `resampled` is None if it has none."""

    figures: dict[str, Figure]
    resampled: Resampled | None


@dataclass(frozen=True)
class Intervals:
    """The `headline` figures that could be measured, each column's, and the `groups` resampled.

    `draws` has each headline figure's resamples. Rows with the same labels get the same draws.
    """

    headline: dict[str, Figure]
    columns: list[Column]
    groups: int
    draws: dict[str, np.ndarray]

    def to_dict(self) -> dict[str, list[float]]:
        ends = ((name, f.low, f.high) for name, f in self.headline.items())
        return {
            name: [low, high] for name, low, high in ends if low is not None and high is not None
        }


def resample(rows: ScoredRows, metrics: Metrics) -> Intervals:
    # A row without labels joins a group that has some, so as not to count as one more.
    groups = np.where(rows.labelled, rows.groups, rows.groups[rows.labelled.argmax()])
    bootstrap = Bootstrap(groups, rows.weight)
    columns = list(_columns(rows, metrics, bootstrap))
    resampled, schema, values = {}, rows.schema, metrics.headline
    if measured := [c.resampled for c in columns if c.resampled]:
        macro = []
        for attribute, span in zip(schema.attributes, schema.spans, strict=True):
            if own := [c.resampled for c in columns[span] if c.resampled]:
                terms = attribute.kind.f1_terms([r.f1 for r in own], [r.f1_of_no for r in own])
                macro.append(steady_mean(np.array(terms)))
        resampled = {
            "mean_auc": [r.auc for r in measured],
            "mean_ap": [r.ap for r in measured],
            "macro_f1": macro,
            "calibration_error": [r.calibration_error for r in measured],
        }
    kept = {name: steady_mean(np.array(each)) for name, each in resampled.items()}
    headline = {name: bootstrap.figure(values[name], draws) for name, draws in kept.items()}
    if count := int((rows.y >= 0).sum()):
        both = bootstrap.classes(rows.y, rows.predicted)
        for name, draws in zip(("class_accuracy", "per_class_accuracy"), both, strict=True):
            headline[name], kept[name] = bootstrap.share(values[name], draws, count), draws
    if rows.seen is not None:
        parts = [np.where(part, rows.y, -1) for part in rows.seen_and_unseen]
        old, new = (
            bootstrap.classes(y, rows.predicted)[1] if y.max() >= 0 else None for y in parts
        )
        mean = None if old is None or new is None else harmonic_mean(old, new)
        sizes = [int((y >= 0).sum()) for y in parts]
        for name, part, size in zip(GENERALISED, (old, new, mean), (*sizes, count), strict=True):
            if part is not None:
                headline[name] = bootstrap.share(values[name], part, size)
    return Intervals(headline, columns, bootstrap.groups, kept)


def by_column(*arrays: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """For each column, the rows in which the first array is known, and every array's cells there.

    Several columns are copied together, as they share lines of the cache.
    """
    for start in range(0, arrays[0].shape[1], COLUMNS_AT_ONCE):
        runs = (np.ascontiguousarray(A[:, start : start + COLUMNS_AT_ONCE]) for A in arrays)
        for cells in zip(*(np.ascontiguousarray(run.T) for run in runs), strict=True):
            known = np.flatnonzero(~np.isnan(cells[0]))
            yield known, *(c if len(known) == len(c) else c[known] for c in cells)


def _columns(rows: ScoredRows, metrics: Metrics, bootstrap: Bootstrap) -> Iterator[Column]:
    cells = by_column(rows.Y, rows.truth, rows.P, rows.decided)
    for own, (known, y, truth, p, decided) in zip(
        metrics.attributes.to_dict("records"), cells, strict=True
    ):
        found = None if own["note"] else bootstrap.attribute(known, y, truth == 1, p, decided)
        rarer = min(own["positives"], own["known"] - own["positives"])
        figures = {
            name: bootstrap.figure(own[name], getattr(found, name, np.empty(0)), rarer)
            for name in ("auc", "ap", "f1", "calibration_error")
        }
        for name, (right, wrong) in RATES.items():
            figures[name] = Figure()
            if found:
                counts = found.decisions[:, right] + found.decisions[:, wrong]
                with np.errstate(invalid="ignore"):
                    rate = found.decisions[:, right] / counts
                figures[name] = bootstrap.share(rate[0], rate[1:], counts[0])
        yield Column(figures, found)
