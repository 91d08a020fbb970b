"""From packed tokens to the few channels that a head is trained on."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import eigh

from attrilens.core.attention.head import AttentionHead
from attrilens.core.attention.packing import CHANNELS, PATCHES, unpack
from attrilens.core.attention.training import Tokens
from attrilens.core.blocks.threads import threaded

RANK, SAMPLE = 320, 200
# The reduced tokens are held as int8, in this many steps to each channel's deviation.
STEPS = 16


@dataclass(frozen=True)
class Reduction:
    """``tokens @ basis - center``, whose channels have the `deviations` (r,).

    The `center` (patches, r) is each patch's own, since much of a token tells only its place.
    """

    basis: np.ndarray
    center: np.ndarray
    deviations: np.ndarray

    def tokens(self, packed: np.ndarray) -> Tokens:
        """Those of all the pictures, in memory."""
        held = np.empty((len(packed), *self.center.shape), np.int8)
        with threaded() as mapper:
            for row, steps in enumerate(mapper(self._in_steps, packed)):
                held[row] = steps
        no_center = np.zeros_like(self.deviations)
        return Tokens(partial(_rows_of, held), 1, PATCHES, no_center, STEPS / self.deviations)

    def absorbed(self, head: AttentionHead) -> AttentionHead:
        """`head` for the unpacked tokens themselves."""
        position = head.position - self.center @ head.inward
        return replace(head, inward=self.basis @ head.inward, position=position)

    def _in_steps(self, packed: np.ndarray) -> np.ndarray:
        reduced = unpack(packed) @ self.basis - self.center
        return np.asarray(np.rint(reduced * (STEPS / self.deviations)).clip(-127, 127))


def fit_reduction(packed: np.ndarray) -> Reduction:
    """The principal components of a sample of the pictures' tokens, half whitened."""
    sample = packed[np.random.default_rng(0).permutation(len(packed))[:SAMPLE]]
    mean = sum(map(unpack, sample)) / np.float32(len(sample))
    scatter = np.zeros((CHANNELS, CHANNELS), np.float32)
    for part in np.array_split(sample, 1 + len(sample) // 16):
        centred = np.vstack([unpack(picture) - mean for picture in part])
        scatter += centred.T @ centred
    largest = CHANNELS - RANK, CHANNELS - 1
    variances, directions = eigh(scatter / (len(sample) * PATCHES), subset_by_index=largest)
    variances = np.maximum(variances, 1e-4)
    gain = variances**-0.25 / np.sqrt(np.sqrt(variances).mean())
    basis = np.ascontiguousarray(directions * gain, np.float32)
    return Reduction(basis, mean @ basis, (gain * np.sqrt(variances)).astype(np.float32))


def _rows_of(held: np.ndarray, rows: np.ndarray, views: np.ndarray) -> np.ndarray:
    return np.asarray(held[rows])
