"""Taking up a table for labelling: making it if need be, and settling its schema."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomlkit

from attrilens.core.progress import Progress
from attrilens.dataset.features import Features
from attrilens.dataset.schema import Attribute, Schema
from attrilens.dataset.texts import fold
from attrilens.errors import InputError, listing
from attrilens.files import atomic, check_writable, locked
from attrilens.io.formats.opening import open_table
from attrilens.io.paths import images_in
from attrilens.io.tables.boxes import BOX_NAMES
from attrilens.io.tables.csv_output import csv_bytes
from attrilens.io.tables.declared import (
    SETTINGS,
    Declared,
    SchemaSource,
    declared_in,
    entry_for,
    read_schema,
    read_toml,
)
from attrilens.io.tables.editing import EditedTable
from attrilens.io.tables.encoding import encode
from attrilens.io.tables.guess import has_ticks
from attrilens.io.tables.labels import Labels, read_labels
from attrilens.io.tables.marks import RANDOM_ORDER
from attrilens.io.tables.schema_file import guessed_schema, new_document, set_entry
from attrilens.io.tables.table import Table, read_table
from attrilens.labelling.journal import Entry, Journal
from attrilens.labelling.sheet import Sheet

# Columns of "yes" and blanks with fewer yeses than this are only begun, and not kept in ticks.
FEWEST_TICKS = 10


def open_sheet(
    path: Path,
    images: Path | None,
    features: Features | None,
    schema: SchemaSource,
    progress: Progress,
) -> Sheet:
    """The table at `path`, with a schema file beside it that declares every column."""
    given = Declared() if schema is None else read_schema(schema)
    if path.is_dir():
        raise InputError(
            f"{path} is a folder. Name a table, as in: label labels.csv --images {path}"
        )
    if path.is_file() and path.stat().st_size and (table := open_table(path)).dialect is None:
        path, images = _csv_beside(path, table, progress), images or table.folder
    check_writable(path)
    how: dict[str, Any] = {"images": images}
    if features is not None:
        named = bool(features.names)
        how = {"need_images": False, "n_rows": len(features.rows), "by_name": named}
    with locked(path):
        if not path.exists() or not path.stat().st_size:
            _create(path, images or path.parent, features, given, progress)
        sheet = Sheet(path, progress, **how)
        _settle_schema(sheet, given, how, progress)
        sheet.refresh()
        sheet.add_columns()
        if features is None and any(entry.kind == "created" for entry in sheet.journal.entries()):
            _add_new_pictures(sheet, images or path.parent, progress)
    for note in sheet.labels.notes:
        progress.note(note)
    return sheet


def write_schema(sheet: Sheet, document: Any) -> None:
    content = tomlkit.dumps(document).encode()
    if not sheet.schema_path.is_file() or sheet.schema_path.read_bytes() != content:
        with atomic(sheet.schema_path) as file:
            file.write(content)


def schema_document(sheet: Sheet) -> Any:
    return read_toml(sheet.schema_path) if sheet.schema_path.is_file() else new_document()


def _csv_beside(path: Path, table: Table, progress: Progress) -> Path:
    """A workbook or another tool's export would not survive a rewrite, so answers go to a copy."""
    copy = path.with_name(f"{path.stem}.labelled.csv")
    if not copy.exists():
        content = EditedTable(table, []).content()
        with atomic(copy) as file:
            file.write(content)
        if (schema := path.with_suffix(".schema.toml")).is_file():
            shutil.copyfile(schema, copy.with_suffix(".schema.toml"))
        elif table.declares:
            with atomic(copy.with_suffix(".schema.toml")) as file:
                file.write(tomlkit.dumps(table.declares).encode())
    progress.note(
        f"{path.name} cannot be rewritten whole, so it stays as it is. The answers go to "
        f"{copy.name}: edit that file from now on, and train on it."
    )
    return copy


