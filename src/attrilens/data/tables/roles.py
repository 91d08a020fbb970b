"""The columns that say which picture a row is about, and which class."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from attrilens.data.paths import is_image_name, resolve
from attrilens.data.picture import Box, Picture
from attrilens.data.tables.cells import Column, text_of
from attrilens.data.tables.guess import is_id, is_yes_no, words
from attrilens.data.tables.table import Table
from attrilens.errors import InputError, listing

IMAGE_NAMES = (
    "image", "path", "imgname", "filename", "file", "imagepath", "imagename", "imagefile",
    "filepath", "imgpath", "img", "photo", "picture", "imageid",
)  # fmt: skip
CLASS_NAMES = ("class", "label", "classname", "classlabel", "labelname", "classid")
BOX_NAMES = ("xmin", "ymin", "xmax", "ymax")
_OTHER_BOX_NAMES = (
    "x",
    "y",
    "x1",
    "y1",
    "x2",
    "y2",
    "xcenter",
    "ycenter",
    "bbox",
    "bboxx",
    "bboxy",
)


def called(columns: Sequence[Column], names: Sequence[str]) -> list[Column]:
    """The columns with one of `names`, whatever their case and punctuation, in that order."""
    plain = [(words(column).replace(" ", ""), column) for column in columns]
    return [column for name in names for own, column in plain if own == name]


def find_class(table: Table, columns: Sequence[Column], training: bool) -> Column | None:
    """The class column among `columns`, by its usual names.

    A yes/no column is an attribute. Only once a model's attributes are known, and ``class`` is not
    among them, can it be a class column in which just 0 and 1 turn up.
    """
    found = [
        column
        for column in called(columns, CLASS_NAMES)
        if not is_yes_no(column)
        or (column.numbers > 1).any()
        or (words(column) == "class" and not training)
    ]
    table.refuse_duplicates(found)
    if not found and called(columns, ["class"]):
        table.notes.append(
            "Column 'class' holds only yes and no, so it is an attribute. "
            "To make it the class, give --class-column class."
        )
    return next((column for column in found if column.known.any()), found[0] if found else None)


def find_image(table: Table, columns: Sequence[Column], needed: bool) -> Column | None:
    """The image column among `columns`: by its usual names, or else by its file names."""
    named = [c for c in called(columns, IMAGE_NAMES) if c.known.any()]
    table.refuse_duplicates(named)
    found = [c for c in named if _names_images(c)]
    found = found or [c for c in named if words(c) != "image id" and needed and not is_yes_no(c)]
    found = found or [c for c in columns if _names_images(c)]
    found = found or [c for c in named if needed or 2 * len(c.cells) > len(c.codes)]
    if needed and not found:
        raise InputError(
            f"{table.where()} has no image column among {listing(c.name for c in table.columns)}. "
            "Name one 'image', or choose it with --image-column."
        )
    return found[0] if found else None


def _names_images(column: Column) -> bool:
    cells = [] if column.numeric else [cell for cell in column.cells[:50] if cell]
    return 2 * sum(is_image_name(cell) and "://" not in cell for cell in cells) > len(cells)


@dataclass(frozen=True)
class Subjects:
    """What each row of a table is about: an image, perhaps a box in it, and its ids."""

    table: Table
    image: Column | None
    box: list[Column]

    @classmethod
    def find(
        cls, table: Table, columns: Sequence[Column], image_column: str | None, needed: bool
    ) -> "Subjects":
        image = table.column(image_column) if image_column else find_image(table, columns, needed)
        box = called(columns, BOX_NAMES)
        table.refuse_duplicates(box)
        if needed and len(box) not in (0, 4):
            raise InputError(
                f"{table.where()} has {listing(c.name for c in box)}, but a box needs each of "
                f"{listing(BOX_NAMES)}. Add the rest, or delete these to use whole images."
            )
        return cls(table, image, box)

    def pictures(self, images: Path | str | None) -> list[Picture]:
        """A picture for each row; an empty one where the row names no image."""
        assert self.image is not None
        root = self.table.folder if images is None else Path(images).expanduser()
        if not root.is_dir():
            raise InputError(f"The image folder {root} does not exist. Check --images.")
        if not self.box and (others := called(self.table.columns, _OTHER_BOX_NAMES)):
            self.table.notes.append(
                f"Whole images are used. If {listing(c.name for c in others)} belong to a box, "
                f"give it in pixels as {listing(BOX_NAMES)}."
            )
        paths = resolve([text_of(cell) for cell in self.image.cells], root, images is not None)
        sources: list[Path | bytes] = [
            b"" if blank else path for path, blank in zip(paths, self.image.blank, strict=True)
        ]
        return [
            Picture(sources[code], box)
            for code, box in zip(self.image.codes.tolist(), self.boxes(), strict=True)
        ]

    def boxes(self) -> list[Box | None]:
        if not self.box:
            return [None] * len(self.table)
        boxed = np.any([column.known[column.codes] for column in self.box], axis=0)
        corners = np.column_stack([self._pixels(column, boxed) for column in self.box])
        if boxed.any() and corners.max() <= 1 and (corners % 1).any():
            raise InputError(
                f"{self.table.where(int(boxed.argmax()))} gives its box in fractions of the image. "
                "Multiply the boxes by each image's width and height."
            )
        rows = zip(*np.rint(corners).astype(int).T.tolist(), strict=True)
        return [box if given else None for box, given in zip(rows, boxed.tolist(), strict=True)]

    def _pixels(self, column: Column, boxed: np.ndarray) -> np.ndarray:
        bad = ~(np.abs(column.numbers) < 2**31)
        if not column.numeric:  # 1,200 could be thousands or a fraction, unless others show which.
            marked = [text for text in column.texts if re.search("[.,]", text)]
            if all(re.fullmatch(r"[1-9]\d?[.,]\d{3}", text) for text in marked):
                bad |= np.isin(column.texts, marked)
        if (wrong := bad[column.codes] & boxed).any():
            row = int(wrong.argmax())
            raise InputError(
                f"{self.table.where(row)} has {column.texts[column.codes[row]]!r} in column "
                f"{column.name!r}. Write a plain number of pixels, or leave the whole box blank."
            )
        return np.where(boxed, column.numbers[column.codes], 0)

    def carried(self, others: Sequence[Column]) -> pd.DataFrame:
        """The image and box columns, and the ids among `others`, as the user wrote them."""
        kept = {"image": self.image} if self.image else {}
        for column in sorted(others, key=lambda column: column.position):
            if column is not self.image and (column in self.box or is_id(column)):
                kept.setdefault(column.name, column)
        cells = {name: _as_written(column, name == "image") for name, column in kept.items()}
        return pd.DataFrame(cells, index=pd.RangeIndex(len(self.table)))


def _as_written(column: Column, text: bool) -> np.ndarray:
    """A column's cells by row, as integers where that changes no spelling."""
    cells = column.cells
    if not (text or column.numeric) and all(
        re.fullmatch(r"0|-?[1-9][0-9]{0,14}", c) for c in cells
    ):
        cells = cells.astype(np.int64)
    return cells[column.codes]
