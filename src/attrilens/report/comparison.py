"""Two sets of predictions on one table: paired differences, and the rows that changed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from attrilens.dataset.schema import Attribute, Schema
from attrilens.dataset.texts import fold
from attrilens.errors import InputError, listing
from attrilens.report.results import FindingResults, Results
from attrilens.scoring.bootstrap import Bootstrap
from attrilens.scoring.detection import mean_average_precisions
from attrilens.scoring.intervals import resample
from attrilens.scoring.metrics import ScoredRows, measure

COLUMNS = ["attribute", "figure", "this", "other", "difference", "low", "high"]
MEAN_ERROR = "mean_error"


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `Evaluation.against` found, on the attributes and rows that both have.

    Attributes
    ----------
    figures : a row for each headline figure, with a blank ``attribute``, and then for each column's
        ``auc``, ``ap`` and ``f1``, and for each number's ``mean_error`` in its own unit. ``low``
        and ``high`` bound the ``difference`` at 95%.
    changed : a row for each labelled cell that the two decide differently, with its ``label``,
        ``this`` answer and the ``other``.
    """

    figures: pd.DataFrame
    changed: pd.DataFrame
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """JSON values, as ``evaluate --against --json`` prints them."""
        figures = self.figures.astype(object).where(self.figures.notna(), None)
        right = {
            own: int((self.changed[own] == self.changed.label).sum()) for own in ("this", "other")
        }
        return {"figures": figures.to_dict("records"), "right_only_in": right, "notes": self.notes}


def compare(this: Results, other: Results) -> Comparison:
    if not (np.array_equal(this.lines, other.lines) and this.table == other.table):
        raise InputError(f"Compare on one table, not on {this.table} and {other.table}.")
    theirs = [_identity(own) for own in other.rows.schema.attributes]
    shared = [own for own in this.rows.schema.attributes if _identity(own) in theirs]
    names = sorted({*this.class_names, *other.class_names}, key=fold)
    a, b = (_on_shared(own, Schema(tuple(shared)), names) for own in (this, other))
    both = {"Y": np.where(np.isnan(b.Y), np.nan, a.Y), "y": np.where(b.y < 0, -1, a.y)}
    a, b = (replace(own, **both, varies=a.varies & b.varies, groups=a.groups) for own in (a, b))  # type: ignore[arg-type]
    finding, finding_notes = _differences_in_finding(this.finding, other.finding)
    if not (a.labelled.any() or finding):
        raise InputError("The two have no labelled attribute or class in common.")
    every = (own.name for results in (this, other) for own in results.rows.schema.attributes)
    apart = dict.fromkeys(
        name for name in every if fold(name) not in {fold(s.name) for s in shared}
    )
    notes = [f"These are not the same in both, and are left out: {listing(apart)}."] * bool(apart)
    changed = pd.concat(_changed(this, a, b, np.array(names, object)))
    changed = changed.sort_values("line", kind="stable", ignore_index=True)
    rows = [*finding, *_differences(a, b), *_differences_of_errors(a, b)]
    return Comparison(pd.DataFrame(rows, columns=COLUMNS), changed, notes + finding_notes)


def _identity(attribute: Attribute) -> tuple[bool, set[str]]:
    return attribute.kind.numeric, set(map(fold, attribute.columns))


def _on_shared(results: Results, schema: Schema, names: list[str]) -> ScoredRows:
    rows, columns = results.rows, [results.rows.schema.find(name) for name in schema.columns]
    numbers = {fold(name): number for number, name in enumerate(names)}
    places = np.array([*(numbers[fold(name)] for name in results.class_names), -1])
    varies, Y, P, decided = (a[..., columns] for a in (rows.varies, rows.Y, rows.P, rows.decided))
    y, predicted = places[rows.y], places[rows.predicted]
    estimated = {
        name: rows.numbers[own]
        for column, name in schema.numbers.items()
        if (own := rows.schema.numbers.get(columns[column])) in rows.numbers
    }
    return ScoredRows(
        schema, varies, Y, P, decided, y, predicted, rows.groups, rows.weight, numbers=estimated
    )


