"""The named backbones, and what a recipe of each kind may hold.

A recipe is all that decides a backbone's features. It arrives in model files, so each field is
checked before anything is fetched, built or allocated.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from attrilens.errors import InputError

Recipe = dict[str, Any]
Encoder = Callable[[np.ndarray], np.ndarray]
"""A started backbone: from uint8 (n, size, size, 3) to float32 (n, width)."""

# Raise this, and keep the old path, when decoding or a graph changes the features.
VERSION = 1
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
PATCH = 14
MAX_SIZE = 1024
MAX_WIDTH = 65_536


@dataclass(frozen=True)
class Weights:
    """A publisher's DINOv2 checkpoint on the Hugging Face Hub.

    In the `spiky` layers a few hidden values are tens of times larger than all the rest, which
    would round to zero as integers. Their last product stays in float32.
    """

    repository: str
    revision: str
    megabytes: int
    width: int
    spiky: tuple[int, ...] = ()


_SMALL = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
_BASE = "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841"
WEIGHTS = {
    _SMALL: Weights("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", 88, 384),
    _BASE: Weights(
        "facebook/dinov2-base", "f9e44c814b77203eaa57a6bdbbd535f21ede1415", 346, 768, (9, 12)
    ),
}
"""The checkpoints by the SHA-256 of their ``model.safetensors``."""

_POOLS = "4 centre, 6 centre, 9 centre, 10 vertical, 11 mean, 12 centre, 12 class"
DEFAULT = "dinov2-small"
PRESETS = {
    "dinov2-small": (_SMALL, 154, "int8", _POOLS),
    "dinov2-small-224": (_SMALL, 224, "int8", _POOLS),
    "dinov2-base": (_BASE, 182, "int8", "6 centre, 10 vertical, 11 mean, 12 centre"),
}
"""Weights, the side in pixels, precision, and the layers and regions that are pooled."""


def preset(name: str) -> Recipe:
    """The recipe of one of the `PRESETS`."""
    sha256, size, precision, pools = PRESETS[name]
    pooling = [[int(layer), region] for layer, region in map(str.split, pools.split(","))]
    width = WEIGHTS[sha256].width * len(pooling)
    return new_recipe(
        "dinov2", name, size, width, sha256=sha256, precision=precision, pooling=pooling
    )


def new_recipe(kind: str, name: str, size: int, width: int, **fields: Any) -> Recipe:
    """A recipe of today's version."""
    return {"kind": kind, "name": name, "version": VERSION, "size": size, "width": width, **fields}


def _whole(low: int, high: int) -> Callable[[Any], bool]:
    return lambda value: type(value) is int and low <= value <= high


def _text(pattern: str) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, str) and bool(re.fullmatch(pattern, value))


def _list(check: Callable[[Any], bool], low: int, high: int) -> Callable[[Any], bool]:
    return lambda value: (
        type(value) is list and low <= len(value) <= high and all(map(check, value))
    )


def _number(low: float) -> Callable[[Any], bool]:
    return lambda value: type(value) is float and low <= value < math.inf


def _pool(value: Any) -> bool:
    pair = type(value) is list and len(value) == 2
    return pair and _whole(1, 12)(value[0]) and value[1] in ("class", "mean", "centre", "vertical")


_LINE = _text(r"[^\x00-\x1f\x7f-\x9f]{1,4096}")
_COMMON = {
    "kind": _LINE,
    "name": _LINE,
    "version": _whole(1, VERSION),
    "size": _whole(8, MAX_SIZE),
    "width": _whole(1, MAX_WIDTH),
}
_OWN_MODEL = {
    "sha256": _text("[0-9a-f]{64}"),
    "source": _LINE,
    "mean": _list(_number(-1e6), 3, 3),
    "std": _list(_number(1e-6), 3, 3),
}
_FIELDS: dict[str, dict[str, Callable[[Any], bool]]] = {
    "dinov2": {
        "sha256": _text("|".join(WEIGHTS)),
        "size": lambda value: _whole(2 * PATCH, 37 * PATCH)(value) and value % PATCH == 0,
        "precision": _text("int8|float32"),
        "pooling": _list(_pool, 1, 36),
    },
    "classic": {"settings": lambda value: type(value) is dict},
    "onnx": _OWN_MODEL,
    "torch": _OWN_MODEL | {"revision": _text("([0-9a-f]{40})?")},
}


def check_recipe(recipe: Any) -> None:
    """Refuse anything but a complete recipe that this version can follow."""
    kind = recipe.get("kind") if isinstance(recipe, dict) else None
    if not isinstance(kind, str) or kind not in _FIELDS:
        raise unusable("kind", kind)
    checks = _COMMON | _FIELDS[kind]
    for field in (*checks, *recipe):
        if field not in checks or not checks[field](recipe.get(field)):
            raise unusable(field, recipe.get(field))
    if kind == "dinov2":
        width = WEIGHTS[recipe["sha256"]].width * len(recipe["pooling"])
        if recipe["width"] != width:
            raise unusable("width", recipe["width"])


def unusable(field: str, value: Any) -> InputError:
    """The error for one field of a recipe."""
    return InputError(
        f"The backbone's {field!r:.40} cannot be {value!r:.60}. If it comes from a model file, "
        "that is damaged or from a newer attrilens: upgrade, or train the model again."
    )
