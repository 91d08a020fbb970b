"""Deleting a class or a named value, and restoring it with its answers, which the log keeps."""

import time
from bisect import bisect_left
from dataclasses import replace as replace_field

import numpy as np
from msgspec.structs import replace

from attrilens.dataset.definition import Definition
from attrilens.dataset.events import Annotations, Provenance
from attrilens.dataset.history import Cells, grouped_annotations
from attrilens.dataset.record import Record
from attrilens.dataset.texts import key_of
from attrilens.errors import InputError, listing
from attrilens.labelling import voting
from attrilens.labelling.reshaping import refuse_column_for_each_value, value_id
from attrilens.sync.synced_table import SyncedTable


def delete_value(synced: SyncedTable, definition: Definition, name: str) -> None:
    """Take a value from every row. A row that had it as its one answer is open again."""
    record, value = synced.record, value_id(definition, name)
    refuse_column_for_each_value(synced, definition)
    if len(definition.values) == 1:
        raise InputError(
            f"{name!r} is the last value of {definition.name!r}. Stop asking about that instead."
        )
    tied = [each.name for each in record.asked if key_of(name) in map(key_of, each.only_for)]
    if tied and definition.kind == "class":
        raise InputError(f"First take {name!r} out of the schema's only_for of {listing(tied)}.")
    kept = tuple(each for each in definition.values if key_of(each) != key_of(name))
    narrowed = definition.following(replace_field(definition.attribute, values=kept))
    items = np.flatnonzero(_giving(record.standing(definition.id), definition, value))
    cells = record.standing(definition.id)[items]
    answers = [narrowed.without_deleted(answer) for answer in cells.listed()]
    provenances, successors = cells.listed_provenances(), []
    if definition.attribute.kind.exclusive:
        successors = _next_in_line(record, narrowed, items, provenances)
        provenances = [Provenance("person", "corrected", time.time(), synced.labeller)] * len(items)
    groups = grouped_annotations(definition.id, provenances, items, answers)
    _commit(synced, narrowed, groups + successors)


def _next_in_line(
    record: Record, definition: Definition, items: np.ndarray, standing: list[Provenance]
) -> list[Annotations]:
    """For the items whose `standing` answer was a vote for a deleted value, the vote that leads."""
    ballots = ((item, record.ballots[definition.id].of(item)) for item in items.tolist())
    leaders = [
        voting.leading(definition, item, ballot)
        for (item, ballot), provenance in zip(ballots, standing, strict=True)
        if provenance in ballot
    ]
    return voting.grouped(definition, [vote for vote in leaders if vote.answer])


def deleted_values(record: Record, definition: Definition) -> dict[int, str]:
    """The id and the last name of each value that can be restored, the latest deletion first."""
    known = {*definition.value_ids, *(old for old, _ in definition.merged)}
    found: dict[int, str] = {}
    for state in record.definitions_since(0):
        if state.id == definition.id and state.kind == definition.kind:
            for value, name in zip(state.value_ids, state.values, strict=False):
                if value not in known:
                    found.setdefault(value, name)
    return found


def restore_value(synced: SyncedTable, definition: Definition, name: str) -> None:
    """Bring a deleted value back with its answers. What a person has answered since stays."""
    record = synced.record
    deleted = deleted_values(record, definition)
    value = next((id for id, old in deleted.items() if key_of(old) == key_of(name)), None)
    if value is None:
        raise InputError(
            f"{definition.name!r} has no deleted value {name!r}. "
            f"It has: {listing(deleted.values()) or 'none'}."
        )
    revision = _last_revision_with(record, definition.id, value)
    earlier = record.definitions_at(revision)[definition.id]
    restored = _with_value_back(record, definition, value, deleted[value])
    then = record.histories[definition.id].until(np.full(len(record.items), revision))
    now = record.standing(definition.id)
    if definition.attribute.kind.exclusive:
        is_open = (now.codes == 0) | (now.by_model & then.by_person)
        items = np.flatnonzero(_giving(then, earlier, value) & is_open)
        provenances, answers = then[items].listed_provenances(), then[items].listed()
    else:
        said = earlier.labels(then.listed())[:, earlier.columns_by_id[value]]
        Y, column = restored.labels(now.listed()), restored.columns_by_id[value]
        # Among a person's tags, a model's would pass for a person's.
        same_source = (now.codes > 0) & (now.by_model == then.by_model)
        pairs = zip(now.listed_provenances(), then.listed_provenances(), strict=True)
        untouched = np.array([ours == theirs for ours, theirs in pairs], bool)
        lacking = untouched | (np.isnan(Y[:, column]) & ~np.isnan(Y).all(axis=1))
        items = np.flatnonzero(same_source & lacking & ~np.isnan(said))
        Y[items, column] = said[items]
        provenances = now[items].listed_provenances()
        texts = (answer.text if answer else "" for answer in now[items].listed())
        rows = zip(Y[items], texts, strict=True)
        answers = [replace(restored.answer(labels), text=text) for labels, text in rows]
    _commit(synced, restored, grouped_annotations(definition.id, provenances, items, answers))


def _giving(cells: Cells, definition: Definition, value: int) -> np.ndarray:
    """Which cells give a value, under its own id or one that was merged into it."""
    return cells.map(lambda a: a is not None and value in definition.current(a).present, bool)


def _last_revision_with(record: Record, attribute: int, value: int) -> int:
    def is_gone(revision: int) -> bool:
        state = record.definitions_at(revision).get(attribute)
        return state is not None and value < state.scope and value not in state.value_ids

    return bisect_left(range(record.revision + 1), True, key=is_gone) - 1


def _with_value_back(record: Record, definition: Definition, value: int, name: str) -> Definition:
    """The value in its earlier place, with its old id merged into a new one.

    An id that is new tells that the answers given in between were not asked about it.
    """
    values = list(definition.values)
    if key_of(name) not in definition.ids_by_key:
        orders = (
            state.value_ids for state in record.definitions_since(0) if state.id == definition.id
        )
        ahead = {id for order in orders if value in order for id in order[: order.index(value)]}
        columns = [definition.columns_by_id.get(id, -1) for id in ahead]
        values.insert(max(columns, default=-1) + 1, name)
    widened = definition.following(replace_field(definition.attribute, values=tuple(values)))
    heir = widened.ids_by_key[key_of(name)]
    merged = [(old, heir if new == value else new) for old, new in definition.merged]
    return replace(widened, merged=(*merged, (value, heir)))


def _commit(synced: SyncedTable, definition: Definition, groups: list[Annotations]) -> None:
    event = synced.record.add(
        "reshape", labeller=synced.labeller, definitions=[definition], annotations=groups
    )
    synced.commit(event)
