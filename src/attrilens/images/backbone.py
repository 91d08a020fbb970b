"""What turns a picture into features: choosing it, naming it, and starting it."""

import hashlib
import json
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from attrilens.core.work import Progress, silent
from attrilens.data.picture import Picture
from attrilens.errors import InputError, listing, suggestion
from attrilens.images.recipes import (
    DEFAULT,
    PRESETS,
    Encoder,
    Recipe,
    check_recipe,
    preset,
)

_KEPT_STARTED = 3
_started: dict[str, Encoder] = {}
_starting = threading.Lock()


@dataclass(frozen=True, eq=False)
class Backbone:
    """A feature extractor, as plain data. Two are equal when they give the same features.

    Parameters
    ----------
    recipe : dict
        JSON values: the kind, the weights' checksum, the size, the pooling and so on.
    arrays : dict of ndarray
        What was learned from the training pictures: the codebooks of ``classic``.
    """

    recipe: Recipe
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_recipe(self.recipe)

    @property
    def name(self) -> str:
        return str(self.recipe["name"])

    @property
    def size(self) -> int:
        """The side of the square to which each picture is squashed."""
        return int(self.recipe["size"])

    @property
    def width(self) -> int:
        """The number of features."""
        return int(self.recipe["width"])

    @cached_property
    def key(self) -> str:
        """A hash of all that decides the features, and not of where the weights lie."""
        facts = {k: v for k, v in self.recipe.items() if k not in ("name", "source", "revision")}
        digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
        for name, array in sorted(self.arrays.items()):
            digest.update(f"{name} {array.dtype.str} {array.shape}".encode() + array.tobytes())
        return digest.hexdigest()[:32]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Backbone) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def start(self, progress: Progress = silent) -> Encoder:
        """The thread-safe function from uint8 (n, size, size, 3) to float32 (n, width).

        The first call in a process loads the weights, and downloads them if need be.
        """
        with _starting:
            known = self.key in _started
            _started[self.key] = _started.pop(self.key) if known else self._load(progress)
            if len(_started) > _KEPT_STARTED:
                del _started[next(iter(_started))]
            return _started[self.key]

    def _load(self, progress: Progress) -> Encoder:
        if self.recipe["kind"] == "classic":
            from attrilens.images.codebooks import classic_encoder

            return classic_encoder(self.recipe, self.arrays)
        if self.recipe["kind"] == "torch":
            from attrilens.images.torch_models import torch_encoder

            return torch_encoder(self.recipe, progress)
        from attrilens.images import runtime

        if self.recipe["kind"] == "onnx":
            return runtime.onnx_encoder(self.recipe)
        return runtime.dinov2_encoder(self.recipe, self.key, progress)


def choose_backbone(
    name: str | None, pictures: Sequence[Picture] = (), progress: Progress = silent
) -> Backbone:
    """The backbone called `name`.

    Parameters
    ----------
    name : str or None
        A preset, ``classic``, an ``.onnx`` file, or a transformers or timm model as ``owner/name``
        or as a folder. None is the default preset.
    pictures : sequence of Picture
        The training pictures, from which ``classic`` learns its codebooks.
    progress : callable
        Told of downloads and long steps.

    Examples
    --------
    >>> choose_backbone(None).name
    'dinov2-small'
    """
    name = DEFAULT if name is None else str(name)
    if (short := name.lower().removeprefix("facebook/")) in PRESETS:
        return Backbone(preset(short))
    if short == "classic":
        from attrilens.images.codebooks import CLASSIC, codebooks_for

        return Backbone(dict(CLASSIC), codebooks_for(pictures, progress))
    if short.endswith(".onnx"):
        from attrilens.images.runtime import onnx_recipe

        return Backbone(onnx_recipe(Path(name).expanduser(), progress))
    if Path(name, "config.json").is_file() or re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        from attrilens.images.torch_models import torch_recipe

        return Backbone(torch_recipe(name, progress))
    names = [*PRESETS, "classic"]
    raise InputError(
        f"There is no backbone {name!r}.{suggestion(name, names)} Name one of {listing(names)}, an "
        ".onnx file, or a transformers or timm model such as timm/resnet18.a1_in1k."
    )
