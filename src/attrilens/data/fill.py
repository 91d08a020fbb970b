"""A copy of a partly labelled table, with the model's answers in its unknown cells."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from attrilens.data import marks
from attrilens.data.attributes import encode
from attrilens.data.cells import OPPOSITES, TICKS, Column, key_of, spellings, text_of
from attrilens.data.labels import Labels, open_labels
from attrilens.data.roles import CLASS_NAMES
from attrilens.data.schema import Attribute, fold
from attrilens.data.table import Source, Table


@dataclass(frozen=True)
class _Answers:
    """The model's texts for some rows of a column, which is new if it has no `position`."""

    name: str
    position: int | None
    rows: np.ndarray
    texts: np.ndarray
    confidence: np.ndarray


def fill_blanks(
    source: Source,
    labels: Labels,
    probabilities: np.ndarray,
    decided: np.ndarray,
    classes: Sequence[str | None] | None = None,
    class_probability: np.ndarray | None = None,
) -> pd.DataFrame:
    """Copy a table and fill its unknown cells, each in its column's own spelling.

    An attribute or class that has no column gets one. Two last columns name each row's
    model-labelled cells and give the least confidence among them.

    Parameters
    ----------
    source : path or DataFrame
    labels : Labels
        `source`, read with the model's schema.
    probabilities : ndarray of shape (n, m)
        NaN in a row whose picture could not be read, which is left as it is.
    decided : ndarray of shape (n, m), bool
    classes : sequence of n names or None, optional
    class_probability : ndarray of shape (n,), optional
    """
    table = open_labels(source)
    places = np.searchsorted(table.lines, labels.lines)
    answers = list(_attribute_answers(table, labels, probabilities, np.asarray(decided, bool)))
    if classes is not None:
        answers.insert(0, _class_answers(table, labels, classes, class_probability))

    frame = _frame(table)
    marked: list[list[str]] = [[] for _ in range(len(table))]
    least = np.full(len(table), np.nan)
    for answer in answers:
        rows = places[answer.rows]
        if answer.position is None:
            _append(frame, answer.name, _filled(pd.Series([""] * len(table)), rows, answer.texts))
        elif len(rows) and answer.position < frame.shape[1]:
            cells = _filled(frame.iloc[:, answer.position], rows, answer.texts)
            frame.isetitem(answer.position, cells)
        entries = {text: marks.mark(answer.name, text) for text in set(answer.texts)}
        for row, text in zip(rows.tolist(), answer.texts, strict=True):
            marked[row].append(entries[text])
        least[rows] = np.fmin(least[rows], answer.confidence)

    texts = np.array([marks.SEPARATOR.join(entries) for entries in marked], object)
    stale = [fold(text_of(name)) in (marks.MARKS, marks.CONFIDENCE) for name in frame.columns]
    for column in table.columns:
        if fold(column.name) == marks.MARKS:  # A row that was not filled again keeps its marks.
            texts = np.where(texts == "", np.array(column.texts, object)[column.codes], texts)
    frame = frame.loc[:, ~np.array(stale)].copy()
    _append(frame, marks.MARKS, texts)
    _append(frame, marks.CONFIDENCE, least.round(4))
    return frame


def _frame(table: Table) -> pd.DataFrame:
    """A copy of the table in which each column keeps its position."""
    if table.frame is None:
        frame = pd.DataFrame({c.position: c.cells[c.codes] for c in table.columns}, dtype=object)
        return frame.set_axis([column.header for column in table.columns], axis=1)
    frame = table.frame.set_axis(table.frame.columns.to_flat_index(), axis=1).copy()
    for column in table.columns[frame.shape[1] :]:
        _append(frame, column.header, column.cells[column.codes])
    return frame.reset_index(drop=True) if frame.shape != table.frame.shape else frame


def _append(frame: pd.DataFrame, name: str, cells: object) -> None:
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        frame.insert(frame.shape[1], name, cells, allow_duplicates=True)  # type: ignore[arg-type]


def _filled(series: pd.Series, rows: np.ndarray, texts: np.ndarray) -> Any:
    """The cells of `series` with `texts` in `rows`, as numbers or booleans if the rest are."""
    cells = series.to_numpy(object, copy=True)
    kind = pd.api.types.infer_dtype(series.dropna())
    try:
        if kind == "boolean":
            cells[rows] = [{"True": True, "False": False, "": None}[text] for text in texts]
        elif kind in ("integer", "floating"):
            cells[rows] = [float(text or "nan") for text in texts]
        else:
            raise ValueError(kind)
        return pd.Series(cells).astype(series.dtype).array
    except (ValueError, KeyError, TypeError):
        cells[rows] = texts
        return cells


