"""An attribute's verdict: how good it is, and whether more pages are worth a person's time."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from attrilens.errors import listing
from attrilens.io.tables.sampling import PAGE
from attrilens.labelling.goal import Promise
from attrilens.labelling.kept_guesses import KeptGuesses
from attrilens.labelling.learning_curve import FEW_EXAMPLES, FEWEST_FOR_CHANCE, Learning
from attrilens.labelling.measurement import Measurement

Verdict = Literal[
    "more", "measuring", "done", "weak", "out of pictures", "not learnable", "unchecked guesses"
]
# To be done takes this accuracy, and this recall and precision for each rare answer.
GOOD_ACCURACY, GOOD_FOR_RARE = 0.8, 0.7
# Its errors may be this share of those of always giving the commonest answer, or the median.
MOST_ERRORS = 0.5
# With a goal, the model must answer this share of the pictures at that accuracy.
LEAST_ANSWERED = 0.5

_ADD_PICTURES = "Add more pictures to the folder."
_WHAT_TO_TRY = (
    "Look over the answers for mistakes. Merge values that you can hardly tell apart. "
    "If the trait is small in the picture, draw boxes or train with --thorough."
)
_FIND_EXAMPLES = "Add such pictures, or find them in Search and label those."


@dataclass(frozen=True)
class Status:
    """One attribute's progress.

    Attributes
    ----------
    answers, random, rarest : its answers, those that measure it, and its rarest value's count.
    verdict, advice : where it stands; and, if that is not well, why and what to do.
    pages, draws : about how many more pages are worth it; and random answers, for the goal.
    saved : whether the figures are the trained model's. Until then they are the learner's.
    accuracy, low, high : held out on the validation sample, if not tiny, with a 95% interval.
    commonest : the accuracy there of always giving the commonest answer.
    rare, examples, recall, precision : the rare answer that the model does worst on.
    answered : the share of pictures that the model answers at the accuracy of the goal.
    curve, error, usual_error, words_alone, words_gain : as in `Learning`.
    """

    answers: int
    random: int
    rarest: int
    verdict: Verdict = "more"
    advice: str = ""
    pages: int = 0
    draws: int = 0
    saved: bool = False
    accuracy: float | None = None
    low: float | None = None
    high: float | None = None
    commonest: float | None = None
    rare: str | None = None
    examples: int | None = None
    recall: float | None = None
    precision: float | None = None
    answered: float | None = None
    curve: list[tuple[int, float]] = field(default_factory=list)
    error: float | None = None
    usual_error: float | None = None
    words_alone: float | None = None
    words_gain: float | None = None


@dataclass(frozen=True)
class Answers:
    """What an attribute's answers show without the trained model.

    Attributes
    ----------
    count, random, rarest : as `answers`, `random` and `rarest` in `Status`.
    left, drawable : the pictures that are open, and those that can still be drawn at random.
    owed : whether some batch of pictures waits for its first random page.
    unseen : the named values that no picture has.
    """

    count: int
    random: int
    rarest: int
    left: int
    drawable: int
    owed: bool
    unseen: list[str]
    learning: Learning
    unchecked: KeptGuesses | None


def status_of(
    answers: Answers, model: Measurement | None, is_current: bool, promise: Promise | None
) -> Status:
    """Judge by the `model`'s figures. Only one that `is_current` has seen all the `answers`."""
    learning, status = answers.learning, _figures(answers, model, promise)
    if kept := answers.unchecked:
        return replace(status, verdict="unchecked guesses", advice=_about_guesses(kept))

    # A model that could promise nothing yet needs picks more than a larger sample.
    worth_drawing = promise and (promise.with_more_pictures or not learning.pages)
    wanted = promise.sample_wanted - answers.random if promise and worth_drawing else 0
    draws = 0 if learning.at_chance else min(max(wanted, 0), answers.drawable)
    pages = max(learning.pages, answers.owed) + math.ceil(draws / PAGE)
    if pages := min(pages, math.ceil(answers.left / PAGE)):
        return replace(status, pages=pages, draws=draws)

    if not learning.varies:
        advice = (
            "The answers do not differ. Add pictures for which they would, or let words find some."
        )
        verdict: Verdict = "out of pictures" if learning.pages else "not learnable"
        return replace(status, verdict=verdict, advice=advice)
    if not is_current:
        return replace(status, verdict="measuring")
    if not (fault := _fault(status, answers.unseen, promise)):
        return replace(status, verdict="done")
    if learning.at_chance and answers.count >= FEWEST_FOR_CHANCE:
        advice = "It does hardly better than chance. Check that the pictures show it, or drop it."
        return replace(status, verdict="not learnable", advice=advice)
    problem, remedy = fault
    if answers.left and remedy != _ADD_PICTURES:
        return replace(status, verdict="weak", advice=f"{problem} {remedy}")
    if learning.pages and remedy == _WHAT_TO_TRY:
        remedy = f"It was still learning. {_ADD_PICTURES}"
    remedy = remedy.replace(_FIND_EXAMPLES, "Add such pictures.")
    return replace(status, verdict="out of pictures", advice=f"{problem} {remedy}")


