"""The teacher of words, which looks at the app's pictures once the user has asked for it."""

import threading
from collections.abc import Callable

from fastapi import HTTPException

from attrilens.core.progress import Progress
from attrilens.images.backbones.siglip import CHECKPOINT
from attrilens.images.backbones.weights import at_hand
from attrilens.web.messages import WordsStatus
from attrilens.web.task import Task
from attrilens.words.teacher import Sample


class Teacher:
    """`look` gives the sample, whose rows are the gallery's. A look that failed can start again."""

    def __init__(self, look: Callable[[Progress], Sample]) -> None:
        self._look, self._task, self._lock = look, Task(self._run), threading.Lock()
        self._sample: Sample | None = None

    def start(self) -> None:
        with self._lock:
            if self._task.status.state == "failed":
                self._task = Task(self._run)
            self._task.start()

    def stop(self) -> None:
        self._task.stop()

    def status(self) -> WordsStatus:
        size = 0 if at_hand(CHECKPOINT) else CHECKPOINT.megabytes
        return WordsStatus(look=self._task.status, download_megabytes=size)

    @property
    def sample(self) -> Sample:
        if self._sample is None:
            raise HTTPException(409, "The teacher of words has not seen the pictures yet.")
        return self._sample

    def _run(self, progress: Progress) -> None:
        self._sample = self._look(progress)
