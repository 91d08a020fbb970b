"""Progress bars and notes on standard error."""

import re
import sys
import time
from typing import Any

from attrilens.core.progress import Progress

SECONDS_BETWEEN_LINES = 15
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """`text` with control codes spelled out, so that a name cannot steer the terminal."""
    return _CONTROL.sub(lambda code: code[0].encode("unicode_escape").decode(), str(text))


class TerminalProgress(Progress):
    """Draws bars in a terminal or notebook, or writes a rare line to a log."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._bar: Any = None
        self._stage = ""
        self._last_line = time.monotonic()

    def __call__(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage or done >= total:
            self.close()
        if done < total and self._live:
            self._draw(stage, done, total)
        elif done < total and time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES:
            print(f"{stage}: {done:,} of {total:,}" if done else stage, file=sys.stderr)
            self._last_line = time.monotonic()

    def note(self, text: str) -> None:
        self.close()
        print(printable(text), file=sys.stderr)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
        self._bar, self._stage = None, ""

    def _draw(self, stage: str, done: int, total: int) -> None:
        if self._bar is None:
            from rich import progress
            from rich.console import Console

            columns = [progress.SpinnerColumn(), progress.TextColumn(stage, markup=False)]
            if total > 2:
                columns += [progress.BarColumn(), progress.MofNCompleteColumn()]
                columns += [progress.TimeRemainingColumn()]
            self._bar = progress.Progress(*columns, console=Console(stderr=True), transient=True)
            self._stage = stage
            self._bar.add_task(stage, total=total)
            self._bar.start()
        self._bar.update(0, completed=done)
