"""One of our own float graphs as a PyTorch function, so that each network is written once."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.nn import functional

from attrilens.images.backbones.graph import HEAD_WIDTH

_TYPES = {onnx.TensorProto.FLOAT: torch.float32, onnx.TensorProto.FLOAT16: torch.float16}


def torch_function(model: onnx.ModelProto, device: torch.device) -> Callable[[Tensor], Tensor]:
    """From the graph's input to its output, both on `device`. It copies nothing from the host."""
    graph, constants = model.graph, dict[str, Any]()
    indices = {node.input[1] for node in graph.node if node.op_type == "Gather"}
    for constant in graph.initializer:
        array = onnx.numpy_helper.to_array(constant)
        is_setting = array.dtype.kind == "i" and constant.name not in indices  # A shape, or axes.
        constants[constant.name] = array.tolist() if is_setting else torch.tensor(array).to(device)
    last_use = {name: step for step, node in enumerate(graph.node) for name in node.input}

    def run(x: Tensor) -> Tensor:
        values = constants | {graph.input[0].name: x}
        for step, node in enumerate(graph.node):
            attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
            inputs = [values[name] for name in node.input]
            values[node.output[0]] = _OPERATORS[node.op_type](*inputs, **attributes)
            for name in set(node.input):
                if last_use[name] == step:
                    del values[name]
        return values[graph.output[0].name]

    return run


def _attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    q, k, v = (x.unflatten(2, (-1, HEAD_WIDTH)).transpose(1, 2) for x in (query, key, value))
    return functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)


def _reshape(x: Tensor, shape: Sequence[int]) -> Tensor:
    """A length of 0 keeps that of `x`."""
    return x.reshape([length or x.shape[axis] for axis, length in enumerate(shape)])


def _slice(x: Tensor, *settings: Sequence[int]) -> Tensor:
    (start,), (stop,), (axis,), (step,) = settings
    if step < 0:  # PyTorch's slices go forward only.
        x, start, stop, step = x.flip(axis), -1 - start, -1 - stop, -step
    return x[(*[slice(None)] * axis, slice(start, stop, step))]


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Abs": torch.abs,
    "Add": torch.add,
    "Cast": lambda x, to: x.to(_TYPES[to]),
    "Clip": torch.clamp,
    "Concat": lambda *xs, axis: torch.cat(xs, axis),
    "Div": torch.div,
    "Flatten": lambda x: x.flatten(1),
    "Gather": lambda x, indices, axis: x.index_select(axis, indices),
    "Gelu": lambda x, approximate: functional.gelu(x, approximate=approximate.decode()),
    "LayerNormalization": lambda x, w, epsilon: functional.layer_norm(x, w.shape, w, eps=epsilon),
    "Linear": lambda x, W, b: functional.linear(x, W.T, b),
    "MatMul": torch.matmul,
    "Mean": lambda *xs: reduce(torch.add, xs) / len(xs),
    "Mul": torch.mul,
    "MultiHeadAttention": _attention,
    "ReduceMean": lambda x, axes, keepdims: x.mean(axes, bool(keepdims)),
    "ReduceSum": lambda x, axes, keepdims: x.sum(axes, bool(keepdims)),
    "Relu": torch.relu,
    "Reshape": _reshape,
    "Round": torch.round,
    "Sign": torch.sign,
    "Slice": _slice,
    "Softmax": lambda x, axis: x.softmax(axis),
    "Sqrt": torch.sqrt,
    "Sub": torch.sub,
    "Sum": lambda *xs: reduce(torch.add, xs),
    "Transpose": lambda x, perm: x.permute(perm),
}
