"""Pictures' features, kept apart from any model, so that a new model reads no picture."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import fields
from itertools import product

import numpy as np

from attrilens.core.blocks.rows import Block, Rows
from attrilens.core.progress import Progress
from attrilens.errors import listing
from attrilens.images.backbones.base import Backbone
from attrilens.images.embed import STAGE, Embedding, embed
from attrilens.images.picture import Picture

SMALLEST_PART, LARGEST_PART = 16, 2048
Check = Callable[[Sequence[Picture]], Sequence[str | None]]
"""Gives, for each picture, None or the reason why it may not be used."""


class FeaturePool:
    """Embeds `pictures` in order, a part at a time, while other threads use the first `done`."""

    def __init__(self, pictures: Sequence[Picture], backbone: Backbone) -> None:
        self.pictures, self.backbone, self.done = pictures, backbone, 0
        self.embedding = Embedding.empty(len(pictures), backbone.width)
        self.ok = np.zeros(len(pictures), bool)
        self._lock = threading.Lock()

    def extend(self, pictures: Sequence[Picture]) -> None:
        """Add pictures at the end, even while the pool is being filled."""
        with self._lock:
            grown = Embedding.empty(len(self.pictures) + len(pictures), self.backbone.width)
            _copy(self.embedding, self.done, grown, 0)
            self.embedding, self.ok = grown, np.r_[self.ok, np.zeros(len(pictures), bool)]
            self.pictures = [*self.pictures, *pictures]

    def fill(
        self,
        progress: Progress,
        after_part: Callable[[], object] = bool,
        check: Check | None = None,
    ) -> None:
        """Embed what is left. A part grows with those before it, so the first are ready soon."""
        while (start := self.done) < (total := len(self.pictures)):
            size = int(np.clip(start // 2, SMALLEST_PART, LARGEST_PART))
            part, steps = self.pictures[start : start + size], _Part(progress, start, total)
            found = embed(part, self.backbone, progress=steps, expect_files=False)
            for i, refusal in enumerate(check(part) if check else ()):
                found.problems[i] = found.problems[i] or refusal
            with self._lock:
                _copy(found, len(part), self.embedding, start)
                self.ok[start : start + len(part)] = [not cause for cause in found.problems]
                self.done += len(part)
            after_part()

    def blocks(self, start: int, stop: int) -> tuple[Block, ...]:
        """The readable rows between two places. They are read when they are loaded."""
        wanted = self.ok.copy()
        wanted[:start] = wanted[stop:] = False
        return Rows.of(self.embedding.features).select(wanted).blocks


def note_failures(pool: FeaturePool, progress: Progress) -> None:
    """Name the pictures of a filled pool that could not be read."""
    causes = zip(pool.pictures, pool.embedding.problems, strict=True)
    if failures := [f"{getattr(p.source, 'name', '')} ({cause})" for p, cause in causes if cause]:
        count = f"{len(failures):,} of {len(pool.pictures):,}"
        progress.note(f"{count} pictures could not be read: {listing(failures)}.")


def _copy(source: Embedding, count: int, target: Embedding, start: int) -> None:
    for first, field in product(range(0, count, LARGEST_PART), fields(Embedding)):
        part = getattr(source, field.name)[first : min(first + LARGEST_PART, count)]
        getattr(target, field.name)[start + first : start + first + len(part)] = part


class _Part(Progress):
    """Reports one part's steps as steps of the whole."""

    def __init__(self, whole: Progress, start: int, total: int) -> None:
        self._whole, self._start, self._total = whole, start, total

    def __call__(self, stage: str, done: int, total: int) -> None:
        own = stage == STAGE
        self._whole(stage, *((self._start + done, self._total) if own else (done, total)))

    def note(self, text: str) -> None:
        self._whole.note(text)
