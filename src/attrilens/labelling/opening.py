"""Taking up a table for labelling, and making it if need be."""

import shutil
from functools import partial
from pathlib import Path

import pandas as pd
import tomlkit

from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.files import atomic, check_writable
from attrilens.io.formats.opening import open_table
from attrilens.io.paths import images_in
from attrilens.io.tables.boxes import BOX_NAMES
from attrilens.io.tables.csv_output import csv_bytes
from attrilens.io.tables.declared import IGNORE, SchemaSource, read_schema
from attrilens.io.tables.editing import EditedTable
from attrilens.io.tables.table import Table
from attrilens.sync.contents import name_in_table
from attrilens.sync.synced_table import SyncedTable
from attrilens.sync.view import Sources


def open_for_labelling(
    path: Path,
    sources: Sources,
    schema: SchemaSource,
    labeller: str,
    progress: Progress,
    find: bool = False,
) -> SyncedTable:
    """The table at `path`, with a log, and a schema file that declares every column.

    To `find` objects, a new table gets columns for their boxes.
    """
    given = None if schema is None else read_schema(schema)
    if path.is_dir():
        raise InputError(
            f"{path} is a folder. Name a table, as in: label labels.csv --images {path}"
        )
    synced = SyncedTable(path, sources, progress, labeller)
    has_content = path.is_file() and path.stat().st_size
    if not synced.is_tracked() and has_content and (table := open_table(path)).dialect is None:
        sources = Sources(sources.images or table.folder, sources.features)
        copy = _csv_beside(path, table, progress, find)
        synced = SyncedTable(copy, sources, progress, labeller)
    check_writable(synced.path)
    synced.open(given, partial(_first_rows, synced.path, sources, find))
    return synced


def _csv_beside(path: Path, table: Table, progress: Progress, find: bool) -> Path:
    """A workbook or another tool's export would not survive a rewrite, so answers go to a copy."""
    copy = path.with_name(f"{path.stem}.labelled.csv")
    if not copy.exists():
        frame = EditedTable(table, []).frame()
        if find and table.empty_pictures:
            frame = pd.concat([frame, pd.DataFrame({"image": list(table.empty_pictures)})])
        with atomic(copy) as file:
            file.writelines(csv_bytes(frame))
        if (schema := path.with_suffix(".schema.toml")).is_file():
            shutil.copyfile(schema, copy.with_suffix(".schema.toml"))
        elif entries := dict.fromkeys(table.passed_over, IGNORE) | dict(table.declares):
            with atomic(copy.with_suffix(".schema.toml")) as file:
                file.write(tomlkit.dumps(entries).encode())
    progress.note(
        f"{path.name} cannot be rewritten whole, so it stays as it is. The answers go to "
        f"{copy.name}: edit that file from now on, and train on it."
    )
    return copy


def _first_rows(path: Path, sources: Sources, find: bool) -> pd.DataFrame:
    """A row for each picture of the folder, or for each row of the features."""
    if path.suffix.lower() != ".csv":
        raise InputError(f"There is no table {path}. The name of a new one must end in .csv.")
    if sources.features is None:
        folder = sources.images or path.parent
        names = [name_in_table(file, folder) for file in images_in(folder)]
        return pd.DataFrame({"image": names} | dict.fromkeys(BOX_NAMES if find else (), ""))
    pictures = sources.features
    if pictures.names is None or pictures.boxes is None:
        return pd.DataFrame({"id": range(len(sources.features.rows))})
    frame = pd.DataFrame({"image": pictures.names})
    if any(pictures.boxes):
        boxes = [box or (None,) * 4 for box in pictures.boxes]
        frame[list(BOX_NAMES)] = pd.DataFrame(boxes, dtype=object)
    return frame
