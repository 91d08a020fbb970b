"""Run a backbone over pictures: through the cache, on every core or on a cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from attrilens.core.blocks.mapper import Mapper
from attrilens.core.blocks.threads import cores, thread_pool
from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone, unusable
from attrilens.images.cache_table import NAMES_AT_ONCE, CacheTable, Row, feature_table
from attrilens.images.decode import Crop, square_crops
from attrilens.images.picture import Box, Picture
from attrilens.images.seen_files import Content, SeenFiles, read_content

CHUNK_CROPS = 32
CHUNK_BYTES = 8 * 2**20

_NOT_FINITE = "the backbone returned NaN or infinity"

Chunk = list[tuple[bytes, list[Box | None]]]
"""Image files, each with the boxes that are wanted from it."""


class Outcome(NamedTuple):
    """A picture's place in the job, its file's SHA-256 if that could be read, and its `result`:
    the features and the perceptual hash, or the cause of its failure.
    """

    row: int
    digest: str
    result: Row | str


def describe(
    pictures: Sequence[Picture],
    backbone: Backbone,
    receive: Callable[[list[Outcome]], None],
    progress: Progress,
    mapper: Mapper | None,
    cache: bool,
) -> None:
    """Pass every picture's outcome to `receive`, a few at a time and in no fixed order."""
    with ExitStack() as stack:
        job = _Job(pictures, backbone, receive)
        if cache:
            table = feature_table(backbone.key, backbone.width, progress)
            job.cache = stack.enter_context(closing(table))
            job.seen = stack.enter_context(closing(SeenFiles()))
        # A short job is cut finer, so that it still fills the cores.
        chunks = job.chunks(most=min(CHUNK_CROPS, max(1, len(pictures) // (4 * cores()))))
        if (first := next(chunks, None)) is None:
            return
        if mapper is None:
            if backbone.uses_blas:
                # Pictures take a core each, and BLAS's threads would fight them for it. The
                # limit is set here because threadpoolctl lets one thread at a time own it.
                stack.enter_context(threadpool_limits(1, "blas"))
            backbone.start(progress)
            mapper = stack.enter_context(thread_pool(cores())) if len(job.rows_of) > 1 else map
        for results in mapper(partial(describe_chunk, backbone), chain([first], chunks)):
            job.finish_chunk(results)


def describe_chunk(backbone: Backbone, chunk: Chunk) -> list[Row | str]:
    """The features and the hash of each box in `chunk`, or the cause of its failure."""
    side, levels = backbone.size, backbone.levels
    crops = [crop for data, boxes in chunk for crop in square_crops(data, boxes, side, levels)]
    pixels = [crop.pixels for crop in crops if isinstance(crop, Crop)]
    features = backbone.features(np.stack(pixels)) if pixels else np.empty((0, backbone.width))
    if features.shape != (len(pixels), backbone.width):
        raise unusable(f"its `width` is not {backbone.width}")

    results, vectors = list[Row | str](), iter(features)
    for crop in crops:
        if isinstance(crop, str):
            results.append(crop)
        elif np.isfinite(x := next(vectors)).all():
            results.append((x.astype("<f4").tobytes(), crop.hash))
        else:
            results.append(_NOT_FINITE)
    return results


class _Wanted(NamedTuple):
    """A row that is still to be decoded, with its file's digest and its name in the cache."""

    row: int
    digest: str
    name: str


class _Job:
    """Finishes rows from the `cache` as their files come up, and from chunks as they return."""

    cache: CacheTable | None = None
    seen: SeenFiles | None = None

    def __init__(
        self,
        pictures: Sequence[Picture],
        backbone: Backbone,
        receive: Callable[[list[Outcome]], None],
    ) -> None:
        self._pictures, self._levels, self._receive = pictures, backbone.levels, receive
        self._sent: deque[_Wanted] = deque()
        self.rows_of: dict[Path | bytes, list[int]] = {}
        for row, picture in enumerate(pictures):
            self.rows_of.setdefault(picture.source, []).append(row)

    def chunks(self, most: int) -> Iterator[Chunk]:
        """Read the files as they are asked for, and gather what the cache lacks."""
        chunk: Chunk = []
        for source, rows in self._unknown():
            data, wanted = self._look_up(source, rows)
            while part := list(islice(wanted, CHUNK_CROPS)):
                self._sent.extend(part)
                chunk.append((data, [self._pictures[item.row].box for item in part]))
                crops = sum(len(boxes) for _, boxes in chunk)
                if crops >= most or sum(len(file) for file, _ in chunk) >= CHUNK_BYTES:
                    yield chunk
                    chunk = []
        if chunk:
            yield chunk

    def finish_chunk(self, results: list[Row | str]) -> None:
        """Take the results of the oldest chunk that is still out."""
        pairs = [(self._sent.popleft(), result) for result in results]
        if self.cache:
            self.cache.put((item.name, row) for item, row in pairs if not isinstance(row, str))
        self._receive([Outcome(item.row, item.digest, result) for item, result in pairs])

    def _unknown(self) -> Iterator[tuple[Path | bytes, list[int]]]:
        """Finish the rows of unchanged files whose features are kept, and yield the others."""
        every = iter(self.rows_of)
        while sources := list(islice(every, NAMES_AT_ONCE)):
            recalled = zip(sources, self.seen.recall(sources), strict=True) if self.seen else ()
            contents = {
                row: content for file, content in recalled if content for row in self.rows_of[file]
            }
            finished = contents.keys() - {item.row for item in self._from_cache(contents)}
            for source in sources:
                if rows := [row for row in self.rows_of[source] if row not in finished]:
                    yield source, rows
            if self.seen:
                self.seen.save()

    def _look_up(self, source: Path | bytes, rows: list[int]) -> tuple[bytes, Iterator[_Wanted]]:
        """Finish the rows that need no work; return the file's content and the other rows."""
        try:
            data, content = (self.seen.read if self.seen else read_content)(source)
        except InputError as error:
            self._receive([Outcome(row, "", str(error)) for row in rows])
            return b"", iter(())
        return data, iter(self._from_cache(dict.fromkeys(rows, content)))

    def _from_cache(self, contents: dict[int, Content]) -> list[_Wanted]:
        """Finish those of some rows that the cache has, and return the others."""
        items = [
            _Wanted(row, content.digest, content.name(self._pictures[row].box, self._levels))
            for row, content in contents.items()
        ]
        kept = self.cache.get([item.name for item in items]) if self.cache else {}
        if kept:
            self._receive(
                [Outcome(row, digest, kept[name]) for row, digest, name in items if name in kept]
            )
        return [item for item in items if item.name not in kept]
