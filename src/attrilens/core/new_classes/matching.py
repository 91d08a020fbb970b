"""Scores for classes that had no training rows, from a description, examples or both."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from attrilens.core.projection import Scaler, squared_distances, unit

N_DESCRIBED, N_CUES = 5, 10
MAX_COST = 0.03
"""The accuracy that one added class may take from the trained ones, unless the user says more."""


@dataclass(frozen=True)
class NewClass:
    """What is known of a class that had no training rows.

    Attributes
    ----------
    signature : (m,) from 0 to 1; NaN is unknown.
    mean : (d,) the mean features of its `n_examples` examples, or None.
    pool_mean : (d,) the mean features of the unlabelled rows that it adopted, or None.
    penalty : log-odds that it gives up to the trained classes, so as to stay within `max_cost`.
    words : those by which a teacher picked its examples, which are then model-labelled.
    of_table : whether training added it, for a class that its table declares but has no row of.
    """

    signature: np.ndarray
    mean: np.ndarray | None = None
    n_examples: int = 0
    pool_mean: np.ndarray | None = None
    max_cost: float = MAX_COST
    penalty: float = 0.0
    words: str = ""
    of_table: bool = False


@dataclass(frozen=True)
class MatchingRule:
    """The constants of matching, chosen by rehearsal on a-Pascal's and AwA's training classes.
    A model keeps the values it was made with.

    Attributes
    ----------
    signature_ridge : the penalty in regressing a class's mean from its signature.
    spread_floor : added to an attribute's spread over the classes before dividing by it.
    whitening_floor : added to the variances along which signatures are half whitened, as a share
        of the largest.
    likeness_ridge : the penalty in mixing the trained classes by the likeness of their signatures.
    most_mixed : how many of them are mixed, the likest first.
    few_named : a description of fewer attributes takes the weights for short ones.
    example_steps : the most examples that take each set of weights but the last.
    pool_examples : how many examples an adopted pool is worth beside real ones.
    penalty_fade : how fast a class's penalty falls away once the class has overcome it, so that
        it decides between old and new but hardly among new classes.
    """

    signature_ridge: float = 1.0
    spread_floor: float = 0.02
    whitening_floor: float = 0.1
    likeness_ridge: float = 0.3
    most_mixed: int = 500
    few_named: int = 6
    example_steps: tuple[int, int, int] = (0, 1, 7)
    pool_examples: int = 4
    penalty_fade: float = 8.0

    def faded(self, penalty: float, lead: np.ndarray) -> np.ndarray:
        """What is left (n,) of a `penalty` at each `lead`."""
        return np.clip(penalty - self.penalty_fade * (lead - penalty), 0, penalty)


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


def _ridge_mixing(Q: np.ndarray, penalty: float) -> np.ndarray:
    """``inv(Q Q' + penalty I) Q``, by way of the shorter side of `Q`."""
    if len(Q) > Q.shape[1]:
        return _ridge_mixing(Q.T, penalty).T
    return np.linalg.solve(Q @ Q.T + penalty * np.eye(len(Q)), Q).astype(np.float32)


@dataclass(frozen=True)
class WhitenedRidge:
    """Whitened features, with a ridge regression to the attributes. Linear scores carry over to
    new classes better than a kernel's, which fall to nothing away from the training rows.

    Attributes
    ----------
    center, whitening : (r,) and (r, r); they give ``U``, of about unit covariance.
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


Described = tuple[np.ndarray, np.ndarray, np.ndarray]


class Compatibility:
    """How well scaled features `Z` (n, r) fit a new class, each row against its `rival`: its best
    trained class. The answer comes as cues, which `Matcher` weighs.

    `latent` (n, m) is the kernel's standardised attribute scores. Without it, linear ones serve.
    """

    def __init__(
        self,
        space: WhitenedRidge,
        Z: np.ndarray,
        rival: np.ndarray | None = None,
        latent: np.ndarray | None = None,
    ) -> None:
        self.space, centred = space, Z - space.center
        whitened = centred @ space.whitening
        self.attributes = whitened @ space.coef
        self.latent = self.attributes / space.spread if latent is None else latent
        self.classes = whitened @ space.whitened_means.T
        self.directions = unit(whitened), unit(centred)
        cosines = self.directions[0] @ unit(space.whitened_means).T
        self.rival = cosines.argmax(1) if rival is None else rival
        self.familiar = cosines.max(1)
        self.plainly_familiar = (self.directions[1] * unit(space.means)[self.rival]).sum(1)

    def described(self, signature: np.ndarray, rule: MatchingRule) -> Described:
        """The named columns (k,), their parts (5, n, k) in five cues, and a sixth cue (n,)."""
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
        Q = unit(D / np.sqrt(D[:-1].std(0) + rule.spread_floor))
        mixing = _ridge_mixing(Q[:-1], rule.signature_ridge)
        lengths = np.linalg.norm(Q @ (mixing.T @ space.whitened_means), axis=1, keepdims=True)
        by_mean = self.classes @ mixing * lead(Q / np.maximum(lengths, 1e-6))
        # 3. How far the row has moved from its rival toward the new class, and 4. how far there is
        # to go. These are the two terms of the paper's squared distance. They need weights of their
        # own, because the rows of an unseen class go only part of the way.
        apart = D[-1] - D[:-1]
        toward = unit(apart)[self.rival]
        moved = (predicted - space.predicted_signatures[:, named][self.rival]) * toward
        # 5. The kernel's scores against the signature, with less weight on the few directions in
        # which all signatures differ, such as animal against machine.
        _, sizes, directions = np.linalg.svd(D[:-1], full_matrices=False)
        floor = rule.whitening_floor * sizes.max(initial=0) ** 2 + 1e-12
        lost = (1 - (1 + sizes**2 / floor) ** -0.25)[:, None] * directions

        def whitened(A: np.ndarray) -> np.ndarray:
            return np.asarray(A - A @ directions.T @ lost)

        by_kernel = self.latent[:, named] * lead(whitened(unit(whitened(D))))
        # 6. The trained classes' scores, mixed by how like the new one's their signatures are.
        near = np.sort(np.argsort(-Q[:-1] @ Q[-1], kind="stable")[: rule.most_mixed])
        K = np.exp(Q[near] @ Q.T - 1)
        mixes = np.linalg.solve(K[:, near] + rule.likeness_ridge * np.eye(len(K)), K).T
        mixes = unit(mixes - mixes.mean(1, keepdims=True)).astype(np.float32)
        size = np.sqrt((space.whitened_means**2).sum(1).mean()) + 1e-6
        by_likeness = (self.classes[:, near] * lead(mixes)).sum(1) / size * bool(len(named))
        cues = by_cosine, by_mean, moved, apart[self.rival] * toward, by_kernel
        return named, np.stack(cues), by_likeness

    def other_cues(self, example: np.ndarray | None) -> np.ndarray:
        """The cues (4, n) that pass through no attribute, given the examples' mean of `Z`."""
        cues = np.zeros((4, len(self.rival)), self.classes.dtype)
        if example is not None:
            centred = example - self.space.center
            cues[0] = self.directions[0] @ unit(centred @ self.space.whitening)
            cues[1] = self.directions[1] @ unit(centred) - self.plainly_familiar
        cues[2], cues[3] = self.familiar, 1
        return cues


@dataclass(frozen=True)
class HeldOutFold:
    """Training rows, with a `space` that was fitted without them.

    Attributes
    ----------
    Z : (n, r) their scaled features, as float16.
    y, predicted : (n,) their classes, and those from a fit that did not see them.
    weight : (n,) how many training rows each stands for.
    latent : (n, m) their standardised kernel scores from such a fit, as float16; or None.
    """

    space: WhitenedRidge
    Z: np.ndarray
    y: np.ndarray
    predicted: np.ndarray
    weight: np.ndarray
    latent: np.ndarray | None = None

    @cached_property
    def compatibility(self) -> Compatibility:
        latent = None if self.latent is None else self.latent.astype(np.float32)
        return Compatibility(self.space, self.Z.astype(np.float32), self.predicted, latent)


@dataclass(frozen=True)
class Matcher:
    """The last stage of prediction: features and a new class to its log-odds.

    Attributes
    ----------
    weights : (4, 4, N_CUES) the cues' weights, by whether none, few, several or most attributes
        are named, and by the number of examples.
    held_out : the rows on which a new class's cost to the trained ones is measured.
    latent_scaler : what standardises the kernel's attribute scores; None without a kernel.
    """

    scaler: Scaler
    space: WhitenedRidge
    weights: np.ndarray
    rule: MatchingRule
    held_out: tuple[HeldOutFold, ...]
    latent_scaler: Scaler | None = None

    def compatibility(self, X: np.ndarray, rival: np.ndarray, latent: np.ndarray) -> Compatibility:
        scaler, own = self.latent_scaler, latent[:, : len(self.space.mean)]
        scores = None if scaler is None else scaler(own, own.dtype)
        return Compatibility(self.space, self.scaler(X, X.dtype), rival, scores)

    def prototype(self, new: NewClass) -> tuple[np.ndarray | None, int]:
        """The mean features of examples and adopted rows, and how many examples they are worth."""
        if new.pool_mean is None:
            return new.mean, new.n_examples
        if new.mean is None:
            return new.pool_mean, 1
        count, pool = new.n_examples, self.rule.pool_examples
        return (count * new.mean + pool * new.pool_mean) / (count + pool), count + 1

    def lead(self, rows: Compatibility, new: NewClass) -> tuple[np.ndarray, np.ndarray]:
        """The log-odds of `new` against each row's rival, before its penalty: by attribute
        (n, m), and the rest (n,).
        """
        mean, count = self.prototype(new)
        told, usable = len(self.space.named(new.signature)), np.isfinite(self.space.spread).sum()
        detail = 0 if not told else 3 if 2 * told > usable else 1 + (told >= self.rule.few_named)
        weights = self.weights[detail, np.searchsorted(self.rule.example_steps, count)]
        named, cues, likeness = rows.described(new.signature, self.rule)
        parts = np.zeros_like(rows.attributes)
        parts[:, named] = np.tensordot(weights[:N_DESCRIBED], cues, 1)
        example = None if mean is None else self.scaler(mean[None])[0]
        return parts, weights[N_DESCRIBED:] @ np.vstack([likeness, rows.other_cues(example)])

    def total_lead(self, rows: Compatibility, new: NewClass) -> np.ndarray:
        """The sum (n,) of `lead`'s parts."""
        parts, rest = self.lead(rows, new)
        return np.asarray(parts.sum(1) + rest)
