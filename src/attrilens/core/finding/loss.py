"""What a head should say at each point of a view, and the gradient of how far it is from that.

The loss of a point's objectness is the quality focal loss toward the IoU that its box reaches (Li
et al., 2020). A point near an object's centre also has the log loss of its class, and one less the
generalised IoU of its box (Rezatofighi et al., 2019).
"""

from dataclasses import dataclass

import numpy as np

from attrilens.core.finding.boxes import centres, sides
from attrilens.core.finding.head import (
    CLASSES,
    DISTANCES,
    OBJECTNESS,
    STRIDE,
    distances_of,
    sigmoid,
)
from attrilens.core.predictor import softmax

# A box's points lie within this share of the way from its centre to its edges, or within this
# many strides of the centre.
CENTRE_SHARE, LEAST_REACH = 0.5, 0.75
BOX_WEIGHT, CLASS_WEIGHT = 2.0, 0.5
USUAL_POINTS = 16
"""Each point of an object with this many has the weight of a point of the background."""


@dataclass(frozen=True)
class PointTargets:
    """The `positives` (k,) among a view's points, each with its object's class and its `weights`.

    Attributes
    ----------
    distances : (k, 4) from each to its box's left, top, right and bottom, in the view's pixels.
    ignored : points that are neither an object nor background.
    """

    positives: np.ndarray
    classes: np.ndarray
    distances: np.ndarray
    weights: np.ndarray
    ignored: np.ndarray


def assign(points: np.ndarray, boxes: np.ndarray, classes: np.ndarray) -> PointTargets:
    """Give each point near a box's centre to the nearest such box. Class -1 is to be ignored."""
    if not len(boxes):
        none = np.empty(0, int)
        return PointTargets(none, none, np.empty((0, 4), np.float32), np.empty(0, np.float32), none)
    reach = np.maximum(CENTRE_SHARE * sides(boxes) / 2, LEAST_REACH * STRIDE)
    across, down = (
        np.abs(points[:, axis, None] - centres(boxes)[:, axis]) / reach[:, axis] for axis in (0, 1)
    )
    remoteness = np.maximum(across, down)
    near = np.flatnonzero(remoteness.min(axis=1) <= 1)
    owners = remoteness[near].argmin(axis=1)
    known = classes[owners] >= 0
    positives, owners = near[known], owners[known]

    # A large object has many points, and must not drown the small ones.
    weights = (USUAL_POINTS / np.bincount(owners)[owners]) ** 0.5
    at = points[positives]
    distances = np.c_[at - boxes[owners, :2], boxes[owners, 2:] - at]
    return PointTargets(
        positives,
        classes[owners],
        distances.astype(np.float32),
        weights.astype(np.float32),
        ignored=near[~known],
    )


def output_gradient(outputs: np.ndarray, targets: PointTargets) -> np.ndarray:
    """The gradient (points, c + 5) of a view's summed loss at a head's `outputs`."""
    positives, weights = targets.positives, targets.weights[:, None]
    error = np.zeros_like(outputs)

    distances = distances_of(outputs[positives])
    iou, at_distances = _iou_and_gradient(distances, targets.distances)
    error[positives, DISTANCES] = -BOX_WEIGHT * weights * at_distances * distances

    quality = np.zeros_like(outputs[:, OBJECTNESS])
    quality[positives] = iou
    error[:, OBJECTNESS] = _focal_gradient(outputs[:, OBJECTNESS], quality)
    error[positives, OBJECTNESS] *= targets.weights
    error[targets.ignored, OBJECTNESS] = 0

    at_classes = softmax(outputs[positives, CLASSES])
    at_classes[np.arange(len(positives)), targets.classes] -= 1
    error[positives, CLASSES] = CLASS_WEIGHT * weights * at_classes
    return error


def _focal_gradient(logits: np.ndarray, quality: np.ndarray) -> np.ndarray:
    """Of the log loss against `quality`, times the square of the probability's gap from it."""
    probability = sigmoid(logits)
    gap = probability - quality
    log_loss = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits))) - logits * quality
    return np.asarray(gap * (gap * gap + 2 * log_loss * probability * (1 - probability)))


def _iou_and_gradient(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The IoU (k,) of pairs of boxes, each given as four distances from one point, and the
    gradient (k, 4) of their generalised IoU at the first's.
    """
    inner = ours < theirs
    area, at_area = _area_and_gradient(ours)
    shared, at_shared = _area_and_gradient(np.minimum(ours, theirs))
    hull, at_hull = _area_and_gradient(np.maximum(ours, theirs))
    at_shared, at_hull = at_shared * inner * (shared > 0), at_hull * ~inner

    union = area + _area_and_gradient(theirs)[0] - shared
    at_union = at_area - at_shared
    iou = shared / union
    gradient = (at_shared - iou * at_union) / union + (at_union - union / hull * at_hull) / hull
    return iou[:, 0], gradient


def _area_and_gradient(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The area (k, 1) within four distances (k, 4), and its gradient at them."""
    extent = np.maximum(distances[:, :2] + distances[:, 2:], 0)
    return extent.prod(axis=1, keepdims=True), np.tile(extent[:, ::-1], 2)
