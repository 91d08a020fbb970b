"""Numba, for the loops that NumPy cannot run fast. Only large jobs import this module."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on the first call, and keep the result on disk for later processes.

    The code is serial and releases the GIL, and callers bring the threads: each of Numba's own
    threading layers is unsafe under either threads or fork, or needs a further library.
    """
    fastmath = {"reassoc", "contract", "nsz"}
    dispatcher = numba.njit(nogil=True, fastmath=fastmath, error_model="numpy")(function)
    with suppress(RuntimeError):  # Neither the package's folder nor the user's cache is writable.
        dispatcher.enable_caching()
    return dispatcher
