"""Boxes that were drawn on a picture of another size than the one on this disk."""

from collections.abc import Sequence

import numpy as np

from attrilens.images.picture import Picture
from attrilens.images.seen_files import upright_sizes
from attrilens.io.paths import last_part
from attrilens.io.tables.guess import called
from attrilens.io.tables.table import Table

STATED_SIZE = ("stated width", "stated height")
"""The columns in which an export's rows have the size that it gives for their pictures."""
SAME_SHAPE = 0.02


def fitted_boxes(
    table: Table, pictures: Sequence[Picture], rows: np.ndarray, corners: np.ndarray
) -> np.ndarray:
    """The `corners` (k, 4) of some `rows`, scaled where their `pictures` have been resized. Any
    disagreement gets a note.
    """
    if (stated := _stated_sizes(table, rows, corners)) is None:
        return corners
    actual = np.array(upright_sizes([picture.source for picture in pictures]))
    known = (stated > 0).all(axis=1) & (actual > 0).all(axis=1)
    differs = known & (np.abs(actual - stated) > 1).any(axis=1)
    scales = np.where(differs[:, None], actual / np.where(known[:, None], stated, 1), 1)
    # A box that reaches past the stated size shows that to be what is wrong.
    fits = (corners[differs, 2:] <= stated[differs] + 1).all()
    resized = differs & fits & (np.abs(scales[:, 0] / scales[:, 1] - 1) <= SAME_SHAPE)
    outcomes = {
        "The boxes are scaled to fit.": resized,
        "The boxes are used as they are, and are wrong if the pictures have changed.": (
            differs & ~resized
        ),
    }
    for outcome, which in outcomes.items():
        if places := np.flatnonzero(which).tolist():
            first, count = places[0], len({pictures[place].source for place in places})
            (width, height), (real_width, real_height) = stated[first], actual[first]
            table.notes.append(
                f"{table.name} gives the wrong size for some pictures, {count:,} in all: "
                f"{width:g} x {height:g} for {last_part(pictures[first].source)}, which is "
                f"{real_width} x {real_height}. {outcome}"
            )
    scaled = np.rint(corners * np.tile(scales, 2)).astype(int)
    scaled[:, 2:] = np.maximum(scaled[:, 2:], scaled[:, :2] + 1)
    return np.where(resized[:, None], scaled, corners)


def _stated_sizes(table: Table, rows: np.ndarray, corners: np.ndarray) -> np.ndarray | None:
    """In a plain table, a width and a height are the picture's if all boxes lie within them, and
    they are not the boxes' own.
    """
    for prefix in "stated", "image", "img", "":
        columns = [called(table.columns, [prefix + side])[:1] for side in ("width", "height")]
        if not all(columns):
            continue
        sizes = np.column_stack([column.numbers[column.codes[rows]] for (column,) in columns])
        is_the_boxes = (np.abs(corners[:, 2:] - corners[:, :2] - sizes) <= 1).all()
        if prefix or ((corners[:, 2:] <= sizes + 1).all() and not is_the_boxes):
            return sizes
    return None
