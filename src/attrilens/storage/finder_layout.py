"""A finder's keys and arrays in a model file, as docs/model-format.md lists them."""

from typing import Annotated, Any

import msgspec
import numpy as np

from attrilens.core.finding.head import DetectionHead, scores_of
from attrilens.core.finding.scan import PATCH, Scan
from attrilens.images.backbones.tokeniser import Tokeniser
from attrilens.images.finder import Finder

_HEAD = "inward", "inward_bias", "kernels", "kernel_biases", "outward", "outward_bias"


class FinderKeys(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    tokeniser: dict[str, Any]
    scales: tuple[float, ...]
    overlap: int
    classes: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]


def encode_finder(finder: Finder) -> tuple[FinderKeys, dict[str, np.ndarray]]:
    keys = FinderKeys(
        tokeniser=finder.tokeniser.recipe,
        scales=finder.scan.scales,
        overlap=finder.scan.overlap,
        classes=finder.class_names,
    )
    arrays = {
        f"finder/{name}": np.stack([getattr(head, name) for head in finder.heads]) for name in _HEAD
    }
    return keys, arrays | {"finder/thresholds": finder.thresholds}


def decode_finder(keys: FinderKeys, arrays: dict[str, np.ndarray]) -> Finder:
    """The inverse of `encode_finder`. Parts that do not fit raise what NumPy or msgspec do."""
    tokeniser = msgspec.convert(keys.tokeniser, Tokeniser)
    tokeniser = msgspec.structs.replace(tokeniser, arrays={}, device=None)
    rows, columns = tokeniser.grid
    stacks = (arrays[f"finder/{name}"] for name in _HEAD)
    heads = (dict(zip(_HEAD, parts, strict=True)) for parts in zip(*stacks, strict=True))
    finder = Finder(
        tokeniser,
        Scan((PATCH * columns, PATCH * rows), keys.scales, keys.overlap),
        tuple(DetectionHead(**head) for head in heads),
        keys.classes,
        arrays["finder/thresholds"],
    )
    if not 0 < len(finder.heads) <= 16 or len(finder.heads[0].kernels) > 6:
        raise ValueError("The finder has no head, or too many heads or layers.")
    outputs = finder.outputs(np.zeros((1, 1, tokeniser.width), np.float32))
    if not scores_of(outputs).shape[1] == len(finder.thresholds) == len(keys.classes):
        raise ValueError("The finder's heads are not of its classes.")
    return finder