def _create(
    path: Path, folder: Path, features: Features | None, given: Declared, progress: Progress
) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(f"There is no table {path}. The name of a new one must end in .csv.")
    if features is None:
        frame = pd.DataFrame({"image": _names_in(folder)})
    elif features.names and features.boxes:
        frame = pd.DataFrame({"image": features.names})
        if any(features.boxes):
            frame[list(BOX_NAMES)] = pd.DataFrame(
                [b or (None,) * 4 for b in features.boxes], dtype=object
            )
    else:
        frame = pd.DataFrame({"id": range(len(features.rows))})
    names = [a.name for a in (given.classes, *given.schema.attributes) if a]
    frame = frame.reindex(columns=[*frame.columns, *names, RANDOM_ORDER])
    journal = Journal(path)
    if journal.path.exists():  # It is of an earlier table of this name.
        journal.path.replace(f"{journal.path}.bak")
    with atomic(path) as file:
        file.writelines(csv_bytes(frame))
    journal.append(Entry("created"))
    progress.note(f"Made {path} with a row for each of {len(frame):,} pictures.")


def _names_in(folder: Path) -> list[str]:
    return [file.relative_to(folder).as_posix() for file in images_in(folder)]


def _add_new_pictures(sheet: Sheet, folder: Path, progress: Progress) -> None:
    """A table that was made from a folder follows it."""
    listed, column = (
        {picture.source for picture in sheet.labels.pictures or ()},
        sheet.column("image"),
    )
    new = [name for name in _names_in(folder) if folder / name not in listed]
    # If most of the table's pictures are not there, this is another folder.
    if new and column and 2 * sum(Path(str(file)).is_file() for file in listed) > len(listed):
        sheet.rewrite(EditedTable(sheet.table, [], [{column.position: name} for name in new]))
        progress.note(f"Added a row for each of {len(new):,} new pictures.")


def _settle_schema(sheet: Sheet, given: Declared, how: dict[str, Any], progress: Progress) -> None:
    """Write the `given` schema and the guess for the rest. Guesses would change with answers."""
    document = schema_document(sheet)
    before = declared_in(document.unwrap(), sheet.schema_path.name)
    earlier = {fold(a.name): a for a in (before.classes, *before.schema.attributes) if a}
    for attribute in (a for a in (given.classes, *given.schema.attributes) if a):
        old = earlier.get(fold(attribute.name))
        if (merged := _merged(old, attribute)) != old:
            set_entry(document, attribute.name, entry_for(merged))
    for name in given.ignored:
        set_entry(document, name, "ignore")
    settings = {**given.columns, "boxes": given.boxes, "box_unit": given.box_unit}
    if settings := {key: value for key, value in settings.items() if value}:
        set_entry(document, SETTINGS, {**document.unwrap().get(SETTINGS, {}), **settings})
    table, declared = read_table(sheet.path), declared_in(document.unwrap(), sheet.schema_path.name)
    labels = read_labels(table, declared=declared, **how)
    settled = _for_labelling(table, labels, declared, progress)
    write_schema(sheet, guessed_schema(replace(labels, settled=settled), document))


def _merged(old: Attribute | None, new: Attribute) -> Attribute:
    """`new`, with the values and the rules that `old` has gained since the last run."""
    if old is None or old.kind != new.kind:
        return new
    more = [value for value in old.values if fold(value) not in map(fold, new.values)]
    plain = Attribute(new.name, new.kind, new.values, new.words, "unknown")
    return replace(
        old if new == plain else new, values=(*new.values, *more), words=new.words or old.words
    )


def _for_labelling(table: Table, labels: Labels, declared: Declared, progress: Progress) -> Schema:
    """The guessed attributes as they can be declared: a stray word stays unknown, and the blanks
    of a sheet that is only begun are still to be answered.
    """
    guessed = {
        attribute: table.columns[labels.origins[attribute.name]]
        for attribute in labels.settled.attributes
        if attribute.name in labels.origins and not declared.schema.part(attribute.name)
    }
    ticks = {a: column for a, column in guessed.items() if a.blank != "unknown"}
    begun = not any(has_ticks(c) or c.count(c.answers == 1) >= FEWEST_TICKS for c in ticks.values())
    if ticks and not begun:
        names = listing(attribute.name for attribute in ticks)
        progress.note(
            f"In a labelled row, a blank counts as no for {names}. The schema file says so."
        )

    def declarable(attribute: Attribute) -> Attribute:
        if (column := guessed.get(attribute)) is None:
            return attribute
        strays = np.flatnonzero(encode(table, column, attribute)[1])
        unknown = tuple(column.texts[i] for i in strays)
        return replace(attribute, unknown=unknown, blank="unknown" if begun else attribute.blank)

    return Schema(tuple(map(declarable, labels.settled.attributes)))
