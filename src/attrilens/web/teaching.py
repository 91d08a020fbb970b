"""What `attrilens label` adds to the app: a table that is being labelled, as its gallery."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from attrilens.core.progress import Notes, Progress
from attrilens.errors import InputError
from attrilens.images.picture import Picture
from attrilens.labelling.work import Labelling
from attrilens.model.terminal import printable
from attrilens.web.autosave import AutoSaver
from attrilens.web.gallery import COLUMNS, Gallery, refuse_too_many
from attrilens.web.pictures import Pictures, legible
from attrilens.words.teacher import Sample


class Messages(Notes):
    """Notes for the terminal, which the next answer of the API carries to the page too."""

    def __init__(self) -> None:
        super().__init__()
        self._thread = threading.local()

    @contextmanager
    def kept_apart(self) -> Iterator[list[str]]:
        """Collect this thread's notes for its own request, so that no other labeller gets them."""
        self._thread.notes = notes = list[str]()
        try:
            yield notes
        finally:
            self._thread.notes = None

    def note(self, text: str) -> None:
        if (own_notes := getattr(self._thread, "notes", None)) is not None:
            own_notes.append(legible(text))
        elif text not in self.texts:
            print(printable(text), file=sys.stderr)
            super().note(text)

    def take(self) -> list[str]:
        texts, self.texts = self.texts, []
        return [legible(text) for text in texts]


class Teaching:
    """All views range over the table's rows, with the features that the `work` makes.

    With `words`, the teacher of words starts with the app.
    """

    def __init__(self, work: Labelling, messages: Messages, words: bool) -> None:
        assert work.features.pool is not None
        self.work, self.messages, self.words = work, messages, words
        self.pool, self.gallery = work.features.pool, Gallery(self._retired_slots)
        self._root = work.images or work.table.parent
        self.pictures, self.saver = Pictures(self._root), AutoSaver(work, messages)
        self._tiles: list[tuple[str | None, str, object]] = []
        work.in_background = True
        refuse_too_many(len(self.pool.pictures))
        self._refuse_outside_pictures()

    def tile(self, row: int) -> dict[str, object]:
        """The `COLUMNS` of a row that is ready. Call it while the labelling is being read."""
        return dict(zip(COLUMNS, self._tiles[self.work.features.slots[row]], strict=True))

    def rows_of(self, tiles: Sequence[tuple[str, object]]) -> np.ndarray:
        """The row of each of some pictures' ids and boxes, or -1. Call it as `tile`."""
        slots, ready = self.work.features.slots.tolist(), self._tiles[:]
        rows = {ready[slot][::2]: row for row, slot in enumerate(slots) if slot < len(ready)}
        return np.array([rows.get(tile, -1) for tile in tiles], int)

    def read_pictures(self, progress: Progress) -> None:
        self.pool.backbone.start(progress)
        self.work.read_pictures(progress, self._admit)
        self.pool.note_failures(progress)
        self.saver.changed()

    def learn_words(self, progress: Progress) -> Sample:
        sample = self.work.learn_words(progress)
        self.saver.changed()
        return sample

    def _retired_slots(self) -> list[int]:
        """The pool's rows that the table no longer has."""
        slots = self.work.features.slots
        in_table = np.zeros(len(self.pool.pictures), bool)
        in_table[slots] = True
        return np.flatnonzero(~in_table).tolist()

    def _admit(self, pictures: Sequence[Picture]) -> list[str | None]:
        """Give tiles to some pictures, and say why any of them may not be read."""
        for picture in pictures:
            path = Path(str(picture.source))
            name = path.relative_to(self._root) if path.is_relative_to(self._root) else path
            self._tiles.append((self.pictures.admit(path), legible(name.as_posix()), picture.box))
        self.gallery.show(self.pool, pd.DataFrame(self._tiles, None, COLUMNS, object))
        keys = (key for key, *_ in self._tiles[-len(pictures) :])
        return [None if key else "it is outside the folder" for key in keys]

    def _refuse_outside_pictures(self) -> None:
        files = [p.source for p in self.pool.pictures[:100] if isinstance(p.source, Path)]
        outside = [file for file in files if file.is_file() and not self.pictures.admit(file)]
        if 2 * len(outside) > len(files):
            raise InputError(
                f"The app shows only pictures inside {self._root}, but {outside[0]} is at "
                f"{outside[0].resolve()}. Give --images a folder that holds them."
            )
