"""The answers as a table of who said what."""

from dataclasses import dataclass
from itertools import compress
from types import EllipsisType
from typing import Any, Literal

import numpy as np
import pandas as pd

from attrilens.dataset.definition import Answer, Definition
from attrilens.dataset.events import Provenance
from attrilens.dataset.kinds import Value
from attrilens.dataset.record import Record
from attrilens.dataset.texts import fold
from attrilens.errors import InputError
from attrilens.labelling.planner import Planner
from attrilens.model.predictions import with_carried
from attrilens.sync.view import View

Source = Literal["person", "model", "any"]
_FLAGS = ["guess_shown", "validation", "in_table", "disputed"]
COLUMNS = ["attribute", "value", "labeller", "time", "asked", *_FLAGS, "source", "key"]


@dataclass(frozen=True)
class Filter:
    """Which answers to list, as in `Labelling.answers`."""

    value: Any = ...
    labeller: str | None = None
    source: Source = "person"

    def __post_init__(self) -> None:
        if self.source not in ("person", "model", "any"):
            raise InputError(f"The source is 'person', 'model' or 'any', not {self.source!r}.")

    def passes(self, provenance: Provenance) -> bool:
        if self.labeller is not None and fold(self.labeller) != fold(provenance.labeller):
            return False
        return self.source in ("any", _source_of(provenance))


def value_of(definition: Definition, answer: Answer | None) -> Value:
    """An answer as people give it. What was typed and does not fit comes as it is."""
    if answer and answer.text:
        return answer.text
    return definition.attribute.decode(definition.labels([answer]))[0]


def answer_list(
    record: Record,
    view: View,
    definitions: list[Definition],
    wanted: Filter,
    planner: Planner | None = None,
) -> pd.DataFrame:
    """A row for each answer. With a `planner`, the model's guess and doubt are beside it."""
    if wanted.value is not ... and len(definitions) != 1:
        raise InputError("To list the answers with one value, name its attribute too.")
    parts = [pd.DataFrame(columns=[*COLUMNS, *(["guess", "doubt"] if planner else [])])]
    parts += [_answers(record, view, each, wanted, planner) for each in definitions]
    answers = pd.concat(parts).astype(dict.fromkeys(_FLAGS, bool) | {"time": float})
    answers["time"] = pd.to_datetime(answers["time"], unit="s", utc=True)
    return _beside_pictures(record, view, answers.astype({"doubt": float}) if planner else answers)


def disagreement_list(record: Record, view: View, definitions: list[Definition]) -> pd.DataFrame:
    """A row for each cell in dispute: the ``value`` that leads, and everybody's ``votes``."""
    listed, rows = [], []
    for definition in definitions:
        standing, ballots = record.standing(definition.id), record.ballots[definition.id]
        items = disputed_items(record, view, definition)
        rows += view.rows_of(items).tolist()
        for item, answer in zip(items.tolist(), standing[items].listed(), strict=True):
            ballot = ballots.of(item).items()
            votes = [(who.labeller, value_of(definition, vote)) for who, vote in ballot]
            key = record.items[item].key
            listed.append((definition.name, value_of(definition, answer), votes, key))
    columns = ["attribute", "value", "votes", "key"]
    return _beside_pictures(record, view, pd.DataFrame(listed, rows, columns, object))


def disputed_items(record: Record, view: View, definition: Definition) -> np.ndarray:
    """The items in dispute that still have a row."""
    items = record.poll(definition.id).disputed(record.standing(definition.id))
    return np.asarray(items[view.rows_of(items) >= 0])


