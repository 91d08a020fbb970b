"""From a name that a user typed, or a recipe that a file holds, to a backbone of its kind."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from attrilens.core.progress import Progress, silent
from attrilens.errors import InputError, listing, suggestion
from attrilens.images.backbones.attended import Attended
from attrilens.images.backbones.base import Backbone, unusable
from attrilens.images.backbones.classic import Classic
from attrilens.images.backbones.dinov2 import DEFAULT, PRESETS, Dinov2
from attrilens.images.backbones.onnx_file import OnnxFile
from attrilens.images.backbones.thorough import Thorough
from attrilens.images.backbones.torch_model import TorchModel
from attrilens.images.decode import choose_levels
from attrilens.images.picture import Picture

Kinds = Dinov2 | Attended | Thorough | Classic | OnnxFile | TorchModel


def backbone_from(recipe: Any, arrays: dict[str, np.ndarray] | None = None) -> Backbone:
    """Check a recipe before anything is fetched, built or allocated for it."""
    try:
        backbone = msgspec.convert(recipe, Kinds)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise unusable(error) from error
    return msgspec.structs.replace(backbone, arrays=arrays or {}, device=None)


def choose_backbone(
    name: str | None, pictures: Sequence[Picture] = (), progress: Progress = silent
) -> Backbone:
    """The backbone called `name`, fitted to the training `pictures`.

    Parameters
    ----------
    name : str or None
        A preset, ``classic``, an ``.onnx`` file, or a transformers or timm model as ``owner/name``
        or as a folder. None is the default preset.
    pictures : sequence of Picture
        They set the scale of pictures of over 8 bits, and ``classic`` learns its codebooks on them.
    progress : Progress
        Told of downloads and long steps.

    Examples
    --------
    >>> choose_backbone(None).name
    'dinov2-small'
    """
    name, levels = DEFAULT if name is None else str(name), choose_levels(pictures)
    backbone: Backbone
    if (short := name.lower().removeprefix("facebook/")) in PRESETS:
        backbone = PRESETS[short]
    elif short == "classic":
        backbone = Classic.learned(pictures, levels, progress)
    elif short.endswith(".onnx"):
        backbone = OnnxFile.at(Path(name).expanduser(), progress)
    elif Path(name, "config.json").is_file() or re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        backbone = TorchModel.named(name, progress)
    else:
        names = [*PRESETS, "classic"]
        raise InputError(
            f"There is no backbone {name!r}.{suggestion(name, names)} Name one of "
            f"{listing(names)}, "
            "an .onnx file, or a transformers or timm model such as timm/resnet18.a1_in1k."
        )
    return backbone_from(backbone.recipe | {"levels": levels}, backbone.arrays)
