"""A record's items, gathered by the pictures that they are in."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from attrilens.core.finding.boxes import areas
from attrilens.core.finding.detections import Detections
from attrilens.dataset.box_history import box_of
from attrilens.dataset.events import Item
from attrilens.dataset.record import Record
from attrilens.dataset.scenes import ANY_OBJECT, Scenes
from attrilens.dataset.texts import clean
from attrilens.errors import InputError, suggestion
from attrilens.images.picture import Picture
from attrilens.labelling.boxes.scene import BoxedObject, State, corners_of
from attrilens.sync.view import View


@dataclass(frozen=True, eq=False)
class TablePicture:
    """A picture with all the `items` that it has had, and those of its `objects` that have rows."""

    path: Path
    items: list[Item]
    objects: list[BoxedObject]

    @property
    def image(self) -> str:
        return self.items[0].cells["image"]

    @cached_property
    def found(self) -> set[int]:
        """The items whose boxes a model found, and nobody has checked."""
        return {item.id for item in self.items if item.found and item.listed}

    @property
    def state(self) -> State:
        if self.found:
            return "unseen"
        if self.objects:
            return "boxed"
        return "empty" if any(item.empty and item.listed for item in self.items) else "unseen"


class TablePictures:
    """The pictures of one revision. They come from the record, so that they are up to date even
    while the table cannot be written.

    Attributes
    ----------
    by_path : in the random order.
    """

    def __init__(self, record: Record, view: View) -> None:
        self._table, self._paths = view.table.name, dict[str, Path]()
        for id, picture in zip(view.items.tolist(), view.dataset.pictures or (), strict=True):
            if isinstance(picture.source, Path):
                self._paths[clean(record.items[id].cells["image"])] = picture.source
        items: defaultdict[Path, list[Item]] = defaultdict(list)
        for item in record.items:
            if path := self._paths.get(clean(item.cells.get("image", ""))):
                items[path].append(item)

        classes = record.class_definition
        self.class_names = classes.values if classes and classes.asked else ()
        self._classes, self._by_person = _classes_of(record, len(self.class_names))
        ordered = sorted(items, key=lambda path: (items[path][0].batch, items[path][0].rank))
        self.by_path = {
            path: TablePicture(path, items[path], self.objects_of(items[path])) for path in ordered
        }

    def named(self, image: str) -> TablePicture:
        """The picture that has a name in the table."""
        if (path := self._paths.get(clean(image))) is None:
            raise InputError(
                f"{self._table} has no picture {image!r}.{suggestion(image, self._paths)}"
            )
        return self.by_path[path]

    def of_item(self, item: Item) -> TablePicture | None:
        path = self._paths.get(clean(item.cells.get("image", "")))
        return self.by_path[path] if path else None

    def objects_of(self, items: list[Item]) -> list[BoxedObject]:
        """Those of some items that have a row and a box, with their classes."""
        names = (*self.class_names, None)
        boxed = ((item, box_of(item)) for item in items if item.listed)
        return [
            BoxedObject(box, names[self._classes[item.id]], item.id) for item, box in boxed if box
        ]

    @cached_property
    def unseen(self) -> list[Path]:
        return [path for path, picture in self.by_path.items() if picture.state == "unseen"]

    @cached_property
    def scenes(self) -> Scenes:
        """What a finder may learn from: people's boxes and classes. Its `rows` are items."""
        done = [picture for picture in self.by_path.values() if picture.state != "unseen"]
        objects = [each for picture in done for each in picture.objects]
        ids = np.array([each.id for each in objects], int)
        classes = np.where(self._by_person[ids], self._classes[ids], -1)
        labelled = Detections(
            pictures=np.arange(len(done)).repeat([len(picture.objects) for picture in done]),
            boxes=corners_of(objects),
            classes=classes if self.class_names else np.zeros(len(ids), int),
            scores=np.ones(len(ids)),
        )
        has_area = areas(labelled.boxes) > 0
        pictures = [Picture(picture.path) for picture in done]
        names = self.class_names or (ANY_OBJECT,)
        return Scenes(pictures, labelled.take(has_area), names, ids[has_area])


def _classes_of(record: Record, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each item's place among the `count` classes or -1, and whether a person gave it."""
    if not count or (definition := record.class_definition) is None:
        return np.full(len(record.items), -1), np.zeros(len(record.items), bool)
    cells = record.standing(definition.id)
    answers, places = cells.distinct
    is_class = definition.labels(answers) == 1
    return np.where(is_class.any(axis=1), is_class.argmax(axis=1), -1)[places], cells.by_person
