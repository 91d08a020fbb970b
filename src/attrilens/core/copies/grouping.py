"""Put copies in one group, so that validation never tests a row on a fit to its twin."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from attrilens.core.blocks.rows import Rows, hash_rows
from attrilens.core.copies.chains import FEWEST_FRAMES, find_chains
from attrilens.core.copies.hashes import FeatureHasher, HashIndex, bits_apart, find_pairs
from attrilens.core.copies.index import NearCopyIndex
from attrilens.core.folds import linked_groups, merge_groups, splittable
from attrilens.core.kernel.scaling import standard_scaler
from attrilens.core.progress import Progress
from attrilens.core.targets import Targets

# The radii, as `find_pairs` takes them, within which rows are held out together. They were chosen
# on re-saved, resized, mirrored, turned and cropped training pictures of a-Pascal, WBCAtt and a
# shop's catalogue. Features find crops; only the pictures' own hashes find large turns.
FEATURE_SHARES, PICTURE_SHARES = {12: 0.8}, {12: 0.6, 32: 0.25}
# Holding look-alikes out together does little harm, but calling them copies would mislead. So a
# row counts as a copy only within this part of the radius: for pictures, for features beside
# pictures, and for features alone.
SURE_PICTURES, SURE_FEATURES_BESIDE, SURE_FEATURES = 0.75, 0.6, 0.72
# Pictures whose hashes differ in fewer bits are copies, however much of a class they are.
SURE_BITS = 40
MOST_COPIES = 64
# Rows are held out together within this part of the radius. The whole radius is for an augmented
# table, in which that gives this share of the rows a partner.
NEAR, AUGMENTED = 0.82, 0.65
# In fewer columns, rows lie close together by chance.
NARROWEST = 64
MOST_DIRECTIONS, SAMPLE_ROWS = 24, 1000
MOST_INDEXED = 30_000
# A chain with more than this share of a class cannot be held out: too little would be left.
MOST_OF_CLASS = 0.8
# A new row is a frame of a training clip within a link's bits and this margin, up to a cap.
FRAME_MARGIN, MOST_FRAME_BITS = 10, 180


@dataclass(frozen=True)
class Copies:
    """The rows' `groups` (n,) with copies joined, and the `count` of rows that copy another."""

    groups: np.ndarray
    count: int
    index: NearCopyIndex


def group_copies(
    X: Rows,
    targets: Targets,
    picture_hashes: np.ndarray | None,
    progress: Progress,
    hasher: FeatureHasher | None = None,
) -> Copies:
    """Join the groups that share a row of features, near-copies of one picture, or a chain of them.

    A `hasher` from `fit_hasher` spares fitting one.
    """
    n, stage = len(X), "Looking for copies"
    progress(stage, 0, 1)
    copies = merge_groups(X.stack(hash_rows))
    if _collapses(merge_groups(targets.groups, copies), targets.groups):
        copies = np.arange(n)  # Equal rows are usual in a table of a few coarse columns.
    searches, indexes, chains = [], {}, np.empty((2, 0), int)
    if picture_hashes is not None:
        searches.append(("pictures", picture_hashes, PICTURE_SHARES, SURE_PICTURES, SURE_BITS))
    if hasher := hasher or fit_hasher(X):
        sure = SURE_FEATURES_BESIDE if searches else SURE_FEATURES
        searches.append(("features", X.stack(hasher), FEATURE_SHARES, sure, 0))
        chains = _chains_to_hold_out(
            find_chains(X, hasher, targets, picture_hashes), targets, progress
        )
    links = []
    for name, hashes, shares, sure, sure_bits in searches:
        pairs, radius = find_pairs(hashes, shares)
        apart = bits_apart(*hashes[pairs])
        closeness = apart / radius[pairs].min(0)
        copies, kinds = _joined(copies, pairs[:, closeness < sure], targets.y)
        copies = merge_groups(copies, linked_groups(pairs[:, apart < sure_bits], n))
        radius = np.where(kinds, radius.clip(max=sure_bits), sure * radius).astype(np.int16)
        if name == "features":
            reach = np.minimum(bits_apart(*hashes[chains]) + FRAME_MARGIN, MOST_FRAME_BITS)
            np.maximum.at(radius, chains.ravel(), np.tile(reach, 2))
        kept = _sample(n, MOST_INDEXED)
        indexes[name] = HashIndex(hashes[kept], radius[kept])
        links.append((pairs, closeness))
    alike = copies
    for limit in NEAR, 1:
        wider = alike
        for pairs, closeness in links:
            wider = _joined(wider, pairs[:, closeness < limit], targets.y)[0]
        if limit == NEAR or np.mean(np.bincount(wider)[wider] > 1) > AUGMENTED:
            alike = wider
    in_chains = linked_groups(chains, n)
    copies, alike = merge_groups(copies, in_chains), merge_groups(alike, in_chains)
    progress(stage, 1, 1)
    groups = splittable(merge_groups(targets.groups, alike), progress)
    return Copies(groups, int(n - 1 - copies.max()), NearCopyIndex(hasher, **indexes))


