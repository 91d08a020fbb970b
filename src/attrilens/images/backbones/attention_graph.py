"""Packed tokens and attention heads as parts of an ONNX graph. `core.attention` explains them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from attrilens.core.attention import packing
from attrilens.images.backbones.graph import Graph


class Rounded(NamedTuple):
    """Whole numbers: `bits` (n, patches, layers, channels), `sizes` (n, patches, layers, 1) and
    `mean` (n, 1, layers, channels).
    """

    bits: str
    sizes: str
    mean: str


def rounded_tokens(graph: Graph, layers: Sequence[str]) -> Rounded:
    """What is kept of the tokens of a network's `layers`, which start with a class token."""
    parts = (graph.part(layers[n - 1], 2, 0, packing.CHANNELS_EACH) for n in packing.LAYERS)
    tokens = graph.part(graph.add("Concat", *parts, axis=2), 1, 1)
    tokens = graph.reshape(tokens, 0, packing.PATCHES, len(packing.LAYERS), -1)
    mean = graph.total(tokens, 1, "ReduceMean", keep=True)
    rest = graph.add("Sub", tokens, mean)
    sizes = graph.total(graph.add("Abs", rest), 3, "ReduceMean", keep=True)
    return Rounded(
        bits=graph.add("Relu", graph.add("Sign", rest)),
        sizes=_as_byte(graph, sizes, packing.SIZE_STEPS, 0),
        mean=_as_byte(graph, mean, packing.MEAN_STEPS, packing.MEAN_ZERO),
    )


def packed(graph: Graph, tokens: Rounded) -> str:
    """The bytes (n, `packing.PACKED_BYTES`), as floats."""
    signs = graph.add("MatMul", graph.reshape(tokens.bits, 0, -1, 8), 2.0 ** np.arange(7, -1, -1))
    parts = (graph.add("Flatten", part) for part in (signs, tokens.sizes, tokens.mean))
    return str(graph.add("Concat", *parts, axis=1))


def unpacked(graph: Graph, tokens: Rounded) -> str:
    """What `packing.unpack` gives, as (n, patches, channels)."""
    half_signs = graph.add("Sub", tokens.bits, np.array(0.5))
    sizes = graph.add("Mul", tokens.sizes, np.array(2 / packing.SIZE_STEPS))
    mean = graph.add("Sub", tokens.mean, np.array(packing.MEAN_ZERO, float))
    mean = graph.add("Mul", mean, np.array(packing.MEAN_SHARE / packing.MEAN_STEPS))
    whole = graph.add("Add", graph.add("Mul", half_signs, sizes), mean)
    return graph.reshape(whole, 0, packing.PATCHES, -1)


def mean_of_heads(graph: Graph, tokens: str, heads: Mapping[str, np.ndarray]) -> str:
    """The log-odds (n, t) of tokens (n, p, d), given the stacked arrays of some `heads`."""
    shape = heads["position"].shape[1], heads["inward"].shape[1]
    tokens = graph.reshape(tokens, 0, 1, *shape)  # The heads are along axis 1.
    hidden = graph.add("Relu", graph.exact_linear(tokens, heads["inward"], heads["position"]))
    shares = graph.add("Softmax", graph.add("MatMul", hidden, heads["keys"]), axis=2)
    attended = graph.add("Mul", shares, graph.add("MatMul", hidden, heads["values"]))
    overall = graph.total(graph.add("MatMul", hidden, heads["overall"]), 2, "ReduceMean")
    each = graph.add("Sum", graph.total(attended, 2), overall, heads["bias"])
    return graph.total(each, 1, "ReduceMean")


def _as_byte(graph: Graph, x: str, steps: int, zero: int) -> str:
    x = graph.add("Add", graph.add("Mul", x, np.array(steps, float)), np.array(zero, float))
    return str(graph.add("Clip", graph.add("Round", x), np.array(0.0), np.array(255.0)))
