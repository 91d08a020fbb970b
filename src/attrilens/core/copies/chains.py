"""Chains of near-copies, such as the frames of a video.

A frame is hardly nearer to the next frame than to the tenth, so a test of pairs misses it. A clip
shows as a whole instead: a cluster of the single-linkage tree that stands apart from the other
rows and is long and thin. A cluster of distinct pictures of one kind is round. Clips that
are too like each other to stand apart still show as runs in the table's order.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree
from scipy.spatial.distance import squareform

from attrilens.core.blocks.rows import Rows
from attrilens.core.copies.hashes import FeatureHasher, bits_apart
from attrilens.core.projection import unit
from attrilens.core.targets import Targets, varying

# These were chosen on pans, zooms, turns and still shots made from pictures of five data sets, and
# on subsets and mixtures of those sets' training pictures. `_Cluster` defines the measures.
FEWEST_FRAMES, LEAST_ISOLATION = 5, 1.1
LEAST_THINNESS, LEAST_EXTENT, LEAST_EVIDENCE = 0.4, 1.7, 2.2
STILL_ISOLATION, LONG_EXTENT, STILL_BITS = 3.0, 3.0, 128
# In a run of at least so many rows, each is among the few nearest to the next, or the reverse.
SHORTEST_RUN, NEAREST_IN_RUN = 10, 3
# Cosine distances under this are noise.
SHORTEST_LINK = 0.005
# A tree is built on so many rows at a time. Larger tables are cut up in their own order, and again
# by likeness, in cells of about `CELL_ROWS`.
BLOCK_ROWS, CELL_ROWS = 1500, 300
# A table of more rows is searched only if some runs of its rows hold a chain.
MOST_ROWS_UNSAMPLED, SAMPLED_RUNS, RUN_ROWS = 30_000, 24, 250


@dataclass(frozen=True)
class _Cluster:
    """Some `rows` that single linkage joins, with the `distances` among them.

    `isolation` is the distance to the nearest other row, as a multiple of the `longest_link`.
    """

    rows: np.ndarray
    distances: np.ndarray
    longest_link: float
    isolation: float

    @cached_property
    def extent(self) -> float:
        """The median distance from a row to the farthest one, as a multiple of the longest link."""
        return float(np.median(self.distances.max(1)) / self.longest_link)

    @cached_property
    def spanning_tree(self) -> csr_array:
        return minimum_spanning_tree(np.triu(self.distances, 1))

    @property
    def links(self) -> np.ndarray:
        """The pairs of rows (2, rows - 1) in the spanning tree."""
        return np.asarray(self.rows[np.array(self.spanning_tree.nonzero())])

    @property
    def thinness(self) -> float:
        """The share of the spanning tree's length that lies on its longest path."""
        one_end = dijkstra(self.spanning_tree, directed=False, indices=0).argmax()
        longest_path = dijkstra(self.spanning_tree, directed=False, indices=one_end).max()
        return float(longest_path / self.spanning_tree.sum())

    def is_moving_shot(self) -> bool:
        """The longer a cluster is, the less it needs to stand apart."""
        return (
            self.extent >= LEAST_EXTENT
            and (self.extent - 1) * self.isolation >= LEAST_EVIDENCE
            and self.thinness >= LEAST_THINNESS
        )

    def is_still_shot(self, targets: Targets, picture_hashes: np.ndarray | None) -> bool:
        """A camera that hardly moves gives a cluster that is not thin. So does one part after
        another on a production line, which is told from it by its differing labels.
        """
        if self.isolation < STILL_ISOLATION or not _labels_agree(targets[self.rows]):
            return False
        if self.extent >= LONG_EXTENT:
            return True
        if picture_hashes is None:
            return False
        return bool(np.median(bits_apart(*picture_hashes[self.links])) < STILL_BITS)


