"""The geometry of boxes (k, 4), each as ``xmin, ymin, xmax, ymax``."""

import numpy as np


def sides(boxes: np.ndarray) -> np.ndarray:
    """Each box's width and height (k, 2)."""
    return np.maximum(boxes[..., 2:] - boxes[..., :2], 0)


def areas(boxes: np.ndarray) -> np.ndarray:
    return np.asarray(sides(boxes).prod(axis=-1))


def centres(boxes: np.ndarray) -> np.ndarray:
    return np.asarray((boxes[..., :2] + boxes[..., 2:]) / 2)


def intersections(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The area (len(a), len(b)) that each pair of boxes shares."""
    width = np.minimum(a[:, None, 2], b[:, 2]) - np.maximum(a[:, None, 0], b[:, 0])
    height = np.minimum(a[:, None, 3], b[:, 3]) - np.maximum(a[:, None, 1], b[:, 1])
    return np.asarray(np.maximum(width, 0) * np.maximum(height, 0))


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The intersection over the union (len(a), len(b)) of each pair; 0 if neither has an area."""
    shared = intersections(a, b)
    union = areas(a)[:, None] + areas(b) - shared
    return np.asarray(shared / np.where(union > 0, union, 1))
