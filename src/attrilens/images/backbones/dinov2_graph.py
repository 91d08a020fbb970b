"""DINOv2's published weights as an ONNX graph that describes one picture, without torch.

Everything that is linear is folded into the matrix products: the pixel normalisation, each
LayerNorm's scale and shift, and the layer scales. What is left for a layer is four products,
attention, a GELU and two plain normalisations.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from onnx import TensorProto, helper, numpy_helper
from scipy.fft import dct

from attrilens.images.backbones.base import IMAGENET_MEAN, IMAGENET_STD

HEAD_WIDTH = 64
EPSILON = 1e-6
CENTRE_SPREAD = 0.15
CONTRIB = "com.microsoft"
# Without VNNI, x86 adds two u8 x s8 products in 16 bits: 2 x 255 x 64 is the most that fits.
WEIGHT_STEPS = 64


class _Graph:
    """Nodes and constants, named as they are added."""

    def __init__(self, quantised: bool) -> None:
        self.quantised = quantised
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def _name(self, value: str | np.ndarray) -> str:
        if isinstance(value, str):
            return value
        array = value.astype(np.float32) if value.dtype == np.float64 else value
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def add(self, op: str, *inputs: str | np.ndarray, outputs: int = 1, **attributes: Any) -> Any:
        """Add a node, and return its output's name, or a list of several."""
        names = [f"{op}{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op, list(map(self._name, inputs)), names, **attributes))
        return names[0] if outputs == 1 else names

    def exact_linear(self, x: str, W: np.ndarray, b: np.ndarray) -> str:
        return str(self.add("Add", self.add("MatMul", x, W), b))

    def linear(self, x: str, W: np.ndarray, b: np.ndarray) -> str:
        """``x @ W + b``, in integers if the graph is quantised."""
        if not self.quantised:
            return self.exact_linear(x, W, b)
        scale = np.maximum(np.abs(W).max(axis=0), 1e-30) / WEIGHT_STEPS
        steps = np.rint(W / scale).astype(np.int8)
        return str(self.add("DynamicQuantizeMatMul", x, steps, scale, "", b, domain=CONTRIB))

    def normalise(self, x: str, width: int) -> str:
        return str(self.add("LayerNormalization", x, np.ones(width), epsilon=EPSILON))


def build_graph(
    weights: Mapping[str, np.ndarray],
    grid: int,
    pooling: Sequence[Sequence[Any]],
    precision: str,
    spiky: Sequence[int] = (),
) -> bytes:
    """Serialise a graph from uint8 ``pixels``, `grid` patches a side, to features (1, d).

    The graph takes one picture, because its integer products scale their input by its range: in
    a batch, a picture's features would depend on its neighbours.
    """
    width, _, _, patch = weights["embeddings.patch_embeddings.projection.weight"].shape
    size = grid * patch
    graph, turn = _Graph(precision == "int8"), _rotation(width)
    x = _tokens(graph, weights, grid, turn)
    normal, pools = graph.normalise(x, width), []
    for layer in range(1, max(depth for depth, _ in pooling) + 1):
        prefix = f"encoder.layer.{layer - 1}."
        own = {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}
        x = graph.add("Add", x, _attention(graph, own, normal, turn))
        hidden = graph.linear(graph.normalise(x, width), *_reading(own, "norm2", "mlp.fc1", turn))
        hidden = graph.add("Gelu", hidden, domain=CONTRIB)
        linear = graph.exact_linear if layer in spiky else graph.linear
        x = graph.add("Add", x, linear(hidden, *_writing(own, "layer_scale2", "mlp.fc2", turn)))
        normal = graph.normalise(x, width)
        if regions := [_region(name, grid) for depth, name in pooling if depth == layer]:
            pools.append(graph.add("MatMul", np.vstack(regions), normal))
    # The final LayerNorm's scale and shift come after pooling, on a few rows in place of all.
    back = turn.T * weights["layernorm.weight"]
    pooled = graph.exact_linear(
        graph.add("Concat", *pools, axis=1), back, weights["layernorm.bias"]
    )
    features = graph.add("Flatten", pooled)
    n_pools = len(np.vstack([_region(name, grid) for _, name in pooling]))
    body = helper.make_graph(
        graph.nodes,
        "dinov2",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, [1, size, size, 3])],
        [helper.make_tensor_value_info(features, TensorProto.FLOAT, [1, width * n_pools])],
        graph.constants,
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid(CONTRIB, 1)]
    return bytes(helper.make_model(body, opset_imports=opsets, ir_version=9).SerializeToString())


