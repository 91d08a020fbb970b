"""Finding the objects in pictures, naming and describing them, and the tables of that."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.blocks.rows import Rows
from attrilens.core.finding.detections import Detections
from attrilens.core.finding.suppression import WEAKEST
from attrilens.dataset.features import Features
from attrilens.dataset.scenes import ANY_OBJECT
from attrilens.dataset.schema import Names
from attrilens.errors import InputError
from attrilens.images.finder import Finder
from attrilens.images.finding import find_in
from attrilens.images.picture import Picture
from attrilens.images.sources import refuse_mostly_missing
from attrilens.io.tables.boxes import BOX_NAMES
from attrilens.model.batch import Folder, from_pictures, note_problems
from attrilens.model.inputs import load_pictures
from attrilens.model.job import Job
from attrilens.model.predictions import (
    OWN_COLUMNS,
    Predictions,
    predict,
    prediction_table,
    rounded,
    with_carried,
)
from attrilens.storage.contents import ModelContents

BOX_COLUMNS = list(BOX_NAMES)
NO_OBJECTS = "no objects"


@dataclass(frozen=True, eq=False)
class FoundObjects:
    """The `objects` in some whole `pictures`, in the pictures' order and the best first.

    Attributes
    ----------
    carried : (pictures, ...) each picture's name, and a table's id columns.
    problems : why each of some pictures could not be read.
    objects : their classes are places in `class_names`.
    kept : (k,) which of them reach the finder's default thresholds.
    batch, predictions : a row for each object; None unless they were described.
    wanted : the classes that were asked for, unless all were.
    """

    pictures: list[Picture]
    carried: pd.DataFrame
    problems: dict[int, str]
    objects: Detections
    class_names: tuple[str, ...]
    kept: np.ndarray
    batch: Features | None = None
    predictions: Predictions | None = None
    wanted: tuple[str, ...] = ()

    def take(self, mask: np.ndarray) -> FoundObjects:
        """The same pictures, with the objects where `mask` is true."""
        return replace(
            self,
            objects=self.objects.take(mask),
            kept=self.kept[mask],
            batch=None if self.batch is None else self.batch.take(mask),
            predictions=None if self.predictions is None else self.predictions.take(mask),
        )


def finder_of(model: ModelContents) -> Finder:
    if model.finder is None:
        raise InputError(
            "This model describes pictures and boxes, but has not learned to find objects. Train "
            "it on a table of boxes with --find, or find=True."
        )
    return model.finder


def object_classes(model: ModelContents) -> tuple[str, ...]:
    """The names that found objects can have."""
    return tuple(model.classes.names) if model.classes.columns else (ANY_OBJECT,)


def find_objects(
    model: ModelContents,
    inputs: Any,
    images: Folder,
    threshold: float | None,
    job: Job,
    classes: Names = None,
    anyway: bool = False,
    describe: bool = True,
) -> FoundObjects:
    """Find the objects of some `classes`, or of all, in each whole picture of `inputs`.

    Without `describe`, they are described only if an added class may name some.
    """
    finder_of(model)
    threshold = _checked(threshold)
    wanted = model.classes.at(np.flatnonzero(model.classes.candidates(classes)))
    pictures, carried = _whole_pictures(
        *load_pictures(model, inputs, images, job, every_picture=True)
    )
    found = locate(model, pictures, carried, threshold, job)
    if describe or model.classes.added:
        found = described(model, found, job, anyway)
    if classes is None:
        return found
    found = replace(found, wanted=tuple(wanted))
    return found.take(np.isin(found.class_names, found.wanted)[found.objects.classes])


def locate(
    model: ModelContents,
    pictures: list[Picture],
    carried: pd.DataFrame,
    threshold: float | None,
    job: Job,
) -> FoundObjects:
    """The objects as the finder names them."""
    finder = finder_of(model)
    sources = [picture.source for picture in pictures]
    if not sources:
        raise InputError("Give at least one image, folder or table.")
    refuse_mostly_missing(dict.fromkeys(sources))
    parts, problems = [], {}
    for place, result in enumerate(find_in(sources, finder, job.progress, job.mapper)):
        if isinstance(result, str):
            problems[place] = result
        else:
            parts.append(result.take(finder.passing(result, threshold)).in_picture(place))
    note_problems(problems, carried, job)
    return named(model, pictures, carried, problems, Detections.joined(parts))


def named(
    model: ModelContents,
    pictures: list[Picture],
    carried: pd.DataFrame,
    problems: dict[int, str],
    objects: Detections,
) -> FoundObjects:
    """A finder's `objects` under the model's classes, less those of classes that were removed."""
    finder, names = finder_of(model), object_classes(model)
    kept = finder.passing(objects)
    if model.classes.trained:
        spelled = map(model.classes.get, finder.class_names)
        places = np.array([-1 if name is None else names.index(name) for name in spelled])
        objects = replace(objects, classes=places[objects.classes])
    found = FoundObjects(pictures, carried, problems, objects, names, kept)
    return found.take(objects.classes >= 0)


def described(
    model: ModelContents, found: FoundObjects, job: Job, anyway: bool = False
) -> FoundObjects:
    """Predict for each object's box. It keeps the finder's class, unless an added class wins."""
    objects, backbone = found.objects, model.own_backbone()
    boxes = objects.boxes.astype(int)
    carried = pd.DataFrame({"image": found.carried["image"].to_numpy()[objects.pictures]})
    carried[BOX_COLUMNS] = boxes
    if not len(objects):
        rows = Rows.of(np.empty((0, backbone.width), np.float32), layout=backbone.layout)
        batch = Features(rows, carried, backbone, names=[], boxes=[], pictures=[])
        return replace(found, batch=batch, predictions=Predictions.none(len(model.schema.columns)))

    crops = [
        Picture(found.pictures[place].source, tuple(box))
        for place, box in zip(objects.pictures.tolist(), boxes.tolist(), strict=True)
    ]
    batch = from_pictures(crops, carried, backbone, job)
    if not model.classes.columns:
        return replace(found, batch=batch, predictions=predict(model, batch, anyway=anyway))
    # The names are the columns of the scores, less the removed ones.
    columns = np.flatnonzero(model.classes.candidates())
    predictions = predict(model, batch, anyway=anyway, proposed=columns[objects.classes])
    winners = np.searchsorted(columns, predictions.classes)
    objects = replace(objects, classes=np.where(batch.ok, winners, objects.classes))
    return replace(found, objects=objects, batch=batch, predictions=predictions)


def object_table(model: ModelContents, found: FoundObjects) -> pd.DataFrame:
    """A row for each described object, and one with a blank box for each picture without any."""
    assert found.batch is not None and found.predictions is not None
    objects = found.objects
    answers = prediction_table(
        model,
        replace(found.batch, carried=pd.DataFrame(index=range(len(objects)))),
        found.predictions,
    )
    answers["class"] = np.array(found.class_names, object)[objects.classes]

    bare = np.setdiff1d(np.arange(len(found.pictures)), objects.pictures)
    pictures = np.r_[objects.pictures, bare]
    order = np.argsort(pictures, kind="stable")
    located = pd.DataFrame(objects.boxes, columns=BOX_COLUMNS).astype("Int64")
    located["score"] = rounded(objects.scores)
    located, answers = (part.reindex(order).reset_index(drop=True) for part in (located, answers))
    statuses = [found.problems.get(place, NO_OBJECTS) for place in bare.tolist()]
    answers.loc[order >= len(objects), "status"] = np.array(statuses, object)
    answers["tags"] = answers["tags"].fillna("")

    ours = {name: located[name].array for name in (*BOX_COLUMNS, "score")}
    ours |= {name: answers.pop(name).array for name in OWN_COLUMNS}
    attributes = [(name, answers[name].array) for name in answers.columns]
    return with_carried(found.carried.iloc[pictures[order]], ours, attributes)


def count_table(found: FoundObjects) -> pd.DataFrame:
    """A row for each picture, with a count for each wanted class; blank if it is unreadable."""
    classes = list(found.wanted or found.class_names)
    counts = found.objects.counts(len(found.pictures), len(found.class_names))
    table = pd.DataFrame(counts, columns=list(found.class_names))[classes]
    if found.problems:
        table = table.astype("Int64")
        table.iloc[list(found.problems)] = pd.NA
    return with_carried(found.carried, {}, [(name, table[name].array) for name in classes])


def _checked(threshold: object) -> float | None:
    if threshold is None:
        return None
    if not isinstance(threshold, Real) or not 0 <= float(threshold) <= 1:
        raise InputError(
            f"A threshold is a score from 0 to 1, such as 0.5, and not {threshold!r}. Objects "
            f"under {WEAKEST} are never given."
        )
    return float(threshold)


def _whole_pictures(
    pictures: list[Picture], carried: pd.DataFrame
) -> tuple[list[Picture], pd.DataFrame]:
    """A table of boxes stands for its pictures, each once. Its boxes' ids are dropped."""
    if all(picture.box is None for picture in pictures) and not set(BOX_COLUMNS) <= set(carried):
        return pictures, carried.reset_index(drop=True)
    first_rows: dict[Picture, int] = {}
    for row, picture in enumerate(pictures):
        first_rows.setdefault(Picture(picture.source), row)
    return list(first_rows), carried.filter(["image", "image_id"]).iloc[
        list(first_rows.values())
    ].reset_index(drop=True)
