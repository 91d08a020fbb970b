"""An ONNX graph, built a node at a time."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

EPSILON = 1e-6
CONTRIB = "com.microsoft"
# Without VNNI, x86 adds two u8 x s8 products in 16 bits: 2 x 255 x 64 is the most that fits.
WEIGHT_STEPS = 64


class Graph:
    """Nodes and constants, named as they are added. Equal constants are kept once."""

    def __init__(self, quantised: bool) -> None:
        self.quantised = quantised
        self.nodes: list[Any] = []
        self.named_outputs: list[Any] = []
        self.constants: dict[object, Any] = {}

    def _name(self, value: str | np.ndarray) -> str:
        if isinstance(value, str):
            return value
        array = value.astype(np.float32) if value.dtype.kind == "f" else value
        content = array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest()
        if content not in self.constants:
            self.constants[content] = numpy_helper.from_array(array, f"c{len(self.constants)}")
        return str(self.constants[content].name)

    def add(self, op: str, *inputs: str | np.ndarray, outputs: int = 1, **attributes: Any) -> Any:
        """Add a node, and return its output's name, or a list of several."""
        names = [f"{op}{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op, list(map(self._name, inputs)), names, **attributes))
        return names[0] if outputs == 1 else names

    def reshape(self, x: str, *shape: int) -> str:
        return str(self.add("Reshape", x, np.array(shape, np.int64)))

    def part(self, x: str, axis: int, start: int, stop: int = 2**31, step: int = 1) -> str:
        """``x[start:stop:step]`` along one axis."""
        return str(self.add("Slice", x, *np.array([[start], [stop], [axis], [step]], np.int64)))

    def total(self, x: str, axis: int, op: str = "ReduceSum", keep: bool = False) -> str:
        return str(self.add(op, x, np.array([axis], np.int64), keepdims=int(keep)))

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

    def output(self, x: str | np.ndarray, name: str, kind: int, shape: list[int | None]) -> None:
        """Make `x` an output, under a name of its own."""
        self.nodes.append(helper.make_node("Identity", [self._name(x)], [name]))
        self.named_outputs.append(helper.make_tensor_value_info(name, kind, shape))

    def serialised(self, name: str, inputs: list[Any], outputs: Mapping[str, list[int]]) -> bytes:
        """The whole graph, given its `inputs` and the shape of each further float output."""
        ends = [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in outputs.items()]
        ends += self.named_outputs
        body = helper.make_graph(self.nodes, name, inputs, ends, list(self.constants.values()))
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid(CONTRIB, 1)]
        return bytes(
            helper.make_model(body, opset_imports=opsets, ir_version=9).SerializeToString()
        )


def pixels_input(size: int) -> Any:
    return helper.make_tensor_value_info("pixels", TensorProto.UINT8, [1, size, size, 3])
