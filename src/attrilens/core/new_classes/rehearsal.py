"""Weigh the cues by rehearsal: hide some trained classes, then meet them again as new ones."""

from dataclasses import dataclass

import numpy as np

from attrilens.core.blocks.mapper import Mapper
from attrilens.core.folds import assign_folds
from attrilens.core.heads.classes import fit_softmax
from attrilens.core.kernel.ridge import inverse_factor
from attrilens.core.new_classes.matching import (
    N_CUES,
    Compatibility,
    MatchingRule,
)
from attrilens.core.new_classes.whitened_ridge import fit_whitened_ridge
from attrilens.core.projection import Scaler, rbf, rbf_gram
from attrilens.core.targets import Targets

SHRINKAGES = (5e-4, 2e-3, 8e-3, 3e-2)
EPISODES = 8
MOST_HIDDEN = 10
ROWS_A_SIDE = 250
# The kinds of knowledge that are rehearsed: attributes named (None is all), by examples given.
NAMED = (0, 3, 10, None)
EXAMPLES = (0, 1, 4, 16)
# For each cue: a factor that brings its spread near 1, and the weight that the scaled cue is drawn
# toward. The weights are typical of rehearsals on a-Pascal's and AwA's training classes.
_CUES = {
    "cosine to the signature": (1, 0.2),
    "fit to the regressed mean": (1, 0.3),
    "movement toward the signature": (4, 1.0),
    "distance to the signature": (1, -0.45),
    "kernel scores against the signature": (1, 0.4),
    "trained classes with like signatures": (1, 0.2),
    "whitened cosine to the examples": (8, 0.9),
    "plain cosine to the examples": (4, 0.7),
    "likeness to a trained class": (8, -0.4),
    "constant": (1, 0.0),
}
CUE_SCALES, USUAL_WEIGHTS = np.array(list(_CUES.values())).T
PRIOR_STRENGTH = 10.0
KERNEL_ROWS = 800

Kernel = tuple[float, float] | None
"""The factor from `Z` to the latent kernel's scale, and its ridge penalty."""


@dataclass(frozen=True)
class _Episode:
    """Rows of hidden and of kept classes, in a space that saw neither those rows nor those classes.

    `truth` is a row's place among the hidden classes, or their count for a row of a kept class.
    `beatable` is false for such a row if its rival is the wrong class anyway.
    """

    compatibility: Compatibility
    truth: np.ndarray
    weight: np.ndarray
    beatable: np.ndarray
    signatures: np.ndarray
    examples: list[np.ndarray]


def rehearse(
    Z: np.ndarray, targets: Targets, kernel: Kernel, mapper: Mapper
) -> tuple[np.ndarray, float]:
    """The cues' weights for each kind of knowledge, and the shrinkage of the whitening.

    With fewer than three classes there is nothing to rehearse, and the usual weights serve.
    """
    trials = list(mapper(lambda split: _episodes(Z, targets, kernel, *split), _splits(targets)))
    if not trials:
        return np.tile(USUAL_WEIGHTS * CUE_SCALES, (len(NAMED), len(EXAMPLES), 1)), SHRINKAGES[2]
    by_shrinkage = list(zip(*trials, strict=True))
    named, count = (None, 0) if targets.Y.shape[1] else (0, 4)
    losses = mapper(lambda trial: _fit_kind(trial, _cues(trial, named), count)[1], by_shrinkage)
    best = int(np.argmin(list(losses)))

    def weights(named: int | None) -> list[np.ndarray]:
        cues = _cues(by_shrinkage[best], named)
        return [_fit_kind(by_shrinkage[best], cues, count)[0] for count in EXAMPLES]

    return np.array(list(mapper(weights, NAMED))), SHRINKAGES[best]


def latent_scaler(scores: np.ndarray, weight: np.ndarray) -> Scaler:
    """Standardise the kernel's held-out `scores`, about a mean in which each class counts alike."""
    spread = scores.std(0)
    gain = (spread > 1e-6).astype(np.float32)
    return Scaler(np.average(scores, 0, weight), np.maximum(spread, 1e-6), gain)


def typed_description(signature: np.ndarray, usual: np.ndarray, count: int | None) -> np.ndarray:
    """A signature as a person would type it: yes or no for its `count` most unusual attributes."""
    if count is None:
        return signature
    typed, answers = np.full(len(signature), np.nan), signature > 0.5
    striking = np.argsort(-np.where(answers, 1, -1) * (signature - usual), kind="stable")[:count]
    typed[striking] = answers[striking]
    return typed


