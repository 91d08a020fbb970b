"""A page's answers as an event of the log."""

import time
from dataclasses import dataclass

import numpy as np

from attrilens.core.progress import Progress
from attrilens.dataset.ballots import Vote
from attrilens.dataset.definition import Answer, Definition
from attrilens.dataset.events import Asked, Draw, Provenance
from attrilens.dataset.record import Record
from attrilens.labelling import voting
from attrilens.labelling.pages import Page, revision_of
from attrilens.labelling.sampling import Sampling


@dataclass(frozen=True)
class AnsweredRows:
    """A `labeller`'s `answers` for some `rows` of the table, on a `page` that showed `guesses`.

    With `overwrite`, they replace the answers that those cells have, and are no votes beside them.
    """

    page: Page
    rows: np.ndarray
    answers: list[Answer]
    guesses: list[Answer | None]
    labeller: str
    overwrite: bool


def page_changes(
    record: Record,
    definition: Definition,
    sampling: Sampling,
    given: AnsweredRows,
    progress: Progress,
) -> voting.Changes:
    """What a page adds to the record. For a cell that has another answer, that is a vote."""
    page, rows, cells = given.page, given.rows, sampling.cells[given.rows]
    items, answered = sampling.order.items[rows], sampling.answered[rows]
    standing = [answer and definition.current(answer) for answer in cells.listed()]
    same = cells.by_person & np.array(
        [a == b for a, b in zip(standing, given.answers, strict=True)], bool
    )
    unseen = cells.by_person & (cells.revisions > (revision_of(record, page) or record.revision))
    own = np.array([each.labeller == given.labeller for each in cells.listed_provenances()], bool)
    if given.overwrite:
        is_new, is_vote = ~same, np.zeros(len(rows), bool)
    else:
        is_new = ~(same & own) & ~_voted_already(record, definition, items, given)
        is_vote = answered | unseen | same
    # A picture that is asked twice on purpose was answered before, by somebody else.
    if clashes := int((is_new & is_vote & ~same & (unseen | own)).sum()):
        progress.note(
            f"{clashes} of these pictures had been answered otherwise meanwhile. Both answers are "
            "kept, and count as votes until the disagreement is settled."
            + ("" if given.labeller else " Labellers who give their names get their own pages.")
        )

    # The model's picks and guesses keep out of the protected rows, so any answer there is unbiased.
    eligible = sampling.protected[rows] | (page.random & sampling.reachable[rows])
    eligible = np.where(answered, cells.eligible, eligible & ~(page.corrects & cells.by_model))
    asked: Asked = "random" if page.random else "chosen" if page.chosen else "picked"
    now, votes, lone_answers = time.time(), list[Vote](), list[Vote]()
    for place in np.flatnonzero(is_new).tolist():
        answer, guess = given.answers[place], None if page.random else given.guesses[place]
        provenance = Provenance(
            "person",
            "repeated" if is_vote[place] else "corrected" if answered[place] else asked,
            now,
            labeller=given.labeller,
            guess_shown=guess is not None,
            guess_kept=guess == answer and not page.undone,
            eligible=bool(eligible[place]),
        )
        vote = Vote(int(items[place]), provenance, answer)
        (votes if is_vote[place] else lone_answers).append(vote)
    changes = voting.cast(record, definition, votes)
    changes.annotations += voting.grouped(definition, lone_answers)
    drawn = sampling.joining(rows[is_new & ~is_vote & ~answered], page.random)
    if lone_answers and len(drawn):
        changes.draws = [
            Draw(definition.id, "drawn at random", sampling.order.items[drawn].tolist())
        ]
    return changes


def _voted_already(
    record: Record, definition: Definition, items: np.ndarray, given: AnsweredRows
) -> np.ndarray:
    """Which answers their labeller has cast before, as when a page is sent twice."""
    ballots, standing = record.ballots[definition.id], record.standing(definition.id)
    voted = [
        any(
            provenance.labeller == given.labeller and definition.current(vote) == answer
            for provenance, vote in ballots.of(item).items()
        )
        for item, answer in zip(items.tolist(), given.answers, strict=True)
    ]
    return np.asarray(np.array(voted, bool) & standing.by_person[items])
