"""Tables in other layouts than a row for each picture and a column for each attribute."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from attrilens.dataset.texts import NO, YES, clean, key_of, number_of
from attrilens.errors import InputError
from attrilens.io.formats.export import Export, Row
from attrilens.io.formats.records import has_json, read_records, records_of
from attrilens.io.paths import is_image_name
from attrilens.io.tables import sheets
from attrilens.io.tables.boxes import find_boxes
from attrilens.io.tables.cells import Column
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
_SHOP_RECORDS = re.compile(
    r"(variant|seo|google|image (position|alt)|option\d name|cost|price|compare|included|inventory)"
    r"\b.*|body html|published.*|status|gift card|title|option\d linked to"
)
_VIEW = re.compile(
    r"(?:(?:image|img|photo|picture|pic|view|file) ?)?(?:url |src |path )?"
    r"(\d+|front|back|side|left|right|top|bottom|detail|main)(?: (?:image|img|photo|picture|view))?"
    r"(?: (?:url|src|path))?"
)


def usual_layout(table: Table, by_picture: bool) -> Table:
    """`table`, converted if it has JSON in its cells, is in long form, or is a shop's export; and,
    if its rows are to be matched `by_picture`, if it has several pictures in a row.
    """
    if not table.layout and any(map(has_json, table.columns)):
        table = _converted(
            table, read_records(records_of(table.records()), "JSON in cells", table.folder)
        )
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


def _converted(table: Table, export: Export) -> Table:
    settings = {**table.declares.get(SETTINGS, {}), **export.declares.get(SETTINGS, {})}
    export.declares = {**table.declares, **export.declares, SETTINGS: settings}
    export.notes = table.notes + export.notes
    return export.table(table.name)


def _texts(table: Table) -> Iterator[Row]:
    cells = {c.name: np.array(c.texts, object)[c.codes] for c in table.columns if c.name}
    return (dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True))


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
    said: defaultdict[tuple[str, ...], defaultdict[str, list[str]]] = defaultdict(
        lambda: defaultdict(list)
    )
    rest: dict[tuple[str, ...], Row] = {}
    varying: set[str] = set()
    for row in _texts(table.records()):
        key, name = tuple(row[column] for column in subject), row.pop(names[0].name)
        said[key][name].append(row.pop(values[0].name) if values else name)
        varying |= {
            column for column, cell in rest.setdefault(key, row).items() if cell != row[column]
        }
    if len(rest) > 0.9 * len(table):
        return table
    rows = []
    for key, own in said.items():
        row = {column: cell for column, cell in rest[key].items() if column not in varying}
        if not values:
            rows.append(row | {names[0].name: [name for name in own if name]})
            continue
        rows.append(
            row | {_named(name, names[0]): _agreed(cells) for name, cells in own.items() if name}
        )
    note = f"{table.name} is in long form. It has a row for each of {len(rows):,} pictures here."
    return _converted(table, Export("a table in long form", rows, {}, [table.folder], [note]))


def _named(name: str, column: Column) -> str:
    return f"{column.name} {name}" if name.isdecimal() else name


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
        if _SHOP_RECORDS.fullmatch(words(column)):
            declares[name] = IGNORE
    found = from_frame(pd.DataFrame(cells, dtype=object), table.name, table.folder)
    return replace(found, layout="a shop's export", declares=declares, notes=table.notes)


def _from_picture_columns(table: Table) -> Table:
    """From columns such as ``front`` and ``back``, or ``image`` and ``image2``, to a row for
    each.
    """
    views = [
        c for c in table.columns if _VIEW.fullmatch(words(c)) and c.known.any() and names_images(c)
    ]
    if views:
        views = [c for c in called(table.columns, ["image", "photo"]) if names_images(c)][
            :1
        ] + views
    if len(views) < 2:
        return table
    names = [column.name for column in views]
    ids = (
        c.name
        for c in table.columns
        if is_id(c) and c.name not in names and len(c.cells) == len(table)
    )
    group, rows = next(ids, "product id"), []
    for number, row in enumerate(_texts(table.records()), 1):
        rest = {group: number} | {name: cell for name, cell in row.items() if name not in names}
        rows += [{"image": row[name]} | rest for name in names if clean(row[name])]
    note = f"Each picture in {', '.join(names)} has a row of its own, grouped by {group!r}."
    export = Export(
        "a table with several pictures in a row",
        rows,
        {SETTINGS: {"group": group}},
        [table.folder],
        [note],
    )
    return _converted(table, export)
