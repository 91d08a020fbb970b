"""Pictures to features: through the cache, on every core or on a cluster."""

import hashlib
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from attrilens.core.blocks.mapper import Mapper
from attrilens.core.blocks.threads import cores, thread_pool
from attrilens.core.progress import Progress, silent
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone, unusable
from attrilens.images.cache import Described, FeatureCache
from attrilens.images.decode import Crop, square_crops, takes_levels
from attrilens.images.picture import Box, Picture
from attrilens.images.sources import read_source, refuse_mostly_missing

STAGE = "Embedding"
CHUNK_CROPS = 32
CHUNK_BYTES = 8 * 2**20

_NOT_FINITE = "the backbone returned NaN or infinity"

Chunk = list[tuple[bytes, list[Box | None], list[np.ndarray | None]]]
"""Image files, each with the boxes that are wanted from it, and any features known already."""


@dataclass(frozen=True)
class Embedding:
    """A row for each picture, in order.

    Attributes
    ----------
    features : ndarray of shape (n, d), float32
        NaN in the rows that failed.
    problems : list of str or None
        The cause of each failure, in a few words.
    digests : list of str
        The SHA-256 of each file's content; empty where it could not be read.
    hashes : uint8 ndarray of shape (n, 64)
        The perceptual hash of each picture or box.
    """

    features: np.ndarray
    problems: list[str | None]
    digests: list[str]
    hashes: np.ndarray

    @classmethod
    def empty(cls, n: int, width: int) -> "Embedding":
        return cls(
            np.empty((n, width), np.float32), [None] * n, [""] * n, np.zeros((n, 64), np.uint8)
        )

    def take(self, rows: np.ndarray) -> "Embedding":
        problems, digests = [self.problems[i] for i in rows], [self.digests[i] for i in rows]
        return Embedding(self.features[rows], problems, digests, self.hashes[rows])


