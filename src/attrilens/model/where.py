"""Where in a picture a model finds an attribute."""

import numpy as np
from PIL import Image

from attrilens.errors import InputError
from attrilens.images.decode import Crop, square_crops, thumbnail, upright_size
from attrilens.images.heat import overlaid
from attrilens.images.picture import Picture
from attrilens.images.sources import read_source
from attrilens.storage.contents import ModelContents

LARGEST_DRAWN = 1600
# Each patch is blended with its neighbours by these weights, which steadies the hottest point.
BLEND = np.array([0.25, 0.5, 0.25])


def evidence(
    model: ModelContents, picture: Picture, columns: list[int], x: np.ndarray | None = None
) -> np.ndarray:
    """What each patch adds to the log-odds of some columns, as (columns, rows, columns of patches).

    The features are pools of the patches' tokens, so the gradient at this picture, whose features
    may be given as `x`, scores each patch. A value of a choice is scored against the others.
    """
    backbone, attributes = model.own_backbone(), model.predictor.attributes
    data = read_source(picture.source)

    def crop(side: int) -> np.ndarray:
        (square,) = square_crops(data, [picture.box], side, backbone.levels)
        if not isinstance(square, Crop):
            raise InputError(f"The picture cannot be used: {square}.")
        return square.pixels

    x = backbone.features(crop(backbone.size)[None])[0] if x is None else x
    mixes, P = np.eye(len(attributes.rates))[columns], attributes(x[None])[0]
    for mix, column in zip(mixes, columns, strict=True):
        for span in (s for s in model.schema.choices if s.start <= column < s.stop):
            others = P[span] * (1 - mix[span])
            mix[span] -= others / max(others.sum(), 1e-30)
    gradients = np.zeros((len(columns), len(x)))
    for gradient, mix in zip(gradients, mixes, strict=True):
        gradient[:] = attributes.projection.gradient(x, attributes.coef @ mix)
        if attributes.attention is not None:
            gradient[attributes.probe_columns][: len(mix)] = mix * attributes.attention[: len(mix)]
    patches = np.moveaxis(backbone.evidence(crop(backbone.evidence_size), gradients.T), -1, 0)
    for axis in 1, 2:
        patches = np.apply_along_axis(_blended, axis, patches)
    return patches.astype(np.float32)


def where(model: ModelContents, picture: Picture, attribute: str) -> np.ndarray:
    """One column's `evidence`, at the size of the upright picture or of its box."""
    (patches,) = evidence(model, picture, [model.schema.find(attribute)])
    width, height = upright_size(picture)
    left, top, right, bottom = picture.box or (0, 0, width, height)
    size = min(right, width) - max(left, 0), min(bottom, height) - max(top, 0)
    return np.array(Image.fromarray(patches).resize(size, Image.Resampling.BICUBIC))


def drawn(model: ModelContents, picture: Picture, attribute: str) -> bytes:
    """The picture with one column's `evidence` laid over it, as a PNG file."""
    (patches,) = evidence(model, picture, [model.schema.find(attribute)])
    return overlaid(thumbnail(picture, LARGEST_DRAWN, model.own_backbone().levels), patches, "PNG")


def _blended(line: np.ndarray) -> np.ndarray:
    return np.convolve(np.pad(line, 1, "edge"), BLEND, "valid")
