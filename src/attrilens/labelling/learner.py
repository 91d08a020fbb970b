"""One attribute's quick model, which is fitted again at every page."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from attrilens.core.kernel.ridge import fit_ridge
from attrilens.core.projection import rbf, rbf_gram
from attrilens.core.targets import Targets, varying

# A page has no time to tune these. They are between what tuning picks for a-Pascal and for WBCAtt.
GAMMA, ALPHA = 0.4, 0.4
MOST_ROWS = 1000


@dataclass(frozen=True)
class Learner:
    """Kernel ridge regression on scaled rows `Z` with labels `Y`, in the order of their answers.

    Rows of one of the `groups` are held out together.
    """

    Z: np.ndarray
    Y: np.ndarray
    groups: np.ndarray

    def __len__(self) -> int:
        return len(self.Y)

    @cached_property
    def varies(self) -> bool:
        return len(self) > 1 and bool(varying(self.Y).any())

    @cached_property
    def _fit(self) -> tuple[np.ndarray, np.ndarray]:
        return self._fit_first(rbf_gram(self.Z))

    def scores(self, Z: np.ndarray) -> np.ndarray:
        """Scores (n, columns) of other rows: near 1 for yes and near 0 for no."""
        return np.asarray(rbf(Z, self.Z) @ self._fit[0] + self.Y.mean(0))

    def held_out(self) -> np.ndarray:
        """Each row's scores from a fit without its group."""
        return np.asarray(self._fit[1] + self.Y.mean(0))

    def held_out_so_far(self, counts: Sequence[int]) -> list[np.ndarray]:
        """`held_out`, as it was after each of some `counts` of answers."""
        K, found = rbf_gram(self.Z), []
        for count in counts:
            dual, own = (
                self._fit if count == len(self) else self._fit_first(K[:count, :count].copy())
            )
            found.append(np.vstack([own, K[count:, :count] @ dual]) + self.Y[:count].mean(0))
        return found

    def scores_now_and_after(self, count: int, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`scores`, and what they were after `count` answers."""
        K, dual = rbf(Z, self.Z), self._fit_first(rbf_gram(self.Z[:count]))[0]
        return K @ self._fit[0] + self.Y.mean(0), K[:, :count] @ dual + self.Y[:count].mean(0)

    def _fit_first(self, K: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        n = len(K)
        return fit_ridge(
            K, Targets(self.Y[:n], np.full(n, -1), 0, np.ones(n), self.groups[:n]), ALPHA
        )
