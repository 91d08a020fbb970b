"""How good an attribute is so far, and whether more pages are worth a person's time."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from attrilens.core.metrics import mean_known, ranking_scores
from attrilens.core.numbers import NumberScale
from attrilens.dataset.kinds import Kind
from attrilens.io.tables.sampling import PAGE
from attrilens.labelling.learner import Learner
from attrilens.scoring.bootstrap import wilson_interval
from attrilens.scoring.numbers import weighted_median

DONE, MORE, UNLEARNABLE = "done", "more", "not learnable"
# No verdict but "more" is given before these many answers.
FEWEST_FOR_DONE, FEWEST_FOR_UNLEARNABLE = 5 * PAGE, 8 * PAGE
SMALLEST_SAMPLE = 10
# It is done once a page changes under this share of the answers that chance would not give.
STEADY = 0.015
CHANCE_AUC = 0.6
CURVE_POINTS = 6


@dataclass(frozen=True)
class Status:
    """One attribute's progress.

    Attributes
    ----------
    answers, random, rarest : its answers, those that measure it, and its rarest value's count.
    accuracy, low, high : held out on the validation sample, if not tiny, with a 95% interval.
    commonest : the accuracy there of always giving the commonest answer.
    verdict, pages : `DONE`, `MORE` or `UNLEARNABLE`; and about how many more pages are worth it.
    curve : the accuracy on that same sample after so many answers.
    doubt : the share of its answers for the pool that is likely wrong, against its rarer value.
    error, usual_error : for a number, in place of an accuracy: its mean error on the sample, and
        that of always giving the median.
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
    error: float | None = None
    usual_error: float | None = None


@dataclass(frozen=True)
class ValidationSample:
    """The rows of a learner that measure it, and what they stand for.

    Attributes
    ----------
    mask : over the learner's rows.
    batches, came_with : for each row of the sample, its batch and whether it came with the table.
    drawn_sizes, came_with_sizes : for each batch, how many rows each of its two strata stands for.
    covers_all : whether no batch that matters is without rows in the sample.
    """

    mask: np.ndarray
    batches: np.ndarray
    came_with: np.ndarray
    drawn_sizes: np.ndarray
    came_with_sizes: np.ndarray
    covers_all: bool

    def weights(self, right: np.ndarray) -> np.ndarray:
        """Each row's share of all the pictures, given whether the learner has it `right`.

        A batch's two strata count as one, which narrows the interval, unless they clearly differ.
        """
        weights = np.zeros(len(right))
        for batch in np.unique(self.batches):
            rows = self.batches == batch
            came_with, drawn = rows & self.came_with, rows & ~self.came_with
            if _differ(right[came_with], right[drawn]):
                weights[came_with] = self.came_with_sizes[batch] / came_with.sum()
                weights[drawn] = self.drawn_sizes[batch] / drawn.sum()
            else:
                weights[rows] = (self.came_with_sizes[batch] + self.drawn_sizes[batch]) / rows.sum()
        return np.asarray(weights / weights.sum())


