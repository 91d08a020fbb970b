"""DINOv2 as an ONNX graph from one picture's pixels to pools of its tokens."""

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
    gelu="Gelu",
    scales=("layer_scale1.lambda1", "layer_scale2.lambda1"),
)


def describe(
    graph: Graph,
    weights: Weights,
    pixels: str,
    grid: int,
    pooling: Sequence[tuple[int, str]],
    spiky: Sequence[int],
) -> tuple[str, list[str]]:
    """Add the network. Return its pools (1, d), and each layer's normalised, rotated tokens."""
    turn = rotation(len(weights["layernorm.weight"]))
    layers = encoder(
        graph, weights, _LAYOUT, _tokens(graph, weights, pixels, grid, turn), turn, spiky
    )
    tokens = list(islice(layers, max(layer for layer, _ in pooling)))
    pools = [
        graph.add("MatMul", np.vstack([region(name, grid) for _, name in own]), tokens[layer - 1])
        for layer, own in groupby(pooling, itemgetter(0))
    ]
    # The final LayerNorm's scale and shift come after pooling, on a few rows in place of all.
    back, pooled = turn.T * weights["layernorm.weight"], graph.add("Concat", *pools, axis=1)
    return graph.add("Flatten", graph.exact_linear(pooled, back, weights["layernorm.bias"])), tokens


def _tokens(graph: Graph, weights: Weights, pixels: str, grid: int, turn: np.ndarray) -> str:
    """The class token and one token for each patch, with their positions added."""
    table, name = (
        weights["embeddings.position_embeddings"][0],
        "embeddings.patch_embeddings.projection",
    )
    side = round((len(table) - 1) ** 0.5)
    resample = cv2.resize(np.eye(side), (side, grid), interpolation=cv2.INTER_CUBIC)
    offsets = np.kron(resample, resample) @ table[1:] + weights[f"{name}.bias"]
    x = patch_tokens(
        graph, pixels, weights[f"{name}.weight"], offsets, (IMAGENET_MEAN, IMAGENET_STD), turn
    )
    first = (weights["embeddings.cls_token"] + table[0]) @ turn
    return str(graph.add("Concat", first, x, axis=1))
