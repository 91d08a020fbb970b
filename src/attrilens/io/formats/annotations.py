"""A model's answers, as the writers of other tools' formats take them."""

from dataclasses import dataclass
from typing import Any

from attrilens.dataset.schema import Attribute
from attrilens.dataset.texts import NO_TAGS
from attrilens.images.picture import Box
from attrilens.io.tables import marks

NO_CLASS = "object"
"""The label of a region without a class, since the formats need one."""


@dataclass(frozen=True)
class Region:
    """The answers for one box, or without a `box` for a whole picture.

    `values` has a boolean, a name or a list of names for each attribute that was answered.
    """

    id: Any
    box: Box | None
    label: str | None
    confidence: float | None
    values: dict[str, bool | str | list[str]]

    def marked(self) -> dict[str, bool | str]:
        """The values as single cells, with the two attributes that say they are a model's."""
        cells = {
            name: (", ".join(value) or NO_TAGS) if isinstance(value, list) else value
            for name, value in self.values.items()
        }
        said = {"class": self.label or NO_CLASS} | cells
        texts = (marks.mark(name, text_for(cell)) for name, cell in said.items())
        return cells | {marks.MARKS: marks.SEPARATOR.join(texts), marks.CHECKED: False}


@dataclass(frozen=True)
class AnnotatedImage:
    name: str
    id: Any
    width: int
    height: int
    regions: list[Region]


@dataclass(frozen=True)
class Annotations:
    """`class_name` is what the column or control of the `classes` was called in training."""

    attributes: tuple[Attribute, ...]
    classes: list[str]
    class_name: str
    images: list[AnnotatedImage]

    @property
    def labels(self) -> list[str]:
        """The classes, and `NO_CLASS` if a region needs it."""
        lacking = any(own.label is None for image in self.images for own in image.regions)
        return list(dict.fromkeys(self.classes + [NO_CLASS] * lacking))


def text_for(cell: bool | str) -> str:
    return str(cell).lower() if isinstance(cell, bool) else cell


def whole_numbers(ids: list[Any]) -> list[int]:
    """The ids, if they are all different whole numbers; or else 1, 2, 3 and so on."""
    found = [int(text) for own in ids if (text := str(own)).isascii() and text.isdigit()]
    return found if len(set(found)) == len(ids) else list(range(1, len(ids) + 1))
