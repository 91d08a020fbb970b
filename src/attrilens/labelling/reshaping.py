"""Adding, renaming, merging and dropping attributes and their values.

The schema and the table are two files. The schema first allows both the old and the new, so that
a kill between the writes leaves a table that can be read.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from attrilens.dataset.schema import Attribute
from attrilens.dataset.texts import clean, fold, key_of, split_values
from attrilens.errors import InputError, listing
from attrilens.io.tables import marks
from attrilens.io.tables.declared import IGNORE, SETTINGS, declared_in, entry_for
from attrilens.io.tables.editing import Edit, EditedTable
from attrilens.io.tables.labels import read_labels
from attrilens.io.tables.schema_file import set_entry
from attrilens.labelling.answers import record_answers
from attrilens.labelling.fields import Field, find_field
from attrilens.labelling.journal import Entry
from attrilens.labelling.opening import schema_document, write_schema
from attrilens.labelling.sheet import Sheet


def add(sheet: Sheet, name: str, entry: Any) -> None:
    """Add an attribute or the class, as in a schema; or add values to one that is there."""
    declared = declared_in({name: entry}, "The schema")
    if not (new := declared.classes or next(iter(declared.schema.attributes), None)):
        raise InputError(f"{name!r} needs a kind: yes/no, or a list of values.")
    same = (
        f
        for f in sheet.fields
        if fold(f.name) == fold(new.name) or (declared.classes and f.kind == "class")
    )
    if old := next(same, None):
        if old.attribute.kind != new.kind or not new.kind.has_values:
            raise InputError(f"There is already an attribute {old.name!r}.")
        new = replace(old.attribute, values=_joined(old.attribute.values, new.values))
    else:
        _refuse_taken(sheet, new.name, allow_ignored=True)
    _declare(sheet, {new.name: entry_for(new)}, check=True)
    sheet.refresh()
    sheet.add_columns()


def drop(sheet: Sheet, field: Field) -> None:
    """Stop asking about and learning a field. Its column stays in the table."""
    _declare(sheet, {field.name: IGNORE})
    sheet.refresh()


def rename(sheet: Sheet, field: Field, name: str) -> None:
    """Rename an attribute. If another has that name, that one takes over its answers."""
    if not (name := clean(name)) or field.kind == "class":
        raise InputError("Give a new name, for an attribute and not for the class column.")
    if other := next((f for f in sheet.fields if fold(f.name) == fold(name) and f != field), None):
        _merge(sheet, field, other)
        return
    if fold(name) != fold(field.name):
        _refuse_taken(sheet, name)
        _declare(sheet, {name: entry_for(field.attribute)})
    _rewrite(sheet, field, name, str)
    _declare(sheet, {field.name: None, name: entry_for(field.attribute)})
    sheet.refresh()


def rename_value(sheet: Sheet, field: Field, old: str, new: str) -> None:
    """Rename a class or a named value in every row. If `new` is there already, the two merge."""
    attribute = field.attribute
    if not (new := clean(new)) or field.kind == "flag":
        raise InputError("Give a new name, for a class or a named value.")
    field.encode([[old] if field.kind == "tags" else old])
    others = (value for value in attribute.values if key_of(value) != key_of(old))
    new = next((value for value in others if key_of(value) == key_of(new)), new)

    def respelled(text: str) -> str:
        whole = key_of(text) in map(key_of, attribute.values)
        parts = (
            [text]
            if whole
            else split_values(text, attribute.separator, {*map(key_of, attribute.values)})
        )
        if key_of(old) not in map(key_of, parts):
            return text
        renamed = dict.fromkeys(new if key_of(part) == key_of(old) else part for part in parts)
        return (attribute.separator or ", ").join(renamed)

    both = replace(attribute, values=_joined(attribute.values, (new,)))
    _declare(sheet, {field.name: entry_for(both)})
    _rewrite(sheet, field, field.name, respelled)
    values = tuple(dict.fromkeys(map(respelled, attribute.values)))
    _declare(sheet, {field.name: entry_for(replace(attribute, values=values))})
    sheet.refresh()


def _merge(sheet: Sheet, source: Field, target: Field) -> None:
    """Two names for one thing: a yes under either is a yes. Of named values, the target's stay."""
    if source.kind != target.kind:
        raise InputError(f"{source.name!r} and {target.name!r} are of different kinds.")
    if source.kind != "flag":
        add(
            sheet,
            target.name,
            entry_for(Attribute("", source.attribute.kind, source.attribute.values)),
        )
    source, target = (find_field(sheet.fields, field.name) for field in (source, target))
    rows = np.flatnonzero(source.known(sheet.labels))
    theirs = target.encode(source.values(source.targets(sheet.labels, rows)))
    own = target.targets(sheet.labels, rows)
    merged = (
        np.where(np.isnan(own), theirs, own) if target.kind == "choice" else np.fmax(own, theirs)
    )
    changed = (merged != own).any(1)
    record_answers(sheet, target, rows[changed], merged[changed], rows[:0], False)
    sheet.journal.append(Entry("reshaped"))
    drop(sheet, source)


