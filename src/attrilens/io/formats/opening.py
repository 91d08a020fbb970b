"""Any table, export or folder of labels, told by its content and opened as a `Table`."""

import os
from dataclasses import replace
from pathlib import Path

from attrilens.io.formats.class_folders import read_class_folders
from attrilens.io.formats.files import read_file
from attrilens.io.formats.folders import annotations_in, has_pictures, label_files_in, lone_export
from attrilens.io.formats.layouts import read_spaced, usual_layout
from attrilens.io.formats.parsing import expecting
from attrilens.io.formats.splits import Part, part_of
from attrilens.io.formats.tabulating import table_of
from attrilens.io.tables.table import PARQUET, WORKBOOKS, Source, Table, read_table


def open_table(source: Source, part: Part = None, by_picture: bool = True) -> Table:
    """Open whatever holds labels.

    Of an export or folder with splits, the `part` for evaluation is its labelled test split, or
    else its validation split; the part for training is the rest.
    """
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    table = None
    if path and is_folder(path):
        return _open_folder(path, part, by_picture)
    if path and os.path.isfile(path) and path.suffix.lower() not in WORKBOOKS | PARQUET:  # noqa: PTH113
        with expecting(path.name, "JSON or XML"):
            imported = read_file(path)
            table = part_of(table_of(imported, path.name), part) if imported else None
        with expecting(path.name, "text"):
            if table is None and path.suffix.lower() == ".txt":
                table = read_spaced(path)
    if table is None:
        table = read_table(source)
    with expecting(table.name, "an export with JSON in its cells"):
        return usual_layout(table, by_picture)


def is_folder(source: object) -> bool:
    return isinstance(source, str | Path) and os.path.isdir(Path(source).expanduser())  # noqa: PTH112


def stands_for_its_annotations(folder: Path) -> bool:
    """Whether a folder to predict on means its annotations' rows, and not its pictures.

    It does if they give boxes, or if it holds no pictures.
    """
    with expecting(folder.name, "annotations"):
        imported = annotations_in(folder, label_files_in(folder))
    return imported is not None and (imported.has_boxes or not has_pictures(folder))


def _open_folder(folder: Path, part: Part, by_picture: bool) -> Table:
    with expecting(str(folder), "a folder of annotations"):
        files = label_files_in(folder)
        annotations = annotations_in(folder, files)
        imported = annotations or read_class_folders(folder, files)
        if not annotations and len({row["class"] for row in imported.rows}) < 2:
            annotations = lone_export(folder, files)
        table = part_of(table_of(annotations or imported, str(folder)), part)
    with expecting(table.name, "an export with JSON in its cells"):
        table = usual_layout(table, by_picture)
    return replace(table, origin="annotation folder" if annotations else "class folders")
