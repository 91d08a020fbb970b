"""Taking a picture's boxes back. That is an event too, so the log loses nothing."""

from collections.abc import Iterator

import numpy as np

from attrilens.dataset.box_history import SavedBoxes, box_of
from attrilens.dataset.events import Annotations, Item
from attrilens.dataset.history import grouped_annotations
from attrilens.dataset.record import Record
from attrilens.images.picture import Box
from attrilens.labelling.boxes.rows import PictureRows
from attrilens.labelling.labellers import Labeller


def undoable(
    record: Record, who: Labeller, opened_at: int, id: str | None = None
) -> Iterator[SavedBoxes]:
    """The saves that someone can undo, the latest first; or the one with an `id`.

    After their session's own come their others from before the revision at which the table was
    `opened_at`. Later ones belong to other tabs.
    """
    saves = [save for save in reversed(record.boxes.saves.values()) if not save.undone]
    if id is None:
        theirs = [save for save in saves if save.event.labeller == who.name]
        saves = [save for save in theirs if save.event.session == who.session]
        saves += [save for save in theirs if save.revision <= opened_at]
    return (save for save in saves if id in (None, save.event.id) and _untouched(record, save))


def undone_by(record: Record, who: Labeller) -> Iterator[SavedBoxes]:
    """A labeller's saves that are undone, the last undone first, of pictures not saved since."""
    saved_since = set[str]()
    for save in reversed(record.boxes.saves.values()):
        image = record.items[save.event.items[0].id].cells["image"]
        if save.undone and image not in saved_since and save.event.labeller == who.name:
            yield save
        saved_since.add(image)


def saved_classes(record: Record, save: SavedBoxes) -> dict[int | None, str]:
    """The classes that a save gave its items, by the names that they have now."""
    labels: dict[int | None, str] = {}
    for group in save.event.annotations:
        definition = record.definitions[group.attribute]
        names = definition.attribute.decode(definition.labels(group.answers))
        pairs = zip(group.items, group.places, strict=True)
        labels |= {item: str(names[place]) for item, place in pairs if names[place]}
    return labels


def _untouched(record: Record, save: SavedBoxes) -> list[Item]:
    """The items that are still as a save left them."""

    def state(item: Item) -> tuple[Box | None, bool, bool]:
        return box_of(item), item.listed, item.empty

    return [item for item in save.event.items if state(item) == state(record.items[item.id])]


def reverted_items(rows: PictureRows, record: Record, save: SavedBoxes) -> list[Item]:
    """A save's items as they were before it, but for those that have been changed since."""
    for item in _untouched(record, save):
        if (earlier := save.earlier[item.id]).listed:
            rows.place(item.id, box_of(earlier), earlier.found)
        elif item.listed:
            rows.remove(item.id)
    return rows.finished(empty=any(i.listed and i.empty for i in save.earlier.values()))


def reverted_classes(record: Record, save: SavedBoxes) -> list[Annotations]:
    """The classes that a save replaced. An object that it added keeps its own, out of the table."""
    groups = []
    for group in save.event.annotations:
        definition, history = record.definitions[group.attribute], record.histories[group.attribute]
        added = {id for id, item in save.earlier.items() if not item.listed}
        items = np.array([id for id in group.items if id not in added], int)
        standing = record.standing(definition.id)[items].listed_provenances()
        items = items[np.array([each == group.provenance for each in standing], bool)]
        cells = history.latest(len(record.items), history.all.revisions < save.revision)[items]
        answers = [definition.without_deleted(answer) for answer in cells.listed()]
        groups += grouped_annotations(definition.id, cells.listed_provenances(), items, answers)
    return groups
