"""A labels table as named arrays: the attributes, class and picture of each row."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from attrilens.data import marks
from attrilens.data.cells import Column, key_of, spellings
from attrilens.data.inputs import images_in
from attrilens.data.paths import with_slashes
from attrilens.data.picture import Picture
from attrilens.data.roles import Subjects, find_class
from attrilens.data.schema import Names, Schema, fold, names_in
from attrilens.data.table import Source, Table, from_frame, read_table
from attrilens.data.targets import read_targets
from attrilens.errors import InputError


@dataclass(frozen=True, eq=False)
class Labels:
    """What a labels table says.

    Attributes
    ----------
    name : str
        The table's name, for messages.
    schema : Schema
    Y : ndarray of shape (n, m), float32
        1 for yes, 0 for no, a fraction for a soft label and NaN for unknown.
    class_names : tuple of str
    y : ndarray of shape (n,)
        Each row's place in `class_names`, or -1.
    groups : ndarray of shape (n,) or None
        One code for the rows that share an image or a group.
    pictures : list of Picture or None
    carried : DataFrame
        The image, box and id columns as the user wrote them.
    lines : ndarray of shape (n,)
        Each row's line in the file, or its position in a DataFrame.
    readings : list of (str, str)
        Each column, and how it was read or why it was passed over.
    notes : list of str
    origins : dict
        The position in the table of the column behind each name in `schema`.
    class_origin : int or None
        The position of the class column.
    """

    name: str
    schema: Schema
    Y: np.ndarray
    class_names: tuple[str, ...]
    y: np.ndarray
    groups: np.ndarray | None
    pictures: list[Picture] | None
    carried: pd.DataFrame
    lines: np.ndarray
    readings: list[tuple[str, str]]
    notes: list[str]
    origins: dict[str, int]
    class_origin: int | None

    def take(self, mask: np.ndarray) -> Self:
        """The rows where `mask` is true."""
        return replace(
            self,
            Y=self.Y[mask],
            y=self.y[mask],
            groups=None if self.groups is None else self.groups[mask],
            pictures=self.pictures and list(compress(self.pictures, mask)),
            carried=self.carried[mask],
            lines=self.lines[mask],
        )


def read_labels(
    source: Source,
    *,
    images: Path | None = None,
    schema: Schema | None = None,
    image_column: str | None = None,
    class_column: str | None = None,
    group: str | None = None,
    usual: Mapping[str, str] | None = None,
    ignore: Names = (),
    attributes: Names = (),
    need_images: bool = True,
    n_rows: int | None = None,
) -> Labels:
    """Read a table with a row for each image or object.

    Parameters
    ----------
    source : path or DataFrame
        A CSV, TSV, xlsx or Parquet file, or a folder with one subfolder per class.
    images : path, optional
        The folder that image names start from; by default the table's own.
    schema : Schema, optional
        A model's attributes, to match the columns to. Without it they are inferred.
    image_column, class_column, group : str, optional
        Columns named by the user. The first two are otherwise found by their usual names.
    usual : dict, optional
        What ``image``, ``class`` and ``group`` were called in training, for a table that has them.
    ignore, attributes : list of str, or text with commas
        Columns to pass over, and columns to learn whatever they look like.
    need_images : bool
        False when the rows match a feature file by position.
    n_rows : int, optional
        That file's row count. It settles whether empty rows are unlabelled rows or only spacing,
        and a table that fits neither way is refused.
    """
    if is_folder(source):
        images, class_column = None, "class"
    table = marks.hide_marked(_rows(open_labels(source), need_images, n_rows))
    usual, headers = usual or {}, [column.name for column in table.columns]
    image_column = image_column or table.present(usual.get("image"))
    class_column = class_column or table.present(usual.get("class"))
    group = group or table.present(usual.get("group"))
    ignore, attributes = names_in(ignore, headers), names_in(attributes, headers)
    subjects, _ = _subjects(table, schema, image_column, [*ignore, *attributes], need_images)
    if need_images and subjects.image and subjects.image.blank.any():
        table = _without_nameless(table, subjects.image)
    subjects, free = _subjects(table, schema, image_column, [*ignore, *attributes], need_images)

    grouping = table.column(group) if group else None
    classes = table.column(class_column) if class_column else find_class(table, free, not schema)
    roles = dict.fromkeys(map(table.column, ignore), "passed over: as asked")
    for column in table.columns:
        if fold(column.name) in (marks.MARKS, marks.CONFIDENCE):
            roles[column] = "passed over: it describes model-labelled cells"
    roles |= dict.fromkeys(subjects.box, "box")
    class_names, y = _codes(classes) if classes else ((), np.full(len(table), -1))
    named = [(grouping, "group"), (subjects.image, "image")]
    without = f"; {(y < 0).sum():,} unknown" if (y < 0).any() else ""
    named.append((classes, f"class, {len(class_names):,} in all{without}"))
    roles |= {column: role for column, role in named if column}

    forced = [table.column(name) for name in attributes]
    if clash := [column.name for column in forced if column in roles and column is not grouping]:
        raise InputError(f"Column {clash[0]!r} has another use and cannot be an attribute too.")
    others = [column for column in table.columns if column not in roles or column in forced]
    # These two come first so that their working memory is free again before Y takes its own.
    groups = _groups(subjects.image, grouping)
    pictures = subjects.pictures(images) if need_images else None
    targets = read_targets(table, others, forced, schema, y >= 0)
    roles |= targets.readings
    learned = set(targets.origins.values())
    return Labels(
        table.name,
        targets.schema,
        targets.Y,
        class_names,
        y,
        groups,
        pictures,
        subjects.carried([c for c in table.columns if c.position not in learned and c != classes]),
        table.lines,
        [
            (column.name or f"column {column.position + 1}", roles[column])
            for column in table.columns
            if column.name or column.known.any()
        ],
        table.notes,
        targets.origins,
        classes.position if classes else None,
    )


def is_folder(source: Source) -> bool:
    return isinstance(source, str | Path) and Path(source).expanduser().is_dir()


def open_labels(source: Source) -> Table:
    """Read a table, or list a folder with one subfolder per class as one."""
    if isinstance(source, pd.DataFrame) or not is_folder(source):
        return read_table(source)
    folder = Path(source).expanduser()
    names = [path.relative_to(folder) for path in images_in(folder)]
    frame = pd.DataFrame(
        {
            "image": [name.as_posix() for name in names],
            "class": [name.parts[0] if len(name.parts) > 1 else "" for name in names],
        }
    )
    return from_frame(frame, str(folder), folder)


def _rows(table: Table, need_images: bool, n_rows: int | None) -> Table:
    """The rows that count. Against a feature file, an empty row may be an unlabelled one."""
    if need_images:
        return table.records()
    empty, echo = table.row_kinds()
    filled, every = np.flatnonzero(~empty & ~echo), np.flatnonzero(~echo)
    through_last = int((every <= filled[-1]).sum()) if len(filled) else 0
    if n_rows is None:
        named = Subjects.find(table, table.columns, None, False).image
        n_rows = len(every) if not table.header_line else len(filled) if named else through_last
    if n_rows == len(filled):
        return table.take(filled).require_rows()
    if through_last <= n_rows <= len(every):
        count = n_rows - len(filled)
        table.notes.append(f"Empty rows of {table.name} count as unlabelled: {count:,} in all.")
        return table.take(every[:n_rows])
    spare = f" and {len(every) - len(filled):,} empty ones" if len(every) > len(filled) else ""
    raise InputError(
        f"{table.name} has {len(filled):,} rows{spare} but the features have {n_rows:,}. "
        "Rows match by position, so give one row of features for each row of the table."
    )


def _subjects(
    table: Table, schema: Schema | None, image_column: str | None, taken: list[str], needed: bool
) -> tuple[Subjects, list[Column]]:
    """The rows' pictures, and the columns that neither the user nor the model has claimed."""
    claimed = set(map(table.column, taken))
    for column in table.columns:
        # Beside a yes/no attribute Label, label may still be the class.
        if (part := schema and schema.part(column.name)) and (
            part[0].values or part[0].name == column.name
        ):
            claimed.add(column)
    free = [column for column in table.columns if column not in claimed]
    return Subjects.find(table, free, image_column, needed), free


def _without_nameless(table: Table, image: Column) -> Table:
    row, _ = image.first(image.blank)
    table.notes.append(
        f"Rows that name no image were passed over: {image.count(image.blank):,} in all, "
        f"the first at {table.where(row)}."
    )
    return table.take(np.flatnonzero(~image.blank[image.codes])).require_rows()


def _codes(column: Column) -> tuple[tuple[str, ...], np.ndarray]:
    """A column's values, and each row's place among them or -1."""
    names = spellings(column.counted())
    places = {key: place for place, key in enumerate(names)}
    codes = np.array([places.get(key_of(text), -1) for text in column.texts])
    return tuple(names.values()), codes[column.codes]


def _groups(image: Column | None, grouping: Column | None) -> np.ndarray | None:
    groupings = []
    for column, same in (image, with_slashes), (grouping, key_of):
        if column:
            codes = pd.factorize(np.array([same(text) for text in column.texts], object))[0]
            alone = -1 - np.arange(len(column.codes))
            groupings.append(np.where(column.known[column.codes], codes[column.codes], alone))
    if len(groupings) < 2:
        return pd.factorize(groupings[0])[0] if groupings else None
    from attrilens.core.folds import merge_groups  # It loads SciPy.

    return merge_groups(*groupings)
