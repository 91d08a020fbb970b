"""Writing a table's schema as TOML, for the user to edit."""

from typing import Any

import tomlkit

from attrilens.dataset.dataset import Dataset
from attrilens.dataset.kinds import CHOICE
from attrilens.dataset.schema import Attribute
from attrilens.dataset.texts import fold
from attrilens.io.tables import guess, own_columns
from attrilens.io.tables.declared import (
    IGNORE,
    SETTINGS,
    YES_OR_NO,
    entry_for,
    read_toml,
    schema_beside,
)
from attrilens.io.tables.labels import read_dataset
from attrilens.io.tables.table import Source

_HEAD = """\
# What each column of the table holds. A column that is not named here is guessed.
#   "yes/no"                                  a blank is unknown
#   {blank = "no"}                            yes/no, where a blank is no
#   ["red", "blue"]                           one of these values
#   {values = ["fur", "zip"], several = true} any of these values
#   {grades = ["S", "M", "L"]}                one of these, which rise in this order
#   "number"                                  a weight, an age or a count
#   "ignore"                                  not an attribute

"""


def schema_text(table: Source, **roles: Any) -> str:
    """A table's own schema, completed by guesses. `roles` go to `read_dataset`."""
    path = schema_beside(table)
    document = read_toml(path) if path and path.is_file() and path.stat().st_size else None
    dataset = read_dataset(table, need_images=False, by_name=True, **roles)
    return str(guessed_schema(dataset, document).as_string())


def guessed_schema(dataset: Dataset, document: Any = None) -> Any:
    """A TOML document that declares how `dataset` was read, with what `document` says kept."""
    document = new_document() if document is None else document
    said = {fold(key) for key in document}
    columns = dict(dataset.columns)
    entries: dict[str, tuple[Any, str]] = {}
    for name, reading in dataset.readings:
        if reading.startswith("class, "):
            entries[name] = entry_for(Attribute(name, CHOICE, dataset.class_names)), ""
            columns |= {} if fold(name) in ("class", "label") else {"class": name}
    for name, reason in _passed_over(dataset).items():
        entries[name] = (
            (YES_OR_NO, "it is empty so far") if reason == guess.EMPTY else (IGNORE, reason)
        )
    for attribute in dataset.settled.attributes:
        entries[attribute.name] = entry_for(attribute), ""
    places = {name: place for place, (name, _) in enumerate(dataset.readings)}
    for name in sorted(entries, key=lambda name: places.get(name, len(places))):
        if fold(name) not in said:
            set_entry(document, name, *entries[name])
    if columns and SETTINGS not in said:
        set_entry(document, SETTINGS, columns)
    return document


def declare_passed_over(document: Any, dataset: Dataset) -> None:
    """Have a schema ignore the columns that `dataset` passed over, as a guess might change."""
    declared = {fold(key) for key in document}
    for name, reason in _passed_over(dataset).items():
        if fold(name) not in declared and reason != guess.EMPTY:
            set_entry(document, name, IGNORE, reason)


def _passed_over(dataset: Dataset) -> dict[str, str]:
    """The user's columns that were not read, each with the reason."""
    reasons = {
        name: reading.removeprefix("passed over: ")
        for name, reading in dataset.readings
        if reading.startswith("passed over: ") and not own_columns.own_name(name)
    }
    return {name: reason for name, reason in reasons.items() if reason != guess.NAMELESS}


def new_document() -> Any:
    return tomlkit.parse(_HEAD)


def set_entry(document: Any, name: str, entry: Any, comment: str = "") -> None:
    """Put an entry on one line."""
    item: Any = tomlkit.inline_table() if isinstance(entry, dict) else tomlkit.item(entry)
    if isinstance(entry, dict):
        item.update(entry)
    name = next((key for key in document if fold(key) == fold(name)), name)
    document[name] = item.comment(comment) if comment else item