def status_of(
    kind: Kind,
    learner: Learner,
    sample: ValidationSample,
    pool: np.ndarray,
    answers: int,
    left: int,
) -> Status:
    """`pool` samples the scaled rows, and `left` counts those that are open."""
    counts = answers, int(sample.mask.sum()), _rarest(kind, learner)
    pages_left = math.ceil(left / PAGE)
    if not learner.varies:
        if answers >= 2 * FEWEST_FOR_UNLEARNABLE or not left:
            return Status(*counts, UNLEARNABLE, 0)
        pages = max(math.ceil((FEWEST_FOR_DONE - answers) / PAGE), 2)
        return Status(*counts, MORE, min(pages, pages_left))

    earlier = max(3 * len(learner) // 4, 1)
    scores, before = learner.scores_now_and_after(earlier, pool)
    changed = _changed(kind.decide(scores), kind.decide(before))
    churn = changed * PAGE / max(len(learner) - earlier, PAGE)
    wanted = max(FEWEST_FOR_DONE, answers * (churn / STEADY) ** (2 / 3))
    pages = min(max(math.ceil((wanted - answers) / PAGE), 0), pages_left)
    verdict = MORE if pages else DONE
    if _at_chance(learner, sample.mask):
        sure = answers >= FEWEST_FOR_UNLEARNABLE or not left
        waiting = min(math.ceil((FEWEST_FOR_UNLEARNABLE - answers) / PAGE), pages_left)
        verdict, pages = (UNLEARNABLE, 0) if sure else (MORE, waiting)
    P = 1 / (1 + np.exp(-10 * (scores - 0.5)))
    doubts = np.minimum(P, 1 - P).sum(0) / np.minimum(P.sum(0), (1 - P).sum(0)).clip(2)
    status = Status(*counts, verdict, pages, float(doubts.mean()))
    if sample.mask.sum() < SMALLEST_SAMPLE or not sample.covers_all:
        return status
    return _measured(status, kind, learner, sample)


def of_number(
    status: Status, learner: Learner, sample: ValidationSample, scale: NumberScale
) -> Status:
    """The `status` of a number's levels, with its error in place of their accuracy."""
    if status.accuracy is None:
        return status
    true, estimate = (scale.sizes_of(A[sample.mask])[:, 0] for A in (learner.Y, learner.held_out()))
    errors = np.abs(estimate - true)
    weights = sample.weights(errors <= np.median(errors))
    return replace(
        status,
        **dict.fromkeys(("accuracy", "low", "high", "commonest")),  # type: ignore[arg-type]
        curve=[],
        error=float(weights @ errors),
        usual_error=float(weights @ np.abs(true - weighted_median(true, weights))),
    )


def _measured(status: Status, kind: Kind, learner: Learner, sample: ValidationSample) -> Status:
    """`status` with its accuracy on the sample, now and after fewer answers."""
    steps = np.unique(np.linspace(0, len(learner), CURVE_POINTS + 1)[1:].round().astype(int))
    steps = steps[steps >= min(PAGE, len(learner))]
    truth = kind.decide(learner.Y[sample.mask])
    rights = [
        (kind.decide(scores[sample.mask]) == truth).all(axis=1)
        for scores in learner.held_out_so_far(steps.tolist())
    ]
    weights = sample.weights(rights[-1])
    curve = [
        (round(step * status.answers / len(learner)), float(np.average(right, weights=weights)))
        for step, right in zip(steps.tolist(), rights, strict=True)
    ]
    # Kish's effective sample size, with the rows of one group as one.
    groups = np.unique(learner.groups[sample.mask], return_inverse=True)[1]
    low, high = wilson_interval(curve[-1][1], 1 / (np.bincount(groups, weights) ** 2).sum())
    same_answers = np.unique(truth, axis=0, return_inverse=True)[1].ravel()
    commonest = float(np.bincount(same_answers, weights).max())
    return replace(
        status, accuracy=curve[-1][1], low=low, high=high, commonest=commonest, curve=curve
    )


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two samples' shares of successes are over two standard errors apart."""
    if not (len(first) and len(second)):
        return False
    share = np.r_[first, second].mean()
    error = math.sqrt(share * (1 - share) * (1 / len(first) + 1 / len(second)))
    return bool(abs(first.mean() - second.mean()) > 2 * error)


def _rarest(kind: Kind, learner: Learner) -> int:
    yes, count = (learner.Y > 0.5).sum(0), len(learner)
    return int(yes.min(initial=count) if kind.has_values else min(yes[0], count - yes[0]))


def _changed(now: np.ndarray, before: np.ndarray) -> float:
    """How far two sets of answers for the pool differ: one less Cohen's kappa.

    After Bloodgood and Vijay-Shanker (2009), who stop when predictions have stabilised.
    """
    a, b = now.mean(0), before.mean(0)
    by_chance = max(float((a * (1 - b) + b * (1 - a)).sum()), 1e-9)
    return float((now != before).mean(0).sum() / by_chance if a.any() else 1)


def _at_chance(learner: Learner, sampled: np.ndarray) -> bool:
    """Whether held-out scores rank no better than chance, on all answers and on the sample."""
    scores = learner.held_out()
    yes = (learner.Y[sampled] > 0.5).sum(0)
    telling = np.minimum(yes, sampled.sum() - yes) >= 5
    on_sample = mean_known(
        ranking_scores(learner.Y[sampled][:, telling], scores[sampled][:, telling])[0]
    )
    on_all = mean_known(ranking_scores(learner.Y, scores)[0])
    return on_all < CHANCE_AUC and not on_sample > CHANCE_AUC + 0.1
