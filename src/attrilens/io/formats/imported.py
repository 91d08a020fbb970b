"""The rows that every format is read into, and helpers for making them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from attrilens.dataset.texts import NO_TAGS, clean, fold, key_of, text_of
from attrilens.errors import InputError
from attrilens.io.formats.parsing import MalformedError
from attrilens.io.tables import own_columns
from attrilens.io.tables.boxes import BOX_NAMES
from attrilens.io.tables.declared import IGNORE, MAX_VALUES, SETTINGS
from attrilens.io.tables.table import Table, from_frame, refuse_vast

Row = dict[str, Any]
SMALL_TABLE, MOST_CELLS_PER_VALUE = 10_000_000, 500
"""Past that many cells, a table may have only this many for each value that the file gives."""
MOST_REPEATED_CELLS = 250_000
"""A picture's own cells, times the regions in whose rows they are repeated."""
BUILT_IN = {"occluded", "truncated", "difficult"}
"""Tools add these unasked. They give way to an attribute of the user's, such as ``Occluded``."""
IDS = {"id", "image_id", "region_id", "region_count"}
RESERVED = {"image", "class", "id", "image_id", "split", *BOX_NAMES}


@dataclass
class Imported:
    """The rows read from another tool's file, before they become a `Table`.

    A cell may be a list of tags, and one that a row lacks is unknown. `declares` is what the format
    says of its columns, as a schema's entries. Image names may start from any of the `folders`.
    """

    layout: str
    rows: list[Row] = field(default_factory=list)
    declares: dict[str, Any] = field(default_factory=dict)
    folders: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        """The first of the `folders` in which one of the first rows' images is."""
        names = [str(row["image"]) for row in self.rows[:20] if row.get("image")]
        with_images = (f for f in self.folders if any(Path(f, name).is_file() for name in names))
        try:
            return next(with_images, self.folders[0])
        except OSError, ValueError:
            return self.folders[0]

    def table(self, name: str) -> Table:
        by_column = self._cells_by_column()
        refuse_vast(name, len(self.rows), len(by_column))
        self._refuse_sparse(name, len(by_column))
        declares = self.declares | {
            c: IGNORE for c in by_column if fold(c) in IDS and c not in self.declares
        }
        grid = np.full((len(by_column), len(self.rows)), None)
        for cells, (column, given) in zip(grid, by_column.items(), strict=True):
            values = list(given.values())
            if any(isinstance(cell, list) for cell in values):
                values, entry = _as_tags(values)
                if 0 < len(entry["values"]) <= MAX_VALUES:  # More are passed over, as in a CSV.
                    declares.setdefault(column, entry)
            cells[list(given)] = np.fromiter(values, object)
        frame = pd.DataFrame(grid.T, columns=list(by_column), dtype=object, copy=False)
        table = from_frame(frame, name, self.folder)
        if not len(table):
            raise InputError(f"{name} is {self.layout}, but has no annotated picture.")
        return replace(table, layout=self.layout, declares=declares, notes=self.notes)

    def _cells_by_column(self) -> dict[str, dict[int, Any]]:
        """Each column's cells by row. Keys that rows spell differently make one column."""
        by_key: defaultdict[str, dict[int, Any]] = defaultdict(dict)
        for position, row in enumerate(self.rows):
            for key, cell in row.items():
                by_key[key][position] = cell
        for key in BUILT_IN & {fold(key) for key in by_key if key not in BUILT_IN}:
            by_key.pop(key, None)
        spellings: dict[str, str] = {}
        for key in list(by_key):
            first = spellings.setdefault(fold(clean(key)), key)
            if first != key and by_key[first].keys().isdisjoint(by_key[key].keys()):
                by_key[first] |= by_key.pop(key)
        return by_key

    def _refuse_sparse(self, name: str, n_columns: int) -> None:
        """Rows that each bring new keys make a table that grows with the square of the file."""
        n_values = sum(map(len, self.rows))
        if len(self.rows) * n_columns > max(SMALL_TABLE, MOST_CELLS_PER_VALUE * n_values):
            raise InputError(
                f"{name} has {n_columns:,} different keys over {len(self.rows):,} rows, and a row "
                f"gives fewer than one in {MOST_CELLS_PER_VALUE} of them. Each key is a column: "
                "keep ids and file names in values, and tags in a list."
            )


