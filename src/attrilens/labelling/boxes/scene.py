"""One picture to box, as its labeller sees it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from attrilens.errors import InputError
from attrilens.images.picture import Box

MOST_OBJECTS = 5000
State = Literal["unseen", "boxed", "empty"]


@dataclass(frozen=True)
class BoxedObject:
    """An object in a picture. Use `dataclasses.replace` to move it or to change its class.

    Attributes
    ----------
    box : (xmin, ymin, xmax, ymax)
        In the upright picture's pixels, with the maxima exclusive.
    label : str or None
        Its class, if that is known.
    id : int or None
        What ties it to its row and its answers, once it has been saved.
    score : float or None
        The model's confidence, while it is only proposed.
    """

    box: Box
    label: str | None = None
    id: int | None = None
    score: float | None = None


@dataclass(frozen=True)
class Scene:
    """A picture, with the boxes to start from.

    Attributes
    ----------
    image : str
        Its name in the table.
    path : Path
    size : (width, height)
    objects : list of BoxedObject
        The model's proposals, or the boxes that were saved before.
    state : {"unseen", "boxed", "empty"}
        What the table says of it.
    proposed : bool
        Whether the `objects` are a model's, even if there are none.
    random : bool
        Whether it was drawn at random.
    undone : bool
        Whether its `objects` were saved and taken back.
    saved : list of BoxedObject
        What the table held. Only what an answer changes of this is written, so that it keeps what
        others have changed meanwhile.
    revision : str
        It finds the classes again if they are renamed meanwhile.
    """

    image: str
    path: Path
    size: tuple[int, int]
    objects: list[BoxedObject]
    state: State = "unseen"
    proposed: bool = False
    random: bool = False
    undone: bool = False
    saved: list[BoxedObject] = field(default_factory=list, repr=False)
    revision: str = field(default="", repr=False, compare=False)


def checked_objects(scene: Scene, objects: Iterable[Any]) -> list[BoxedObject]:
    """An answer's objects in whole pixels. A new box that repeats another is left out."""
    if isinstance(objects, str) or not isinstance(objects, Iterable):
        raise InputError("Give a list of objects. An empty one says that the picture has none.")
    given = [each if isinstance(each, BoxedObject) else _from_tuple(each) for each in objects]
    if len(given) > MOST_OBJECTS:
        raise InputError(f"A picture takes at most {MOST_OBJECTS:,} objects, not {len(given):,}.")
    unmoved = {(each.id, each.box) for each in scene.saved}
    checked: list[BoxedObject] = []
    ids, boxes = set[int](), set[tuple[Box, str | None]]()
    for each in given:
        # A box that came with the table stays as it is, even if it reaches past the edge.
        is_unmoved = isinstance(each.box, tuple) and (each.id, each.box) in unmoved
        box = each.box if is_unmoved else clipped(each.box, scene)
        id = None if each.id in ids else each.id
        if id is not None or (box, each.label) not in boxes:
            checked.append(replace(each, box=box, id=id))
        boxes.add((box, each.label))
        ids |= {id} if id is not None else set()
    return checked


def whole_pixels(corners: np.ndarray, size: tuple[int, int]) -> Box | None:
    """The part of a box that is inside a picture; None if that has no area."""
    xmin, ymin, xmax, ymax = np.rint(corners.clip(0, size * 2)).astype(int).tolist()
    return (xmin, ymin, xmax, ymax) if xmin < xmax and ymin < ymax else None


def clipped(corners: Sequence[float], scene: Scene) -> Box:
    try:
        numbers = np.array(corners, float).reshape(4)
    except TypeError, ValueError, OverflowError:
        numbers = np.full(4, np.nan)
    if not np.isfinite(numbers).all() or (box := whole_pixels(numbers, scene.size)) is None:
        width, height = scene.size
        raise InputError(
            f"The box {corners} has no area inside {scene.image}, which is {width} x {height}. "
            "Give xmin, ymin, xmax and ymax in pixels."
        )
    return box


def corners_of(objects: Iterable[BoxedObject]) -> np.ndarray:
    """The boxes (k, 4) of some objects."""
    return np.array([each.box for each in objects], float).reshape(-1, 4)


def _from_tuple(given: Any) -> BoxedObject:
    if not isinstance(given, Sequence | np.ndarray) or len(given) not in (4, 5):
        raise InputError(
            f"An object is (xmin, ymin, xmax, ymax), perhaps with its class, and not {given!r}."
        )
    xmin, ymin, xmax, ymax, *label = given
    return BoxedObject((xmin, ymin, xmax, ymax), None if label in ([], [None]) else str(label[0]))
