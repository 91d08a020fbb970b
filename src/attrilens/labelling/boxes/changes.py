"""A picture's boxes as changes to the record: its items, and their classes."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from attrilens.core.finding.detections import Detections
from attrilens.dataset.box_history import box_of
from attrilens.dataset.definition import Answer, Definition
from attrilens.dataset.events import Annotations, Asked, Boxing, Draw, Item, Provenance
from attrilens.dataset.history import grouped_annotations
from attrilens.dataset.record import Record
from attrilens.dataset.scenes import ANY_OBJECT
from attrilens.dataset.texts import key_of
from attrilens.errors import InputError, listing
from attrilens.labelling.boxes.pictures import TablePicture
from attrilens.labelling.boxes.rows import PictureRows
from attrilens.labelling.boxes.scene import BoxedObject, Scene, corners_of
from attrilens.scoring.matching import LEAST_IOU, match, match_boxes


@dataclass(frozen=True)
class Answered:
    """What a scene's answer rows.

    Attributes
    ----------
    labels : the class that it gives to some items.
    repeats : how many of its new boxes someone else has drawn since the scene was made.
    """

    items: list[Item]
    labels: dict[int, str]
    repeats: int


def answered(
    rows: PictureRows, picture: TablePicture, scene: Scene, objects: list[BoxedObject]
) -> Answered:
    """Merge `objects` into a picture as it is now: what differs from the scene is the answer."""
    boxed = {item.id: item for item in picture.items if box_of(item)}
    shown: dict[int | None, BoxedObject] = {o.id: o for o in scene.saved if o.id in boxed}
    objects = [each if each.id in boxed else replace(each, id=None) for each in objects]
    given = {each.id for each in objects}
    # A box that is drawn again in about the same place is the same object.
    objects = _identified(objects, [each for each in picture.objects if each.id not in given])

    labels, repeats = {}, 0
    for each in objects:
        id, before = each.id, shown.get(each.id)
        if id is None:
            id = rows.add(each.box)
        elif before is None and id not in given:
            repeats += 1
            continue
        elif before is None or before.box != each.box:
            rows.place(id, each.box)
        elif boxed[id].found and boxed[id].listed:
            rows.place(id, box_of(boxed[id]))
        if each.label and (before is None or before.label != each.label or boxed[id].found):
            labels[id] = each.label
    for id in shown.keys() - {each.id for each in objects}:
        if id is not None and boxed[id].listed:
            rows.remove(id)
    return Answered(rows.finished(empty=True), labels, repeats)


def class_changes(
    record: Record, scene: Scene, labels: Mapping[int, str], labeller: str
) -> tuple[list[Annotations], list[Draw]]:
    """The classes of some items. Only those of a random picture without proposals may measure."""
    if (definition := record.class_definition) is None or not definition.asked:
        if strays := set(labels.values()) - {ANY_OBJECT}:
            raise InputError(f"There is no class {min(strays)!r}. Add the classes first.")
        return [], []
    standing, now = record.standing(definition.id), time.time()
    eligible = scene.random and not scene.proposed
    asked: Asked = "random" if scene.random else "picked" if scene.proposed else "chosen"
    items, answers, provenances = [], [], []
    for id, label in labels.items():
        answer = _answer_for(record, definition, label, scene.revision)
        provenance = Provenance(
            "person", asked, now, labeller, guess_shown=scene.proposed, eligible=eligible
        )
        if id < len(record.items) and standing.by_person[id]:
            earlier = standing.answers[standing.codes[id]]
            if earlier and definition.current(earlier) == answer:
                continue
            provenance = Provenance(
                "person", "corrected", now, labeller, eligible=bool(standing.eligible[id])
            )
        items.append(id)
        answers.append(answer)
        provenances.append(provenance)
    draws = [Draw(definition.id, "drawn at random", items)] if eligible and items else []
    return grouped_annotations(definition.id, provenances, np.array(items, int), answers), draws


def boxing_of(scene: Scene, objects: list[BoxedObject]) -> Boxing:
    """How well a scene's proposals, if it had any, match its answer."""
    if not scene.proposed or scene.saved:
        return Boxing(scene.random, len(objects))
    names = list(dict.fromkeys(each.label for each in (*objects, *scene.objects)))
    given, proposed = (_detections(each, names) for each in (objects, scene.objects))
    right = int((match(given, proposed, np.array([LEAST_IOU])) >= 0).sum())
    return Boxing(scene.random, len(objects), len(proposed), right)


def _answer_for(record: Record, definition: Definition, label: str, revision: str) -> Answer:
    """A class by its name now, or by any that it has had since `revision`."""
    names = record.value_names(definition.id, record.revision_of(revision) or record.revision)
    if key_of(label) not in names:
        known = listing(definition.values) or "none"
        raise InputError(f"There is no class {label!r}. Add it first. The classes: {known}.")
    return definition.answer([1], [names[key_of(label)][1]])


def _identified(objects: list[BoxedObject], others: list[BoxedObject]) -> list[BoxedObject]:
    """`objects`, with the id of one of the `others` for each new one that is in its place."""
    new = [place for place, each in enumerate(objects) if each.id is None]
    matches = match_boxes(_detections(others), _detections([objects[place] for place in new]))
    ids = {place: others[other].id for place, other in zip(new, matches, strict=True) if other >= 0}
    return [replace(each, id=ids.get(place, each.id)) for place, each in enumerate(objects)]


def _detections(objects: list[BoxedObject], names: list[str | None] | None = None) -> Detections:
    classes = [names.index(each.label) if names else 0 for each in objects]
    return Detections(
        pictures=np.zeros(len(objects), int),
        boxes=corners_of(objects),
        classes=np.array(classes, int),
        scores=np.array([each.score or 1 for each in objects], float),
    )
