"""An object in any tool's JSON: its shape and its class, told by the usual names of its fields."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from attrilens.dataset.texts import number_of, text_of
from attrilens.io.formats.imported import Row
from attrilens.io.formats.parsing import MalformedError
from attrilens.io.formats.shapes import Point, extent
from attrilens.io.tables.boxes import CENTRE, CORNERS, LAYOUTS

CLASS_FIELDS = (
    "class", "label", "category", "classname", "labelname", "categoryname", "classtitle", "tagname",
    "toollabel", "name", "labels", "categories", "tag", "classid", "categoryid", "labelid", "cls",
)  # fmt: skip
CONFIDENCE_FIELDS = ("conf", "confidence", "score", "probability", "prob")
_BOX_FIELDS = (
    "bbox", "box", "box2d", "boundingbox", "bndbox", "coordinates", "rect", "rectangle", "xyxy",
    "region", "geometry", "bounds",
)  # fmt: skip
_POINT_FIELDS = ("points", "polygon", "poly2d", "vertices", "contour", "exterior", "paths", "path")
_EDGE_NAMES = [(names.split(), layout) for names, layout in LAYOUTS]
_GEOMETRY = {*_BOX_FIELDS, *_POINT_FIELDS, "x3", "y3", "x4", "y4"}
_GEOMETRY |= {name for names, _ in _EDGE_NAMES for name in names}


@dataclass(frozen=True)
class Shape:
    """The cells of a box, in the file's own unit, and the `fields` that gave them.

    Four bare numbers stay one cell, ``bbox``, since the pictures must settle what they are.
    """

    cells: Row
    fields: tuple[str, ...]


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A field's name without case or punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def shape_of(item: Row) -> Shape | None:
    keys = {plain(key): key for key in item}
    # Create ML and Roboflow's detections give a box's centre as x and y.
    if shape := _named_edges(item, keys, centred={"confidence", "class"} <= keys.keys()):
        return shape
    for key in (keys[name] for name in _BOX_FIELDS if name in keys):
        value = item[key]
        if isinstance(value, dict):
            inner = {plain(name): name for name in value}
            shape = _named_edges(value, inner, centred=plain(key) == "coordinates")
            if shape := shape or shape_of(value):
                return Shape(shape.cells, (key,))
        elif isinstance(value, list) and len(value) == 4 and not _nested(value):
            edges = [_number(edge) for edge in value]
            is_corners = plain(key) == "xyxy"
            cells = extent([edges[:2], edges[2:]]) if is_corners else {"bbox": str(edges)}
            return Shape(cells, (key,))
    for key in (keys[name] for name in (*_POINT_FIELDS, *_BOX_FIELDS) if name in keys):
        if points := list(_points(item[key])):
            if item.get("shape_type") == "circle" and len(points) == 2:
                points = _square_round_circle(*points)
            return Shape(extent(points), (key,))
    return None


def other_shape_fields(value: Any, within: str) -> Iterator[str]:
    """The dotted names of the fields inside a shape that say nothing of where it is."""
    if isinstance(value, dict):
        for name, inner in value.items():
            if plain(name) in _GEOMETRY:
                yield from other_shape_fields(inner, f"{within}.{name}")
            else:
                yield f"{within}.{name}"
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for item in value:
            yield from other_shape_fields(item, within)


def class_field(item: Row) -> str | None:
    """The field with an object's class: a name, if it has one beside a number."""
    keys = {plain(key): key for key, value in item.items() if not isinstance(value, dict | bool)}
    named = [keys[name] for name in CLASS_FIELDS if name in keys]
    in_words = (key for key in named if not text_of(item[key]).isdecimal())
    return next(in_words, named[0] if named else None)


def _named_edges(item: Row, keys: Mapping[str, str], centred: bool) -> Shape | None:
    for names, layout in _EDGE_NAMES:
        if not all(name in keys for name in names):
            continue
        fields = [keys[name] for name in names]
        x, y, c, d = (_number(item[field]) for field in fields)
        if layout == CORNERS:
            box = x, y, c, d
        elif layout == CENTRE or (centred and names[0] == "x"):
            box = x - c / 2, y - d / 2, x + c / 2, y + d / 2
        else:
            box = x, y, x + c, y + d
        # Ultralytics gives a turned box's four corners as x1 to y4.
        more = [(keys[f"x{k}"], keys[f"y{k}"]) for k in "34" if {f"x{k}", f"y{k}"} <= keys.keys()]
        points = [box[:2], box[2:]] + [(_number(item[a]), _number(item[b])) for a, b in more]
        return Shape(extent(points), (*fields, *(field for pair in more for field in pair)))
    return None


def _points(value: Any) -> Iterator[Point]:
    """The points in lists of pairs, of ``x`` and ``y``, or of further such lists."""
    if isinstance(value, dict):
        keys = {plain(key): key for key in value}
        if {"x", "y"} <= keys.keys() and not isinstance(value[keys["x"]], list):
            yield _number(value[keys["x"]]), _number(value[keys["y"]])
        for name in _POINT_FIELDS:
            yield from _points(value[keys[name]]) if name in keys else ()
    elif isinstance(value, list) and _nested(value):
        for item in value:
            yield from _points(item)
    elif isinstance(value, list) and len(value) % 2 == 0:
        numbers = [number_of(text_of(item)) for item in value]
        if not all(map(math.isnan, numbers)):
            yield from zip(map(_number, value[::2]), map(_number, value[1::2]), strict=True)


def _square_round_circle(centre: Point, rim: Point) -> list[Point]:
    (x, y), radius = centre, math.dist(centre, rim)
    return [(x - radius, y - radius), (x + radius, y + radius)]


def _nested(values: list[Any]) -> bool:
    return any(isinstance(value, dict | list) for value in values)


def _number(value: Any) -> float:
    number = value if isinstance(value, float) else number_of(text_of(value))
    if not math.isfinite(number):
        raise MalformedError(f"a shape has {value!r}, which is not a number")
    return number
