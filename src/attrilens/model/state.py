"""What a model holds, and how it takes in the rows that it is asked about."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from attrilens.core.matching import NewClass
from attrilens.core.recogniser import Recogniser, softmax
from attrilens.data.features import Features
from attrilens.data.inputs import read_inputs
from attrilens.data.labels import Labels, read_labels
from attrilens.data.schema import Names, Schema, fold, names_in
from attrilens.errors import InputError, listing, suggestion
from attrilens.images.backbone import Backbone
from attrilens.model import batch as batches
from attrilens.model.batch import Batch, Folder
from attrilens.model.job import Job


@dataclass(frozen=True)
class Outcome:
    """The attribute probabilities (n, m) of a batch; each row's class (n,), and how likely.

    A row that failed has NaN, and a row without a class has -1.
    """

    probabilities: np.ndarray
    winners: np.ndarray
    confidence: np.ndarray


@dataclass(eq=False, repr=False)
class State:
    """All that a model file holds.

    Attributes
    ----------
    width : the number of features.
    backbone : None if the model was trained on features of unknown origin.
    summary : how it was trained and how good it is, as JSON values.
    fingerprints : sorted hashes of the training rows.
    added : the classes that had no training rows.
    removed : training classes that no longer compete.
    """

    schema: Schema
    recogniser: Recogniser
    width: int
    backbone: Backbone | None
    trained_classes: tuple[str, ...]
    summary: dict[str, Any]
    fingerprints: np.ndarray
    added: dict[str, NewClass] = field(default_factory=dict)
    removed: tuple[str, ...] = ()

    @property
    def attributes(self) -> list[str]:
        """The names of the probability columns: ``name``, or ``name=value``."""
        return list(self.schema.columns)

    @property
    def classes(self) -> list[str]:
        """The classes that the model chooses among: the trained ones, then the added."""
        return [name for name in self.trained_classes if name not in self.removed] + [*self.added]

    @property
    def scored_classes(self) -> list[str]:
        """The class behind each column of the recogniser's scores."""
        return [*self.trained_classes, *self.added]

    def class_called(self, name: str) -> str | None:
        """The model's own spelling of a class, or None."""
        return next((known for known in self.classes if fold(known) == fold(name)), None)

    def find_class(self, name: str) -> str:
        if (found := self.class_called(name)) is None:
            hint = suggestion(name, self.classes) or f" It has: {listing(self.classes) or 'none'}."
            raise InputError(f"The model has no class {name!r}.{hint}")
        return found

    def candidates(self, classes: Names = None) -> np.ndarray:
        """A mask over `scored_classes` of those that may win: all, or the named ones."""
        wanted = self.classes
        if classes is not None and not (
            wanted := [*map(self.find_class, names_in(classes, wanted))]
        ):
            raise InputError("The list of classes is empty. Name at least one.")
        trained = [name in wanted and name not in self.removed for name in self.trained_classes]
        return np.array(trained + [name in wanted for name in self.added], bool)

    def gather(self, inputs: Any, images: Folder, features: Any, job: Job) -> Batch:
        """Embed `inputs`; or take `features`, whose rows `inputs` may name in a table."""
        if features is None:
            if inputs is None:
                raise InputError("Give at least one image, folder or table, or features.")
            if isinstance(inputs, np.ndarray) and inputs.dtype.kind in "biuf":
                raise InputError(
                    "Pass an array of features as features=, or a picture as an image."
                )
            backbone = self.own_backbone()
            pictures, carried = read_inputs(
                inputs,
                images=batches.folder(images),
                usual=self.summary["columns"],
                progress=job.progress,
            )
            return batches.from_pictures(pictures, carried, backbone, job)
        tables = [] if inputs is None else inputs if isinstance(inputs, list | tuple) else [inputs]
        if len(tables) > 1:
            raise InputError("Features go with one table at most, whose rows match by position.")
        if tables:
            return self.gather_labelled(tables[0], images, features, job)[1]
        return batches.from_features(self._own_features(features, job), None, job)

    def gather_labelled(
        self, table: Any, images: Folder, features: Any, job: Job
    ) -> tuple[Labels, Batch]:
        """Read a table by the model's attributes and column names, with its rows' features."""
        own = None if features is None else self._own_features(features, job)
        labels = read_labels(
            table,
            images=batches.folder(images),
            schema=self.schema,
            usual=self.summary["columns"],
            need_images=own is None,
            n_rows=None if own is None else len(own.rows),
        )
        job.note(*labels.notes)
        if own is not None:
            return labels, batches.from_features(own, labels.carried, job)
        pictures = labels.pictures or []
        return labels, batches.from_pictures(pictures, labels.carried, self.own_backbone(), job)

    def judge(self, batch: Batch, classes: Names = None) -> Outcome:
        """Describe and classify every row of a batch."""
        new = list(self.added.values())
        rows = batch.X.stack(partial(_judge, self.recogniser, new, self.candidates(classes)))
        winners = batch.spread(rows[:, -2].astype(int), -1)
        return Outcome(batch.spread(rows[:, :-2]), winners, batch.spread(rows[:, -1]))

    def class_names(self, winners: np.ndarray) -> np.ndarray:
        """The names of columns of the scores, with None for -1."""
        return np.array([*self.scored_classes, None], object)[winners]

    def trained_on(self, batch: Batch) -> np.ndarray:
        """Which rows of a batch were among the training rows."""
        return batch.spread(np.isin(batch.fingerprints(), self.fingerprints).max(0), False)

    def own_backbone(self) -> Backbone:
        if self.backbone is None:
            raise InputError(
                "This model was trained on features from elsewhere, so it cannot read images. "
                "Give it features made the same way, or train it on images."
            )
        return self.backbone

    def _own_features(self, source: Any, job: Job) -> Features:
        features = batches.open_features(source, job)
        origin = features.origin
        if origin.recipe and self.backbone:
            maker = Backbone(origin.recipe, origin.arrays)
            if maker != self.backbone:
                raise InputError(
                    f"{features.name} came from another backbone ({maker.name}) than the model's "
                    f"({self.backbone.name}). Embed again with --backbone set to the model's file."
                )
        if features.rows.width != self.width:
            made = f", from the backbone {self.backbone.name}" if self.backbone else ""
            raise InputError(
                f"{features.name} has {features.rows.width:,} columns, but the model takes "
                f"{self.width:,}{made}."
            )
        return features


def class_places(labels: Labels, names: Iterable[str | None]) -> np.ndarray:
    """The place (n,) of each row's class among `names`, or -1."""
    places = {fold(name): place for place, name in enumerate(names) if name is not None}
    return np.array([*(places.get(fold(name), -1) for name in labels.class_names), -1])[labels.y]


def _judge(
    recogniser: Recogniser, new: list[NewClass], candidates: np.ndarray, X: np.ndarray
) -> np.ndarray:
    verdict = recogniser.judge(X, new)
    winners, confidence = np.full(len(X), -1), np.full(len(X), np.nan)
    if candidates.any():
        P = softmax(verdict.scores[:, candidates])
        winners, confidence = np.flatnonzero(candidates)[P.argmax(1)], P.max(1)
    return np.column_stack([verdict.probabilities, winners, confidence]).astype(np.float32)
