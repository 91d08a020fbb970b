"""Correcting answers, accepting a model's, and settling disagreements."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from attrilens.dataset.ballots import Vote
from attrilens.dataset.definition import Answer, Definition
from attrilens.dataset.events import Asked, Provenance
from attrilens.dataset.record import Record
from attrilens.errors import InputError, listing
from attrilens.labelling import voting
from attrilens.labelling.labellers import Labeller
from attrilens.labelling.pages import answers_of, blank_page, rows_by_key
from attrilens.sync.synced_table import SyncedTable

_NEEDED = ["attribute", "key", "value"]


def correct(synced: SyncedTable, corrections: pd.DataFrame, labeller: Labeller) -> list[str]:
    """Do `Labelling.correct`, while `synced` is changing.

    Returns the id of a page for each attribute in which something changed.
    """
    if not isinstance(corrections, pd.DataFrame) or not set(_NEEDED) <= set(corrections):
        raise InputError(f"Give a table with the columns {listing(_NEEDED)}, as `answers` makes.")
    record, revision, wanted = synced.record, corrections.attrs.get("revision", ""), []
    for name, listed in corrections.groupby("attribute", sort=False, dropna=False):
        keys = [str(key) for key in listed["key"]]
        page = replace(blank_page(str(name), keys), revision=revision)
        definition, answers = answers_of(record, page, listed["value"].tolist())
        mended = _mended(
            record, definition, _by_item(synced, definition, keys, answers), labeller.name
        )
        _refuse_unseen(record, definition, mended, record.revision_of(revision) or record.revision)
        wanted.append((definition, mended))
    events = []
    for definition, mended in wanted:
        if mended:
            annotations = voting.grouped(definition, mended)
            order = [vote.item for vote in mended]
            events.append(
                record.add("answer", annotations=annotations, order=order, **labeller.signature)
            )
            synced.commit(events[-1])
    return [event.id for event in events]


def _by_item(
    synced: SyncedTable, definition: Definition, keys: Sequence[str], answers: Sequence[Answer]
) -> dict[int, Answer]:
    answers_by_item: dict[int, Answer] = {}
    rows = rows_by_key(synced.record, synced.view, keys)
    for key, row, answer in zip(keys, rows.tolist(), answers, strict=True):
        if row < 0:
            raise InputError(f"{synced.path.name} has no row for {key!r}. Nothing was changed.")
        if answers_by_item.setdefault(int(synced.view.items[row]), answer) != answer:
            raise InputError(
                f"{key!r} has two values for {definition.name!r}. Keep only the one to stand. "
                "Nothing was changed."
            )
    return answers_by_item


def _mended(
    record: Record, definition: Definition, answers: dict[int, Answer], labeller: str
) -> list[Vote]:
    """The annotations that make some items' `answers` stand as a person's last word."""
    standing, now, mended = record.standing(definition.id), time.time(), []
    disputed = set(record.poll(definition.id).disputed(standing).tolist())
    cells = standing[np.array(list(answers), int)]
    states = zip(answers.items(), cells.listed(), cells.by_model, cells.eligible, strict=True)
    for (item, answer), earlier, by_model, eligible in states:
        is_same = earlier is not None and _says_the_same(definition, earlier, answer)
        if is_same and not by_model and item not in disputed:
            continue
        asked: Asked = "settled" if item in disputed else "checked" if is_same else "corrected"
        provenance = Provenance(
            "person", asked, now, labeller, guess_shown=bool(by_model), eligible=bool(eligible)
        )
        mended.append(Vote(item, provenance, answer))
    return mended


def _refuse_unseen(record: Record, definition: Definition, mended: list[Vote], seen: int) -> None:
    """Nobody means to replace what a colleague answered after the revision that was `seen`."""
    cells = record.standing(definition.id)[np.array([vote.item for vote in mended], int)]
    is_later = cells.by_person & (cells.revisions > seen)
    for vote, provenance in compress(
        zip(mended, cells.listed_provenances(), strict=True), is_later
    ):
        if provenance.labeller != vote.provenance.labeller:
            raise InputError(
                f"{provenance.labeller or 'Somebody'} has answered {definition.name!r} for "
                f"{record.items[vote.item].key!r} since these answers were listed. Nothing was "
                "changed. List them again."
            )


def _says_the_same(definition: Definition, earlier: Answer, answer: Answer) -> bool:
    """Whether a list of answers would show the two alike. It shows no fractions or unasked tags."""
    first, second = definition.attribute.decode(definition.labels([earlier, answer]))
    return first == second and not earlier.text
