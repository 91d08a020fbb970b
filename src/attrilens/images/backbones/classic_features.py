"""The paper's 9,751 base features: bags of visual words, after Farhadi et al. (2009).

A crop is described by histograms of 1,000 HOG words, 256 textons, 128 colours and 9 edge bins,
in that order. Each kind is counted over the whole crop, then over the cells of a grid two across
and three down, row by row. A descriptor votes for every word near it, and a histogram is
cube-rooted and scaled to a fixed length. The settings were chosen on a-Pascal's training rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np

from attrilens.images.backbones import classic_descriptors as local

SIZE = 128
"""The side of the square crops."""
WIDTH = 9751
SAMPLE = 400
"""How many training crops to learn the codebooks from."""
RECIPE: dict[str, Any] = {"name": "classic", "version": 1, "size": SIZE}

_POINTS_PER_WORD = 50
_ROUNDS = 8
_EDGE_WEIGHT = 0.3


@dataclass(frozen=True)
class _Bag:
    """One kind of visual word.

    Descriptors are whitened to `n_axes` dimensions, and compared by angle if `angular`, otherwise
    by distance. On average one votes for the fraction `reach` of the words. `weight` is the
    length of each of the seven histograms.
    """

    name: str
    descriptors: Callable[[np.ndarray], list[np.ndarray]]
    n_words: int
    n_axes: int
    angular: bool
    reach: float
    weight: float


_BAGS = (
    _Bag("hog", local.hog, 1000, 40, angular=True, reach=0.05, weight=1.0),
    _Bag("texton", local.textures, 256, 48, angular=True, reach=0.15, weight=0.9),
    _Bag("colour", local.colours, 128, 3, angular=False, reach=0.12, weight=0.2),
)


def learn_codebooks(crops: np.ndarray) -> dict[str, np.ndarray]:
    """Learn the visual words by seeded k-means.

    Parameters
    ----------
    crops : uint8 array of shape (n, SIZE, SIZE, 3)
        RGB training crops. One is enough.

    Returns
    -------
    dict of float32 arrays
        What `describe` needs, to be saved with the model.
    """
    codebooks = {}
    for bag in _BAGS:
        rng = np.random.default_rng(0)
        each = -(-_POINTS_PER_WORD * bag.n_words // len(crops))
        points = np.vstack(
            [rng.choice(_flat(bag.descriptors(local.to_lab(c))), each) for c in crops]
        )
        whitening = _whitening(points, bag.n_axes)
        codebooks[f"{bag.name}_whitening"] = whitening
        codebooks[f"{bag.name}_words"] = _words(bag, _lift(bag, points, whitening), rng)
    return codebooks


def describe(crops: np.ndarray, codebooks: dict[str, np.ndarray]) -> np.ndarray:
    """Compute the features, a crop at a time, so that no row depends on the batch.

    Hold BLAS to one thread around a pool of callers. Its own threads on top of theirs are many
    times slower, and change the last bits. Only the thread that starts the pool can set that limit.

    Parameters
    ----------
    crops : uint8 array of shape (n, SIZE, SIZE, 3)
        RGB crops.
    codebooks : dict of arrays
        From `learn_codebooks`.

    Returns
    -------
    float32 array of shape (n, WIDTH)
    """
    X = np.empty((len(crops), WIDTH), np.float32)
    for row, crop in zip(X, crops, strict=True):
        lab, blocks = local.to_lab(crop), []
        for bag in _BAGS:
            maps = bag.descriptors(lab)
            points = _lift(bag, _flat(maps), codebooks[f"{bag.name}_whitening"])
            votes = points @ codebooks[f"{bag.name}_words"]
            cv2.threshold(votes, 0, 0, cv2.THRESH_TOZERO, dst=votes)
            blocks.append(bag.weight * _histograms(votes, maps))
        maps = local.edges(lab)
        np.concatenate([*blocks, _EDGE_WEIGHT * _histograms(_flat(maps), maps)], out=row)
    return X


def _flat(maps: list[np.ndarray]) -> np.ndarray:
    return np.vstack([level.reshape(-1, level.shape[2]) for level in maps])


def _whitening(points: np.ndarray, n_axes: int) -> np.ndarray:
    """The affine map to the main axes, with a total variance of 1. Its last row is the offset."""
    variances, axes = np.linalg.eigh(np.cov(points.T))
    # The floor serves grey or blank training pictures, in which some axes never vary.
    axes = axes[:, -n_axes:] / np.sqrt(n_axes * (variances[-n_axes:] + 1e-5))
    return np.vstack([axes, -points.mean(axis=0) @ axes]).astype(np.float32)


def _lift(bag: _Bag, points: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """Whiten, then append a squared length and a 1, so that nearness is one matrix product."""
    z = points @ whitening[:-1] + whitening[-1]
    squares = np.einsum("ij,ij->i", z, z)
    ones = np.ones_like(squares)
    if bag.angular:
        return np.column_stack([z / np.sqrt(squares + 0.01)[:, None], ones, ones])
    return np.column_stack([z, squares, ones])


def _words(bag: _Bag, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The matrix that takes lifted points to ``radius**2 - distance**2`` from each word.

    The k-means is written out because scikit-learn's cannot compare by angle, and its sums depend
    on the order in which its threads finish.
    """
    z = points[:, :-2]
    centres = rng.choice(z, bag.n_words, replace=False)
    parts = np.array_split(points, 100)
    for _ in range(_ROUNDS):
        words = _nearness(bag, centres)
        nearest = np.concatenate([(part @ words).argmax(axis=1) for part in parts])
        # Counting the old centre as a member keeps a word that lost all its points in place.
        np.add.at(centres, nearest, z)
        centres /= 1 + np.bincount(nearest, minlength=bag.n_words)[:, None]
    words = _nearness(bag, centres)
    words[-1] -= np.quantile(points[::10] @ words, 1 - bag.reach)
    return words


def _nearness(bag: _Bag, centres: np.ndarray) -> np.ndarray:
    """The matrix that takes lifted points to ``-distance**2`` from each centre."""
    if bag.angular:
        centres = _unit(centres)
    squares = np.square(centres).sum(axis=1)
    return np.vstack([2 * centres.T, -np.ones_like(squares), -squares])


def _histograms(votes: np.ndarray, maps: list[np.ndarray]) -> np.ndarray:
    cells = _grid(tuple(len(level) for level in maps)) @ votes
    return _unit(np.cbrt(np.vstack([cells.sum(axis=0), cells]))).ravel()


@cache
def _grid(sides: tuple[int, ...]) -> np.ndarray:
    """Each descriptor's weight in the six cells. Coarse scales have few, which count for more."""
    return np.hstack([np.kron(local.shares(n, 3), local.shares(n, 2)) / n for n in sides])


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)