def _class_answers(
    table: Table, labels: Labels, classes: Sequence[str | None], probability: np.ndarray | None
) -> _Answers:
    names = np.array([text_of(name) for name in classes], object)
    rows = np.flatnonzero((labels.y < 0) & (names != ""))
    own = {key_of(name): name for name in labels.class_names}
    respelled = {name: own.get(key_of(name), name) for name in set(names[rows])}
    texts = np.array([respelled[name] for name in names[rows]], object)
    confidence = (
        np.full(len(rows), np.nan) if probability is None else np.asarray(probability)[rows]
    )
    if labels.class_origin is not None:
        name = table.columns[labels.class_origin].name
    else:
        used = {fold(c.name) for c in table.columns} | {
            fold(a.name) for a in labels.schema.attributes
        }
        name = next((name for name in CLASS_NAMES if name not in used), "predicted class")
    return _Answers(name, labels.class_origin, rows, texts, confidence)


def _attribute_answers(
    table: Table, labels: Labels, probabilities: np.ndarray, decided: np.ndarray
) -> Iterator[_Answers]:
    parts = []
    for attribute in labels.schema.attributes:
        split = [name for name in attribute.columns if name in labels.origins]
        parts += [part for name in split or [attribute.name] if (part := labels.schema.part(name))]
    own = {
        position: _yes_and_no(table.columns[position], (labels.Y[:, span] == 0).any())
        for attribute, span in parts
        if attribute.kind == "flag" and (position := labels.origins.get(attribute.name)) is not None
    }
    usual = Counter(pair for pair in own.values() if pair and pair[1]).most_common(1)
    for attribute, span in parts:
        position = labels.origins.get(attribute.name)
        column = None if position is None else table.columns[position]
        unknown = np.isnan(labels.Y[:, span.start]) & ~np.isnan(probabilities[:, span.start])
        if column:  # A cell that could not be understood is still the user's.
            strays = encode(table, column, attribute)[1]
            unknown &= ~strays[column.codes[np.searchsorted(table.lines, labels.lines)]]
        rows = np.flatnonzero(unknown)
        p, present = probabilities[rows, span], decided[rows, span]
        confidence = np.where(present, p, 1 - p).min(axis=1)
        if attribute.kind == "flag":
            yes, no = (column and own[column.position]) or (usual[0][0] if usual else ("yes", "no"))
            texts = np.array([no, yes], object)[present[:, 0].astype(int)]
        else:
            texts = _value_texts(attribute, column, present)
        yield _Answers(column.name if column else attribute.name, position, rows, texts, confidence)


def _yes_and_no(column: Column, read_no: bool) -> tuple[str, str] | None:
    """A column's commonest yes and no. The one that it lacks is made to match the other.

    If a no was read from a column without a word for it, its word is a blank.
    """
    if column.numeric and len(column.cells) > 3:
        return "1", "0"
    answers, counts = column.answers, column.counts
    yes, no = (
        column.texts[int(np.argmax(counts * (answers == a)))] if (answers == a).any() else None
        for a in (1, 0)
    )
    if yes and no is None:
        no = "" if key_of(yes) in TICKS or read_no else _like(OPPOSITES, yes, "0")
    if no and yes is None:
        yes = _like({b: a for a, b in reversed(OPPOSITES.items())}, no, "1")
    return None if yes is None or no is None else (yes, no)


def _like(opposites: dict[str, str], word: str, default: str) -> str:
    """The opposite of `word`, in the same letter case."""
    other = opposites.get(key_of(word), default)
    return other.upper() if word.isupper() else other.title() if word.istitle() else other


def _value_texts(attribute: Attribute, column: Column | None, present: np.ndarray) -> np.ndarray:
    counted = column.counted() if column else []
    own = spellings(counted)
    values = np.array([own.get(key_of(value), value) for value in attribute.values], object)
    separator = next((s for s in ("; ", ";", "|") if any(s in text for text, _ in counted)), ", ")
    return np.array([separator.join(values[row]) for row in present], object)
