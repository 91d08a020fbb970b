"""What every kind of backbone has: a recipe that decides its features, and a way to start it."""

import hashlib
import json
import threading
from functools import cached_property, lru_cache
from typing import Annotated, Any, ClassVar, Literal, Self

import msgspec
import numpy as np
from msgspec import Meta

from attrilens.core.feature_layout import FeatureLayout
from attrilens.core.progress import Progress, silent
from attrilens.errors import InputError
from attrilens.images.backbones.devices import Network, checked_device, kind_of

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
MAX_SIZE = 1024
MAX_WIDTH = 65_536
_KEPT_STARTED = 5

Line = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f\x7f-\x9f]{1,4096}\Z")]
Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Level = Annotated[float, Meta(ge=-1e38, le=1e38)]

_started: dict[tuple[str, str | None], Network] = {}
_starting = threading.Lock()


class Backbone(
    msgspec.Struct,
    tag_field="kind",
    frozen=True,
    eq=False,
    kw_only=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
    dict=True,
):
    """A feature extractor, as plain data. Two are equal when they have the same `identity`.

    The fields are the recipe that model files hold, so their names and limits are part of the
    format. A new field needs a default under which the features stay as they were.

    Attributes
    ----------
    version : raised, with the old path kept, if decoding or a graph ever changes the features.
    size : the side of the square to which each picture is squashed.
    width : the number of features.
    levels : black and white in pictures of over 8 bits; see `images.depth`.
    arrays : what was learned from the training pictures, which is stored beside the recipe.
    device : where it runs; see `on`. No file holds it.
    """

    name: Line
    version: Literal[1]
    size: Annotated[int, Meta(ge=8, le=MAX_SIZE)]
    width: Annotated[int, Meta(ge=1, le=MAX_WIDTH)]
    levels: dict[Literal["integer", "float"], tuple[Level, Level]] | None = None
    arrays: dict[str, Any] = msgspec.field(default_factory=dict)
    device: str | None = None

    uses_blas: ClassVar[bool] = False

    @property
    def recipe(self) -> dict[str, Any]:
        """The fields as JSON values."""
        bare = msgspec.structs.replace(self, arrays={}, device=None)
        return dict(json.loads(msgspec.json.encode(bare)))

    @cached_property
    def identity(self) -> str:
        """A hash of what the features of 8-bit pixels are. A model takes any with its own."""
        return self._hash_without("precision")

    @cached_property
    def key(self) -> str:
        """The features' name in the cache, which also tells how they were rounded."""
        kind = kind_of(self.device)
        return self._hash_without() if kind == "cpu" else f"{self.identity}-{kind}"

    def _hash_without(self, *fields: str) -> str:
        idle = ("name", "source", "revision", "levels", *fields)
        facts = {name: value for name, value in self.recipe.items() if name not in idle}
        digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
        for name, array in sorted(self.arrays.items()):
            digest.update(f"{name} {array.dtype.str} {array.shape}".encode() + array.tobytes())
        return digest.hexdigest()[:32]

    def __eq__(self, other: object) -> bool:
        same = isinstance(other, Backbone) and self.identity == other.identity
        return same and (self.levels or {}) == (getattr(other, "levels", None) or {})

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.identity)

    @property
    def layout(self) -> FeatureLayout:
        """The named blocks of the features."""
        return FeatureLayout.of(self.width)

    @property
    def without_head(self) -> Backbone:
        """The part that outlasts a model: all but a head that reads the packed tokens."""
        return self

    @property
    def token_bytes(self) -> int:
        """The size of a picture's packed tokens; 0 if the backbone gives none."""
        return 0

    def with_levels(self, levels: Any) -> Self:
        return msgspec.structs.replace(self, levels=levels)

    def on(self, device: str | None) -> Self:
        """The same features, computed on `device`. None changes nothing."""
        if device is None:
            return self
        if kind_of(device := checked_device(device)) != "cpu":
            self._refuse_device(device)
        return msgspec.structs.replace(self, device=device)

    def _refuse_device(self, device: str) -> None:
        """Raise if this kind of backbone cannot run on a `device`, which is not ``cpu``."""

    def start(self, progress: Progress = silent) -> Network:
        """The network. The first call in a process loads it, and downloads it if need be."""
        with _starting:
            slot = self.key, self.device
            _started[slot] = _started.pop(slot) if slot in _started else self.load(progress)
            if len(_started) > _KEPT_STARTED:
                del _started[next(iter(_started))]
            return _started[slot]

    def load(self, progress: Progress) -> Network:
        raise NotImplementedError

    def features(self, crops: np.ndarray) -> np.ndarray:
        """Float32 (n, width) of uint8 crops (n, size, size, 3)."""
        return self.start()(crops)

    def features_and_tokens(self, crops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`features`, and uint8 (n, `token_bytes`)."""
        return self.features(crops), np.empty((len(crops), 0), np.uint8)

    def head_logits(self, tokens: np.ndarray) -> np.ndarray:
        """The features that follow those `without_head`, from some pictures' packed `tokens`."""
        raise NotImplementedError

    def features_again(self, crop: np.ndarray) -> np.ndarray:
        """The features (width,) of one crop, of which the last few are kept. Never write to
        them.
        """
        return _features_of(self, self.key, crop.tobytes())

    def patch_tokens(self, crops: np.ndarray) -> np.ndarray:
        """Float32 (n, rows, columns, channels): a vector for each patch of each crop."""
        raise InputError(f"The backbone {self.name} describes whole pictures, and has no patches.")

    @property
    def evidence_size(self) -> int:
        """The side of the crop that `evidence` takes."""
        return self.size

    def evidence(self, crop: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """What each patch (rows, columns, k) of a crop adds to scores with a `gradient` (width, k).

        Here the features end with the mean of the patches' tokens.
        """
        tokens = self.patch_tokens(crop[None])[0]
        return np.asarray(tokens @ gradient[-tokens.shape[2] :])

    def add_to(self, graph: Any, pixels: str, progress: Progress) -> str:
        """Add to an ONNX graph the way from uint8 `pixels` (1, size, size, 3) to `features`."""
        raise InputError(f"Only the DINOv2 presets give an ONNX graph, and {self.name} is not one.")


@lru_cache(maxsize=4)
def _features_of(backbone: Backbone, key: str, pixels: bytes) -> np.ndarray:
    """The `key` keeps apart equal backbones that round differently."""
    crops = np.frombuffer(pixels, np.uint8).reshape(1, backbone.size, backbone.size, 3)
    return np.asarray(backbone.features(crops)[0])


def unusable(cause: object) -> InputError:
    """The error for a recipe that cannot be followed."""
    return InputError(
        f"The backbone's recipe cannot be used: {cause!s:.200}. If it comes from a model file, "
        "that is damaged or from a newer attrilens: upgrade, or train the model again."
    )
