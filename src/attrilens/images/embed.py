"""Pictures to features: through the cache, on every core or on a cluster."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from attrilens.core.blocks.mapper import Mapper
from attrilens.core.blocks.row_file import RowFile, empty_rows
from attrilens.core.blocks.threads import cores, thread_pool
from attrilens.core.progress import Progress, silent
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone, unusable
from attrilens.images.cache import cache_folder
from attrilens.images.cache_table import NAMES_AT_ONCE, CacheTable, Row, feature_table
from attrilens.images.decode import Crop, square_crops
from attrilens.images.picture import Box, Picture
from attrilens.images.seen_files import Content, SeenFiles, read_content
from attrilens.images.sources import refuse_mostly_missing

STAGE = "Embedding"
CHUNK_CROPS = 32
CHUNK_BYTES = 8 * 2**20
ROWS_AT_ONCE = 1024

_NOT_FINITE = "the backbone returned NaN or infinity"

Chunk = list[tuple[bytes, list[Box | None]]]
"""Image files, each with the boxes that are wanted from it."""


@dataclass(frozen=True)
class Embedding:
    """A row for each picture, in order.

    Attributes
    ----------
    features : float32 of shape (n, d)
        NaN in the rows that failed. Many rows are on disk.
    problems : list of str or None
        The cause of each failure, in a few words.
    digests : list of str
        The SHA-256 of each file's content; empty where it could not be read.
    hashes : uint8 ndarray of shape (n, 64)
        The perceptual hash of each picture or box.
    """

    features: np.ndarray | RowFile
    problems: list[str | None]
    digests: list[str]
    hashes: np.ndarray

    @classmethod
    def empty(cls, n: int, width: int) -> "Embedding":
        features = empty_rows(n, width, cache_folder())
        return cls(features, [None] * n, [""] * n, np.zeros((n, 64), np.uint8))

    def take(self, rows: np.ndarray) -> "Embedding":
        features = empty_rows(len(rows), self.features.shape[1], cache_folder())
        for start in range(0, len(rows), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            features[part] = self.features[rows[part]]
        problems, digests = [self.problems[i] for i in rows], [self.digests[i] for i in rows]
        return Embedding(features, problems, digests, self.hashes[rows])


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
        job = _Job(pictures, backbone, progress)
        if cache:
            job.cache = stack.enter_context(
                closing(feature_table(backbone.key, backbone.width, progress))
            )
            job.seen = stack.enter_context(closing(SeenFiles()))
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


def describe_chunk(backbone: Backbone, chunk: Chunk) -> list[Row | str]:
    """The features and the hash of each box in `chunk`, or the cause of its failure."""
    side, levels = backbone.size, backbone.levels
    crops = [crop for data, boxes in chunk for crop in square_crops(data, boxes, side, levels)]
    pixels = [crop.pixels for crop in crops if isinstance(crop, Crop)]
    features = backbone.features(np.stack(pixels)) if pixels else np.empty((0, backbone.width))
    if features.shape != (len(pixels), backbone.width):
        raise unusable(f"its `width` is not {backbone.width}")

    outcomes, vectors = list[Row | str](), iter(features)
    for crop in crops:
        if isinstance(crop, str):
            outcomes.append(crop)
        elif np.isfinite(x := next(vectors)).all():
            outcomes.append((x.astype("<f4").tobytes(), crop.hash))
        else:
            outcomes.append(_NOT_FINITE)
    return outcomes


@dataclass(frozen=True)
class _Wanted:
    """A row that is still to be decoded, with its name in the cache."""

    row: int
    name: str


class _Job:
    """Fills in the result: from the `cache` as files come up, and from chunks as they return."""

    cache: CacheTable | None = None
    seen: SeenFiles | None = None

    def __init__(self, pictures: Sequence[Picture], backbone: Backbone, progress: Progress) -> None:
        self.result = Embedding.empty(len(pictures), backbone.width)
        self._pictures, self._levels, self._progress = pictures, backbone.levels, progress
        self._failed = np.full(backbone.width, np.nan, np.float32)
        self._sent: deque[_Wanted] = deque()
        self._done = 0

    def chunks(self, rows_of: dict[Path | bytes, list[int]], most: int) -> Iterator[Chunk]:
        """Read the files as they are asked for, and gather what the cache lacks."""
        chunk: Chunk = []
        for source, rows in self._unknown(rows_of):
            data, wanted = self._look_up(source, rows)
            while part := list(islice(wanted, CHUNK_CROPS)):
                self._sent.extend(part)
                boxes = [self._pictures[item.row].box for item in part]
                chunk.append((data, boxes))
                crops, size = (sum(len(item[i]) for item in chunk) for i in (1, 0))
                if crops >= most or size >= CHUNK_BYTES:
                    yield chunk
                    chunk = []
        if chunk:
            yield chunk

    def receive(self, outcomes: list[Row | str]) -> None:
        """Take the result of the oldest chunk that is still out."""
        new = []
        for outcome in outcomes:
            item = self._sent.popleft()
            self._finish(item.row, outcome)
            if not isinstance(outcome, str):
                new.append((item.name, outcome))
        if self.cache:
            self.cache.put(new)
        self._report()

    def _unknown(
        self, rows_of: dict[Path | bytes, list[int]]
    ) -> Iterator[tuple[Path | bytes, list[int]]]:
        """Finish the rows of unchanged files whose features are kept, and yield the others."""
        every = iter(rows_of)
        while sources := list(islice(every, NAMES_AT_ONCE)):
            known = zip(sources, self.seen.recall(sources), strict=True) if self.seen else ()
            contents = {row: own for source, own in known if own for row in rows_of[source]}
            lacking = {item.row for item in self._from_cache(contents)}
            for source in sources:
                if rows := [r for r in rows_of[source] if r in lacking or r not in contents]:
                    yield source, rows
            if self.seen:
                self.seen.save()

    def _look_up(self, source: Path | bytes, rows: list[int]) -> tuple[bytes, Iterator[_Wanted]]:
        """Finish the rows that need no work; return the file's content and the other rows."""
        try:
            data, content = (self.seen.read if self.seen else read_content)(source)
        except InputError as error:
            for row in rows:
                self._finish(row, str(error))
            self._report()
            return b"", iter(())
        return data, iter(self._from_cache(dict.fromkeys(rows, content)))

    def _from_cache(self, contents: dict[int, Content]) -> list[_Wanted]:
        """Finish those of some rows that the cache has whole, and return the others."""
        names = [own.name(self._pictures[row].box, self._levels) for row, own in contents.items()]
        kept, wanted = self.cache.get(names) if self.cache else {}, []
        for (row, content), name in zip(contents.items(), names, strict=True):
            self.result.digests[row] = content.digest
            if name in kept:
                self._finish(row, kept[name])
            else:
                wanted.append(_Wanted(row, name))
        if len(wanted) < len(names) or (names and not self._done and not self._sent):
            self._report()
        return wanted

    def _finish(self, row: int, outcome: Row | str) -> None:
        self._done += 1
        if isinstance(outcome, str):
            self.result.features[row], self.result.problems[row] = self._failed, outcome
        else:
            self.result.features[row] = np.frombuffer(outcome[0], "<f4")
            self.result.hashes[row] = np.frombuffer(outcome[1], np.uint8)

    def _report(self) -> None:
        self._progress(STAGE, self._done, len(self._pictures))