def embed(
    pictures: Sequence[Picture],
    backbone: Backbone,
    *,
    progress: Progress = silent,
    mapper: Mapper | None = None,
    cache: bool = True,
    expect_files: bool = True,
) -> Embedding:
    """Describe each picture with `backbone`. A row depends on its own picture and box alone.

    Parameters
    ----------
    pictures : sequence of Picture
    backbone : Backbone
    progress : Progress
        Told how many rows are done, and of downloads.
    mapper : callable, optional
        Runs the chunks elsewhere, which are sent with the pictures' bytes. By default they run on
        this machine's cores.
    cache : bool
        Whether to look for the features in the cache, and to keep new ones there.
    expect_files : bool
        Whether to stop if most files are missing. A part of a larger job says no.

    Raises
    ------
    InputError
        If most of the files are missing, or the backbone cannot be loaded.
    """
    rows_of: dict[Path | bytes, list[int]] = {}
    for row, picture in enumerate(pictures):
        rows_of.setdefault(picture.source, []).append(row)
    if expect_files:
        refuse_mostly_missing(rows_of)
    with ExitStack() as stack:
        kept = FeatureCache(backbone.key, backbone.width, progress) if cache else None
        if kept:
            stack.callback(kept.close)
        job = _Job(pictures, backbone, kept, progress)
        # A short job is cut finer, so that it still fills the cores.
        most = min(CHUNK_CROPS, max(1, len(pictures) // (4 * cores())))
        chunks = job.chunks(rows_of, most)
        if first := next(chunks, None):
            if mapper is None:
                if backbone.uses_blas:
                    # Pictures take a core each, and BLAS's threads would fight them for it. The
                    # limit is set here because threadpoolctl lets one thread at a time own it.
                    stack.enter_context(threadpool_limits(1, "blas"))
                backbone.start(progress)
                mapper = stack.enter_context(thread_pool(cores())) if len(rows_of) > 1 else map
            for outcomes in mapper(partial(describe_chunk, backbone), chain([first], chunks)):
                job.receive(outcomes)
    return job.result


def describe_chunk(backbone: Backbone, chunk: Chunk) -> list[Described | str]:
    """The description of each box in `chunk`, or the cause of its failure."""
    side, levels = backbone.size, backbone.levels
    crops = [crop for data, boxes, _ in chunk for crop in square_crops(data, boxes, side, levels)]
    rows = [x for *_, known in chunk for x in known]
    wanted = {i: c.pixels for i, c in enumerate(crops) if isinstance(c, Crop) and rows[i] is None}
    if wanted:
        features = backbone.features(np.stack(list(wanted.values())))
        if features.shape != (len(wanted), backbone.width):
            raise unusable(f"its `width` is not {backbone.width}")
        for i, x in zip(wanted, features, strict=True):
            rows[i] = x if np.isfinite(x).all() else None
    return [
        crop if isinstance(crop, str) else _NOT_FINITE if x is None else Described(x, crop.hash)
        for crop, x in zip(crops, rows, strict=True)
    ]


@dataclass(frozen=True)
class _Wanted:
    """A row that is still to be decoded, with its name in the cache."""

    row: int
    name: str
    features: np.ndarray | None


class _Job:
    """Fills in the result: from the cache as files are read, and from chunks as they return."""

    def __init__(
        self,
        pictures: Sequence[Picture],
        backbone: Backbone,
        cache: FeatureCache | None,
        progress: Progress,
    ) -> None:
        self.result = Embedding.empty(len(pictures), backbone.width)
        self._pictures, self._levels = pictures, backbone.levels
        self._cache, self._progress = cache, progress
        self._sent: deque[_Wanted] = deque()
        self._done = 0

    def chunks(self, rows_of: dict[Path | bytes, list[int]], most: int) -> Iterator[Chunk]:
        """Read the files as they are asked for, and gather what the cache lacks."""
        chunk: Chunk = []
        for source, rows in rows_of.items():
            data, wanted = self._look_up(source, rows)
            while part := list(islice(wanted, CHUNK_CROPS)):
                self._sent.extend(part)
                boxes = [self._pictures[item.row].box for item in part]
                chunk.append((data, boxes, [item.features for item in part]))
                crops, size = (sum(len(item[i]) for item in chunk) for i in (1, 0))
                if crops >= most or size >= CHUNK_BYTES:
                    yield chunk
                    chunk = []
        if chunk:
            yield chunk

    def receive(self, outcomes: list[Described | str]) -> None:
        """Take the result of the oldest chunk that is still out."""
        new = []
        for outcome in outcomes:
            item = self._sent.popleft()
            self._finish(item.row, outcome)
            if not isinstance(outcome, str):
                new.append((item.name, outcome))
        if self._cache:
            self._cache.put(new)
        self._progress(STAGE, self._done, len(self._pictures))

    def _look_up(self, source: Path | bytes, rows: list[int]) -> tuple[bytes, Iterator[_Wanted]]:
        """Finish the rows that need no work; return the file's content and the other rows."""
        data, wanted = b"", []
        try:
            data = read_source(source)
        except InputError as error:
            for row in rows:
                self._finish(row, str(error))
        else:
            digest, levels = hashlib.sha256(data).hexdigest(), self._levels
            scale = f" {levels}" if levels is not None and takes_levels(data, levels) else ""
            for row in rows:
                self.result.digests[row], box = digest, self._pictures[row].box
                name = digest + (f" {','.join(str(int(e)) for e in box)}" if box else "") + scale
                kept = self._cache.get(name) if self._cache else None
                if kept and kept.hash:
                    self._finish(row, kept)
                else:
                    wanted.append(_Wanted(row, name, kept.features if kept else None))
        if len(wanted) < len(rows) or (not self._done and not self._sent):
            self._progress(STAGE, self._done, len(self._pictures))
        return data, iter(wanted)

    def _finish(self, row: int, outcome: Described | str) -> None:
        self._done += 1
        if isinstance(outcome, str):
            self.result.features[row], self.result.problems[row] = np.nan, outcome
        else:
            self.result.features[row] = outcome.features
            self.result.hashes[row] = np.frombuffer(outcome.hash or b"", np.uint8)
