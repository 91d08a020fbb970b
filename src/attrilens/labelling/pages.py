"""A page of pictures, and the answers that are given on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from attrilens.dataset.ballots import Vote
from attrilens.dataset.definition import Answer, Definition
from attrilens.dataset.events import ON_PAGES
from attrilens.dataset.kinds import Value
from attrilens.dataset.record import AnsweredPage, Record
from attrilens.dataset.texts import fold
from attrilens.errors import InputError, suggestion
from attrilens.labelling.selection import likeliest_values
from attrilens.sync.view import View


@dataclass(frozen=True)
class Page:
    """One attribute, or the class, and some pictures to answer it for.

    Attributes
    ----------
    attribute : str
    kind : {"flag", "number", "choice", "grades", "tags", "class"}
    values : list of str
        What a choice, tags or the class can be.
    rows : list of int
        Positions among the table's rows, from 0, when the page was made.
    guesses : list
        The model's answer for each row, or None where it shows none. A row that only lacks a new
        tag has its earlier tags here.
    random : bool
        Whether the pictures were drawn at random, to measure the model. It shows no guesses then.
    keys : list of str
        They find the rows again if the table is sorted meanwhile.
    chosen : bool
        Whether the user chose the pictures.
    undone : bool
        Whether it is a page that was taken back, with its answers as the guesses.
    corrects : bool
        Whether those answers had corrected others, as they will again if it is answered.
    likeliest : list of list of str
        If the page has guesses among named values, each row's likeliest few, in order.
    revision : str
        It finds the attribute and its values again if they are renamed meanwhile.
    """

    attribute: str
    kind: str
    values: list[str]
    rows: list[int]
    guesses: list[Value]
    random: bool
    keys: list[str] = field(repr=False)
    chosen: bool = field(default=False, repr=False)
    undone: bool = field(default=False, repr=False)
    corrects: bool = field(default=False, repr=False)
    revision: str = field(default="", repr=False, compare=False)
    likeliest: list[list[str]] = field(default_factory=list, repr=False, compare=False)


def find_asked(record: Record, name: str, revision: int | None = None) -> Definition:
    """The attribute called `name`, now or at `revision`. The class also answers to ``class``."""
    definition = record.find(name, revision)
    if definition is None and fold(name) == "class":
        definition = record.class_definition
    if definition and revision is not None:
        definition = record.heir(definition)
    if definition is None or not definition.asked:
        names = (each.name for each in record.asked)
        raise InputError(f"There is no attribute {name!r}.{suggestion(name, names)}")
    return definition


def asked_or_one(record: Record, name: str | None) -> list[Definition]:
    """The attribute with a `name`; without one, all that are asked about."""
    return record.asked if name is None else [find_asked(record, name)]


def page_of(
    record: Record, view: View, definition: Definition, rows: np.ndarray, scores: np.ndarray | None
) -> Page:
    """A page of some `rows` that were picked, with guesses from `scores` if there are any."""
    items = view.items[rows]
    cells = record.standing(definition.id)[items]
    shown = definition.labels(cells.listed())
    shown[~cells.by_person] = np.nan
    if scores is not None:
        shown = np.where(np.isnan(shown), scores, shown)
    return Page(
        attribute=definition.name,
        kind=definition.kind,
        values=list(definition.values),
        rows=rows.tolist(),
        guesses=definition.attribute.decode(shown),
        random=False,
        keys=[record.items[item].key for item in items.tolist()],
        revision=record.id_of(record.revision),
        likeliest=likeliest_values(definition.values, scores),
    )


def blank_page(attribute: str, keys: list[str]) -> Page:
    """A page that only says what is to be answered."""
    return Page(attribute, "", [], rows=[], guesses=[None] * len(keys), random=False, keys=keys)


def earlier_page(record: Record, view: View, page: AnsweredPage, given: list[Vote]) -> Page:
    """A page that was answered, with some of the answers that were `given` as its guesses."""
    definition, rows = record.definitions[page.attribute], view.rows_of([v.item for v in given])
    asked = {vote.provenance.asked for vote in given}
    shown = any(vote.provenance.guess_shown for vote in given)
    return replace(
        page_of(record, view, definition, rows, None),
        guesses=definition.attribute.decode(definition.labels([vote.answer for vote in given])),
        random=asked <= {"random", "repeated"} and not shown,
        chosen=not asked & {"random", "picked", "repeated"},
        undone=page.undone,
        corrects=not asked & ON_PAGES,
    )


def rows_by_key(record: Record, view: View, keys: Sequence[str]) -> np.ndarray:
    """The row that each of a page's keys names, or -1."""
    items = (record.item_by_key(key) for key in keys)
    return view.rows_of([len(record.items) if item is None else item for item in items])


def revision_of(record: Record, page: Page) -> int:
    """When a page was made. One that does not say may use any name that there has been."""
    if revision := record.revision_of(page.revision):
        return revision
    return record.revision if record.find(page.attribute) else 0


def current_names(
    record: Record, attribute: str, revision_id: str
) -> tuple[Definition, dict[str, str]] | None:
    """What a page's attribute is now, with the present name of each value that it has had since;
    None if it is no longer asked about.
    """
    revision = record.revision_of(revision_id)
    if (asked := record.find(attribute, revision)) is None or not record.heir(asked).asked:
        return None
    names = record.value_names(asked.id, revision).values()
    return record.heir(asked), {old: asked.value_name(value) for old, value in names}


def answers_of(
    record: Record, page: Page, values: Sequence[Any]
) -> tuple[Definition, list[Answer]]:
    """The attribute that a page is about now, and its `values` as answers."""
    revision = revision_of(record, page)
    definition = find_asked(record, page.attribute, revision)
    asked = record.find(page.attribute, revision) or definition
    # The values may have their present names, or any that they have had since the page was made.
    names = record.value_names(asked.id, record.revision_of(page.revision)).values()
    attribute, value_ids = asked.attribute, list(asked.value_ids)
    if attribute.kind.has_values:
        attribute = replace(attribute, values=tuple(name for name, _ in names))
        value_ids = [value for _, value in names]
    Y = attribute.encode(values)
    if not attribute.kind.exclusive:
        _forget_unoffered(Y, value_ids, record.definitions_at(revision).get(asked.id, asked))
    answers = [asked.answer(labels, value_ids) for labels in Y]
    if asked is not definition:
        answers = definition.translated(asked, answers)
    return definition, answers


def _forget_unoffered(Y: np.ndarray, value_ids: list[int], offered: Definition) -> None:
    """A page says no only to the tags that it had."""
    Y[(Y == 0) & (np.array(value_ids) >= offered.scope)] = np.nan


def guesses_of(record: Record, page: Page) -> list[Answer | None]:
    """A page's guesses as answers; None where it showed none, or a value that is gone."""
    try:
        _, answers = answers_of(record, page, page.guesses)
    except InputError:
        return [None] * len(page.guesses)
    pairs = zip(page.guesses, answers, strict=True)
    return [None if guess is None else answer for guess, answer in pairs]
