"""A graph's values with NumPy's operators, and loops over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count, zip_longest
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper

from attrilens.images.backbones.devices import Precision
from attrilens.images.backbones.graph import Graph

type Operand = Tensor | ArrayLike
type Shape = Sequence[int | str | None]


class Program(Graph):
    """A graph whose steps may depend on its input's size and content."""

    def __init__(self, precision: Precision) -> None:
        super().__init__(precision)
        self._numbers = count()

    def add(self, op: str, *inputs: str | np.ndarray, outputs: int = 1, **attributes: Any) -> Any:
        """As `Graph.add`, with names that stay unique when nodes move into a loop's body."""
        super().add(op, *inputs, outputs=outputs, **attributes)
        names = self.nodes[-1].output[:] = [f"{op}{next(self._numbers)}_" for _ in range(outputs)]
        return names[0] if outputs == 1 else names

    def tensor(self, value: Operand | str, dtype: DTypeLike) -> Tensor:
        """A constant, or the value with a name. A tensor stays as it is."""
        if isinstance(value, Tensor):
            return value
        name = value if isinstance(value, str) else self._constant(np.asarray(value, dtype))
        return Tensor(self, name, np.dtype(dtype))

    def repeat(
        self,
        step: Callable[..., Sequence[Tensor]],
        state: Sequence[Row],
        until: Tensor | Callable[..., Tensor],
    ) -> list[Tensor]:
        """Replace the `state` by ``step(number, *state)``: so many times, or `until` a function of
        the state is true. Each part of the state may change its number of rows.
        """
        first = [each.values for each in state]
        times = until.name if isinstance(until, Tensor) else ""
        starts = "" if isinstance(until, Tensor) else (~until(*first)).name
        first_node = len(self.nodes)
        number, going = self._state(np.int64), self._state(bool)
        before = [self._state(each.dtype) for each in first]
        after = step(number, *before)
        goes_on = going if isinstance(until, Tensor) else ~until(*after)

        shapes: list[Shape] = [[], *([None, *each.shape] for each in state)]
        inputs = [number.declared([]), *map(Tensor.declared, [going, *before], shapes, strict=True)]
        body = self._subgraph(first_node, inputs, [goes_on, *after], shapes)
        self.add("Loop", times, starts, *(s.name for s in first), outputs=len(first), body=body)
        ends = zip(self.nodes[-1].output, first, strict=True)
        return [self.tensor(name, each.dtype) for name, each in ends]

    def stack(self, rows: Callable[[Tensor], dict[str, Row]], times: Tensor) -> dict[str, Row]:
        """The `rows` of each number below `times`, one under another."""
        first_node = len(self.nodes)
        number, going = self._state(np.int64), self._state(bool)
        each = rows(number)
        outputs = [going, *(row.values[0] for row in each.values())]
        shapes = [[], *(row.shape for row in each.values())]
        body = self._subgraph(
            first_node, [number.declared([]), going.declared([])], outputs, shapes
        )
        self.add("Loop", times.name, "", outputs=len(each), body=body)
        return {
            key: Row(self.tensor(name, row.values.dtype), row.shape)
            for name, (key, row) in zip(self.nodes[-1].output, each.items(), strict=True)
        }

    def branch(
        self, condition: Tensor, then: Callable[[], Tensor], otherwise: Callable[[], Tensor]
    ) -> Tensor:
        """The result of one of two functions. Only that one is run."""
        bodies = {}
        for name, function in ("then_branch", then), ("else_branch", otherwise):
            first_node = len(self.nodes)
            bodies[name] = self._subgraph(first_node, [], [result := function()])
        return condition.op("If", dtype=result.dtype, **bodies)

    def _state(self, dtype: DTypeLike) -> Tensor:
        """A new input for a loop's body."""
        return self.tensor(f"state{next(self._numbers)}", dtype)

    def _subgraph(
        self,
        first_node: int,
        inputs: list[Any],
        outputs: list[Tensor],
        shapes: Sequence[Shape] = (),
    ) -> Any:
        """Move the nodes from one on into a graph of their own."""
        ends = [each.op("Identity").declared(shape) for each, shape in zip_longest(outputs, shapes)]
        body = helper.make_graph(self.nodes[first_node:], ends[0].name, inputs, ends)
        del self.nodes[first_node:]
        return body


