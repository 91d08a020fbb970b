"""The presets: DINOv2's published weights on ONNX Runtime, with tokens of several layers pooled."""

from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta

from attrilens.core.progress import Progress, silent
from attrilens.images.backbones.base import Backbone, Network, Sha256
from attrilens.images.backbones.weights import Checkpoint, published_weights
from attrilens.images.cache import kept_graph

PATCH = 14
SMALL = Checkpoint(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    megabytes=88,
    width=384,
)
BASE = Checkpoint(
    "facebook/dinov2-base",
    "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
    megabytes=346,
    width=768,
    spiky=(9, 12),
)
CHECKPOINTS = {checkpoint.sha256: checkpoint for checkpoint in (SMALL, BASE)}

Pool = tuple[Annotated[int, Meta(ge=1, le=12)], Literal["class", "mean", "centre", "vertical"]]


class Dinov2(Backbone, tag="dinov2", frozen=True, kw_only=True):
    """`pooling` lists the layer and the region of each block of features."""

    sha256: Sha256
    precision: Literal["int8", "float32"]
    pooling: Annotated[tuple[Pool, ...], Meta(min_length=1, max_length=36)]

    def __post_init__(self) -> None:
        if self.sha256 not in CHECKPOINTS:
            raise ValueError("`sha256` is not that of a known checkpoint")
        if self.size % PATCH or not 2 <= self.size // PATCH <= 37:
            raise ValueError(f"`size` is not 2 to 37 patches of {PATCH} pixels")
        if self.width != self.checkpoint.width * len(self.pooling):
            raise ValueError("`width` does not follow from `pooling`")

    @property
    def checkpoint(self) -> Checkpoint:
        return CHECKPOINTS[self.sha256]

    def load(self, progress: Progress) -> Network:
        from attrilens.images.backbones.runtime import one_at_a_time

        return one_at_a_time(self.onnx_graph(progress))

    def onnx_graph(self, progress: Progress = silent) -> bytes:
        def build() -> bytes:
            from attrilens.images.backbones.dinov2_graph import build_graph

            weights, spiky = published_weights(self.checkpoint, progress), self.checkpoint.spiky
            return build_graph(weights, self.size // PATCH, self.pooling, self.precision, spiky)

        return kept_graph(self.key, build, progress)

    def patch_tokens(self, crops: np.ndarray) -> np.ndarray:
        """The patches' tokens of each pooled layer, side by side."""
        layers, grid = sorted({layer for layer, _ in self.pooling}), self.size // PATCH
        pooling = tuple((layer, "patches") for layer in layers)
        width = self.checkpoint.width * len(layers)
        tokens = msgspec.structs.replace(self, pooling=pooling, width=width).features(crops)
        tokens = tokens.reshape(len(crops), len(layers), grid, grid, -1)
        return np.moveaxis(tokens, 1, 3).reshape(len(crops), grid, grid, width)


def _preset(name: str, checkpoint: Checkpoint, size: int, *pooling: Pool) -> Dinov2:
    return Dinov2(
        name=name,
        version=1,
        size=size,
        width=checkpoint.width * len(pooling),
        sha256=checkpoint.sha256,
        precision="int8",
        pooling=pooling,
    )


# Chosen by cross-validation on the training tables of a-Pascal and WBCAtt.
_POOLS: tuple[Pool, ...] = (
    (4, "centre"), (6, "centre"), (9, "centre"), (10, "vertical"), (11, "mean"), (12, "centre"),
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
