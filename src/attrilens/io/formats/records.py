"""Rows whose cells may be JSON: JSON Lines, VIA, Hugging Face's metadata, Label Studio's CSV."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from attrilens.dataset.texts import text_of
from attrilens.io.formats.imported import (
    Imported,
    Row,
    boxed,
    column_for,
    in_pixels,
    polygon_box,
    refuse_repeats,
    region_rows,
    turned,
)
from attrilens.io.formats.label_studio import is_region, region_row
from attrilens.io.formats.parsing import MalformedError
from attrilens.io.tables.cells import Column
from attrilens.io.tables.table import Table

_VIA_BOOKKEEPING = ("file_size", "size", "region_count")
_OBJECT_CLASSES = ("category", "categories", "label", "labels")


class _ViaFile(msgspec.Struct):
    filename: str
    regions: list[Row] | dict[str, Row] | None
    file_attributes: Row = {}


class _ViaShape(msgspec.Struct):
    all_points_x: list[float] | None = None
    all_points_y: list[float] = []
    cx: float | None = None
    cy: float | None = None
    r: float = 0
    rx: float = 0
    ry: float = 0
    theta: float = 0
    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None


def has_json(column: Column) -> bool:
    cells = () if column.numeric else column.cells[:200]
    return any(cell.startswith(('{"', '[{"')) and _parsed(cell) is not cell for cell in cells)


def records_of(table: Table) -> Iterator[Row]:
    """A table's rows, with their JSON parsed."""
    return rows_of(table, lambda c: map(_parsed, c.cells) if has_json(c) else c.cells)


def rows_of(table: Table, distinct: Callable[[Column], Iterable[Any]]) -> Iterator[Row]:
    """A table's rows by column name. `distinct` gives a value for each of a column's `cells`."""
    cells = {c.name: np.fromiter(distinct(c), object)[c.codes] for c in table.columns if c.name}
    return (dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True))


def via_records(document: Any) -> list[Row] | None:
    """The regions of VIA's JSON, as its CSV has them; None for any other document."""
    files = document.get("_via_img_metadata", document) if isinstance(document, dict) else {}
    if not files or not isinstance(files, dict):
        return None
    if not all(isinstance(file, dict) and "regions" in file for file in files.values()):
        return None
    records = []
    for file in msgspec.convert(files, dict[str, _ViaFile]).values():
        regions = list(file.regions.values()) if isinstance(file.regions, dict) else file.regions
        refuse_repeats(len(file.file_attributes), len(regions or ()))
        picture = {"filename": file.filename, "file_attributes": file.file_attributes}
        for region in regions or [{}]:
            records.append(picture | {f"region_{key}": value for key, value in region.items()})
    return records


def read_records(records: Iterable[Row], layout: str, folder: Path) -> Imported:
    """A row for each record, or for each of its regions or objects."""
    imported, split = Imported(layout, folders=[folder, folder / "images"]), []
    in_regions = False
    for record in records:
        row: Row = {}
        parts: list[Row] = []
        for name, cell in record.items():
            if isinstance(cell, list) and cell and all(map(is_region, cell)):
                regions = map(region_row, cell)
                parts += [box | {"class": labels[0] if labels else None} for box, labels in regions]
            elif isinstance(cell, dict) and isinstance(cell.get("bbox"), list):
                parts += _objects(cell)
            elif name == "region_shape_attributes":
                row, in_regions = row | (_via_box(cell) if isinstance(cell, dict) else {}), True
            elif not (name in _VIA_BOOKKEEPING and "region_shape_attributes" in record):
                row |= _spread(name.removeprefix("#"), cell)
        split.append((row, parts))
    # In Label Studio's CSV, choices for each region are a list in the regions' order.
    lists = (
        (name, len(c), len(parts))
        for row, parts in split
        for name, c in row.items()
        if isinstance(c, _Each)
    )
    by_region = {name for name, count, regions in lists if count == regions}
    for row, parts in split:
        for name in [name for name in row if name in by_region and text_of(row[name])]:
            each = cell if isinstance(cell := row.pop(name), _Each) else [cell]
            for part, value in zip(parts, each, strict=True) if len(each) == len(parts) else ():
                part[name] = value
            if len(each) != len(parts) and not imported.notes:
                imported.notes.append(
                    f"Where {name!r} is not given for every region of a picture, this export does "
                    "not say whose it is, so it is unknown. The full JSON export does say."
                )
        imported.rows += region_rows(row, parts)
    if any(parts for _, parts in split) or in_regions:
        imported.declares = in_pixels()
    return imported


class _Each(list[Any]):
    """A list that came as JSON in a cell, and may have an item for each region."""


def _spread(name: str, cell: Any) -> Row:
    """One cell as columns: an object's keys are columns of their own."""
    if isinstance(cell, list):
        if name.lower() in ("bbox", "box"):
            return {name: json.dumps(cell)}
        items = [item.get("choices", item) if isinstance(item, dict) else item for item in cell]
        return {} if any(isinstance(item, dict) for item in items) else {name: _Each(items)}
    if not isinstance(cell, dict):
        return {} if cell == "{}" else {name: cell}
    if "choices" in cell:
        return {name: msgspec.convert(cell["choices"], list[Any])}
    row: Row = {}
    for key, value in cell.items():
        column = key if key == "class" else column_for(key)
        # VIA writes ticked boxes as an object, and its dropdowns as text.
        if isinstance(value, dict) and all(isinstance(tick, bool) for tick in value.values()):
            row[column] = [tag for tag, tick in value.items() if tick]
        else:
            row |= _spread(column, value)
    return row


def _objects(cell: Row) -> list[Row]:
    """Hugging Face's lists for each object, with COCO's kind of box."""
    boxes = msgspec.convert(cell["bbox"], list[tuple[float, float, float, float]])
    objects = [boxed([(x, y), (x + width, y + height)]) for x, y, width, height in boxes]
    for key, values in cell.items():
        if not isinstance(values, list) or key in ("bbox", "area"):
            continue
        if len(values) < len(objects):
            raise MalformedError(f"{len(objects):,} boxes have only {len(values):,} of {key!r}")
        for row, value in zip(objects, values, strict=False):
            row["class" if key in _OBJECT_CLASSES else key] = value
    return objects


def _via_box(attributes: Row) -> Row:
    shape = msgspec.convert(attributes, _ViaShape, strict=False)
    if shape.all_points_x is not None:
        return polygon_box(shape.all_points_x, shape.all_points_y)
    if shape.cx is not None and shape.cy is not None:
        across, down = shape.rx or shape.r, shape.ry or shape.r
        box = shape.cx - across, shape.cy - down, shape.cx + across, shape.cy + down
        return boxed(turned(box, math.degrees(shape.theta)))
    if shape.x is None or shape.y is None:
        return {}
    if shape.width is None or shape.height is None:
        raise MalformedError("a region lacks its width or height")
    return boxed([(shape.x, shape.y), (shape.x + shape.width, shape.y + shape.height)])


def _parsed(cell: str) -> Any:
    if cell.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell
