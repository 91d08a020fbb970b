"""Heads that were each trained without one fold, and read a picture's packed tokens together."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from attrilens.core.attention.head import AttentionHead, stacked, unstacked
from attrilens.core.attention.packing import unpack


@dataclass(frozen=True)
class Ensemble:
    """The mean of some `heads`."""

    heads: tuple[AttentionHead, ...]

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(unstacked(arrays))

    def arrays(self) -> dict[str, np.ndarray]:
        return stacked(self.heads)

    def __call__(self, packed: np.ndarray) -> np.ndarray:
        """One picture's log-odds (t,). In a batch, their last digits would depend on the others."""
        tokens = unpack(packed)[None]
        return np.asarray(np.mean([head(tokens)[0] for head in self.heads], axis=0))

    def evidence(self, packed: np.ndarray) -> np.ndarray:
        """Each patch's part (p, t) in those log-odds."""
        tokens = unpack(packed)[None]
        return np.asarray(np.mean([head.evidence(tokens)[0] for head in self.heads], axis=0))
