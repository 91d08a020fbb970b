"""How a long job says where it is, and what the user should know."""

from collections.abc import Callable

Callback = Callable[[str, int, int], None]
"""What users pass as ``progress``: it takes ``(stage, done, total)``, and a note has total 0."""


class Progress:
    """Takes a job's steps and its notes. This base shows neither."""

    def __call__(self, stage: str, done: int, total: int) -> None:
        """`done` of a stage's `total` steps are finished."""

    def note(self, text: str) -> None:
        """Tell the user something about their input or their result."""


class CallbackProgress(Progress):
    """Sends both steps and notes to a user's `Callback`."""

    def __init__(self, callback: Callback) -> None:
        self._callback = callback

    def __call__(self, stage: str, done: int, total: int) -> None:
        self._callback(stage, done, total)

    def note(self, text: str) -> None:
        self._callback(text, 0, 0)


class Notes(Progress):
    """Keeps the notes, each once."""

    def __init__(self) -> None:
        self.texts: list[str] = []

    def note(self, text: str) -> None:
        if text not in self.texts:
            self.texts = [*self.texts, text]


silent = Progress()
