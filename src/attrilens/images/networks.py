"""What goes into a user's own network, what is taken from its output, and how it fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from attrilens.errors import InputError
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


@contextmanager
def explained(network: str | Path, remedy: str) -> Iterator[None]:
    """Turn whatever loading or running `network` raises into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    # The errors of ONNX Runtime and of torch's architectures share no narrower base class.
    except Exception as error:
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise InputError(f"{network} cannot serve as a backbone: {cause}. {remedy}") from error
