"""Rows whose cells may be JSON: JSON Lines, VIA, Hugging Face's metadata, Label Studio's CSV."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrilens.dataset.texts import text_of
from attrilens.io.formats.export import Export, Row, boxed, column_for, in_pixels, turned
from attrilens.io.formats.label_studio import is_region, region_row
from attrilens.io.tables.cells import Column
from attrilens.io.tables.table import Table

_VIA_RECORDS = ("file_size", "size", "region_count")
_OBJECT_CLASSES = ("category", "categories", "label", "labels")


def has_json(column: Column) -> bool:
    cells = () if column.numeric else column.cells[:200]
    return any(cell.startswith(('{"', '[{"')) and _parsed(cell) is not cell for cell in cells)


def records_of(table: Table) -> Iterator[Row]:
    """A table's rows, with their JSON parsed."""
    cells = {}
    for column in (column for column in table.columns if column.name):
        own = list(map(_parsed, column.cells)) if has_json(column) else column.cells
        cells[column.name] = [own[code] for code in column.codes]
    return (dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True))


def via_records(document: Any) -> list[Row] | None:
    """The regions of VIA's JSON, as its CSV has them; None for any other document."""
    files = document.get("_via_img_metadata", document) if isinstance(document, dict) else {}
    if not files or not all(isinstance(own, dict) and "regions" in own for own in files.values()):
        return None
    return [
        {"filename": own["filename"], "file_attributes": own.get("file_attributes", {})}
        | {f"region_{key}": value for key, value in region.items()}
        for own in files.values()
        for region in (
            list(own["regions"].values()) if isinstance(own["regions"], dict) else own["regions"]
        )
        or [{}]
    ]


def read_records(records: Iterable[Row], layout: str, folder: Path) -> Export:
    """A row for each record, or for each of its regions or objects."""
    export, split = Export(layout, folders=[folder, folder / "images"]), []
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
            elif not (name in _VIA_RECORDS and "region_shape_attributes" in record):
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
        for name in (name for name in by_region if text_of(row.get(name))):
            each = cell if isinstance(cell := row.pop(name), _Each) else [cell]
            for part, own in zip(parts, each, strict=True) if len(each) == len(parts) else ():
                part[name] = own
            if len(each) != len(parts) and not export.notes:
                export.notes.append(
                    f"Where {name!r} is not given for every region of a picture, this export does "
                    "not say whose it is, so it is unknown. The full JSON export does say."
                )
        export.rows += [row | part for part in parts] or [row]
    if any(parts for _, parts in split) or in_regions:
        export.declares = in_pixels()
    return export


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
        return {name: list(cell["choices"])}
    row: Row = {}
    for key, own in cell.items():
        # VIA writes ticked boxes as an object, and its dropdowns as text.
        ticked = isinstance(own, dict) and all(isinstance(tick, bool) for tick in own.values())
        column = key if key == "class" else column_for(key)
        row |= (
            {column: [tag for tag, tick in own.items() if tick]} if ticked else _spread(column, own)
        )
    return row


def _objects(cell: Row) -> list[Row]:
    """Hugging Face's lists for each object, with COCO's kind of box."""
    lists = {
        key: own
        for key, own in cell.items()
        if isinstance(own, list) and key not in ("bbox", "area")
    }
    return [
        boxed([(x, y), (x + width, y + height)])
        | {"class" if key in _OBJECT_CLASSES else key: own[i] for key, own in lists.items()}
        for i, (x, y, width, height) in enumerate(cell["bbox"])
    ]


def _via_box(shape: Row) -> Row:
    if "all_points_x" in shape:
        return boxed(zip(shape["all_points_x"], shape["all_points_y"], strict=True))
    if "cx" in shape:
        across, down = (shape.get(key, shape.get("r", 0)) for key in ("rx", "ry"))
        centre = shape["cx"], shape["cy"]
        box = centre[0] - across, centre[1] - down, centre[0] + across, centre[1] + down
        return boxed(turned(box, math.degrees(shape.get("theta", 0))))
    x, y = shape.get("x"), shape.get("y")
    return (
        {} if x is None or y is None else boxed([(x, y), (x + shape["width"], y + shape["height"])])
    )


def _parsed(cell: str) -> Any:
    if cell.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell
