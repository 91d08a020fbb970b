import pytest

from attrilens.dataset.events import Provenance
from attrilens.labelling.kept_guesses import unchecked_guesses

CORRECTION = Provenance("person", "corrected", 99)


def pages(changes, labeller=""):
    """A page of 24 for each count of changed guesses."""
    return [
        Provenance("person", "picked", time, labeller, guess_shown=True, guess_kept=place >= count)
        for time, count in enumerate(changes)
        for place in range(24)
    ]


@pytest.mark.parametrize(
    ("answers", "error_rate", "pickable", "expected"),
    [
        (pages([0] * 4), 0.04, 5000, ("", 96, 96)),
        (pages([0] * 4), 0, 5000, None),
        (pages([0]), 0.4, 5000, None),
        (pages([6, 8, 5, 7]), 0.3, 5000, None),
        (pages([8, 8, 8, 0, 0, 0, 9]), 0.2, 5000, ("", 72, 72)),
        (pages([8, 8, 8, 0, 0, 0, 0]), 0.04, 5000, None),
        (pages([8, 8, 8, 0, 0, 0]), 0.2, 150, None),
        (pages([8] * 4, "ana") + pages([0, 1, 0], "bo"), 0.3, 5000, ("bo", 71, 72)),
        (pages([0] * 4) + [CORRECTION] * 20, 0.2, 5000, None),
    ],
)
def test_too_few_changes_for_the_error_rate_are_noticed(answers, error_rate, pickable, expected):
    kept = unchecked_guesses(answers, error_rate, error_rate, pickable)
    assert (kept and (kept.labeller, kept.kept, kept.shown)) == expected
