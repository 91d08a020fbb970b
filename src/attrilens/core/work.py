"""How long jobs report their progress and hand out their parts."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the steps in all. With no steps, it is a note."""

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""A lazy, ordered ``map``: the built-in one, or one that runs picklable tasks on a cluster."""


def in_order(futures: Iterable[Any], ahead: int) -> Iterator[Any]:
    """The results of lazily submitted `futures`, with at most `ahead` more of them under way."""
    waiting: deque[Any] = deque()
    for future in futures:
        waiting.append(future)
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def silent(stage: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""
