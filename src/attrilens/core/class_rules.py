"""Pairs of a class and an attribute that training never saw, though it would have by chance."""

import numpy as np

from attrilens.core.targets import MANY_CLASSES, Targets, class_means, is_soft, known_mean

# A rule takes this many rows of the class, of which this many would break it by chance.
FEWEST_ROWS, FEWEST_EXPECTED = 20, 5


def class_rules(targets: Targets) -> tuple[np.ndarray, np.ndarray] | None:
    """Masks (c, m) of the columns that a class never has, and always has; None without any."""
    Y, y, count, ones = targets.Y, targets.y, targets.n_classes, np.ones(len(targets))
    if not 1 < count <= MANY_CLASSES or not Y.shape[1]:
        return None
    sizes = np.bincount(y + 1, minlength=count + 1)[1:, None]
    known = class_means(np.float32(1) - np.isnan(Y), y, count, ones) * sizes
    shares, rates = class_means(Y, y, count, ones), known_mean(Y, ones)
    telling = (known >= FEWEST_ROWS - 0.5) & ~is_soft(Y)
    barred = telling & (shares == 0) & (known * rates >= FEWEST_EXPECTED)
    required = telling & (shares == 1) & (known * (1 - rates) >= FEWEST_EXPECTED)
    # What a class never has leaves each choice a value: the one that its rows do have.
    return (barred, required) if barred.any() or required.any() else None
