"""The trained model, and what users ask of it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from attrilens.core.familiar import overall_oddness
from attrilens.core.metrics import best_rows
from attrilens.core.new_classes.cost import checked_cost
from attrilens.core.new_classes.matching import MAX_COST, NewClass
from attrilens.core.progress import Callback
from attrilens.dataset.schema import Names
from attrilens.errors import InputError
from attrilens.files import check_writable, locked
from attrilens.images.backbones.base import Backbone
from attrilens.images.picture import Box
from attrilens.io.tables.editing import EditedTable
from attrilens.io.tables.signatures import read_signatures
from attrilens.io.tables.table import Source
from attrilens.model import descriptions, finding, saving
from attrilens.model.batch import Folder
from attrilens.model.explanation import Explanation, explain
from attrilens.model.groups import predict_groups
from attrilens.model.inputs import (
    for_features,
    load_batch,
    load_labelled,
    load_without_head,
    one_picture,
    open_labelled,
    read_labelled,
)
from attrilens.model.job import start
from attrilens.model.predictions import (
    familiar_of,
    filled,
    guess_notes,
    predict,
    prediction_table,
    rounded,
    sure_cuts,
    unfamiliar_notes,
    with_carried,
    withheld_notes,
)
from attrilens.model.query import parse_query
from attrilens.model.recall import Recall, with_recall
from attrilens.model.search import Collection, collect, searchable
from attrilens.storage.contents import ModelContents
from attrilens.storage.model_file import read_model

if TYPE_CHECKING:
    from attrilens.report.evaluation import Evaluation


class Model:
    """Describes images by named attributes and says which class they are.

    Made by `train` or `load`. Its methods share these parameters:

    inputs : path, DataFrame, PIL image, bytes, or a list of them
        Image files, folders and tables.
    images : path, optional
        The folder that a table's image names start from; by default the table's own.
    features : array of shape (n, d) or path, optional
        In place of images. A table's rows match them by picture if `embed` wrote the file, and
        otherwise by position.
    classes : list of str, or text with commas, optional
        The only classes that may be predicted.
    sure : float, optional
        Give only the answers that held-out rows show to be this often right, such as 0.95.
    anyway : bool
        Whether to answer for pictures that are unlike the training pictures.
    scheduler, progress
        As in `train`.
    """

    def __init__(self, contents: ModelContents, snapshot: saving.Snapshot | None = None) -> None:
        self.contents, self._snapshot = contents, snapshot

    def __repr__(self) -> str:
        own = self.contents
        source = own.backbone.name if own.backbone else f"{own.predictor.width} features"
        counts = f"{len(own.schema.attributes)} attributes, {len(self.classes)} classes"
        return f"<attrilens.Model: {counts}, {own.record.method} on {source}>"

    @property
    def attributes(self) -> list[str]:
        """The names of the probability columns: ``name``, or ``name=value``."""
        return list(self.contents.schema.columns)

    @property
    def classes(self) -> list[str]:
        """The classes that the model chooses among: the trained ones, then the added."""
        return self.contents.classes.names

    @property
    def added(self) -> Mapping[str, NewClass]:
        """The classes that had no training rows."""
        return self.contents.classes.added

    @property
    def guessed(self) -> list[str]:
        """The `attributes` that rest on their words alone, and so have no measured accuracy."""
        return list(self.contents.record.guessed or ())

    @property
    def backbone(self) -> Backbone | None:
        """None if the model was trained on features of unknown origin."""
        return self.contents.backbone

    @property
    def summary(self) -> dict[str, Any]:
        """How the model was trained and how good it is, as JSON values."""
        return self.contents.record.to_dict()

    @property
    def signatures(self) -> pd.DataFrame:
        """Each class's attributes from 0 to 1, its numbers, or its vector. NaN is unknown."""
        rows, (low, high) = descriptions.class_signatures(self.contents), self.contents.schema.scale
        index = pd.Index(list(rows), name="class")
        values = np.array(list(rows.values()), float).reshape(len(rows), len(self.attributes))
        values = self.contents.predictor.numbers.scale.sizes_of(values * (high - low) + low)
        return pd.DataFrame(values, index, self.attributes)

    def save(self, path: str | os.PathLike[str], *, progress: Callback | None = None) -> None:
        """Write the model. A file that is already there stays whole until the new one is.

        This model takes over the classes that were added to that file's or removed from it. If
        that was another training, it is kept with ``.bak`` added to its name.
        """
        with start(progress) as job:
            self.contents = saving.save(self.contents, path, self._snapshot, job)
        self._snapshot = saving.Snapshot.of(path, self.contents)

    def predict(
        self,
        inputs: Any = None,
        *,
        images: Folder = None,
        features: Any = None,
        classes: Names = None,
        sure: float | None = None,
        recall: Recall = None,
        anyway: bool = False,
        group: str | None = None,
        has: Names = None,
        lacks: Names = None,
        known: bool = False,
        scheduler: Any = None,
        progress: Callback | None = None,
    ) -> pd.DataFrame:
        """A row for each input, in order: its status, class, tags and attribute probabilities.

        With `group`, a row for each value of that column. `has` and `lacks` correct attributes of
        every row before its class is decided; with `known`, so do a table's own labels.
        """
        self._check(classes, sure, recall)
        model, said = self.contents, descriptions.signature_from(self.contents, has, lacks)
        if sum(map(bool, (sure, recall, group, has or lacks or known))) > 1:
            raise InputError("Sure answers, a recall, groups and corrections exclude each other.")
        with start(progress, scheduler) as job:
            model, features = for_features(model, features, job)
            model = with_recall(model, recall, job)
            if known:
                dataset, batch = load_labelled(model, inputs, images, features, job)
                said = np.where(
                    np.isnan(said), model.predictor.numbers.scale.levels_of(dataset.Y), said
                )
            else:
                batch = load_batch(model, inputs, images, features, job, group)
            if group:
                batch, found = predict_groups(model, batch, group, classes, anyway)
            else:
                every = np.broadcast_to(said, (len(batch), len(self.attributes)))
                found = predict(
                    model, batch, classes, anyway, None if np.isnan(said).all() else every
                )
            job.note(*guess_notes(model), *withheld_notes(model, found, sure))
            return prediction_table(model, batch, found, sure)

    def find(
        self,
        inputs: Any,
        threshold: float | None = None,
        *,
        images: Folder = None,
        classes: Names = None,
        anyway: bool = False,
        scheduler: Any = None,
        progress: Callback | None = None,
    ) -> pd.DataFrame:
        """A row for each object in the inputs' whole pictures: its ``image``, box and ``score``,
        then `predict`'s columns. A picture without any keeps one row, with a blank box.

        By default the `threshold` is that at which held-out pictures were counted without bias;
        0.01 gives the weak objects too. With `classes`, objects of the others are left out.
        """
        with start(progress, scheduler) as job:
            model = self.contents
            found = finding.find_objects(model, inputs, images, threshold, job, classes, anyway)
            return finding.object_table(model, found)

    def count(
        self,
        inputs: Any,
        threshold: float | None = None,
        *,
        images: Folder = None,
        classes: Names = None,
        scheduler: Any = None,
        progress: Callback | None = None,
    ) -> pd.DataFrame:
        """A row for each picture, and a column for each class: how many objects `find` gives."""
        with start(progress, scheduler) as job:
            found = finding.find_objects(
                self.contents, inputs, images, threshold, job, classes, describe=False
            )
        return finding.count_table(found)

    def annotate(
        self,
        inputs: Any,
        format: str,
        *,
        images: Folder = None,
        classes: Names = None,
        sure: float | None = None,
        recall: Recall = None,
        anyway: bool = False,
        find: bool = False,
        threshold: float | None = None,
        scheduler: Any = None,
        progress: Callback | None = None,
    ) -> bytes:
        """Predictions as a file of pre-annotations, marked as a model's. The `format` is ``coco``,
        ``cvat`` or ``label-studio``; or for those tools' projects, ``cvat-labels`` or
        ``label-studio-interface``. With `find`, they are the objects that `Model.find` gives.
        """
        from attrilens.model.annotations import (
            annotated_objects,
            annotations_of,
            names_of,
            setup_notes,
            writer_of,
        )

        self._check(classes, sure, recall)
        write = writer_of(format)
        if find and (sure or recall):
            raise InputError("Found objects take a threshold, and no sure or recall.")
        if threshold is not None and not find:
            raise InputError("A threshold is for finding objects. Add find=True.")
        with start(progress, scheduler) as job:
            if find:
                model = self.contents
                objects = finding.find_objects(
                    model, inputs, images, threshold, job, classes, anyway
                )
                return annotated_objects(model, objects, format, images, job)
            model = with_recall(self.contents, recall, job)
            batch = load_batch(model, inputs, images, None, job)
            found = predict(model, batch, classes, anyway)
            job.note(*withheld_notes(model, found, sure))
            names = names_of(batch, images)
            job.note(*setup_notes(format, names))
        return write(annotations_of(model, batch, names, found, sure))

    def export(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        portable: bool = False,
        batch: bool = False,
        sure: float | None = None,
        recall: Recall = None,
        progress: Callback | None = None,
    ) -> bytes:
        """The model as an ONNX file, from a picture's pixels to its answers, or to its described
        objects if it finds them. With a `path`, the file is written there too.

        A `portable` file runs outside ONNX Runtime too. With `batch`, it takes several pictures.
        `sure` and `recall` are as in `predict`.
        """
        from attrilens.model.exporting import export

        self._check(None, sure, recall)
        with start(progress) as job:
            return export(
                self.contents, path, job, portable=portable, batch=batch, sure=sure, recall=recall
            )

    def fill(
        self,
        table: Source,
        *,
        images: Folder = None,
        features: Any = None,
        classes: Names = None,
        sure: float | None = None,
        recall: Recall = None,
        anyway: bool = False,
        scheduler: Any = None,
        progress: Callback | None = None,
    ) -> pd.DataFrame:
        """A copy of a partly labelled table with its unknown cells filled in and marked."""
        how = {"images": images, "features": features, "classes": classes, "scheduler": scheduler}
        return self.filled(
            table, sure=sure, recall=recall, anyway=anyway, progress=progress, **how
        ).frame()

    def filled(
        self,
        table: Source,
        *,
        images: Folder = None,
        features: Any = None,
        classes: Names = None,
        sure: float | None = None,
        recall: Recall = None,
        anyway: bool = False,
        scheduler: Any = None,
        progress: Callback | None = None,
    ) -> EditedTable:
        """Do `fill`. The result's ``content()`` is the file with nothing else in it changed."""
        self._check(classes, sure, recall)
        with start(progress, scheduler) as job:
            model, features = for_features(self.contents, features, job)
            model = with_recall(model, recall, job)
            current = open_labelled(model, table, images, features, job)
            dataset, batch = read_labelled(model, current, job)
            found = predict(model, batch, classes, anyway)
            job.note(*withheld_notes(model, found, sure))
        return filled(model, current.table, dataset, found, sure)

    def evaluate(
        self,
        table: Source,
        images: Folder = None,
        *,
        features: Any = None,
        classes: Names = None,
        sure: float | None = None,
        recall: Recall = None,
        scheduler: Any = None,
        progress: Callback | None = None,
    ) -> Evaluation:
        """Measure the model on the known cells of a labelled table."""
        from attrilens.model.evaluation import evaluate

        self._check(classes, sure, recall)
        with start(progress, scheduler) as job:
            model, features = for_features(self.contents, features, job)
            model = with_recall(model, recall, job)
            labelled = load_labelled(model, table, images, features, job, part="evaluation")
            return evaluate(model, *labelled, classes, sure, job)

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
        anyway: bool = False,
        progress: Callback | None = None,
    ) -> Explanation:
        """Say why one image, or one `row` of `features`, gets its class rather than the runner-up.

        `has` and `lacks` correct attributes before the class is decided. `against` names another
        class to compare with.
        """
        corrections = descriptions.signature_from(self.contents, has, lacks)
        if image is not None and features is None:
            image = [one_picture(image, box)]
        elif features is not None and not hasattr(features, "tocsr") and np.ndim(features) == 1:
            features = np.asarray(features)[None]
        with start(progress) as job:
            model, features = for_features(self.contents, features, job)
            batch = load_batch(model, image, None, features, job)
        wanted = np.arange(len(batch)) == (0 if row is None and len(batch) == 1 else row)
        if not (wanted & batch.ok).any():
            raise InputError(
                f"Name a row to explain that has features, from 0 to {len(batch) - 1}."
            )
        x = batch.rows.select(wanted).load()[0]
        boxed = bool(batch.boxed[wanted][0])
        return explain(model, x, corrections, classes, against, anyway, boxed)

    def where(self, image: Any, attribute: str, *, box: Box | None = None) -> np.ndarray:
        """Where a picture speaks for an attribute, or ``name=value``: higher speaks more for it.

        The result has the height and width of the upright picture, or of its `box`.
        """
        from attrilens.model.where import where

        return where(self.contents, one_picture(image, box), attribute)

    def oddness(
        self,
        inputs: Any = None,
        *,
        images: Folder = None,
        features: Any = None,
        top: int | None = None,
        progress: Callback | None = None,
    ) -> pd.DataFrame:
        """Rank inputs by how unlike the training pictures they are. Over 1 is unfamiliar."""
        familiar = familiar_of(self.contents)
        with start(progress) as job:
            batch = load_without_head(self.contents, inputs, images, features, job)
        oddness = overall_oddness(batch.spread(batch.X.stack(familiar.oddness)), batch.boxed)
        rows = best_rows(oddness, top)
        table = with_carried(batch.carried.iloc[rows], {"oddness": rounded(oddness[rows])})
        return table.set_index(pd.Index(rows, name="row"))

    def collect(
        self,
        inputs: Any = None,
        *,
        images: Folder = None,
        features: Any = None,
        whole: bool = False,
        scheduler: Any = None,
        progress: Callback | None = None,
    ) -> Collection:
        """Score inputs once, for any number of searches. `whole` is as in `search`."""
        with start(progress, scheduler) as job:
            model, features = for_features(self.contents, features, job)
            return collect(model, inputs, images, features, job, whole)[0]

    def search(
        self,
        query: str,
        inputs: Any = None,
        *,
        top: int | None = None,
        like: Any = None,
        whole: bool = False,
        anyway: bool = False,
        images: Folder = None,
        features: Any = None,
        scheduler: Any = None,
        progress: Callback | None = None,
    ) -> pd.DataFrame:
        """Rank inputs by a query such as ``Furry and not class=dog``, by how `like` one image they
        are, or by both. The rows that ``fit`` are those whose answers from `predict` do.

        If the model finds objects and no input has a box, those objects are ranked, unless the
        pictures are to stay `whole`.
        """
        model, named = self.contents, tuple[int, ...]()
        if like is None or query.strip():
            named = parse_query(query, searchable(model)).columns
        with start(progress, scheduler) as job:
            model, features = for_features(model, features, job)
            job.note(*guess_notes(model, [searchable(model).columns[j] for j in named]))
            x = None
            if like is not None:
                x = load_batch(model, [one_picture(like, None)], None, None, job).X.load()
            found, likeness = collect(model, inputs, images, features, job, whole, x)
            if named and not anyway:
                job.note(*unfamiliar_notes(found.reasons))
        return found.search(query, top, likeness, anyway)

    def audit(
        self,
        table: Source,
        images: Folder = None,
        *,
        features: Any = None,
        top: int | None = None,
        progress: Callback | None = None,
    ) -> pd.DataFrame:
        """The labels that the model would have given otherwise, the least likely first."""
        from attrilens.model.audit import audit

        with start(progress) as job:
            model, features = for_features(self.contents, features, job)
            labelled = load_labelled(model, table, images, features, job)
            return audit(model, *labelled, top, job)

    def add_class(
        self,
        name: str,
        has: Names = None,
        lacks: Names = None,
        *,
        signature: Mapping[str, Any] | None = None,
        examples: Any = None,
        features: Any = None,
        words: str | None = None,
        pool: Any = None,
        images: Folder = None,
        without: Names = None,
        max_cost: float = MAX_COST,
        progress: Callback | None = None,
    ) -> Self:
        """Learn a class, in place, from a description, from examples, from words, or from several.

        `has` and `lacks` name attributes, as ``Furry`` or ``colour=red``; `signature` maps them to
        numbers from 0 to 1. The rest is unknown. `examples` are images, or pass their `features`.
        `words` pick more examples from a `pool` of inputs, less those named in `without`; see
        `find_examples`. The class may take `max_cost` of the trained classes' accuracy. A removed
        class's name alone brings that class back.
        """
        said = descriptions.signature_from(self.contents, has, lacks, signature)
        item = NewClass(said, max_cost=checked_cost(max_cost))
        if (words is None) != (pool is None) or (without and words is None):
            raise InputError("Words pick examples from a pool of pictures. Give both.")
        with start(progress) as job:
            if examples is not None or features is not None:
                X = load_without_head(self.contents, examples, images, features, job).X
                item = descriptions.with_examples(self.contents, item, X.load())
            if words is not None:
                from attrilens.model.worded import with_found_examples

                descriptions.refuse_name(self.contents, name)
                item = with_found_examples(
                    self.contents, name, item, words, pool, images, without, job
                )
            self.contents = descriptions.add_class(self.contents, name, item, job)
        return self

    def find_examples(
        self, words: str, pool: Any, *, images: Folder = None, progress: Callback | None = None
    ) -> pd.DataFrame:
        """Up to 20 of a sample of the `pool` that a text-image model takes for `words`, the
        likeliest first. The first use downloads that model, which has 813 MB.
        """
        from attrilens.model.worded import find_examples

        with start(progress) as job:
            return find_examples(self.contents, words, pool, images, job)[0]

    def add_classes(
        self, signatures: Source, *, max_cost: float = MAX_COST, progress: Callback | None = None
    ) -> Self:
        """Learn, in place, each class of a signatures table that is not a training class."""
        table = read_signatures(signatures, self.contents.schema, classes=self.classes)
        with start(progress) as job:
            changed = descriptions.add_signatures(self.contents, table, job, checked_cost(max_cost))
        if changed is self.contents:
            raise InputError("The model was trained on every class of these signatures.")
        self.contents = changed
        return self

    def rename_class(self, name: str, new_name: str) -> Self:
        """Give an added class another name, in place."""
        self.contents = descriptions.renamed_class(self.contents, name, new_name)
        return self

    def remove_class(self, name: str) -> Self:
        """Stop predicting a class, in place."""
        self.contents = descriptions.without_class(self.contents, name)
        return self

    def adapt(
        self,
        inputs: Any = None,
        *,
        images: Folder = None,
        features: Any = None,
        classes: Names = None,
        max_cost: float | None = None,
        progress: Callback | None = None,
    ) -> Self:
        """Tune the added classes, in place, on unlabelled inputs with some of their members.

        A class that the inputs do not show stays as it is. Each keeps its own `max_cost` by
        default.
        """
        if not self.added:
            raise InputError("Adapting tunes added classes, and this model has none.")
        self.contents.classes.candidates(classes)
        limit = None if max_cost is None else checked_cost(max_cost)
        with start(progress) as job:
            pool = load_without_head(self.contents, inputs, images, features, job)
            self.contents = descriptions.adapt(self.contents, pool, classes, limit, job)
        return self

    def _check(self, classes: Names, sure: float | None, recall: Recall) -> None:
        """Refuse bad options before any picture is read."""
        self.contents.classes.candidates(classes)
        if sure is not None:
            sure_cuts(self.contents, sure)
        if sure is not None and recall:
            raise InputError("Sure answers and a recall exclude each other. Choose one.")


def load(path: str | os.PathLike[str], *, device: str | None = None) -> Model:
    """Read a model file. No code in it is ever run. `device` is as in `train`."""
    contents = read_model(path).on(device)
    return Model(contents, saving.Snapshot.of(path, contents))


@contextmanager
def changing(
    path: str | os.PathLike[str], output: Folder = None, device: str | None = None
) -> Iterator[Model]:
    """Lend the model at `path`, then save it there or to `output`. Changes take their turns."""
    check_writable(output or path)
    with locked(output or path):
        model = load(path, device=device)
        yield model
        model.save(output or path)
