"""The parts of a picture over which tokens are pooled."""

import numpy as np

CENTRE_SPREAD, CORE_RADIUS = 0.15, 0.3


def region(name: str, grid: int) -> np.ndarray:
    """The weight of each token in a pool.

    ``class`` is the class token, ``mean`` weighs the patches alike, ``centre`` by a bell curve,
    and ``vertical`` by their height, so that it tells what lies below from what lies above.
    ``core`` is the bell without its skirt, and ``patches`` a pool for each patch alone.
    """
    if name == "patches":
        return np.eye(1 + grid * grid)[1:]
    if name == "class":
        return np.eye(1, 1 + grid * grid)[0]
    offsets = (np.arange(grid) + 0.5) / grid - 0.5
    if name == "core":
        inside = np.r_[0, np.hypot(offsets, offsets[:, None]).ravel() <= max(CORE_RADIUS, 1 / grid)]
        return np.asarray((bell := region("centre", grid) * inside) / bell.sum())
    flat, bell = np.full(grid, 1 / grid), np.exp(-0.5 * (offsets / CENTRE_SPREAD) ** 2)
    bell /= bell.sum()
    down, across = {
        "mean": (flat, flat),
        "centre": (bell, bell),
        "vertical": (offsets / grid, flat),
    }[name]
    return np.r_[0, np.outer(down, across).ravel()]
