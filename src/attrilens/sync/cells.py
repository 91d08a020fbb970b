"""A table's cells as answers, beside the answers that they were loaded with."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from attrilens.core.blocks.rows import hash_rows
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.definition import CANNOT_TELL, Answer, Definition
from attrilens.dataset.history import Cells
from attrilens.dataset.record import Record
from attrilens.dataset.schema import Attribute
from attrilens.dataset.texts import key_of, same_cell, split_values
from attrilens.io.tables.encoding import encode, known_cells
from attrilens.io.tables.table import Table
from attrilens.sync.columns import as_written
from attrilens.sync.view import Columns

# A value that gave way to one new text in all of this many cells or more was renamed.
FEWEST_REPLACED = 3


@dataclass(frozen=True)
class Change:
    """What some cells were loaded with and what they hold. They are `misspelled` if that is under
    a former name, with a deleted value, or as a spreadsheet's date.
    """

    loaded: Answer | None
    typed: Answer | None
    misspelled: bool


@dataclass(frozen=True)
class Changes:
    """The `distinct` changes of one attribute, and each row's place among them."""

    distinct: list[Change]
    places: np.ndarray


def read_changes(
    record: Record,
    id: int,
    table: Table,
    dataset: Dataset,
    columns: Columns,
    loaded: Cells,
    base: int,
) -> Changes:
    """Set an attribute's cells beside what was `loaded`. `table` has just the rows of `dataset`."""
    definition = record.definitions[id]
    answers, renamed, cell_places = _cell_answers(record, id, table, dataset, columns, base)
    earlier, loaded_places = loaded.distinct
    written = record.definitions_at(base).get(id, definition)
    places, pairs = pd.factorize(loaded_places * len(answers) + cell_places)
    changes = []
    for before, cell in zip(*np.divmod(pairs, len(answers)), strict=True):
        was = earlier[before] and definition.current(earlier[before])
        typed = restored = answers[cell]
        if typed and None in columns:
            restored = _as_before_saving(definition, typed, was)
            restored = _without_deleted(definition, written, restored, earlier[before])
            typed = _with_unasked(definition, restored, was, written.scope)
        changes.append(Change(was, typed, renamed[cell] or restored != answers[cell]))
    return Changes(changes, places)


def new_values(definition: Definition, answer: Answer | None) -> list[str]:
    """What was typed for an attribute with named values, and is not one of them."""
    attribute, known = definition.attribute, definition.ids_by_key
    if answer is None or not answer.text or not attribute.kind.has_values:
        return []
    if attribute.kind.exclusive:
        return [answer.text]
    return [
        t for t in split_values(answer.text, attribute.separator, known) if key_of(t) not in known
    ]


def replaced_values(definition: Definition, changes: Changes, scope: int) -> dict[int, str]:
    """The new name of each value that gave way to one throughout, as by Find and Replace.

    Ids from `scope` up were not there when the copy was loaded.
    """
    names = dict(zip(definition.value_ids, definition.values, strict=False))
    successors: defaultdict[int, set[str | None]] = defaultdict(set)
    counts: Counter[int] = Counter()
    for change, count in zip(changes.distinct, np.bincount(changes.places), strict=True):
        before = change.loaded.present if change.loaded else set()
        after = change.typed.present if change.typed else set()
        novel = new_values(definition, change.typed)
        novel += [names[value] for value in after - before if value >= scope and value in names]
        for value in before:
            counts[value] += int(count)
            successors[value].add(
                novel[0] if before - after == {value} and len(novel) == 1 else None
            )
    return {
        value: name
        for value, (name, *others) in successors.items()
        if name and not others and counts[value] >= FEWEST_REPLACED
    }


def place_in(dataset: Dataset, name: str, definition: Definition) -> int:
    """The place in `Dataset.answered` of an attribute that was read under `name`."""
    if definition.kind == "class":
        return len(dataset.schema.attributes)
    return [attribute.name for attribute in dataset.schema.attributes].index(name)


def name_in(table: Table, definition: Definition, columns: Columns) -> str:
    """What a table calls an attribute."""
    return table.columns[columns[None]].name if None in columns else definition.name


