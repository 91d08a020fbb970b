"""Share jobs among this machine's cores."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
from threadpoolctl import ThreadpoolController, threadpool_limits

from attrilens.core.blocks.mapper import Mapper, in_order
from attrilens.core.blocks.rows import Block, Rows

FEWEST_CELLS = 2**20
_in_use = threading.Lock()


def cores() -> int:
    """The cores that this process may use, or fewer if ``OMP_NUM_THREADS`` says so."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(count or 1, (int(asked) if asked.isdecimal() else 0) or count or 1)


@contextmanager
def thread_pool(count: int) -> Iterator[Mapper]:
    """Lend a ``map`` over `count` threads, which takes tasks only a little ahead of its results.

    No thread outlives the call, which keeps a later fork safe.
    """
    pool = ThreadPoolExecutor(count)
    try:
        yield lambda work, tasks: in_order((pool.submit(work, task) for task in tasks), 4 * count)
    finally:
        pool.shutdown(cancel_futures=True)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the libraries are listed)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def threaded(worthwhile: bool = True) -> Iterator[Mapper]:
    """Lend a ``map`` over as many threads as BLAS may use, holding BLAS to one meanwhile.

    BLAS's limit belongs to the process, so one caller has the threads at a time and the others get
    the built-in ``map``.
    """
    if not (worthwhile and _in_use.acquire(blocking=False)):
        yield map
        return
    try:
        count = min((library["num_threads"] for library in _blas().info()), default=cores())
        with _blas().limit(limits=1), thread_pool(count) as mapper:
            yield map if count == 1 else mapper
    finally:
        _in_use.release()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread, for work that takes a core to each of its own threads.

    Unlike `threaded`, it does not import SciPy. Another caller that has the limit keeps it.
    """
    if not _in_use.acquire(blocking=False):
        yield
        return
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        _in_use.release()


@contextmanager
def threaded_rows(X: Rows) -> Iterator[Rows]:
    """Lend the same rows with their passes threaded, unless they are few or on a cluster."""
    local = X.mapper is map and len(X) * X.width >= FEWEST_CELLS
    with threaded(local) as mapper:
        if local:
            parts = min(cores(), 8) if len(X.blocks) < 4 * cores() else 1
            blocks = tuple(part for block in X.blocks for part in _cut(block, parts))
            X = replace(X, blocks=blocks, mapper=mapper)
        yield X


def _cut(block: Block, parts: int) -> list[Block]:
    if block.keep is not None:
        return [block]
    edges = np.unique(np.linspace(block.span.start, block.span.stop, parts + 1).astype(int))
    offset = block.first_row - block.span.start
    return [Block(block.source, slice(a, b), offset + a) for a, b in pairwise(edges.tolist())]
