"""Scores for classes that had no training rows, from a description, examples or both."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from attrilens.core.projection import Scaler, squared_distances

# The kinds of knowledge that have weights of their own: attributes named, by examples given.
NAMED = (0, 3, 10, None)
EXAMPLES = (0, 1, 4, 16)
N_DESCRIBED, N_CUES = 4, 8
SIGNATURE_RIDGE = 1.0


@dataclass(frozen=True)
class NewClass:
    """What is known of a class that had no training rows.

    Attributes
    ----------
    signature : (m,) from 0 to 1; NaN is unknown.
    mean : (d,) the mean features of its `n_examples` examples, or None.
    pool_mean : (d,) the mean features of the unlabelled rows that it adopted, or None.
    """

    signature: np.ndarray
    mean: np.ndarray | None = None
    n_examples: int = 0
    pool_mean: np.ndarray | None = None

    def prototype(self) -> tuple[np.ndarray | None, int]:
        """The mean features of examples and adopted rows, and how many examples they are worth."""
        if self.pool_mean is None:
            return self.mean, self.n_examples
        if self.mean is None:
            return self.pool_mean, 1
        count = self.n_examples
        return (count * self.mean + 4 * self.pool_mean) / (count + 4), count + 1


def paper_signatures(frequencies: np.ndarray) -> np.ndarray:
    """Cut class-attribute frequencies (c, m) at their mean (section 3.3). NaN stays NaN."""
    return np.where(np.isnan(frequencies), np.nan, frequencies > min(np.nanmean(frequencies), 0.99))


def balanced(P: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Probabilities as if each attribute were as common as not: the balanced SVMs' own view.

    Calibrated, a rare attribute stays nearer to 0 than to 1 even where it is present.
    """
    return np.asarray(P * (1 - rates) / (P * (1 - rates) + (1 - P) * rates))


def nearest_signature(P: np.ndarray, signatures: np.ndarray) -> np.ndarray:
    """Minus the squared distance (n, c) to each signature (section 3.3). Unknown counts as 0.5."""
    return -squared_distances(P, np.nan_to_num(signatures, nan=0.5).astype(P.dtype))


