"""Pictures' features, kept apart from any model, so that a new model reads no picture."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from attrilens.core.blocks.mapper import Mapper
from attrilens.core.blocks.row_file import empty_rows
from attrilens.core.blocks.rows import Rows
from attrilens.core.progress import Progress, silent
from attrilens.errors import listing
from attrilens.images.backbones.base import Backbone
from attrilens.images.cache import cache_folder
from attrilens.images.describing import Outcome, describe
from attrilens.images.picture import Picture
from attrilens.images.sources import refuse_mostly_missing

STAGE = "Embedding"
SMALLEST_PART, LARGEST_PART = 16, 2048

Check = Callable[[Sequence[Picture]], Sequence[str | None]]
"""Gives, for each picture, None or the reason why it may not be used."""


class Embedding:
    """Room for the features of `pictures`. It is filled in order, and may grow meanwhile, while
    other threads use the first `done` rows.

    Attributes
    ----------
    features : float32 (n, d), NaN in the rows that failed. Many rows are on disk.
    ok : (n,) the rows that are done and did not fail.
    problems : the cause of each row's failure, in a few words, or None.
    digests : the SHA-256 of each row's file; empty where it could not be read.
    hashes : uint8 (n, 64), the perceptual hash of each picture or box.
    """

    def __init__(self, pictures: Sequence[Picture], backbone: Backbone) -> None:
        self.pictures, self.backbone, self.done = pictures, backbone, 0
        self.features = empty_rows(len(pictures), backbone.width, cache_folder())
        self.ok = np.zeros(len(pictures), bool)
        self.problems: list[str | None] = [None] * len(pictures)
        self.digests = [""] * len(pictures)
        self.hashes = np.zeros((len(pictures), 64), np.uint8)
        self._lock = threading.Lock()

    @property
    def rows(self) -> Rows:
        """All the features, which are read when they are loaded."""
        return Rows.of(self.features, layout=self.backbone.layout)

    def extend(self, pictures: Sequence[Picture]) -> None:
        """Add pictures at the end."""
        with self._lock:
            count, more = len(self.pictures), len(pictures)
            grown = empty_rows(count + more, self.backbone.width, cache_folder())
            # One more part than is done may have been written.
            written = min(self.done + LARGEST_PART, count)
            for start in range(0, written, LARGEST_PART):
                part = slice(start, min(start + LARGEST_PART, written))
                grown[part] = self.features[part]
            self.features = grown
            self.ok = np.pad(self.ok, (0, more))
            self.problems += [None] * more
            self.digests += [""] * more
            self.hashes = np.pad(self.hashes, [(0, more), (0, 0)])
            self.pictures = [*self.pictures, *pictures]

    def fill(
        self,
        progress: Progress,
        after_part: Callable[[], object] = bool,
        check: Check | None = None,
    ) -> None:
        """Embed what is left. A part grows with those before it, so the first are ready soon."""
        while self.done < len(self.pictures):
            size = int(np.clip(self.done // 2, SMALLEST_PART, LARGEST_PART))
            self._fill_part(size, progress, check=check)
            after_part()

    def note_failures(self, progress: Progress) -> None:
        """Name the pictures that could not be read."""
        # A row that waits for its boxes has no picture yet.
        pairs = [(p, why) for p, why in zip(self.pictures, self.problems, strict=True) if p.source]
        if failed := [f"{getattr(p.source, 'name', '')} ({cause})" for p, cause in pairs if cause]:
            count = f"{len(failed):,} of {len(pairs):,}"
            progress.note(f"{count} pictures could not be read: {listing(failed)}.")

    def _fill_part(
        self,
        size: int,
        progress: Progress,
        mapper: Mapper | None = None,
        cache: bool = True,
        check: Check | None = None,
    ) -> None:
        start = finished = self.done
        pictures = self.pictures[start : start + size]

        def receive(outcomes: list[Outcome]) -> None:
            nonlocal finished
            with self._lock:
                for row, digest, result in outcomes:
                    self._store(start + row, digest, result)
            finished += len(outcomes)
            progress(STAGE, finished, len(self.pictures))

        if pictures and not start:
            progress(STAGE, 0, len(self.pictures))
        describe(pictures, self.backbone, receive, progress, mapper, cache)
        for row, refusal in enumerate(check(pictures) if check else (), start):
            self.problems[row] = self.problems[row] or refusal
        with self._lock:
            self.ok[start:finished] = [not cause for cause in self.problems[start:finished]]
            self.done = finished

    def _store(self, row: int, digest: str, result: tuple[bytes, bytes] | str) -> None:
        self.digests[row] = digest
        if isinstance(result, str):
            self.features[row] = np.full(self.backbone.width, np.nan, np.float32)
            self.problems[row] = result
        else:
            self.features[row] = np.frombuffer(result[0], "<f4", self.backbone.width)
            self.hashes[row] = np.frombuffer(result[1], np.uint8)
            self.problems[row] = None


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
    if expect_files:
        refuse_mostly_missing(dict.fromkeys(picture.source for picture in pictures))
    embedding = Embedding(pictures, backbone)
    embedding._fill_part(len(pictures), progress, mapper, cache)
    return embedding
