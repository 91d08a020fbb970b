"""The tokens of the views that a finder is trained on, in a `TokenStore`."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import batched, groupby
from math import prod
from pathlib import Path

import numpy as np

from attrilens.core.blocks.mapper import Mapper
from attrilens.core.blocks.threads import cores, thread_pool
from attrilens.core.finding.scan import Size, View
from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.images.backbones.tokeniser import Tokeniser
from attrilens.images.canvases import canvases
from attrilens.images.sources import read_source
from attrilens.images.token_store import TokenStore, as_int8

STAGE = "Embedding scenes"
VIEWS_A_TASK = 8


@dataclass(frozen=True)
class PictureView:
    """One `view` of the picture in a file that has this `digest`."""

    source: Path | bytes
    digest: str
    view: View


@dataclass(frozen=True)
class ViewTokens:
    """Each view is one part of the `store`, named by its pixels, so trainings can share it."""

    store: TokenStore
    tokeniser: Tokeniser
    canvas: Size

    def fill(self, views: Sequence[PictureView], progress: Progress, mapper: Mapper | None) -> None:
        """Embed the views that the store lacks. Those of one picture should follow each other."""
        missing = [view for view in dict.fromkeys(views) if not self.store.has(self.name(view))]
        if not missing:
            return
        self.store.require_room([self.name(view) for view in missing], prod(self._shape))
        lots = [
            lot
            for _, of_picture in groupby(missing, lambda view: view.digest)
            for lot in batched(of_picture, VIEWS_A_TASK, strict=False)
        ]
        with ExitStack() as stack:
            if mapper is None:
                self.tokeniser.start(progress)
                mapper = stack.enter_context(thread_pool(cores()))
            progress(STAGE, done := 0, len(missing))
            results = mapper(partial(_embedded, self.tokeniser, self.canvas), _tasks(lots))
            for lot, parts in zip(lots, results, strict=True):
                for view, part in zip(lot, parts, strict=True):
                    self.store.keep(self.name(view), part)
                progress(STAGE, done := done + len(lot), len(missing))

    def read(self, view: PictureView) -> np.ndarray:
        """Int8 (rows, columns, channels)."""
        tokens = np.empty(self._shape, np.int8)
        self.store.read_into(tokens, self.name(view))
        return tokens

    def name(self, item: PictureView) -> str:
        view, tokeniser = item.view, self.tokeniser
        facts = tokeniser.key, tokeniser.levels, item.digest, view.window, view.size, view.mirror
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]

    @property
    def _shape(self) -> tuple[int, int, int]:
        return *self.tokeniser.grid, self.tokeniser.width


def _tasks(lots: list[tuple[PictureView, ...]]) -> Iterator[tuple[bytes, list[View]]]:
    for lot in lots:
        source = lot[0].source
        data = read_source(source)
        if hashlib.sha256(data).hexdigest() != lot[0].digest:
            raise InputError(f"{source!s} changed during the training. Train again.")
        yield data, [item.view for item in lot]


def _embedded(tokeniser: Tokeniser, canvas: Size, task: tuple[bytes, list[View]]) -> list[bytes]:
    data, views = task
    pixels = canvases(data, views, canvas, tokeniser.levels)
    return [as_int8(tokeniser.tokens(each)).tobytes() for each in pixels]