def unit(A: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1; rows of zeros stay."""
    return np.asarray(A / np.maximum(np.linalg.norm(A, axis=-1, keepdims=True), 1e-6))


@dataclass(frozen=True)
class Space:
    """A linear view of the training data. Linear scores carry over to new classes better than a
    kernel's, which fall to nothing away from the training rows.

    Attributes
    ----------
    center, whitening : (r,) and (r, r); ``U = (Z - center) @ whitening`` has about unit covariance.
    coef, mean, spread : ``U @ coef`` (r, m) predicts ``Y - mean``, with this spread; the spread is
        infinite for an attribute that never varied.
    means : (c, r) the training classes' means of ``Z - center``.
    signatures : (c, m) theirs of ``Y - mean``.
    """

    center: np.ndarray
    whitening: np.ndarray
    coef: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    means: np.ndarray
    signatures: np.ndarray

    @cached_property
    def whitened_means(self) -> np.ndarray:
        return np.asarray(self.means @ self.whitening)

    @cached_property
    def predicted_signatures(self) -> np.ndarray:
        return np.asarray(self.whitened_means @ self.coef)

    def named(self, signature: np.ndarray) -> np.ndarray:
        """The columns of a signature that count: those that are known, and varied in training."""
        return np.flatnonzero(~np.isnan(signature) & np.isfinite(self.spread))

    def kind(self, signature: np.ndarray, n_examples: int) -> tuple[int, int]:
        """The place in `NAMED` and `EXAMPLES` that is nearest to what is known of a class."""
        count, usable = len(self.named(signature)), np.isfinite(self.spread).sum()
        level = 0 if not count else 3 if 2 * count > usable else 1 if count < 6 else 2
        return level, int(np.searchsorted((0, 1, 7), n_examples))


class View:
    """Scaled features `Z` (n, r) in a `Space`, each row beside its `rival`: a training class.

    A cue compares how well a row fits a new class with how well it fits its rival.
    """

    def __init__(self, space: Space, Z: np.ndarray, rival: np.ndarray | None = None) -> None:
        self.space, centred = space, Z - space.center
        whitened = centred @ space.whitening
        self.attributes = whitened @ space.coef
        self.classes = whitened @ space.whitened_means.T
        self.directions = unit(whitened), unit(centred)
        cosines = self.directions[0] @ unit(space.whitened_means).T
        self.rival = cosines.argmax(1) if rival is None else rival
        self.familiar = cosines.max(1)
        self.plainly_familiar = (self.directions[1] * unit(space.means)[self.rival]).sum(1)

    def described(self, signature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The named columns (k,), and their parts (4, n, k) in the four cues of a description."""
        space, named = self.space, self.space.named(signature)
        # The last row is the new class; each rival is described by the same attributes.
        D = np.vstack([space.signatures[:, named], signature[named] - space.mean[named]])
        D = D.astype(np.float32)
        predicted = self.attributes[:, named]

        def lead(codes: np.ndarray) -> np.ndarray:
            return np.asarray(codes[-1] - codes[self.rival])

        # 1. The cosine between standardised attribute scores and the signature.
        by_cosine = predicted / space.spread[named] * lead(unit(D))
        # 2. The fit to a class mean that is regressed from the signature.
        Q = unit(D / np.sqrt(D[:-1].std(0) + 0.02))
        mixing = np.linalg.solve(Q[:-1] @ Q[:-1].T + SIGNATURE_RIDGE * np.eye(len(Q) - 1), Q[:-1])
        mixing = mixing.astype(np.float32)
        lengths = np.linalg.norm(Q @ mixing.T @ space.whitened_means, axis=1, keepdims=True)
        by_mean = self.classes @ mixing * lead(Q / np.maximum(lengths, 1e-6))
        # 3. How far the row has moved from its rival toward the new class, and 4. how far there is
        # to go. These are the two terms of the paper's squared distance. They need weights of their
        # own, because the rows of an unseen class go only part of the way.
        apart = D[-1] - D[:-1]
        toward = unit(apart)[self.rival]
        moved = 4 * (predicted - space.predicted_signatures[:, named][self.rival]) * toward
        cues = by_cosine, by_mean, moved, apart[self.rival] * toward
        return named, np.stack(cues)

    def other_cues(self, example: np.ndarray | None) -> np.ndarray:
        """The cues (4, n) that pass through no attribute, given the examples' mean of `Z`."""
        cues = np.zeros((4, len(self.rival)), self.classes.dtype)
        if example is not None:
            centred = example - self.space.center
            cues[0] = 8 * self.directions[0] @ unit(centred @ self.space.whitening)
            cues[1] = 4 * (self.directions[1] @ unit(centred) - self.plainly_familiar)
        cues[2], cues[3] = 8 * self.familiar, 1
        return cues


@dataclass(frozen=True)
class Matcher:
    """A `Space`, and the cues' `weights` for each kind of knowledge, (NAMED, EXAMPLES, N_CUES)."""

    scaler: Scaler
    space: Space
    weights: np.ndarray

    def view(self, X: np.ndarray, rival: np.ndarray) -> View:
        return View(self.space, self.scaler(X, X.dtype), rival)

    def lead(self, view: View, new: NewClass) -> tuple[np.ndarray, np.ndarray]:
        """The log-odds of `new` against each row's rival: by attribute (n, m), and the rest."""
        mean, count = new.prototype()
        weights = self.weights[self.space.kind(new.signature, count)]
        named, cues = view.described(new.signature)
        parts = np.zeros_like(view.attributes)
        parts[:, named] = np.tensordot(weights[:N_DESCRIBED], cues, 1)
        example = None if mean is None else self.scaler(mean[None])[0]
        return parts, weights[N_DESCRIBED:] @ view.other_cues(example)
