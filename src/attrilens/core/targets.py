"""What the kernel latent space is fitted to: the attributes, then the classes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

# A column is soft if this share of its labels are fractions; fewer are a hedge here and there.
SOFT_SHARE = 0.25
# Settings that all classes share are chosen on this many at most.
MANY_CLASSES = 250


@dataclass(frozen=True)
class Targets:
    """The labels of n rows.

    Attributes
    ----------
    Y : (n, m) from 0 to 1; NaN is unknown.
    y : (n,) class numbers below `n_classes`; -1 is unknown.
    weight : (n,) positive, with a mean near 1.
    groups : (n,) rows that share a number stay in one cross-validation fold.
    validation : (n, m + 1) which labels, with the class last, are in the validation sample: drawn
        at random, and not picked by a model. None if all are.
    sampling_weight : (n,) how many pictures each row of that sample stands for, with a mean near 1.
        None if they all stand for as many.
    """

    Y: np.ndarray
    y: np.ndarray
    n_classes: int
    weight: np.ndarray
    groups: np.ndarray
    validation: np.ndarray | None = None
    sampling_weight: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(
            self,
            Y=self.Y[rows],
            y=self.y[rows],
            weight=self.weight[rows],
            groups=self.groups[rows],
            validation=None if self.validation is None else self.validation[rows],
            sampling_weight=None if self.sampling_weight is None else self.sampling_weight[rows],
        )

    @property
    def width(self) -> int:
        return self.Y.shape[1] + self.n_classes

    def with_unlabelled(self, count: int) -> Self:
        """The same, followed by rows without labels, each in a group of its classes."""
        Y = np.vstack([self.Y, np.full((count, self.Y.shape[1]), np.nan, np.float32)])
        groups = np.r_[self.groups, self.groups.max(initial=0) + 1 + np.arange(count)]
        y, weight = np.r_[self.y, np.full(count, -1)], np.r_[self.weight, np.ones(count)]
        return type(self)(Y, y, self.n_classes, weight, groups)

    def without_classes(self) -> Self:
        return replace(self, y=np.full(len(self), -1), n_classes=0)

    @property
    def validation_weight(self) -> np.ndarray:
        """How much each row (n,) counts in figures and in calibration."""
        return self.weight if self.sampling_weight is None else self.weight * self.sampling_weight

    def validation_sample(self) -> Self:
        """The same, with each label outside the validation sample made unknown."""
        if self.validation is None:
            return self
        Y = np.where(self.validation[:, :-1], self.Y, np.nan)
        y = np.where(self.validation[:, -1], self.y, -1)
        return replace(
            self, Y=Y, y=y, weight=self.validation_weight, validation=None, sampling_weight=None
        )

    def matrix(self) -> np.ndarray:
        """The attributes beside a 0/1 column for each class, as (n, m + c) with NaN for unknown."""
        T, m = np.zeros((len(self), self.width), np.float32), self.Y.shape[1]
        T[:, :m], T[self.y < 0, m:] = self.Y, np.nan
        T[self.y >= 0, m + self.y[self.y >= 0]] = 1
        return T

    def means(self) -> np.ndarray:
        """The weighted mean (m + c,) of each column of `matrix`."""
        classes = np.bincount(self.y + 1, self.weight, self.n_classes + 1)[1:]
        return np.asarray(np.r_[known_mean(self.Y, self.weight), classes / (classes.sum() or 1)])

    def largest_classes(self) -> np.ndarray:
        """The numbers of the `MANY_CLASSES` largest classes, rising. Ties go by a seeded lot."""
        sizes = np.bincount(self.y + 1, minlength=self.n_classes + 1)[1:]
        lots = np.random.default_rng(0).random(self.n_classes)
        return np.sort(np.argsort(-sizes - lots)[:MANY_CLASSES])

    def of_few_classes(self) -> tuple[np.ndarray | slice, Self]:
        """The rows that are of no other class than the largest, and their labels among those."""
        if self.n_classes <= MANY_CLASSES:
            return slice(None), self
        kept = self.largest_classes()
        rows = np.isin(self.y, [-1, *kept])
        return rows, self[rows].renumbered(kept)

    def renumbered(self, classes: np.ndarray) -> Self:
        """The same, with each row's class as its place among the rising `classes`."""
        y = np.where(self.y < 0, -1, np.searchsorted(classes, self.y))
        return replace(self, y=y, n_classes=len(classes))

    def patterns(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each set of columns of `matrix` that is known on the same rows, as (row mask, columns).

        The sets with the most columns come first. Columns known nowhere are left out.
        """
        m = self.Y.shape[1]
        by_mask: dict[bytes, tuple[np.ndarray, list[int]]] = {}
        for j in range(m + bool(self.n_classes)):
            known = ~np.isnan(self.Y[:, j]) if j < m else self.y >= 0
            columns = by_mask.setdefault(np.packbits(known).tobytes(), (known, []))[1]
            columns.extend([j] if j < m else range(m, self.width))
        patterns = [
            (known, np.array(columns)) for known, columns in by_mask.values() if known.any()
        ]
        return sorted(patterns, key=lambda pattern: -len(pattern[1]))

    def sample(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """A seeded row mask with about `size` rows, and the chosen rows' inverse chances.

        Rows with a rare label, or one that few rows have filled in, are the likelier to be chosen.
        """
        if len(self) <= size:
            return np.ones(len(self), bool), np.ones(len(self))
        need = (self.y >= 0) / np.bincount(self.y + 1)[self.y + 1]
        for strided in self.Y.T:
            column = np.ascontiguousarray(strided)
            for kind in (column > 0.5, column <= 0.5):
                np.maximum(need, kind / max(int(kind.sum()), 1), out=need)
        chance = np.minimum(size / 2 * (1 / len(self) + need / (need.sum() or 1)), 1)
        chosen = np.random.default_rng(0).random(len(self)) < chance
        return chosen, 1 / chance[chosen]


def labelled_rows(Y: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Which rows have a class or any known attribute."""
    return np.asarray((y >= 0) | ~np.isnan(Y).all(1))


def is_soft(Y: np.ndarray) -> np.ndarray:
    """Which columns (m,) hold degrees, and not just yes and no."""
    return np.asarray(((Y > 0) & (Y < 1)).sum(0) > SOFT_SHARE * (~np.isnan(Y)).sum(0))


def yes_above(Y: np.ndarray) -> np.ndarray:
    """The label (m,) above which a cell is a yes: in a soft column, its mean, as in section 3.3."""
    cuts, soft = np.full(Y.shape[1], 0.5), is_soft(Y)
    cuts[soft] = np.nanmean(Y[:, soft], axis=0, dtype=float) if soft.any() else 0.5
    return cuts


def yes_or_no(Y: np.ndarray) -> np.ndarray:
    """Labels cut to 0 and 1, with NaN kept."""
    return np.where(np.isnan(Y), Y, yes_above(Y) < Y)


def varying(T: np.ndarray) -> np.ndarray:
    """Which columns hold two different values, NaN aside."""
    return np.asarray(np.fmax.reduce(T) > np.fmin.reduce(T))


def known_mean(T: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each column's weighted mean over the cells that are not NaN; NaN if there are none."""
    total, mass = np.zeros((2, T.shape[1]))
    for start in range(0, len(T), 8192):
        part, w = T[start : start + 8192], weight[start : start + 8192].astype(float)
        known = ~np.isnan(part)
        total += w @ np.where(known, part, 0)
        mass += w @ known
    return np.divide(total, mass, out=np.full(len(mass), np.nan), where=mass > 0)


def class_means(T: np.ndarray, y: np.ndarray, n_classes: int, weight: np.ndarray) -> np.ndarray:
    """`known_mean` of each class's rows, as (c, m)."""
    from scipy.sparse import csr_array

    total, mass = np.zeros((2, n_classes + 1, T.shape[1]))
    for start in range(0, len(T), 8192):
        part, classes, w = (array[start : start + 8192] for array in (T, y, weight))
        members = csr_array(
            (w.astype(float), (classes + 1, np.arange(len(classes)))), (len(total), len(classes))
        )
        total += members @ np.nan_to_num(part)
        mass += members @ ~np.isnan(part)
    return np.divide(total, mass, out=np.full_like(mass, np.nan), where=mass > 0)[1:].astype("f4")


def row_weights(sample_weight: np.ndarray | None, n: int) -> np.ndarray:
    """The given weights as float64, or ones."""
    return np.ones(n) if sample_weight is None else np.asarray(sample_weight, np.float64)
