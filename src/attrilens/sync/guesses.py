"""Attributes from the columns that no schema declares. They are guessed once, and then fixed."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from attrilens.core.progress import Progress
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.definition import Definition
from attrilens.dataset.record import Record
from attrilens.dataset.schema import Attribute
from attrilens.dataset.texts import fold
from attrilens.errors import listing
from attrilens.io.tables import guess
from attrilens.io.tables.encoding import encode
from attrilens.io.tables.table import Table
from attrilens.sync.columns import free_name
from attrilens.sync.view import Columns

# Columns of "yes" and blanks with fewer yeses than this are only begun, and not kept in ticks.
FEWEST_TICKS = 10


def adopt_guesses(
    record: Record,
    table: Table,
    dataset: Dataset,
    columns: dict[int, Columns],
    opening: bool,
    progress: Progress,
) -> dict[int, int]:
    """Define the attributes that `dataset` has beside those of `columns`; on `opening`, the empty
    columns too. Returns the position of each definition that is new or changed.
    """
    tracked = {position for own in columns.values() for position in own.values()}
    guessed = {
        dataset.origins[attribute.name]: attribute
        for attribute in dataset.settled.attributes
        if dataset.origins.get(attribute.name) not in (None, *tracked)
    }
    guessed = _declarable(table, guessed, progress)
    for name, reading in dataset.readings if opening else ():
        if reading == f"passed over: {guess.EMPTY}":
            guessed[table.column(name).position] = Attribute(name)

    changed: dict[int, Definition] = {}
    if (position := dataset.class_origin) is not None:
        classes = replace(dataset.classes, name=table.columns[position].name)
        if (known := record.class_definition) is None:
            guessed[position] = classes
        elif position not in tracked:
            changed[position] = structs.replace(known, name=classes.name)
        elif classes.values and not known.values:
            changed[position] = known.following(replace(known.attribute, values=classes.values))
    taken = {fold(definition.name) for definition in record.definitions.values()}
    for id, position in enumerate(sorted(guessed), len(record.definitions)):
        attribute = guessed[position]
        changed[position] = Definition.of(
            id, replace(attribute, name=free_name(attribute.name, taken))
        )
    if changed:
        record.add("edit", definitions=list(changed.values()))
    return {definition.id: position for position, definition in changed.items()}


def _declarable(
    table: Table, guessed: dict[int, Attribute], progress: Progress
) -> dict[int, Attribute]:
    """The attributes by position as they can be declared: a stray word stays unknown, and the
    blanks of a sheet that is only begun are still to be answered.
    """
    ticks = [table.columns[p] for p, attribute in guessed.items() if attribute.blank != "unknown"]
    in_ticks = any(guess.has_ticks(c) or c.count(c.answers == 1) >= FEWEST_TICKS for c in ticks)
    if in_ticks:
        names = listing(column.name for column in ticks)
        progress.note(
            f"In a labelled row, a blank counts as no for {names}. The schema file says so."
        )
    declarable = {}
    for position, attribute in guessed.items():
        column = table.columns[position]
        strays = np.flatnonzero(encode(table, column, attribute)[1])
        declarable[position] = replace(
            attribute,
            unknown=(*attribute.unknown, *(column.texts[cell] for cell in strays)),
            blank=attribute.blank if in_ticks else "unknown",
        )
    return declarable
