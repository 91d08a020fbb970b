"""Where in a picture a model finds an attribute."""

import numpy as np
from PIL import Image

from attrilens.core.attribute_model import AttributeModel
from attrilens.errors import InputError
from attrilens.images.backbones.attended import Attended
from attrilens.images.decode import Crop, square_crops, thumbnail, upright_size
from attrilens.images.heat import overlaid
from attrilens.images.picture import Picture
from attrilens.images.sources import read_source
from attrilens.storage.contents import ModelContents

LARGEST_DRAWN = 1600
# Each patch is blended with its neighbours by these weights, which steadies the hottest point.
BLEND = np.array([0.25, 0.5, 0.25])
# The pools and the head have patches of different sizes, so their maps are added on a finer grid.
COMMON_GRID = 44, 44


def evidence(
    model: ModelContents, picture: Picture, columns: list[int], x: np.ndarray | None = None
) -> np.ndarray:
    """What each patch adds to the log-odds of some columns, as (columns, rows, columns of patches).

    The features are pools of the patches' tokens, so the gradient at this picture, whose features
    may be given as `x`, scores each patch. An attention head has evidence of its own.
    """
    backbone, attributes = model.own_backbone(), model.predictor.attributes
    data = read_source(picture.source)

    def crop(side: int) -> np.ndarray:
        (square,) = square_crops(data, [picture.box], side, backbone.levels)
        if not isinstance(square, Crop):
            raise InputError(f"The picture cannot be used: {square}.")
        return square.pixels

    x = backbone.features(crop(backbone.size)[None])[0] if x is None else x
    P, gradients = attributes(x[None])[0], np.zeros((len(columns), len(x)))
    for gradient, column in zip(gradients, columns, strict=True):
        mix = _mix_for(column, attributes, P)
        gradient[:] = attributes.projection.gradient(x, attributes.coef @ mix)
        if attributes.attention is not None:
            gradient[attributes.probe_columns][: len(mix)] = mix * attributes.attention[: len(mix)]
    patches = np.moveaxis(backbone.evidence(crop(backbone.evidence_size), gradients.T), -1, 0)
    for axis in 1, 2:
        patches = np.apply_along_axis(_blended, axis, patches)
    if isinstance(backbone, Attended):
        of_head = np.moveaxis(backbone.head_evidence(crop(backbone.size), gradients.T), -1, 0)
        # A head's evidence is all on a few patches, and would hide that of the pools, which find
        # large subjects better. So it counts by its gain, which is high where subjects are small.
        share = model.record.attention_gain or 0
        patches = _on_common_grid(patches) + share * _on_common_grid(of_head)
    return patches.astype(np.float32)


def where(model: ModelContents, picture: Picture, attribute: str) -> np.ndarray:
    """One column's `evidence`, at the size of the upright picture or of its box."""
    (patches,) = evidence(model, picture, [model.schema.find(attribute)])
    width, height = upright_size(picture)
    left, top, right, bottom = picture.box or (0, 0, width, height)
    size = min(right, width) - max(left, 0), min(bottom, height) - max(top, 0)
    return _resized(patches, size)


def drawn(model: ModelContents, picture: Picture, attribute: str) -> bytes:
    """The picture with one column's `evidence` laid over it, as a PNG file."""
    (patches,) = evidence(model, picture, [model.schema.find(attribute)])
    return overlaid(thumbnail(picture, LARGEST_DRAWN, model.own_backbone().levels), patches, "PNG")


def _mix_for(column: int, attributes: AttributeModel, P: np.ndarray) -> np.ndarray:
    """The weights (m,) of the log-odds whose sum speaks for a column.

    A named value is scored against the others. A grade is scored by the odds of reaching it, and
    the lowest by those of staying under the next.
    """
    mix = np.zeros(len(P))
    mix[column] = 1
    if column in attributes.grades[:, 0]:
        mix[column : column + 2] = 0, -1
    for start, stop in attributes.choices:
        if start <= column < stop and start not in attributes.grades[:, 0]:
            others = P[start:stop] * (1 - mix[start:stop])
            mix[start:stop] -= others / max(others.sum(), 1e-30)
    return mix


def _on_common_grid(maps: np.ndarray) -> np.ndarray:
    """The same maps, each with the same sum."""
    resized = np.array([_resized(patches, COMMON_GRID) for patches in maps])
    return np.asarray(resized * (maps[0].size / resized[0].size))


def _resized(patches: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    image = Image.fromarray(patches.astype(np.float32))
    return np.array(image.resize(size, Image.Resampling.BICUBIC))


def _blended(line: np.ndarray) -> np.ndarray:
    return np.convolve(np.pad(line, 1, "edge"), BLEND, "valid")
