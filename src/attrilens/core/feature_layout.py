"""The named blocks of columns that make up a row of features."""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class FeatureLayout:
    """The columns of each block; None for a block that the features lack.

    Attributes
    ----------
    pooled : the network's description of the picture, or all of features from elsewhere.
    colour : the square roots of a histogram of colours.
    tokens : each patch's tokens, on which an attention probe is trained.
    probe : an attention probe's log-odds of the attributes and the classes.
    width : the number of columns in all.
    """

    pooled: slice
    colour: slice | None
    tokens: slice | None
    probe: slice | None
    width: int

    @classmethod
    def of(cls, pooled: int, *, colour: int = 0, tokens: int = 0, probe: int = 0) -> Self:
        """Lay out blocks of these sizes. Model and feature files rely on the order."""
        width, blocks = pooled, list[slice | None]()
        for size in colour, tokens, probe:
            blocks.append(slice(width, width + size) if size else None)
            width += size
        return cls(slice(0, pooled), blocks[0], blocks[1], blocks[2], width)

    def with_probe(self, outputs: int) -> FeatureLayout:
        """The pooled and colour blocks, followed by a probe with so many `outputs`, if any."""
        return FeatureLayout.of(size_of(self.pooled), colour=size_of(self.colour), probe=outputs)


def size_of(block: slice | None) -> int:
    """How many columns a block has."""
    return 0 if block is None else int(block.stop - block.start)
