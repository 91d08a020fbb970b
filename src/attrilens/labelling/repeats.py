"""Asking a tenth of the pictures twice, to measure how well people agree.

They come from the validation sample, as far as that goes. So people and the model are measured on
the same kind of picture, and not on the hard cases that the model picks.
"""

import numpy as np

from attrilens.dataset.definition import CANNOT_TELL, Definition
from attrilens.dataset.events import ON_PAGES
from attrilens.dataset.record import Record
from attrilens.labelling.sampling import Sampling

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
        voters = (vote.provenance for vote in poll.votes)
        done = sum(each.labeller == labeller and each.asked == "repeated" for each in voters)
        if owed < max(size // 6, 1) or OWN_PER_REPEAT * done > own.sum():
            return np.empty(0, int)
        if owed < size:
            others &= sampling.sampled
        # A page without guesses is slow to answer, so each takes some repeats in advance.
        owed = max(owed, size // 3, twice.sum() // 4)
    told = cells.map(lambda answer: answer != CANNOT_TELL, bool)
    return sampling.order.among(others & told & usable & ~twice)[: np.clip(owed, 0, size)]
