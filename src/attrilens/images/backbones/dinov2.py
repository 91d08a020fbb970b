"""The presets: DINOv2's published weights as a graph, with tokens of several layers pooled."""

from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from attrilens.core.attention.packing import PACKED_BYTES
from attrilens.core.feature_layout import FeatureLayout
from attrilens.core.progress import Progress, silent
from attrilens.images.backbones.base import Backbone, Sha256
from attrilens.images.backbones.devices import Network, precision_on
from attrilens.images.backbones.starting import start_graph
from attrilens.images.backbones.weights import Checkpoint, published_weights
from attrilens.images.cache import kept_graph

if TYPE_CHECKING:
    from attrilens.images.backbones.graph import Graph

PATCH, COLOURS = 14, 216
# Maps of evidence take more pixels than features do, and little from the early layers, whose tokens
# vary much with texture. These were chosen on mosaics of a-Pascal's training objects.
EVIDENCE_SIZE, LATE, EARLY_SHARE = 224, 9, 0.2
SMALL = Checkpoint(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    megabytes=88,
    width=384,
    bounds=(
        (4.7, 8.8), (2.6, 6.2), (1.8, 8.8), (2.1, 2.0), (1.9, 2.5), (1.5, 2.4),
        (2.6, 3.7), (1.4, 3.6), (2.5, 3.3), (1.8, 5.5), (1.4, 3.5), (2.3, 4.1),
    ),
)  # fmt: skip
BASE = Checkpoint(
    "facebook/dinov2-base",
    "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
    megabytes=346,
    width=768,
    spiky=(9, 12),
    bounds=(
        (3.2, 9.2), (3.4, 3.1), (2.3, 3.6), (2.7, 2.5), (3.1, 2.9), (2.8, 3.1),
        (2.8, 5.4), (3.6, 6.6), (2.4, 77.4), (2.2, 9.1), (3.3, 4.0), (2.2, 31.6),
    ),
)  # fmt: skip
CHECKPOINTS = {checkpoint.sha256: checkpoint for checkpoint in (SMALL, BASE)}

Pool = tuple[
    Annotated[int, Meta(ge=1, le=12)], Literal["class", "mean", "centre", "core", "vertical"]
]


