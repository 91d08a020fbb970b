"""DINOv2 as an ONNX graph from one picture's pixels to pools of its tokens."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import cv2
import numpy as np

from attrilens.images.backbones.base import IMAGENET_MEAN, IMAGENET_STD
from attrilens.images.backbones.transformer_graph import (
    Graph,
    Layout,
    Weights,
    encoder,
    patch_tokens,
    pixels_input,
    rotation,
)

CENTRE_SPREAD = 0.15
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


def build_graph(
    weights: Weights,
    grid: int,
    pooling: Sequence[Sequence[Any]],
    precision: str,
    spiky: Sequence[int] = (),
) -> bytes:
    """Serialise a graph from uint8 ``pixels``, `grid` patches a side, to features (1, d)."""
    width, _, _, patch = weights["embeddings.patch_embeddings.projection.weight"].shape
    graph, turn, pools = Graph(precision == "int8"), rotation(width), []
    layers = encoder(graph, weights, _LAYOUT, _tokens(graph, weights, grid, turn), turn, spiky)
    for layer, normal in enumerate(islice(layers, max(depth for depth, _ in pooling)), 1):
        if regions := [_region(name, grid) for depth, name in pooling if depth == layer]:
            pools.append(graph.add("MatMul", np.vstack(regions), normal))
    # The final LayerNorm's scale and shift come after pooling, on a few rows in place of all.
    back, pooled = turn.T * weights["layernorm.weight"], graph.add("Concat", *pools, axis=1)
    features = graph.add("Flatten", graph.exact_linear(pooled, back, weights["layernorm.bias"]))
    n_pools = len(np.vstack([_region(name, grid) for _, name in pooling]))
    return graph.serialised(
        "dinov2", [pixels_input(grid * patch)], {features: [1, width * n_pools]}
    )


def _tokens(graph: Graph, weights: Weights, grid: int, turn: np.ndarray) -> str:
    """The class token and one token for each patch, with their positions added."""
    table, name = (
        weights["embeddings.position_embeddings"][0],
        "embeddings.patch_embeddings.projection",
    )
    side = round((len(table) - 1) ** 0.5)
    resample = cv2.resize(np.eye(side), (side, grid), interpolation=cv2.INTER_CUBIC)
    offsets = np.kron(resample, resample) @ table[1:] + weights[f"{name}.bias"]
    x = patch_tokens(graph, weights[f"{name}.weight"], offsets, (IMAGENET_MEAN, IMAGENET_STD), turn)
    first = (weights["embeddings.cls_token"] + table[0]) @ turn
    return str(graph.add("Concat", first, x, axis=1))


def _region(name: str, grid: int) -> np.ndarray:
    """The weight of each token in a pool.

    ``class`` is the class token, ``mean`` weighs the patches alike, ``centre`` by a bell curve,
    and ``vertical`` by their height, so that it tells what lies below from what lies above.
    ``patches`` is a pool for each patch alone.
    """
    if name == "patches":
        return np.eye(1 + grid * grid)[1:]
    if name == "class":
        return np.eye(1, 1 + grid * grid)[0]
    offsets = (np.arange(grid) + 0.5) / grid - 0.5
    flat, bell = np.full(grid, 1 / grid), np.exp(-0.5 * (offsets / CENTRE_SPREAD) ** 2)
    bell /= bell.sum()
    down, across = {
        "mean": (flat, flat),
        "centre": (bell, bell),
        "vertical": (offsets / grid, flat),
    }[name]
    return np.r_[0, np.outer(down, across).ravel()]
