"""What a record keeps of the boxes that were drawn: enough to undo them, and to judge proposals."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from attrilens.dataset.events import Boxing, Event, Item
from attrilens.dataset.texts import clean
from attrilens.images.picture import Box


def box_of(item: Item) -> Box | None:
    """The box of an item that names a picture; None if it is the whole picture."""
    corners = item.name.removeprefix(clean(item.cells["image"]))
    return tuple(json.loads(corners)) if corners else None


@dataclass(frozen=True)
class SavedBoxes:
    """One picture's boxes, as one `event` saved them at some `revision`.

    Attributes
    ----------
    earlier : what the event's items were before it. A new item is there as one without a row.
    undone : whether it has been taken back.
    """

    event: Event
    boxing: Boxing
    revision: int
    earlier: dict[int, Item]
    undone: bool = False


class BoxHistory:
    """The events of the action ``box``. One without a `Boxing` only begins the work.

    Attributes
    ----------
    begun : whether the table's pictures are to be boxed. A row without a box then waits for that.
    saves : by their events' ids, in the order in which they were last saved or undone.
    removed_at : the revision at which each item lost its row to such an event, while it has none.
    batch : the one that the last new item of such an event joined, or 0.
    came_empty : the items that were marked as empty when they joined, and that no save has touched.
    came_boxed : the pictures that had boxes when they joined.
    """

    def __init__(self) -> None:
        self.begun = False
        self.saves: dict[str, SavedBoxes] = {}
        self.removed_at: dict[int, int] = {}
        self.batch = 0
        self.came_empty: set[int] = set()
        self.came_boxed: set[str] = set()

    def take(self, event: Event, revision: int, items: Sequence[Item]) -> None:
        """Take any event, before it changes the record's `items`."""
        for item in event.items:
            if item.listed:
                self.removed_at.pop(item.id, None)
            elif event.action == "box":
                self.removed_at[item.id] = revision
            if item.id >= len(items):
                self._take_new(item, event)
        if event.action != "box":
            return
        self.begun = True
        if event.page:
            if event.page not in self.saves:
                raise ValueError("it is about boxes that are not there")
            self.saves[event.page] = replace(self.saves.pop(event.page), undone=True)
        elif event.boxing:
            earlier = {
                item.id: items[item.id]
                if item.id < len(items)
                else structs.replace(item, listed=False)
                for item in event.items
            }
            self.saves[event.id] = SavedBoxes(event, event.boxing, revision, earlier)
            self.came_empty -= earlier.keys()

    def _take_new(self, item: Item, event: Event) -> None:
        if event.action == "box":
            self.batch = item.batch
        elif item.empty:
            self.came_empty.add(item.id)
        elif item.name.endswith("]") and "image" in item.cells:
            self.came_boxed.add(item.cells["image"])
