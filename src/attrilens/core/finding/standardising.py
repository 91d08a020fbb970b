"""A head trains on standardised tokens, and is saved for the backbone's own."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from attrilens.core.finding.head import DetectionHead


@dataclass(frozen=True)
class Standardiser:
    """Each channel's `center` and `spread` (d,) in int8 tokens, which have `steps` to the unit."""

    center: np.ndarray
    spread: np.ndarray
    steps: float

    @classmethod
    def of(cls, views: Iterable[np.ndarray], steps: float) -> Self:
        sample = np.vstack([tokens.reshape(-1, tokens.shape[-1])[::3] for tokens in views])
        sample = sample.astype(np.float32)
        return cls(sample.mean(axis=0), sample.std(axis=0) + 1, steps)

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        standardised = tokens.astype(np.float32)
        standardised -= self.center
        standardised *= 1 / self.spread
        return standardised

    def absorbed(self, head: DetectionHead) -> DetectionHead:
        """A `head` of standardised tokens as one of the backbone's."""
        inward = head.inward / self.spread[:, None]
        bias = head.inward_bias - self.center @ inward
        return replace(head, inward=inward * self.steps, inward_bias=bias)

    def released(self, head: DetectionHead) -> DetectionHead:
        """The inverse of `absorbed`."""
        inward = head.inward / self.steps
        bias = head.inward_bias + self.center @ inward
        return replace(head, inward=inward * self.spread[:, None], inward_bias=bias)