def _operator(
    op: str, dtype: DTypeLike | None = None, swapped: bool = False
) -> Callable[[Tensor, Operand], Tensor]:
    def apply(tensor: Tensor, operand: Operand) -> Tensor:
        other = tensor.graph.tensor(operand, tensor.dtype)
        left, right = (other, tensor) if swapped else (tensor, other)
        return left.op(op, right, dtype=dtype)

    return apply


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value of a `graph`. Each operation adds nodes to that. Numbers beside it take its type."""

    graph: Program
    name: str
    dtype: np.dtype

    __add__, __sub__, __mul__ = _operator("Add"), _operator("Sub"), _operator("Mul")
    __truediv__, __matmul__, __and__ = _operator("Div"), _operator("MatMul"), _operator("And")
    __rsub__, __rtruediv__ = _operator("Sub", swapped=True), _operator("Div", swapped=True)
    __lt__, __gt__ = _operator("Less", bool), _operator("Greater", bool)
    __ge__, __pow__ = _operator("GreaterOrEqual", bool), _operator("Pow")
    minimum, maximum = _operator("Min"), _operator("Max")

    def op(
        self, op: str, *others: Operand, dtype: DTypeLike | None = None, **attributes: Any
    ) -> Tensor:
        """Apply any operator. Its `others` that are no tensors are integers, such as axes."""
        names = (self.graph.tensor(other, np.int64).name for other in others)
        name = self.graph.add(op, self.name, *names, **attributes)
        return self.graph.tensor(name, self.dtype if dtype is None else dtype)

    def __invert__(self) -> Tensor:
        return self.op("Not")

    def __getitem__(self, index: Operand | slice) -> Tensor:
        """The rows at some places, in a slice, or where a mask is true."""
        if isinstance(index, slice):
            return self.part(0, index.start or 0, 2**31 if index.stop is None else index.stop)
        is_mask = isinstance(index, Tensor) and index.dtype == bool
        return self.op("Compress" if is_mask else "Gather", index, axis=0)

    def part(self, axis: int, start: Operand, stop: Operand = 2**31) -> Tensor:
        """``[start:stop]`` along one axis."""
        start, stop = (
            e.reshape(1) if isinstance(e, Tensor) else np.array([e]) for e in (start, stop)
        )
        return self.op("Slice", start, stop, [axis])

    def column(self, place: int) -> Tensor:
        return self.op("Gather", place, axis=-1)

    def columns(self, start: int, stop: int) -> Tensor:
        return self.op("Gather", np.arange(start, stop), axis=-1)

    def astype(self, dtype: DTypeLike) -> Tensor:
        return self.op("Cast", dtype=dtype, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def size(self, axis: int) -> Tensor:
        return self.op("Shape", dtype=np.int64)[axis]

    def reshape(self, *shape: int | Tensor) -> Tensor:
        if all(isinstance(side, int) for side in shape):
            return self.op("Reshape", np.array(shape))
        return self.op("Reshape", vector(*shape))

    def transpose(self, *axes: int) -> Tensor:
        return self.op("Transpose", perm=axes)

    def expand(self, *axes: int) -> Tensor:
        return self.op("Unsqueeze", axes)

    def sum(self, *axes: int) -> Tensor:
        return self.op("ReduceSum", axes, keepdims=0)

    def clip(self, low: Operand, high: Operand) -> Tensor:
        return self.maximum(low).minimum(high)

    def where(self, condition: Tensor, otherwise: Operand) -> Tensor:
        """These values where a `condition` holds."""
        return condition.op(
            "Where", self, self.graph.tensor(otherwise, self.dtype), dtype=self.dtype
        )

    def declared(self, shape: Shape | None = None) -> Any:
        return helper.make_tensor_value_info(
            self.name, helper.np_dtype_to_tensor_dtype(self.dtype), shape
        )


@dataclass(frozen=True)
class Row:
    """Values with a first axis of one row, or of several once stacked; and a row's `shape`."""

    values: Tensor
    shape: tuple[int, ...] = ()


def concatenate(first: Tensor, *others: Tensor, axis: int = 0) -> Tensor:
    return first.op("Concat", *others, axis=axis)


def vector(*scalars: Operand) -> Tensor:
    """Some scalars (n,), of which at least one is a tensor."""
    first = next(each for each in scalars if isinstance(each, Tensor))
    return concatenate(*(first.graph.tensor(each, first.dtype).reshape(1) for each in scalars))


def arange(stop: Tensor) -> Tensor:
    zero, one = (stop.graph.tensor(number, stop.dtype) for number in (0, 1))
    return zero.op("Range", stop, one)
