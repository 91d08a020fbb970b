"""Labelling a table, a page at a time."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.blocks.threads import threaded
from attrilens.core.progress import Progress
from attrilens.dataset.definition import Definition
from attrilens.dataset.events import Draw
from attrilens.dataset.features import Features
from attrilens.dataset.record import AnsweredPage
from attrilens.dataset.texts import spellings
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone
from attrilens.images.embed import Check
from attrilens.io.tables.fill import filled_count
from attrilens.io.tables.sampling import PAGE
from attrilens.labelling import deleting, reshaping, undoing
from attrilens.labelling.answer_list import answer_list
from attrilens.labelling.features import RowFeatures
from attrilens.labelling.pages import (
    AnsweredRows,
    Page,
    answers_of,
    find_asked,
    guesses_of,
    page_changes,
    page_of,
)
from attrilens.labelling.planner import Choice, Memo, Planner
from attrilens.labelling.progress import progress_table
from attrilens.labelling.resuming import ResumingTrainer
from attrilens.labelling.status import Status
from attrilens.labelling.trainer import TableState, TooEarlyError
from attrilens.model.job import Job
from attrilens.model.model import Model
from attrilens.model.predictions import with_carried
from attrilens.model.worded import sample_of
from attrilens.sync.cells import new_values
from attrilens.sync.contents import record_digests
from attrilens.sync.synced_table import SyncedTable
from attrilens.words.teacher import Sample, teacher_scores

MAX_PAGE = 1000


class Labelling:
    """A table that is being labelled. Made by `label`; threads may share it.

    A `session`, where a method takes one, keeps apart the pages of several tabs that share this
    object: each undoes its own.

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
        self.in_background = False
        self._trainer = ResumingTrainer(self.table, self.features, output, job)
        self._edition, self._memos = synced.edition, dict[int, Memo]()
        self._session, self._opened_at = secrets.token_hex(6), synced.record.revision

    def ask(
        self, attribute: str | None = None, *, rows: Sequence[int] | None = None, size: int = PAGE
    ) -> Page | None:
        """The page that will teach the model most; None if there is nothing left to answer.

        Name an `attribute` to stay on it. With `rows` too, such as a search's hits, the page holds
        those of them that lack an answer.
        """
        if not 1 <= size <= MAX_PAGE or (rows is not None and attribute is None):
            raise InputError(
                f"A page has 1 to {MAX_PAGE:,} rows, and given rows need an attribute."
            )
        # A page's matrices are too small for BLAS's own threads, which double its time.
        with self.reading() as planner, threaded():
            page = self._choose(planner, attribute, rows, size)
            if page and self.features.absent(np.array(page.rows)).any():
                page = self._choose(self._after_finding_pictures(), attribute, rows, size)
            return page

    def answer(
        self, page: Page, values: Sequence[Any], *, overwrite: bool = False, session: str = ""
    ) -> str | None:
        """Write a value for each row of a page; None is "cannot tell". It is on disk on return.

        A cell that was filled in elsewhere since the page was made stays, unless `overwrite`.
        Returns an id for `undo`, or None if nothing changed.
        """
        if isinstance(values, str) or len(values := list(values)) != len(page.keys):
            raise InputError(
                f"The page has {len(page.keys)} rows. Give a list with a value for each."
            )
        with self._changing() as planner:
            record, labeller = self.synced.record, self.synced.labeller
            definition, answers = answers_of(record, page, values)
            rows = self.rows_by_key(page.keys)
            if gone := int((rows < 0).sum()):
                self._job.note(f"{gone} of these rows are no longer in {self.table.name}.")
            places = np.flatnonzero(rows >= 0)
            guesses = guesses_of(record, page)
            given = AnsweredRows(
                page, rows[places], [answers[i] for i in places], [guesses[i] for i in places]
            )
            sampling, progress = planner.sampling(definition), self._job.progress
            annotations, draws = page_changes(
                record, definition, sampling, given, labeller, overwrite, progress
            )
            if not annotations:
                return None
            self._record_digests(given.rows)
            event = record.add(
                "answer",
                labeller=labeller,
                session=session or self._session,
                annotations=annotations,
                draws=draws,
            )
            self.synced.commit(event)
            return event.id

    def undo(self, answer: str | None = None, *, session: str = "") -> Page | None:
        """Take back the last page, or the one with this id. Its answers come back as guesses."""
        return self._revert(False, answer, session)

    def redo(self, answer: str | None = None, *, session: str = "") -> Page | None:
        """Give the answers of the last page that was undone again, or of the one with this id."""
        return self._revert(True, answer, session)

    def undone(self, *, session: str = "") -> list[Page]:
        """The pages that `redo` would give again, in its order, with their answers as guesses."""
        with self.reading():
            return [self._page_from(page) for page in self._pages(True, session)]

    def answers(self) -> pd.DataFrame:
        """People's standing answers, one to a row.

        After the picture's own columns come the ``attribute`` and its ``value``; the ``labeller``
        and the ``time``; how it was ``asked``, and whether with a ``guess_shown``; and whether it
        is in the ``validation`` sample.
        """
        with self.reading():
            view = self.synced.view
            return answer_list(self.synced.record, view.items, view.dataset.carried)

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

    def progress(self) -> pd.DataFrame:
        """A row for each attribute, and for the class. `progress_table` lists the columns."""
        return progress_table(self.statuses())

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
        if (pool := self.features.pool) is None:
            raise InputError("Words take pictures, not features.")
        sample = sample_of(list(pool.pictures), pool.backbone, Job(progress))
        with self.reading():
            declared = self.synced.declared
        # This reads all the words at once, and they wait in the cache.
        teacher_scores(sample, declared.schema.attributes, declared.classes, progress)
        with self.reading():
            self.features.sample = sample
        return sample

    def rows_by_key(self, keys: Sequence[str]) -> np.ndarray:
        """The row that each of a page's keys names, or -1. Call it while `reading`."""
        record = self.synced.record
        items = (record.item_by_key(key) for key in keys)
        return self.synced.view.rows_of([len(record.items) if i is None else i for i in items])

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
        return Planner(self.synced, self.features, self._memos)

    def _state(self, planner: Planner) -> TableState:
        return TableState(self.synced.dataset(), self.features.slots, planner.usable)

    def _choose(
        self, planner: Planner, attribute: str | None, rows: Sequence[int] | None, size: int
    ) -> Page | None:
        record = self.synced.record
        if not record.asked:
            raise InputError("There is nothing to ask yet. Add an attribute, or give a schema.")
        definition = (
            planner.next_attribute() if attribute is None else find_asked(record, attribute)
        )
        if (
            definition is None
            or not definition.value_ids
            or not planner.open_rows(definition).any()
        ):
            return None
        if rows is None:
            choice = planner.choose(definition, size)
        else:
            wanted = self._checked(rows)
            wanted = wanted[planner.open_rows(definition)[wanted]][:size]
            choice = Choice(wanted, planner.scores(definition, wanted))
        if not len(choice.rows):
            return None
        page = page_of(record, self.synced.view, definition, choice.rows, choice.scores)
        return replace(page, random=choice.random, chosen=rows is not None)

    def _after_finding_pictures(self) -> Planner:
        """Follow the pictures that have moved, and pass over those that are gone."""
        with self.synced.changing():
            self.synced.follow_folder()
        self._planner()
        self.features.missing = self.features.absent(np.arange(len(self.features.slots)))
        return self._planner()

    def _checked(self, rows: Sequence[int]) -> np.ndarray:
        unique, count = np.asarray(list(dict.fromkeys(rows))), len(self.features.slots)
        if len(unique) and (
            unique.dtype.kind not in "iu" or unique.min() < 0 or unique.max() >= count
        ):
            raise InputError(f"Rows are whole numbers from 0 to {count - 1:,}.")
        return unique.astype(int)

    def _record_digests(self, rows: np.ndarray) -> None:
        items = self.synced.view.items[rows].tolist()
        record_digests(self.synced.record, items, self.features.digests(rows))

    def _pages(self, undone: bool, session: str) -> Iterator[AnsweredPage]:
        record, labeller = self.synced.record, self.synced.labeller
        return undoing.pages_of(record, undone, session or self._session, labeller, self._opened_at)

    def _revert(self, undone: bool, id: str | None, session: str) -> Page | None:
        with self._changing():
            record = self.synced.record
            page = next(self._pages(undone, session), None) if id is None else record.pages.get(id)
            if page is None or page.undone != undone or not undoing.can_revert(record, page):
                return None
            shown = self._page_from(page)
            event = undoing.revert(record, page, session or self._session, self.synced.labeller)
            self.synced.commit(event)
            return replace(shown, undone=not undone, revision=event.id)

    def _page_from(self, page: AnsweredPage) -> Page:
        """An earlier page, with its answers as the guesses."""
        record, view = self.synced.record, self.synced.view
        definition, items = (
            record.definitions[page.attribute],
            undoing.revertible_items(record, page),
        )
        cells = (
            undoing.before(record, page, items)
            if page.undone
            else record.standing(definition.id)[items]
        )
        asked = {provenance.asked for provenance in cells.listed_provenances()}
        return replace(
            page_of(record, view, definition, view.rows_of(items), None),
            guesses=definition.attribute.decode(definition.labels(cells.listed())),
            random=asked == {"random"},
            chosen=not asked & {"random", "picked"},
            undone=page.undone,
        )
