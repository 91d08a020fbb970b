"""Tables in other layouts than a row for each picture and a column for each attribute."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from attrilens.dataset.texts import NO, YES, clean, key_of, number_of
from attrilens.errors import InputError
from attrilens.io.formats import label_studio_rows, via
from attrilens.io.formats.crowds import read_crowd
from attrilens.io.formats.imported import Imported, Row
from attrilens.io.formats.json_cells import has_json, records_of, rows_of
from attrilens.io.formats.records import read_records
from attrilens.io.formats.tabulating import table_of
from attrilens.io.paths import is_image_name, with_slashes
from attrilens.io.tables import sheets
from attrilens.io.tables.boxes import find_boxes
from attrilens.io.tables.cells import Column
from attrilens.io.tables.declared import IGNORE, SETTINGS
from attrilens.io.tables.guess import called, is_id, words
from attrilens.io.tables.own_columns import own_name
from attrilens.io.tables.roles import find_image, names_images
from attrilens.io.tables.table import Table, from_frame, refuse_vast

_ATTRIBUTE_NAMES = (
    "attribute",
    "attributename",
    "attributeid",
    "attr",
    "trait",
    "variable",
    "property",
)
_VALUE_NAMES = ("ispresent", "present", "value", "attributevalue", "answer", "label")
_FOLDER_NAMES = ("relativepath", "folder", "subfolder", "directory", "dir", "path", "folderpath")
_SHOP_BOOKKEEPING = re.compile(
    r"(variant|seo|google|image (position|alt)|option\d name|cost|price|compare|included|inventory)"
    r"\b.*|body html|published.*|status|gift card|title|option\d linked to"
)
_VIEW = re.compile(
    r"(?:(?:image|img|photo|picture|pic|view|file) ?)?(?:url |src |path )?"
    r"(\d+|front|back|side|left|right|top|bottom|detail|main)(?: (?:image|img|photo|picture|view))?"
    r"(?: (?:url|src|path))?"
)


def usual_layout(table: Table, by_picture: bool) -> Table:
    """Convert a table that is a labelling tool's export, is in long form, or is a shop's export.

    With `by_picture`, a row that names several pictures also becomes a row for each.
    """
    if not table.layout and (imported := _as_export(table)):
        table = _converted(table, imported)
    table = _from_shop(_from_long_form(table))
    return _with_folders(_from_picture_columns(table)) if by_picture else table


def _as_export(table: Table) -> Imported | None:
    """The rows of a table that another tool wrote in a layout of its own."""
    if imported := read_crowd(table):
        return imported
    names = [column.name for column in table.columns]
    from_label_studio = label_studio_rows.has_its_columns(names) and not any(map(own_name, names))
    if not from_label_studio and not any(map(has_json, table.columns)):
        return None
    records = list(records_of(table.records()))
    if label_studio_rows.are_its_rows(records):
        return label_studio_rows.read_label_studio_rows(records, table.folder)
    if via.SHAPE in names:
        return via.read_via_rows(records, table.folder)
    return read_records(records, "JSON in cells", table.folder)


def read_spaced(path: Path) -> Table | None:
    """A text table with spaces between its columns, as CelebA's; None if the file is not one."""
    dialect = sheets.dialect_of(path)
    with path.open(encoding=dialect.encoding) as file:
        lines = (line.split() for line in file if line.strip())
        top = list(islice(lines, 40))
        header, *body = top[len(top) > 2 and len(top[0]) == 1 :] or [[]]
        if not body or {len(cells) for cells in body} != {len(body[0])} or len(body[0]) < 2:
            return None
        if (
            any(dialect.separator in cell for cells in top for cell in cells)
            or dialect.separator != ","
        ):
            return None
        numbers = not np.isnan([number_of(cell) for cells in body for cell in cells]).any()
        if not numbers and not all(is_image_name(cells[0]) for cells in body):
            return None
        if is_image_name(header[0]) or not np.isnan(list(map(number_of, header))).any():
            raise InputError(
                f"{path.name} has spaces between its columns and no header. Add a first line of "
                "column names; in long form, with a row for each image and attribute, that is: "
                "image attribute value"
            )
        header = ["image"] * (len(header) == len(body[0]) - 1) + header
        refuse_vast(path.name, sheets.count_lines(path), len(header))
        body += lines
    if odd := next((cells for cells in body if len(cells) != len(header)), None):
        raise InputError(
            f"{path.name} has spaces between its columns, and {len(odd)} cells in the row of "
            f"{odd[0]!r} but {len(header)} columns. Save it as CSV."
        )
    table = from_frame(pd.DataFrame(body, columns=header, dtype=object), path.name, path.parent)
    return replace(table, layout="a table with spaces between its columns")


def _converted(table: Table, imported: Imported) -> Table:
    settings = {**table.declares.get(SETTINGS, {}), **imported.declares.get(SETTINGS, {})}
    imported.declares = {**table.declares, **imported.declares, SETTINGS: settings}
    imported.notes = table.notes + imported.notes
    imported.passed_over = {**table.passed_over, **imported.passed_over}
    imported.leave_unread(table.unread)
    return table_of(imported, table.name)


