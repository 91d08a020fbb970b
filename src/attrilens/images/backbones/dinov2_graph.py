"""DINOv2 as an ONNX graph from pictures' pixels to pools of their tokens."""

from collections.abc import Sequence
from itertools import groupby, islice
from operator import itemgetter

import cv2
import numpy as np

from attrilens.images.backbones.base import IMAGENET_MEAN, IMAGENET_STD
from attrilens.images.backbones.graph import Graph
from attrilens.images.backbones.regions import region
from attrilens.images.backbones.transformer_graph import (
    Layout,
    Weights,
    encoder,
    patch_tokens,
    rotation,
)
from attrilens.images.backbones.weights import Checkpoint

_LAYOUT = Layout(
    "encoder.layer.{}.",
    norms=("norm1", "norm2"),
    query_key_value=(
        "attention.attention.query",
        "attention.attention.key",
        "attention.attention.value",
    ),
    hidden="mlp.fc1",
    outputs=("attention.output.dense", "mlp.fc2"),
    tanh_gelu=False,
    scales=("layer_scale1.lambda1", "layer_scale2.lambda1"),
)


def describe(
    graph: Graph,
    weights: Weights,
    pixels: str,
    grid: int,
    pooling: Sequence[tuple[int, str]],
    source: Checkpoint,
    every_token: bool,
) -> tuple[str, list[str]]:
    """Add the network. Return its pools (n, d), and each layer's normalised, rotated tokens.

    Without `every_token`, a last layer that is pooled over its core gives no other patches.
    """
    turn, last = rotation(len(weights["layernorm.weight"])), max(layer for layer, _ in pooling)
    used, wanted = np.any([region(name, grid) != 0 for n, name in pooling if n == last], 0), None
    if (last, "core") in pooling and not every_token:
        wanted = last, np.flatnonzero(used)
    first = _tokens(graph, weights, pixels, (grid, grid), turn)
    layers = encoder(graph, weights, _LAYOUT, first, turn, source.spiky, wanted, source.bounds)
    tokens, pools = list(islice(layers, last)), []
    for layer, own in groupby(pooling, itemgetter(0)):
        shares = np.vstack([region(name, grid) for _, name in own])
        shares = shares[:, used] if wanted and layer == last else shares
        pools.append(graph.add("MatMul", shares, tokens[layer - 1]))
    # The final LayerNorm's scale and shift come after pooling, on a few rows in place of all.
    back, pooled = turn.T * weights["layernorm.weight"], graph.add("Concat", *pools, axis=1)
    return graph.add("Flatten", graph.exact_linear(pooled, back, weights["layernorm.bias"])), tokens


def layers_of_patches(
    graph: Graph,
    weights: Weights,
    pixels: str,
    grid: tuple[int, int],
    layers: Sequence[int],
    source: Checkpoint,
) -> str:
    """Add the network as far as some `layers`, for a `grid` of rows and columns. Return their
    normalised, rotated tokens (n, patches, channels), side by side and without the class token.
    """
    turn = rotation(source.width)
    first = _tokens(graph, weights, pixels, grid, turn)
    every = encoder(graph, weights, _LAYOUT, first, turn, source.spiky, None, source.bounds)
    tokens = list(islice(every, max(layers)))
    return graph.part(graph.add("Concat", *(tokens[layer - 1] for layer in layers), axis=2), 1, 1)


def _tokens(
    graph: Graph, weights: Weights, pixels: str, grid: tuple[int, int], turn: np.ndarray
) -> str:
    """The class token and one token for each patch, with their positions added."""
    table, name = (
        weights["embeddings.position_embeddings"][0],
        "embeddings.patch_embeddings.projection",
    )
    side = round((len(table) - 1) ** 0.5)
    down, across = (
        cv2.resize(np.eye(side), (side, count), interpolation=cv2.INTER_CUBIC) for count in grid
    )
    offsets = np.kron(down, across) @ table[1:] + weights[f"{name}.bias"]
    offsets = offsets.reshape(*grid, -1)
    x = patch_tokens(
        graph, pixels, weights[f"{name}.weight"], offsets, (IMAGENET_MEAN, IMAGENET_STD), turn
    )
    first = (weights["embeddings.cls_token"] + table[0]) @ turn
    zero_for_each_picture = graph.add("Mul", graph.part(x, 1, 0, 1), np.zeros(1))
    return str(graph.add("Concat", graph.add("Add", zero_for_each_picture, first), x, axis=1))
