"""The local descriptors that the classic features count.

Each function takes a square Lab image from `to_lab` and returns a list of square maps, one for
each scale, of shape (side, side, length). Changing a number here changes every feature: raise
the version in `classic.RECIPE` with it.
"""

from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_CELL = 4
_DIRECTIONS = 8


def to_lab(crop: np.ndarray) -> np.ndarray:
    """Turn uint8 RGB into float32 Lab, with lightness from 0 to 1 and grey at ``a = b = 0``."""
    lab = cv2.cvtColor(crop, cv2.COLOR_RGB2Lab) - np.array([0, 128, 128], np.float32)
    return lab / np.array([255, 128, 128], np.float32)


def hog(lab: np.ndarray) -> list[np.ndarray]:
    """Square-rooted gradient histograms of 3 x 3 cells, at five scales half an octave apart."""
    grey, maps = cv2.extractChannel(lab, 0), []
    bins = np.arange(_DIRECTIONS, dtype=np.float32)[:, None, None]
    for side in (128, 88, 64, 44, 32):
        strength, direction = _gradients(_shrink(grey, side))
        gap = np.abs(direction - bins)
        votes = np.maximum(1 - np.minimum(gap, _DIRECTIONS - gap), 0) * strength
        pool = shares(side, side // _CELL) / _CELL
        cells = np.sqrt(pool @ votes @ pool.T).transpose(1, 2, 0)
        maps.append(_patches(np.pad(cells, ((1, 1), (1, 1), (0, 0))), 3, 1, floor=0.02))
    return maps


def textures(lab: np.ndarray) -> list[np.ndarray]:
    """High-passed 5 x 5 patches at two scales. Whitening them supplies the filter bank."""
    images = [_shrink(lab, side) for side in (64, 32)]
    return [_patches(x - cv2.GaussianBlur(x, (0, 0), 4), 5, 2, floor=0.01) for x in images]


def colours(lab: np.ndarray) -> list[np.ndarray]:
    """The mean colours of 32 x 32 tiles."""
    return [_shrink(lab, 32)]


def edges(lab: np.ndarray) -> list[np.ndarray]:
    """Each pixel's bin, one-hot: eight unsigned directions of Canny edges, then "no edge"."""
    grey = _shrink(cv2.extractChannel(lab, 0), 64)
    on_edge = cv2.Canny(cv2.convertScaleAbs(grey, alpha=255), 50, 150) > 0
    unsigned = np.rint(2 * _gradients(grey)[1]).astype(np.intp) % _DIRECTIONS
    return [np.eye(_DIRECTIONS + 1, dtype=np.float32)[np.where(on_edge, unsigned, _DIRECTIONS)]]


@cache
def shares(length: int, n_cells: int) -> np.ndarray:
    """Each position's share in the two cells nearest to it, of shape (n_cells, length)."""
    at = np.clip((np.arange(length) + 0.5) * n_cells / length - 0.5, 0, n_cells - 1)
    return np.maximum(1 - np.abs(at - np.arange(n_cells)[:, None]), 0).astype(np.float32)


def _shrink(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)


def _gradients(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's gradient: its length, and its direction from 0 to `_DIRECTIONS`."""
    dx, dy = (cv2.Sobel(grey, cv2.CV_32F, x, 1 - x, ksize=1) for x in (1, 0))
    strength, angle = cv2.cartToPolar(dx, dy)
    return strength, angle * (_DIRECTIONS / (2 * np.pi))


def _patches(image: np.ndarray, width: int, step: int, floor: float) -> np.ndarray:
    """Windows scaled towards unit length. The `floor` keeps noise in flat parts from growing."""
    windows = sliding_window_view(image, (width, width, image.shape[2]))[::step, ::step]
    patches = windows.reshape(*windows.shape[:2], -1)
    energy = np.einsum("ijk,ijk->ij", patches, patches)[..., None]
    return patches / np.sqrt(energy + floor * width**2)