def _figures(answers: Answers, model: Measurement | None, promise: Promise | None) -> Status:
    learning = answers.learning
    source = model or learning
    status = Status(
        answers=answers.count,
        random=answers.random,
        rarest=answers.rarest,
        saved=model is not None,
        **(asdict(source.accuracy) if source.accuracy else {}),
        answered=promise.answered if promise and model else None,
        curve=learning.curve,
        error=source.error,
        usual_error=source.usual_error,
        words_alone=learning.words_alone,
        words_gain=learning.words_gain,
    )
    if not (model and model.rare):
        return status
    worst = model.rare[0]
    return replace(
        status,
        rare=worst.name,
        examples=worst.examples,
        recall=worst.recall,
        precision=worst.precision,
    )


def _fault(status: Status, unseen: list[str], promise: Promise | None) -> tuple[str, str] | None:
    """What keeps an attribute from being done, and the remedy; None if nothing does."""
    if status.error is not None and status.usual_error is not None:
        if status.error <= MOST_ERRORS * status.usual_error:
            return None
        problem = f"It is off by {status.error:.3g}, and the median by {status.usual_error:.3g}."
        return problem, _WHAT_TO_TRY
    if status.accuracy is None or status.commonest is None:
        return "Too few pictures were drawn at random to measure it.", _ADD_PICTURES
    if unseen:
        return f"No picture has {listing(unseen, 5)}.", f"{_FIND_EXAMPLES} Or delete the value."
    if fault := _fault_with_rare(status):
        return fault
    # Where nearly all answers are one, a small sample cannot show this, and recall speaks for it.
    errors_left = (1 - status.accuracy) / max(1 - status.commonest, 1e-9)
    too_many = errors_left > MOST_ERRORS and not (status.rare and status.commonest > GOOD_ACCURACY)
    if too_many or status.accuracy < min(GOOD_ACCURACY, promise.sure if promise else 1):
        commonest = f"always giving the commonest answer for {status.commonest:.0%}"
        return f"It is right for {status.accuracy:.0%}, and {commonest}.", _WHAT_TO_TRY
    if promise and promise.answered < LEAST_ANSWERED:
        problem = f"It can promise {100 * promise.sure:g}% for {promise.answered:.0%} of pictures."
        could = promise.with_more_pictures >= LEAST_ANSWERED
        return problem, _ADD_PICTURES if could else f"Ask for less, or improve it. {_WHAT_TO_TRY}"
    return None


def _fault_with_rare(status: Status) -> tuple[str, str] | None:
    if status.examples is None or status.recall is None:
        return None
    if status.examples < FEW_EXAMPLES:
        pictures = "1 picture has" if status.examples == 1 else f"{status.examples} pictures have"
        return f'Only {pictures} "{status.rare}".', _FIND_EXAMPLES
    if status.recall < GOOD_FOR_RARE:
        return f'It finds {status.recall:.0%} of the pictures with "{status.rare}".', _WHAT_TO_TRY
    if (precision := status.precision or 0) < GOOD_FOR_RARE:
        return f'Where it says "{status.rare}", it is right for {precision:.0%}.', _WHAT_TO_TRY
    return None


def _about_guesses(kept: KeptGuesses) -> str:
    who = f"{kept.labeller} kept" if kept.labeller else "You kept"
    return (
        f"{who} {kept.kept} of {kept.shown} guesses on the hardest pictures, yet on random pages, "
        f"which show none, the model is wrong for {kept.error_rate:.0%}. A guess that is kept "
        "unchecked teaches it its own mistakes. Correct those answers, or undo their pages."
    )
