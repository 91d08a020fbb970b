"""Grades: a run of columns in rising order, learned as "at least k" (Frank and Hall, 2001).

A least-squares score of a value that lies between two others is masked by them. The sum of the
scores from a grade upward is not. A run's first column stays what it was, and is not used.
"""

import numpy as np

NO_RUNS = np.empty((0, 2), int)
LEAST_PROBABILITY = 1e-7


def at_least(Y: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Labels or scores with each column of the `ordered` runs (r, 2) summed with those above it."""
    Y = Y.copy() if len(ordered) else Y
    for start, stop in ordered:
        Y[:, start + 1 : stop] = Y[:, start + 1 : stop][:, ::-1].cumsum(axis=1)[:, ::-1]
    return Y


def grade_probabilities(reached: np.ndarray) -> np.ndarray:
    """Each grade's probability (n, k), given those (n, k - 1) of reaching the second and so on."""
    falling = np.minimum.accumulate(reached, axis=1)
    bounds = np.c_[np.ones(len(reached)), falling, np.zeros(len(reached))]
    return np.asarray(bounds[:, :-1] - bounds[:, 1:] + LEAST_PROBABILITY)


def median_grades(P: np.ndarray) -> np.ndarray:
    """The place (n,) of the grade with the least expected error, given probabilities (n, k)."""
    return np.asarray((P.cumsum(axis=1)[:, :-1] < P.sum(axis=1, keepdims=True) / 2).sum(axis=1))
