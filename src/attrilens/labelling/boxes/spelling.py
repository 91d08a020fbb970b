"""Writing a box in the way that a table writes its others."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from attrilens.dataset.texts import numeral
from attrilens.errors import InputError
from attrilens.images.picture import Box, Picture
from attrilens.io.tables.boxes import BOX_NAMES, CENTRE, CORNERS, SIZE, Boxes, find_boxes
from attrilens.io.tables.declared import Declared
from attrilens.sync.view import View

PIXELS = "pixels"
WHOLE_SIDE = {"fractions": 1, "per cent": 100}


@dataclass(frozen=True)
class BoxSpelling:
    """The names of a table's box `columns`, four or one, with their `layout` and `unit`."""

    columns: tuple[str, ...] = BOX_NAMES
    layout: str = CORNERS
    unit: str = PIXELS

    def cells(self, box: Box | None, size: tuple[int, int]) -> dict[str, str]:
        """The cells of a box in a picture of some `size`. No box gives blanks."""
        if box is None:
            return dict.fromkeys(self.columns, "")
        start, end = np.array(box, float).reshape(2, 2)
        first = (start + end) / 2 if self.layout == CENTRE else start
        numbers = np.array([first, end if self.layout == CORNERS else end - start])
        if self.unit != PIXELS:
            numbers *= WHOLE_SIDE[self.unit] / np.array(size)
        texts = [numeral(round(number, 6)) for number in numbers.ravel().tolist()]
        if len(self.columns) == 1:
            texts = [f"[{', '.join(texts)}]"]
        return dict(zip(self.columns, texts, strict=True))


def declared_spelling(view: View, declared: Declared) -> BoxSpelling:
    """How a table spells boxes, once its schema says what `observed_spelling` found."""
    boxes = _boxes_of(view)
    names = tuple(column.name for column in boxes.columns) or BOX_NAMES
    return BoxSpelling(
        names, declared.boxes or boxes.layout or CORNERS, declared.box_unit or PIXELS
    )


def observed_spelling(view: View, declared: Declared) -> BoxSpelling:
    """The spelling under which a table's cells give the boxes that were read from them."""
    boxes, likeliest = _boxes_of(view), declared_spelling(view, declared)
    pictures = view.dataset.pictures or []
    whole = [Picture(picture.source) for picture in pictures]
    layouts = [likeliest.layout] if declared.boxes or boxes.layout else [CORNERS, SIZE]
    units = [declared.box_unit] if declared.box_unit else [PIXELS, *WHOLE_SIDE]
    for layout, unit in product(layouts, units):
        if boxes.pixels(whole, layout, unit) == [picture.box for picture in pictures]:
            return replace(likeliest, layout=layout, unit=unit)
    raise InputError(
        f"The boxes of {view.table.name} were drawn on pictures of another size, so new ones would "
        "not match them. Give --images a folder with the pictures at the size that it states."
    )


def _boxes_of(view: View) -> Boxes:
    """The box columns alone, so that no column of sizes scales them."""
    names = {name for name, use in view.dataset.readings if use == "box"}
    table = view.table.take(np.searchsorted(view.table.lines, view.dataset.lines))
    columns = [column for column in table.columns if column.name in names]
    return find_boxes(replace(table, columns=columns, notes=[]), columns, needed=False)
