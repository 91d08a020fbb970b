"""Whether a picture is like any that a model was trained on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from attrilens.core.blocks.rows import Rows
from attrilens.core.new_classes.matching import NewClass
from attrilens.core.projection import unit
from attrilens.core.targets import Targets

PROTOTYPES, MEASURED_ROWS, FEWEST_GROUPS = 512, 2000, 10
# The limit lies past the training rows' 99th percentile by a share of their spread, and by more
# if they are few. Very uniform pictures, such as cells, get a multiple of their median instead, up
# to a cap. These were chosen on training pictures of cells, photographs and a shop's catalogue.
MARGIN, MARGIN_IF_FEW, UNIFORM, UNIFORM_CAP = 0.15, 2.5, 4, 0.2
# A picture that a described class wins may lie this many times as far.
DESCRIBED = 2


@dataclass(frozen=True)
class Familiar:
    """Some training rows as unit `prototypes` (k, d), and two `limits` on the cosine distance to
    the nearest: for any picture, and for one that a described class wins.
    """

    prototypes: np.ndarray
    limits: np.ndarray

    @cached_property
    def _prototypes(self) -> np.ndarray:
        return self.prototypes.astype(np.float32)

    def oddness(self, X: np.ndarray) -> np.ndarray:
        """Each row's distance (n,) as a multiple of the limit: over 1 is unfamiliar."""
        return np.asarray((1 - (self.directions(X) @ self._prototypes.T).max(1)) / self.limits[0])

    def fits(self, X: np.ndarray, oddness: np.ndarray, item: NewClass) -> np.ndarray:
        """Whether rows that an added class wins are near enough to be of it: not far outside the
        limit, or nearer to its examples than to any training row.
        """
        distance, found = oddness * self.limits[0], oddness * self.limits[0] <= self.limits[1]
        for mean in (mean for mean in (item.mean, item.pool_mean) if mean is not None):
            found |= 1 - self.directions(X) @ self.directions(mean[None])[0] < distance
        return np.asarray(found)

    def directions(self, X: np.ndarray) -> np.ndarray:
        return unit(X[:, : self.prototypes.shape[1]].astype(np.float32))


def fit_familiar(X: Rows, targets: Targets, width: int) -> Familiar | None:
    """From the first `width` features of rows whose `targets` give rare labels a place among the
    prototypes. None if the rows are too few to say what is usual.
    """
    if len(np.unique(targets.groups)) < FEWEST_GROUPS:
        return None
    kept, measured = targets.sample(PROTOTYPES)[0], targets.sample(MEASURED_ROWS)[0]
    prototypes, rows = (
        unit(X.select(mask).load()[:, :width].astype("f4")) for mask in (kept, measured)
    )
    others = targets.groups[measured, None] != targets.groups[kept]
    distances = 1 - np.where(others, rows @ prototypes.T, -1).max(1)
    usual, far = np.quantile(distances, [0.5, 0.99])
    margin = MARGIN + MARGIN_IF_FEW / len(np.unique(targets.groups[measured])) ** 0.5
    limit = max(far + margin * (far - usual), min(UNIFORM * usual, UNIFORM_CAP), 1e-3)
    return Familiar(prototypes.astype(np.float16), np.array([limit, DESCRIBED * limit], "f4"))
