"""A transformer's published weights as an ONNX graph for pictures or texts, without torch.

Everything that is linear is folded into the matrix products: the pixel normalisation, each
LayerNorm's scale and shift, and any layer scales. What is left for a layer is its products,
attention, a GELU and two plain normalisations.

The tokens that the layers add to stay in float32, whatever the precision of the products.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto
from scipy.fft import dct

from attrilens.images.backbones.graph import Graph, Range

# Normalised, rotated tokens are nearly Gaussian. No GELU gives less than -0.17.
NORMAL_RANGE, LEAST_HIDDEN = (-4.0, 4.0), -0.17
# Clipping a GELU's rare large values costs more than their squared error says.
HEADROOM = 1.2

Weights = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Layout:
    """What a family of models calls the parts of a layer, and whether its GELU is by tanh.

    Each pair is for the attention and then for the perceptron. Not all families have `scales`.
    """

    layers: str
    norms: tuple[str, str]
    query_key_value: tuple[str, str, str]
    hidden: str
    outputs: tuple[str, str]
    tanh_gelu: bool
    scales: tuple[str, str] = ("", "")


def rotation(width: int) -> np.ndarray:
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


def patch_tokens(
    graph: Graph,
    pixels: str,
    kernel: np.ndarray,
    offsets: np.ndarray,
    scaling: tuple[Sequence[float], Sequence[float]],
    turn: np.ndarray,
) -> str:
    """A rotated token for each patch of `pixels`, which the network expects scaled by a mean and
    a deviation. `offsets` (rows, columns, width) are the positions and the bias of the `kernel`.
    """
    (rows, columns, width), kernel = offsets.shape, kernel.transpose(2, 3, 1, 0)
    kernel = kernel / np.array(scaling[1])[:, None]
    offsets = offsets.reshape(-1, width) - np.einsum("yxcd,c->d", kernel, scaling[0])
    x = graph.reshape(pixels, 0, rows, len(kernel), columns, len(kernel) * 3)
    x = graph.reshape(graph.add("Transpose", x, perm=[0, 1, 3, 2, 4]), 0, rows * columns, -1)
    x = graph.add("Cast", x, to=TensorProto.FLOAT)
    return graph.exact_linear(x, kernel.reshape(-1, len(turn)) / 255 @ turn, offsets @ turn)


def encoder(
    graph: Graph,
    weights: Weights,
    layout: Layout,
    x: str,
    turn: np.ndarray,
    spiky: Sequence[int],
    wanted: tuple[int, np.ndarray] | None = None,
    bounds: Sequence[tuple[float, float]] = (),
) -> Iterator[str]:
    """Add layer after layer to the rotated tokens `x`, and yield each one's normalised output.

    `wanted` names the last layer, and the only tokens that it need give. They still attend to all.
    `spiky` and `bounds` are a `Checkpoint`'s.
    """
    width, normal, number = len(turn), graph.normalise(x, len(turn)), 0
    while own := part_of(weights, layout.layers.format(number)):
        number += 1
        asking = normal = graph.narrow(normal)
        if wanted and number == wanted[0]:
            x, asking = (graph.add("Gather", tokens, wanted[1], axis=1) for tokens in (x, normal))
        inputs = zip((asking, normal, normal), layout.query_key_value, strict=True)
        qkv = [
            graph.linear(tokens, *reading(own, layout.norms[0], name, turn), NORMAL_RANGE)
            for tokens, name in inputs
        ]
        mixed_range, hidden_range = _ranges(*bounds[number - 1]) if bounds else (None, None)
        mixed = graph.attention(qkv[0], qkv[1], qkv[2], width)
        change = graph.linear(mixed, *_writing(own, layout, 0, turn), mixed_range)
        x = graph.add("Add", x, graph.widen(change))
        inward = reading(own, layout.norms[1], layout.hidden, turn)
        hidden = graph.linear(graph.narrow(graph.normalise(x, width)), *inward, NORMAL_RANGE)
        hidden, outward = graph.gelu(hidden, layout.tanh_gelu), _writing(own, layout, 1, turn)
        if number in spiky:
            change = graph.exact_linear(graph.widen(hidden), *outward)
        else:
            change = graph.widen(graph.linear(hidden, *outward, hidden_range))
        x = graph.add("Add", x, change)
        yield (normal := graph.normalise(x, width))


def _ranges(mixed: float, hidden: float) -> tuple[Range, Range]:
    return (-mixed, mixed), (LEAST_HIDDEN, HEADROOM * hidden)


def part_of(weights: Weights, prefix: str) -> dict[str, np.ndarray]:
    return {k.removeprefix(prefix): weights[k] for k in weights if k.startswith(prefix)}


def reading(
    layer: Weights, norm: str, name: str, turn: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The product `name` as it reads normalised, rotated tokens."""
    W, b = layer[f"{name}.weight"].T, layer[f"{name}.bias"]
    return turn.T * layer[f"{norm}.weight"] @ W, layer[f"{norm}.bias"] @ W + b


def _writing(
    layer: Weights, layout: Layout, half: int, turn: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The last product of one `half` of a layer, as it adds to rotated tokens."""
    name, scale = layout.outputs[half], layout.scales[half]
    out = layer[scale][:, None] * turn if scale else turn
    return layer[f"{name}.weight"].T @ out, layer[f"{name}.bias"] @ out
