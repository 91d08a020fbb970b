"""Hashes of 512 bits in which near-copies differ in few places, and the search among them.

No fixed distance tells copies from look-alikes: blood cells are all alike, and photographs are not.
So each row has its own radius, a share of the distance to its k-th neighbour.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from attrilens.core.projection import unit

BITS, SKETCH_WIDTH = 512, 256
# Past this many pairs, rows are compared only with their neighbours in several sorted orders.
MOST_PAIRS = 400_000_000
SAMPLE_ROWS = 4000
# A copy is nearer than the k-th neighbour by at least this many bits, which noise is not.
LEAST_GAP = 32


@dataclass(frozen=True)
class FeatureHasher:
    """SimHash (Charikar, 2002) of some `columns`, standardised, less their leading `directions`.

    Those hold what kind of thing a picture shows. What is left tells one picture from another.
    """

    columns: slice
    center: np.ndarray
    spread: np.ndarray
    directions: np.ndarray

    @cached_property
    def _planes(self) -> np.ndarray:
        planes, directions = _random_planes(len(self.center)), self.directions.astype(np.float32)
        return np.asarray((planes - directions.T @ (directions @ planes)) / self.spread[:, None])

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """The hashes of features (n, d), as uint8 (n, 64)."""
        return np.packbits(self._centred(X) @ self._planes > 0, axis=1)

    def sketch(self, X: np.ndarray) -> np.ndarray:
        """Unit float16 rows (n, 256) with nearly the cosines of the standardised features."""
        planes = _random_planes(len(self.center))[:, :SKETCH_WIDTH] / self.spread[:, None]
        return unit(self._centred(X) @ planes).astype(np.float16)

    def _centred(self, X: np.ndarray) -> np.ndarray:
        centred = X[:, self.columns] - self.center.astype(X.dtype)
        return np.asarray(centred, np.float32)


@dataclass(frozen=True)
class HashIndex:
    """`hashes` (n, 64), each with the `radius` (n,) in bits under which another is its copy."""

    hashes: np.ndarray
    radius: np.ndarray

    def holds(self, hashes: np.ndarray) -> np.ndarray:
        """Which of `hashes` are near-copies of one here."""
        n = len(self.hashes)
        if n * len(hashes) <= MOST_PAIRS:
            blocks = _distances(hashes, self.hashes)
            return np.concatenate([(self.radius > D).any(1) for D in blocks])
        radius = np.r_[self.radius, np.full(len(hashes), self.radius.max())]
        pairs = np.sort(_sorted_neighbours(np.vstack([self.hashes, hashes]), radius), axis=0)
        return np.isin(np.arange(len(hashes)) + n, pairs[1, pairs[0] < n])


def find_pairs(hashes: np.ndarray, shares: Mapping[int, float]) -> tuple[np.ndarray, np.ndarray]:
    """The pairs (2, p) of rows within each other's radius, and the radii (n,).

    For each k in `shares`, a radius is at least that share of the distance to the k-th neighbour.
    So sets of up to k copies are found.
    """
    n = len(hashes)
    if n * n > MOST_PAIRS:
        # Neighbours in a sample are farther than in the whole, so all rows take a small radius.
        sample = hashes[np.random.default_rng(0).choice(n, min(n, SAMPLE_ROWS), replace=False)]
        radius = np.full(n, 0.7 * np.quantile(_search(sample, shares)[1], 0.1), np.int16)
        return _sorted_neighbours(hashes, radius), radius
    return _search(hashes, shares)


def bits_apart(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """The distance (n,) between each row of `A` and the same row of `B`."""
    return np.asarray(np.bitwise_count(A ^ B).sum(1, dtype=np.int16))


def _search(hashes: np.ndarray, shares: Mapping[int, float]) -> tuple[np.ndarray, np.ndarray]:
    ks = np.minimum(list(shares), min((2 * len(hashes) + 1) // 3, len(hashes) - 1))
    radii, found, start = [], [], 0
    for D in _distances(hashes, hashes):
        scales = np.sort(np.partition(D, ks.max(), axis=1)[:, : ks.max() + 1], axis=1)[:, ks]
        reach = np.minimum(scales * list(shares.values()), scales - LEAST_GAP)
        radii.append(reach.max(1).astype(np.int16))
        i, j = np.divmod(np.flatnonzero(radii[-1][:, None] > D), len(hashes))
        found.append(np.stack([i + start, j, D[i, j].astype(int)]))
        start += len(D)
    radius, (i, j, distance) = np.concatenate(radii), np.hstack(found)
    return np.stack([i, j])[:, (i < j) & (distance < radius[j])], radius


def _distances(A: np.ndarray, B: np.ndarray) -> Iterator[np.ndarray]:
    """Hamming distances, some rows of `A` at a time. BLAS is faster here than counting bits."""
    signs = np.unpackbits(B, axis=1).astype(np.float32) - 0.5
    step = max(2**22 // len(B), 64)
    for start in range(0, len(A), step):
        D = (1 - 2 * np.unpackbits(A[start : start + step], axis=1).astype(np.float32)) @ signs.T
        D += BITS / 2
        yield D


def _sorted_neighbours(hashes: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """The pairs within their radii that some 32 of their bits sort next to each other."""
    words, keys, found = hashes.view(np.uint64), hashes.view(np.uint32), []
    rows = np.arange(len(hashes), dtype=np.uint64)
    for key in keys.T:
        order = (np.sort(key.astype(np.uint64) << np.uint64(32) | rows) & 0xFFFFFFFF).astype(int)
        for start in range(0, len(order), 2**16):
            part = order[start : start + 2**16 + 1]
            run, reach = words.take(part, axis=0), radius[part]
            near = np.flatnonzero(bits_apart(run[1:], run[:-1]) < np.minimum(reach[1:], reach[:-1]))
            found.append(np.stack([part[near], part[near + 1]]))
    return np.hstack(found)


@lru_cache(maxsize=1)
def _random_planes(width: int) -> np.ndarray:
    # The legacy generator's stream is frozen, and model files rely on that.
    bits = np.random.RandomState(0).randint(0, 2, (width, BITS), np.int8)  # type: ignore[arg-type]
    return bits * np.float32(2) - 1