def copies_by_hash(picture_hashes: np.ndarray) -> np.ndarray:
    """A number (n,) that near-copies share, by their perceptual hashes (n, 64) alone."""
    pairs, radius = find_pairs(picture_hashes, PICTURE_SHARES)
    near = bits_apart(*picture_hashes[pairs]) < NEAR * radius[pairs].min(0)
    return linked_groups(pairs[:, near], len(picture_hashes))


def _chains_to_hold_out(links: np.ndarray, targets: Targets, progress: Progress) -> np.ndarray:
    """`links` (2, p), less those of a chain that is nearly all of the table or of a class."""
    chain, y = linked_groups(links, len(targets)), targets.y
    _, cell, in_cell = np.unique((y + 1) * len(y) + chain, return_inverse=True, return_counts=True)
    most_of_class = (y >= 0) & (in_cell[cell] >= FEWEST_FRAMES)
    most_of_class &= in_cell[cell] > MOST_OF_CLASS * np.bincount(y + 1)[y + 1]
    most_of_table = np.bincount(chain)[chain] > MOST_OF_CLASS * len(y)
    too_large = np.isin(chain, chain[most_of_class | most_of_table])
    if too_large.any():
        progress.note(
            f"{too_large.sum():,} rows look like frames of one clip that makes up a whole class or "
            "table. It cannot be held out whole, so the figures may flatter. Add other clips."
        )
    return links[:, ~too_large[links[0]]]


def _collapses(merged: np.ndarray, groups: np.ndarray) -> bool:
    return bool(merged.max() == 0 or merged.max() + 1 < len(np.unique(groups)) / 20)


def _joined(groups: np.ndarray, pairs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`groups` joined by `pairs`, except where the result is a kind of picture and not one picture;
    and a mask of the rows of such kinds.

    A small, distinct class lies close together too. So a group may not be a large part of the
    table, nor most of its class, unless the rest of the table is full of such groups.
    """
    n = len(groups)
    if not pairs.size:
        return groups, np.zeros(n, bool)
    joined = merge_groups(groups, linked_groups(pairs, n))
    size = np.bincount(joined)[joined]
    _, cell, in_cell = np.unique((y + 1) * n + joined, return_inverse=True, return_counts=True)
    most_of_class = (y >= 0) & (size > 1) & (2 * in_cell[cell] > np.bincount(y + 1)[y + 1])
    large = size > np.clip(n / 10, 4, MOST_COPIES)
    if len(usual := size[(size > 1) & ~most_of_class & ~large]) > n / 4:
        most_of_class &= size > np.quantile(usual, 0.9)
    kinds = most_of_class | large
    return merge_groups(groups, linked_groups(pairs[:, ~kinds[pairs].any(0)], n)), kinds


def fit_hasher(rows: Rows) -> FeatureHasher | None:
    """Shrink the leading principal components of the pooled features to the size of the next one.
    None for few columns.
    """
    if rows.width < NARROWEST:
        return None
    X = rows.select(_sample(len(rows), SAMPLE_ROWS)).load()[:, rows.layout.pooled]
    scaler = standard_scaler(X)
    rank = min(MOST_DIRECTIONS, len(X) // 10, X.shape[1] // 4)
    _, sizes, directions = randomized_svd(scaler(X), rank + 1, n_iter=2, random_state=0)
    lost = np.sqrt(1 - sizes[-1] / np.maximum(sizes[:-1, None], 1e-30)).clip(0, 1)
    spread = np.where(scaler.gain > 0, scaler.spread, np.inf).astype(np.float32)
    removed = (lost * directions[:-1]).astype(np.float16)
    return FeatureHasher(rows.layout.pooled, scaler.center, spread, removed)


def _sample(n: int, size: int) -> np.ndarray:
    return np.asarray(np.random.default_rng(0).permutation(n) < size)
