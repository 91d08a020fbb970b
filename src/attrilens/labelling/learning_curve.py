"""Whether an attribute's quick learner is still learning, and how far it has come."""

import math
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from attrilens.core.metrics import mean_known, ranking_scores
from attrilens.core.numbers import NumberScale
from attrilens.dataset.kinds import Kind
from attrilens.io.tables.sampling import PAGE
from attrilens.labelling.accuracy import SMALLEST_SAMPLE, Accuracy, ValidationSample, accuracy_of
from attrilens.labelling.learner import Learner
from attrilens.labelling.measurement import RARE
from attrilens.scoring.numbers import weighted_median

# It takes these many answers to be steady, to be at chance, and to give up on finding examples.
FEWEST_FOR_STEADY, FEWEST_FOR_CHANCE, LONGEST_SEARCH = 5 * PAGE, 8 * PAGE, 16 * PAGE
# It is steady once a page changes under this share of the answers that chance would not give.
STEADY = 0.015
# What random answers reach: on later answers, held out, and held out on the small sample.
CHANCE_AUC, HELD_OUT_CHANCE_AUC, SAMPLE_CHANCE_AUC = 0.58, 0.7, 0.75
# A rare answer is looked for until it has a few examples. Then, until it has many, for as long as
# the recent answers hold over some share of them.
FEW_EXAMPLES, MANY_EXAMPLES, RECENT, RECENT_SHARE = 10, 50, 3 * PAGE, 0.15
CURVE_POINTS = 6


@dataclass(frozen=True)
class Learning:
    """What the quick learner shows.

    Attributes
    ----------
    pages : about how many more pages it takes to be steady, if there were pictures enough.
    varies, at_chance : whether it has had two different answers; and ranks them as chance would.
    doubt : the share of its answers for the pool that is likely wrong, against its rarer value.
    accuracy : held out on the validation sample, if that stands for all the pictures.
    sample_alone : the same, of a learner that has had no other answers.
    curve : that accuracy after so many answers.
    error, usual_error : for a number, in place of an accuracy: its mean error on the sample, and
        that of always giving the median.
    words_alone, words_gain : the accuracy of words before any answer, and what they add now.
    """

    pages: int
    varies: bool = True
    at_chance: bool = False
    doubt: float = 0.5
    accuracy: Accuracy | None = None
    sample_alone: float = 1
    curve: list[tuple[int, float]] = field(default_factory=list)
    error: float | None = None
    usual_error: float | None = None
    words_alone: float | None = None
    words_gain: float | None = None


