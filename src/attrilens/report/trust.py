"""Which attributes can be trusted, and which need more labels."""

from attrilens.report.bootstrap import Figure

TRUSTED_AUC, TRUSTED_AP = 0.90, 0.70
WEAK_AUC, WEAK_AP = 0.80, 0.40
FEWEST, FEW, FEW_IN_TRAINING = 10, 50, 30

VERDICTS = {
    "trusted": (
        "Trusted",
        f"AUC of {TRUSTED_AUC:.0%} or more and AP of {TRUSTED_AP:.0%} or more, even at the low "
        "end of their intervals.",
    ),
    "fair": ("Use with care", "Good for ranking and sorting. Check single answers."),
    "weak": (
        "Unreliable",
        f"AUC under {WEAK_AUC:.0%} or AP under {WEAK_AP:.0%}. Look for wrong labels, or for a "
        "trait that the pictures hardly show.",
    ),
    "scarce": ("Needs more labels", "Too few examples to learn from, or to judge by."),
}


def judge(
    auc: Figure, ap: Figure, here: tuple[int, int], in_training: tuple[int, int], varies: bool
) -> tuple[str, str]:
    """A key of `VERDICTS` and its reason, given the yes and no labels here and in training."""
    if not varies:
        return "scarce", "It never varied in training. Label some rows that differ."
    if not sum(here):
        return "scarce", "This table has no labels for it."
    if auc.value is None or ap.value is None or min(here) < FEWEST:
        return "scarce", f"This table has {_rarer(here)}; it takes {FEWEST} to judge."
    if auc.low is None or auc.high is None or ap.low is None or ap.high is None:
        return "scarce", "These rows come from too few images to judge."
    if auc.low >= TRUSTED_AUC and ap.low >= TRUSTED_AP:
        return "trusted", "It stays good at the low end of its intervals."
    if min(in_training) < FEW_IN_TRAINING:
        return "scarce", f"Training had {_rarer(in_training)}. More should improve it."
    if min(here) < FEW and auc.high >= TRUSTED_AUC and ap.high >= TRUSTED_AP:
        return "scarce", f"It may be good, but {_rarer(here)} in this table cannot show it."
    if auc.value < WEAK_AUC or ap.value < WEAK_AP:
        return "weak", "Many of its answers are wrong. Check whether its labels are right."
    return "fair", "It ranks well, but makes too many mistakes to go unchecked."


def _rarer(counts: tuple[int, int]) -> str:
    count, word = (counts[0], "with") if counts[0] <= counts[1] else (counts[1], "without")
    return f"{count or 'no'} row{'s' * (count != 1)} {word} it"
