"""Run a backbone over pictures: through the cache, on every core or on a cluster."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, islice
from multiprocessing import current_process
from pathlib import Path
from typing import NamedTuple

import numpy as np

from attrilens.core.blocks.mapper import Mapper
from attrilens.core.blocks.threads import cores, one_blas_thread, thread_pool
from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone, unusable
from attrilens.images.backbones.devices import is_accelerator
from attrilens.images.cache_table import NAMES_AT_ONCE, Row
from attrilens.images.chunks import Chunk, KnownFile, decode_chunk
from attrilens.images.decode import Crop
from attrilens.images.feature_cache import FeatureCache
from attrilens.images.picture import Picture
from attrilens.images.processes import decode_apart, survey
from attrilens.images.seen_files import Content, SeenFiles, read_content

CHUNK_CROPS = 32
CHUNK_BYTES = 8 * 2**20
# Threads decode fewer pictures sooner than processes start.
FEWEST_FOR_PROCESSES = 512
# With processes, files are surveyed and features committed in larger lots, as each takes a wait.
SURVEYED, CHUNKS_A_COMMIT = 2048, 16

_NOT_FINITE = "the backbone returned NaN or infinity"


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
    with_tokens: bool = False,
) -> None:
    """Pass every picture's outcome to `receive`, a few at a time and in no fixed order.

    A vector starts with the features. `with_tokens`, the packed tokens are sure to follow them.
    """
    in_processes = mapper is None and _wants_processes(backbone, len(pictures))
    with ExitStack() as stack:
        job = _Job(pictures, backbone, receive, in_processes)
        if cache:
            job.cache = stack.enter_context(closing(FeatureCache(backbone, progress, with_tokens)))
            job.seen = stack.enter_context(closing(SeenFiles()))
        # A short job is cut finer, so that it still fills the cores.
        chunks = job.chunks(most=min(CHUNK_CROPS, max(1, len(pictures) // (4 * cores()))))
        if (first := next(chunks, None)) is None:
            return
        if mapper is None:
            if backbone.uses_blas:  # Pictures take a core each, and BLAS would fight them for it.
                stack.enter_context(one_blas_thread())
            backbone.start(progress)
            threads = 2 * cores() if in_processes else cores()  # No process waits for a chunk.
            mapper = stack.enter_context(thread_pool(threads)) if len(pictures) > 1 else map
        work = partial(describe_chunk, backbone, in_processes=in_processes)
        results = mapper(work, chain([first], chunks))
        while finished := list(islice(results, CHUNKS_A_COMMIT if in_processes else 1)):
            job.finish(list(chain.from_iterable(finished)))


def _wants_processes(backbone: Backbone, count: int) -> bool:
    allowed = not current_process().daemon  # As the workers of a multiprocessing.Pool are.
    return allowed and is_accelerator(backbone.device) and count >= FEWEST_FOR_PROCESSES


def describe_chunk(backbone: Backbone, chunk: Chunk, in_processes: bool) -> list[Row | str]:
    """The features, tokens and hash of each box in `chunk`, or the cause of its failure."""
    crops = (decode_apart if in_processes else decode_chunk)(chunk, backbone.size, backbone.levels)
    pixels = [crop.pixels for crop in crops if isinstance(crop, Crop)]
    if not pixels:
        return [cause for cause in crops if isinstance(cause, str)]
    features, tokens = backbone.features_and_tokens(np.stack(pixels))
    if features.shape != (len(pixels), backbone.width):
        raise unusable(f"its `width` is not {backbone.width}")

    results, vectors = list[Row | str](), zip(features, tokens, strict=True)
    for crop in crops:
        if isinstance(crop, str):
            results.append(crop)
            continue
        x, packed = next(vectors)
        row = x.astype("<f4").tobytes() + packed.tobytes(), crop.hash
        results.append(row if np.isfinite(x).all() else _NOT_FINITE)
    return results


class _Wanted(NamedTuple):
    """A row that is still to be decoded, with its file's digest and its name in the cache."""

    row: int
    digest: str
    name: str


