"""Whether a second view of the pictures, such as their mirror images, keeps their labels."""

import numpy as np

# A view breaks a column if it undoes this share of what the model knows of it, by so many standard
# errors. A mirror undoes twice what is known of "faces left", since it turns the answers round.
MOST_LOST, ERRORS = 0.6, 2.5


def keeps_labels(T: np.ndarray, plain: np.ndarray, other: np.ndarray) -> bool:
    """From labels (n, t), and held-out scores of the same pictures in both views."""
    known = ~np.isnan(T)
    count = np.maximum(known.sum(0), 1)

    def centred(A: np.ndarray) -> np.ndarray:
        return np.where(known, A - np.where(known, A, 0).sum(0) / count, 0)

    agreement = centred(T) * centred(plain)
    lost = agreement - centred(T) * centred(other)
    doubt = np.sqrt((centred(lost) ** 2).sum(0))
    return not (
        (lost.sum(0) > MOST_LOST * np.abs(agreement.sum(0))) & (lost.sum(0) > ERRORS * doubt)
    ).any()


def mean_error(T: np.ndarray, plain: np.ndarray, other: np.ndarray) -> float:
    """The squared error of the two views' mean scores, as a share of each column's variance."""
    errors = T - (plain + other) / 2
    used = np.fmax.reduce(T) > np.fmin.reduce(T)
    return float(np.sum(np.nanvar(errors[:, used], 0) / np.nanvar(T[:, used], 0)))