def _cell_answers(
    record: Record, id: int, table: Table, dataset: Dataset, columns: Columns, base: int
) -> tuple[list[Answer | None], list[bool], np.ndarray]:
    """The different answers in an attribute's cells; whether each uses a former name of a value;
    and each row's place among them.
    """
    definition = record.definitions[id]
    name = name_in(table, definition, columns)
    attribute, value_ids = as_written(record, id, name, base)
    place = place_in(dataset, name, definition)
    stray_texts, stray_places = _strays(table, dataset, attribute, columns)
    is_class = place == len(dataset.schema.attributes)
    Y = dataset.y[:, None] if is_class else dataset.Y[:, dataset.schema.spans[place]]
    facts = np.column_stack(
        [np.nan_to_num(Y, nan=np.inf), dataset.answered[:, place], stray_places]
    )
    places, _ = pd.factorize(hash_rows(facts.astype(np.float32)))
    examples = np.zeros(places.max() + 1, int)
    examples[places] = np.arange(len(places))

    current = dict(zip(definition.value_ids, definition.values, strict=False))
    pairs = zip(attribute.values, value_ids, strict=False)
    former = [column for column, (value, id) in enumerate(pairs) if value != current[id]]
    answers: list[Answer | None] = []
    renamed = []
    for row in examples.tolist():
        if not is_class:
            answer, given = definition.answer(Y[row], value_ids), np.flatnonzero(Y[row] > 0)
        elif (given := Y[row][Y[row] >= 0]).size:
            answer = definition.answer([1], [value_ids[given[0]]])
        else:
            answer = CANNOT_TELL
        if text := stray_texts[stray_places[row]]:
            answer = Answer(answer.degrees, answer.scope, text)
        answers.append(answer if text or dataset.answered[row, place] else None)
        renamed.append(bool(former) and bool(np.isin(given, former).any()))
    return answers, renamed, places


def _strays(
    table: Table, dataset: Dataset, attribute: Attribute, columns: Columns
) -> tuple[list[str], np.ndarray]:
    """The texts that do not fit an attribute, after an empty one; and each row's place there."""
    if None not in columns:
        return [""], np.zeros(len(table), int)
    column = table.columns[columns[None]]
    if column.position == dataset.class_origin:
        strays = known_cells(column, attribute)
        strays = strays & ~np.isin(np.arange(len(strays)), column.codes[dataset.y >= 0])
    else:
        strays = encode(table, column, attribute)[1]
    texts = [column.texts[cell] for cell in np.flatnonzero(strays)]
    return ["", *texts], (np.cumsum(strays) * strays)[column.codes]


def _as_before_saving(definition: Definition, typed: Answer, loaded: Answer | None) -> Answer:
    """A value that a spreadsheet has respelled, such as ``3/4`` as a date, as that value again."""
    if not typed.text:
        return typed
    if loaded and loaded.text and same_cell(loaded.text, typed.text):
        return loaded if key_of(loaded.text) != key_of(typed.text) else typed
    pairs = zip(definition.value_ids, definition.values, strict=False)
    fitting = {id for id, value in pairs if same_cell(value, typed.text)}
    if loaded and len(loaded.present) == 1 and loaded.present <= fitting:
        return loaded
    return definition.answer([1], list(fitting)) if len(fitting) == 1 else typed


def _without_deleted(
    definition: Definition, written: Definition, typed: Answer, loaded: Answer | None
) -> Answer:
    """A cell without the values that it was `written` with, and that have been deleted since."""
    if loaded is None or not (strays := new_values(definition, typed)):
        return typed
    deleted = written.current(loaded).present - definition.columns_by_id.keys()
    if any(written.ids_by_key.get(key_of(stray)) not in deleted for stray in strays):
        return typed
    return definition.current(Answer(typed.degrees, definition.scope))


def _with_unasked(
    definition: Definition, typed: Answer, loaded: Answer | None, scope: int
) -> Answer:
    """A cell of tags says no only to those that were there to be given."""
    attribute = definition.attribute
    if attribute.kind.exclusive or not attribute.kind.has_values or not typed.scope:
        return typed
    unasked = {value for value in definition.value_ids if value >= scope}
    unasked |= loaded.unknown if loaded else set()
    degrees = dict.fromkeys(unasked) | dict(typed.degrees)
    return definition.current(Answer(tuple(degrees.items()), typed.scope, typed.text))