def _rewrite(sheet: Sheet, field: Field, name: str, respelled: Callable[[str], str]) -> None:
    """Give a field's column a header and respell its cells, with the marks on them to match."""
    table, column = sheet.table, sheet.column(field.name)
    if column is None:
        if any(map(sheet.column, field.attribute.columns)):
            raise InputError(
                f"{field.name!r} has a column for each value. Rename those in the table."
            )
        return
    texts = np.array([respelled(text) for text in column.texts], object)
    rows = np.flatnonzero((texts != np.array(column.texts, object))[column.codes])
    edits = [Edit(column.position, table.lines[rows], texts[column.codes[rows]], name)]
    if marked := marks.own_column(table, marks.MARKS):
        own = marks.marked_name(marks.mark(column.name, ""))

        def remarked(entry: str) -> str:
            said = entry.partition("=")[2]
            return marks.mark(name, respelled(said)) if marks.marked_name(entry) == own else entry

        cells = [
            marks.SEPARATOR.join(remarked(e.strip()) for e in t.split(";")) for t in marked.texts
        ]
        edits.append(Edit(marked.position, table.lines, np.array(cells, object)[marked.codes]))
    sheet.rewrite(EditedTable(table, edits))
    sheet.journal.append(Entry("reshaped"))


def _declare(sheet: Sheet, entries: dict[str, Any], check: bool = False) -> None:
    """Set some entries of the schema file, and delete those that are None."""
    document = schema_document(sheet)
    for name, entry in entries.items():
        if entry is not None:
            set_entry(document, name, entry)
        for key in [key for key in document if entry is None and fold(key) == fold(name)]:
            del document[key]
    declared = declared_in(document.unwrap(), sheet.schema_path.name)
    if check and any(map(sheet.column, entries)):  # What that column holds has to fit.
        read_labels(sheet.table, declared=declared, need_images=False, by_name=True)
    write_schema(sheet, document)


def _refuse_taken(sheet: Sheet, name: str, allow_ignored: bool = False) -> None:
    uses = {fold(column): use for column, use in sheet.labels.readings}
    free = allow_ignored and uses.get(fold(name), "").startswith("passed over")
    if (fold(name) in uses and not free) or fold(name) in (*marks.OURS, SETTINGS):
        raise InputError(
            f"The table has another use for {name!r}. Its columns: {listing(uses, 20)}."
        )
    if "=" in name:
        raise InputError(
            f"An attribute's name cannot hold '=', which parts it from a value: {name!r}."
        )


def _joined(values: tuple[str, ...], more: tuple[str, ...]) -> tuple[str, ...]:
    return (*values, *(value for value in more if key_of(value) not in map(key_of, values)))
