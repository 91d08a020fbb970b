"""Noticing a labeller who accepts the model's guesses without looking.

Picked pictures are the model's hard cases, so its guesses for them are wrong at least as often as
on the random pages, which show none. Far fewer corrections than that are a sign.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import groupby

from attrilens.dataset.events import Provenance

# A labeller who does not look still changes this share of the wrong guesses.
STRAY_CHANGES = 0.1
# The log-likelihood ratio that it takes: from one who has hardly ever changed a guess for the
# attribute, and for a stretch of pages from one who has.
EVIDENCE, EVIDENCE_FOR_A_STRETCH = 3.0, 8.0
FEWEST_GUESSES, HARDLY_EVER = 48, 0.01


@dataclass(frozen=True)
class KeptGuesses:
    """A `labeller` has `kept` so many of the guesses `shown`, where `error_rate` are wrong."""

    labeller: str
    kept: int
    shown: int
    error_rate: float

    def evidence(self, corrections: int = 0) -> float:
        """The log-likelihood ratio of not looking to looking."""
        rate = min(self.error_rate, 0.5)
        for_kept = math.log((1 - STRAY_CHANGES * rate) / (1 - rate))
        changed = self.shown - self.kept + corrections
        return self.kept * for_kept + changed * math.log(STRAY_CHANGES)


def unchecked_guesses(
    provenances: list[Provenance], error_rate: float, first_error_rate: float, pickable: int
) -> KeptGuesses | None:
    """Test an attribute's answers against the model's `error_rate` on the validation sample.

    Kept guesses echo the sample, and so hide errors on it. Someone who has hardly ever changed one
    is held to the `first_error_rate`, of a model that has had the sample alone.

    Only the picks from the first half of the `pickable` pictures count, as the last are the easy
    ones. Anyone's later correction of a picked answer counts as a changed guess.
    """
    picked = sorted((each for each in provenances if each.asked == "picked"), key=_time)
    corrections = sum(each.asked == "corrected" and not each.eligible for each in provenances)
    by_labeller = defaultdict(list)
    for provenance in picked[: pickable // 2]:
        if provenance.guess_shown:
            by_labeller[provenance.labeller].append(provenance)

    for labeller, answers in by_labeller.items():
        pages = [[each.guess_kept for each in page] for _, page in groupby(answers, _time)]
        kept, shown = sum(map(sum, pages)), len(answers)
        if shown - kept <= HARDLY_EVER * shown:
            suspect = KeptGuesses(labeller, kept, shown, max(error_rate, first_error_rate))
            needed = EVIDENCE
        else:
            suspect = _most_telling_stretch(pages, KeptGuesses(labeller, 0, 0, error_rate))
            needed = EVIDENCE_FOR_A_STRETCH
        if suspect.shown >= FEWEST_GUESSES and suspect.evidence(corrections) > needed:
            return suspect
    return None


def _most_telling_stretch(pages: list[list[bool]], empty: KeptGuesses) -> KeptGuesses:
    """Page's CUSUM, over whether each guess of some `pages` was kept."""
    stretch = best = empty
    for page in pages:
        stretch = stretch if stretch.evidence() > 0 else empty
        stretch = replace(stretch, kept=stretch.kept + sum(page), shown=stretch.shown + len(page))
        best = max(best, stretch, key=KeptGuesses.evidence)
    return best


def _time(provenance: Provenance) -> float:
    return provenance.time
