"""Choosing from the boxes how large the backbone sees a picture, and how deeply."""

import math

import numpy as np

from attrilens.core.finding.boxes import sides
from attrilens.core.finding.detections import Detections
from attrilens.core.finding.scan import PATCH, Scan, Size

# A whole picture gets enough patches for its small objects to span `WANTED_SPAN` of them, within
# these limits. If they would still span less than `LEAST_SPAN`, it is cut into tiles.
FEWEST_PATCHES, MOST_PATCHES = 576, 1024
WANTED_SPAN, LEAST_SPAN, TILED_SPAN = 2.0, 1.0, 1.5
MOST_ENLARGEMENT = 3.0
TILE = 28 * PATCH
LEVEL_STEP = 4
"""Each level of tiles sees the picture this many times smaller than the one before."""
LARGEST_IN_TILE = 0.4 * TILE

# Early layers see edges and texture, and cost half. Objects over this share of a picture's side
# have parts, and take the late layers to be seen as one.
SHALLOW, DEEP, LARGE_SHARE = (3, 6), (6, 9, 12), 0.25


def choose_scan(sizes: np.ndarray, objects: Detections) -> Scan:
    """The scan for pictures of these widths and heights (n, 2), with these labelled `objects`."""
    extents = sides(objects.boxes)
    small_share = _small(np.sqrt((extents / sizes[objects.pictures]).prod(axis=1)), objects.classes)
    small_pixels = _small(np.sqrt(extents.prod(axis=1)), objects.classes)
    scale = min(TILED_SPAN * PATCH / small_pixels, MOST_ENLARGEMENT)

    visible_whole = small_share * math.sqrt(MOST_PATCHES) >= LEAST_SPAN
    fits_one_view = np.median(sizes.prod(axis=1)) * (scale / PATCH) ** 2 <= MOST_PATCHES
    if visible_whole or fits_one_view:
        patches = np.clip((WANTED_SPAN / small_share) ** 2, FEWEST_PATCHES, MOST_PATCHES)
        return Scan(_canvas(patches, np.median(sizes[:, 0] / sizes[:, 1])))

    large = np.quantile(extents.max(axis=1), 0.98)
    scales = [scale]
    while scales[-1] * large > LARGEST_IN_TILE:
        scales.append(scales[-1] / LEVEL_STEP)
    overlap = np.clip(1.2 * scale * large, 3 * PATCH, TILE / 3)
    return Scan((TILE, TILE), tuple(map(float, scales)), round(overlap))


def choose_layers(scan: Scan, sizes: np.ndarray, objects: Detections) -> tuple[int, ...]:
    """The backbone's layers whose tokens the head reads."""
    shares = np.sqrt((sides(objects.boxes) / sizes[objects.pictures]).prod(axis=1))
    return DEEP if not scan.scales and np.median(shares) > LARGE_SHARE else SHALLOW


def _small(sizes: np.ndarray, classes: np.ndarray) -> float:
    """The size of a small object: one a seventh of the way up, or a usual one of a small class."""
    usual = (np.median(sizes[classes == c]) for c in np.unique(classes) if (classes == c).sum() > 2)
    return float(min([np.quantile(sizes, 1 / 7), *usual]))


def _canvas(patches: float, aspect: float) -> Size:
    """About that many patches, in the shape of pictures `aspect` times as wide as they are high."""
    aspect = float(np.clip(aspect, 1 / 12, 12))
    return PATCH * round(math.sqrt(patches * aspect)), PATCH * round(math.sqrt(patches / aspect))
