"""The workspace of `attrilens label`, whose model is trained again as the answers come."""

import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from attrilens.core.progress import Notes, Progress
from attrilens.errors import InputError
from attrilens.images.depth import Levels
from attrilens.images.picture import Picture
from attrilens.labelling.work import Labelling, TooEarlyError
from attrilens.model.terminal import printable
from attrilens.storage.contents import ModelContents
from attrilens.web.gallery import COLUMNS, Gallery, refuse_too_many
from attrilens.web.pictures import legible
from attrilens.web.task import Task
from attrilens.web.workspace import Loaded, Workspace
from attrilens.words.teacher import Sample

# Training starts when the user has been on a page this long, and takes at most a fifth of the time.
QUIET_SECONDS, REST = 2, 4
MOST_HITS = 5000


class Messages(Notes):
    """Notes for the terminal, which the next answer of the API carries to the page too."""

    def note(self, text: str) -> None:
        if text not in self.texts:
            print(printable(text), file=sys.stderr)
            super().note(text)

    def take(self) -> list[str]:
        texts, self.texts = self.texts, []
        return [legible(text) for text in texts]


class LabellingWorkspace(Workspace):
    """All views range over the table's rows, with the features that the labelling makes."""

    labelling = True

    def __init__(self, work: Labelling, messages: Messages, words: bool) -> None:
        assert work.output is not None and work.features.pool is not None
        self.work, self.messages, self._pool = work, messages, work.features.pool
        self._words = words
        self.unsaved: str | None = None
        self._tiles: list[tuple[str | None, str, object]] = []
        self._changed, self._closing = threading.Event(), threading.Event()
        self._saver = threading.Thread(target=self._keep_saving, daemon=True)
        work.in_background = True
        super().__init__(work.output, work.images, work.table)
        refuse_too_many(len(self._pool.pictures))
        files = [p.source for p in self._pool.pictures[:100] if isinstance(p.source, Path)]
        outside = [file for file in files if file.is_file() and not self.pictures.admit(file)]
        if 2 * len(outside) > len(files):
            raise InputError(
                f"The app shows only pictures inside {self.root}, but {outside[0]} is at "
                f"{outside[0].resolve()}. Give --images a folder that holds them."
            )

    def start(self) -> None:
        super().start()
        self._saver.start()
        # Work that was begun with words goes on with them.
        if self._words or ((saved := self.current().saved) and saved.record.guessed is not None):
            self.teacher.start()

    def close(self) -> None:
        self._closing.set()
        self._changed.set()
        self._saver.join()
        super().close()

    def current(self) -> Loaded:
        with self._lock:
            # The table may have gained rows since the scan ended.
            if self._loaded.scan.status.state == "done" and self.work.features.pending:
                self._loaded = replace(self._loaded, scan=Task(self._embed))
                self._loaded.scan.start()
        return super().current()

    def levels(self) -> Levels:
        return self._pool.backbone.levels

    def changed(self) -> None:
        """Have the model trained again soon."""
        self._changed.set()

    def save(self) -> None:
        """Bring the model file up to date, if there are answers enough."""
        try:
            with suppress(TooEarlyError):
                self.work.model()
            self.unsaved = None
        except InputError as error:
            self.unsaved = legible(f"The answers are safe, but the model is not saved. {error}")

    def tile(self, row: int) -> dict[str, object]:
        """The `COLUMNS` of a row that is ready. Call it while the labelling is being read."""
        return dict(zip(COLUMNS, self._tiles[self.work.features.slots[row]], strict=True))

    def hits(self, query: str) -> np.ndarray:
        """The slots that fit a query, the best first."""
        loaded = self.current()
        collection = loaded.gallery.scored(loaded.model).collection
        return np.asarray(collection.carried.index[collection.search(query, MOST_HITS).index])

    def _first(self) -> Loaded:
        return Loaded(None, None, Gallery(), Task(self._embed))

    def _following(self, model: ModelContents) -> Loaded:
        return replace(self._loaded, saved=model if model.backbone == self._pool.backbone else None)

    def _embed(self, progress: Progress) -> None:
        self._pool.backbone.start(progress)
        self.work.features.fill(progress, self._admit)
        self._pool.note_failures(progress)
        self.changed()

    def _look(self, progress: Progress) -> Sample:
        sample = self.work.learn_words(progress)
        self.changed()
        return sample

    def _admit(self, pictures: Sequence[Picture]) -> list[str | None]:
        root = self.root or Path()
        for picture in pictures:
            path = Path(str(picture.source))
            name = path.relative_to(root) if path.is_relative_to(root) else path
            self._tiles.append((self.pictures.admit(path), legible(name.as_posix()), picture.box))
        self._loaded.gallery.show(self._pool, pd.DataFrame(self._tiles, None, COLUMNS, object))
        keys = (key for key, *_ in self._tiles[-len(pictures) :])
        return [None if key else "it is outside the folder" for key in keys]

    def _keep_saving(self) -> None:
        pause: float = QUIET_SECONDS
        while True:
            self._changed.wait()
            last = self._closing.wait(pause)
            self._changed.clear()
            began = time.monotonic()
            self.save()
            pause = max(QUIET_SECONDS, REST * (time.monotonic() - began))
            if last:
                break
            if self._closing.is_set():
                self._changed.set()
        if self.unsaved:
            self.messages.note(self.unsaved)
