"""Boxes that were drawn on a picture of another size than the one on this disk."""

from collections.abc import Sequence

import numpy as np

from attrilens.images.picture import Box, Picture
from attrilens.images.seen_files import upright_sizes
from attrilens.io.paths import last_part
from attrilens.io.tables.table import Table

STATED_SIZE = ("stated width", "stated height")
"""The columns in which an export's rows have the size that it gives for their pictures."""
SAME_SHAPE = 0.02


def fitted_boxes(
    table: Table, pictures: Sequence[Picture], boxes: list[Box | None]
) -> list[Box | None]:
    """Scale the boxes of pictures that have been resized, and note any other disagreement."""
    if not all(map(table.present, STATED_SIZE)):
        return boxes
    columns = map(table.column, STATED_SIZE)
    stated = np.column_stack([column.numbers[column.codes] for column in columns])
    rows = np.flatnonzero((stated > 0).all(axis=1) & np.array([box is not None for box in boxes]))
    actual = np.array(upright_sizes([pictures[row].source for row in rows.tolist()])).reshape(-1, 2)
    differs = (actual > 0).all(axis=1) & (np.abs(actual - stated[rows]) > 1).any(axis=1)
    if not differs.any():
        return boxes
    rows, actual = rows[differs], actual[differs]
    corners, scales = np.array([boxes[row] for row in rows]), actual / stated[rows]
    # A box that reaches past the stated size shows that to be what is wrong.
    fits = (corners[:, 2:] <= stated[rows] + 1).all()
    resized = fits & (np.abs(scales[:, 0] / scales[:, 1] - 1) <= SAME_SHAPE)
    for which, outcome in (
        (resized, "The boxes are scaled to fit."),
        (~resized, "The boxes are used as they are, and are wrong if the pictures have changed."),
    ):
        if which.any():
            count = len({pictures[row].source for row in rows[which]})
            first = which.argmax()
            (width, height), (real_width, real_height) = stated[rows[first]], actual[first]
            table.notes.append(
                f"{table.name} gives the wrong size for some pictures, {count:,} in all: "
                f"{width:g} x {height:g} for {last_part(pictures[rows[first]].source)}, which is "
                f"{real_width} x {real_height}. {outcome}"
            )
    boxes, scaled = list(boxes), np.rint(corners * np.tile(scales, 2)).astype(int)
    scaled[:, 2:] = np.maximum(scaled[:, 2:], scaled[:, :2] + 1)
    for row, (left, top, right, bottom) in zip(
        rows[resized], scaled[resized].tolist(), strict=True
    ):
        boxes[row] = left, top, right, bottom
    return boxes
