"""DINOv2 as far as some layers, giving every patch's token, for finding objects."""

from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from msgspec import Meta

from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone, Sha256
from attrilens.images.backbones.devices import Network, precision_on
from attrilens.images.backbones.dinov2 import CHECKPOINTS, PATCH, Dinov2
from attrilens.images.backbones.starting import start_graph
from attrilens.images.backbones.weights import published_weights
from attrilens.images.cache import kept_graph

if TYPE_CHECKING:
    from attrilens.images.backbones.graph import Graph

Patches = Annotated[int, Meta(ge=1, le=128)]
Layer = Annotated[int, Meta(ge=1, le=12)]


class Tokeniser(Backbone, tag="tokeniser", frozen=True, kw_only=True):
    """It takes pixels that fill a `grid` of rows and columns of patches, each of `size` pixels,
    and gives each patch's tokens of some `layers` side by side, which are `width` numbers.
    """

    sha256: Sha256
    precision: Literal["int8", "float32"]
    grid: tuple[Patches, Patches]
    layers: Annotated[tuple[Layer, ...], Meta(min_length=1, max_length=12)]

    def __post_init__(self) -> None:
        if self.sha256 not in CHECKPOINTS:
            raise ValueError("`sha256` is not that of a known checkpoint")
        if (self.size, self.width) != (PATCH, CHECKPOINTS[self.sha256].width * len(self.layers)):
            raise ValueError("`size` and `width` do not follow from the checkpoint and `layers`")

    @classmethod
    def of(cls, backbone: Backbone, grid: tuple[int, int], layers: tuple[int, ...]) -> Tokeniser:
        """The tokeniser with a preset's weights, scale for deep pictures and device."""
        preset = require_preset(backbone)
        return cls(
            name="patches",
            version=1,
            size=PATCH,
            width=preset.checkpoint.width * len(layers),
            levels=preset.levels,
            device=preset.device,
            sha256=preset.sha256,
            precision=preset.precision,
            grid=grid,
            layers=layers,
        )

    def tokens(self, pixels: np.ndarray) -> np.ndarray:
        """Float32 (rows, columns, width) of one canvas of uint8 pixels."""
        return np.asarray(self.start()(pixels[None])).reshape(*self.grid, self.width)

    def load(self, progress: Progress) -> Network:
        def build() -> bytes:
            from attrilens.images.backbones.graph import Graph

            graph = Graph(precision_on(self.device, self.precision))
            rows, columns = self.grid
            pixels = graph.pixels_input(PATCH * columns, PATCH * rows)
            tokens = graph.add("Flatten", self.add_to(graph, "pixels", progress))
            return graph.serialised("patches", [pixels], {tokens: rows * columns * self.width})

        return start_graph(lambda: kept_graph(self.key, build, progress), self.device)

    def add_to(self, graph: Graph, pixels: str, progress: Progress) -> str:
        """Add the way from uint8 `pixels` (n, height, width, 3) to tokens (n, patches, `width`)."""
        from attrilens.images.backbones.dinov2_graph import layers_of_patches

        source = CHECKPOINTS[self.sha256]
        weights = published_weights(source, progress)
        return layers_of_patches(graph, weights, pixels, self.grid, self.layers, source)


def require_preset(backbone: Backbone) -> Dinov2:
    if not isinstance(backbone, Dinov2):
        raise InputError(f"Finding objects takes a DINOv2 preset, and not {backbone.name}.")
    return backbone