def learning_of(
    kind: Kind, learner: Learner, sample: ValidationSample, pool: np.ndarray, answers: int
) -> Learning:
    """`pool` samples the scaled rows. The `answers` count those that the learner leaves out too."""
    if not learner.varies:
        pages = max(_pages_to(FEWEST_FOR_STEADY, answers), 2)
        return Learning(pages if answers < LONGEST_SEARCH else 0, varies=False)

    earlier = max(3 * len(learner) // 4, 1)
    scores, before = learner.scores_now_and_after(earlier, pool)
    changed = _changed(kind.decide(scores), kind.decide(before))
    churn = changed * PAGE / max(len(learner) - earlier, PAGE)
    pages = _pages_to(max(FEWEST_FOR_STEADY, answers * (churn / STEADY) ** (2 / 3)), answers)
    examples = _rare_examples(kind, learner.Y, sample.mask)
    history = _history(learner)
    # With a handful of examples, a ranking is luck.
    rarer = np.minimum((learner.Y > 0.5).sum(0), (learner.Y <= 0.5).sum(0)).max()
    at_chance = rarer >= FEW_EXAMPLES and _at_chance(learner, sample.mask, history)
    if at_chance:
        pages = _pages_to(FEWEST_FOR_CHANCE, answers)
    elif rarer < FEW_EXAMPLES:
        pages = _pages_to(LONGEST_SEARCH, answers) or _pages_of_search(examples, answers)
    else:
        pages = max(pages, _pages_of_search(examples, answers))

    P = 1 / (1 + np.exp(-10 * (scores - 0.5)))
    doubts = np.minimum(P, 1 - P).sum(0) / np.minimum(P.sum(0), (1 - P).sum(0)).clip(2)
    learning = Learning(pages, at_chance=bool(at_chance), doubt=float(doubts.mean()))
    if sample.mask.sum() < SMALLEST_SAMPLE or not sample.covers_all:
        return learning
    return _measured(learning, kind, learner, sample, history, answers)


def of_number(
    learning: Learning, learner: Learner, sample: ValidationSample, scale: NumberScale
) -> Learning:
    """The `learning` of a number's levels, with its error in place of their accuracy."""
    if learning.accuracy is None:
        return learning
    true, estimate = (scale.sizes_of(A[sample.mask])[:, 0] for A in (learner.Y, learner.held_out()))
    errors = np.abs(estimate - true)
    weights = sample.weights(errors <= np.median(errors))
    return Learning(
        learning.pages,
        at_chance=learning.at_chance,
        doubt=learning.doubt,
        error=float(weights @ errors),
        usual_error=float(weights @ np.abs(true - weighted_median(true, weights))),
    )


def _history(learner: Learner) -> dict[int, np.ndarray]:
    """The held-out scores of all the learner's rows, as they were after some counts of answers."""
    steps = np.unique(np.linspace(0, len(learner), CURVE_POINTS + 1)[1:].round().astype(int))
    counts = steps[steps >= min(PAGE, len(learner))].tolist()
    return dict(zip(counts, learner.held_out_so_far(counts), strict=True))


def _pages_to(wanted: float, answers: int) -> int:
    return max(math.ceil((wanted - answers) / PAGE), 0)


def _rare_examples(kind: Kind, Y: np.ndarray, sampled: np.ndarray) -> np.ndarray:
    """Which rows (n, r) have each answer that is rare in the sample."""
    has = Y > 0.5
    has = has if kind.exclusive else np.c_[has, ~has]
    return np.asarray(has[:, has[sampled].sum(axis=0) < RARE * sampled.sum()])


def _pages_of_search(examples: np.ndarray, answers: int) -> int:
    """How many more pages should look for rare answers, given their `examples` in order."""
    counts = examples.sum(axis=0)
    wanting = examples[:, counts < MANY_EXAMPLES]
    still_finding = wanting[-RECENT:].sum() > RECENT_SHARE * wanting.sum()
    for_few = _pages_to(LONGEST_SEARCH, answers) if (counts < FEW_EXAMPLES).any() else 0
    return max(for_few, RECENT // PAGE if still_finding else 0)


def _measured(
    learning: Learning,
    kind: Kind,
    learner: Learner,
    sample: ValidationSample,
    history: dict[int, np.ndarray],
    answers: int,
) -> Learning:
    """`learning` with its accuracy on the sample, now and after fewer answers."""
    truth, decided = (kind.decide(A[sample.mask]) for A in (learner.Y, learner.held_out()))
    weights = sample.weights((decided == truth).all(axis=1))
    accuracy = accuracy_of(truth, decided, weights, learner.groups[sample.mask])

    def share_right(scores: np.ndarray) -> float:
        right = (kind.decide(scores[sample.mask]) == truth).all(axis=1)
        return float(np.average(right, weights=weights))

    curve = [
        (round(count * answers / len(learner)), share_right(scores))
        for count, scores in history.items()
    ]
    unaided = kind.decide(learner.of_rows(sample.mask).held_out())
    learning = replace(
        learning,
        accuracy=accuracy,
        curve=curve,
        sample_alone=float(np.average((unaided == truth).all(axis=1), weights=weights)),
    )
    if learner.student is None:
        return learning
    return replace(
        learning,
        words_alone=share_right(learner.held_out_so_far([0])[0]),
        words_gain=curve[-1][1] - share_right(replace(learner, student=None).held_out()),
    )


def _changed(now: np.ndarray, before: np.ndarray) -> float:
    """How far two sets of answers for the pool differ: one less Cohen's kappa.

    After Bloodgood and Vijay-Shanker (2009), who stop when predictions have stabilised.
    """
    a, b = now.mean(0), before.mean(0)
    by_chance = max(float((a * (1 - b) + b * (1 - a)).sum()), 1e-9)
    return float((now != before).mean(0).sum() / by_chance if a.any() else 1)


def _at_chance(learner: Learner, sampled: np.ndarray, history: dict[int, np.ndarray]) -> bool:
    """Whether the learner ranks no better than chance.

    Held-out scores flatter it somewhat, since an answer has a say in which pictures are picked
    after it. So answers are also scored by fits from before they were given.
    """
    Y, scores = learner.Y, learner.held_out()
    yes = (Y[sampled] > 0.5).sum(0)
    telling = np.minimum(yes, sampled.sum() - yes) >= 5
    on_sample = _auc(Y[sampled][:, telling], scores[sampled][:, telling])
    foreseen = [history[start][start:stop] for start, stop in pairwise(history)]
    return (
        bool(foreseen)
        and _auc(Y[min(history) :], np.vstack(foreseen)) < CHANCE_AUC
        and _auc(Y, scores) < HELD_OUT_CHANCE_AUC
        and not on_sample > SAMPLE_CHANCE_AUC
    )


def _auc(Y: np.ndarray, scores: np.ndarray) -> float:
    return mean_known(ranking_scores(Y, scores)[0])
