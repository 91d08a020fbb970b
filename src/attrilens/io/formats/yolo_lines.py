"""What the numbers on YOLO's lines are: a box, a box with keypoints, or a polygon.

Either may end in a confidence and a track's id. A line does not say which it holds, so all the
lines of a folder are judged together.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from attrilens.dataset.texts import number_of
from attrilens.io.formats.parsing import MalformedError, number
from attrilens.io.formats.shapes import Point

MARGIN = 0.02
MOST_JUDGED = 2000


@dataclass(frozen=True, slots=True)
class Line:
    """A class's number or name, and the numbers after it. DOTA's lines are `in_pixels`."""

    label: int | str
    numbers: list[float]
    in_pixels: bool = False


@dataclass(frozen=True)
class Reading:
    """Whether long lines are polygons, and how many numbers at their end are not points."""

    polygons: bool
    trailing: int = 0

    def points(self, line: Line) -> list[Point]:
        numbers = line.numbers
        if line.in_pixels or (self.polygons and len(numbers) >= 6 + self.trailing):
            numbers = numbers[: len(numbers) - self.trailing]
            return list(zip(numbers[::2], numbers[1::2], strict=False))
        x, y, width, height = numbers[:4]
        return [(x - width / 2, y - height / 2), (x + width / 2, y + height / 2)]


def words_of(text: str) -> list[str]:
    """A line's words. Commas part them too, unless they are decimal commas."""
    words = text.split()
    if len(words) < 5 or any(word.endswith(",") for word in words):
        return text.replace(",", " ").split()
    return [word.replace(",", ".") for word in words]


def is_comment(text: str) -> bool:
    """Whether a line is blank, a comment, or a header of DOTA's."""
    return not text.strip() or text.lstrip().startswith(("#", "imagesource:", "gsd:"))


def looks_like_a_label(text: str) -> bool:
    """Whether a line has four numbers and is mostly numbers, unlike a caption."""
    words = words_of(text)
    count = sum(not math.isnan(number_of(word)) for word in words)
    return len(words) >= 5 and count >= max(4, len(words) - 3)


def parse_line(text: str) -> Line:
    words = words_of(text)
    is_number = [word in ("nan", "inf") or not math.isnan(number_of(word)) for word in words]
    if len(words) > 8 and all(is_number[:8]) and not is_number[8] and words[8][0].isalpha():
        name = words[8 : -1 if is_number[-1] else None]
        return Line(" ".join(name), list(map(number, words[:8])), in_pixels=True)
    start = is_number.index(True) if any(is_number) else len(words)
    numbers = list(map(number, words[start:]))
    if len(numbers) < 5 - bool(start):
        raise MalformedError(f"the line {text!r} is not a class and a box")
    if start:
        return Line(" ".join(words[:start]), numbers)
    return Line(int(numbers[0]), numbers[1:])


def reading_of(lines: Sequence[Line], task: str | None) -> Reading:
    """How to read a folder's `lines`, for which its settings may name a `task`."""
    long = [line.numbers for line in lines if len(line.numbers) > 4 and not line.in_pixels]
    long = long[:: 1 + len(long) // MOST_JUDGED]
    if not long or task == "pose":
        return Reading(polygons=False)
    ends_in_id = all(numbers[-1] % 1 == 0 for numbers in long) and max(n[-1] for n in long) > 1
    if all(len(n) == 5 or (len(n) == 6 and n[5] % 1 == 0 and n[5] >= 1) for n in long):
        return Reading(polygons=False)
    as_polygons = Reading(polygons=True, trailing=int(ends_in_id))
    if task in ("segment", "obb") or len(set(map(len, long))) > 1:
        return as_polygons
    numbers = np.array(long)
    return Reading(polygons=False) if _start_with_boxes(numbers, ends_in_id) else as_polygons


def _start_with_boxes(numbers: np.ndarray, ends_in_id: bool) -> bool:
    """Whether lines of one length (n, k) are boxes with more after them, and not polygons."""
    centres, sizes, rest = numbers[:, :2], numbers[:, 2:4], numbers[:, 4:]
    inside = (sizes > 0) & (np.abs(centres - 0.5) + sizes / 2 <= 0.5 + MARGIN)
    if inside.all(axis=1).mean() < 0.9:
        return False
    if (rest % 1 == 0).all():  # Flags.
        return True
    triples = rest[:, : rest.shape[1] // 3 * 3].reshape(len(rest), rest.shape[1] // 3, 3)
    if triples.size and np.isin(triples[..., 2], (0, 1, 2)).all():  # Each keypoint's visibility.
        return True
    if not _lie_in_boxes(_pairs(rest[:, : rest.shape[1] - ends_in_id]), centres, sizes):
        # A prediction has each keypoint's confidence after it.
        return triples.shape[1] > 1 and _lie_in_boxes(triples[..., :2], centres, sizes)
    corners = _pairs(numbers[:, : numbers.shape[1] - ends_in_id])
    if corners.shape[1] == 4 and np.allclose(
        corners[:, 0] + corners[:, 2], corners[:, 1] + corners[:, 3], atol=0.005
    ):
        return False  # Turned boxes.

    # In a polygon, the second pair lies among the others. A box's size has no reason to.
    others = np.delete(corners, 1, axis=1)
    others = np.where((others == 0).all(axis=2, keepdims=True), others[:, :1], others)
    low, high = others.min(axis=1), others.max(axis=1)
    reach = (high - low).max(axis=1, keepdims=True) / 2
    if ((sizes >= low - reach) & (sizes <= high + reach)).all(axis=1).mean() < 0.8:
        return True
    raise MalformedError(
        "its lines may be polygons, or boxes with keypoints. Say which in its data.yaml, with "
        "'task: segment' or 'task: pose'"
    )


def _pairs(numbers: np.ndarray) -> np.ndarray:
    return numbers[:, : numbers.shape[1] // 2 * 2].reshape(len(numbers), numbers.shape[1] // 2, 2)


def _lie_in_boxes(points: np.ndarray, centres: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether nearly all points (n, k, 2) do. One at the origin is a keypoint that is missing."""
    near = np.abs(points - centres[:, None]) <= 0.6 * sizes[:, None] + MARGIN
    found = near.all(axis=2) | (points == 0).all(axis=2)
    return bool(found.sum() >= 0.9 * found.size)