def _answers(
    record: Record, view: View, definition: Definition, wanted: Filter, planner: Planner | None
) -> pd.DataFrame:
    items, provenances, answers, in_table = _everything_said(record, view, definition)
    places, distinct = pd.factorize(np.fromiter(answers, object, len(answers)))
    Y = definition.labels(list(distinct))
    passing = {provenance: wanted.passes(provenance) for provenance in set(provenances)}
    kept = np.array([passing[provenance] for provenance in provenances], bool)
    kept &= _giving(definition, Y, wanted.value)[places]
    items, places, in_table = items[kept], places[kept], in_table[kept]
    provenances = [provenances[place] for place in np.flatnonzero(kept).tolist()]
    values, rows = [value_of(definition, answer) for answer in distinct], view.rows_of(items)
    columns = {
        "attribute": definition.name,
        "value": [values[place] for place in places.tolist()],
        "labeller": [each.labeller for each in provenances],
        "time": [each.time for each in provenances],
        "asked": [each.asked for each in provenances],
        "guess_shown": [each.guess_shown for each in provenances],
        "validation": record.validation_sample(definition.id)[items] & in_table,
        "in_table": in_table,
        "disputed": np.isin(items, disputed_items(record, view, definition)),
        "source": list(map(_source_of, provenances)),
        "key": [record.items[item].key for item in items.tolist()],
    }
    if planner:
        scores = np.full((len(rows), Y.shape[1]), np.nan)
        usable = planner.usable[rows]
        if usable.any() and (held_out := planner.held_out(definition, rows[usable])) is not None:
            scores[usable] = held_out
        columns["guess"] = definition.attribute.decode(scores)
        columns["doubt"] = _doubt(definition, Y, places, scores)
    return pd.DataFrame(columns, index=rows, dtype=object).sort_index(kind="stable")


def _everything_said(
    record: Record, view: View, definition: Definition
) -> tuple[np.ndarray, list[Provenance], list[Answer | None], np.ndarray]:
    """The table's answers and then the other votes: each one's item, provenance and answer, and
    whether it is the table's.
    """
    standing, poll = record.standing(definition.id), record.poll(definition.id)
    items = view.items[standing.codes[view.items] > 0]
    outvoted = poll.outvoted(standing)
    others = list(compress(outvoted, view.rows_of([vote.item for vote in outvoted]) >= 0))
    return (
        np.r_[items, [vote.item for vote in others]].astype(int),
        standing[items].listed_provenances() + [vote.provenance for vote in others],
        standing[items].listed() + [vote.answer for vote in others],
        np.arange(len(items) + len(others)) < len(items),
    )


def _giving(definition: Definition, Y: np.ndarray, value: Value | EllipsisType) -> np.ndarray:
    """Which labels give a value. Beside a tag there may be others."""
    if value is ...:
        return np.ones(len(Y), bool)
    (labels,), unknown = definition.attribute.encode([value]), np.isnan(Y).all(axis=1)
    if np.isnan(labels).all():
        return np.asarray(unknown)
    kind = definition.attribute.kind
    matching = kind.decide(Y) == labels.astype(Y.dtype)
    if definition.kind == "tags" and labels.any():
        matching = matching[:, labels > 0]
    return np.asarray(matching.all(axis=1) & ~unknown)


def _doubt(
    definition: Definition, Y: np.ndarray, places: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """From 0 to 1, how far `scores` are from the labels at some `places` of `Y`. Above a half, the
    model would have answered otherwise, or a number that is a standard deviation away.
    """
    labels = Y[places]
    if not labels.size:
        return np.full(len(labels), np.nan)
    if definition.kind == "number":
        known, apart = Y[~np.isnan(Y)], np.abs(scores - labels)[:, 0]
        return np.asarray(apart / (apart + (known.std(dtype=float) if len(known) else 0) + 1e-30))
    if definition.attribute.kind.exclusive:
        given = np.nan_to_num(labels) > 0.5
        lead = (scores * labels).sum(axis=1) - np.where(given, 0, scores).max(axis=1)
        return np.asarray(((1 - lead) / 2).clip(0, 1))
    return np.asarray(np.fmax.reduce(np.abs(scores.clip(0, 1) - labels), axis=1))


def _source_of(provenance: Provenance) -> str:
    """Labels that came with the table are people's."""
    return "model" if provenance.source == "model" else "person"


def _beside_pictures(record: Record, view: View, frame: pd.DataFrame) -> pd.DataFrame:
    """A `frame` whose index is rows of the table, after those rows' own columns.

    It knows its revision, from which a correction can tell what has changed since.
    """
    rows = frame.index.to_numpy(int)
    listed = with_carried(view.dataset.carried.iloc[rows], dict(frame.reset_index(drop=True)))
    listed.attrs["revision"] = record.id_of(record.revision)
    return listed.set_index(pd.Index(rows, name="row"))
