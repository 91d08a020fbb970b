"""How good an attribute is so far, and whether more pages are worth a person's time."""

import math
from dataclasses import dataclass, field

import numpy as np

from attrilens.core.metrics import mean_known, ranking_scores
from attrilens.labelling.fields import Field
from attrilens.labelling.learner import Learner
from attrilens.scoring.bootstrap import wilson_interval

PAGE = 24
DONE, MORE, UNLEARNABLE = "done", "more", "not learnable"
# No verdict but "more" is given before these many answers.
FEWEST_FOR_DONE, FEWEST_FOR_UNLEARNABLE = 5 * PAGE, 8 * PAGE
FEWEST_FAIR = 10
# It is done once a page changes under this share of the answers that chance would not give.
STEADY = 0.015
CHANCE_AUC = 0.6
CURVE_POINTS = 6


@dataclass(frozen=True)
class Status:
    """One field's progress.

    Attributes
    ----------
    answers, random, rarest : its answers, those of the fair sample, and its rarest value's count.
    accuracy, low, high : on the fair sample, held out, with a 95% interval; None if that is small.
    commonest : the accuracy there of always giving the commonest answer.
    verdict, pages : `DONE`, `MORE` or `UNLEARNABLE`; and about how many more pages are worth it.
    curve : the accuracy on that same sample after so many answers.
    doubt : the share of its answers for the pool that is likely wrong, against its rarer value.
    """

    answers: int
    random: int
    rarest: int
    verdict: str
    pages: int
    doubt: float = 0.5
    accuracy: float | None = None
    low: float | None = None
    high: float | None = None
    commonest: float | None = None
    curve: list[tuple[int, float]] = field(default_factory=list)


def status_of(
    own: Field, learner: Learner, fair: np.ndarray, pool: np.ndarray, answers: int, left: int
) -> Status:
    """`fair` masks the learner's rows, `pool` samples the scaled rows, and `left` are open."""
    yes = (learner.Y > 0.5).sum(0)
    rarest = _rarest(yes, len(learner), own)
    counts, pages_left = (answers, int(fair.sum()), rarest), math.ceil(left / PAGE)
    if not learner.varies:
        hopeless = answers >= 2 * FEWEST_FOR_UNLEARNABLE or not left
        pages = (
            0
            if hopeless
            else min(max(math.ceil((FEWEST_FOR_DONE - answers) / PAGE), 2), pages_left)
        )
        return Status(*counts, UNLEARNABLE if hopeless else MORE, pages)

    earlier = max(3 * len(learner) // 4, 1)
    scores, before = learner.scores_now_and_after(earlier, pool)
    unrest = (
        _changed(own.decide(scores), own.decide(before)) * PAGE / max(len(learner) - earlier, PAGE)
    )
    wanted = max(FEWEST_FOR_DONE, answers * (unrest / STEADY) ** (2 / 3))
    pages = min(max(math.ceil((wanted - answers) / PAGE), 0), pages_left)
    verdict = MORE if pages else DONE
    if _at_chance(learner, fair):
        sure = answers >= FEWEST_FOR_UNLEARNABLE or not left
        waiting = min(math.ceil((FEWEST_FOR_UNLEARNABLE - answers) / PAGE), pages_left)
        verdict, pages = (UNLEARNABLE, 0) if sure else (MORE, waiting)
    P = 1 / (1 + np.exp(-10 * (scores - 0.5)))
    doubt = float(
        np.mean(np.minimum(P, 1 - P).sum(0) / np.minimum(P.sum(0), (1 - P).sum(0)).clip(2))
    )
    if fair.sum() < FEWEST_FAIR:
        return Status(*counts, verdict, pages, doubt)
    steps = np.unique(np.linspace(0, len(learner), CURVE_POINTS + 1)[1:].round().astype(int))
    steps = steps[steps >= min(PAGE, len(learner))]
    truth = own.decide(learner.Y[fair])
    curve = [
        (round(k * answers / len(learner)), float((own.decide(S[fair]) == truth).all(1).mean()))
        for k, S in zip(steps.tolist(), learner.held_out_so_far(steps.tolist()), strict=True)
    ]
    interval = wilson_interval(curve[-1][1], len(np.unique(learner.groups[fair])))
    usual = np.unique(truth, axis=0, return_counts=True)[1].max() / fair.sum()
    return Status(*counts, verdict, pages, doubt, curve[-1][1], *interval, float(usual), curve)


def _rarest(yes: np.ndarray, count: int, own: Field) -> int:
    return int(min(yes[0], count - yes[0]) if own.kind == "flag" else yes.min(initial=count))


def _changed(now: np.ndarray, before: np.ndarray) -> float:
    """How far two sets of answers for the pool differ: one less Cohen's kappa.

    After Bloodgood and Vijay-Shanker (2009), who stop when predictions have stabilised.
    """
    a, b = now.mean(0), before.mean(0)
    by_chance = max(float((a * (1 - b) + b * (1 - a)).sum()), 1e-9)
    return float((now != before).mean(0).sum() / by_chance if a.any() else 1)


def _at_chance(learner: Learner, fair: np.ndarray) -> bool:
    """Whether held-out scores rank no better than chance, on all answers and on the fair ones."""
    scores = learner.held_out()
    yes = (learner.Y[fair] > 0.5).sum(0)
    telling = np.minimum(yes, fair.sum() - yes) >= 5
    on_fair = mean_known(ranking_scores(learner.Y[fair][:, telling], scores[fair][:, telling])[0])
    on_all = mean_known(ranking_scores(learner.Y, scores)[0])
    return on_all < CHANCE_AUC and not on_fair > CHANCE_AUC + 0.1
