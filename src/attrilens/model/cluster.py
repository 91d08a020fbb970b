"""A Dask cluster as a `Mapper`: the same tasks as on one machine, in the same order."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from operator import call
from typing import Any

from attrilens.core.blocks.mapper import Mapper, in_order
from attrilens.errors import InputError, require

CONNECT_SECONDS = 10


@contextmanager
def cluster_mapper(scheduler: Any) -> Iterator[Mapper]:
    """Run tasks through a ``distributed.Client``, or through the scheduler at an address."""
    if not isinstance(scheduler, str):
        yield partial(_map, scheduler)
        return
    distributed = require("distributed", "A scheduler", "attrilens with the 'dask' extra")
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
    with client:
        yield partial(_map, client)


def _map(client: Any, function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
    if not (threads := sum(client.nthreads().values())):
        raise InputError("The Dask scheduler has no workers. Start some with 'dask worker'.")
    # As the result of a task, the function and its arrays travel once to each worker, and the
    # scheduler can make them again if a worker dies, which it cannot do for scattered data.
    shared = _submit(client, pickle.loads, pickle.dumps(function))
    yield from in_order((_submit(client, call, shared, task) for task in tasks), 2 * threads)


def _submit(client: Any, *call: Any) -> Any:
    return client.submit(*call, pure=False)
