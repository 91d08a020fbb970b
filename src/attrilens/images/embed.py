"""Pictures to features: through the cache, on every core or on a cluster."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from attrilens.core.work import Mapper, Progress, in_order, silent
from attrilens.data.picture import Box, Picture
from attrilens.errors import InputError
from attrilens.images.backbone import Backbone
from attrilens.images.cache import FeatureCache
from attrilens.images.decode import read_source, refuse_mostly_missing, square_crops
from attrilens.images.recipes import unusable

STAGE = "Embedding"
CHUNK_CROPS = 32
CHUNK_BYTES = 8 * 2**20

Chunk = list[tuple[bytes, list[Box | None]]]
"""Image files, each with the boxes that are wanted from it."""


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
    """

    features: np.ndarray
    problems: list[str | None]
    digests: list[str]


def embed(
    pictures: Sequence[Picture],
    backbone: Backbone,
    *,
    progress: Progress = silent,
    mapper: Mapper | None = None,
    cache: bool = True,
) -> Embedding:
    """Describe each picture with `backbone`. A row depends on its own picture and box alone.

    Parameters
    ----------
    pictures : sequence of Picture
    backbone : Backbone
    progress : callable
        Told how many rows are done, and of downloads.
    mapper : callable, optional
        Runs the chunks elsewhere, which are sent with the pictures' bytes. By default they run on
        this machine's cores.
    cache : bool
        Whether to look for the features in the cache, and to keep new ones there.

    Raises
    ------
    InputError
        If most of the files are missing, or the backbone cannot be loaded.
    """
    rows_of: dict[Path | bytes, list[int]] = {}
    for row, picture in enumerate(pictures):
        rows_of.setdefault(picture.source, []).append(row)
    refuse_mostly_missing(rows_of)
    with ExitStack() as stack:
        kept = stack.enter_context(closing(FeatureCache(backbone.key, progress))) if cache else None
        job = _Job(pictures, backbone.width, kept, progress)
        # A short job is cut finer, so that it still fills the cores.
        most = min(CHUNK_CROPS, max(1, len(pictures) // (4 * _cores())))
        chunks = job.chunks(rows_of, most)
        if first := next(chunks, None):
            if mapper is None:
                if backbone.recipe["kind"] == "classic":
                    # Pictures take a core each, and BLAS's threads would fight them for it. The
                    # limit is set here because threadpoolctl lets one thread at a time own it.
                    stack.enter_context(threadpool_limits(1, "blas"))
                backbone.start(progress)
                mapper = stack.enter_context(_Threads()) if len(rows_of) > 1 else map
            for outcomes in mapper(partial(describe_chunk, backbone), chain([first], chunks)):
                job.receive(outcomes)
    return job.result


def describe_chunk(backbone: Backbone, chunk: Chunk) -> list[np.ndarray | str]:
    """The features of each box in `chunk`, or the cause of its failure."""
    parts = [part for data, boxes in chunk for part in square_crops(data, boxes, backbone.size)]
    if good := [i for i, part in enumerate(parts) if not isinstance(part, str)]:
        features = backbone.start()(np.stack([parts[i] for i in good]))
        if features.shape != (len(good), backbone.width):
            raise unusable("width", backbone.width)
        for i, x in zip(good, features, strict=True):
            parts[i] = x if np.isfinite(x).all() else "the backbone returned NaN or infinity"
    return parts


class _Job:
    """Fills in the result: from the cache as files are read, and from chunks as they return."""

    def __init__(
        self,
        pictures: Sequence[Picture],
        width: int,
        cache: FeatureCache | None,
        progress: Progress,
    ) -> None:
        n = len(pictures)
        self.result = Embedding(np.empty((n, width), np.float32), [None] * n, [""] * n)
        self._pictures, self._cache, self._progress = pictures, cache, progress
        self._sent: deque[int] = deque()
        self._done = 0

    def chunks(self, rows_of: dict[Path | bytes, list[int]], most: int) -> Iterator[Chunk]:
        """Read the files as they are asked for, and gather what the cache lacks."""
        chunk: Chunk = []
        for source, rows in rows_of.items():
            data, wanted = self._look_up(source, rows)
            while part := list(islice(wanted, CHUNK_CROPS)):
                self._sent.extend(part)
                chunk.append((data, [self._pictures[row].box for row in part]))
                crops, size = (sum(len(item[i]) for item in chunk) for i in (1, 0))
                if crops >= most or size >= CHUNK_BYTES:
                    yield chunk
                    chunk = []
        if chunk:
            yield chunk

    def receive(self, outcomes: list[np.ndarray | str]) -> None:
        """Take the result of the oldest chunk that is still out."""
        new = []
        for outcome in outcomes:
            row = self._sent.popleft()
            self._finish(row, outcome)
            if not isinstance(outcome, str):
                new.append((self.result.digests[row], self._pictures[row].box, outcome))
        if self._cache:
            self._cache.put(new)
        self._progress(STAGE, self._done, len(self._pictures))

    def _look_up(self, source: Path | bytes, rows: list[int]) -> tuple[bytes, Iterator[int]]:
        """Finish the rows that need no work; return the file's content and the other rows."""
        data, wanted = b"", []
        try:
            data = read_source(source)
        except InputError as error:
            for row in rows:
                self._finish(row, str(error))
        else:
            digest = hashlib.sha256(data).hexdigest()
            for row in rows:
                self.result.digests[row] = digest
                kept = self._cache.get(digest, self._pictures[row].box) if self._cache else None
                if kept is None:
                    wanted.append(row)
                else:
                    self._finish(row, kept)
        if len(wanted) < len(rows) or (not self._done and not self._sent):
            self._progress(STAGE, self._done, len(self._pictures))
        return data, iter(wanted)

    def _finish(self, row: int, outcome: np.ndarray | str) -> None:
        self._done += 1
        if isinstance(outcome, str):
            self.result.features[row], self.result.problems[row] = np.nan, outcome
        else:
            self.result.features[row] = outcome


class _Threads(ThreadPoolExecutor):
    """A `Mapper` with a thread on each core, which reads only a few tasks ahead."""

    def __init__(self) -> None:
        super().__init__(_cores())

    def __call__(self, function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
        return in_order((self.submit(function, task) for task in tasks), 2 * self._max_workers)

    def __exit__(self, *error: object) -> None:
        self.shutdown(cancel_futures=True)


def _cores() -> int:
    """The cores that this process may use, or fewer if ``OMP_NUM_THREADS`` says so."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(asked) or cores) if asked.isdecimal() else cores
