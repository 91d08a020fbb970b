"""Pictures' features, kept apart from any model, so that a new model reads no picture."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from attrilens.core.progress import Progress
from attrilens.data.picture import Picture
from attrilens.images.backbones.base import Backbone
from attrilens.images.embed import STAGE, Embedding, embed

SMALLEST_PART, LARGEST_PART = 16, 2048


class FeaturePool:
    """Embeds `pictures` in order, a part at a time, while other threads use the first `done`."""

    def __init__(self, pictures: Sequence[Picture], backbone: Backbone) -> None:
        self.pictures, self.backbone, self.done = pictures, backbone, 0
        self.embedding = Embedding.empty(len(pictures), backbone.width)
        self.ok = np.zeros(len(pictures), bool)

    def fill(self, progress: Progress, after_part: Callable[[], object] = bool) -> None:
        """Embed what is left. A part grows with those before it, so the first are ready soon."""
        total, whole = len(self.pictures), self.embedding
        while (start := self.done) < total:
            part = slice(start, start + int(np.clip(start // 2, SMALLEST_PART, LARGEST_PART)))
            found = embed(
                self.pictures[part],
                self.backbone,
                progress=_Part(progress, start, total),
                expect_files=False,
            )
            whole.features[part], whole.hashes[part] = found.features, found.hashes
            whole.problems[part], whole.digests[part] = found.problems, found.digests
            self.ok[part] = [not cause for cause in found.problems]
            self.done += len(found.problems)
            after_part()

    def runs(self, start: int, stop: int) -> Iterator[slice]:
        """The readable rows between two places, as slices, so that no features are copied."""
        failed = np.flatnonzero(~self.ok[start:stop]) + start
        for first, last in pairwise([start - 1, *failed.tolist(), stop]):
            yield from (
                slice(i, min(i + LARGEST_PART, last)) for i in range(first + 1, last, LARGEST_PART)
            )


class _Part(Progress):
    """Reports one part's steps as steps of the whole."""

    def __init__(self, whole: Progress, start: int, total: int) -> None:
        self._whole, self._start, self._total = whole, start, total

    def __call__(self, stage: str, done: int, total: int) -> None:
        own = stage == STAGE
        self._whole(stage, *((self._start + done, self._total) if own else (done, total)))

    def note(self, text: str) -> None:
        self._whole.note(text)
