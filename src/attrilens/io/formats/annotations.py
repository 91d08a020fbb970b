"""A model's answers, as the writers of other tools' formats take them."""

import re
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from attrilens.dataset.schema import Attribute
from attrilens.dataset.texts import key_of
from attrilens.images.picture import Box

type Answer = bool | float | str | list[str]
_NO_CLASS = ("unknown", "n/a", "???")
"""Each of these is read back as no class."""


@dataclass(frozen=True)
class Region:
    """The answers for one box, or without a `box` for a whole picture. `values` has those of the
    attributes that were answered.
    """

    id: Any
    box: Box | None
    label: str | None
    confidence: float | None
    values: dict[str, Answer]


@dataclass(frozen=True)
class AnnotatedImage:
    """`name` is what a task in CVAT calls the picture, and `url` is where Label Studio gets it."""

    name: str
    url: str
    id: Any
    width: int
    height: int
    regions: list[Region]


@dataclass(frozen=True)
class Annotations:
    """`class_name` is what the column or control of the `classes` was called in training. The
    boxes were `found` by the model, or else given to it.
    """

    attributes: tuple[Attribute, ...]
    classes: list[str]
    class_name: str
    images: list[AnnotatedImage]
    found: bool = False

    @property
    def regions(self) -> list[Region]:
        return [region for image in self.images for region in image.regions]

    @property
    def no_class(self) -> str:
        """The label of a region without a class, since the formats need one."""
        taken = set(map(key_of, self.classes))
        return next((name for name in _NO_CLASS if name not in taken), "?")

    @property
    def labels(self) -> list[str]:
        """The classes, and `no_class` if a region needs it."""
        lacking = any(region.label is None for region in self.regions)
        return [*self.classes, self.no_class] if lacking else self.classes


def whole_numbers(ids: list[Any], first: int = 1) -> list[int]:
    """The ids, if they are all different whole numbers; or else those from `first` up."""
    numbers = [int(text) for text in map(str, ids) if text.isascii() and text.isdigit()]
    return numbers if len(set(numbers)) == len(ids) else list(range(first, first + len(ids)))


def xml_bytes(root: ElementTree.Element) -> bytes:
    """Serialise a document. Characters that XML cannot hold become U+FFFD."""
    ElementTree.indent(root)
    text = ElementTree.tostring(root, "unicode")
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]", "\ufffd", text).encode() + b"\n"
