"""What a user's own network is given, what is taken from its output, and how it fails."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta

from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone, Line, Sha256

Mean = Annotated[float, Meta(ge=-1e6, le=1e6)]
Std = Annotated[float, Meta(ge=1e-6, le=1e6)]


class OwnNetwork(Backbone, frozen=True, kw_only=True):
    """A network that gives vectors (n, d), tokens (n, t, d) or maps (n, d, h, w).

    Attributes
    ----------
    sha256, source : its files' checksum, and where they were.
    prefix_tokens : how many tokens come before the patches: a class token, then any registers.
    """

    sha256: Sha256
    source: Line
    mean: tuple[Mean, Mean, Mean]
    std: tuple[Std, Std, Std]
    prefix_tokens: Annotated[int, Meta(ge=0, le=1024)] = 1

    def features(self, crops: np.ndarray) -> np.ndarray:
        return pooled(self.start()(crops), self.prefix_tokens)

    def patch_tokens(self, crops: np.ndarray) -> np.ndarray:
        output = self.start()(crops)
        if output.ndim == 4:
            return np.moveaxis(output, 1, 3)
        grid = math.isqrt(output.shape[1] - self.prefix_tokens) if output.ndim == 3 else 0
        if grid < 2 or self.prefix_tokens + grid**2 != output.shape[1]:
            return super().patch_tokens(crops)
        return output[:, self.prefix_tokens :].reshape(len(crops), grid, grid, -1)


def normalised(crops: np.ndarray, mean: Sequence[float], std: Sequence[float]) -> np.ndarray:
    """Uint8 (n, h, w, 3) as float32, scaled to 0..1 and then by `mean` and `std`."""
    return np.asarray((crops / 255 - mean) / std, np.float32)


def count_prefix(output: np.ndarray, n_patches: int | None = None) -> int:
    """The tokens that are not patches: those beyond `n_patches`, or beyond a square."""
    if output.ndim != 3 or (count := output.shape[1]) == 1:
        return 1
    return int(count - (n_patches if n_patches and n_patches <= count else math.isqrt(count) ** 2))


def pooled(output: np.ndarray, prefix_tokens: int) -> np.ndarray:
    """One vector for each picture.

    Vectors stay as they are, and maps give their mean. Tokens give the class token, if there is
    one, and the mean of the patches.
    """
    if output.ndim == 4:
        return np.asarray(output.mean(axis=(2, 3)))
    if output.ndim == 3 and output.shape[1] > 1:
        patches = output[:, prefix_tokens:].mean(axis=1)
        return np.hstack([output[:, 0], patches] if prefix_tokens else [patches])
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
