"""SigLIP's two towers as ONNX graphs, each to a vector of their common space."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto, helper

from attrilens.images.backbones.devices import Precision
from attrilens.images.backbones.graph import HEAD_WIDTH, Graph
from attrilens.images.backbones.transformer_graph import (
    Layout,
    Weights,
    encoder,
    part_of,
    patch_tokens,
    reading,
    rotation,
)
from attrilens.images.backbones.weights import Checkpoint

_LAYOUT = Layout(
    "encoder.layers.{}.",
    norms=("layer_norm1", "layer_norm2"),
    query_key_value=("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    hidden="mlp.fc1",
    outputs=("self_attn.out_proj", "mlp.fc2"),
    tanh_gelu=True,
)


def vision_graph(weights: Weights, precision: Precision, source: Checkpoint) -> bytes:
    """From uint8 ``pixels`` to vectors (n, width)."""
    own = part_of(weights, "vision_model.")
    kernel = own["embeddings.patch_embedding.weight"]
    graph, turn, width = Graph(precision), rotation(len(kernel)), len(kernel)
    offsets = own["embeddings.position_embedding.weight"] + own["embeddings.patch_embedding.bias"]
    side = round(len(offsets) ** 0.5)
    offsets = offsets.reshape(side, side, width)
    x = patch_tokens(graph, "pixels", kernel, offsets, ([0.5] * 3, [0.5] * 3), turn)
    *_, normal = encoder(graph, own, _LAYOUT, x, turn, source.spiky, bounds=source.bounds)
    x = _attention_pool(graph, own, normal, turn)
    inward = reading(own, "head.layernorm", "head.mlp.fc1", np.eye(width))
    hidden = graph.exact_linear(graph.normalise(x, width), *inward)
    hidden = graph.gelu(hidden, _LAYOUT.tanh_gelu)
    change = graph.exact_linear(hidden, own["head.mlp.fc2.weight"].T, own["head.mlp.fc2.bias"])
    size = side * kernel.shape[-1]
    return graph.serialised(
        "siglip", [graph.pixels_input(size)], {graph.add("Add", x, change): width}
    )


def text_graph(weights: Weights, precision: Precision, spiky: Sequence[int]) -> bytes:
    """From the ``ids`` (n, 64) of padded texts to vectors (n, width)."""
    own = part_of(weights, "text_model.")
    positions = own["embeddings.position_embedding.weight"]
    graph, turn = Graph(precision), rotation(width := positions.shape[1])
    x = graph.add("Gather", own["embeddings.token_embedding.weight"].astype(np.float16), "ids")
    x = graph.exact_linear(graph.add("Cast", x, to=TensorProto.FLOAT), turn, positions @ turn)
    *_, normal = encoder(graph, own, _LAYOUT, x, turn, spiky)
    last = graph.add("Gather", normal, np.array(-1, np.int64), axis=1)
    vector = graph.exact_linear(last, *reading(own, "final_layer_norm", "head", turn))
    ids = helper.make_tensor_value_info("ids", TensorProto.INT64, [graph.batch, len(positions)])
    return graph.serialised("siglip_text", [ids], {vector: width})


def _attention_pool(graph: Graph, own: Weights, normal: str, turn: np.ndarray) -> str:
    """One learned query attends to the tokens. It is constant, so it folds into the keys, and the
    values are taken of each head's mean token in place of every token.
    """
    width, heads = len(turn), len(turn) // HEAD_WIDTH
    matrices = np.split(own["head.attention.in_proj_weight"], 3)
    biases = np.split(own["head.attention.in_proj_bias"], 3)
    parts = dict(own) | {f"{n}.weight": W for n, W in zip("qkv", matrices, strict=True)}
    parts |= {f"{n}.bias": b for n, b in zip("qkv", biases, strict=True)}
    (keys, _), (values, shift) = (reading(parts, "post_layernorm", n, turn) for n in "kv")
    query = (matrices[0] @ own["head.probe"].ravel() + biases[0]) / HEAD_WIDTH**0.5
    scores = graph.add("MatMul", normal, (keys * query).reshape(width, heads, -1).sum(2))
    shares = graph.add("Transpose", graph.add("Softmax", scores, axis=1), perm=[0, 2, 1])
    means = graph.add("Transpose", graph.add("MatMul", shares, normal), perm=[1, 0, 2])
    mixed = graph.add("MatMul", means, values.reshape(width, heads, -1).transpose(1, 0, 2))
    out, bias = own["head.attention.out_proj.weight"].T, own["head.attention.out_proj.bias"]
    mixed = graph.add("Flatten", graph.add("Transpose", mixed, perm=[1, 0, 2]))
    return graph.exact_linear(mixed, out, shift @ out + bias)
