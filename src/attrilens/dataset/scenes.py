"""A data set's boxes, gathered by the whole pictures that they are in."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from attrilens.core.finding.detections import Detections
from attrilens.core.targets import labelled_rows
from attrilens.dataset.dataset import Dataset
from attrilens.images.picture import Picture

ANY_OBJECT = "object"
"""The one class of a table that has boxes and no classes."""


@dataclass(frozen=True, eq=False)
class Scenes:
    """Whole pictures whose objects are boxed. A picture without any is known to be empty.

    Attributes
    ----------
    objects : their `pictures` and `classes` are places in `pictures` and `class_names`.
    rows : (k,) the data set's row behind each object.
    """

    pictures: list[Picture]
    objects: Detections
    class_names: tuple[str, ...]
    rows: np.ndarray


def scenes_of(dataset: Dataset) -> Scenes:
    """The pictures that have boxes, and those that a row without box or label marks as empty.

    A labelled row without a box says nothing of where its object is, so it marks nothing. Boxes
    without area are left out, and so are pictures that nobody has finished.
    """
    pictures = dataset.pictures or []
    boxes = np.array([picture.box or (0, 0, 0, 0) for picture in pictures], float).reshape(-1, 4)
    finished = np.array([picture not in dataset.unfinished_pictures for picture in pictures], bool)
    # The readers widen a box without area to one pixel.
    rows = np.flatnonzero(finished & (boxes[:, 2:] - boxes[:, :2] > 1).all(axis=1))

    marks_nothing = labelled_rows(dataset.Y, dataset.y) | ~finished
    if dataset.unmarked is not None:
        marks_nothing = dataset.unmarked | ~finished
    not_empty = {
        picture.source
        for picture, unmarked in zip(pictures, marks_nothing, strict=False)
        if unmarked or picture.box is not None
    }
    with_objects = {pictures[row].source for row in rows}
    places: dict[Path | bytes, int] = {}
    for picture in [*pictures, *dataset.empty_pictures]:
        if picture.source in with_objects or picture.source not in not_empty:
            places.setdefault(picture.source, len(places))

    has_classes = (dataset.y >= 0).any()
    objects = Detections(
        pictures=np.array([places[pictures[row].source] for row in rows], int),
        boxes=boxes[rows],
        classes=dataset.y[rows] if has_classes else np.zeros(len(rows), int),
        scores=np.ones(len(rows)),
    )
    class_names = dataset.class_names if has_classes else (ANY_OBJECT,)
    return Scenes([Picture(source) for source in places], objects, class_names, rows)


def scene_groups(dataset: Dataset, scenes: Scenes) -> np.ndarray | None:
    """A number (pictures,) that the scenes of one of the data set's groups share."""
    if dataset.groups is None:
        return None
    groups = -1 - np.arange(len(scenes.pictures))
    groups[scenes.objects.pictures] = dataset.groups[scenes.rows]
    return groups
