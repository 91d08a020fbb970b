"""How well people agree who have answered the same cells."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from attrilens.dataset.kinds import Kind

# Two numbers agree if they are within this share of the attribute's standard deviation.
NUMBER_TOLERANCE = 0.1


@dataclass(frozen=True, eq=False)
class Opinions:
    """Answers to one attribute, one to a row. A "cannot tell" is no opinion, and is not among them.

    Attributes
    ----------
    cells : (v,) what each answer is about.
    labellers : (v,) who gave it.
    Y : (v, columns) its labels, with NaN for a tag that was not asked about.
    """

    kind: Kind
    cells: np.ndarray
    labellers: np.ndarray
    Y: np.ndarray

    @cached_property
    def pairs(self) -> np.ndarray:
        """Each two answers about one cell, as (2, p) places."""
        by_cell = defaultdict(list)
        for place, cell in enumerate(self.cells.tolist()):
            by_cell[cell].append(place)
        pairs = [pair for places in by_cell.values() for pair in combinations(places, 2)]
        return np.array(pairs, int).reshape(-1, 2).T

    @cached_property
    def between_people(self) -> np.ndarray:
        """Which `pairs` are of two labellers."""
        first, second = self.labellers[self.pairs]
        return np.asarray(first != second, bool)

    @cached_property
    def distances(self) -> np.ndarray:
        """How far apart each of the `pairs` is."""
        return distance(self.kind, *self.Y[self.pairs]) if self.Y.size else np.empty(0)

    def differing(self, deviation: float) -> np.ndarray:
        """Which `pairs` disagree. `deviation` is the standard one of a number's labels."""
        return self.distances > (NUMBER_TOLERANCE * deviation if self.kind.numeric else 0)

    @cached_property
    def alpha(self) -> float:
        """Krippendorff's alpha: 1 for full agreement, 0 for that of chance; NaN if all is the same.

        It is nominal, but ordinal for grades and interval for numbers. For tags, the distance is
        the number that differ. A labeller's first answer to a cell counts.
        """
        places = np.unique(self.pairs[:, self.between_people])
        keys = list(zip(self.labellers[places], self.cells[places].tolist(), strict=True))
        firsts = dict(reversed(list(zip(keys, places.tolist(), strict=True))))
        Y = self.Y[list(firsts.values())]
        if not len(Y) or not distance(self.kind, Y, Y[:1]).any():
            return np.nan
        return _alpha(self.kind, list(firsts), Y)


def distance(kind: Kind, A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Between rows of labels: 0 or 1, or the steps between grades, the difference of numbers, or
    how many of the tags that both know are different.
    """
    if kind.numeric:
        return np.asarray(np.abs(A - B)[..., 0])
    if kind.exclusive:
        steps = np.abs(A.argmax(axis=-1) - B.argmax(axis=-1))
        return np.asarray(steps if kind.ordered else np.sign(steps))
    return np.asarray((((A > 0.5) != (B > 0.5)) & ~np.isnan(A + B)).sum(axis=-1))


def _alpha(kind: Kind, keys: list[tuple[object, int]], Y: np.ndarray) -> float:
    """The alpha of labels `Y`, each of which has its labeller and cell among the `keys`."""
    # These take a second to import, which only a team should wait for.
    from nltk.metrics import AnnotationTask, binary_distance, interval_distance
    from scipy.stats import rankdata

    if kind.numeric:
        # The cost is the square of the number of different labels.
        labels, metric = (Y[:, 0] / Y.std(dtype=float)).round(2).tolist(), interval_distance
    elif kind.ordered:
        # Krippendorff's ordinal distance is the squared difference of mid-ranks.
        labels, metric = rankdata(Y.argmax(axis=1)).tolist(), interval_distance
    elif kind.exclusive:
        labels, metric = Y.argmax(axis=1).tolist(), binary_distance
    else:
        labels, metric = [(_bits(row > 0.5), _bits(~np.isnan(row))) for row in Y], _tags_apart
    data = [(*key, label) for key, label in zip(keys, labels, strict=True)]
    return float(AnnotationTask(data, metric).alpha())


def _bits(mask: np.ndarray) -> int:
    return int.from_bytes(np.packbits(mask).tobytes())


def _tags_apart(first: tuple[int, int], second: tuple[int, int]) -> int:
    """`distance` for two sets of tags, each as the bits of those given and of those known."""
    return ((first[0] ^ second[0]) & first[1] & second[1]).bit_count()