def _rotation(width: int) -> np.ndarray:
    """An orthogonal matrix that spreads each channel over all, and commutes with LayerNorm.

    A few of a transformer's channels are far larger than the rest, and would take all of an
    integer's range. The tokens are kept rotated, which changes no exact result. Flipping the
    signs of all frequencies but the constant one leaves a token's mean and variance as they are.
    """
    # The legacy generator's stream is frozen, so that every NumPy builds the same graph.
    signs = np.random.RandomState(0).choice([-1.0, 1.0], width)
    signs[0] = 1
    basis = dct(np.eye(width), norm="ortho")
    return np.asarray(basis * signs @ basis.T)


def _tokens(graph: _Graph, weights: Mapping[str, np.ndarray], grid: int, turn: np.ndarray) -> str:
    """The class token and one token for each patch, with their positions added."""
    kernel = weights["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
    kernel = kernel / np.array(IMAGENET_STD)[:, None]
    shift = np.einsum("yxcd,c->d", kernel, IMAGENET_MEAN)
    table = weights["embeddings.position_embeddings"][0]
    side = round((len(table) - 1) ** 0.5)
    resample = cv2.resize(np.eye(side), (side, grid), interpolation=cv2.INTER_CUBIC)
    positions = np.kron(resample, resample) @ table[1:]
    positions += weights["embeddings.patch_embeddings.projection.bias"] - shift

    x = graph.add(
        "Reshape", "pixels", np.array([grid, len(kernel), grid, len(kernel) * 3], np.int64)
    )
    x = graph.add("Transpose", x, perm=[0, 2, 1, 3])
    x = graph.add("Reshape", x, np.array([1, grid * grid, -1], np.int64))
    x = graph.add("Cast", x, to=TensorProto.FLOAT)
    x = graph.exact_linear(x, kernel.reshape(-1, len(turn)) / 255 @ turn, positions @ turn)
    first = (weights["embeddings.cls_token"] + table[0]) @ turn
    return str(graph.add("Concat", first, x, axis=1))


def _reading(
    layer: Mapping[str, np.ndarray], norm: str, name: str, turn: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The product `name` as it reads normalised, rotated tokens."""
    W, b = layer[f"{name}.weight"].T, layer[f"{name}.bias"]
    return turn.T * layer[f"{norm}.weight"] @ W, layer[f"{norm}.bias"] @ W + b


def _writing(
    layer: Mapping[str, np.ndarray], scale: str, name: str, turn: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The product `name` as it adds to rotated tokens."""
    out = layer[f"{scale}.lambda1"][:, None] * turn
    return layer[f"{name}.weight"].T @ out, layer[f"{name}.bias"] @ out


def _attention(graph: _Graph, layer: Mapping[str, np.ndarray], x: str, turn: np.ndarray) -> str:
    qkv = [
        graph.linear(x, *_reading(layer, "norm1", f"attention.attention.{name}", turn))
        for name in ("query", "key", "value")
    ]
    heads = len(turn) // HEAD_WIDTH
    mixed = graph.add("MultiHeadAttention", *qkv, num_heads=heads, domain=CONTRIB)
    return graph.linear(mixed, *_writing(layer, "layer_scale1", "attention.output.dense", turn))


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
