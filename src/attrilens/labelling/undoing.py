"""Taking pages back, and giving them again. Both are events, so the log loses nothing.

An answer that is alone in its cell gives way to what stood before it. One that is a vote among
others is withdrawn, and the others are counted again.
"""

from collections.abc import Iterator

import numpy as np

from attrilens.dataset.ballots import Vote
from attrilens.dataset.events import Action, Event
from attrilens.dataset.history import Cells
from attrilens.dataset.record import AnsweredPage, Record
from attrilens.labelling import voting
from attrilens.labelling.labellers import Labeller


def pages_of(
    record: Record, undone: bool, labeller: Labeller, opened_at: int
) -> Iterator[AnsweredPage]:
    """The pages that a labeller can undo or, if they are `undone`, redo; the latest first.

    After this session's come their others. Of those, they undo only the ones from before the
    revision at which the table was `opened_at`: later ones belong to other tabs and programs.
    """
    pages = [page for page in reversed(record.pages.values()) if page.undone == undone]
    pages = [page for page in pages if is_of(page, labeller)]
    own = [page for page in pages if page.session == labeller.session]
    others = [page for page in pages if page.session != labeller.session]
    earlier = [page for page in others if undone or page.revision <= opened_at]
    return (page for page in (*own, *earlier) if revertible(record, page))


def is_of(page: AnsweredPage, labeller: Labeller) -> bool:
    """Whether a page has a labeller's name, or was answered at their tab before they gave one."""
    unsigned = not page.labeller and page.session == labeller.session
    return page.labeller == labeller.name or unsigned


def revertible(record: Record, page: AnsweredPage) -> list[Vote]:
    """The answers that undoing a page would take back, or that redoing it would give again."""
    if not record.definitions[page.attribute].asked:
        return []
    items = _lone_items(record, page)
    cells = _before(record, page, items) if page.undone else record.standing(page.attribute)[items]
    places = {item: place for place, item in enumerate(page.order)}
    given = _as_votes(items, cells) + _votes(record, page)
    return sorted(given, key=lambda vote: places.get(vote.item, 0))


def revert(record: Record, page: AnsweredPage, labeller: Labeller) -> Event:
    """Undo a page, or redo it if it is undone."""
    definition, items = record.definitions[page.attribute], _lone_items(record, page)
    votes = [vote if page.undone else vote._replace(answer=None) for vote in _votes(record, page)]
    changes = voting.cast(record, definition, votes)
    restored = [
        vote._replace(answer=definition.without_deleted(vote.answer))
        for vote in _as_votes(items, _before(record, page, items))
    ]
    changes.annotations += voting.grouped(definition, restored)
    action: Action = "redo" if page.undone else "undo"
    return record.add(action, page=page.id, **labeller.signature, **vars(changes))


def _lone_items(record: Record, page: AnsweredPage) -> np.ndarray:
    """The items of a page's last event for which no person has said anything since."""
    written = record.histories[page.attribute].written_at(page.revision)
    standing, ballots = (
        record.standing(page.attribute)[written.items],
        record.ballots[page.attribute],
    )
    voted = {vote.item for vote in ballots.cast_at(page.revision)}
    nobodys = ~written.by_person & ~standing.by_person
    states = zip(
        _as_votes(written.items, written), standing.listed_provenances(), nobodys, strict=True
    )
    items = [
        item
        for (item, then, _), now, is_nobodys in states
        if (then == now or is_nobodys)
        and record.items[item].listed
        and item not in voted
        and (page.undone or then not in ballots.of(item))
    ]
    return np.array(items, int)


def _votes(record: Record, page: AnsweredPage) -> list[Vote]:
    """A page's answers that are votes on cells which nobody has settled; or, if it is undone,
    those that were withdrawn, and that its labeller has not replaced.
    """
    ballots, standing = record.ballots[page.attribute], record.standing(page.attribute)
    if not ballots.edition:
        return []
    given = [vote for vote in _first_given(record, page) if record.items[vote.item].listed]
    leaders = standing[np.array([vote.item for vote in given], int)].listed_provenances()
    withdrawn = {vote.item for vote in ballots.cast_at(page.revision)}
    votes = []
    for vote, leader in zip(given, leaders, strict=True):
        ballot, own = ballots.of(vote.item), vote.provenance
        if page.undone:
            later = (each.labeller for each in (leader, *ballot) if each.time > own.time)
            counts = vote.item in withdrawn and own.labeller not in later
        else:
            counts = own in ballot and leader in ballot
        if counts:
            votes.append(vote)
    return votes


def _first_given(record: Record, page: AnsweredPage) -> list[Vote]:
    """A page's answers as it was saved."""
    revision = record.revision_of(page.id)
    written = record.histories[page.attribute].written_at(revision)
    given = *_as_votes(written.items, written), *record.ballots[page.attribute].cast_at(revision)
    return list({vote.item: vote for vote in given}.values())


def _before(record: Record, page: AnsweredPage, items: np.ndarray) -> Cells:
    """What stood for some items before a page's last event."""
    history = record.histories[page.attribute]
    return history.latest(len(record.items), history.all.revisions < page.revision)[items]


def _as_votes(items: np.ndarray, cells: Cells) -> list[Vote]:
    return list(map(Vote, items.tolist(), cells.listed_provenances(), cells.listed(), strict=True))
