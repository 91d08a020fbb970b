"""Running a finder on many pictures: on this machine's cores or a cluster, and from the cache."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np

from attrilens.core.blocks.mapper import Mapper
from attrilens.core.blocks.threads import cores, one_blas_thread, thread_pool
from attrilens.core.finding.detections import Detections
from attrilens.core.finding.suppression import WEAKEST
from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.images.cache_table import CacheTable, recent_table
from attrilens.images.finder import Finder
from attrilens.images.seen_files import SeenFiles

STAGE = "Finding objects"
KEPT_FINDERS = 4
PICTURES_A_COMMIT = 64
_OBJECT = np.dtype([("box", "<i4", 4), ("class", "<i4"), ("score", "<f4")])

Source = Path | bytes


def find_in(
    sources: Sequence[Source], finder: Finder, progress: Progress, mapper: Mapper | None = None
) -> Iterator[Detections | str]:
    """Each picture's objects, the weak ones too, or the cause of its failure.

    A `mapper` runs the pictures elsewhere, and is sent their bytes.
    """
    with ExitStack() as stack:
        seen = stack.enter_context(closing(SeenFiles()))
        table = stack.enter_context(closing(recent_table("objects", finder.key, 0, KEPT_FINDERS)))
        work = partial(_packed_objects, finder, map)
        if mapper is None:
            stack.enter_context(one_blas_thread())
            mapper = stack.enter_context(thread_pool(cores()))
            if finder.scan.scales:  # The cores share one picture's tiles, and so its pixels.
                work, mapper = partial(_packed_objects, finder, mapper), map
        done = 0
        for lot in batched(sources, PICTURES_A_COMMIT, strict=False):
            for result in _results(lot, seen, table, partial(mapper, work)):
                progress(STAGE, done := done + 1, len(sources))
                yield result if isinstance(result, str) else _unpacked(result)
            seen.save()


def _results(
    sources: Sequence[Source],
    seen: SeenFiles,
    table: CacheTable,
    run: partial[Iterator[bytes | str]],
) -> Iterator[bytes | str]:
    """The packed objects of each file: from the `table`, or else `run` and then kept there."""
    digests = [content.digest if content else "" for content in seen.recall(sources)]
    results: dict[int, bytes | str] = {}
    kept = table.get(digests)
    waiting: list[int] = []

    def unknown_files() -> Iterator[bytes]:
        for place, source in enumerate(sources):
            if digests[place] not in kept:
                try:
                    data, content = seen.read(source)
                except InputError as error:
                    results[place] = str(error)
                    continue
                digests[place] = content.digest
                kept.update(table.get([content.digest]))
            if digests[place] in kept:
                results[place] = kept[digests[place]][1]
            else:
                waiting.append(place)
                yield data

    given, new = 0, {}
    try:
        for count, result in enumerate(run(unknown_files())):
            results[waiting[count]] = result
            if isinstance(result, bytes):
                new[digests[waiting[count]]] = b"", result
            while given in results:
                yield results.pop(given)
                given += 1
    finally:
        table.put(new.items())
    yield from (results[place] for place in range(given, len(sources)))


def _packed_objects(finder: Finder, tiles: Mapper, data: bytes) -> bytes | str:
    finder.tokeniser.start()  # A network that cannot start is no fault of this picture's.
    try:
        objects = finder.find(data, WEAKEST, tiles)
    except InputError as error:
        return str(error)
    packed = np.empty(len(objects), _OBJECT)
    packed["box"], packed["class"], packed["score"] = objects.boxes, objects.classes, objects.scores
    return packed.tobytes()


def _unpacked(content: bytes) -> Detections:
    packed = np.frombuffer(content, _OBJECT)
    boxes, scores = packed["box"].astype(float), packed["score"].astype(float)
    return Detections(np.zeros(len(packed), int), boxes, packed["class"].astype(int), scores)