def find_chains(
    X: Rows, hasher: FeatureHasher, targets: Targets, picture_hashes: np.ndarray | None
) -> np.ndarray:
    """The pairs (2, p) of rows that are neighbours in a chain."""
    n = len(X)
    if n > MOST_ROWS_UNSAMPLED:
        sampled = np.arange(n) % (n // SAMPLED_RUNS) < RUN_ROWS
        sampled_hashes = None if picture_hashes is None else picture_hashes[sampled]
        links = _links(X.select(sampled), hasher, targets[sampled], sampled_hashes)
        if not links.size:
            return links
    return _links(X, hasher, targets, picture_hashes)


def _links(
    X: Rows, hasher: FeatureHasher, targets: Targets, picture_hashes: np.ndarray | None
) -> np.ndarray:
    sketches, links = X.stack(hasher.sketch), [np.empty((2, 0), int)]
    for rows in _blocks(sketches):
        directions = unit(sketches[rows].astype(np.float32))
        distances = np.maximum(1 - directions @ directions.T, SHORTEST_LINK)
        np.fill_diagonal(distances, 0)
        links.append(_runs(distances, rows))
        for cluster in _isolated_clusters(distances, rows):
            if cluster.is_moving_shot() or cluster.is_still_shot(targets, picture_hashes):
                links.append(cluster.links)
    return np.hstack(links)


def _blocks(sketches: np.ndarray) -> list[np.ndarray]:
    """Sets of at most `BLOCK_ROWS` rows, of which one is likely to hold all of any one clip."""
    n = len(sketches)
    count = math.ceil(n / BLOCK_ROWS)
    in_order = np.array_split(np.arange(n), count)
    if count == 1:
        return in_order
    pivots = sketches[::CELL_ROWS].astype(np.float32)
    cells = np.concatenate([(sketches[rows] @ pivots.T).argmax(1) for rows in in_order])
    return in_order + np.array_split(np.argsort(cells, kind="stable"), count)


def _runs(distances: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The pairs (2, p) of consecutive `rows` in long runs of near neighbours."""
    steps = np.diagonal(distances, 1)[:, None]
    rank_of_next = (distances[:-1] <= steps).sum(1) - 1
    rank_of_previous = (distances[1:] <= steps).sum(1) - 1
    linked = (np.minimum(rank_of_next, rank_of_previous) <= NEAREST_IN_RUN) & (np.diff(rows) == 1)
    run = np.cumsum(~linked)
    linked &= np.bincount(run, linked)[run] + 1 >= SHORTEST_RUN
    return np.stack([rows[:-1][linked], rows[1:][linked]])


def _isolated_clusters(distances: np.ndarray, rows: np.ndarray) -> Iterator[_Cluster]:
    """The clusters of some `rows` that stand apart from the rest of them."""
    n = len(rows)
    if n < FEWEST_FRAMES:
        return
    tree = linkage(squareform(distances, checks=False), "single")
    children, longest_link = tree[:, :2].astype(int), tree[:, 2]
    sizes = np.r_[np.ones(n, int), tree[:, 3].astype(int)]

    # Nodes are the rows and then the merges. Each is a run of the leaves, from its `starts`.
    leaves, starts = leaves_list(tree), np.zeros(2 * n - 1, int)
    for node, (left, right) in reversed(list(enumerate(children.tolist(), n))):
        starts[left], starts[right] = starts[node], starts[node] + sizes[left]
    joined_at = np.zeros(2 * n - 1)
    joined_at[children] = longest_link[:, None]
    isolation = joined_at[n:] / longest_link
    isolation[-1] = LEAST_ISOLATION  # The whole block may be one clip.

    for merge in np.flatnonzero((isolation >= LEAST_ISOLATION) & (sizes[n:] >= FEWEST_FRAMES)):
        members = leaves[starts[n + merge] :][: sizes[n + merge]]
        within = distances[members][:, members]
        yield _Cluster(rows[members], within, longest_link[merge], isolation[merge])


def _labels_agree(targets: Targets) -> bool:
    classes = np.unique(targets.y[targets.y >= 0])
    return len(classes) <= 1 and not varying(targets.Y).any()
