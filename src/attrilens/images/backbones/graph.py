"""An ONNX graph, built a node at a time.

In ``int8`` a graph uses ONNX Runtime's own operators and takes one picture, because its products
scale their input by its range: in a batch, a picture's features would depend on its neighbours. In
any other precision it takes a batch, and needs standard operators alone. ``static_int8`` scales by
fixed ranges.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, inliner, numpy_helper, parser

from attrilens.images.backbones.devices import Precision

EPSILON = 1e-6
HEAD_WIDTH = 64
CONTRIB, OWN = "com.microsoft", "attrilens"
# Without VNNI, x86 adds two u8 x s8 products in 16 bits: 2 x 255 x 64 is the most that fits.
WEIGHT_STEPS = 64
Range = tuple[float, float]
# Steps that a GPU has one kernel for. A float16 graph defines them, so any runtime can inline them.
_FUNCTIONS = {
    "Linear": """(x, W, b) => (y) {
        product = MatMul(x, W)
        y = Add(product, b)
    }""",
    "MultiHeadAttention": f"""(query, key, value) => (y) {{
        apart = Constant<value_ints = [0, 0, -1, {HEAD_WIDTH}]>()
        together = Constant<value_ints = [0, 0, -1]>()
        q = Reshape(query, apart)
        k = Reshape(key, apart)
        v = Reshape(value, apart)
        queries = Transpose<perm = [0, 2, 1, 3]>(q)
        keys = Transpose<perm = [0, 2, 3, 1]>(k)
        values = Transpose<perm = [0, 2, 1, 3]>(v)
        scale = Constant<value_float = {HEAD_WIDTH**-0.5}>()
        factor = CastLike(scale, query)
        scaled = Mul(queries, factor)
        scores = MatMul(scaled, keys)
        shares = Softmax<axis = -1>(scores)
        mixed = MatMul(shares, values)
        heads = Transpose<perm = [0, 2, 1, 3]>(mixed)
        y = Reshape(heads, together)
    }}""",
}


class Graph:
    """Nodes and constants, named as they are added. Equal constants are kept once."""

    def __init__(self, precision: Precision) -> None:
        self.precision, self.dynamic = precision, precision == "int8"
        self.batch: int | str = 1 if self.dynamic else "batch"
        self.nodes: list[Any] = []
        self.named_outputs: list[Any] = []
        self.constants: dict[object, Any] = {}

    def _name(self, value: str | np.ndarray) -> str:
        if isinstance(value, str):
            return value
        array = value.astype(np.float32) if value.dtype.kind == "f" else value
        return self._constant(array)

    def _constant(self, array: np.ndarray) -> str:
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

    def exact_linear(self, x: str, W: str | np.ndarray, b: np.ndarray) -> str:
        return str(self.add("Add", self.add("MatMul", x, W), b))

    def linear(self, x: str, W: np.ndarray, b: np.ndarray, within: Range | None) -> str:
        """``x @ W + b`` in the graph's precision. It takes and gives `narrow` values.

        ``static_int8`` clips `x` to lie `within` a range, and without one stays in float32.
        """
        if self.precision == "float16":
            halves = (self._constant(array.astype(np.float16)) for array in (W, b))
            return str(self.add("Linear", x, *halves, domain=OWN))
        if self.precision == "float32" or not (self.dynamic or within):
            return self.exact_linear(x, W, b)
        scale = np.maximum(np.abs(W).max(axis=0), 1e-30) / WEIGHT_STEPS
        steps = np.rint(W / scale).astype(np.int8)
        if self.dynamic or within is None:
            return str(self.add("DynamicQuantizeMatMul", x, steps, scale, "", b, domain=CONTRIB))
        step = (within[1] - within[0]) / 255
        grid = np.array(step), np.array(round(-within[0] / step), np.uint8)
        x = self.add("DequantizeLinear", self.add("QuantizeLinear", x, *grid), *grid)
        return self.exact_linear(x, self.add("DequantizeLinear", steps, scale, axis=1), b)

    def narrow(self, x: str) -> str:
        """Float32 values as `linear` takes them."""
        return self.add("Cast", x, to=TensorProto.FLOAT16) if self.precision == "float16" else x

    def widen(self, x: str) -> str:
        """The inverse of `narrow`."""
        return self.add("Cast", x, to=TensorProto.FLOAT) if self.precision == "float16" else x

    def attention(self, query: str, key: str, value: str, width: int) -> str:
        """Attention between tokens (n, t, `width`), in heads of `HEAD_WIDTH`."""
        how: Any = {"domain": OWN}
        if self.dynamic:
            how = {"domain": CONTRIB, "num_heads": width // HEAD_WIDTH}
        return str(self.add("MultiHeadAttention", query, key, value, **how))

    def gelu(self, x: str, by_tanh: bool) -> str:
        if self.dynamic:
            return str(self.add("FastGelu" if by_tanh else "Gelu", x, domain=CONTRIB))
        return str(self.add("Gelu", x, approximate="tanh" if by_tanh else "none"))

    def normalise(self, x: str, width: int) -> str:
        return str(self.add("LayerNormalization", x, np.ones(width), epsilon=EPSILON))

    def output(self, x: str | np.ndarray, name: str, kind: int, shape: list[int | None]) -> None:
        """Make `x` an output, under a name of its own."""
        self.nodes.append(helper.make_node("Identity", [self._name(x)], [name]))
        self.named_outputs.append(helper.make_tensor_value_info(name, kind, shape))

    def serialised(self, name: str, inputs: list[Any], outputs: Mapping[str, int | None]) -> bytes:
        """The whole graph, given its `inputs` and the width of each further float output."""
        ends = [
            helper.make_tensor_value_info(output, TensorProto.FLOAT, [self.batch, width])
            for output, width in outputs.items()
        ]
        ends += self.named_outputs
        body = helper.make_graph(self.nodes, name, inputs, ends, list(self.constants.values()))
        versions, functions = {"": 18, CONTRIB: 1}, []
        if not self.dynamic:
            versions, head = {"": 20, OWN: 1}, f'<domain: "{OWN}", opset_import: ["": 20]>'
            functions = [parser.parse_function(f"{head} {n} {f}") for n, f in _FUNCTIONS.items()]
        opsets = [helper.make_opsetid(*version) for version in versions.items()]
        model = helper.make_model(body, opset_imports=opsets, functions=functions, ir_version=9)
        if self.precision in ("float32", "static_int8"):  # OpenVINO reads no functions.
            model = inliner.inline_local_functions(model)
        return bytes(model.SerializeToString())

    def pixels_input(self, width: int, height: int | None = None) -> Any:
        shape = [self.batch, height or width, width, 3]
        return helper.make_tensor_value_info("pixels", TensorProto.UINT8, shape)
