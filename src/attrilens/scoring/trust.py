"""Which attributes can be trusted, by the decisions that a user would act on."""

from collections.abc import Mapping

from attrilens.scoring.bootstrap import Figure

TRUSTED, WEAK = 0.8, 0.5
FEWEST, FEW, FEW_IN_TRAINING = 10, 50, 30

VERDICTS = {
    "trusted": (
        "Trusted",
        f"It finds {TRUSTED:.0%} or more of the rows with it and of those without, and as many of "
        "its yeses and noes are right, even at the low ends of their intervals.",
    ),
    "fair": ("Use with care", "More often right than wrong. Check single answers."),
    "weak": (
        "Unreliable",
        "It misses half of the rows with it or without it, or half of its yeses or noes are wrong. "
        "Look for wrong labels, or for a trait that the pictures hardly show.",
    ),
    "scarce": ("Needs more labels", "Too few examples to learn from, or to judge by."),
}
GUESSED = "scarce", "It is a guess from its name. Training had no rows both with and without it."
_RATES = {
    "recall": "It finds {:.0%} of the rows with it.",
    "recall_of_no": "It says no for {:.0%} of the rows without it.",
    "precision": "{:.0%} of its yeses are right.",
    "precision_of_no": "{:.0%} of its noes are right.",
}


def verdict_on(
    figures: Mapping[str, Figure], here: tuple[int, int], in_training: tuple[int, int], varies: bool
) -> tuple[str, str]:
    """A key of `VERDICTS` and its reason, given the yes and no labels here and in training.

    Yes and no count alike, so the two values of one attribute get one verdict.
    """
    if not varies:
        return "scarce", "It never varied in training. Label some rows that differ."
    if not sum(here):
        return "scarce", "This table has no labels for it."
    if min(here) < FEWEST:
        return "scarce", f"This table has {_rarer(here)}; it takes {FEWEST} to judge."
    # An answer that is never given has no precision; its recall of 0 speaks for it.
    rates = {name: figures[name] for name in _RATES if figures[name].value is not None}
    if not rates or any(rate.low is None for rate in rates.values()):
        return "scarce", "These rows come from too few images to judge."
    if min(rate.low or 0 for rate in rates.values()) >= TRUSTED:
        return "trusted", "It stays good at the low ends of its intervals."
    worst, name = min((rate.value or 0, name) for name, rate in rates.items())
    fault = _RATES[name].format(worst)
    if min(in_training) < FEW_IN_TRAINING:
        return "scarce", f"{fault} Training had {_rarer(in_training)}; more should improve it."
    if min(here) < FEW and worst >= TRUSTED:
        return "scarce", f"It may be good, but {_rarer(here)} in this table cannot show it."
    return ("weak" if worst <= WEAK else "fair"), fault


def _rarer(counts: tuple[int, int]) -> str:
    count, word = (counts[0], "with") if counts[0] <= counts[1] else (counts[1], "without")
    return f"{count or 'no'} row{'s' * (count != 1)} {word} it"


def in_words(share: float) -> str:
    """A share as people say it.

    >>> [in_words(share) for share in (0, 0.05, 0.34, 0.9, 0.98, 1)]
    ['none', '1 in 20', '3 in 10', '9 in 10', '49 in 50', 'all']
    """
    if share in (0, 1):
        return "all" if share else "none"
    if (rarer := min(share, 1 - share)) >= 0.095:
        return f"{round(10 * share)} in 10"
    among = int(float(f"{1 / rarer:.1g}"))
    return f"{1 if share < 0.5 else among - 1:,} in {among:,}"


def lacks(here: tuple[int, int], in_training: tuple[int, int]) -> str:
    """Where an attribute that needs more labels needs them."""
    if min(in_training) >= FEW_IN_TRAINING:
        return "in this table"
    return "in both" if min(here) < FEWEST else "in training"
