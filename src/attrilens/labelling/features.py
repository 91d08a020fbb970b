"""The features of a table's rows, which follow the rows through sorting and inserting."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.blocks.rows import Rows
from attrilens.core.copies.grouping import fit_hasher, group_copies
from attrilens.core.copies.hashes import FeatureHasher
from attrilens.core.feature_layout import size_of
from attrilens.core.kernel.colour import colour_scaler
from attrilens.core.kernel.fit import usual_kernel
from attrilens.core.kernel.prior import linear_smoother
from attrilens.core.kernel.scaling import reduced
from attrilens.core.progress import Progress, silent
from attrilens.core.projection import Scaler
from attrilens.core.targets import Targets
from attrilens.dataset.features import Features
from attrilens.dataset.kinds import CLASS
from attrilens.dataset.schema import Attribute
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone
from attrilens.images.embed import Check, Embedding
from attrilens.images.picture import Picture
from attrilens.io.tables.declared import Declared
from attrilens.labelling.object_rows import pictures_to_describe
from attrilens.labelling.sampling import RandomOrder
from attrilens.model.batch import from_features
from attrilens.model.job import Job
from attrilens.sync.synced_table import SyncedTable
from attrilens.words.teacher import Sample, growing_samples, teacher_scores

RANK, SCALING_ROWS = 384, 2000


@dataclass(frozen=True)
class Scaled:
    """The features as the learners take them. It is replaced whole, so any thread may read it.

    Attributes
    ----------
    Z : for the slots that are ready.
    colour : how many of its last columns are a histogram of colours.
    edition : it changes whenever the `scaler` does.
    seen : the number of rows that the scaler and the `hasher` of near-copies were fitted on.
    """

    Z: np.ndarray
    colour: int = 0
    edition: int = 0
    seen: int = 0
    scaler: Callable[[np.ndarray], np.ndarray] | None = None
    hasher: FeatureHasher | None = None


class RowFeatures:
    """Features by slot. Slots are in random order, so those that are ready are a random sample.

    Attributes
    ----------
    order : the random order of the table's rows.
    slots : (n,) the slot of each row.
    missing : (n,) the rows whose files were found to be gone since they were read.
    pool : the pictures, if the features are made here.
    sample : what the teacher of words has seen so far. It is replaced whole.
    """

    def __init__(self, synced: SyncedTable, source: Backbone | Features, job: Job) -> None:
        self._source, self._job = source, job
        self._slot_of: dict[tuple[int, Picture | None], int] = {}
        self.pool = Embedding([], source) if isinstance(source, Backbone) else None
        self._given: Features | None = None
        self._given_rows = np.empty(0, int)
        self.sample: Sample | None = None
        self._students: Any = (None,)
        self._buffer = np.empty((0, 0), np.float32)
        self.scaled = Scaled(self._buffer)
        self.follow(synced)

    def follow(self, synced: SyncedTable) -> None:
        """Give slots to the table's new rows and moved pictures, and find the others'."""
        view, record = synced.view, synced.record
        pictures = pictures_to_describe(record, view)
        keys = list(zip_longest(view.items.tolist(), pictures))
        self.order = RandomOrder(record, view.items)
        new = [row for row in self.order.rows.tolist() if keys[row] not in self._slot_of]
        if new and self.pool:
            self.pool.extend([pictures[row] for row in new])
        elif new and isinstance(self._source, Features):
            new, self._slot_of = self.order.rows.tolist(), {}
            dataset = replace(view.dataset, feature_rows=synced.feature_rows)
            self._given = from_features(self._source, dataset, self._job)
            self._given_rows = np.array(new)
            self.scaled = Scaled(self._buffer[:0], edition=self.scaled.edition)
        self._slot_of |= {keys[row]: slot for slot, row in enumerate(new, len(self._slot_of))}
        self.slots = np.array([self._slot_of[key] for key in keys])
        self.missing = np.zeros(len(keys), bool)

    @property
    def pending(self) -> bool:
        return len(self.scaled.Z) < len(self._slot_of)

    @property
    def ok(self) -> np.ndarray:
        """Which slots have features."""
        return self.pool.ok if self.pool else self._batch.ok[self._given_rows]

    def are_ready(self, rows: list[int]) -> bool:
        return bool((self.slots[rows] < len(self.scaled.Z)).all())

    def rows_of(self, slots: np.ndarray) -> np.ndarray:
        """The rows in some slots, less any that have left the table."""
        rows = np.full(len(self._slot_of), -1)
        rows[self.slots] = np.arange(len(self.slots))
        return np.asarray(rows[slots][rows[slots] >= 0])

    def digests(self, rows: np.ndarray) -> list[str]:
        """The content of some rows' files, as they were read; empty if that is not known."""
        if self.pool is None:
            return [""] * len(rows)
        digests = self.pool.digests
        return [digests[slot] for slot in self.slots[rows].tolist()]

    def absent(self, rows: np.ndarray) -> np.ndarray:
        """Which of some rows have no file at this moment."""
        if self.pool is None:
            return np.zeros(len(rows), bool)
        files = (self.pool.pictures[slot].source for slot in self.slots[rows].tolist())
        return ~np.fromiter(map(os.path.exists, files), bool, len(rows))

    def learn_words(self, declared: Callable[[], Declared], progress: Progress) -> Sample:
        """Show the teacher of words ever more of the pictures. Each `sample` is used at once."""
        if self.pool is None:
            raise InputError("Words take pictures, not features.")
        pictures = list(self.pool.pictures)
        for sample in growing_samples(pictures, self.pool.backbone, progress):
            # This reads all the words at once, and they wait in the cache.
            names = declared()
            teacher_scores(sample, names.schema.attributes, names.classes, progress)
            self.sample = sample
        return sample

    def student(self, attribute: Attribute, scaled: Scaled) -> np.ndarray | None:
        """Weights (r, columns) from the scaled features to the teacher's scores, if it has any."""
        if (sample := self.sample) is None or scaled.scaler is None:
            return None
        if self._students[0] is not scaled.scaler or self._students[1] is not sample:
            Z = scaled.scaler(sample.X)
            self._students = scaled.scaler, sample, Z, linear_smoother(Z), {}
        *_, Z, smoother, known = self._students
        if attribute not in known:
            attributes, classes = (
                ([], attribute) if attribute.kind == CLASS else ([attribute], None)
            )
            weights = smoother @ teacher_scores(sample, attributes, classes, silent)
            known[attribute] = weights / np.maximum((Z @ weights).std(0), 1e-6)
        return np.asarray(known[attribute])

    def grouped(self, slots: np.ndarray, targets: Targets, scaled: Scaled) -> np.ndarray:
        """The groups of some slots' `targets`, with the near-copies among them joined."""
        if self.pool:
            hashes: np.ndarray | None = self.pool.hashes[slots]
        else:
            hashes = self._batch.take(self._given_rows[slots]).hashes
        return group_copies(self._rows(slots), targets, hashes, silent, scaled.hasher).groups

    def fill(self, progress: Progress, check: Check | None = None) -> None:
        """Make what is missing. Other threads may use what is ready meanwhile."""
        while self.pending:
            if pool := self.pool:
                pool.fill(progress, lambda: self._scale(pool.done), check)
            self._scale(pool.done if pool else len(self._slot_of))

    def batch(self, slots: np.ndarray, carried: pd.DataFrame) -> Features:
        """Some slots, which are ready, as a batch."""
        if self.pool:
            return Features.of(self.pool, carried, slots)
        given = self._batch.take(self._given_rows[slots])
        return replace(given, carried=carried.reset_index(drop=True))

    @property
    def _batch(self) -> Features:
        assert self._given is not None
        return self._given

    def _rows(self, slots: np.ndarray) -> Rows:
        if self.pool:
            return self.pool.rows.take(slots)
        return self._batch.X.take((np.cumsum(self._batch.ok) - 1)[self._given_rows[slots]])

    def _scale(self, done: int) -> None:
        """Scale the first `done` slots; all over again while the scaler has seen few rows."""
        scaled, good = self.scaled, np.flatnonzero(self.ok[:done])
        if scaled.seen < min(len(good), SCALING_ROWS):
            scaled = self._rescaled(self._rows(good[:SCALING_ROWS]))
            self._buffer = scaled.Z
        if len(self._buffer) < done:
            grown = np.zeros((len(self.ok), self._buffer.shape[1]), np.float32)
            grown[: len(scaled.Z)] = self._buffer[: len(scaled.Z)]
            self._buffer = grown
        new = good[good >= len(scaled.Z)]
        if scaled.scaler and len(new):
            for part in np.array_split(new, 1 + len(new) // 8192):
                self._buffer[part] = self._rows(part).stack(scaled.scaler)
        self.scaled = replace(scaled, Z=self._buffer[:done])

    def _rescaled(self, rows: Rows) -> Scaled:
        """A scaling that is fitted on `rows`, with no rows yet."""
        X, layout = rows.load(), rows.layout
        scalers = [reduced(usual_kernel(X[:, layout.pooled]).scaler, X, RANK)]
        if layout.colour:
            scalers.append(colour_scaler(X, layout.colour))
        scaler = partial(_side_by_side, scalers)
        return Scaled(
            Z=scaler(X[:1]).astype(np.float32)[:0],
            colour=size_of(layout.colour),
            edition=self.scaled.edition + 1,
            seen=len(X),
            scaler=scaler,
            hasher=fit_hasher(Rows.of(X, layout=layout)),
        )


def _side_by_side(scalers: list[Scaler], X: np.ndarray) -> np.ndarray:
    return np.hstack([scaler(X) for scaler in scalers])
