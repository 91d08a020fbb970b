"""Objects in pictures, whether a person boxed them or a model found them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """k objects in any number of pictures.

    Attributes
    ----------
    pictures : int (k,), the place of each object's picture in a list that the caller keeps.
    boxes : float (k, 4), ``xmin, ymin, xmax, ymax`` in the upright picture's pixels.
    classes : int (k,), with -1 for unknown.
    scores : float (k,), from 0 to 1. A labelled object has 1.
    """

    pictures: np.ndarray
    boxes: np.ndarray
    classes: np.ndarray
    scores: np.ndarray

    def __post_init__(self) -> None:
        count = len(self.pictures)
        if (self.boxes.shape, len(self.classes), len(self.scores)) != ((count, 4), count, count):
            raise ValueError("Each object needs a picture, a box, a class and a score.")

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty(0, int), np.empty((0, 4)), np.empty(0, int), np.empty(0))

    @classmethod
    def joined(cls, parts: Sequence[Detections]) -> Self:
        """The objects of all `parts`, which keep their `pictures`."""
        parts = [cls.empty(), *parts]
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.pictures)

    def take(self, chosen: np.ndarray | slice) -> Self:
        """The objects where a mask is true, or those at some places."""
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def in_picture(self, picture: int) -> Self:
        """The same objects, all said to be in one picture."""
        return replace(self, pictures=np.full(len(self), picture))

    def by_picture(self, count: int) -> list[Self]:
        """The objects of each of `count` pictures, in their order."""
        ordered = self.take(np.argsort(self.pictures, kind="stable"))
        edges = np.searchsorted(ordered.pictures, np.arange(count + 1))
        return [ordered.take(slice(start, stop)) for start, stop in pairwise(edges)]

    def counts(self, pictures: int, classes: int) -> np.ndarray:
        """How many objects (pictures, classes) each picture has of each known class."""
        known = self.classes >= 0
        cells = self.pictures[known] * classes + self.classes[known]
        return np.bincount(cells, minlength=pictures * classes).reshape(pictures, classes)
