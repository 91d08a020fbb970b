"""How a job hands out its parts."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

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
