"""Where one call reports its progress and runs its parts."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any

from attrilens.core.blocks.mapper import Mapper
from attrilens.core.progress import Callback, CallbackProgress, Progress
from attrilens.model.terminal import TerminalProgress


@dataclass(frozen=True)
class Job:
    """A `Progress`, and the cluster's `Mapper` if there is a cluster. Without `cache`, the
    features that it makes are not kept.
    """

    progress: Progress
    mapper: Mapper | None = None
    cache: bool = True

    def note(self, *texts: str) -> None:
        for text in texts:
            self.progress.note(text)


@contextmanager
def start(progress: Callback | None = None, scheduler: Any = None) -> Iterator[Job]:
    """Report to standard error unless there is a `progress`; work here unless on a `scheduler`."""
    with ExitStack() as stack:
        mapper = None
        if scheduler is not None:
            from attrilens.model.cluster import cluster_mapper

            mapper = stack.enter_context(cluster_mapper(scheduler))
        if progress is None:
            progress = stack.enter_context(closing(TerminalProgress()))
        yield Job(
            progress if isinstance(progress, Progress) else CallbackProgress(progress), mapper
        )
