"""A table that is being labelled, its schema file and its log, each kept in step with the others.

Every change goes to the log first. So an answer survives a table that cannot be written, and one
that a spreadsheet saves over with what it had loaded earlier.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomlkit

from attrilens.core.progress import Progress, silent
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.events import Event
from attrilens.dataset.record import Record
from attrilens.errors import InputError
from attrilens.files import Stamp, atomic, locked, stamp_of
from attrilens.io.tables.csv_output import csv_bytes
from attrilens.io.tables.declared import Declared, declared_in, read_toml
from attrilens.io.tables.labels import read_dataset
from attrilens.io.tables.schema_file import declare_passed_over, new_document
from attrilens.io.tables.sheets import Dialect
from attrilens.io.tables.table import (
    PARQUET,
    WORKBOOKS,
    EmptyTableError,
    Table,
    from_content,
    read_table,
)
from attrilens.sync import format1
from attrilens.sync.catching_up import caught_up
from attrilens.sync.contents import FolderChanges, feature_rows
from attrilens.sync.log_file import Log
from attrilens.sync.merge import MergeOptions, merge
from attrilens.sync.schemas import declare, write_definitions
from attrilens.sync.view import Outdated, Sources, View
from attrilens.sync.writer import updated

_NOT_TEXT = WORKBOOKS | PARQUET | {"", ".json", ".jsonl", ".ndjson", ".xml"}


class UnwrittenError(InputError):
    """The log has a change, but the table or its schema could not be replaced."""


class SyncedTable:
    """Threads may share it, and other processes may have their own on the same files.

    With `read_only`, no file is written, and the table is as it would be if they were.

    Attributes
    ----------
    view : where the record is in the table.
    edition : it counts the readings of the table, each of which may have moved the rows.
    feature_rows : for features that do not name their pictures, that of each row.
    """

    view: View

    def __init__(
        self,
        path: Path,
        sources: Sources,
        progress: Progress,
        labeller: str = "",
        read_only: bool = False,
    ) -> None:
        self.path, self.schema_path = path, path.with_suffix(".schema.toml")
        self.log, self.sources, self.edition = Log(path), sources, 0
        self.labeller = labeller
        self.feature_rows: np.ndarray | None = None
        self._options, self._read_only = MergeOptions(sources, progress, labeller), read_only
        self._document: Any = None
        self._stamps: tuple[Stamp, Stamp] = (None, None)
        self._in_step, self._revision = False, 0
        self._lock = threading.RLock()

    @property
    def record(self) -> Record:
        return self.log.record

    @property
    def declared(self) -> Declared:
        """The schema, under which a value that was typed in the table is left out, not refused."""
        return replace(declared_in(self._document.unwrap(), self.schema_path.name), strict=False)

    def is_tracked(self) -> bool:
        """Whether the table has been labelled. If not, any log of it holds only corrections."""
        if self.path.suffix.lower() in _NOT_TEXT or not os.path.isfile(self.log.path):  # noqa: PTH113
            return False
        with self._lock:
            self.log.read()
            return bool(self.record.items or self.log.journal)

    def document(self) -> Any:
        """A copy of the schema file, to change and pass to `take_in`."""
        return tomlkit.parse(tomlkit.dumps(self._document))

    def open(
        self, given: Declared | None = None, new_rows: Callable[[], pd.DataFrame] | None = None
    ) -> None:
        """Bring the files in step, with a schema that is `given` for this run, and follow the
        folder. `new_rows` gives the table if there is none.
        """
        with self._holding():
            first = self._load(given, new_rows, opening=not self._read_only)
            if given and not all(self._is_asked(attribute.name) for attribute in given.attributes):
                self._load(given, None, opening=False)  # Its column had been deleted.
            self.follow_folder(first)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Keep other threads out, with everything up to date as far as the files can be written."""
        with self._lock:
            if not self._is_in_step():
                try:
                    with self.changing():
                        pass
                except UnwrittenError as error:
                    self._options.progress.note(str(error))
            yield

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Keep other processes out too. Events that are not committed in here are dropped."""
        with self._holding():
            if not (self._is_in_step() or self._catch_up()):
                try:
                    self._load(None, None, opening=False)
                except UnwrittenError as error:  # The log can still take answers.
                    self._options.progress.note(str(error))
            yield

    def commit(self, event: Event | None = None) -> None:
        """Save the record's new events, and write the annotations and draws of one to the table."""
        if event is None:
            self.log.save()
            self._revision = self.record.revision
            return
        if event.definitions or not self._in_step:
            self.take_in()
            return
        cells: dict[int, np.ndarray] = {}
        for group in event.annotations:
            rows = np.r_[cells.get(group.attribute, []), self.view.rows_of(group.items)]
            cells[group.attribute] = rows[rows >= 0].astype(int)
        rows = self.view.rows_of([item for draw in event.draws for item in draw.items])
        self._write(Outdated(cells, rows[rows >= 0]))

    def take_in(
        self, table: Table | None = None, document: Any = None, correcting: bool = False
    ) -> None:
        """Merge a changed `table` or schema `document` as if the user had saved it, and write."""
        self._document = self._document if document is None else document
        options = replace(self._options, progress=silent, correcting=correcting)
        self._write(self._merge(table or self.view.table, options))

    def follow_folder(self, first: bool = False) -> None:
        """Find the pictures that have moved, and give new ones their rows."""
        if not self.sources.has_pictures:
            return
        record, folder = self.record, self.sources.images or self.path.parent
        before = record.revision
        changes = FolderChanges(record, self.view, folder, self._options.progress)
        changes.follow_moves()
        whole_pictures = not any(picture.box for picture in self.view.dataset.pictures or ())
        if first and whole_pictures and self.declared.follow_folder is None:
            self._decide_on_following(len(changes.unlisted()))
        if record.follows_folder and not self._read_only:
            changes.add_new()
        if record.revision > before:
            self._write(Outdated())

    def dataset(self) -> Callable[[], Dataset]:
        """A function that reads people's answers as `train` does. It needs no lock."""
        view, declared = self.view, self.declared
        if not self._in_step:
            raise UnwrittenError(f"{self.path.name} cannot be written, so it lacks some answers.")

        def read() -> Dataset:
            table = view.table.take(np.searchsorted(view.table.lines, view.dataset.lines))
            table = replace(table, notes=[])
            dataset = read_dataset(table, declared=declared, need_images=False, n_rows=len(table))
            return replace(dataset, pictures=view.dataset.pictures, carried=view.dataset.carried)

        return read

    @contextmanager
    def _holding(self) -> Iterator[None]:
        with self._lock, nullcontext() if self._read_only else locked(self.path):
            try:
                yield
            finally:
                if self.record.unsaved and not self._read_only:
                    self.log.forget()
                    self._in_step = False

    def _is_in_step(self) -> bool:
        unchanged = self._stamps == self._stamps_now() and not self.log.changed()
        return self._in_step and unchanged and self._revision == self.record.revision

    def _catch_up(self) -> bool:
        """Follow the answers of other processes, if nothing else has changed. Says if it has."""
        record, stamps = self.record, self._stamps_now()
        if not (self._in_step and self._revision == record.revision and self.log.changed()):
            return False
        self._in_step = False
        self.log.read()
        if self.record is not record or stamps[1] != self._stamps[1]:
            return False
        view = caught_up(record, self.view, self._revision, self.path, stamps != self._stamps)
        if view:
            self.view, self._stamps = view, stamps
            self._in_step, self._revision = True, record.revision
        return self._in_step

    def _is_asked(self, name: str) -> bool:
        return (definition := self.record.find(name)) is None or definition.asked

    def _stamps_now(self) -> tuple[Stamp, Stamp]:
        return stamp_of(self.path), stamp_of(self.schema_path)

    def _load(
        self, given: Declared | None, new_rows: Callable[[], pd.DataFrame] | None, opening: bool
    ) -> bool:
        """Merge the files as they are. Returns whether the table is new to the log."""
        self._in_step, self._stamps = False, self._stamps_now()
        # The log is read last, since it is never behind the others.
        table = self._table_on_disk()
        self._document = read_toml(self.schema_path) if self._stamps[1] else new_document()
        self.log.read()
        record, progress = self.record, self._options.progress
        first = not record.items
        if given:
            declare(self._document, given, record, progress)
        table = table or self._new_table(new_rows)
        journal = format1.Journal(self.log.journal) if self.log.journal else None
        if journal:
            dataset = read_dataset(table, declared=self.declared, **self.sources.options())
            table = journal.completed(table, dataset)
        outdated = self._merge(table, replace(self._options, opening=opening))
        if journal:
            journal.add_pages(record, self.view)
        for note in self.view.dataset.notes if opening else ():
            progress.note(note)
        if opening:
            declare_passed_over(self._document, self.view.dataset)
        self._write(outdated)
        return first

    def _table_on_disk(self) -> Table | None:
        try:
            table = read_table(self.path) if self._stamps[0] and self._stamps[0][1] else None
            return table if table and table.records() else None
        except EmptyTableError:
            return None

    def _new_table(self, new_rows: Callable[[], pd.DataFrame] | None) -> Table:
        """A table of the items alone, for one that is missing or has been emptied."""
        record, note = self.record, self._options.progress.note
        if record.items:
            frame = pd.DataFrame(
                [item.cells or {"id": str(item.id)} for item in record.items if item.listed]
            )
            frame = frame.rename(columns={"image": self.declared.columns.get("image", "image")})
            note(
                f"{self.path.name} was missing or empty, so it was made again from its log. To "
                f"start afresh, delete {self.log.path.name} too."
            )
        elif new_rows:
            frame = new_rows()
            if self.sources.has_pictures:
                record.add("follow", follows_folder=True)
            note(f"Made {self.path} with a row for each of {len(frame):,} pictures.")
        else:
            return read_table(self.path).records()  # This says what is wrong with it.
        return from_content(b"".join(csv_bytes(frame)), self.path, Dialect("utf-8-sig", ","))

    def _decide_on_following(self, unlisted: int) -> None:
        """A table that lists all of its folder goes on doing so."""
        if self.record.follows_folder or self._read_only:
            return
        if not unlisted:
            self.record.add("follow", follows_folder=True)
            return
        self._options.progress.note(
            f"{unlisted:,} pictures of the folder have no row in {self.path.name}. To give them "
            f"rows, add follow_folder = true to _table in {self.schema_path.name}."
        )

    def _merge(self, table: Table, options: MergeOptions) -> Outdated:
        self._in_step = False
        self.view, outdated = merge(self.record, table, self.declared, options)
        if (features := self.sources.features) and self.sources.by_position:
            self.feature_rows = feature_rows(self.record, self.view, features)
        write_definitions(self._document, self.record)
        self.edition += 1
        return outdated

    def _write(self, outdated: Outdated) -> None:
        """Save the log, then the table with what is `outdated`, then the schema."""
        self._in_step = False
        view, record = self.view, self.record
        reshaped = (view.revisions < record.reshaped_at).any()
        edited, rows = updated(record, view, outdated)
        told = len(view.table.notes)
        table = edited.applied() if edited.has_changes else view.table
        for note in view.table.notes[told:]:
            self._options.progress.note(note)
        stamped_at = record.revision
        if not self._read_only:
            self.log.save()
            self._store(table)
        table = table if self._read_only else replace(table, content=None)
        if reshaped or table.lines is not view.table.lines:
            self._merge(replace(table, notes=[]), replace(self._options, progress=silent))
        else:
            view.revisions[rows] = stamped_at
            self.view = replace(view, table=table)
        if not self._read_only:
            self.log.save()
        self._in_step, self._revision = True, self.record.revision

    def _store(self, table: Table) -> None:
        schema = tomlkit.dumps(self._document).encode()
        try:
            if table.content is not None:
                self._replace(self.path, table.content, self._stamps[0])
                self._stamps = stamp_of(self.path), self._stamps[1]
            if not self._stamps[1] or self.schema_path.read_bytes() != schema:
                self._replace(self.schema_path, schema, self._stamps[1])
                self._stamps = self._stamps[0], stamp_of(self.schema_path)
        except InputError as error:
            raise UnwrittenError(
                f"{error} Your answers are kept in {self.log.path.name}, and go into the table "
                "once it can be written. If a spreadsheet holds it, close it there."
            ) from error

    @staticmethod
    def _replace(path: Path, content: bytes, expected: Stamp) -> None:
        with atomic(path) as file:
            file.write(content)
            if stamp_of(path) != expected:
                raise InputError(f"{path.name} was changed at this very moment.")