def _splits(targets: Targets) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each episode's hidden classes, and a mask of the rows that are set aside."""
    classes = np.flatnonzero(np.bincount(targets.y + 1)[1:] > 1)
    if len(classes) < 3:
        return []
    count, rng = min(max(len(classes) // 4, 1), MOST_HIDDEN), np.random.default_rng(0)
    folds = assign_folds(targets.groups, 5, targets.y)
    hidden: list[np.ndarray] = []
    while len(hidden) < EPISODES:
        hidden += list(rng.permutation(classes)[len(classes) % count :].reshape(-1, count))
    splits = [(classes, folds == i % (folds.max() + 1)) for i, classes in enumerate(hidden)]
    return [split for split in splits[:EPISODES] if _can_rehearse(targets.y, *split)]


def _can_rehearse(y: np.ndarray, hidden: np.ndarray, aside: np.ndarray) -> bool:
    kept = (y >= 0) & ~np.isin(y, hidden)
    return bool((kept & aside).any() and (kept & ~aside).any())


def _episodes(
    Z: np.ndarray, targets: Targets, kernel: Kernel, hidden: np.ndarray, aside: np.ndarray
) -> list[_Episode]:
    """One split's episode at each shrinkage."""
    rng, y = np.random.default_rng(hidden), targets.y
    fitted = ~np.isin(y, hidden) & ~aside
    kept = np.unique(y[fitted & (y >= 0)])
    members = [rng.permutation(np.flatnonzero(y == c)) for c in hidden]
    # A class's first rows, up to half of them, serve as its examples; it is judged on the others.
    cuts = [min(len(rows) // 2, EXAMPLES[-1]) for rows in members]
    new = [
        rows[cut:][: ROWS_A_SIDE // len(hidden)] for rows, cut in zip(members, cuts, strict=True)
    ]
    old = rng.permutation(np.flatnonzero(aside & (y >= 0) & ~np.isin(y, hidden)))[: 2 * ROWS_A_SIDE]
    rows = np.concatenate([*new, old])
    truth = np.repeat(np.arange(len(hidden) + 1), [*map(len, new), len(old)])
    weight = 1 / np.bincount(y[rows])[y[rows]]
    is_old = truth == len(hidden)
    weight /= np.where(is_old, weight[is_old].sum(), weight[~is_old].sum())

    part = targets[fitted].renumbered(kept)
    signatures = np.array([targets.Y[rows].mean(0) for rows in members])
    examples = [Z[rows[:cut]] for rows, cut in zip(members, cuts, strict=True)]
    latent = None
    if kernel and part.Y.shape[1]:
        (size, alpha), few = kernel, rng.permutation(len(part))[:KERNEL_ROWS]
        landmarks, Y = size * Z[fitted][few], part.Y[few]
        R = inverse_factor(rbf_gram(landmarks) + alpha * np.eye(len(few), dtype=np.float32))
        latent = rbf(size * Z[rows], landmarks) @ (R @ (R.T @ (Y - Y.mean(0))))
        latent = latent_scaler(latent[is_old], weight[is_old])(latent)
    compatibilities = [
        Compatibility(space, Z[rows], None, latent)
        for space in fit_whitened_ridge(Z[fitted], part, SHRINKAGES)
    ]
    return [
        _Episode(
            compatibility,
            truth,
            weight,
            ~is_old | (kept[compatibility.rival] == y[rows]),
            signatures,
            examples,
        )
        for compatibility in compatibilities
    ]


def _cues(episodes: tuple[_Episode, ...], named: int | None) -> np.ndarray:
    """Every row's cues for each hidden class's description, if so many attributes are named."""

    def cues(compatibility: Compatibility, signature: np.ndarray) -> np.ndarray:
        typed = typed_description(signature, compatibility.space.mean, named)
        _, parts, likeness = compatibility.described(typed, MatchingRule())
        return np.vstack([parts.sum(2), likeness])

    return np.concatenate(
        [[cues(e.compatibility, s) for s in e.signatures] for e in episodes], axis=2
    )


def _fit_kind(
    episodes: tuple[_Episode, ...], described: np.ndarray, count: int
) -> tuple[np.ndarray, float]:
    """The cues' weights for one kind of knowledge, and their cross-entropy."""
    others = [
        [e.compatibility.other_cues(Z[:count].mean(0) if count else None) for Z in e.examples]
        for e in episodes
    ]
    cues = np.concatenate([described, np.concatenate(others, axis=2)], axis=1)
    # The rival is one more choice, and its cues are zero.
    cues = np.concatenate([cues, 0 * cues[:1]]).transpose(2, 0, 1) * CUE_SCALES.astype(np.float32)
    flat = np.ascontiguousarray(cues.reshape(-1, N_CUES), np.float32)
    truth = np.concatenate([e.truth for e in episodes])
    weight = np.concatenate([e.weight for e in episodes])
    beatable = np.concatenate([e.beatable for e in episodes])
    # Rows of one class are much alike, so the evidence grows with the classes, not with the rows.
    weight = weight * 10 * len(episodes[0].signatures)
    weights = fit_softmax(
        lambda b: (flat @ b).reshape(len(truth), -1),
        lambda G: G.ravel() @ flat,
        truth,
        weight,
        USUAL_WEIGHTS,
        np.r_[np.full(N_CUES - 1, PRIOR_STRENGTH), 0.1],
    )
    scores = cues @ weights
    loss = weight @ (np.logaddexp.reduce(scores, 1) - scores[np.arange(len(truth)), truth])
    weights[-1] -= _fair_penalty(scores[:, :-1], truth, weight * beatable)
    return weights * CUE_SCALES, float(loss)


def _fair_penalty(scores: np.ndarray, truth: np.ndarray, weight: np.ndarray) -> float:
    """The lead that a new class must have, for the best harmonic mean of old and new accuracy."""
    lead, old = scores.max(1), truth == scores.shape[1]
    cuts = np.quantile(lead, np.linspace(0.02, 0.98, 97))
    # A soft vote keeps the choice steady, and puts it mid-gap when old and new are far apart.
    wins = (1 + np.tanh(2 * (lead - cuts[:, None]))) / 2
    new_right, old_right = (
        wins @ (weight * (scores.argmax(1) == truth)),
        (1 - wins) @ (weight * old),
    )
    return float(cuts[np.argmax(new_right * old_right / (new_right + old_right + 1e-12))])
