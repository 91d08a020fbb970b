"""What goes into a user's own network, and what is taken from its output."""

import numpy as np

from attrilens.images.recipes import Recipe


def normalised(crops: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Uint8 (n, h, w, 3) as float32, scaled to 0..1 and then by the recipe's mean and std."""
    return np.asarray((crops / 255 - recipe["mean"]) / recipe["std"], np.float32)


def pooled(output: np.ndarray) -> np.ndarray:
    """One float32 vector for each picture.

    Vectors (n, d) stay as they are. Tokens (n, t, d) give the first token and the mean of the
    rest. Maps (n, d, h, w) give their mean.
    """
    output = np.asarray(output, np.float32)
    if output.ndim == 4:
        return np.asarray(output.mean(axis=(2, 3)))
    if output.ndim == 3 and output.shape[1] > 1:
        return np.concatenate([output[:, 0], output[:, 1:].mean(axis=1)], axis=1)
    return output.reshape(len(output), -1)
