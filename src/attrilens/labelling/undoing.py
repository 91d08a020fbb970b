"""Taking pages back, and giving them again. Both are events, so the log loses nothing."""

from collections.abc import Iterator

import numpy as np

from attrilens.dataset.events import Event
from attrilens.dataset.history import Cells, grouped_annotations
from attrilens.dataset.record import AnsweredPage, Record
from attrilens.labelling.deleting import without_deleted


def pages_of(
    record: Record, undone: bool, session: str, labeller: str, opened_at: int
) -> Iterator[AnsweredPage]:
    """The pages that a session can undo or, if they are `undone`, redo; the latest first.

    After its own come the labeller's others. Of those, it undoes only the ones from before the
    revision at which the table was `opened_at`: later ones belong to other tabs and programs.
    """
    pages = [page for page in reversed(record.pages.values()) if page.undone == undone]
    own = [page for page in pages if page.session == session]
    others = [page for page in pages if page.session != session and page.labeller == labeller]
    earlier = [page for page in others if undone or page.revision <= opened_at]
    return (page for page in (*own, *earlier) if can_revert(record, page))


def can_revert(record: Record, page: AnsweredPage) -> bool:
    return record.definitions[page.attribute].asked and len(revertible_items(record, page)) > 0


def revertible_items(record: Record, page: AnsweredPage) -> np.ndarray:
    """The items of a page's last event for which no person has said anything since."""
    written = record.histories[page.attribute].written_at(page.revision)
    standing = record.standing(page.attribute)[written.items]
    pairs = zip(written.listed_provenances(), standing.listed_provenances(), strict=True)
    untouched = np.array([then == now for then, now in pairs], bool)
    nobodys = ~written.by_person & ~standing.by_person
    listed = np.array([record.items[item].listed for item in written.items.tolist()], bool)
    return np.asarray(written.items[(untouched | nobodys) & listed])


def before(record: Record, page: AnsweredPage, items: np.ndarray) -> Cells:
    """What stood for some items before a page's last event."""
    history = record.histories[page.attribute]
    return history.latest(len(record.items), history.all.revisions < page.revision)[items]


def revert(record: Record, page: AnsweredPage, session: str, labeller: str) -> Event:
    """Undo a page, or redo it if it is undone."""
    items = revertible_items(record, page)
    cells = before(record, page, items)
    definition = record.definitions[page.attribute]
    answers = [without_deleted(definition, answer) for answer in cells.listed()]
    groups = grouped_annotations(page.attribute, cells.listed_provenances(), items, answers)
    return record.add(
        "redo" if page.undone else "undo",
        page=page.id,
        session=session,
        labeller=labeller,
        annotations=groups,
    )
