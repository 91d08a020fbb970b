"""Long work that goes on while the app answers."""

import threading
from collections.abc import Callable

from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.web.messages import TaskStatus
from attrilens.web.pictures import legible

SECONDS_TO_STOP = 5


class _StoppedError(Exception):
    """Raised at the work's next step, which is the one place where it can be reached."""


class Task(Progress):
    """Runs `work` on its own thread. `status` is replaced whole, so any thread may read it."""

    def __init__(self, work: Callable[[Progress], None]) -> None:
        self.status = TaskStatus(state="waiting")
        self._work, self._stopping = work, False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._once = threading.Lock()

    def start(self) -> None:
        if self._once.acquire(blocking=False):
            self._update(state="running")
            self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        if self._thread.is_alive():
            self._thread.join(SECONDS_TO_STOP)

    def _update(self, **changes: object) -> None:
        self.status = self.status.model_copy(update=changes)

    def __call__(self, stage: str, done: int, total: int) -> None:
        if self._stopping:
            raise _StoppedError
        self._update(stage=legible(stage), done=done, total=total)

    def note(self, text: str) -> None:
        if (note := legible(text)) not in self.status.notes:
            self._update(notes=[*self.status.notes, note])

    def _run(self) -> None:
        # An unforeseen error still ends the waiting, and then prints its traceback.
        error: str | None = "It stopped early. The terminal that runs the app may say why."
        try:
            self._work(self)
            error = None
        except InputError as cause:
            error = legible(str(cause))
        except _StoppedError:
            pass
        finally:
            self._update(state="failed" if error else "done", error=error)
