"""Which attribute each column of a table holds, after renames on either side."""

from dataclasses import replace as replace_field

import numpy as np
from msgspec.structs import replace

from attrilens.core.progress import Progress
from attrilens.dataset.definition import Answer, Definition
from attrilens.dataset.record import Record
from attrilens.dataset.schema import Attribute
from attrilens.dataset.texts import fold
from attrilens.errors import InputError
from attrilens.io.tables import own_columns
from attrilens.io.tables.cells import Column
from attrilens.io.tables.encoding import encode
from attrilens.io.tables.table import Table
from attrilens.sync.view import Columns

COMPARED_ROWS = 2000
# A column is a renamed one if it agrees with this share of that one's answers. One that keeps its
# name is taken for another only on more evidence.
AGREEING, CLEARLY_AGREEING, FEWEST_ANSWERS = 0.75, 0.9, 8


def match_columns(
    record: Record, table: Table, base: int, renamed: dict[int, int]
) -> dict[int, Columns]:
    """Each attribute's columns: those found `renamed`, and the others by the names of `base`."""
    found: dict[int, Columns] = {id: {None: position} for id, position in renamed.items()}
    free = {fold(c.name): c.position for c in table.columns if c.position not in renamed.values()}
    for definition in record.definitions_since(base):
        if definition.id in found:
            continue
        if (position := free.pop(fold(definition.name), None)) is not None:
            found[definition.id] = {None: position}
            continue
        names = zip(definition.value_ids, map(fold, definition.attribute.columns), strict=True)
        if by_value := {id: free.pop(name) for id, name in names if name in free}:
            found[definition.id] = dict(by_value.items())
    return found


def as_written(record: Record, id: int, name: str, base: int) -> tuple[Attribute, list[int]]:
    """An attribute as a copy from `base` may spell it, and the value id of each of its columns."""
    definition = record.definitions[id]
    if not definition.attribute.kind.has_values:
        return replace_field(definition.attribute, name=name), list(definition.value_ids)
    names = record.value_names(id, base).values()
    values = tuple(value for value, _ in names)
    return replace_field(definition.attribute, name=name, values=values), [id for _, id in names]


def follow_renamed_columns(
    record: Record,
    table: Table,
    items: np.ndarray,
    revisions: np.ndarray,
    passed_over: tuple[str, ...],
    progress: Progress,
) -> dict[int, int]:
    """Record the columns that the user has renamed, and return their positions by attribute.

    A renamed column is the one that holds what an attribute's held when the copy was loaded.
    `items` and `revisions` are those of the rows' stamps.
    """
    base = int(revisions.max(initial=0))
    comparison = _Comparison(record, table, items, revisions)
    named = match_columns(record, table, base, {})
    taken = {position for columns in named.values() for position in columns.values()}
    skipped = {"", *map(fold, passed_over)}
    taken |= {column.position for column in table.columns if own_columns.own_name(column.name)}
    free = [c for c in table.columns if c.position not in taken and fold(c.name) not in skipped]
    needed: dict[int, float] = {}
    for id in record.definitions_at(base):
        if id not in named:
            needed[id] = AGREEING
        elif None in named[id] and comparison.count(id) >= FEWEST_ANSWERS:
            column = table.columns[named[id][None]]
            if comparison.agreement(id, column) < AGREEING:
                needed[id] = CLEARLY_AGREEING
                free.append(column)

    pairs = [(comparison.agreement(id, c), id, c.position) for id in needed for c in free]
    renamed: dict[int, int] = {}
    for agreement, id, position in sorted(pairs, key=lambda pair: -pair[0]):
        if agreement >= needed[id] and id not in renamed and position not in renamed.values():
            renamed[id] = position
    _record_names(record, table, base, renamed, progress)
    return renamed


def free_name(name: str, taken: set[str]) -> str:
    """`name`, with a number if it is among some folded names."""
    numbered = (f"{name} ({number})" for number in range(2, len(taken) + 3))
    return next(each for each in (name, *numbered) if fold(each) not in taken)


def _record_names(
    record: Record, table: Table, base: int, renamed: dict[int, int], progress: Progress
) -> None:
    taken = {fold(each.name) for each in record.definitions.values() if each.id not in renamed}
    changed: list[Definition] = []
    for id, position in renamed.items():
        header, definition = table.columns[position].name, record.definitions[id]
        known = {fold(each.name) for each in record.definitions_since(base) if each.id == id}
        if fold(header) not in known:
            changed.append(replace(definition, name=free_name(header, taken)))
            progress.note(f"Column {definition.name!r} of {table.name} is now {header!r}.")
    if changed:
        record.add("edit", definitions=changed)


class _Comparison:
    """Compares a table's columns with the answers that its rows had when they were written."""

    def __init__(
        self, record: Record, table: Table, items: np.ndarray, revisions: np.ndarray
    ) -> None:
        self._record, self._table, self._items = record, table, items
        self._base = int(revisions.max(initial=0))
        self._revisions = np.zeros(len(record.items) + 1, int)
        self._revisions[items] = revisions
        self._answers: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def count(self, id: int) -> int:
        return len(self._loaded(id)[0])

    def agreement(self, id: int, column: Column) -> float:
        """The share of an attribute's answers that a column holds."""
        definition, (rows, loaded) = self._record.definitions[id], self._loaded(id)
        if not len(rows):
            return float(definition.asked and not column.known.any())
        attribute, value_ids = as_written(self._record, id, column.name, self._base)
        cells = column.take(rows)
        try:
            meanings = encode(self._table, cells, attribute)[0]
        except InputError:
            return 0
        if attribute.blank != "unknown":
            meanings[cells.blank] = 0
        present = [definition.answer(row, value_ids) for row in meanings]
        keys = np.array([_key(each) if each.scope else "?" for each in present], object)
        return float((keys[cells.codes] == loaded).mean())

    def _loaded(self, id: int) -> tuple[np.ndarray, np.ndarray]:
        """Some rows that had an answer, and the `_key` of each answer."""
        if id not in self._answers:
            current = self._record.definitions[id].current
            cells = self._record.histories[id].until(self._revisions[:-1])[self._items]
            given = cells.map(lambda answer: answer and current(answer).scope > 0, bool)
            rows = np.flatnonzero(given & (self._items >= 0))
            rows = rows[:: 1 + len(rows) // COMPARED_ROWS]
            keys = cells[rows].map(lambda answer: answer and _key(current(answer)), object)
            self._answers[id] = rows, keys
        return self._answers[id]


def _key(answer: Answer) -> str:
    return str([pair for pair in answer.degrees if pair[1]])
