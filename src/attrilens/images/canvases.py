"""The pixels that the backbone sees of a picture's views."""

from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np

from attrilens.core.finding.scan import Size, View
from attrilens.images.decode import resized_parts
from attrilens.images.depth import Levels

BLANK = 124, 116, 104
"""The colour beyond a view's edge, which is the mean of the backbone's training pictures."""
VIEWS_A_DECODING = 256


def canvases(
    data: bytes, views: Sequence[View], canvas: Size, levels: Levels
) -> Iterator[np.ndarray]:
    """Uint8 (height, width, 3) for each view of the image file `data`."""
    for some in batched(views, VIEWS_A_DECODING, strict=False):
        windows, sizes = [view.window for view in some], [view.size for view in some]
        for view, part in zip(some, resized_parts(data, windows, sizes, levels), strict=True):
            part = part[:: -1 if view.mirror & 2 else 1, :: -1 if view.mirror & 1 else 1]
            pixels = np.full((canvas[1], canvas[0], 3), BLANK, np.uint8)
            pixels[: part.shape[0], : part.shape[1]] = part
            yield pixels
