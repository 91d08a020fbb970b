"""Asking a tenth of the pictures twice, to measure how well people agree.

They come from the validation sample, as far as that goes. So people and the model are measured on
the same kind of picture, and not on the hard cases that the model picks.
"""

from collections import Counter

import numpy as np

from attrilens.dataset.definition import CANNOT_TELL, Definition
from attrilens.dataset.events import ON_PAGES
from attrilens.dataset.poll import Poll
from attrilens.dataset.record import Record
from attrilens.labelling.sampling import Sampling, places_within

SHARE = 0.1
# Nobody gets more repeats while they have had one for this many answers of their own.
OWN_PER_REPEAT = 4


def due_repeats(
    record: Record,
    definition: Definition,
    sampling: Sampling,
    usable: np.ndarray,
    lent: np.ndarray,
    labeller: str,
    size: int,
) -> np.ndarray:
    """Rows that others have answered, for `labeller`'s next page of `size`; usually none.

    The masks (n,) tell the rows that can be shown, and those that are on other people's pages.
    """
    if not labeller or not set(record.labellers.values()) - {labeller}:
        return np.empty(0, int)
    cells, poll = sampling.cells, record.poll(definition.id)
    names = np.array([each.labeller * (each.asked in ON_PAGES) for each in cells.provenances])
    own = sampling.answered & (names == labeller)[cells.provenance_codes]
    others = sampling.answered & (names != "")[cells.provenance_codes] & ~own
    twice = np.isin(sampling.order.items, poll.items) | (lent & sampling.answered)
    owed = int(SHARE * (own | others | twice).sum() - twice.sum())
    if (usable & sampling.open & ~lent).any():
        if owed < max(size // 6, 1) or OWN_PER_REPEAT * _repeats_by(poll)[labeller] > own.sum():
            return np.empty(0, int)
        if owed < size // 3 and len(record.labellers) > 2 and _is_ahead(record, labeller):
            return np.empty(0, int)
        if owed < size:
            others &= sampling.sampled
        # A page without guesses is slow to answer, so each takes some repeats in advance.
        owed = max(owed, size // 3, twice.sum() // 4)
    told = cells.map(lambda answer: answer != CANNOT_TELL, bool)
    rows = sampling.order.among(others & told & usable & ~twice)
    rows = rows[_evenly(poll, names[cells.provenance_codes[rows]])]
    return np.asarray(
        rows[np.argsort(~sampling.sampled[rows], kind="stable")][: np.clip(owed, 0, size)]
    )


def _repeats_by(poll: Poll) -> Counter[str]:
    voters = (vote.provenance for vote in poll.votes)
    return Counter(voter.labeller for voter in voters if voter.asked == "repeated")


def _is_ahead(record: Record, labeller: str) -> bool:
    """Whether a labeller has had more repeats than the team's mean, over all attributes."""
    counts = sum((_repeats_by(record.poll(each.id)) for each in record.asked), Counter[str]())
    return counts[labeller] * len(record.labellers) > counts.total()


def _evenly(poll: Poll, authors: np.ndarray) -> np.ndarray:
    """An order of some answers that takes each time from the author who was compared least.

    If the same two people always met, nobody could tell which of them is careless.
    """
    compared = Counter(vote.provenance.labeller for vote in poll.votes)
    names, codes = np.unique(authors, return_inverse=True)
    head_starts = np.array([compared[name] for name in names.tolist()], int)
    turns = places_within(codes, np.arange(len(codes))) + head_starts[codes]
    return np.argsort(turns, kind="stable")
