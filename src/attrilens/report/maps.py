"""The report's three overviews: the confusion matrix, the class map and the latent space."""

from dataclasses import dataclass

import numpy as np

from attrilens.core.metrics import best_rows
from attrilens.report.results import Results

MOST_CLASSES, MOST_COLUMNS, MOST_MIXUPS = 250, 400, 10
MOST_POINTS, MOST_POINT_CELLS, COLOURS = 1500, 500_000, 25
LEAST_GAP = 0.25
STATES = ("Has it, found", "Has it, missed", "False alarm", "Does not have it", "No label")


@dataclass(frozen=True)
class Grid:
    """`shares` (rows, columns) from 0 to 1 or NaN, and any `counts` behind them."""

    rows: list[str]
    columns: list[str]
    shares: np.ndarray
    counts: np.ndarray | None = None
    note: str = ""


@dataclass(frozen=True)
class Mixup:
    """`apart` are those of the `_probability_columns` in which the two classes differ most."""

    true: str
    predicted: str
    count: int
    share: float
    apart: list[int]


@dataclass(frozen=True)
class Colouring:
    """A character for each point: its place in `legend`, counted from ``0``."""

    name: str
    kind: str
    legend: tuple[str, ...]
    digits: str


@dataclass(frozen=True)
class Latent:
    """Sampled rows on the latent space's two main axes, which hold `share` of its variance."""

    points: np.ndarray
    names: list[str]
    share: float
    colourings: list[Colouring]


def confusion(results: Results) -> tuple[Grid | None, list[Mixup]]:
    """The true classes against the predicted ones, and the commonest mistakes."""
    if not (known := results.rows.y >= 0).any():
        return None, []
    names, size = results.class_names, len(results.class_names)
    y, winners = results.rows.y[known], results.rows.predicted[known]
    support = np.bincount(y, minlength=size)
    cells, counts = np.unique(y * size + winners, return_counts=True)
    true, predicted = np.divmod(cells, size)
    worst = best_rows(np.where(true == predicted, np.nan, counts), MOST_MIXUPS)
    parts = names[true], names[predicted], counts, counts / support[true]
    pairs = zip(*(part[worst] for part in parts), strict=True)
    mixups = [Mixup(a, b, count, share, _apart(results, a, b)) for a, b, count, share in pairs]

    seen = np.union1d(true, predicted)
    kept = np.sort(seen[best_rows(support[seen], MOST_CLASSES)])
    inside = np.isin(true, kept) & np.isin(predicted, kept)
    matrix = np.zeros((len(kept), len(kept)), int)
    matrix[*np.searchsorted(kept, [true[inside], predicted[inside]])] = counts[inside]
    rows = support[kept] > 0
    shares = matrix[rows] / support[kept[rows], None]
    note = _cut(len(kept), len(seen), "classes", "commonest")
    return Grid([*names[kept[rows]]], [*names[kept]], shares, matrix[rows], note), mixups


def _apart(results: Results, one: str, other: str) -> list[int]:
    if not {one, other} <= results.signatures.keys():
        return []
    gaps = np.nan_to_num(np.abs(results.signatures[one] - results.signatures[other]))
    gaps = gaps[_probability_columns(results)[0]]
    return [j for j in best_rows(gaps, 3).tolist() if gaps[j] >= LEAST_GAP]


def class_map(results: Results) -> Grid | None:
    """What the model expects of each class."""
    signatures, (kept, attributes) = results.signatures, _probability_columns(results)
    if not signatures or not attributes:
        return None
    rows, columns = list(signatures)[:MOST_CLASSES], attributes[:MOST_COLUMNS]
    shares = np.array([signatures[name][kept[:MOST_COLUMNS]] for name in rows], float)
    note = _cut(len(rows), len(signatures), "classes", "first")
    note += _cut(len(columns), len(attributes), "attributes", "first")
    return Grid(rows, columns, shares, note=note)


def latent(results: Results) -> Latent | None:
    """A sample of the rows in the latent space."""
    (kept, attributes), total = _probability_columns(results), len(results.lines)
    if len(read := np.setdiff1d(np.arange(total), list(results.problems))) < 3:
        return None
    count = min(len(read), MOST_POINTS, max(200, MOST_POINT_CELLS // max(len(attributes), 1)))
    rows = np.sort(np.random.default_rng(0).choice(read, count, replace=False))
    Z = results.latent(np.isin(np.arange(total), rows))
    U, lengths, _ = np.linalg.svd(Z - Z.mean(0), full_matrices=False)
    points = np.pad(U[:, :2] * lengths[:2], [(0, 0), (0, 2)])[:, :2]
    share = float((lengths[:2] ** 2).sum() / max((lengths**2).sum(), 1e-30))

    Y, decided = results.rows.truth[rows][:, kept], results.rows.decided[rows][:, kept]
    yes = Y == 1
    states = np.select([np.isnan(Y), yes & decided, yes, decided], [4, 0, 1, 2], 3)
    colourings = [
        Colouring(name, "state", STATES, _digits(column))
        for name, column in zip(attributes, states.T, strict=True)
    ]
    if results.signatures:
        colourings.append(_by_class(results, rows))
    return Latent(points, [results.row_name(row) for row in rows], share, colourings)


def _probability_columns(results: Results) -> tuple[list[int], list[str]]:
    """The places and names of the columns that are not numbers."""
    schema = results.rows.schema
    places = [j for j in range(len(schema.columns)) if j not in schema.numbers]
    return places, [schema.columns[j] for j in places]


def _by_class(results: Results, rows: np.ndarray) -> Colouring:
    labelled = (results.rows.y >= 0).any()
    y = (results.rows.y if labelled else results.rows.predicted)[rows]
    classes, counts = np.unique(y[y >= 0], return_counts=True)
    classes = classes[best_rows(counts, COLOURS - 1)]
    places = np.full(len(results.class_names) + 1, COLOURS - 1)
    places[classes] = range(len(classes))
    legend = [*results.class_names[classes], *[""] * COLOURS][: COLOURS - 1]
    name = "Class" if labelled else "Predicted class"
    return Colouring(name, "class", (*legend, "Other"), _digits(places[y]))


def _digits(codes: np.ndarray) -> str:
    return (codes + ord("0")).astype(np.uint8).tobytes().decode()


def _cut(shown: int, total: int, what: str, which: str) -> str:
    return f"It shows the {which} {shown:,} of {total:,} {what}. " if shown < total else ""
