"""What the cells of a column mean under its attribute."""

from collections.abc import Sequence

import numpy as np

from attrilens.dataset.kinds import TAGS
from attrilens.dataset.schema import Attribute
from attrilens.dataset.texts import DASHES, NO_TAGS, key_of, numeral, split_values
from attrilens.errors import InputError
from attrilens.io.tables.cells import Column
from attrilens.io.tables.measurements import measurements
from attrilens.io.tables.table import Table


def encode(table: Table, column: Column, attribute: Attribute) -> tuple[np.ndarray, np.ndarray]:
    """The row of ``Y`` for each distinct cell, and a mask of the cells that made no sense."""
    known = known_cells(column, attribute)
    if attribute.kind.numeric:
        numbers = measurements(table, column, known).astype(np.float32)
        return numbers[:, None], known & np.isnan(numbers)
    if not attribute.kind.has_values:
        meanings = _yes_no(table, column, attribute)
        return meanings[:, None], known & np.isnan(meanings)
    index = {key_of(value): j for j, value in enumerate(attribute.values)}
    rows = np.full((len(column.cells), len(index)), np.nan, np.float32)
    strays = np.zeros(len(column.cells), bool)
    for i in np.flatnonzero(known):
        key = key_of(column.texts[i])
        found = {index.get(key, index.get(numeral(column.numbers[i])))}
        if None in found and not (key == "[]" and attribute.kind != TAGS):
            found = {
                index.get(key_of(p)) for p in split_values(key, attribute.separator.lower(), index)
            }
        strays[i] = None in found and (attribute.kind, key) != (TAGS, NO_TAGS)
        present = [j for j in found if j is not None]
        if attribute.kind == TAGS or (present and not strays[i]):
            rows[i] = 0
            rows[i, present] = 1 if attribute.kind == TAGS else 1 / len(present)
    return rows, strays


def known_cells(column: Column, attribute: Attribute) -> np.ndarray:
    """Which distinct cells say something. A declared value does, even if it reads ``NA``."""
    known = column.known
    if attribute.blank and (own := (*attribute.values, *attribute.yes, *attribute.no)):
        known = known | column.among(map(key_of, own))
    return known & ~column.among(map(key_of, attribute.unknown)) if attribute.unknown else known


def complete_choices(Y: np.ndarray, choices: Sequence[slice]) -> None:
    """Where one value of a choice is certain, set its unknown values to no."""
    for span in choices:
        part = Y[:, span]
        part[np.isnan(part) & (part == 1).any(axis=1, keepdims=True)] = 0


def _yes_no(table: Table, column: Column, attribute: Attribute) -> np.ndarray:
    numbers = column.numbers
    meanings = np.where((numbers > 0) & (numbers < 1), numbers, column.answers).astype(np.float32)
    if attribute.blank:  # A dash is then no only beside a plus, or where the schema says so.
        dashes = column.among(DASHES)
        meanings[dashes] = 0 if dashes.any() and column.among(["+"]).any() else np.nan
    unsettled = numbers == -1
    for texts, meaning in (attribute.yes, 1), (attribute.no, 0), (attribute.unknown, np.nan):
        if texts:
            meanings[named := column.among(map(key_of, texts))] = meaning
            unsettled = unsettled & ~named
    if unsettled.any() and ((numbers == 0) & (meanings == 0)).any():
        raise InputError(
            f"{table.where(column.first(unsettled)[0])} has -1 in column {column.name!r}, which "
            "also holds 0, so either could mean no or unknown. Write 1 for yes and 0 for no, and "
            f'leave unknown cells blank; or put "{column.name}" = {{unknown = [-1]}} in a schema.'
        )
    return meanings
