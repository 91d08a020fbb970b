"""Reading any table with all of its answers: those of its log too, if it is being labelled."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from attrilens.core.progress import Progress
from attrilens.dataset.dataset import Dataset
from attrilens.io.formats.opening import is_folder, open_table
from attrilens.io.formats.splits import Part
from attrilens.io.tables.declared import Declared, SchemaSource, read_schema
from attrilens.io.tables.labels import read_dataset
from attrilens.io.tables.table import Source, Table
from attrilens.sync.synced_table import SyncedTable
from attrilens.sync.view import Sources
from attrilens.sync.vote_shares import VoteShares


@dataclass(frozen=True)
class CurrentTable:
    """A `table` and its own schema as the labelling app would show them. No file was changed."""

    table: Table
    declared: Declared
    sources: Sources
    feature_rows: np.ndarray | None = None
    votes: VoteShares = VoteShares()  # noqa: RUF009

    @classmethod
    def of(cls, synced: SyncedTable) -> Self:
        votes = VoteShares.of(synced.record, synced.view)
        return cls(synced.view.table, synced.declared, synced.sources, synced.feature_rows, votes)

    def declaring(self, entries: Mapping[str, Any]) -> Self:
        """With a schema's `entries` for the columns that nothing else declares."""
        return replace(self, table=replace(self.table, declares={**entries, **self.table.declares}))

    def dataset(self, declared: SchemaSource = None, **options: Any) -> Dataset:
        """Do `read_dataset`, under the table's own schema unless another is `declared`.

        For training, a cell that people disagree on has the mean of their votes.
        """
        features, table = self.sources.features, self.table
        count = len(features.rows) if features else None
        if self.feature_rows is not None:
            table, count = table.records(), len(self.feature_rows)
        dataset = read_dataset(
            replace(table, notes=list(table.notes)),
            declared=self.declared if declared is None else declared,
            n_rows=count,
            **self.sources.options() | options,
        )
        if self.declared.revision and dataset.order is None:
            dataset.notes.append(
                f"{dataset.name} was labelled with attrilens, but has lost its log and its record "
                "of the random rows. If a model picked some rows, the figures are too low."
            )
        if options.get("part") == "training":
            dataset = self.votes.applied(dataset)
        return replace(dataset, feature_rows=self.feature_rows)


def open_current(
    source: Source, sources: Sources, progress: Progress, part: Part = None
) -> CurrentTable:
    """Open a table, another tool's export or a folder. `part` is as in `open_table`."""
    if isinstance(source, str | os.PathLike) and (path := Path(source).expanduser()).suffix:
        synced = SyncedTable(path, sources, progress, read_only=True)
        if synced.is_tracked():
            synced.open()
            return CurrentTable.of(synced)
    by_picture = sources.has_pictures or (sources.features is not None and not sources.by_position)
    table = open_table(source, part, by_picture)
    return CurrentTable(table, read_schema(None, None if is_folder(source) else source), sources)
