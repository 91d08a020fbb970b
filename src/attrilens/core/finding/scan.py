"""How a picture is shown to the backbone: whole and squashed, or in overlapping tiles."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from attrilens.errors import InputError

PATCH = 14
MOST_TILES = 2500
MIRRORS = 4
"""A view is plain (0), or mirrored left to right (1), top to bottom (2) or both (3)."""

Size = tuple[int, int]
Edges = tuple[float, float, float, float]
EVERYWHERE: Edges = (-math.inf, -math.inf, math.inf, math.inf)


@dataclass(frozen=True)
class View:
    """A `window` of a picture, resized to `size` and mirrored, at the top left of the canvas.

    Attributes
    ----------
    level : the place of its scale in `Scan.scales`.
    core : of the objects found in this view, those count whose centres lie here in the picture.
    """

    window: tuple[int, int, int, int]
    size: Size
    mirror: int = 0
    level: int = 0
    core: Edges = EVERYWHERE

    def to_view(self, boxes: np.ndarray) -> np.ndarray:
        """A picture's boxes (k, 4) in this view's pixels."""
        return self._mirrored((boxes - np.tile(self.window[:2], 2)) * self._zoom)

    def to_picture(self, boxes: np.ndarray) -> np.ndarray:
        """The inverse of `to_view`."""
        return np.asarray(self._mirrored(boxes) / self._zoom + np.tile(self.window[:2], 2))

    def clipped(self, boxes: np.ndarray) -> np.ndarray:
        """The parts of some boxes in this view's pixels that it shows."""
        return np.asarray(boxes.clip(0, np.tile(self.size, 2)))

    @property
    def _zoom(self) -> np.ndarray:
        return np.tile(np.divide(self.size, np.subtract(self.window[2:], self.window[:2])), 2)

    def _mirrored(self, boxes: np.ndarray) -> np.ndarray:
        boxes = boxes.copy()
        for axis in (0, 1):
            if self.mirror >> axis & 1:
                boxes[:, [axis, axis + 2]] = self.size[axis] - boxes[:, [axis + 2, axis]]
        return boxes


@dataclass(frozen=True)
class Scan:
    """The views that cover a picture.

    Attributes
    ----------
    canvas : the width and height that the backbone takes, in whole patches' pixels.
    scales : the canvas's pixels to a picture's, for each level of tiles, the finest first. Without
        any, the whole picture is squashed onto the canvas.
    overlap : how many of the canvas's pixels two neighbouring tiles share, at least.
    """

    canvas: Size
    scales: tuple[float, ...] = ()
    overlap: int = 0

    def __post_init__(self) -> None:
        if any(side % PATCH or not PATCH <= side <= 128 * PATCH for side in self.canvas):
            raise ValueError(f"`canvas` is not 1 to 128 patches of {PATCH} pixels")
        if not 0 <= self.overlap <= min(self.canvas) / 2:
            raise ValueError("`overlap` is not within half of `canvas`")
        if len(self.scales) > 8 or not all(1e-4 < scale <= 8 for scale in self.scales):
            raise ValueError("`scales` are too many, or out of range")

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of patches."""
        return self.canvas[1] // PATCH, self.canvas[0] // PATCH

    def views(self, picture: Size) -> list[View]:
        """The plain views of a picture with this width and height."""
        if not self.scales:
            return [View((0, 0, *picture), self.canvas)]
        if (count := self.count(picture)) > MOST_TILES:
            raise InputError(
                f"too large: its objects' size needs {count:,} tiles, and the limit is "
                f"{MOST_TILES:,}; cut the picture into parts"
            )
        views = []
        for level, scale in enumerate(self.scales):
            across, down = (self._spans(picture, axis, scale) for axis in (0, 1))
            for (top, bottom, above, below), (left, right, before, after) in product(down, across):
                window = left, top, right, bottom
                core = before, above, after, below
                views.append(View(window, self.fitted(window, scale), level=level, core=core))
        return views

    def count(self, picture: Size) -> int:
        """How many views a picture has."""
        tiles = (
            self._tiles_along(picture, 0, scale) * self._tiles_along(picture, 1, scale)
            for scale in self.scales
        )
        return sum(tiles) or 1

    def reach(self, picture: Size, axis: int, scale: float) -> int:
        """The side of a tile's window, in the picture's pixels."""
        return min(round(self.canvas[axis] / scale), picture[axis])

    def fitted(self, window: tuple[int, int, int, int], scale: float | np.ndarray) -> Size:
        """A window's size on the canvas."""
        left, top, right, bottom = window
        width, height = np.clip(
            np.rint(np.multiply(scale, [right - left, bottom - top])), 1, self.canvas
        )
        return int(width), int(height)

    def _tiles_along(self, picture: Size, axis: int, scale: float) -> int:
        beyond = picture[axis] - self.reach(picture, axis, scale)
        return 1 + math.ceil(beyond * scale / (self.canvas[axis] - self.overlap))

    def _spans(self, picture: Size, axis: int, scale: float) -> list[tuple[int, int, float, float]]:
        """Where each tile starts and stops along one axis, and where its core does.

        Cores share a patch, so that no object falls between two tiles that disagree on its centre.
        """
        reach = self.reach(picture, axis, scale)
        count = self._tiles_along(picture, axis, scale)
        starts = np.rint(np.linspace(0, picture[axis] - reach, count)).astype(int)
        borders = np.r_[-np.inf, (starts[1:] + starts[:-1] + reach) / 2, np.inf]
        margin = PATCH / 2 / scale
        return [
            (start, start + reach, float(borders[i] - margin), float(borders[i + 1] + margin))
            for i, start in enumerate(starts.tolist())
        ]
