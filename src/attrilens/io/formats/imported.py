"""What every format is read into: rows, and an account of all that did not become one."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import msgspec

from attrilens.dataset.texts import clean, fold, key_of, text_of
from attrilens.errors import InputError
from attrilens.io.formats.fields import other_fields
from attrilens.io.formats.parsing import MalformedError
from attrilens.io.paths import is_image_name
from attrilens.io.tables import own_columns
from attrilens.io.tables.boxes import BOX_NAMES
from attrilens.io.tables.declared import SETTINGS
from attrilens.io.tables.stated_sizes import STATED_SIZE

Row = dict[str, Any]
MOST_REPEATED_CELLS = 250_000
"""A picture's own cells, times the regions in whose rows they are repeated."""
MOST_EMPTY_AT_END = 3
RESERVED = {"image", "class", "id", "image_id", "split", *BOX_NAMES}
AS_ATTRIBUTE = " (attribute)"
IF_CONSTANT = "the same in every row"
"""A reason in `Imported.passed_over` that holds only if it is true."""
NESTED = "\0"
"""In a row's key, it parts the names of fields that lie inside one another."""


@dataclass
class Imported:
    """The rows read from another tool's file, before they become a `Table`.

    Each field of the file is a key of the rows, or is `unread`. Each object or label file is a row,
    or is `left_out`.

    Attributes
    ----------
    rows : a cell may be a list of tags, and one that a row lacks is unknown.
    declares : what the format says of its columns, as a schema's entries.
    folders : image names may start from any of these.
    passed_over : why some columns are not learned unless the user asks.
    left_out : by what they are, how many things gave no row, and the name of the first.
    empty : the ``image``, and any ``split``, of each picture without a row that has no objects.
    unfinished : the pictures with a row that nobody may have looked at.
    """

    layout: str
    rows: list[Row] = field(default_factory=list)
    declares: dict[str, Any] = field(default_factory=dict)
    folders: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)
    unread: dict[str, None] = field(default_factory=dict)
    left_out: dict[str, tuple[int, str]] = field(default_factory=dict)
    empty: list[Row] = field(default_factory=list)
    unfinished: set[str] = field(default_factory=set)

    def convert[T](self, document: Any, shape: type[T], path: str = "") -> T:
        """Check that a JSON document has a `shape`, and list its other fields as unread."""
        converted = msgspec.convert(document, shape, strict=False)
        self.leave_unread(other_fields(document, cast(Any, shape), path))
        return converted

    def leave_unread(self, names: Iterable[str]) -> None:
        self.unread |= dict.fromkeys(name.replace(NESTED, ".") for name in names)

    def leave_out(self, what: str, first: object = "", count: int = 1) -> None:
        """Count things that give no row. `what` is a plural that says why."""
        earlier, name = self.left_out.get(what, (0, str(first)))
        if count:
            self.left_out[what] = earlier + count, name

    def add_picture(self, picture: Row, regions: Sequence[Row]) -> None:
        """Add a row for each region with the `picture`'s own cells, or else one with just those."""
        refuse_repeats(len(picture), len(regions))
        self.rows += [picture | region for region in regions] or [picture]

    def take_account_of(self, other: Imported) -> None:
        """Add all that `other` says, apart from its rows and declarations."""
        self.notes += other.notes
        self.passed_over |= other.passed_over
        self.unread |= other.unread
        for what, (count, first) in other.left_out.items():
            self.leave_out(what, first, count)

    @property
    def image_key(self) -> str:
        """The key under which the rows name their pictures; ``image`` if none does."""
        top = self.rows[:20]
        if any(row.get("image") for row in top):
            return "image"
        named = [key for row in top for key, cell in row.items() if is_image_name(str(cell))]
        usual = [key for row in top for key in row if key == "file_name"]
        return next(iter(usual + named), "image")

    @property
    def has_boxes(self) -> bool:
        return any("xmin" in row or "bbox" in row for row in self.rows)

    @property
    def folder(self) -> Path:
        """The first of the `folders` in which one of the first rows' images is."""
        key = self.image_key
        names = [str(row[key]) for row in self.rows[:20] if row.get(key)]

        def has_one(folder: Path) -> bool:
            return any(os.path.isfile(folder / name) for name in names)  # noqa: PTH113 - no errors

        if found := next(filter(has_one, self.folders), None):
            return found
        # Names with folders may start from one beside the file, as those that we write do.
        has_folders = any("/" in name for name in names)
        beside = list(filter(has_one, self.folders[0].glob("*/"))) if has_folders else []
        return beside[0] if len(beside) == 1 else self.folders[0]


def frames_done(has_objects: Sequence[bool]) -> int:
    """How many of a task's frames someone has looked at, in a format that does not say.

    People work in order. So they stopped at the last object, if more frames follow it than
    `MOST_EMPTY_AT_END`, and than lie between any two others.
    """
    gaps = "".join("#" if has else "." for has in has_objects).split("#")
    *inner, last = map(len, gaps)
    is_finished = inner and last <= max(MOST_EMPTY_AT_END, *inner)
    return len(has_objects) if is_finished else len(has_objects) - last


def refuse_repeats(n_keys: int, n_regions: int) -> None:
    if n_keys * (n_regions - 1) > MOST_REPEATED_CELLS:
        raise MalformedError(
            f"a picture has {n_keys:,} keys and {n_regions:,} regions, and the limit for their "
            f"product is {MOST_REPEATED_CELLS:,}"
        )


def refuse_layout(name: object, layout: str, remedy: str = "") -> InputError:
    """The error for a layout that is known, and is not read."""
    remedy = remedy or "Export it as COCO, Pascal VOC or a CSV table."
    return InputError(f"{name} holds {layout}, which attrilens does not read. {remedy}")


def column_for(attribute: str) -> str:
    """An attribute's column name, kept apart from the `RESERVED` ones."""
    return attribute + AS_ATTRIBUTE if fold(attribute) in RESERVED else attribute


def stated_size(width: Any, height: Any) -> Row:
    """The cells for the size that a file says a picture has."""
    return dict(zip(STATED_SIZE, (width, height), strict=True)) if width and height else {}


def declared_values(values: Iterable[object], several: bool = False) -> Any:
    """A schema's entry for named values, with those that are the same to us given once."""
    names = list({key_of(text): text for text in map(clean, map(text_of, values)) if text}.values())
    return {"values": names, "several": several}


def in_pixels(**entries: Any) -> dict[str, Any]:
    """What a format with boxes in pixels declares."""
    columns = {name: entry for name, entry in entries.items() if not own_columns.own_name(name)}
    return columns | {SETTINGS: {"box_unit": "pixels"}}