def _differences(a: ScoredRows, b: ScoredRows) -> Iterator[tuple[Any, ...]]:
    ours, theirs = (resample(rows, measure(rows)) for rows in (a, b))

    def paired(this: Any, other: Any, draws: np.ndarray) -> tuple[float, ...]:
        gap = this.value - other.value
        return this.value, other.value, gap, *_interval(gap, draws[~np.isnan(draws)])

    for name, draws in ours.draws.items():
        yield (
            "",
            name,
            *paired(ours.headline[name], theirs.headline[name], draws - theirs.draws[name]),
        )
    for column, one, two in zip(a.schema.columns, ours.columns, theirs.columns, strict=True):
        for name in ("auc", "ap", "f1") if one.resampled else ():
            draws = getattr(one.resampled, name) - getattr(two.resampled, name)
            yield column, name, *paired(one.figures[name], two.figures[name], draws)


def _differences_of_errors(a: ScoredRows, b: ScoredRows) -> Iterator[tuple[Any, ...]]:
    for name, ours in a.numbers.items():
        theirs = b.numbers.get(name)
        if theirs is None or not (known := ours.known & theirs.known).any():
            continue
        bootstrap = Bootstrap(a.groups[known], a.weight[known])
        this, other = (bootstrap.mean(number.errors[known]) for number in (ours, theirs))
        gaps = this - other
        yield name, MEAN_ERROR, this[0], other[0], gaps[0], *_interval(gaps[0], gaps[1:])


def _differences_in_finding(
    this: FindingResults | None, other: FindingResults | None
) -> tuple[list[tuple[Any, ...]], list[str]]:
    """The rows of the two mean average precisions, or a note on why there are none."""
    if not (this and other):
        return [], ["Only one of the two finds objects."] if this or other else []
    a, b = this.objects, other.objects
    names = [[fold(each.class_names[c]) for c in each.labelled.classes] for each in (a, b)]
    if names[0] != names[1] or not np.array_equal(a.pictures, b.pictures):
        return [], ["The two find different classes, so their finding is not compared."]
    ours, theirs = mean_average_precisions(a), mean_average_precisions(b)
    if ours is None or theirs is None:
        return [], []
    rows = []
    for name, one, two in zip(("map50", "map50_95"), ours, theirs, strict=True):
        gaps = one - two
        rows.append(("", name, one[0], two[0], gaps[0], *_interval(gaps[0], gaps[1:])))
    return rows, []


def _interval(difference: float, draws: np.ndarray) -> tuple[float, float]:
    """The middle 95% of the `draws`, both as they are and centred on the `difference`.

    Binned scores shift the draws. But centring alone would lift a difference that rests on one row
    clear of zero.
    """
    if not len(draws):
        return np.nan, np.nan
    low, middle, high = np.quantile(draws, [0.025, 0.5, 0.975])
    shift = difference - middle
    return low + min(shift, 0), high + max(shift, 0)


def _changed(
    results: Results, a: ScoredRows, b: ScoredRows, classes: np.ndarray
) -> Iterator[pd.DataFrame]:
    def differing(name: str, values: np.ndarray, *codes: np.ndarray) -> pd.DataFrame:
        rows = np.flatnonzero((codes[0] >= 0) & (codes[1] != codes[2]))
        said = {
            key: values[own[rows]]
            for key, own in zip(("label", "this", "other"), codes, strict=True)
        }
        return results.carried.iloc[rows].assign(line=results.lines[rows], attribute=name, **said)

    yield differing("class", classes, a.y, a.predicted, b.predicted)
    for attribute, span in zip(a.schema.attributes, a.schema.spans, strict=True):
        cells = a.truth[:, span], a.decided[:, span], b.decided[:, span]
        if attribute.kind.exclusive:
            codes = (np.where((own == 1).any(1), (own == 1).argmax(1), -1) for own in cells)
            yield differing(attribute.name, np.array(attribute.values, object), *codes)
            continue
        for j, column in enumerate(attribute.columns):
            codes = (np.nan_to_num(own[:, j] * 1.0, nan=-1).astype(int) for own in cells)
            yield differing(column, np.array(["no", "yes"], object), *codes)
