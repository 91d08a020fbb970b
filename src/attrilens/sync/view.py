"""Where a record's items and attributes are in one state of its table."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from attrilens.dataset.dataset import Dataset
from attrilens.dataset.features import Features
from attrilens.io.tables.table import Table

Columns = dict[int | None, int]
"""The position of an attribute's one column, under None; or of each value's column, by its id."""


@dataclass(frozen=True)
class Sources:
    """What a table's rows are about: pictures in a folder of `images`, or `features`.

    Without `pictures`, the rows are only read for their labels.
    """

    images: Path | None = None
    features: Features | None = None
    pictures: bool = True

    @property
    def has_pictures(self) -> bool:
        return self.pictures and self.features is None

    @property
    def by_position(self) -> bool:
        """Whether there are features, and they do not name their pictures."""
        return self.features is not None and not self.features.names

    def options(self) -> dict[str, Any]:
        """Those of `read_dataset` that find the rows."""
        if self.has_pictures:
            return {"images": self.images}
        return {"need_images": False, "by_name": not self.by_position}


@dataclass(frozen=True, eq=False)
class View:
    """A whole `table`, and its rows as they were last read into `dataset`.

    Attributes
    ----------
    items : (n,) each row's item.
    names : each row's `Item.name`, as the table has it.
    revisions : (n,) the revision at which each row was written, or 0 if that is not known.
    columns : the columns of each attribute that has any.
    """

    table: Table
    dataset: Dataset
    items: np.ndarray
    names: list[str]
    revisions: np.ndarray
    columns: dict[int, Columns]

    def rows_of(self, items: np.ndarray | list[int]) -> np.ndarray:
        """The row of each of some items, or -1."""
        return np.asarray(self._rows[np.minimum(np.asarray(items, int), len(self._rows) - 1)])

    @cached_property
    def _rows(self) -> np.ndarray:
        rows = np.full(self.items.max() + 2, -1)
        rows[self.items] = np.arange(len(self.items))
        return rows


@dataclass(frozen=True)
class Outdated:
    """The rows whose `cells` do not show their answers, by attribute; and more `rows` whose stamps
    or marks are behind. They are stamped with the latest revision, or with their own `revisions`.
    """

    cells: dict[int, np.ndarray] = field(default_factory=dict)
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    revisions: dict[int, int] = field(default_factory=dict)