def region_rows(picture: Row, regions: Sequence[Row]) -> list[Row]:
    """A row for each region, with the `picture`'s own cells; without regions, just those."""
    refuse_repeats(len(picture), len(regions))
    return [picture | region for region in regions] or [picture]


def refuse_repeats(n_keys: int, n_regions: int) -> None:
    if n_keys * (n_regions - 1) > MOST_REPEATED_CELLS:
        raise MalformedError(
            f"a picture has {n_keys:,} keys and {n_regions:,} regions, and the limit for their "
            f"product is {MOST_REPEATED_CELLS:,}"
        )


def boxed(points: Iterable[Sequence[float]]) -> Row:
    """The box columns for the least box that holds some points, and a pixel at least."""
    if not (points := list(points)):
        raise MalformedError("a shape has no points")
    xs, ys = zip(*points, strict=True)
    corners = min(xs), min(ys), max(*xs, min(xs) + 1), max(*ys, min(ys) + 1)
    return dict(zip(BOX_NAMES, (round(edge, 2) for edge in corners), strict=True))


def polygon_box(xs: Sequence[float], ys: Sequence[float]) -> Row:
    if len(xs) != len(ys):
        raise MalformedError("a polygon has an x without its y")
    return boxed(zip(xs, ys, strict=True))


def turned(
    box: Sequence[float], degrees: float, about: Sequence[float] | None = None
) -> list[tuple[float, float]]:
    """The corners of a box that is turned clockwise `about` a point, or else about its centre."""
    if math.isinf(degrees):
        raise MalformedError("a rotation is infinite")
    left, top, right, bottom = box
    (x, y), angle = about or ((left + right) / 2, (top + bottom) / 2), math.radians(degrees)
    cos, sin = math.cos(angle), math.sin(angle)
    offsets = ((a - x, b - y) for a in (left, right) for b in (top, bottom))
    return [(x + a * cos - b * sin, y + a * sin + b * cos) for a, b in offsets]


def column_for(attribute: str) -> str:
    """An attribute's column name, kept apart from the `RESERVED` ones."""
    return f"{attribute} (attribute)" if fold(attribute) in RESERVED else attribute


def declared_values(values: Iterable[object], several: bool = False) -> Any:
    """A schema's entry for named values, with those that are the same to us given once."""
    names = list({key_of(text): text for text in map(clean, map(text_of, values)) if text}.values())
    return {"values": names, "several": several}


def in_pixels(**entries: Any) -> dict[str, Any]:
    """What a format with boxes in pixels declares."""
    columns = {name: entry for name, entry in entries.items() if not own_columns.own_name(name)}
    return columns | {SETTINGS: {"box_unit": "pixels"}}


def _as_tags(cells: list[Any]) -> tuple[list[str | None], Any]:
    """Join each cell's list into text, with a separator that no tag holds, and declare the tags."""
    lists = [c if isinstance(c, list) or c is None else [c] if text_of(c) else None for c in cells]
    if all(tags is None or len(tags) == 1 for tags in lists):
        return [text_of(tags[0]) if tags else None for tags in lists], {"values": []}
    entry = declared_values(sorted({text_of(tag) for tags in lists for tag in tags or ()}), True)
    free = (s for s in ",;|¦" if not any(s in value for value in entry["values"]))
    entry["separator"] = next(free, "¦")
    join = f"{entry['separator']} ".join
    return [None if tags is None else join(map(text_of, tags)) or NO_TAGS for tags in lists], entry
