"""The rows of one picture, as changes to the record's items."""

import zlib

import numpy as np
from msgspec import structs

from attrilens.dataset.box_history import box_of
from attrilens.dataset.dataset import item_name
from attrilens.dataset.events import Item
from attrilens.dataset.record import NOT_DRAWN, Record
from attrilens.dataset.texts import text_of
from attrilens.images.picture import Box
from attrilens.io.tables.own_columns import own_name
from attrilens.labelling.boxes.pictures import TablePicture
from attrilens.labelling.boxes.spelling import BoxSpelling
from attrilens.labelling.object_rows import answered_items
from attrilens.sync.rows import next_batch
from attrilens.sync.view import View

# New objects are ranked among this many places, so that each may land anywhere in the order.
RANKS = 1_000_000


class PictureRows:
    """Changes to the items of one `picture`, which `finished` turns into an event's.

    A picture has a row for each object. Without any it has one row with no box, which says whether
    it is empty.
    """

    def __init__(
        self,
        record: Record,
        view: View,
        picture: TablePicture,
        spelling: BoxSpelling,
        size: tuple[int, int],
    ) -> None:
        self._record, self._view, self._picture = record, view, picture
        self._spelling, self._size = spelling, size
        self._items = {item.id: item for item in picture.items}
        self._next_id, self._batch = len(record.items), _batch_to_join(record)
        self._shared_cells = self._cells_of_picture()

    def add(self, box: Box | None) -> int:
        """Add a row, and return its item."""
        id, name = self._next_id, item_name(self._picture.image, box)
        rank = zlib.crc32(name.encode(errors="replace")) % RANKS
        self._items[id] = Item(id, "", 1, self._shared_cells, self._batch, rank)
        self._next_id += 1
        self.place(id, box)
        return id

    def place(self, id: int, box: Box | None, found: bool = False) -> None:
        """Give an item a box, and a row if it has none."""
        item = structs.replace(self._items[id], listed=True, found=found)
        if (name := item_name(item.cells["image"], box)) != item.name:
            cells = self._cells_of(item) | self._spelling.cells(box, self._size)
            item = structs.replace(item, name=name, cells=cells)
        self._items[id] = item

    def remove(self, id: int) -> None:
        """Take an item's row away. The log keeps the user's own cells, in case it comes back."""
        item = self._items[id]
        self._items[id] = structs.replace(item, listed=False, cells=self._cells_of(item))

    def finished(self, empty: bool) -> list[Item]:
        """The items that have changed. A picture without objects is `empty`, or else unseen."""
        whole = [item for item in self._items.values() if box_of(item) is None]
        listed = [item for item in whole if item.listed]
        if sum(item.listed for item in self._items.values()) > len(listed):
            answered = answered_items(self._record)
            for item in listed:
                self._items[item.id] = structs.replace(item, empty=False)
                if not answered[item.id]:
                    self.remove(item.id)
            return self._changed()
        ids = [item.id for item in listed or whole[:1]] or [self.add(None)]
        for id in ids:
            self._items[id] = structs.replace(
                self._items[id], listed=True, empty=empty, found=False
            )
        return self._changed()

    def _changed(self) -> list[Item]:
        earlier = {item.id: item for item in self._picture.items}
        changed = {id: item for id, item in self._items.items() if item != earlier.get(id)}
        renamed = [
            i for i in changed.values() if i.id not in earlier or i.name != earlier[i.id].name
        ]
        copies = self._record.copy_numbers([item.name for item in renamed])
        for item, copy in zip(renamed, copies, strict=True):
            changed[item.id] = structs.replace(item, copy=copy)
        return [changed[id] for id in sorted(changed)]

    def _cells_of(self, item: Item) -> dict[str, str]:
        """An item's cells, with those of its row that are no picture, box or answer."""
        view = self._view
        if (row := view.rows_of([item.id])[0]) < 0:
            return item.cells
        line = np.searchsorted(view.table.lines, view.dataset.lines[row])
        answers = {position for columns in view.columns.values() for position in columns.values()}
        naming = {name for name, use in view.dataset.readings if use in ("image", "box")}
        return item.cells | {
            column.name: text_of(column.cells[column.codes[line]])
            for column in view.table.columns
            if column.name not in {"", "image", *naming}
            and column.position not in answers
            and not own_name(column.name)
        }

    def _cells_of_picture(self) -> dict[str, str]:
        """What a new row inherits: the cells that all rows of its picture share.

        Those of a lone object may be its own, so it passes on only its group.
        """
        items = [item for item in self._picture.items if item.listed] or self._picture.items
        first, *others = map(self._cells_of, items)
        if not others and box_of(items[0]):
            groups = {name for name, use in self._view.dataset.readings if use == "group"}
            first = {name: text for name, text in first.items() if name in groups}
        shared = {n: text for n, text in first.items() if all(o.get(n) == text for o in others)}
        return {"image": self._picture.image} | shared


def _batch_to_join(record: Record) -> int:
    """New objects join the last ones, until some of those have been drawn for an attribute."""
    members = [item.id for item in record.items if item.batch == record.boxes.batch]
    attributes = (each.id for each in record.definitions.values() if each.kind != "class")
    is_drawn = any((record.strata(id)[members] != NOT_DRAWN).any() for id in attributes)
    return next_batch(record) if is_drawn or not members else record.boxes.batch
