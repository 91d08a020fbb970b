"""Training on a disagreement's votes, where the table shows only the answer that leads."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from attrilens.dataset.dataset import Dataset
from attrilens.dataset.record import Record
from attrilens.sync.view import View


@dataclass(frozen=True)
class VoteShares:
    """For each column with disputed cells: its name, their lines in the table, and the mean votes.

    The class is not among them: a row has one, which is the majority's.
    """

    columns: tuple[tuple[str, np.ndarray, np.ndarray], ...] = ()

    @classmethod
    def of(cls, record: Record, view: View) -> Self:
        columns = []
        for definition in record.asked:
            if definition.kind == "class" or not record.poll(definition.id).votes:
                continue
            items, shares = record.poll(definition.id).shares(record.standing(definition.id))
            rows = view.rows_of(items)
            lines, shares = view.dataset.lines[rows[rows >= 0]], shares[rows >= 0]
            names = definition.attribute.columns
            columns += [(name, lines, share) for name, share in zip(names, shares.T, strict=True)]
        return cls(tuple(columns))

    def applied(self, dataset: Dataset) -> Dataset:
        """A `dataset` that was read from the same table, with the shares as its labels."""
        if not self.columns or not len(dataset.lines):
            return dataset
        Y = dataset.Y.copy()
        for name, lines, shares in self.columns:
            if (column := dataset.schema.get(name)) is not None:
                rows = np.searchsorted(dataset.lines, lines).clip(max=len(Y) - 1)
                present = (dataset.lines[rows] == lines) & ~np.isnan(Y[rows, column])
                Y[rows[present], column] = shares[present]
        return replace(dataset, Y=Y)
