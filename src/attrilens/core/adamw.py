"""AdamW, with a warm-up and a cosine decay, for any head that is a set of named arrays."""

import io
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

WARM_UP = 0.15


class Weights(Protocol):
    """A head, or a gradient of one. Its constructor takes its arrays in their order."""

    def arrays(self) -> dict[str, np.ndarray]: ...


@dataclass(frozen=True)
class Checkpoint[Head: Weights]:
    """A head after some `epochs`, with AdamW's two moments of its gradient."""

    epochs: int
    head: Head
    mean: Head
    square: Head

    def step(
        self, gradients: Iterable[Head], step: int, steps: int, rate: float, decay: float
    ) -> None:
        """Change the arrays by the sum of some `gradients`, as the `step`-th of `steps`, from 1.

        `rate` is the highest learning rate, and `decay` the weight decay of the matrices.
        """
        totals = map(sum, zip(*(part.arrays().values() for part in gradients), strict=True))
        done = step / (steps + 1)
        rate = rate * min(done / WARM_UP, math.cos(math.pi / 2 * done) ** 2)
        size = rate * math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        state = (part.arrays().values() for part in (self.head, self.mean, self.square))
        for value, mean, square, total in zip(*state, totals, strict=True):
            mean += 0.1 * (total - mean)
            square += 0.01 * (total * total - square)
            value *= 1 - rate * decay * (value.ndim > 1)
            value -= size * mean / (np.sqrt(square) + 1e-6)

    def to_bytes(self) -> bytes:
        parts = self.head, self.mean, self.square
        arrays = (array for part in parts for array in part.arrays().values())
        np.savez(file := io.BytesIO(), self.epochs, *arrays)
        return file.getvalue()


def starting_at[Head: Weights](head: Head) -> Checkpoint[Head]:
    """A checkpoint before the first step, with its own copy of `head`."""
    kind: Callable[..., Head] = type(head)
    arrays = head.arrays().values()
    copy, mean, square = (kind(*(factor * array for array in arrays)) for factor in (1, 0, 0))
    return Checkpoint(0, copy, mean, square)


def checkpoint_from[Head: Weights](content: bytes, kind: Callable[..., Head]) -> Checkpoint[Head]:
    """The inverse of `Checkpoint.to_bytes`, for a head of this `kind`."""
    epochs, *arrays = np.load(io.BytesIO(content)).values()
    size = len(arrays) // 3
    head, mean, square = (kind(*arrays[start : start + size]) for start in (0, size, 2 * size))
    return Checkpoint(int(epochs), head, mean, square)
