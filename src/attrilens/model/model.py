"""The trained model, and what users ask of it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from attrilens.core.adaptation import adapt
from attrilens.core.matching import NewClass
from attrilens.core.work import Progress
from attrilens.data.fill import fill_blanks
from attrilens.data.inputs import read_inputs
from attrilens.data.picture import Box
from attrilens.data.schema import Names
from attrilens.data.signatures import read_signatures
from attrilens.data.table import Source
from attrilens.errors import InputError
from attrilens.model import descriptions
from attrilens.model.batch import Folder
from attrilens.model.explanation import Explanation, explain
from attrilens.model.job import start
from attrilens.model.predictions import prediction_table
from attrilens.model.query import parse_query
from attrilens.model.replacing import locked, replaced
from attrilens.model.search import Collection
from attrilens.model.state import State
from attrilens.model.storage import read_state, write_state

if TYPE_CHECKING:
    from attrilens.model.evaluation import Evaluation


class Model(State):
    """Describes images by named attributes and says which class they are.

    Made by `train` or `load`. Its methods share these parameters:

    inputs : path, DataFrame, PIL image, bytes, or a list of them
        Image files, folders and tables.
    images : path, optional
        The folder that a table's image names start from; by default the table's own.
    features : array of shape (n, d) or path, optional
        In place of images. A table's rows match them by position.
    classes : list of str, or text with commas, optional
        The only classes that may be predicted.
    scheduler, progress
        As in `train`.
    """

    unsaved = False

    def __repr__(self) -> str:
        source = self.backbone.name if self.backbone else f"{self.width} features"
        counts = f"{len(self.schema.attributes)} attributes, {len(self.classes)} classes"
        return f"<attrilens.Model: {counts}, {self.summary['method']} on {source}>"

    @property
    def signatures(self) -> pd.DataFrame:
        """Each class's attributes from 0 to 1, with NaN for unknown."""
        rows = descriptions.class_signatures(self)
        index = pd.Index(list(rows), name="class")
        return pd.DataFrame(list(rows.values()), index, self.attributes, dtype=float)

    def save(self, path: str | os.PathLike[str], *, progress: Progress | None = None) -> None:
        """Write the model. A file that is already there stays whole until the new one is.

        A newly trained model takes over the classes that were added to the one that it replaces.
        """
        with locked(path) if self.unsaved else nullcontext(), start(progress) as job:
            if (old := replaced(path)) and self.unsaved:
                descriptions.carry_over(old, self, job)
            write_state(self, path)
        self.unsaved = False

    def predict(
        self,
        inputs: Any = None,
        *,
        images: Folder = None,
        features: Any = None,
        classes: Names = None,
        scheduler: Any = None,
        progress: Progress | None = None,
    ) -> pd.DataFrame:
        """A row for each input, in order: its status, class, tags and attribute probabilities."""
        self.candidates(classes)
        with start(progress, scheduler) as job:
            batch = self.gather(inputs, images, features, job)
            return prediction_table(self, batch, self.judge(batch, classes))

    def fill(
        self,
        table: Source,
        *,
        images: Folder = None,
        features: Any = None,
        classes: Names = None,
        scheduler: Any = None,
        progress: Progress | None = None,
    ) -> pd.DataFrame:
        """A copy of a partly labelled table with its unknown cells filled in and marked."""
        self.candidates(classes)
        with start(progress, scheduler) as job:
            labels, batch = self.gather_labelled(table, images, features, job)
            outcome = self.judge(batch, classes)
        P = outcome.probabilities
        names = self.class_names(outcome.winners).tolist() if self.classes else None
        decided = self.recogniser.describer.decide(P)
        return fill_blanks(table, labels, P, decided, names, outcome.confidence)

    def evaluate(
        self,
        table: Source,
        images: Folder = None,
        *,
        features: Any = None,
        classes: Names = None,
        scheduler: Any = None,
        progress: Progress | None = None,
    ) -> "Evaluation":
        """Measure the model on the known cells of a labelled table."""
        from attrilens.model.evaluation import evaluate

        self.candidates(classes)
        with start(progress, scheduler) as job:
            return evaluate(self, *self.gather_labelled(table, images, features, job), classes, job)

    def explain(
        self,
        image: Any = None,
        *,
        box: Box | None = None,
        features: Any = None,
        row: int | None = None,
        has: Names = None,
        lacks: Names = None,
        against: str | None = None,
        classes: Names = None,
        progress: Progress | None = None,
    ) -> Explanation:
        """Say why one image, or one `row` of `features`, gets its class rather than the runner-up.

        `has` and `lacks` correct attributes before the class is decided. `against` names another
        class to compare with.
        """
        corrections = descriptions.signature_from(self.schema, has, lacks)
        if image is not None and features is None:
            image = read_inputs(image)[0]
            image = [replace(picture, box=box or picture.box) for picture in image]
        elif features is not None and not hasattr(features, "tocsr") and np.ndim(features) == 1:
            features = np.asarray(features)[None]
        with start(progress) as job:
            if isinstance(image, list) and len(image) > 1:
                raise InputError(f"explain takes one image, but got {len(image):,}.")
            batch = self.gather(image, None, features, job)
        wanted = np.arange(len(batch)) == (0 if row is None and len(batch) == 1 else row)
        if not (wanted & batch.ok).any():
            raise InputError(
                f"Name a row to explain that has features, from 0 to {len(batch) - 1}."
            )
        x = batch.X.select(wanted[batch.ok]).load()[0]
        return explain(self, x, corrections, classes, against)

    def collect(
        self,
        inputs: Any = None,
        *,
        images: Folder = None,
        features: Any = None,
        scheduler: Any = None,
        progress: Progress | None = None,
    ) -> Collection:
        """Score inputs once, for any number of searches."""
        with start(progress, scheduler) as job:
            batch = self.gather(inputs, images, features, job)
            P = batch.spread(batch.X.stack(self.recogniser.describer).astype(np.float32))
        return Collection(self.schema, batch.carried, P)

    def search(
        self, query: str, inputs: Any = None, *, top: int | None = None, **options: Any
    ) -> pd.DataFrame:
        """Rank inputs by a query such as ``Furry and not Horn``. `options` go to `collect`."""
        parse_query(query, self.schema)
        return self.collect(inputs, **options).search(query, top)

    def audit(
        self,
        table: Source,
        images: Folder = None,
        *,
        features: Any = None,
        top: int | None = None,
        progress: Progress | None = None,
    ) -> pd.DataFrame:
        """The labels that the model would have given otherwise, the least likely first."""
        from attrilens.model.audit import audit

        with start(progress) as job:
            return audit(self, *self.gather_labelled(table, images, features, job), top, job)

    def add_class(
        self,
        name: str,
        has: Names = None,
        lacks: Names = None,
        *,
        signature: Mapping[str, Any] | None = None,
        examples: Any = None,
        features: Any = None,
        progress: Progress | None = None,
    ) -> Self:
        """Learn a class, in place, from a description, from examples, or from both.

        `has` and `lacks` name attributes, as ``Furry`` or ``colour=red``; `signature` maps them to
        numbers from 0 to 1. The rest is unknown. `examples` are images, or pass their `features`.
        """
        item = NewClass(descriptions.signature_from(self.schema, has, lacks, signature))
        with start(progress) as job:
            if examples is not None or features is not None:
                X = self.gather(examples, None, features, job).X
                mean = X.load().mean(0, dtype=float).astype(X.dtype)
                item = replace(item, mean=mean, n_examples=len(X))
            descriptions.add_class(self, name, item, job)
        return self

    def add_classes(self, signatures: Source, *, progress: Progress | None = None) -> Self:
        """Learn, in place, each class of a signatures table that is not a training class."""
        table = read_signatures(signatures, self.schema, classes=self.classes)
        trial = copy(self)
        with start(progress) as job:
            descriptions.add_signatures(trial, table, job)
        if trial.added is self.added:
            raise InputError("The model was trained on every class of these signatures.")
        self.added = trial.added
        return self

    def remove_class(self, name: str) -> Self:
        """Stop predicting a class, in place."""
        name = self.find_class(name)
        if name in self.added:
            self.added = {key: item for key, item in self.added.items() if key != name}
        else:
            self.removed += (name,)
        return self

    def adapt(
        self,
        inputs: Any = None,
        *,
        images: Folder = None,
        features: Any = None,
        classes: Names = None,
        progress: Progress | None = None,
    ) -> Self:
        """Tune the added classes, in place, on unlabelled inputs with some of their members."""
        if not self.added:
            raise InputError("Adapting tunes added classes, and this model has none.")
        candidates = self.candidates(classes)
        with start(progress) as job:
            pool = self.gather(inputs, images, features, job).X
            tuned = adapt(self.recogniser, list(self.added.values()), pool, candidates)
        self.added = dict(zip(self.added, tuned, strict=True))
        return self


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model file. No code in it is ever run."""
    return Model(**read_state(path))


@contextmanager
def changing(path: str | os.PathLike[str], output: Folder = None) -> Iterator[Model]:
    """Lend the model at `path`, then save it there or to `output`. Changes take their turns."""
    with locked(output or path):
        model = load(path)
        yield model
        model.save(output or path)
