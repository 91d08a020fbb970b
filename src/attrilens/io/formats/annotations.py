"""A model's answers, as the writers of other tools' formats take them."""

import re
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from attrilens.dataset.schema import Attribute
from attrilens.dataset.texts import NO_TAGS, numeral
from attrilens.images.picture import Box
from attrilens.io.tables import marks, own_columns

NO_CLASS = "object"
"""The label of a region without a class, since the formats need one."""


@dataclass(frozen=True)
class Region:
    """The answers for one box, or without a `box` for a whole picture.

    `values` has a boolean, a number, a name or a list of names for each attribute with an answer.
    """

    id: Any
    box: Box | None
    label: str | None
    confidence: float | None
    values: dict[str, bool | float | str | list[str]]

    def marked(self) -> dict[str, bool | float | str]:
        """The values as single cells, with the two attributes that say they are a model's."""
        cells = {
            name: (", ".join(value) or NO_TAGS) if isinstance(value, list) else value
            for name, value in self.values.items()
        }
        answers = {"class": self.label or NO_CLASS} | cells
        texts = (marks.mark(name, text_for(cell)) for name, cell in answers.items())
        return cells | {own_columns.MARKS: marks.SEPARATOR.join(texts), own_columns.CHECKED: False}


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
    def regions(self) -> list[Region]:
        return [region for image in self.images for region in image.regions]

    @property
    def numbered_images(self) -> list[tuple[int, AnnotatedImage]]:
        numbers = whole_numbers([image.id for image in self.images])
        return list(zip(numbers, self.images, strict=True))

    @property
    def labels(self) -> list[str]:
        """The classes, and `NO_CLASS` if a region needs it."""
        lacking = any(region.label is None for region in self.regions)
        return list(dict.fromkeys(self.classes + [NO_CLASS] * lacking))


def text_for(cell: bool | float | str) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    return cell if isinstance(cell, str) else numeral(cell)


def whole_numbers(ids: list[Any]) -> list[int]:
    """The ids, if they are all different whole numbers; or else 1, 2, 3 and so on."""
    numbers = [int(text) for text in map(str, ids) if text.isascii() and text.isdigit()]
    return numbers if len(set(numbers)) == len(ids) else list(range(1, len(ids) + 1))


def xml_bytes(root: ElementTree.Element) -> bytes:
    """Serialise a document. Characters that XML cannot hold become U+FFFD."""
    ElementTree.indent(root)
    text = ElementTree.tostring(root, "unicode")
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]", "\ufffd", text).encode() + b"\n"
