"""Training the finder and proposing boxes while the user is busy with a picture."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.labelling.boxes.boxer import Boxer

# After this long without a new answer, the finder catches up with the last few.
QUIET_SECONDS = 30
# The table may also change by other hands.
LOOK_EVERY_SECONDS = 5
SCANNED_BETWEEN_TRAININGS = 8
SECONDS_TO_STOP = 5


class _StoppedError(Exception):
    """Raised at a training's next step."""


class LookAhead(Progress):
    """Works on its own thread inside a ``with``, and calls `trained` for each new finder.

    Attributes
    ----------
    is_training : bool
    """

    def __init__(self, boxer: Boxer, notes: Progress, trained: Callable[[], None]) -> None:
        self.boxer, self.is_training = boxer, False
        self._notes, self._trained = notes, trained
        self._changed, self._stopping = threading.Event(), False
        self._changed_at, self._scanned = time.monotonic(), SCANNED_BETWEEN_TRAININGS
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping = True
        self._changed.set()
        self._thread.join(SECONDS_TO_STOP)

    def __call__(self, stage: str, done: int, total: int) -> None:
        if self._stopping:
            raise _StoppedError

    def note(self, text: str) -> None:
        self._notes.note(text)

    def changed(self) -> None:
        """Say that a picture was taken or answered."""
        self._changed_at = time.monotonic()
        self._changed.set()

    def _run(self) -> None:
        with suppress(_StoppedError):
            while not self._stopping:
                self._changed.clear()
                with suppress(InputError):  # Requests say what is wrong with the table.
                    if self._step():
                        continue
                self._changed.wait(LOOK_EVERY_SECONDS)

    def _step(self) -> bool:
        """Do the most pressing piece of work, and return whether there was any."""
        boxer = self.boxer
        scenes, order = boxer.pictures().scenes, boxer.order(boxer.lent())
        outdated, unscanned = (
            (order.outdated(), order.unscanned()) if boxer.trainer.finder else ([], [])
        )
        is_quiet = time.monotonic() - self._changed_at > QUIET_SECONDS
        is_due = boxer.trainer.is_due(scenes, exactly=is_quiet)
        if is_due and (self._scanned >= SCANNED_BETWEEN_TRAININGS or not outdated + unscanned):
            self.is_training = True
            try:
                boxer.trainer.train(scenes, self, exactly=is_quiet)
            finally:
                self.is_training, self._scanned = False, 0
            self._trained()
            return True
        for path in (outdated + unscanned)[:1]:
            boxer.proposer.propose(path)
            self._scanned += 1
        return bool(outdated + unscanned)
