"""Pillow's bicubic resize as ONNX nodes, with its rounding.

An integer graph turns one level of one pixel into a visible change of its answers, so ONNX's own
``Resize`` is not near enough.
"""

from functools import partial

import numpy as np

from attrilens.export.tensors import Operand, Tensor, arange, vector
from attrilens.images.decode import REDUCING_GAP

WEIGHT_ONE = 2**22
"""The unit of Pillow's fixed-point weights."""


def on_white(image: Tensor) -> Tensor:
    """RGB (height, width, 3) of RGB or RGBA pixels, as `images.colour.plain_colours` gives it."""

    def blended() -> Tensor:
        colours, alpha = (
            part.astype(np.float32) for part in (image.part(2, 0, 3), image.part(2, -1))
        )
        return (255 - (255 - colours) * alpha / 255).op("Round").astype(np.uint8)

    return image.graph.branch(image.size(2) > 3, blended, lambda: image)


def cropped(image: Tensor, box: Tensor) -> Tensor:
    """The part of an `image` (height, width, 3) in a `box` (4,) of whole pixels."""
    left, top, right, bottom = (box.astype(np.int64)[side] for side in range(4))
    return image.op("Slice", vector(top, left), vector(bottom, right))


def resized(image: Tensor, width: Operand, height: Operand) -> Tensor:
    """Uint8 (`height`, `width`, 3) of an image, as `images.decode` gives it."""
    wanted = [image.graph.tensor(side, float) for side in (height, width)]
    given = [image.size(axis).astype(float) for axis in (0, 1)]
    factors = [(given[a] / wanted[a] / REDUCING_GAP).op("Floor").maximum(1) for a in (0, 1)]
    is_large = factors[0] * factors[1] > 1
    image = image.graph.branch(is_large, partial(_reduced, image, given, factors), lambda: image)
    extents = [(given[a] / factors[a]).astype(np.float32).astype(float) for a in (0, 1)]

    def down(pixels: Tensor) -> Tensor:
        return _resampled(pixels, extents[0], wanted[0])

    def across(pixels: Tensor) -> Tensor:
        return _resampled(pixels.transpose(1, 0, 2), extents[1], wanted[1]).transpose(1, 0, 2)

    # Each pass rounds, so their order counts. Pillow goes down first if that sheds far more.
    rows_shed, columns_shed = (image.size(a).astype(float) - wanted[a] for a in (0, 1))
    down_first = rows_shed > (columns_shed * 2).maximum(0)
    return image.graph.branch(down_first, lambda: across(down(image)), lambda: down(across(image)))


def _reduced(image: Tensor, sides: list[Tensor], factors: list[Tensor]) -> Tensor:
    """The means of blocks of pixels. Those at the far edges may be smaller.

    Pillow rounds the means of blocks of 3, 9 or 25 pixels a little lower.
    """
    blocks = [(side / factor).op("Ceil") for side, factor in zip(sides, factors, strict=True)]
    padding = vector(0, 0, 0, *(blocks[a] * factors[a] - sides[a] for a in (0, 1)), 0)
    shape = vector(blocks[0], factors[0], blocks[1], factors[1], image.size(2).astype(float))
    padded = image.op("Pad", padding.astype(np.int64)).op("Reshape", shape.astype(np.int64))
    sums = padded.astype(np.int32).sum(1).sum(2).astype(float)

    heights, widths = (
        (sides[a] - arange(blocks[a]) * factors[a]).minimum(factors[a]) for a in (0, 1)
    )
    counts = (heights.expand(1) * widths).expand(2)
    return (sums / counts + 0.5).op("Floor").astype(np.uint8)


def _resampled(image: Tensor, extent: Tensor, wanted: Tensor) -> Tensor:
    """The first `extent` rows of an image, in `wanted` rows."""
    rows, scale = image.size(0).astype(float), extent / wanted
    stretch = scale.maximum(1)
    centres = ((arange(wanted) + 0.5) * scale).expand(1)
    taps = (centres - stretch * 2 + 0.5).op("Floor").maximum(0) + arange(
        (stretch * 4).op("Ceil") + 1
    )
    weights = _bicubic((taps - centres + 0.5) * (1 / stretch)) * (taps < rows).astype(float)
    weights = weights / weights.sum(1).expand(1) * WEIGHT_ONE
    weights = (weights + weights.op("Sign") / 2).astype(np.int32)

    tapped = image.reshape(0, -1)[taps.minimum(rows - 1).astype(np.int64)].astype(np.int32)
    levels = ((weights.expand(1) @ tapped).astype(float) / WEIGHT_ONE + 0.5).op("Floor")
    return levels.clip(0, 255).astype(np.uint8).reshape(0, -1, 3)


def _bicubic(offsets: Tensor) -> Tensor:
    x = offsets.op("Abs")
    near, far = (x * 1.5 - 2.5) * x * x + 1, (((x - 5) * x + 8) * x - 4) * -0.5
    return near * (x < 1).astype(float) + far * ((x >= 1) & (x < 2)).astype(float)
