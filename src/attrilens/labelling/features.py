"""The features of a sheet's rows, which follow the rows through sorting and inserting."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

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
from attrilens.dataset.schema import Attribute
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone
from attrilens.images.embed import Check, Embedding
from attrilens.images.picture import random_order, shuffled
from attrilens.labelling.sheet import Sheet
from attrilens.model.batch import from_features
from attrilens.model.job import Job
from attrilens.words.teacher import Sample, teacher_scores

RANK, SCALING_ROWS = 384, 2000


class RowFeatures:
    """Features by slot. Slots are in a random order that depends on the rows' names alone, so the
    first that are ready are a fair sample, and every run draws the same rows.

    Attributes
    ----------
    slots : (n,) the slot of each row of the sheet.
    pool : the pictures, if the features are made here.
    sample : what the teacher of words has seen, once it has.
    scaled : the features as the learners take them, for the slots that are ready; and a number
        that changes whenever the scaling does.
    """

    def __init__(self, sheet: Sheet, source: Backbone | Features, job: Job) -> None:
        self._source, self._job, self._slot_of = source, job, dict[str, int]()
        self.pool = Embedding([], source) if isinstance(source, Backbone) else None
        self._given: Features | None = None
        self._given_rows = np.empty(0, int)
        self._scaler: tuple[Callable[[np.ndarray], np.ndarray], int] | None = None
        self.sample: Sample | None = None
        self._pupils: Any = (None,)
        self._hasher: FeatureHasher | None = None
        self._buffer = np.empty((0, 0), np.float32)
        self.scaled = self._buffer, 0
        self.follow(sheet)

    def follow(self, sheet: Sheet) -> None:
        """Give slots to the sheet's new rows, and find the others'."""
        new = [row for row, key in enumerate(sheet.keys) if key not in self._slot_of]
        pictures = [sheet.labels.pictures[row] for row in new] if sheet.labels.pictures else []
        order = shuffled(pictures) if pictures else random_order(sheet.keys[row] for row in new)
        new = [new[place] for place in order]
        if new and self.pool:
            self.pool.extend([pictures[place] for place in order])
        elif new and self._given:
            raise InputError(f"The features have no row for {sheet.keys[new[0]]!r}. Start again.")
        elif isinstance(self._source, Features) and new:
            self._given = from_features(self._source, sheet.labels, self._job)
            self._given_rows = np.array(new)
        self._slot_of |= {sheet.keys[row]: i for i, row in enumerate(new, len(self._slot_of))}
        self.slots = np.array([self._slot_of[key] for key in sheet.keys])

    @property
    def pending(self) -> bool:
        return len(self.scaled[0]) < len(self._slot_of)

    @property
    def colour(self) -> int:
        """How many of the features, and of the scaled ones, are a histogram of colours."""
        backbone = self.pool.backbone if self.pool else self._batch.backbone
        return size_of(backbone.layout.colour) if backbone else 0

    @property
    def ok(self) -> np.ndarray:
        """Which slots have features."""
        return self.pool.ok if self.pool else self._batch.ok[self._given_rows]

    def rows_of(self, slots: np.ndarray) -> np.ndarray:
        """The rows in some slots, less any that have left the sheet."""
        rows = np.full(len(self._slot_of), -1)
        rows[self.slots] = np.arange(len(self.slots))
        return np.asarray(rows[slots][rows[slots] >= 0])

    def pupil(self, attribute: Attribute, is_class: bool) -> np.ndarray | None:
        """Weights (r, columns) from the scaled features to the teacher's scores, if it has any."""
        if self.sample is None or self._scaler is None:
            return None
        if self._pupils[0] is not self._scaler:
            Z = self._scaler[0](self.sample.X)
            self._pupils = self._scaler, Z, linear_smoother(Z), {}
        _, Z, smoother, known = self._pupils
        if attribute not in known:
            attributes, classes = ([], attribute) if is_class else ([attribute], None)
            weights = smoother @ teacher_scores(self.sample, attributes, classes, silent)
            known[attribute] = weights / np.maximum((Z @ weights).std(0), 1e-6)
        return np.asarray(known[attribute])

    def grouped(self, slots: np.ndarray, targets: Targets) -> np.ndarray:
        """The groups of some slots' `targets`, with the near-copies among them joined."""
        if self.pool:
            hashes: np.ndarray | None = self.pool.hashes[slots]
        else:
            hashes = self._batch.take(self._given_rows[slots]).hashes
        return group_copies(self._rows(slots), targets, hashes, silent, self._hasher).groups

    def fill(self, progress: Progress, check: Check | None = None) -> None:
        """Make what is missing. Other threads may use what is ready meanwhile."""
        while self.pending:
            if pool := self.pool:
                pool.fill(progress, lambda: self._scale(pool.done), check)
            self._scale(pool.done if pool else len(self._slot_of))

    def batch(self, sheet: Sheet, rows: np.ndarray) -> Features:
        """Some rows of the sheet, which are ready, as a batch."""
        slots, carried = self.slots[rows], sheet.labels.carried.iloc[rows]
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
        return self._batch.rows.take(self._given_rows[slots])

    def _scale(self, done: int) -> None:
        """Scale the first `done` slots; all over again while the scaler has seen few rows."""
        (old, edition), good = self.scaled, np.flatnonzero(self.ok[:done])
        seen = min(len(good), SCALING_ROWS)
        if len(good) and (self._scaler is None or self._scaler[1] < seen):
            rows = self._rows(good[:seen])
            X, layout = rows.load(), rows.layout
            scalers = [reduced(usual_kernel(X[:, layout.pooled]).scaler, X, RANK)]
            scalers += [colour_scaler(X, layout.colour)] if layout.colour else []
            scaler = partial(_side_by_side, scalers)
            self._scaler, old, edition = (scaler, seen), old[:0], edition + 1
            self._buffer = np.empty((0, scaler(X[:1]).shape[1]), np.float32)
            self._hasher = fit_hasher(Rows.of(X, layout=layout))
        if len(self._buffer) < done:
            grown = np.zeros((len(self.ok), self._buffer.shape[1]), np.float32)
            grown[: len(old)] = self._buffer[: len(old)]
            self._buffer = grown
        new = good[good >= len(old)]
        for part in np.array_split(new, 1 + len(new) // 8192) if self._scaler and len(new) else ():
            self._buffer[part] = self._rows(part).stack(self._scaler[0])  # type: ignore[index]
        self.scaled = self._buffer[:done], edition


def _side_by_side(scalers: list[Scaler], X: np.ndarray) -> np.ndarray:
    return np.hstack([scaler(X) for scaler in scalers])
