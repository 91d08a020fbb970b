"""The pictures that the app's views range over, and their scores under the current model."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from attrilens.core.blocks.rows import Block
from attrilens.core.familiar import Familiar, Reason, overall_oddness
from attrilens.core.predictor import TrainedScores
from attrilens.core.progress import Progress, silent
from attrilens.errors import InputError, listing
from attrilens.images.embed import Embedding
from attrilens.images.patches import head_logits
from attrilens.images.picture import Picture
from attrilens.io.paths import images_in
from attrilens.model.search import Collection, searchable, searched
from attrilens.storage.contents import ModelContents
from attrilens.web.pictures import Pictures, legible

MAX_PICTURES = 250_000
COLUMNS = ["id", "name", "box"]
FOUND_AS = "found as"
"""A further column of found objects, with the class that the finder gave each."""


@dataclass(frozen=True)
class Scored:
    """The pictures that are ready, with their `COLUMNS`, as one training scores them."""

    collection: Collection
    parts: tuple[TrainedScores, ...] = ()

    def __len__(self) -> int:
        return len(self.collection.carried)


class Gallery:
    """A pool of features with the `COLUMNS` of each row. It is empty until it is given them.

    If the rows are objects that a model found, `scenes` has the `COLUMNS` of their whole pictures.
    A pool only grows, so `retired` gives its rows that no longer count, such as a deleted box.
    """

    def __init__(self, retired: Callable[[], list[int]] = list) -> None:
        self._find_retired, self._retired = retired, list[int]()
        self.pool: Embedding | None = None
        self.scenes: pd.DataFrame | None = None
        self._rows = pd.DataFrame(columns=COLUMNS)
        self._lock = threading.Lock()
        self._last: tuple[ModelContents, int, Scored] | None = None
        self._oddness: tuple[Familiar, int, np.ndarray] | None = None

    def show(self, pool: Embedding, rows: pd.DataFrame) -> None:
        """Take a pool, or more rows of the same one. Rows come before their features do."""
        with self._lock:
            self.pool, self._rows = pool, rows

    def add(self, pool: Embedding, pictures: list[Picture], rows: pd.DataFrame) -> None:
        """Extend a pool, and the rows with it."""
        with self._lock:
            pool.extend(pictures)
            self.pool, self._rows = pool, pd.concat([self._rows, rows], ignore_index=True)

    def ready(self) -> pd.DataFrame:
        """The rows whose features are there, or the `scenes` that they were found in."""
        if self.scenes is not None:
            return self.scenes
        self._follow_retired()
        pool, rows = self.pool, self._rows
        return rows if pool is None else rows[self._usable(pool)[: len(rows)]]

    def at(self, rows: np.ndarray) -> pd.DataFrame:
        """Those of some rows of the pool that may be shown, under their places among `rows`."""
        return self._rows.reindex(rows).reset_index(drop=True).dropna(subset="id")

    def oddest(self, familiar: Familiar) -> pd.DataFrame:
        """The rows that are ready, with their ``oddness``, the oddest first."""
        self._follow_retired()
        with self._lock:
            start, parts = 0, [np.empty((0, len(Reason)))]
            if self._oddness and self._oddness[0] is familiar:
                _, start, parts[0] = self._oddness
            stop, rows, blocks = self._since(start)
            oddness = np.concatenate([*parts, *(familiar.oddness(b.load()) for b in blocks)])
            self._oddness = familiar, stop, oddness
        overall = overall_oddness(oddness, _boxed(rows))
        return rows.assign(oddness=overall).sort_values("oddness", ascending=False)

    def count(self) -> int:
        if self.scenes is not None:
            return len(self.scenes)
        return 0 if self.pool is None else int(self._usable(self.pool).sum())

    def scored(self, model: ModelContents) -> Scored:
        """Score what `model`'s training has not scored yet."""
        self._follow_retired()
        with self._lock:
            start, schema, parts = 0, searchable(model), tuple[TrainedScores, ...]()
            known, count = np.empty((0, len(schema.columns) + 1)), 0
            if self._last and self._last[0].same_training(model):
                before, start, scored = self._last
                parts = scored.parts
                if before is model:
                    if start == (self.pool.done if self.pool else 0):
                        return scored
                    known, count = scored.collection.scores, len(parts)
            stop, rows, blocks = self._since(start)
            parts += tuple(self._trained_scores(model, block) for block in blocks)
            P = np.vstack([known, *(searched(model, part) for part in parts[count:])], dtype="f4")
            collection = Collection(model, rows, P, _boxed(rows), _proposed(model, rows))
            self._last = model, stop, Scored(collection, parts)
            return self._last[2]

    def _trained_scores(self, model: ModelContents, block: Block) -> TrainedScores:
        """The pool lacks the log-odds of an attention head, which the cache gives."""
        assert self.pool is not None
        X, backbone = block.load(), model.own_backbone()
        if backbone.without_head is not backbone:
            pictures = [self.pool.pictures[row] for row in block.row_numbers.tolist()]
            digests = [self.pool.digests[row] for row in block.row_numbers.tolist()]
            X = np.hstack([X, head_logits(pictures, digests, backbone, silent)[0]])
        return replace(model.predictor.score_trained(X), X=block)

    def _since(self, start: int) -> tuple[int, pd.DataFrame, tuple[Block, ...]]:
        """How far the pool has come, all its ready rows, and the features of those from `start`."""
        if (pool := self.pool) is None:
            return 0, self._rows[:0], ()
        stop, usable = pool.done, self._usable(pool)
        new = usable.copy()
        new[:start] = new[stop:] = False
        return stop, self._rows[:stop][usable[:stop]], pool.rows.select(new).blocks

    def _usable(self, pool: Embedding) -> np.ndarray:
        usable = pool.ok.copy()
        usable[self._retired] = False
        return usable

    def _follow_retired(self) -> None:
        retired = self._find_retired()
        with self._lock:
            if retired != self._retired:
                self._retired, self._last, self._oddness = retired, None, None


def _boxed(rows: pd.DataFrame) -> np.ndarray:
    return rows["box"].notna().to_numpy()


def _proposed(model: ModelContents, rows: pd.DataFrame) -> np.ndarray | None:
    if FOUND_AS not in rows:
        return None
    return pd.Index(model.classes.trained).get_indexer(pd.Index(rows[FOUND_AS]))


def refuse_too_many(count: int) -> None:
    if count > MAX_PICTURES:
        raise InputError(
            f"There are {count:,} pictures; the app's limit is {MAX_PICTURES:,}. "
            "Open a subfolder, or use attrilens search."
        )


def list_folder(
    folder: Path, pictures: Pictures, progress: Progress
) -> tuple[list[Picture], pd.DataFrame]:
    """A folder's pictures, and their `COLUMNS`."""
    refuse_too_many(len(paths := images_in(folder)))
    found = []
    for done, path in enumerate(paths):
        if done % 1000 == 0:
            progress("Listing", done, len(paths))
        found.append((pictures.admit(path), legible(path.relative_to(folder).as_posix()), None))
    if links := [name for key, name, _ in found if key is None]:
        progress.note(f"Links that lead outside the folder are left out: {listing(links)}.")
    inside = [Picture(path) for path, (key, *_) in zip(paths, found, strict=True) if key]
    rows = pd.DataFrame([row for row in found if row[0]], columns=COLUMNS, dtype=object)
    return inside, rows