class Dinov2(Backbone, tag="dinov2", frozen=True, kw_only=True):
    """`pooling` lists the layer and the region of each block of features. With `colour`, a
    histogram of the colours follows them. `precision` is that of the device ``cpu``.
    """

    sha256: Sha256
    precision: Literal["int8", "float32"]
    pooling: Annotated[tuple[Pool, ...], Meta(min_length=1, max_length=36)]
    colour: bool = False

    def __post_init__(self) -> None:
        if self.sha256 not in CHECKPOINTS:
            raise ValueError("`sha256` is not that of a known checkpoint")
        if self.size % PATCH or not 2 <= self.size // PATCH <= 37:
            raise ValueError(f"`size` is not 2 to 37 patches of {PATCH} pixels")
        if self.width != self.layout.width:
            raise ValueError("`width` does not follow from `pooling`")

    @property
    def checkpoint(self) -> Checkpoint:
        return CHECKPOINTS[self.sha256]

    @property
    def pooled_width(self) -> int:
        return self.checkpoint.width * len(self.pooling)

    @property
    def layout(self) -> FeatureLayout:
        return FeatureLayout.of(self.pooled_width, colour=COLOURS if self.colour else 0)

    @property
    def token_bytes(self) -> int:
        return PACKED_BYTES if self.identity == PRESETS[DEFAULT].identity else 0

    def features(self, crops: np.ndarray) -> np.ndarray:
        return self.features_and_tokens(crops)[0] if self.token_bytes else super().features(crops)

    def features_and_tokens(self, crops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.token_bytes:
            return super().features_and_tokens(crops)
        features, tokens = np.hsplit(self.start()(crops), [self.width])
        # A picture whose tokens are NaN has such features too, and fails for those.
        return np.ascontiguousarray(features), np.nan_to_num(tokens).astype(np.uint8)

    def load(self, progress: Progress) -> Network:
        return start_graph(lambda: self.onnx_graph(progress), self.device)

    def onnx_graph(self, progress: Progress = silent) -> bytes:
        """From pixels to the features, followed by the bytes of any packed tokens."""

        def build() -> bytes:
            from attrilens.images.backbones.graph import Graph

            graph = Graph(precision_on(self.device, self.precision))
            add = self._add_with_tokens if self.token_bytes else self.add_to
            output = {add(graph, "pixels", progress): self.width + self.token_bytes}
            return graph.serialised("dinov2", [graph.pixels_input(self.size)], output)

        return kept_graph(self.key + "-patches" * bool(self.token_bytes), build, progress)

    def _add_with_tokens(self, graph: Graph, pixels: str, progress: Progress) -> str:
        from attrilens.images.backbones.attention_graph import packed, rounded_tokens

        blocks, layers = self._describe(graph, published_weights(self.checkpoint, progress), pixels)
        tokens = packed(graph, rounded_tokens(graph, layers))
        return str(graph.add("Concat", *blocks, tokens, axis=1))

    def add_to(self, graph: Graph, pixels: str, progress: Progress) -> str:
        weights = published_weights(self.checkpoint, progress)
        return str(graph.add("Concat", *self._describe(graph, weights, pixels)[0], axis=1))

    def _describe(
        self, graph: Graph, weights: Any, pixels: str, every_token: bool = False
    ) -> tuple[list[str], list[str]]:
        """The blocks of features, and each layer's tokens."""
        from attrilens.images.backbones.colour_graph import colour_histogram
        from attrilens.images.backbones.dinov2_graph import describe

        grid, source = self.size // PATCH, self.checkpoint
        pools, tokens = describe(graph, weights, pixels, grid, self.pooling, source, every_token)
        return [
            pools,
            *([colour_histogram(graph, pixels, self.size)] if self.colour else []),
        ], tokens

    def evidence(self, crop: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Each patch is scored as if it were all that the pools took, at the crop's own size."""
        layers, grid = sorted({layer for layer, _ in self.pooling}), len(crop) // PATCH
        tokens = self.patch_tokens(crop[None]).reshape(grid * grid, len(layers), -1)
        pulls = np.split(gradient[self.layout.pooled], len(self.pooling))
        evidence = np.zeros((grid * grid, gradient.shape[1]))
        for (layer, name), pull in zip(self.pooling, pulls, strict=True):
            if name != "vertical":  # It is a contrast between patches, which none has alone.
                evidence += (
                    tokens[:, layers.index(layer)] @ pull * (1 if layer >= LATE else EARLY_SHARE)
                )
        if (colour := self.layout.colour) and gradient[colour].any():
            evidence += self._colour_evidence(crop, gradient[colour])
        return np.asarray((evidence - evidence.mean(0)).reshape(grid, grid, -1) / len(evidence))

    @property
    def evidence_size(self) -> int:
        return max(self.size, EVIDENCE_SIZE)

    def _colour_evidence(self, crop: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        grid = len(crop) // PATCH
        patches = (
            crop.reshape(grid, PATCH, grid, PATCH, 3).swapaxes(1, 2).reshape(-1, PATCH, PATCH, 3)
        )
        shares = _patch_colours()(patches) ** 2
        return np.asarray(shares @ (gradient / (2 * np.sqrt(shares.mean(0)) + 0.02)[:, None]))

    def patch_tokens(self, crops: np.ndarray) -> np.ndarray:
        """The patches' tokens of each pooled layer, side by side."""
        layers, grid = sorted({layer for layer, _ in self.pooling}), crops.shape[1] // PATCH
        pooling = tuple((layer, "patches") for layer in layers)
        width = self.checkpoint.width * len(layers)
        facts = {name: getattr(self, name) for name in ("name", "sha256", "precision")} | {
            "size": grid * PATCH
        }
        own = Dinov2(version=1, pooling=pooling, width=width, **facts)  # type: ignore[arg-type]
        tokens = np.stack(list(map(own.features_again, crops))).reshape(
            len(crops), len(layers), grid, grid, -1
        )
        return np.moveaxis(tokens, 1, 3).reshape(len(crops), grid, grid, width)


@cache
def _patch_colours() -> Network:
    """The histogram of one patch."""
    from attrilens.images.backbones.runtime import one_at_a_time

    def build() -> bytes:
        from attrilens.images.backbones.colour_graph import colour_histogram
        from attrilens.images.backbones.graph import Graph

        colours = colour_histogram(graph := Graph("float32"), "pixels", PATCH)
        return graph.serialised("colours", [graph.pixels_input(PATCH)], {colours: COLOURS})

    return one_at_a_time(kept_graph("patch-colours-1", build, silent))


def _preset(name: str, checkpoint: Checkpoint, size: int, *pooling: Pool) -> Dinov2:
    return Dinov2(
        name=name,
        version=1,
        size=size,
        width=checkpoint.width * len(pooling) + COLOURS,
        sha256=checkpoint.sha256,
        precision="int8",
        pooling=pooling,
        colour=True,
    )


# Chosen by cross-validation on the training tables of a-Pascal and WBCAtt.
_POOLS: tuple[Pool, ...] = (
    (4, "centre"), (6, "centre"), (9, "centre"), (10, "vertical"), (11, "mean"), (12, "core"),
    (12, "class"),
)  # fmt: skip
DEFAULT = "dinov2-small"
PRESETS = {
    preset.name: preset
    for preset in (
        _preset(DEFAULT, SMALL, 154, *_POOLS),
        _preset("dinov2-small-224", SMALL, 224, *_POOLS),
        _preset("dinov2-base", BASE, 182, _POOLS[1], *_POOLS[3:6]),
    )
}
