"""A table's boxes, however they are written, as corners in pixels."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from attrilens.dataset.texts import number_of
from attrilens.errors import InputError, listing
from attrilens.images.picture import Box, Picture
from attrilens.images.seen_files import upright_sizes
from attrilens.io.tables.cells import Column
from attrilens.io.tables.guess import is_yes_no, words
from attrilens.io.tables.stated_sizes import fitted_boxes
from attrilens.io.tables.table import Table

BOX_NAMES = ("xmin", "ymin", "xmax", "ymax")
CORNERS, SIZE, CENTRE = "corners", "corner and size", "centre and size"
_STARTS = ("xmin ymin", "x1 y1", "left top", "xtl ytl", "minx miny", "x0 y0", "x y")
_CENTRES = (
    "xcenter ycenter",
    "centerx centery",
    "xcentre ycentre",
    "centrex centrey",
    "cx cy",
    "xc yc",
)
LAYOUTS = [
    *(
        (f"{a} {b}", CORNERS)
        for a, b in zip(
            _STARTS,
            ("xmax ymax", "x2 y2", "right bottom", "xbr ybr", "maxx maxy", "x1 y1"),
            strict=False,
        )
    ),
    *((f"{a} {b}", SIZE) for b in ("w h", "width height") for a in _STARTS),
    *((f"{a} {b}", CENTRE) for b in ("w h", "width height") for a in _CENTRES),
]
_PREFIX = re.compile(r"^(bounding ?box|b ?box|box|bb|rect|roi|crop)\b ?")
SAMPLE = 50


@dataclass(frozen=True)
class Boxes:
    """The `columns` of a table's boxes: four, one that holds four numbers, or none."""

    table: Table
    columns: list[Column]
    layout: str = ""

    def pixels(
        self, pictures: Sequence[Picture], layout: str = "", unit: str = ""
    ) -> list[Box | None]:
        """Each row's box. Its picture settles what a schema's `layout` and `unit` leave open."""
        numbers = self._numbers() if self.columns else np.full((len(self.table), 4), np.nan)
        if not len(rows := np.flatnonzero(~np.isnan(numbers[:, 0]))):
            return [None] * len(self.table)

        def sizes(some: np.ndarray) -> np.ndarray:
            found = np.tile(upright_sizes([pictures[row].source for row in some]), 2)
            return np.where(found > 0, found, np.nan)

        layout, sample = layout or self.layout, rows[:: 1 + len(rows) // SAMPLE]
        unit = unit or self._unit(numbers[rows], layout, lambda: sizes(sample))
        if unit != "pixels":
            numbers[rows] *= sizes(rows) / (100 if unit == "per cent" else 1)
        layout = layout or self._layout(numbers[rows], numbers[sample], sizes(sample))
        # A picture that cannot be read has no size, and fails whatever its box.
        corners = np.rint(np.nan_to_num(_corners(numbers, layout))).astype(int)
        if unit == "pixels":
            boxed = [pictures[row] for row in rows.tolist()]
            corners[rows] = fitted_boxes(self.table, boxed, rows, corners[rows])
        given = np.isin(range(len(numbers)), rows).tolist()
        return [
            box if own else None
            for box, own in zip(zip(*corners.T.tolist(), strict=True), given, strict=True)
        ]

    def _numbers(self) -> np.ndarray:
        boxed = np.any([column.known[column.codes] for column in self.columns], axis=0)
        found = []
        for column in self.columns:
            if len(self.columns) == 1:
                cells = (re.split(r"[\s,;]+", text.strip("[]() ")) for text in column.texts)
                numbers = np.array(
                    [list(map(_number, c)) if len(c) == 4 else [np.nan] * 4 for c in cells]
                )
                boxed &= ~column.among(["[]"])[column.codes]
            else:
                numbers = (column.numbers if column.numeric else _plain_numbers(column))[:, None]
            if (wrong := ~(np.abs(numbers) < 2**31).all(1)[column.codes] & boxed).any():
                row, needs = (
                    int(wrong.argmax()),
                    "four numbers" if len(self.columns) == 1 else "a plain number",
                )
                raise InputError(
                    f"{self.table.where(row)} has {column.texts[column.codes[row]]!r} in column "
                    f"{column.name!r}. Write {needs}, or leave the whole box blank."
                )
            found.append(numbers[column.codes])
        return np.where(boxed[:, None], np.hstack(found, dtype=float), np.nan)

    def _unit(self, numbers: np.ndarray, layout: str, sizes: Callable[[], np.ndarray]) -> str:
        """Fractions may stray a little past 1, and per cent past 100."""
        if any(
            "%" in column.name or (not column.numeric and "%" in "".join(column.texts))
            for column in self.columns
        ):
            return "per cent"
        if numbers.max() < 2 and ((numbers % 1).any() or len(numbers) > 1):
            return "fractions"
        reach = _corners(numbers, layout or CORNERS)[:, 2:]
        if reach.max() > 110 or np.isnan(sides := sizes()[:, :2]).all():
            return "pixels"
        if (reach.max(0) > 1.1 * np.nanmax(sides, axis=0) + 2).any() and (numbers % 1).any():
            return "per cent"
        if np.nanmedian(sides.max(1)) < 130:
            return "pixels"
        if (numbers % 1).any() and len(numbers) >= 5:
            return "per cent"
        if len(numbers) < 10 or reach.max(0).min() < 80:
            return "pixels"
        raise self._ambiguous(
            "stay under 100 in larger pictures", 'box_unit = "per cent"', '"pixels"'
        )

    def _layout(self, numbers: np.ndarray, sample: np.ndarray, sizes: np.ndarray) -> str:
        """Of one cell: corners unless some would be in the wrong order, if sizes would not fit."""
        if (numbers[:, 2:] <= numbers[:, :2]).any(1).mean() > 0.02:
            return SIZE
        if (_corners(sample, SIZE) > 1.05 * sizes + 2).any():
            return CORNERS
        raise self._ambiguous(
            "may end in a corner or in a size", f'boxes = "{CORNERS}"', f'"{SIZE}"'
        )

    def _ambiguous(self, cause: str, line: str, other: str) -> InputError:
        return InputError(
            f"The boxes in {listing(c.name for c in self.columns)} of {self.table.name} "
            f"{cause}. Say "
            f"which in its schema, under [_table]: {line} or {other}."
        )


def find_boxes(table: Table, columns: Sequence[Column], needed: bool) -> Boxes:
    """The box columns among `columns`, by their names. If `needed`, part of a box is refused."""
    named: defaultdict[str, list[Column]] = defaultdict(list)
    for column in sorted(columns, key=lambda column: not _PREFIX.match(words(column))):
        name = re.sub(
            r" |(px|pixels?|norm|normali[sz]ed|pct|percent|rel)$",
            "",
            _PREFIX.sub("", words(column)),
        )
        numeric = name in BOX_NAMES or not (
            is_yes_no(column) and len(column.cells) < len(column.codes)
        )
        if numeric and (name or words(column)):
            named[name].append(column)
    for names, layout in LAYOUTS:
        if all(name in named for name in names.split()) and not (
            layout != CORNERS and {"xmax", "ymax"} & named.keys()
        ):
            own = [named[name][0] for name in names.split()]
            if names == " ".join(BOX_NAMES) or all(_holds_numbers(column) for column in own):
                table.refuse_duplicates(
                    [column for name in names.split() for column in named[name]]
                )
                return Boxes(table, own, layout)
    if cells := [
        c
        for c in named.get("", ())
        if any(len(re.findall(r"[\d.]+", t)) >= 4 for t in c.texts[:50])
    ]:
        return Boxes(table, cells[:1])
    for names, _ in LAYOUTS if needed else ():
        own = [
            named[name][0]
            for name in names.split()
            if name in named and _holds_numbers(named[name][0])
        ]
        if len(own) >= (1 if names == " ".join(BOX_NAMES) else 3):
            raise InputError(
                f"{table.where()} has {listing(c.name for c in own)}, but a box needs each of "
                f"{listing(names.split())}. Add the rest, or delete these to use whole images."
            )
    if needed and (odd := [c.name for name in ("x", "y", "x1", "y1") for c in named.get(name, ())]):
        table.notes.append(
            f"Whole images are used. If {listing(odd)} is part of a box, name all of "
            f"{listing(BOX_NAMES)}."
        )
    return Boxes(table, [])


def _holds_numbers(column: Column) -> bool:
    return not column.known.any() or bool(
        2 * (~np.isnan(column.numbers if column.numeric else _plain_numbers(column, True))).sum()
        > column.known.sum()
    )


def _corners(numbers: np.ndarray, layout: str) -> np.ndarray:
    start = numbers[:, :2] - (numbers[:, 2:] / 2 if layout == CENTRE else 0)
    return numbers if layout == CORNERS else np.c_[start, start + numbers[:, 2:]]


def _number(text: str) -> float:
    return number_of(text.removesuffix("%").strip())


def _plain_numbers(column: Column, loosely: bool = False) -> np.ndarray:
    """1,200 could be thousands or a fraction, unless other cells show which."""
    numbers = np.array(list(map(_number, column.texts)))
    marked = [text for text in column.texts if re.search("[.,]", text)]
    if not loosely and all(re.fullmatch(r"[1-9]\d?[.,]\d{3}", text) for text in marked):
        numbers[np.isin(column.texts, marked)] = np.nan
    return numbers
