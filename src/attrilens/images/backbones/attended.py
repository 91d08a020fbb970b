"""The default preset, with attention heads over its packed tokens."""

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import msgspec
import numpy as np

from attrilens.core.attention.ensemble import Ensemble
from attrilens.core.attention.packing import PACKED_BYTES
from attrilens.core.feature_layout import FeatureLayout
from attrilens.core.progress import Progress, silent
from attrilens.images.backbones.base import Backbone, unusable
from attrilens.images.backbones.devices import Network
from attrilens.images.backbones.dinov2 import PATCH, Dinov2
from attrilens.images.backbones.weights import published_weights

if TYPE_CHECKING:
    from attrilens.images.backbones.graph import Graph


class Attended(Dinov2, tag="attended", frozen=True, kw_only=True):
    """Its features are the preset's, then the log-odds of the `Ensemble` in its `arrays`.

    The network is the preset's own. The heads run on the tokens that it gives, or that the cache
    has, so new heads need no picture.
    """

    outputs: Annotated[int, msgspec.Meta(ge=1)]

    uses_blas: ClassVar[bool] = True

    @classmethod
    def of(cls, preset: Backbone, ensemble: Ensemble) -> Attended:
        outputs = len(ensemble.heads[0].bias)
        fields: dict[str, Any] = msgspec.structs.asdict(preset)
        fields |= {"width": preset.width + outputs, "outputs": outputs, "arrays": ensemble.arrays()}
        return cls(**fields)

    @property
    def layout(self) -> FeatureLayout:
        return super().layout.with_probe(self.outputs)

    @cached_property
    def without_head(self) -> Dinov2:
        fields: dict[str, Any] = msgspec.structs.asdict(self)
        fields |= {"width": self.width - fields.pop("outputs"), "arrays": {}}
        return Dinov2(**fields)

    @property
    def token_bytes(self) -> int:
        return self.without_head.token_bytes

    @cached_property
    def ensemble(self) -> Ensemble:
        try:
            ensemble = Ensemble.of(self.arrays)
            fits = ensemble(np.zeros(PACKED_BYTES, np.uint8)).shape == (self.outputs,)
        except ArithmeticError, LookupError, TypeError, ValueError:
            fits = False
        if not (fits and self.token_bytes):
            raise unusable("its attention heads do not fit it")
        return ensemble

    def start(self, progress: Progress = silent) -> Network:
        return self.without_head.start(progress)

    def features_and_tokens(self, crops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        X, tokens = self.without_head.features_and_tokens(crops)
        return np.hstack([X, self.head_logits(tokens)]), tokens

    def head_logits(self, tokens: np.ndarray) -> np.ndarray:
        return np.array([self.ensemble(packed) for packed in tokens], np.float32)

    def head_evidence(self, crop: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """What `evidence` is for the pools, for the heads. The crop has the backbone's `size`."""
        preset, grid = self.without_head, self.size // PATCH
        patches = self.ensemble.evidence(_tokens_of(preset, preset.key, crop.tobytes()))
        return np.asarray((patches @ gradient[self.layout.probe]).reshape(grid, grid, -1))

    def add_to(self, graph: Graph, pixels: str, progress: Progress) -> str:
        from attrilens.images.backbones import attention_graph

        weights = published_weights(self.checkpoint, progress)
        blocks, layers = self._describe(graph, weights, pixels)
        tokens = attention_graph.unpacked(graph, attention_graph.rounded_tokens(graph, layers))
        logits = attention_graph.mean_of_heads(graph, tokens, self.ensemble.arrays())
        return str(graph.add("Concat", *blocks, logits, axis=1))


@lru_cache(maxsize=4)
def _tokens_of(preset: Dinov2, key: str, pixels: bytes) -> np.ndarray:
    """The app asks for one picture's maps in turn. The `key` keeps the devices apart."""
    crops = np.frombuffer(pixels, np.uint8).reshape(1, preset.size, preset.size, 3)
    return np.asarray(preset.features_and_tokens(crops)[1][0])
