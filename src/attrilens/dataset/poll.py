"""What one attribute's votes come to: which cells are in dispute, and how well people agree."""

from functools import cached_property

import numpy as np

from attrilens.dataset.agreement import Opinions
from attrilens.dataset.ballots import Ballots, Vote
from attrilens.dataset.definition import Definition
from attrilens.dataset.history import Cells

# The answer that leads gets this much more of a vote, so that a tie is scored as the table has it.
TIE_BREAK = 0.01


class Poll:
    """One state of an attribute's votes. It never changes, so it can be read without a lock.

    Attributes
    ----------
    votes : all that have not been withdrawn.
    items : (v,) the item of each.
    """

    def __init__(self, definition: Definition, ballots: Ballots) -> None:
        self.definition, self.edition = definition, ballots.edition
        self.votes = list(ballots)
        self.items = np.array([vote.item for vote in self.votes], int)

    @cached_property
    def opinions(self) -> Opinions:
        known = self._known
        labellers = np.array([vote.provenance.labeller for vote in self.votes], object)
        kind = self.definition.attribute.kind
        return Opinions(kind, self.items[known], labellers[known], self._labels[known])

    def differing(self, standing: Cells) -> np.ndarray:
        """Which of the `opinions`' pairs disagree, given all the attribute's `standing` answers."""
        if not (self.definition.kind == "number" and len(self._known)):
            return self.opinions.differing(0)
        answers, places = standing[np.flatnonzero(standing.by_person)].distinct
        sizes = np.r_[self.definition.labels(answers)[places, 0], self.opinions.Y[:, 0]]
        return self.opinions.differing(float(np.nanstd(sizes, dtype=float)))

    def disputed(self, standing: Cells) -> np.ndarray:
        """The items whose votes disagree, and which nobody has settled with an answer since."""
        split = np.unique(self.opinions.cells[self.opinions.pairs[0, self.differing(standing)]])
        leaders = zip(split.tolist(), standing[split].listed_provenances(), strict=True)
        return split[np.array([leader in self._voters for leader in leaders], bool)]

    def outvoted(self, standing: Cells) -> list[Vote]:
        """The votes other than the `standing` answers, less those for a deleted value."""
        pairs = zip(self.votes, standing[self.items].listed_provenances(), strict=True)
        others = (vote for vote, leader in pairs if vote.provenance != leader)
        return [vote for vote in others if self.definition.without_deleted(vote.answer)]

    def shares(self, standing: Cells) -> tuple[np.ndarray, np.ndarray]:
        """The `disputed` items, and the mean labels of each one's votes."""
        items, opinions = self.disputed(standing), self.opinions
        voted = np.isin(opinions.cells, items)
        places, Y = np.searchsorted(items, opinions.cells[voted]), opinions.Y[voted]
        leading = self.definition.labels(standing[items].listed())
        sums, counts = TIE_BREAK * leading, np.full(leading.shape, TIE_BREAK)
        np.add.at(sums, places, np.nan_to_num(Y))
        np.add.at(counts, places, ~np.isnan(Y))
        return items, sums / counts

    @cached_property
    def _voters(self) -> set[object]:
        return {(vote.item, vote.provenance) for vote in self.votes}

    @cached_property
    def _labels(self) -> np.ndarray:
        distinct = {vote.answer: None for vote in self.votes}
        rows = {answer: row for row, answer in enumerate(distinct)}
        places = np.array([rows[vote.answer] for vote in self.votes], int)
        return np.asarray(self.definition.labels(list(distinct))[places])

    @cached_property
    def _known(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self._labels).all(axis=1))
