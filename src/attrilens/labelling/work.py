"""Labelling a table, a page at a time."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.blocks.threads import threaded
from attrilens.core.progress import Progress, silent
from attrilens.core.targets import labelled_rows
from attrilens.core.training import Settings
from attrilens.dataset.features import Features
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone
from attrilens.labelling import answers, reshaping
from attrilens.labelling.features import RowFeatures
from attrilens.labelling.fields import Field, Value, find_field
from attrilens.labelling.planner import Choice, Fitted, Planner
from attrilens.labelling.sheet import Sheet
from attrilens.labelling.status import PAGE, Status
from attrilens.model import saving
from attrilens.model.job import Job
from attrilens.model.model import Model
from attrilens.model.predictions import filled, gathered, predict, with_carried
from attrilens.model.worded import Words, sample_of
from attrilens.training.fitting import fit_model
from attrilens.words.teacher import Sample, teacher_scores

MAX_PAGE = 1000
ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Page:
    """One attribute, or the class, and some pictures to answer it for.

    Attributes
    ----------
    attribute : str
    kind : {"flag", "choice", "tags", "class"}
    values : list of str
        What a choice, tags or the class can be.
    rows : list of int
        Positions among the table's rows, from 0, when the page was made.
    guesses : list
        The model's answer for each row, or None where it shows none.
    random : bool
        Whether the pictures were drawn at random, to measure the model. There are no guesses then.
    keys : list of str
        They find the rows again if the table is sorted meanwhile.
    """

    attribute: str
    kind: str
    values: list[str]
    rows: list[int]
    guesses: list[Value]
    random: bool
    keys: list[str] = field(repr=False)


class TooEarlyError(InputError):
    """There are too few answers, or their pictures are still being read."""


class Labelling:
    """A table that is being labelled. Made by `label`; threads may share it.

    Attributes
    ----------
    table : Path
        The file that the answers go to.
    """

    def __init__(
        self, sheet: Sheet, source: Backbone | Features, job: Job, output: Path | None
    ) -> None:
        self.table, self.images, self.output = sheet.path, sheet.images, output
        self._sheet, self._job, self._lock = sheet, job, threading.RLock()
        self.features = RowFeatures(sheet, source, job)
        self._edition, self._fits = sheet.edition, dict[str, Fitted]()
        self._fitting, self._last = threading.Lock(), _NO_MODEL
        self.in_background = False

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
        with self.reading() as (sheet, planner), threaded():
            if not sheet.fields:
                raise InputError("There is nothing to ask yet. Add an attribute, or give a schema.")
            own = planner.next_field() if attribute is None else find_field(sheet.fields, attribute)
            if own is None or not own.attribute.columns or not planner.open_rows(own).any():
                return None
            if rows is None:
                return self._page(own, planner.choose(own, size))
            wanted = self._checked(rows)
            wanted = wanted[planner.open_rows(own)[wanted]][:size]
            return self._page(own, Choice(wanted, planner.scores(own, wanted)))

    def answer(self, page: Page, values: Sequence[Any], *, overwrite: bool = False) -> str | None:
        """Write a value for each row of a page; None is "cannot tell". It is on disk on return.

        A cell that was filled in elsewhere since the page was made stays, unless `overwrite`.
        Returns an id for `undo`, or None if nothing changed.
        """
        if isinstance(values, str) or len(values := list(values)) != len(page.keys):
            raise InputError(
                f"The page has {len(page.keys)} rows. Give a list with a value for each."
            )
        with self._changing() as (sheet, planner):
            own = find_field(sheet.fields, page.attribute)
            Y, places = own.encode(values), [sheet.row_of(key) for key in page.keys]
            if gone := places.count(None):
                self._job.note(f"{gone} of these rows are no longer in {self.table.name}.")
            rows = np.array([row for row in places if row is not None], int)
            Y = Y[np.array([row is not None for row in places], bool)]
            taken = sheet.labels.answered[rows, own.place]
            same = np.isclose(own.targets(sheet.labels, rows), Y, equal_nan=True).all(1)
            if (clashes := int((taken & ~same).sum())) and not overwrite:
                self._job.note(
                    f"{clashes} of these pictures had been answered otherwise meanwhile, in the "
                    "table or in another tab. Those answers were kept."
                )
            new = ~taken | (~same & overwrite)
            if not new.any():
                return None
            drawn = planner.drawn_through(rows if page.random else rows[:0])
            return answers.record_answers(sheet, own, rows[new], Y[new], drawn, page.random)

    def undo(self, answer: str | None = None) -> Page | None:
        """Take back the last page, or the one with this id. Its answers come back as guesses."""
        with self._changing() as (sheet, _):
            entries = [e for e in sheet.journal.since_reshaped() if e.kind == "answers"]
            if not (found := [e for e in entries if answer in (None, e.id)]):
                return None
            own, rows = (
                find_field(sheet.fields, found[-1].attribute),
                map(sheet.row_of, found[-1].rows),
            )
            kept = np.array([row for row in rows if row is not None], int)
            said = own.targets(sheet.labels, kept)
            answers.undo(sheet, found[-1])
            return self._page(own, Choice(kept, said, found[-1].random))

    def statuses(self) -> list[tuple[Field, Status]]:
        with self.reading() as (sheet, planner), threaded():
            return [(own, planner.status(own)) for own in sheet.fields]

    def progress(self) -> pd.DataFrame:
        """A row for each attribute, and for the class.

        The columns are ``attribute``; the counts ``answers``, ``random`` and ``rarest``; the
        ``accuracy`` on the random ones, with ``low`` and ``high`` as its 95% interval, and
        that of always giving the ``commonest`` answer; a ``verdict`` of ``done``, ``more`` or
        ``not learnable``; how many more ``pages`` are worth answering; and the ``curve`` of answers
        and accuracy so far.
        """
        figures = dict.fromkeys(("accuracy", "low", "high", "commonest"), float)
        names = ["answers", "random", "rarest", *figures, "verdict", "pages", "curve"]
        rows = [[own.name, *(getattr(s, name) for name in names)] for own, s in self.statuses()]
        return pd.DataFrame(rows, columns=["attribute", *names]).astype(figures)

    def next_rows(self, count: int = 50) -> pd.DataFrame:
        """Rows to label whole in a spreadsheet: a quarter at random, then those that teach most.

        The table's record of the random order gains the first kind.
        """
        with self._changing() as (sheet, planner):
            if not (fields := [own for own in sheet.fields if own.attribute.columns]):
                raise InputError(f"{self.table.name} has no attributes. Add a column for each.")
            open_ = np.any([planner.open_rows(own) for own in fields], axis=0)
            chosen = planner.choose_whole_rows(count - -(-count // 4))
            random = planner.draw(
                open_ & ~np.isin(np.arange(len(open_)), chosen), count - len(chosen)
            )
            rows, labels = np.r_[random.rows, chosen].astype(int), sheet.labels
            answers.record_drawn(sheet, planner.drawn_through(random.rows))
        why = ["drawn at random"] * len(random.rows) + ["teaches most"] * len(chosen)
        found = with_carried(labels.carried.iloc[rows], {"line": labels.lines[rows], "why": why})
        return found.set_index(pd.Index(rows, name="row"))

    def model(self) -> Model:
        """A model trained on the answers so far, as `train` would; saved, if there is an output."""
        with self._fitting:
            with self.reading() as (sheet, planner):
                labels, used = sheet.labels, labelled_rows(sheet.labels.Y, sheet.labels.y)
                self.require_answered_ready()
                sample, used = self.features.sample, used & planner.usable
                if sample and (labels.schema.attributes or labels.class_names):
                    used[np.flatnonzero(planner.usable)[:2]] = True
                if used.sum() < 2:
                    raise TooEarlyError("There are too few answers for a model. Answer a page.")
                state = labels, int(used.sum()), sample is None
                batch = (
                    None
                    if state == self._last[0]
                    else self.features.batch(sheet, np.flatnonzero(used))
                )
            if batch is not None:
                words = Words(sample, labels.classes) if sample else None
                contents = fit_model(labels.take(used), batch, Settings(), Job(silent), words=words)
                if self.output:
                    first = self._last is _NO_MODEL
                    contents = saving.save(
                        contents, self.output, None, self._job if first else Job(silent), first
                    )
                self._last = state, contents
            return Model(self._last[1])

    def fill(self) -> int:
        """Fill every open cell of the table with the model's answer, marked as model-labelled.

        Returns the number of cells. Attributes that have had only one answer so far stay open.
        """
        if self.in_background and self.features.pending:
            raise TooEarlyError(
                "The pictures are still being read. Fill the rest when they are in."
            )
        model = self.model().contents
        with self._changing() as (sheet, planner):
            labels, rows = sheet.labels, np.flatnonzero(planner.usable)
            if model.schema != labels.schema:
                raise InputError("The attributes changed while the model was trained. Try again.")
            # A class that is only a guess from its name fills no cell.
            trained = model.classes.names[: int(model.classes.kept.sum())]
            model = model.with_classes(
                added={},
                removed=model.classes.trained if len(trained) < 2 else model.classes.removed,
            )
            parts = np.array_split(rows, 1 + len(rows) // ROWS_AT_ONCE)
            found = [predict(model, self.features.batch(sheet, part)) for part in parts]
            edited = filled(
                model, sheet.table, labels, gathered(found, rows, len(labels.y)), None, True
            )
            sheet.rewrite(edited)
            return sum(len(edit.lines) for edit in edited.edits[:-3])

    def learn_words(self, progress: Progress) -> Sample:
        """Show the teacher of words a sample of the pictures. Pages and models use it from then."""
        if (pool := self.features.pool) is None:
            raise InputError("Words take pictures, not features.")
        sample = sample_of(list(pool.pictures), pool.backbone, Job(progress))
        with self.reading() as (sheet, _):
            labels = sheet.labels
        # This reads all the words at once, and they wait in the cache.
        teacher_scores(sample, labels.schema.attributes, labels.classes, progress)
        with self._lock:
            self.features.sample = sample
        return sample

    def add(self, name: str, entry: Any = "yes/no") -> None:
        """Add an attribute or ``class``, with an entry as in a schema; or add values to one."""
        with self._changing() as (sheet, _):
            reshaping.add(sheet, name, entry)

    def rename(self, attribute: str, name: str, *, value: str | None = None) -> None:
        """Rename an attribute, or one `value` of it or of the class. Two of one name are merged."""
        with self._fitting, self._changing() as (sheet, _):
            own = find_field(sheet.fields, attribute)
            if value is None:
                reshaping.rename(sheet, own, name)
            else:
                reshaping.rename_value(sheet, own, value, name)
            if self.output and own.span is not None:
                saving.rename_in(self.output, own.name, name, value)

    def drop(self, attribute: str) -> None:
        """Stop asking about an attribute, and learning it. Its column stays in the table."""
        with self._changing() as (sheet, _):
            reshaping.drop(sheet, find_field(sheet.fields, attribute))

    def require_answered_ready(self) -> None:
        """Refuse while pictures with answers lack their features, as a model would lack those."""
        with self.reading() as (sheet, planner):
            if sheet.labels.answered[~planner.ready].any():
                raise TooEarlyError("The labelled pictures are still being read. Try again soon.")

    @contextmanager
    def reading(self) -> Iterator[tuple[Sheet, Planner]]:
        """The sheet as it is on disk, which no other thread changes meanwhile."""
        with self._lock:
            self._sheet.refresh()
            yield self._sheet, self._planner()

    @contextmanager
    def _changing(self) -> Iterator[tuple[Sheet, Planner]]:
        with self._lock, self._sheet.changing():
            yield self._sheet, self._planner()

    def _planner(self) -> Planner:
        if self._edition != self._sheet.edition:
            self.features.follow(self._sheet)
            self._edition = self._sheet.edition
        if self.features.pending and not self.in_background:
            self.features.fill(self._job.progress)
        return Planner(self._sheet, self.features, self._fits)

    def _checked(self, rows: Sequence[int]) -> np.ndarray:
        found, count = np.asarray(list(dict.fromkeys(rows))), len(self._sheet.keys)
        if len(found) and (found.dtype.kind not in "iu" or found.min() < 0 or found.max() >= count):
            raise InputError(f"Rows are whole numbers from 0 to {count - 1:,}.")
        return found.astype(int)

    def _page(self, own: Field, choice: Choice) -> Page | None:
        rows, keys = choice.rows.tolist(), self._sheet.keys
        guesses = [None] * len(rows) if choice.scores is None else own.values(choice.scores)
        facts = own.name, own.kind, list(own.attribute.values), rows, list(guesses)
        return Page(*facts, choice.random, [keys[row] for row in rows]) if rows else None


_NO_MODEL: Any = None, None
