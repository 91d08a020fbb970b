"""What the heads of grades read, and whether held-out rows bear out their order."""

import numpy as np
from scipy.sparse import csc_array, eye_array

from attrilens.core.grades import at_least

# How much the score of the grade itself counts beside that of reaching one. It borrows from all
# rows, which steadies the rare grades. Chosen on the coffee leaves' training rows.
GRADE_SHARE = 1.0
# A threshold cuts a score that spans all grades, so its slope is steeper than a single value's.
STEEPNESS = 3.0
# Values have no order if the heads do this many standard errors better without it, and under this
# share of the rows have neighbours as their two likeliest values.
CLEARLY, NEIGHBOURLY = 2.0, 0.85


def threshold_scores(width: int, ordered: np.ndarray) -> csc_array:
    """The map (t, t) from the scores of single values to those that the heads read."""
    mixing = eye_array(width, format="lil")
    for start, stop in ordered:
        count = stop - start
        block = at_least(np.eye(count), np.array([[0, count]]))
        block[:, 1:] += GRADE_SHARE * np.arange(count)[:, None]
        mixing[start:stop, start:stop] = block
    return csc_array(mixing)


def loss_of_order(Y: np.ndarray, with_order: np.ndarray, without: np.ndarray) -> float:
    """By how many standard errors the Brier score of one run's labels (n, k) is worse under the
    held-out probabilities that take their order for granted.
    """
    known = ~np.isnan(Y).any(axis=1)
    losses = ((with_order - Y) ** 2 - (without - Y) ** 2)[known].sum(axis=1)
    return float(losses.sum() / (np.sqrt((losses**2).sum()) + 1e-9))


def lacks_order(P: np.ndarray, loss: float) -> bool:
    """Whether held-out probabilities (n, k), with their `loss_of_order`, show no order."""
    second, first = np.argsort(P, axis=1)[:, -2:].T
    return bool(loss > CLEARLY and np.mean(np.abs(first - second) == 1) < NEIGHBOURLY)


def steepness_of(width: int, ordered: np.ndarray) -> np.ndarray:
    """For each of `width` heads."""
    steepness = np.ones(width)
    for start, stop in ordered:
        steepness[start + 1 : stop] = STEEPNESS
    return steepness
