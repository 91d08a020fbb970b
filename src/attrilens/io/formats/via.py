"""The VGG Image Annotator's JSON and CSV."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from attrilens.io.formats.imported import Imported, Row, frames_done, in_pixels, refuse_repeats
from attrilens.io.formats.parsing import MalformedError
from attrilens.io.formats.records import Fields
from attrilens.io.formats.shapes import boxed, polygon_box, turned

LAYOUT = "VGG Image Annotator"
SHAPE = "region_shape_attributes"
_FILES = "_via_img_metadata"
_BOOKKEEPING = ("file_size", "size", "region_count")


class _File(msgspec.Struct):
    filename: str
    regions: list[Row] | dict[str, Row] | None
    file_attributes: Row = {}


class _Shape(msgspec.Struct):
    name: Any = None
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


def is_via(document: Any) -> bool:
    files = document.get(_FILES, document) if isinstance(document, dict) else None
    if not files or not isinstance(files, dict):
        return False
    return all(isinstance(f, dict) and {"regions", "filename"} <= f.keys() for f in files.values())


def read_via(document: Any, folder: Path) -> Imported:
    imported = Imported(LAYOUT, declares=in_pixels(), folders=[folder, folder / "images"])
    imported.leave_unread(document.keys() - {_FILES} if _FILES in document else ())
    records = []
    for file in imported.convert(document.get(_FILES, document), dict[str, _File]).values():
        regions = list(file.regions.values()) if isinstance(file.regions, dict) else file.regions
        refuse_repeats(len(file.file_attributes), len(regions or ()))
        picture = {"filename": file.filename, "file_attributes": file.file_attributes}
        for region in regions or [{}]:
            records.append(picture | {f"region_{key}": value for key, value in region.items()})
    return _with_regions(imported, records)


def read_via_rows(records: Iterable[Row], folder: Path) -> Imported:
    """The rows of its CSV, with their JSON parsed."""
    imported = Imported(LAYOUT, declares=in_pixels(), folders=[folder, folder / "images"])
    return _with_regions(imported, records)


def _with_regions(imported: Imported, records: Iterable[Row]) -> Imported:
    fields = Fields(imported)
    for record in records:
        shape = record.get(SHAPE)
        box = _box(imported.convert(shape, _Shape, f"{SHAPE}.")) if isinstance(shape, dict) else {}
        imported.leave_unread(name for name in _BOOKKEEPING if name in record)
        rest = {
            name.removeprefix("#"): cell
            for name, cell in record.items()
            if name not in (SHAPE, *_BOOKKEEPING) and cell != "{}"
        }
        imported.rows.append(fields.cells(rest, "") | box)
    undone = imported.rows[frames_done(["xmin" in row for row in imported.rows]) :]
    key = imported.image_key
    imported.unfinished = {str(row.get(key)) for row in undone}
    return imported


def _box(shape: _Shape) -> Row:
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
