"""Labelling a table, a page at a time."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from attrilens.core.blocks.threads import threaded
from attrilens.core.progress import Progress
from attrilens.core.sure import check_sure
from attrilens.dataset.definition import Definition
from attrilens.dataset.events import Draw
from attrilens.dataset.features import Features
from attrilens.dataset.record import AnsweredPage
from attrilens.dataset.texts import fold, spellings
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone
from attrilens.images.embed import Check
from attrilens.io.tables.declared import Declared
from attrilens.io.tables.fill import filled_count
from attrilens.io.tables.sampling import PAGE
from attrilens.labelling import agreeing, deleting, mending, reshaping, undoing
from attrilens.labelling.answer_list import Filter, Source, answer_list, disagreement_list
from attrilens.labelling.answering import AnsweredRows, page_changes
from attrilens.labelling.dealing import Dealer, Wanted
from attrilens.labelling.features import RowFeatures
from attrilens.labelling.labellers import Labeller, Who, known_as
from attrilens.labelling.loans import Loans
from attrilens.labelling.pages import (
    Page,
    answers_of,
    asked_or_one,
    earlier_page,
    find_asked,
    guesses_of,
    revision_of,
    rows_by_key,
)
from attrilens.labelling.planner import Memo, Planner
from attrilens.labelling.progress import progress_table
from attrilens.labelling.status import Status
from attrilens.labelling.trainer import TableState, TooEarlyError, Trainer
from attrilens.model.job import Job
from attrilens.model.model import Model
from attrilens.model.predictions import with_carried
from attrilens.sync.cells import new_values
from attrilens.sync.contents import record_digests
from attrilens.sync.synced_table import SyncedTable
from attrilens.sync.vote_shares import VoteShares
from attrilens.words.teacher import Sample

# With this many pages in hand, a page may rest on a learner that lacks the last few answers.
CROWD = 3


class Labelling:
    """A table that is being labelled. Made by `label`; threads may share it.

    Several labellers may each have their own, on one table. They can also share one, as the app's
    do: then each gives a `labeller` and a `session`, where a method takes `Who`.

    Attributes
    ----------
    table : Path
        The file that the answers go to.
    """

    def __init__(
        self, synced: SyncedTable, source: Backbone | Features, job: Job, output: Path | None
    ) -> None:
        self.table, self.images, self.output = synced.path, synced.sources.images, output
        self.synced, self._job = synced, job
        self.features = RowFeatures(synced, source, job)
        self.loans, self.in_background = Loans(self.table), False
        known_as(synced.record, synced.labeller)
        self._trainer = Trainer(self.table, self.features, output, job)
        self._edition, self._memos = synced.edition, dict[int, Memo]()
        self._session, self._opened_at = secrets.token_hex(6), synced.record.revision

    def ask(
        self,
        attribute: str | None = None,
        *,
        rows: Sequence[int] | None = None,
        size: int = PAGE,
        random: bool = False,
        **who: Unpack[Who],
    ) -> Page | None:
        """The page that will teach the model most; None if there is nothing left to answer.

        Name an `attribute` to stay on it. With `rows` too, such as a search's hits, the page holds
        those of them that lack an answer. With `random`, it is drawn at random.

        Other labellers get other pictures until it is answered, or another is asked for, or ten
        minutes have passed.
        """
        wanted = Wanted(attribute, rows, size, random)
        # A page's matrices are too small for BLAS's own threads, which double its time.
        with self._changing() as planner, threaded():
            labeller = self.labeller(**who)
            loans = self.loans.of_others(labeller.holder)
            page = Dealer(self.synced, planner, loans, labeller.name).deal(wanted)
            if page and self.features.absent(np.array(page.rows)).any():
                planner = self._after_finding_pictures()
                page = Dealer(self.synced, planner, loans, labeller.name).deal(wanted)
            self.hold(page, **who)
            return page

    def hold(self, page: Page | None, **who: Unpack[Who]) -> None:
        """Keep a page from others for ten minutes more. With None, give back the page in hand."""
        with self.synced.changing():
            record, holder = self.synced.record, self.labeller(**who).holder
            if page is None:
                self.loans.end(holder)
                return
            definition = find_asked(record, page.attribute, revision_of(record, page))
            rows = self.rows_by_key(page.keys)
            self.loans.lend(holder, definition.id, self.synced.view.items[rows[rows >= 0]].tolist())

    def answer(
        self, page: Page, values: Sequence[Any], *, overwrite: bool = False, **who: Unpack[Who]
    ) -> str | None:
        """Write a value for each row of a page; None is "cannot tell". It is on disk on return.

        If a cell has an answer already, both are kept as votes, unless `overwrite`.
        Returns an id for `undo`, or None if nothing changed.
        """
        if isinstance(values, str) or len(values := list(values)) != len(page.keys):
            raise InputError(
                f"The page has {len(page.keys)} rows. Give a list with a value for each."
            )
        with self._changing() as planner:
            record, labeller = self.synced.record, self.labeller(**who)
            definition, answers = answers_of(record, page, values)
            guesses, rows = guesses_of(record, page), self.rows_by_key(page.keys)
            if gone := int((rows < 0).sum()):
                self._job.note(f"{gone} of these rows are no longer in {self.table.name}.")
            places = np.flatnonzero(rows >= 0)
            given = AnsweredRows(
                page,
                rows[places],
                [answers[place] for place in places],
                [guesses[place] for place in places],
                labeller.name,
                overwrite or page.corrects,
            )
            sampling, id = planner.sampling(definition), None
            items = self.synced.view.items[given.rows].tolist()
            changes = page_changes(record, definition, sampling, given, self._job.progress)
            if changes.annotations or changes.votes:
                self._record_digests(given.rows)
                event = record.add("answer", order=items, **labeller.signature, **vars(changes))
                self.synced.commit(event)
                id = event.id
            self.loans.repay(labeller.holder, definition.id, items)
            return id

    def undo(self, answer: str | None = None, **who: Unpack[Who]) -> Page | None:
        """Take back your last page, or the one with this id. Its answers come back as guesses."""
        return self._revert(False, answer, who)

    def redo(self, answer: str | None = None, **who: Unpack[Who]) -> Page | None:
        """Give the answers of the last page that was undone again, or of the one with this id."""
        return self._revert(True, answer, who)

    def undone(self, **who: Unpack[Who]) -> list[Page]:
        """The pages that `redo` would give again, in its order, with their answers as guesses."""
        with self.reading():
            pages = undoing.pages_of(
                self.synced.record, True, self.labeller(**who), self._opened_at
            )
            return [self._page_from(page) for page in pages]

    def answers(
        self,
        attribute: str | None = None,
        *,
        value: Any = ...,
        labeller: str | None = None,
        source: Source = "person",
        doubt: bool = False,
    ) -> pd.DataFrame:
        """People's standing answers, one to a row. A picture that was asked twice has two.

        After the picture's own columns come the ``attribute`` and its ``value``; the ``labeller``
        and the ``time``; how it was ``asked``, and whether with a ``guess_shown``; whether it is in
        the ``validation`` sample, is the answer ``in_table``, and is ``disputed``; its ``source``;
        and the picture's ``key``.

        Parameters
        ----------
        attribute, value, labeller : optional
            List only those. A `value` of None is "cannot tell".
        source : {"person", "model", "any"}
            A model's answers are those that `fill` wrote.
        doubt : bool
            Add the ``guess`` of a model that has not seen the answer, and its ``doubt`` of the
            answer, from 0 to 1.
        """
        wanted = Filter(value, labeller, source)
        with self.reading() as planner, threaded():
            record, view = self.synced.record, self.synced.view
            definitions = asked_or_one(record, attribute)
            return answer_list(record, view, definitions, wanted, planner if doubt else None)

    def disagreements(self, attribute: str | None = None) -> pd.DataFrame:
        """The cells that people have answered differently, and that `correct` has not settled.

        Each has its ``attribute``, the ``value`` that leads and is in the table, the ``votes`` as
        pairs of labeller and value, and the picture's ``key``.
        """
        with self.reading():
            record = self.synced.record
            return disagreement_list(record, self.synced.view, asked_or_one(record, attribute))

    def correct(self, corrections: pd.DataFrame, **who: Unpack[Who]) -> list[str]:
        """Make each ``value`` in some rows of `answers` or `disagreements` the last word.

        That corrects a person's answer, accepts or corrects a model's, and settles a disagreement.
        It is refused if another labeller has answered such a cell since the rows were listed.
        Returns an id for `undo` for each attribute in which something changed.
        """
        with self.synced.changing():
            return mending.correct(self.synced, corrections, self.labeller(**who))

    def agreement(self) -> pd.DataFrame:
        """How well each ``labeller`` agrees with the others on each ``attribute``.

        ``agreement`` is the share of equal answers, on the ``pictures`` that somebody else has
        answered too. ``alpha`` is Krippendorff's, for the attribute as a whole.
        """
        return agreeing.by_labeller(self.comparisons())

    def comparisons(self) -> list[agreeing.Comparison]:
        with self.reading():
            return agreeing.comparisons(self.synced.record, self.synced.view)

    def labeller(self, *, labeller: str = "", session: str = "") -> Labeller:
        """Who a call is from; by default, this object's own labeller. Call it while `reading`."""
        name = known_as(self.synced.record, labeller or self.synced.labeller)
        holder = f"tab {session}" if session else name and f"name {fold(name)}"
        return Labeller(name, session or self._session, holder)

    def new_values(self) -> dict[str, list[str]]:
        """By attribute, what was typed in the table and is not one of its values.

        Those cells count as unknown until `add` is given the values.
        """
        with self.reading():
            record, items, found = self.synced.record, self.synced.view.items, {}
            for definition in record.asked:
                answers, _ = record.standing(definition.id)[items].distinct
                typed = (value for answer in answers for value in new_values(definition, answer))
                if values := list(spellings((value, 1) for value in typed).values()):
                    found[definition.name] = values
            return found

    def statuses(self) -> list[tuple[Definition, Status]]:
        with self.reading() as planner, threaded():
            return [(each, planner.status(each)) for each in self.synced.record.asked]

    def progress(self, *, train: bool = True) -> pd.DataFrame:
        """A row for each attribute, and for the class. `progress_table` lists the columns.

        After those comes people's own `agreement` and ``alpha``, on the pictures that were asked
        ``twice``, and how many of those are ``disputed``.

        The figures are those of `model`, so that is first brought up to date, if it may `train`.
        """
        if train:
            try:
                self.model()
            except TooEarlyError:
                pass
            except InputError as error:
                self._job.note(f"The model is not up to date. {error}")
        with self.reading():
            statuses, compared = self.statuses(), self.comparisons()
        return progress_table(statuses).merge(agreeing.by_attribute(compared), on="attribute")

    def aim(self, sure: float | None) -> None:
        """Name the accuracy that you need, as in `Model.predict`. Pages and verdicts lead to it."""
        if sure is not None:
            check_sure(sure)
        with self.synced.changing():
            record, labeller = self.synced.record, self.synced.labeller
            self.synced.commit(record.add("aim", labeller=labeller, sure=float(sure or 0)))

    def next_rows(self, count: int = 50) -> pd.DataFrame:
        """Rows to label whole in a spreadsheet: a quarter at random, then those that teach most.

        The log keeps which are which, so only the first kind will measure the model.
        """
        with self._changing() as planner:
            record, view = self.synced.record, self.synced.view
            if not (definitions := [each for each in record.asked if each.value_ids]):
                raise InputError(f"{self.table.name} has no attributes. Add a column for each.")
            drawn = planner.draw_whole_rows(definitions, -(-count // 4))
            picked = planner.pick_whole_rows(definitions, count - len(drawn), drawn)
            if not len(picked):
                drawn = planner.draw_whole_rows(definitions, count)
            draws = []
            for definition in definitions:
                sampling = planner.sampling(definition)
                if len(joining := sampling.joining(drawn[sampling.open[drawn]], random=True)):
                    draws.append(
                        Draw(definition.id, "drawn at random", view.items[joining].tolist())
                    )
            newly_picked = sorted(set(view.items[picked].tolist()) - record.picked)
            if draws or newly_picked:
                self.synced.commit(record.add("draw", draws=draws, picked=newly_picked))
        rows = np.r_[drawn, picked].astype(int)
        why = ["drawn at random"] * len(drawn) + ["teaches most"] * len(picked)
        columns = {"line": view.dataset.lines[rows], "why": why}
        listed = with_carried(view.dataset.carried.iloc[rows], columns)
        return listed.set_index(pd.Index(rows, name="row"))

    def model(self) -> Model:
        """A model trained on the answers so far, as `train` would; saved, if there is an output."""
        with self._trainer.lock:
            with self.reading() as planner:
                self.require_answered_ready()
                self._trainer.follow_renames(self.synced.record)
                state = self._state(planner)
            return Model(self._trainer.trained(state))

    def fill(self) -> int:
        """Fill every open cell of the table with the model's answer, marked as model-labelled.

        Returns the number of cells. Attributes that have had only one answer so far stay open.
        """
        if self.in_background and self.features.pending:
            raise TooEarlyError(
                "The pictures are still being read. Fill the rest when they are in."
            )
        model = self.model().contents
        with self._changing() as planner:
            edited = self._trainer.filled(model, self.synced.view.table, self._state(planner))
            self.synced.take_in(edited.applied())
            return filled_count(edited)

    def add(self, name: str, entry: Any = "yes/no") -> None:
        """Add an attribute or ``class``, with an entry as in a schema; or add values to one."""
        with self.synced.changing():
            reshaping.add(self.synced, name, entry)

    def rename(self, attribute: str, name: str, *, value: str | None = None) -> None:
        """Rename an attribute, or one `value` of it or of the class. Two of one name are merged."""
        with self._trainer.lock, self.synced.changing():
            definition = find_asked(self.synced.record, attribute)
            if value is None:
                reshaping.rename(self.synced, definition, name)
            else:
                reshaping.rename_value(self.synced, definition, value, name)
            self._trainer.follow_renames(self.synced.record)

    def delete_value(self, attribute: str, value: str) -> None:
        """Delete a class or a named value. Rows that had it as their one answer are asked again."""
        with self.synced.changing():
            deleting.delete_value(self.synced, find_asked(self.synced.record, attribute), value)

    def restore_value(self, attribute: str, value: str) -> None:
        """Undo `delete_value`, at any later time. Answers that were given since then stay."""
        with self.synced.changing():
            deleting.restore_value(self.synced, find_asked(self.synced.record, attribute), value)

    def deleted_values(self) -> dict[str, list[str]]:
        """By attribute, the values that `restore_value` can bring back, the latest first."""
        with self.synced.reading():
            record = self.synced.record
            found = {each.name: deleting.deleted_values(record, each) for each in record.asked}
            return {name: list(dict.fromkeys(v.values())) for name, v in found.items() if v}

    def drop(self, attribute: str) -> None:
        """Stop asking about an attribute, and learning it. Its column stays in the table."""
        with self.synced.changing():
            reshaping.drop(self.synced, find_asked(self.synced.record, attribute))

    def read_pictures(self, progress: Progress, check: Check | None = None) -> None:
        """Make the features that are missing, and keep each picture's content in the log."""
        self.features.fill(progress, check)
        with self._changing():
            self._record_digests(np.arange(len(self.features.slots)))
            self.synced.commit()

    def learn_words(self, progress: Progress) -> Sample:
        """Show the teacher of words a sample of the pictures. Pages and models use it from then."""

        def declared() -> Declared:
            with self.synced.reading():
                return self.synced.declared

        return self.features.learn_words(declared, progress)

    def rows_by_key(self, keys: Sequence[str]) -> np.ndarray:
        """The row that each of a page's keys names, or -1. Call it while `reading`."""
        return rows_by_key(self.synced.record, self.synced.view, keys)

    def require_answered_ready(self) -> None:
        """Refuse while pictures with answers lack their features, as a model would lack those."""
        with self.reading() as planner:
            record, waiting = self.synced.record, self.synced.view.items[~planner.ready]
            if any(record.standing(each.id).by_person[waiting].any() for each in record.asked):
                raise TooEarlyError("The labelled pictures are still being read. Try again soon.")

    @contextmanager
    def reading(self) -> Iterator[Planner]:
        """Bring `synced` up to date, and keep other threads from changing it meanwhile."""
        with self.synced.reading():
            yield self._planner()

    @contextmanager
    def _changing(self) -> Iterator[Planner]:
        with self.synced.changing():
            yield self._planner()

    def _planner(self) -> Planner:
        if self._edition != self.synced.edition:
            self.features.follow(self.synced)
            self._edition = self.synced.edition
        if self.features.pending and not self.in_background:
            self.features.fill(self._job.progress)
        planner = Planner(self.synced, self.features, self._memos, self._trainer.measured)
        planner.hurried = len(self.loans) >= CROWD
        return planner

    def _state(self, planner: Planner) -> TableState:
        read, votes = self.synced.dataset(), VoteShares.of(self.synced.record, self.synced.view)
        slots, revision = self.features.slots, self.synced.record.revision
        return TableState(lambda: votes.applied(read()), slots, planner.usable, revision)

    def _after_finding_pictures(self) -> Planner:
        """Follow the pictures that have moved, and pass over those that are gone."""
        with self.synced.changing():
            self.synced.follow_folder()
        self._planner()
        self.features.missing = self.features.absent(np.arange(len(self.features.slots)))
        return self._planner()

    def _record_digests(self, rows: np.ndarray) -> None:
        items = self.synced.view.items[rows].tolist()
        record_digests(self.synced.record, items, self.features.digests(rows))

    def _revert(self, undone: bool, id: str | None, who: Who) -> Page | None:
        with self._changing():
            record, labeller = self.synced.record, self.labeller(**who)
            pages = undoing.pages_of(record, undone, labeller, self._opened_at)
            page = next(pages, None) if id is None else record.pages.get(id)
            if page is None or page.undone != undone or not undoing.revertible(record, page):
                return None
            if not undoing.is_of(page, labeller):
                raise InputError("That page is another labeller's. Correct its answers instead.")
            shown = self._page_from(page)
            self.synced.commit(event := undoing.revert(record, page, labeller))
            shown = replace(shown, undone=not undone, revision=event.id)
            if not shown.corrects:
                self.hold(None if undone else shown, **who)
            return shown

    def _page_from(self, page: AnsweredPage) -> Page:
        record = self.synced.record
        return earlier_page(record, self.synced.view, page, undoing.revertible(record, page))
