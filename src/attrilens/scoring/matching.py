"""Which found object stands for which labelled one, by COCO's rule."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from attrilens.core.finding.boxes import iou
from attrilens.core.finding.detections import Detections

LEAST_IOU = 0.5
PAIRS_AT_ONCE = 2**20


def match(labelled: Detections, found: Detections, least_ious: np.ndarray) -> np.ndarray:
    """For each of the `least_ious` (t,), each found object's place among the labelled, or -1.

    From the highest score down, a found object takes the labelled one of its picture and class
    that it overlaps most, among those that are still free. Returns an array of shape (t, k).
    """
    finds, labels, ious = overlaps(labelled, found, least_ious.min())
    same_class = found.classes[finds] == labelled.classes[labels]
    finds, labels, ious = finds[same_class], labels[same_class], ious[same_class]
    order = np.lexsort((-labels, -ious, finds, -found.scores[finds]))
    matches = np.full((len(least_ious), len(found)), -1)
    for row, least_iou in zip(matches, least_ious, strict=True):
        pairs = order[ious[order] >= least_iou]
        # A pair that comes first for both of its objects is one that taking turns would choose.
        while len(pairs):
            chosen = pairs[_is_first(finds[pairs]) & _is_first(labels[pairs])]
            row[finds[chosen]] = labels[chosen]
            pairs = pairs[(row[finds[pairs]] < 0) & ~np.isin(labels[pairs], labels[chosen])]
    return matches


def match_boxes(labelled: Detections, found: Detections) -> np.ndarray:
    """Each found object's place (k,) among the labelled, or -1, whatever their classes."""
    labelled, found = (replace(each, classes=0 * each.classes) for each in (labelled, found))
    return np.asarray(match(labelled, found, np.array([LEAST_IOU]))[0])


def overlaps(
    labelled: Detections, found: Detections, least_iou: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs in one picture that overlap so much: their places in `found` and in `labelled`,
    and their IoU.
    """
    pairs = [(np.empty(0, int), np.empty(0, int), np.empty(0))]
    for finds, labels in _by_picture(labelled, found):
        ious = iou(found.boxes[finds].astype(float), labelled.boxes[labels].astype(float))
        rows, columns = np.nonzero(ious >= least_iou)
        pairs.append((finds[rows], labels[columns], ious[rows, columns]))
    finds, labels, ious = map(np.concatenate, zip(*pairs, strict=True))
    return finds, labels, ious


def _by_picture(labelled: Detections, found: Detections) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The places of each picture's found and labelled objects; in parts, if it is crowded."""
    shared = np.intersect1d(labelled.pictures, found.pictures)
    for finds, labels in zip(_places(found, shared), _places(labelled, shared), strict=True):
        step = max(PAIRS_AT_ONCE // len(labels), 1)
        for start in range(0, len(finds), step):
            yield finds[start : start + step], labels


def _places(objects: Detections, pictures: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(objects.pictures, kind="stable")
    starts, stops = np.searchsorted(objects.pictures[order], [pictures, pictures + 1])
    return [order[start:stop] for start, stop in zip(starts, stops, strict=True)]


def _is_first(values: np.ndarray) -> np.ndarray:
    is_first = np.zeros(len(values), bool)
    is_first[np.unique(values, return_index=True)[1]] = True
    return is_first
