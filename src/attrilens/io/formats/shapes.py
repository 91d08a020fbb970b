"""Shapes as the upright boxes round them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from attrilens.io.formats.parsing import MalformedError
from attrilens.io.tables.boxes import BOX_NAMES

type Point = Sequence[float]


def extent(points: Iterable[Point]) -> dict[str, Any]:
    """The box columns for the least box that holds some points, in any unit."""
    if not (points := list(points)):
        raise MalformedError("a shape has no points")
    xs, ys = zip(*points, strict=True)
    return dict(zip(BOX_NAMES, (min(xs), min(ys), max(xs), max(ys)), strict=True))


def boxed(points: Iterable[Point]) -> dict[str, Any]:
    """The `extent` of points in pixels, and one pixel at least."""
    left, top, right, bottom = corners = extent(points).values()
    if not all(map(math.isfinite, corners)):
        raise MalformedError("a shape has a point that is not a number")
    edges = left, top, max(right, left + 1), max(bottom, top + 1)
    return dict(zip(BOX_NAMES, (round(edge, 2) for edge in edges), strict=True))


def polygon_box(xs: Sequence[float], ys: Sequence[float]) -> dict[str, Any]:
    if len(xs) != len(ys):
        raise MalformedError("a polygon has an x without its y")
    return boxed(zip(xs, ys, strict=True))


def turned(box: Sequence[float], degrees: float, about: Point | None = None) -> list[Point]:
    """The corners of a box that is turned clockwise `about` a point, or else about its centre."""
    if not math.isfinite(degrees):
        raise MalformedError("a rotation is not a number")
    left, top, right, bottom = box
    if not degrees:
        return [(left, top), (right, bottom)]
    (x, y), angle = about or ((left + right) / 2, (top + bottom) / 2), math.radians(degrees)
    cos, sin = math.cos(angle), math.sin(angle)
    offsets = ((a - x, b - y) for a in (left, right) for b in (top, bottom))
    return [(x + a * cos - b * sin, y + a * sin + b * cos) for a, b in offsets]
