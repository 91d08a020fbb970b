"""Keeping the model of a table that is being labelled trained and saved."""

import threading
import time
from contextlib import suppress

from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.labelling.trainer import TooEarlyError
from attrilens.labelling.work import Labelling
from attrilens.web.pictures import legible

# Training starts when the user has been on a page this long, and takes at most a fifth of the time.
QUIET_SECONDS, REST = 2, 4


class AutoSaver:
    """Saves on its own thread, and once more when it is closed. `unsaved` says why it could not."""

    def __init__(self, work: Labelling, progress: Progress) -> None:
        self._work, self._progress = work, progress
        self.unsaved: str | None = None
        self._changed, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep_saving, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._changed.set()
        self._thread.join()

    def changed(self) -> None:
        """Have the model trained again soon."""
        self._changed.set()

    def save(self) -> None:
        """Bring the model file up to date, if there are answers enough."""
        try:
            with suppress(TooEarlyError):
                self._work.model()
            self.unsaved = None
        except InputError as error:
            self.unsaved = legible(f"The answers are safe, but the model is not saved. {error}")
            self.changed()  # The cause may pass with no new answer.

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
            self._progress.note(self.unsaved)