def _from_long_form(table: Table) -> Table:
    """From a row for each image and attribute, or for each image and tag."""
    names, values = called(table.columns, _ATTRIBUTE_NAMES), called(table.columns, _VALUE_NAMES)
    if not (names and values):
        names, values = names or called(table.columns, ["tag"]), []
    others = [column for column in table.columns if column not in (*names[:1], *values[:1])]
    image = names and (find_image(table, others, False) or next(filter(is_id, others), None))
    if not image or len(image.cells) > 0.9 * len(table):
        return table
    subject = [image.name, *(column.name for column in find_boxes(table, others, False).columns)]
    answers: defaultdict[tuple[str, ...], dict[str, list[str]]] = defaultdict(dict)
    rest: dict[tuple[str, ...], Row] = {}
    varying: set[str] = set()
    spellings: dict[str, str] = {}
    for row in rows_of(table.records(), lambda column: column.texts):
        key, name = tuple(row[column] for column in subject), row.pop(names[0].name)
        name = spellings.setdefault(key_of(name), name)
        answers[key].setdefault(name, []).append(row.pop(values[0].name) if values else name)
        varying |= {
            column for column, cell in rest.setdefault(key, row).items() if cell != row[column]
        }
    if len(rest) > 0.9 * len(table):
        return table
    rows = []
    for key, by_name in answers.items():
        row = {column: cell for column, cell in rest[key].items() if column not in varying}
        if not values:
            rows.append(row | {names[0].name: [name for name in by_name if name]})
            continue
        for name in filter(None, by_name):
            row[f"{names[0].name} {name}" if name.isdecimal() else name] = _agreed(by_name[name])
        rows.append(row)
    note = f"{table.name} is in long form. It has a row for each of {len(rows):,} pictures here."
    imported = Imported("a table in long form", rows, {}, [table.folder], [note])
    imported.leave_unread(sorted(varying))
    return _converted(table, imported)


def _agreed(cells: list[str]) -> str | list[str]:
    """One image's values for one attribute: several tags, or the vote of several annotators."""
    counts = Counter(map(key_of, cells)).most_common(2)
    if len(counts) > 1 and not {key for key, _ in counts} <= YES | NO:
        return list(dict.fromkeys(cells))
    tied = len(counts) > 1 and counts[0][1] == counts[1][1]
    return "?" if tied else next(cell for cell in cells if key_of(cell) == counts[0][0])


def _from_shop(table: Table) -> Table:
    """A product's ``Handle`` is on each of its rows, and much else on the first alone."""
    if not (handles := called(table.columns, ["handle", "urlhandle"])) or not called(
        table.columns, ["imagesrc", "productimageurl", "option1value", "imageposition"]
    ):
        return table
    table = table.records()
    handle = table.columns[handles[0].position]
    _, first, product = np.unique(handle.codes, return_index=True, return_inverse=True)
    later, cells = np.arange(len(table)) != first[product], {}
    declares: dict[str, Any] = {SETTINGS: {"group": handle.name}}
    for column in (column for column in table.columns if column.name):
        codes, name = column.codes, column.name
        if not names_images(column) and column.blank[codes[later]].all():
            codes = codes[first[product]]
        if re.fullmatch(r"option ?\d value", words(column)):
            option = called(
                table.columns, [words(column).replace(" ", "").replace("value", "name")]
            )
            if option and len(titles := option[0].counted()) == 1:
                name = name if table.present(titles[0][0]) else titles[0][0]
        cells[name] = np.array(column.texts, object)[codes]
        if _SHOP_BOOKKEEPING.fullmatch(words(column)):
            declares[name] = IGNORE
    products = from_frame(pd.DataFrame(cells, dtype=object), table.name, table.folder)
    return replace(products, layout="a shop's export", declares=declares, notes=table.notes)


def _with_folders(table: Table) -> Table:
    """Join a column of folders to one of file names, where the names alone would not do."""
    image = (
        find_image(table, table.columns, False) if called(table.columns, _FOLDER_NAMES) else None
    )
    if not image or not names_images(image) or any(re.search(r"[/\\]", t) for t in image.texts):
        return table
    names = np.array(image.texts, object)[image.codes]
    for column in (c for c in called(table.columns, _FOLDER_NAMES) if c is not image):
        folders = [f"{with_slashes(text).rstrip('/')}/" if text else "" for text in column.texts]
        paths = np.where(names == "", "", np.array(folders, object)[column.codes] + names)
        is_there = (os.path.isfile(table.folder / path) for path in paths[:20])  # noqa: PTH113
        is_needed = not os.path.isfile(table.folder / names[0]) and any(is_there)  # noqa: PTH113
        if not names_images(column) and (is_needed or len(set(paths)) > len(set(names))):
            joined = Column.of(image.header, image.position, pd.Series(paths))
            return replace(
                table,
                columns=[joined if c is image else c for c in table.columns],
                layout=table.layout or "a table with a column of folders",
                passed_over={**table.passed_over, column.name: "the pictures' folders"},
                dialect=None,
                frame=None,
            )
    return table


def _from_picture_columns(table: Table) -> Table:
    """Give each picture in columns such as ``front`` and ``back`` a row of its own."""
    named = (column for column in table.columns if _VIEW.fullmatch(words(column)))
    views = [column for column in named if column.known.any() and names_images(column)]
    if views:
        views[:0] = islice(filter(names_images, called(table.columns, ["image", "photo"])), 1)
    if len(views) < 2:
        return table
    names = [column.name for column in views]
    ids = (c for c in table.columns if is_id(c) and len(c.cells) == len(table))
    group, rows = next((c.name for c in ids if c.name not in names), "product id"), []
    for number, row in enumerate(rows_of(table.records(), lambda column: column.texts), 1):
        rest = {group: number} | {name: cell for name, cell in row.items() if name not in names}
        rows += [{"image": row[name]} | rest for name in names if clean(row[name])]
    note = f"Each picture in {', '.join(names)} has a row of its own, grouped by {group!r}."
    layout, declares = "a table with several pictures in a row", {SETTINGS: {"group": group}}
    return _converted(table, Imported(layout, rows, declares, [table.folder], [note]))
