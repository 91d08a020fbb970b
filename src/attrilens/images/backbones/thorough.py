"""A preset at 224 px, with a second view and attention heads over its patches."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import numpy as np

from attrilens.core.attention.head import unstacked
from attrilens.core.feature_layout import FeatureLayout, size_of
from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone
from attrilens.images.backbones.dinov2 import PATCH, Dinov2
from attrilens.images.backbones.weights import published_weights

if TYPE_CHECKING:
    from attrilens.images.backbones.graph import Graph

View = Literal["plain", "mirror", "diagonal"]
SIZE, LAYERS = 224, (6, 9, 12)


class Thorough(Dinov2, tag="thorough", frozen=True, kw_only=True):
    """Its features are the means over the `views`, and end with the log-odds of its heads.

    The heads read the tokens of some `layers`, and their weights are the `arrays` of
    `core.attention.head.AttentionHead`, stacked. Without `outputs` it has no head yet, and its
    features end with those tokens, if it has `layers`.
    """

    views: Annotated[tuple[View, ...], msgspec.Meta(min_length=1, max_length=3)]
    layers: Annotated[tuple[int, ...], msgspec.Meta(max_length=12)]
    outputs: Annotated[int, msgspec.Meta(ge=0)]

    @classmethod
    def of(cls, preset: Backbone) -> Thorough:
        """The form of a preset that gives its tokens, to train a head on."""
        if not isinstance(preset, Dinov2):
            raise InputError(f"Thorough training takes a DINOv2 preset, and not {preset.name}.")
        if not isinstance(preset, Thorough):
            fields: Any = msgspec.structs.asdict(preset)
            fields["name"] = f"{preset.name.removesuffix('-224')}, thorough"
            preset = cls(**fields, views=("plain",), layers=(), outputs=0)
        return preset.changed(size=SIZE, views=("plain",), layers=LAYERS, outputs=0, arrays={})

    def changed(self, **fields: Any) -> Thorough:
        """The same with other fields, and the width that follows from them."""
        fields = msgspec.structs.asdict(self) | fields
        layout = self._layout(fields["size"], fields["layers"], fields["outputs"])
        fields["width"] = layout.width
        return Thorough(**fields)

    @property
    def token_shape(self) -> tuple[int, int]:
        return (self.size // PATCH) ** 2, len(self.layers) * self.checkpoint.width

    @property
    def layout(self) -> FeatureLayout:
        return self._layout(self.size, self.layers, self.outputs)

    def _layout(self, size: int, layers: tuple[int, ...], outputs: int) -> FeatureLayout:
        tokens = 0 if outputs else (size // PATCH) ** 2 * len(layers) * self.checkpoint.width
        colour = size_of(super().layout.colour)
        return FeatureLayout.of(self.pooled_width, colour=colour, tokens=tokens, probe=outputs)

    def add_to(self, graph: Graph, pixels: str, progress: Progress) -> str:
        from attrilens.images.backbones.attention_graph import mean_of_heads

        weights, each = published_weights(self.checkpoint, progress), []
        for view in self.views:
            blocks, layers = self._describe(graph, weights, _seen(graph, pixels, view), True)
            if self.layers:
                tokens = graph.add("Concat", *(layers[layer - 1] for layer in self.layers), axis=2)
                tokens = graph.part(tokens, 1, 1)
                if self.outputs:
                    blocks.append(mean_of_heads(graph, tokens, self.arrays))
                else:
                    blocks.append(graph.add("Flatten", tokens))
            each.append(graph.add("Concat", *blocks, axis=1))
        return str(graph.add("Mean", *each))

    def evidence(self, crop: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """With the part of the heads, as their mean over the views."""
        tokeniser, maps = self.changed(views=("plain",), outputs=0, arrays={}), []
        heads = unstacked(self.arrays)
        of_heads = gradient[self.layout.probe]
        for view in self.views:
            features = tokeniser.features_again(seen(crop[None], view)[0])
            patches = features[tokeniser.layout.tokens].reshape(1, *self.token_shape)
            attended = np.mean([head.evidence(patches)[0] @ of_heads for head in heads], axis=0)
            # Each view is its own inverse.
            maps.append(seen(attended.reshape(1, *[self.size // PATCH] * 2, -1), view)[0])
        return np.asarray(super().evidence(crop, gradient) + np.mean(maps, axis=0))


def seen(crops: np.ndarray, view: View) -> np.ndarray:
    """Crops (n, side, side, 3) in one view."""
    views = {"plain": crops, "mirror": crops[:, :, ::-1], "diagonal": crops.swapaxes(1, 2)}
    return np.ascontiguousarray(views[view])


def _seen(graph: Graph, pixels: str, view: View) -> str:
    if view == "mirror":
        return graph.part(pixels, 2, -1, -(2**31), -1)
    return graph.add("Transpose", pixels, perm=[0, 2, 1, 3]) if view == "diagonal" else pixels
