"""Fitted maps from features to a latent space. They need NumPy alone, so they load quickly."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Scaler:
    """``squash((X - center) / spread) * gain``, then onto the orthonormal `basis` (d, r), if any.

    With `compress`, squash is arcsinh, which draws in long tails; without, it does nothing. It
    reads the `columns` of X: as many as it has centres, from `start` on.
    """

    center: np.ndarray
    spread: np.ndarray
    gain: np.ndarray
    compress: bool = False
    basis: np.ndarray | None = None
    start: int = 0

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + len(self.center))

    @cached_property
    def _basis(self) -> np.ndarray:
        return np.asarray(self.basis, np.float32)

    def __call__(self, X: np.ndarray, dtype: DTypeLike = np.float32) -> np.ndarray:
        # Centre at the input's own precision: a large mean would swallow the digits that vary.
        Z = X[:, self.columns] - self.center.astype(X.dtype)
        Z /= self.spread.astype(X.dtype)
        Z = Z.astype(dtype, copy=False)
        if self.compress:
            np.arcsinh(Z, out=Z)
        Z *= self.gain
        return Z if self.basis is None else Z @ self._basis

    def inverse(self, Z: np.ndarray) -> np.ndarray:
        """Float32 features that are scaled to `Z`."""
        Z = Z.astype(np.float32) if self.basis is None else Z @ self._basis.T
        Z = Z / np.where(self.gain > 0, self.gain, np.inf)
        X = self.center + self.spread * (np.sinh(Z) if self.compress else Z)
        return np.asarray(X, np.float32)


def squared_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """``|a - b|^2`` for each row of `A` (n, r) and of `B` (l, r), as (n, l)."""
    D = A @ B.T
    D *= -2
    D += np.einsum("ij,ij->i", A, A)[:, None]
    D += np.einsum("ij,ij->i", B, B)
    return D


def rbf(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """``exp(-|a - b|^2)``; the kernel's width is in the scale of the rows."""
    B = B.astype(A.dtype, copy=False)
    K = A @ B.T
    half_a, half_b = (np.einsum("ij,ij->i", M, M) / 2 for M in (A, B))
    for start in range(0, len(K), 32):  # a few rows at a time stay in the cache
        part = K[start : start + 32]
        part -= half_a[start : start + 32, None]
        part -= half_b
        part *= 2
        # The floor keeps subnormal numbers, which slow every later product, out of the kernel.
        np.exp(np.clip(part, -18, 0, out=part), out=part)
    return K


def rbf_gram(A: np.ndarray) -> np.ndarray:
    """``rbf(A, A)``, from half the work."""
    K = np.empty((len(A), len(A)), A.dtype)
    for start in range(0, len(A), 512):
        stop = start + 512
        K[start:stop, :stop] = part = rbf(A[start:stop], A[:stop])
        K[:start, start:stop] = part[:, :start].T
    return K


def unit(A: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1; rows of zeros stay."""
    return np.asarray(A / np.maximum(np.linalg.norm(A, axis=-1, keepdims=True), 1e-6))


@dataclass(frozen=True)
class Prototypes:
    """A score for each class: the direction of ``scaler(X)`` times its whitened `means` (c, r)."""

    scaler: Scaler
    means: np.ndarray

    @cached_property
    def _means(self) -> np.ndarray:
        return self.means.astype(np.float32)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(unit(self.scaler(X)) @ self._means.T)


@dataclass(frozen=True)
class KernelProjection:
    """``rbf(scaler(X), landmarks) @ dual``: a score for each attribute, then for each class.

    The scores of `colour`, which reads the features' histogram, are added to them. With
    `prototypes`, the kernel scores the attributes alone, and the classes' scores are theirs.
    """

    scaler: Scaler
    landmarks: np.ndarray
    dual: np.ndarray
    colour: KernelProjection | None = None
    prototypes: Prototypes | None = None

    @cached_property
    def _landmarks(self) -> np.ndarray:
        return self.landmarks.astype(np.float32)

    def plus(self, other: KernelProjection | None) -> KernelProjection:
        """The projection whose scores are the sum of two with one scaler."""
        if other is None:
            return self
        assert other.scaler is self.scaler
        landmarks = np.vstack([self.landmarks, other.landmarks])
        return KernelProjection(self.scaler, landmarks, np.vstack([self.dual, other.dual]))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        parts = np.split(X, range(ROWS_AT_ONCE, len(X), ROWS_AT_ONCE))
        scores = np.vstack(
            [rbf(self.scaler(part, X.dtype), self._landmarks) @ self.dual for part in parts]
        )
        scores = scores + self.colour(X) if self.colour else scores
        return np.hstack([scores, self.prototypes(X)]) if self.prototypes else scores

    def gradient(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The gradient (d,) of ``scores @ weights`` at one row, less any prototypes' part."""
        scaler, z, weights = self.scaler, self.scaler(x[None]), weights[: self.dual.shape[1]]
        pulls = rbf(z, self._landmarks)[0] * (self.dual @ weights)
        along = 2 * (pulls @ self._landmarks - pulls.sum() * z[0])
        along = along if scaler.basis is None else scaler.basis @ along.astype(np.float32)
        plain = (x[scaler.columns] - scaler.center) / scaler.spread
        slope = scaler.gain / scaler.spread / np.sqrt(1 + scaler.compress * plain**2)
        gradient = self.colour.gradient(x, weights) if self.colour else np.zeros(len(x))
        gradient[scaler.columns] = along * slope
        return gradient


@dataclass(frozen=True)
class LinearProjection:
    """``(X - center) @ weights``: the paper's latent attributes (eq. 5), or direct margins."""

    center: np.ndarray
    weights: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return (X - self.center.astype(X.dtype)) @ self.weights

    def gradient(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.asarray(self.weights @ weights)
