"""The views that a head is trained on: mirrored, shifted and zoomed, and what each one shows."""

import numpy as np

from attrilens.core.finding.boxes import areas, centres, sides
from attrilens.core.finding.detections import Detections
from attrilens.core.finding.planning import LARGEST_IN_TILE, LEVEL_STEP
from attrilens.core.finding.scan import MIRRORS, Scan, Size, View

MOST_ZOOM = 1.25
# This share of the tiles are put anywhere. The others hold an object, of each class equally often.
ANYWHERE = 0.25
# Less of an object than this is neither that object nor background.
LEAST_SHOWN = 0.4
# Two levels of tiles both learn the objects within this factor of the size that parts them.
LEVEL_MARGIN = 1.25


def training_view(scan: Scan, picture: Size, objects: Detections, number: int, seed: int) -> View:
    """The view with this `number` of a picture. A whole picture's first view is its plain one."""
    if number == 0 and not scan.scales:
        return scan.views(picture)[0]
    rng = np.random.default_rng([seed, number])
    zoom = MOST_ZOOM ** rng.uniform(-1, 1) * MOST_ZOOM ** rng.uniform(-1 / 3, 1 / 3, 2)
    level, focus = 0, None
    if not scan.scales:
        scale = zoom * np.divide(scan.canvas, picture)
    elif len(objects) and rng.random() > ANYWHERE:
        of_class = objects.classes == rng.choice(np.unique(objects.classes))
        box = rng.choice(objects.boxes[of_class])
        level, focus = _level_for(scan, box), centres(box)
        scale = zoom * scan.scales[level]
    else:
        scale = zoom * scan.scales[0]

    reach = np.clip(np.rint(scan.canvas / scale), 1, picture).astype(int)
    corner = rng.uniform(0, 1, 2) * (picture - reach)
    if focus is not None:
        corner = np.clip(focus - reach * rng.uniform(0.1, 0.9, 2), 0, picture - reach)
    left, top = np.rint(corner).astype(int).tolist()
    window = left, top, left + int(reach[0]), top + int(reach[1])
    return View(
        window, scan.fitted(window, scale), (number + seed * bool(scan.scales)) % MIRRORS, level
    )


def shown_in(scan: Scan, view: View, objects: Detections) -> tuple[np.ndarray, np.ndarray]:
    """The boxes (k, 4) that a view is to find, in its pixels, and their classes. An object that is
    mostly cut off has the class -1.
    """
    whole = view.to_view(objects.boxes)
    boxes = view.clipped(whole)
    longest = sides(whole).max(axis=1, initial=0)
    wanted = areas(boxes) > 0
    if view.level > 0:
        wanted &= longest >= LARGEST_IN_TILE / LEVEL_STEP / LEVEL_MARGIN
    if view.level < len(scan.scales) - 1:
        wanted &= longest <= LARGEST_IN_TILE * LEVEL_MARGIN
    classes = np.where(areas(boxes) >= LEAST_SHOWN * areas(whole), objects.classes, -1)
    return boxes[wanted].astype(np.float32), classes[wanted]


def _level_for(scan: Scan, box: np.ndarray) -> int:
    too_large = np.multiply(scan.scales, sides(box).max()) > LARGEST_IN_TILE
    return min(int(too_large.sum()), len(scan.scales) - 1)
