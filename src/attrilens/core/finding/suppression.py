"""From a score and a box at every point to one box for each object."""

from dataclasses import replace

import numpy as np

from attrilens.core.finding.boxes import areas, centres, iou
from attrilens.core.finding.detections import Detections
from attrilens.core.finding.head import boxes_of, points_of, scores_of
from attrilens.core.finding.scan import View

WEAKEST = 0.01
"""No object with a lower score is ever given."""
MOST_CANDIDATES = 2000
"""Of a view's points and classes, only this many of the best are looked at."""
# Above these IoUs, a box yields to a better one of its class, or of any class, or has a vote in it.
SAME_CLASS_IOU, ANY_CLASS_IOU, VOTING_IOU = 0.45, 0.8, 0.5
AGREEMENT = 0.25
"""The power of the voters' summed scores in an object's. Its own has the rest."""


def objects_in_view(outputs: np.ndarray, grid: tuple[int, int], view: View) -> Detections:
    """The objects that a head's `outputs` (points, c + 5) show, in the picture's pixels."""
    scores = scores_of(outputs)
    points, classes = np.nonzero(scores >= WEAKEST)
    best = np.argsort(-scores[points, classes], kind="stable")[:MOST_CANDIDATES]
    points, classes = points[best], classes[best]
    corners = boxes_of(outputs[points], points_of(grid)[points])
    candidates = Detections(
        pictures=np.zeros(len(points), int),
        boxes=view.to_picture(view.clipped(corners)),
        classes=classes,
        scores=scores[points, classes].astype(float),
    )
    objects = suppressed(candidates.take(areas(candidates.boxes) > 0), vote=True)
    middle = centres(objects.boxes)
    return objects.take(((middle >= view.core[:2]) & (middle < view.core[2:])).all(axis=1))


def suppressed(candidates: Detections, vote: bool = False) -> Detections:
    """Non-maximum suppression among one picture's objects. The result has the best first.

    With `vote`, a box becomes the mean of those that nearly equal it, by their squared scores.
    Its score grows with theirs, since many points agree on a true object.
    """
    candidates = candidates.take(np.argsort(-candidates.scores, kind="stable"))
    boxes, classes = candidates.boxes, candidates.classes
    # Only boxes whose left edges lie within the widest box's width can overlap. That keeps the
    # thousands of a tiled picture from each being compared with all.
    by_left = np.argsort(boxes[:, 0])
    widest = (boxes[:, 2] - boxes[:, 0]).max(initial=0)
    starts, stops = np.searchsorted(boxes[by_left, 0], [boxes[:, 0] - widest, boxes[:, 2]])

    beaten, winners = np.zeros(len(boxes), bool), []
    voted = replace(candidates, boxes=boxes.copy(), scores=candidates.scores.copy())
    for place in range(len(boxes)):
        if beaten[place]:
            continue
        winners.append(place)
        others = by_left[starts[place] : stops[place]]
        overlap, alike = iou(boxes[[place]], boxes[others])[0], classes[others] == classes[place]
        beaten[others] |= overlap > np.where(alike, SAME_CLASS_IOU, ANY_CLASS_IOU)
        if vote:
            voters = others[alike & (overlap >= VOTING_IOU)]
            votes = candidates.scores[voters]
            voted.boxes[place] = votes**2 @ boxes[voters] / (votes**2).sum()
            agreed = candidates.scores[place] ** (1 - AGREEMENT) * votes.sum() ** AGREEMENT
            voted.scores[place] = np.tanh(agreed)
    objects = voted.take(np.array(winners, int))
    return objects.take(np.argsort(-objects.scores, kind="stable"))
