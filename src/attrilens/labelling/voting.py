"""A second answer to a cell is a vote, and so is the first. The one that leads is in the table."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from attrilens.dataset.agreement import distance
from attrilens.dataset.ballots import Vote
from attrilens.dataset.definition import Answer, Definition
from attrilens.dataset.events import ON_PAGES, Annotations, Draw, Provenance
from attrilens.dataset.history import NOBODY, grouped_annotations
from attrilens.dataset.record import Record


@dataclass
class Changes:
    """The parts of an event, as `Event` names them."""

    annotations: list[Annotations] = field(default_factory=list)
    votes: list[Annotations] = field(default_factory=list)
    earlier_votes: list[Annotations] = field(default_factory=list)
    draws: list[Draw] = field(default_factory=list)


def cast(record: Record, definition: Definition, votes: Sequence[Vote]) -> Changes:
    """Cast or withdraw some votes, each on its own item. A cell that was settled stays as it is."""
    cells = record.standing(definition.id)[np.array([vote.item for vote in votes], int)]
    states = zip(votes, cells.listed_provenances(), cells.listed(), cells.by_person, strict=True)
    earlier, leaders = [], []
    for vote, standing, answer, by_person in states:
        ballot = record.ballots[definition.id].of(vote.item)
        is_first = by_person and (not ballot or standing.asked in ON_PAGES)
        if is_first and answer and standing not in ballot:
            ballot[standing] = answer
            earlier.append(Vote(vote.item, standing, answer))
        is_settled = by_person and standing not in ballot
        if vote.answer is None:
            del ballot[vote.provenance]
        else:
            ballot[vote.provenance] = vote.answer
        if list(ballot) == [standing] and standing.asked != "repeated":
            earlier.append(Vote(vote.item, standing, None))  # It is a plain answer again.
        leader = leading(definition, vote.item, ballot)
        if not is_settled and leader.provenance != standing:
            leaders.append(leader)
    return Changes(
        annotations=grouped(definition, leaders),
        votes=grouped(definition, votes),
        earlier_votes=grouped(definition, earlier),
    )


def leading(definition: Definition, item: int, ballot: dict[Provenance, Answer]) -> Vote:
    """The vote that is nearest to all the others: the majority's, or the median. Of several, the
    earliest. A "cannot tell" leads only if nobody could tell.
    """
    pairs = sorted(ballot.items(), key=lambda pair: pair[0].time)
    votes = [Vote(item, who, definition.without_deleted(answer)) for who, answer in pairs]
    votes = [vote for vote in votes if vote.answer is not None]
    Y = definition.labels([vote.answer for vote in votes])
    if not len(known := np.flatnonzero(~np.isnan(Y).all(axis=1))):
        return votes[0] if votes else Vote(item, NOBODY, None)
    apart = distance(definition.attribute.kind, Y[known, None], Y[None, known])
    return votes[known[apart.sum(axis=1, dtype=float).argmin()]]


def grouped(definition: Definition, votes: Sequence[Vote]) -> list[Annotations]:
    """Some votes in the log's form."""
    items = np.array([vote.item for vote in votes], int)
    provenances, answers = [vote.provenance for vote in votes], [vote.answer for vote in votes]
    return grouped_annotations(definition.id, provenances, items, answers)
