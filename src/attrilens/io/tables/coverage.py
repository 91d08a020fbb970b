"""Which pictures are known to be empty, and which nobody has finished boxing."""

from itertools import compress
from pathlib import Path

import numpy as np

from attrilens.dataset.texts import text_of
from attrilens.images.picture import Picture
from attrilens.io.tables.marks import found_rows
from attrilens.io.tables.roles import Subjects


def coverage(
    subjects: Subjects, pictures: list[Picture], images: Path | None
) -> tuple[tuple[Picture, ...], frozenset[Picture]]:
    """A `Dataset`'s `empty_pictures` and `unfinished_pictures`, given each row's picture."""
    table, image = subjects.table, subjects.image
    assert image is not None
    unfinished, names = found_rows(table), list(table.empty_pictures)
    if unfinished.any():  # Then it may only be the model that found nothing in a picture.
        unfinished, names = unfinished | [picture.box is None for picture in pictures], []
    if table.unfinished_pictures:
        undone = [text_of(cell) in table.unfinished_pictures for cell in image.cells]
        unfinished |= np.array(undone)[image.codes]
    empty = subjects.pictures_without_rows(names, images) if names else []
    sources = {picture.source for picture in compress(pictures, unfinished)}
    return tuple(empty), frozenset(picture for picture in pictures if picture.source in sources)