class _Job:
    """Finishes rows from the `cache` as their files come up, and from chunks as they return."""

    cache: FeatureCache | None = None
    seen: SeenFiles | None = None

    def __init__(
        self,
        pictures: Sequence[Picture],
        backbone: Backbone,
        receive: Callable[[list[Outcome]], None],
        in_processes: bool,
    ) -> None:
        self._in_processes = in_processes
        self._pictures, self._levels, self._receive = pictures, backbone.levels, receive
        self._sent: deque[_Wanted] = deque()
        self.rows_of: dict[Path | bytes, list[int]] = {}
        for row, picture in enumerate(pictures):
            self.rows_of.setdefault(picture.source, []).append(row)

    def chunks(self, most: int) -> Iterator[Chunk]:
        """Gather what the cache lacks, as it is asked for."""
        chunk: Chunk = []
        crops = size = 0
        # The few boxes of one picture are shared among the cores too.
        a_decoding = min(CHUNK_CROPS, math.ceil(len(self._pictures) / cores()))
        for file, wanted in self._files():
            for start in range(0, len(wanted), a_decoding):
                self._sent.extend(part := wanted[start : start + a_decoding])
                chunk.append((file, [self._pictures[item.row].box for item in part]))
                crops += len(part)
                size += len(file) if isinstance(file, bytes) else 0
                if crops >= most or size >= CHUNK_BYTES:
                    yield chunk
                    chunk, crops, size = [], 0, 0
        if chunk:
            yield chunk

    def finish(self, results: list[Row | str]) -> None:
        """Take the results of the oldest chunks that are still out."""
        pairs = [(self._sent.popleft(), result) for result in results]
        if self.cache:
            self.cache.put((item.name, row) for item, row in pairs if not isinstance(row, str))
        self._receive([Outcome(item.row, item.digest, result) for item, result in pairs])

    def _files(self) -> Iterator[tuple[bytes | KnownFile, list[_Wanted]]]:
        """Finish the rows of known files whose features are kept, and yield the other files."""
        every, window = iter(self.rows_of), SURVEYED if self._in_processes else NAMES_AT_ONCE
        while sources := list(islice(every, window)):
            known = self._contents(sources)
            contents = {row: known[source] for source in known for row in self.rows_of[source]}
            wanted = {item.row: item for item in self._from_cache(contents)}
            for source in sources:
                rows = [row for row in self.rows_of[source] if source not in known or row in wanted]
                if rows and self._in_processes and isinstance(source, Path) and source in known:
                    file = KnownFile(source.absolute(), known[source])
                    yield file, [wanted[row] for row in rows]
                elif rows:
                    yield self._look_up(source, rows)
            if self.seen:
                self.seen.save()

    def _contents(self, sources: list[Path | bytes]) -> dict[Path | bytes, Content]:
        """What some files hold, as far as that is known without reading them in this process."""
        recalled = zip(sources, self.seen.recall(sources), strict=True) if self.seen else ()
        known = {source: content for source, content in recalled if content}
        if self._in_processes:
            paths = [path for path in sources if isinstance(path, Path) and path not in known]
            for path, sighting in zip(paths, survey([p.absolute() for p in paths]), strict=True):
                if sighting:
                    known[path] = sighting.content
                if sighting and self.seen:
                    self.seen.remember(path, sighting)
        return known

    def _look_up(self, source: Path | bytes, rows: list[int]) -> tuple[bytes, list[_Wanted]]:
        """Finish the rows that need no work; return the file's content and the other rows."""
        try:
            data, content = (self.seen.read if self.seen else read_content)(source)
        except InputError as error:
            self._receive([Outcome(row, "", str(error)) for row in rows])
            return b"", []
        return data, self._from_cache(dict.fromkeys(rows, content))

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
