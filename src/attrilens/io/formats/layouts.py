"""Tables in other layouts than a row for each picture and a column for each attribute."""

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
from attrilens.io.formats.imported import Imported, Row
from attrilens.io.formats.records import has_json, read_records, records_of, rows_of
from attrilens.io.paths import is_image_name
from attrilens.io.tables import sheets
from attrilens.io.tables.boxes import find_boxes
from attrilens.io.tables.declared import IGNORE, SETTINGS
from attrilens.io.tables.guess import called, is_id, words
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
    """Convert a table that has JSON in its cells, is in long form, or is a shop's export.

    With `by_picture`, a row that names several pictures also becomes a row for each.
    """
    if not table.layout and any(map(has_json, table.columns)):
        imported = read_records(records_of(table.records()), "JSON in cells", table.folder)
        table = _converted(table, imported)
    table = _from_shop(_from_long_form(table))
    return _from_picture_columns(table) if by_picture else table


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
    return imported.table(table.name)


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
    return _converted(table, Imported("a table in long form", rows, {}, [table.folder], [note]))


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
