"""One attribute's quick model, which is fitted again at every page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from attrilens.core.kernel.fit import ALPHA
from attrilens.core.kernel.prior import fit_trust, smoothed_rate
from attrilens.core.kernel.ridge import fit_ridge
from attrilens.core.projection import rbf, rbf_gram
from attrilens.core.targets import Targets, varying

MOST_ROWS = 1000
# The shares of the distance that colours may have, and how much less error it takes to have any.
COLOUR_SHARES, CAUTION = (0, 0.25, 0.7), 0.98


@dataclass(frozen=True)
class _Fit:
    """Scores ``K @ dual + Z @ linear + offset``, and the `held_out` ones of its own rows."""

    dual: np.ndarray
    linear: np.ndarray
    offset: np.ndarray
    held_out: np.ndarray

    def __call__(self, K: np.ndarray, Z: np.ndarray) -> np.ndarray:
        return np.asarray(K[:, : len(self.dual)] @ self.dual + Z @ self.linear + self.offset)


@dataclass(frozen=True)
class Learner:
    """Kernel ridge regression on scaled rows `Z` with labels `Y`, in the order of their answers.

    Rows of one of the `groups` are held out together. With words, it is drawn toward the
    standardised scores ``Z @ student``, as far as the labels bear those out. The kernel takes the
    columns of `Z` times their `gain`.
    """

    Z: np.ndarray
    Y: np.ndarray
    groups: np.ndarray
    student: np.ndarray | None = None
    gain: np.ndarray | float = 1

    def __len__(self) -> int:
        return len(self.Y)

    @cached_property
    def varies(self) -> bool:
        return len(self) > 1 and bool(varying(self.Y).any())

    @property
    def can_guess(self) -> bool:
        return self.varies or self.student is not None

    @cached_property
    def _fit(self) -> _Fit:
        return self._fit_first(rbf_gram(self.Z * self.gain))

    def of_rows(self, rows: np.ndarray) -> Learner:
        return replace(self, Z=self.Z[rows], Y=self.Y[rows], groups=self.groups[rows])

    def scores(self, Z: np.ndarray) -> np.ndarray:
        """Scores (n, columns) of other rows: near 1 for yes and near 0 for no."""
        return self._fit(self._kernel(Z), Z)

    def held_out(self) -> np.ndarray:
        """Each row's scores from a fit without its group."""
        return self._fit.held_out

    def held_out_so_far(self, counts: Sequence[int]) -> list[np.ndarray]:
        """`held_out`, as it was after each of some `counts` of answers."""
        K, found = rbf_gram(self.Z * self.gain), []
        for count in counts:
            fit = self._fit if count == len(self) else self._fit_first(K[:count, :count].copy())
            found.append(np.vstack([fit.held_out, fit(K[count:], self.Z[count:])]))
        return found

    def scores_now_and_after(self, count: int, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`scores`, and what they were after `count` answers."""
        K = self._kernel(Z)
        return self._fit(K, Z), self._fit_first(rbf_gram(self.Z[:count] * self.gain))(K, Z)

    def weighing_colour(self, colour: int) -> Learner:
        """The learner with the weight on its last `colour` columns that has least held-out
        error.
        """
        sizes = self.Z.shape[1] - colour, colour
        gains = (
            np.repeat(np.sqrt([1 - share, share], dtype="f4"), sizes) for share in COLOUR_SHARES
        )
        first, *others = (replace(self, gain=gain) for gain in gains)
        if not (colour and self.varies):
            return first
        return min(
            [first, *others],
            key=lambda o: ((o.Y - o.held_out()) ** 2).sum() * (CAUTION if o is first else 1),
        )

    def _kernel(self, Z: np.ndarray) -> np.ndarray:
        return rbf(Z * self.gain, self.Z * self.gain)

    def _fit_first(self, K: np.ndarray) -> _Fit:
        n, m = len(K), self.Y.shape[1]
        Y, student = (
            self.Y[:n],
            np.zeros((self.Z.shape[1], m), "f4") if self.student is None else self.student,
        )
        T = dual = residuals = np.c_[Y, self.Z[:n] @ student]
        mean = T.mean(0) if n else np.r_[smoothed_rate(Y), np.zeros(m)]
        if n:
            dual, held_out = fit_ridge(
                K, Targets(T, np.full(n, -1), 0, np.ones(n), self.groups[:n]), ALPHA
            )
            residuals = T - mean - held_out
        trust = fit_trust(Y, residuals[:, :m], residuals[:, m:])

        def less_student(both: np.ndarray) -> np.ndarray:
            return np.asarray(both[..., :m] - trust.weight * both[..., m:])

        held_out = Y - less_student(residuals) + trust.change
        return _Fit(less_student(dual), student * trust.weight, less_student(mean), held_out)
