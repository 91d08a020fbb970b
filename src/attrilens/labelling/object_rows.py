"""The rows to ask about, in a table whose other rows are pictures that wait for their boxes."""

import numpy as np

from attrilens.dataset.record import Record
from attrilens.images.picture import Picture
from attrilens.sync.view import View

NO_PICTURE = Picture(b"")


def answered_items(record: Record) -> np.ndarray:
    """Which items have some answer of a person's."""
    answered = np.zeros(len(record.items), bool)
    for id in record.definitions:
        answered |= record.standing(id).by_person
    return answered


def pictures_to_describe(record: Record, view: View) -> list[Picture]:
    """Each row's picture. Where boxes are drawn, a row that has neither a box nor an answer is no
    object, so it gets `NO_PICTURE`: it is not read, asked about or filled.
    """
    pictures = view.dataset.pictures or []
    if not record.boxes.begun or not pictures:
        return pictures
    answered = answered_items(record)[view.items].tolist()
    pairs = zip(pictures, answered, strict=True)
    return [picture if picture.box or has_answer else NO_PICTURE for picture, has_answer in pairs]
