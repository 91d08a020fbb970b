"""The votes on cells that were answered more than once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from attrilens.dataset.definition import Answer
from attrilens.dataset.events import Annotations, Provenance


class Vote(NamedTuple):
    """One person's answer for an item. None withdraws the vote that has this provenance."""

    item: int
    provenance: Provenance
    answer: Answer | None


def votes_in(groups: Iterable[Annotations]) -> Iterator[Vote]:
    for group in groups:
        for item, place in zip(group.items, group.places, strict=True):
            yield Vote(item, group.provenance, group.answers[place])


class Ballots:
    """One attribute's votes. A cell that has only ever had one answer has none.

    Attributes
    ----------
    edition : it changes whenever a vote does.
    """

    def __init__(self) -> None:
        self.edition = 0
        self._by_item: dict[int, dict[Provenance, Answer]] = {}
        self._by_revision: defaultdict[int, list[Vote]] = defaultdict(list)

    def __iter__(self) -> Iterator[Vote]:
        """The votes that have not been withdrawn, item by item."""
        for item, ballot in self._by_item.items():
            yield from (Vote(item, provenance, answer) for provenance, answer in ballot.items())

    def of(self, item: int) -> dict[Provenance, Answer]:
        """A copy of one item's votes."""
        return dict(self._by_item.get(item, {}))

    def cast_at(self, revision: int) -> list[Vote]:
        """The votes that one event cast or withdrew as its own."""
        return self._by_revision.get(revision, [])

    def add(self, group: Annotations, revision: int | None = None) -> None:
        """Take some votes. With a `revision`, they are that event's own."""
        self.edition += 1
        for vote in votes_in([group]):
            ballot = self._by_item.setdefault(vote.item, {})
            if vote.answer is None:
                ballot.pop(vote.provenance, None)
            else:
                ballot[vote.provenance] = vote.answer
            if revision is not None:
                self._by_revision[revision].append(vote)
