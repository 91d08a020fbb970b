"""What a model remembers of its training rows, to know them and their copies again."""

from dataclasses import dataclass

import numpy as np

from attrilens.core.blocks.rows import Rows
from attrilens.core.copies.hashes import FeatureHasher, HashIndex


@dataclass(frozen=True)
class NearCopyIndex:
    """Hashes of the rows' features, and of their pictures. Either kind may be absent."""

    hasher: FeatureHasher | None = None
    features: HashIndex | None = None
    pictures: HashIndex | None = None

    def holds(self, X: Rows, picture_hashes: np.ndarray | None) -> np.ndarray:
        """Which rows are near-copies of a training row."""
        found = np.zeros(len(X), bool)
        if self.hasher and self.features:
            found |= self.features.holds(X.stack(self.hasher))
        if self.pictures and picture_hashes is not None:
            found |= self.pictures.holds(picture_hashes)
        return found
