"""A trained finder: from a picture's file to the boxes of its objects."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from attrilens.core.blocks.mapper import Mapper
from attrilens.core.finding.boxes import centres, sides
from attrilens.core.finding.detections import Detections
from attrilens.core.finding.head import DetectionHead, boxes_of, points_of, scores_of
from attrilens.core.finding.scan import Scan, View
from attrilens.core.finding.suppression import objects_in_view, suppressed
from attrilens.errors import InputError
from attrilens.images.backbones.tokeniser import Tokeniser
from attrilens.images.canvases import canvases
from attrilens.images.decode import upright_size
from attrilens.images.picture import Picture

MOST_OBJECTS = 20_000
"""A picture may have this many labelled objects, and gives at most this many of its best."""
# A click's box is voted on by the points within this many of a view's pixels.
CLICK_REACH = 10


@dataclass(frozen=True, eq=False)
class Finder:
    """The `heads` read the `tokeniser`'s tokens of each view of the `scan`, and are averaged.

    Attributes
    ----------
    thresholds : (c,) the score from which an object of each class counts by default.
    """

    tokeniser: Tokeniser
    scan: Scan
    heads: tuple[DetectionHead, ...]
    class_names: tuple[str, ...]
    thresholds: np.ndarray

    @cached_property
    def key(self) -> str:
        """A hash of all that decides the objects' boxes and scores."""
        facts = self.tokeniser.key, self.tokeniser.levels, self.scan
        digest = hashlib.sha256(repr(facts).encode())
        for head in self.heads:
            for array in head.arrays().values():
                digest.update(array.tobytes())
        return digest.hexdigest()[:32]

    def on(self, device: str | None) -> Finder:
        return replace(self, tokeniser=self.tokeniser.on(device))

    def find(self, data: bytes, threshold: float | None = None, mapper: Mapper = map) -> Detections:
        """The objects in an image file's content, the best first, with boxes in whole pixels.

        The `mapper` runs its tiles. Raises `InputError`, with a short cause, if it cannot be read.
        """
        views = self.scan.views(upright_size(Picture(data)))
        pixels = canvases(data, views, self.scan.canvas, self.tokeniser.levels)

        def objects_in(task: tuple[View, np.ndarray]) -> Detections:
            view, canvas = task
            outputs = self.outputs(self.tokeniser.tokens(canvas))
            return objects_in_view(outputs, self.scan.grid, view)

        objects = merged(mapper(objects_in, zip(views, pixels, strict=True)))
        return objects.take(self.passing(objects, threshold))

    def passing(self, objects: Detections, threshold: float | None = None) -> np.ndarray:
        """Which objects (k,) reach a `threshold`, or else their classes' own."""
        least = self.thresholds[objects.classes] if threshold is None else threshold
        return np.asarray(objects.scores >= least)

    def outputs(self, tokens: np.ndarray) -> np.ndarray:
        """The mean of the heads' outputs (points, c + 5) for one view's tokens."""
        return np.asarray(np.mean([head(tokens) for head in self.heads], axis=0))

    def box_at(self, data: bytes, x: float, y: float) -> Detections:
        """The one object whose centre is about at a pixel, however weak its score is."""
        size, click = upright_size(Picture(data)), np.array([[x, y, x, y]], float)
        if not (0 <= x <= size[0] and 0 <= y <= size[1]):
            raise InputError(
                f"The point {x:g}, {y:g} is outside the {size[0]} x {size[1]} picture."
            )
        candidates = [
            self._voted_at(_outputs_of(self, data, view), view, centres(view.to_view(click))[0])
            for view in self.scan.views(size)
            if view.core[0] <= x < view.core[2] and view.core[1] <= y < view.core[3]
        ]
        return merged(candidates).take(slice(1))

    def _voted_at(self, outputs: np.ndarray, view: View, point: np.ndarray) -> Detections:
        """The mean box of the points around one, by how central it is in each and their scores."""
        points = points_of(self.scan.grid)
        remoteness = np.abs(points - point).max(axis=1)
        near = remoteness <= max(CLICK_REACH, remoteness.min())
        boxes = boxes_of(outputs[near], points[near])
        scores = scores_of(outputs[near].astype(float))
        off_centre = (((centres(boxes) - point) / sides(boxes)) ** 2).sum(axis=1)
        votes = (scores.max(axis=1) + 0.01) / (off_centre + 0.01)
        box = view.to_picture(view.clipped(np.average(boxes, axis=0, weights=votes)[None]))
        mean_scores = np.average(scores, axis=0, weights=votes)
        best = np.array([mean_scores.argmax()])
        return Detections(np.zeros(1, int), box, best, mean_scores[best])


def merged(of_views: Iterable[Detections]) -> Detections:
    """The objects of one picture, the best first, from those of its views."""
    # One view's boxes are suppressed again too, since voting can make two of them coincide.
    objects = suppressed(Detections.joined(list(of_views)))
    objects = replace(objects, boxes=np.rint(objects.boxes))
    return objects.take(np.flatnonzero(sides(objects.boxes).all(axis=1))[:MOST_OBJECTS])


@lru_cache(maxsize=4)
def _outputs_of(finder: Finder, data: bytes, view: View) -> np.ndarray:
    """A user clicks on many objects in one picture."""
    (pixels,) = canvases(data, [view], finder.scan.canvas, finder.tokeniser.levels)
    return finder.outputs(finder.tokeniser.tokens(pixels))
