"""A data set as named arrays: the attributes, class and picture of each item."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from attrilens.dataset.kinds import CLASS
from attrilens.dataset.schema import Attribute, Schema
from attrilens.dataset.texts import clean, fold, text_of
from attrilens.images.picture import Box, Picture


def item_name(image: str, box: Box | None) -> str:
    return f"{clean(image)} {list(box)}" if box else clean(image)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Items with their pictures, attributes and classes. Every reader of labels gives one.

    Attributes
    ----------
    name : str
        The table's name, for messages.
    schema, settled : Schema
        The attributes; and the same with every guess about their cells written out.
    Y : ndarray of shape (n, m), float32
        1 for yes, 0 for no, a fraction for a soft label and NaN for unknown.
    class_names : tuple of str
    class_words : str
        What the schema says the classes look like.
    y : ndarray of shape (n,)
        Each row's place in `class_names`, or -1.
    answered, validation : bool ndarray of shape (n, a + 1)
        For each attribute, then for the class: whether the cell has a label or a "cannot tell", and
        whether it is in the validation sample. `validation` is None if all labels are.
    order : ndarray of shape (n,) or None
        Each row's number in the table's random order, or NaN. None if it has no record of one.
    sampling_weight : ndarray of shape (n,) or None
        How much each row counts in figures, since each batch of pictures has its own sampling rate.
    groups : ndarray of shape (n,) or None
        One code for the rows that share an image or a group.
    pictures : list of Picture or None
    boxes : list of Box or None
        Each row's box; None if the table has no box columns or is matched to features by position.
    carried : DataFrame
        The image, box and id columns as the user wrote them.
    lines : ndarray of shape (n,)
        Each row's line in the file, or its position in a DataFrame.
    readings : list of (str, str)
        Each column, and how it was read or why it was passed over.
    unread : tuple of str
        The fields of an export that did not become columns.
    notes : list of str
    origins : dict
        The position in the table of the column behind each name in `schema`.
    class_origin : int or None
        The position of the class column.
    columns : dict
        The names that the user gave for the ``image``, ``class`` and ``group`` columns.
    feature_rows : ndarray of shape (n,) or None
        Each row's place among features that match by position, if the rows have moved since.
    empty_pictures : tuple of Picture
        The whole pictures that an export says have no objects, and that have no row.
    unfinished_pictures : frozenset of Picture
        Those of `pictures` whose files' objects the table does not settle: nobody has done their
        task, or a model found boxes that nobody has checked. Another table's boxes may still do so.
    unmarked : bool ndarray of shape (n,) or None
        The rows that never mark an empty picture, however blank: nobody may have looked at them.
    """

    name: str
    schema: Schema
    settled: Schema
    Y: np.ndarray
    class_names: tuple[str, ...]
    class_words: str
    y: np.ndarray
    answered: np.ndarray
    validation: np.ndarray | None
    order: np.ndarray | None
    sampling_weight: np.ndarray | None
    groups: np.ndarray | None
    pictures: list[Picture] | None
    boxes: list[Box | None] | None
    carried: pd.DataFrame
    lines: np.ndarray
    readings: list[tuple[str, str]]
    unread: tuple[str, ...]
    notes: list[str]
    origins: dict[str, int]
    class_origin: int | None
    columns: dict[str, str]
    feature_rows: np.ndarray | None = None
    empty_pictures: tuple[Picture, ...] = ()
    unfinished_pictures: frozenset[Picture] = frozenset()
    unmarked: np.ndarray | None = None

    @cached_property
    def item_names(self) -> list[str]:
        """What each item is known by wherever its row moves: its image and box, or else its ids."""
        if "image" not in self.carried:
            return [" ".join(map(text_of, cells)) for cells in self.carried.to_numpy()]
        images = self.carried["image"].tolist()
        boxes = self.boxes or [picture.box for picture in self.pictures or ()]
        pairs = zip(images, boxes or [None] * len(images), strict=True)
        return [item_name(text_of(image), box) for image, box in pairs]

    @property
    def every_reading(self) -> list[tuple[str, str]]:
        """The `readings`, and one for each field that is `unread`."""
        return self.readings + [(name, "passed over: not read") for name in self.unread]

    @property
    def has_corrections(self) -> bool:
        """Whether some labels are corrections of a model's, with no record of a random sample."""
        return (
            self.order is None
            and self.validation is not None
            and (self.answered > self.validation).any().item()
        )

    @property
    def classes(self) -> Attribute:
        return Attribute("class", CLASS, self.class_names, self.class_words)

    def take(self, mask: np.ndarray) -> Self:
        """The rows where `mask` is true."""
        return replace(
            self,
            Y=self.Y[mask],
            y=self.y[mask],
            answered=self.answered[mask],
            validation=None if self.validation is None else self.validation[mask],
            order=None if self.order is None else self.order[mask],
            sampling_weight=None if self.sampling_weight is None else self.sampling_weight[mask],
            boxes=self.boxes and list(compress(self.boxes, mask)),
            groups=None if self.groups is None else self.groups[mask],
            pictures=self.pictures and list(compress(self.pictures, mask)),
            carried=self.carried[mask],
            lines=self.lines[mask],
            feature_rows=None if self.feature_rows is None else self.feature_rows[mask],
            unmarked=None if self.unmarked is None else self.unmarked[mask],
        )

    def class_places(self, names: Iterable[str | None]) -> np.ndarray:
        """The place (n,) of each row's class among `names`, or -1."""
        places = {fold(name): place for place, name in enumerate(names) if name is not None}
        return np.array([*(places.get(fold(name), -1) for name in self.class_names), -1])[self.y]

    def validation_cells(self) -> np.ndarray | None:
        """`validation` with a column for each of `Y`'s, then one for the class."""
        widths = [len(attribute.columns) for attribute in self.schema.attributes]
        return None if self.validation is None else self.validation.repeat([*widths, 1], axis=1)
