"""The columns that say which picture a row is about, and which class."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from attrilens.dataset.texts import text_of
from attrilens.errors import InputError, listing
from attrilens.images.picture import Box, Picture
from attrilens.io.paths import is_image_name, is_link, last_part, resolve, resolve_moved
from attrilens.io.tables.boxes import Boxes, find_boxes
from attrilens.io.tables.cells import Column
from attrilens.io.tables.declared import Declared
from attrilens.io.tables.guess import called, is_id, is_yes_no, words
from attrilens.io.tables.table import Table

IMAGE_NAMES = (
    "image", "path", "imgname", "filename", "file", "imagepath", "imagename", "imagefile",
    "filepath", "imgpath", "img", "photo", "picture", "imageid",
    "imagesrc", "imageurl", "productimageurl",
)  # fmt: skip
CLASS_NAMES = ("class", "label", "classname", "classlabel", "labelname", "classid", "findinglabel")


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
    found = [c for c in named if names_images(c) and not is_link(c.texts[0])]
    named = found or [c for c in named if not names_images(c)]
    found = found or [c for c in named if words(c) != "image id" and needed and not is_yes_no(c)]
    files = [c for c in columns if names_images(c)]
    found = found or sorted(files, key=lambda c: any(map(is_link, c.texts[:50])))
    found = found or [c for c in named if needed or 2 * len(c.cells) > len(c.codes)]
    if needed and not found:
        raise InputError(
            f"{table.where()} has no image column among {listing(c.name for c in table.columns)}. "
            "Name one 'image', or choose it with --image-column."
        )
    return found[0] if found else None


def names_images(column: Column) -> bool:
    """Whether most of a column's cells are image files, or links to some."""
    cells = [] if column.numeric else [cell for cell in column.cells[:50] if cell]
    return 2 * sum(map(is_image_name, cells)) > len(cells)


@dataclass(frozen=True)
class Subjects:
    """What each row of a table is about: an image, perhaps a box in it, and its ids."""

    table: Table
    image: Column | None
    box: Boxes

    @classmethod
    def find(
        cls, table: Table, columns: Sequence[Column], image_column: str | None, needed: bool
    ) -> Subjects:
        image = table.column(image_column) if image_column else find_image(table, columns, needed)
        return cls(table, image, find_boxes(table, columns, needed))

    def pictures(self, images: Path | str | None, declared: Declared) -> list[Picture]:
        """A picture for each row; an empty one where the row names no image."""
        whole = self._whole(images)
        assert self.image is not None
        if self._are_lost_links(whole):
            whole = self._named_by_id(images)
        boxes = self.box.pixels(whole, declared.boxes, declared.box_unit)
        return [Picture(p.source, box) if box else p for p, box in zip(whole, boxes, strict=True)]

    def pictures_without_rows(self, names: list[str], images: Path | None) -> list[Picture]:
        """The pictures of `names`, which are looked for together with those of the rows."""
        assert self.image is not None
        every = Column.of("image", 0, pd.Series([*names, *self.image.cells], dtype=object))
        return replace(self, image=every)._whole(images)[: len(names)]

    def _are_lost_links(self, pictures: list[Picture]) -> bool:
        assert self.image is not None
        first = zip(pictures[:200], self.image.codes, strict=False)
        links = {picture.source for picture, code in first if is_link(self.image.texts[code])}
        return 2 * sum(map(os.path.exists, links)) < len(links) > len(pictures[:200]) / 2

    def _named_by_id(self, images: Path | str | None) -> list[Picture]:
        """The pictures of links that were saved under their rows' ids."""
        assert self.image is not None
        for column in filter(is_id, self.table.columns):
            pictures = replace(self, image=column)._whole(images)
            sources = {picture.source for picture in pictures[:200]}
            found = sum(os.path.isfile(source) for source in sources)  # noqa: PTH113
            if len(column.cells) == len(self.image.cells) and 2 * found > len(sources):
                self.table.notes.append(
                    f"The images of {self.table.name} are links. Their files were found by "
                    f"{column.name!r}."
                )
                return pictures
        names = Counter(last_part(text.partition("?")[0]) for text in self.image.texts)
        name, count = names.most_common(1)[0]
        if 2 * len(names) <= names.total():
            raise InputError(
                f"The images of {self.table.name} are links, and {count:,} of them end in {name}. "
                "Save each under its row's id, and give --images and --image-column."
            )
        if images is not None:
            raise InputError(
                f"The images of {self.table.name} are links, and {images} has no files with their "
                f"names, such as {name}. If they go by another column, give --image-column."
            )
        raise InputError(
            f"The images of {self.table.name} are links, and nothing is fetched. Download "
            "them, and name their folder with --images: they are matched by file name."
        )

    def boxes(self, declared: Declared) -> list[Box | None] | None:
        """Each row's box, where the pictures may not be at hand; None if that takes their sizes."""
        with suppress(InputError):
            boxes = self.box.pixels(self._whole(None), declared.boxes, declared.box_unit)
            return boxes if self.box.columns and (0, 0, 0, 0) not in boxes else None
        return None

    def _whole(self, images: Path | str | None) -> list[Picture]:
        assert self.image is not None
        root = self.table.folder if images is None else Path(images).expanduser()
        if not root.is_dir():
            raise InputError(f"The image folder {root} does not exist. Check --images.")
        names = [text_of(cell) for cell in self.image.cells]
        if self.table.origin == "class folders":  # Its rows are the folder's own files.
            paths = resolve(names, self.table.folder)
        elif images is not None and self.table.layout:
            is_folder = self.table.origin == "annotation folder"
            paths = resolve_moved(names, root) if is_folder else resolve(names, root, search=True)
            paths = (
                paths if any(map(os.path.isfile, paths)) else self._at_home(names, root) or paths
            )
        else:
            paths = resolve(names, root, search=images is not None or bool(self.table.layout))
        each = [
            Picture(b"" if blank else p) for p, blank in zip(paths, self.image.blank, strict=True)
        ]
        return [each[code] for code in self.image.codes.tolist()]

    def _at_home(self, names: list[str], root: Path) -> list[Path] | None:
        """An export's own pictures, if it has any. Then `root` was meant for another input."""
        paths = resolve(names, self.table.folder, search=True)
        if not any(map(os.path.isfile, paths)):
            return None
        self.table.notes.append(
            f"{root} has none of the pictures of {self.table.name}, so its own are used."
        )
        return paths

    def note_repeats(self, y: np.ndarray) -> None:
        """Say so if a table gives a picture, or a box in it, several classes `y`."""
        if self.image is None or self.table.layout or len(self.image.cells) == len(y):
            return
        known = (y >= 0) & self.image.known[self.image.codes]
        subjects = pd.DataFrame({c.position: c.codes for c in (self.image, *self.box.columns)})
        labelled = subjects.assign(y=y)[known].drop_duplicates()
        if len(again := labelled.index[labelled.duplicated(list(subjects))]):
            self.table.notes.append(
                f"Some rows give a picture or box another class than an earlier row does, "
                f"{len(again):,} in all, the first at {self.table.where(again[0])}. If both are "
                "true, write them as tags in one cell, in a column of another name."
            )

    def carried(self, others: Sequence[Column], group: Column | None = None) -> pd.DataFrame:
        """The image and box columns, and the ids and `group` among `others`, as the user wrote
        them.
        """
        kept = {"image": self.image} if self.image else {}
        for column in sorted(others, key=lambda column: column.position):
            if column is not self.image and (column in (*self.box.columns, group) or is_id(column)):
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
