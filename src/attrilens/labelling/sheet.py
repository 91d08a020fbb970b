"""The user's table while it is being labelled: read again whenever its files change."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from attrilens.core.progress import Progress
from attrilens.dataset.texts import clean, fold, text_of
from attrilens.errors import InputError
from attrilens.files import Stamp, atomic, locked, stamp_of
from attrilens.io.tables import marks
from attrilens.io.tables.cells import Column
from attrilens.io.tables.declared import read_schema
from attrilens.io.tables.editing import Edit, EditedTable
from attrilens.io.tables.labels import Labels, read_labels
from attrilens.io.tables.table import Table, read_table
from attrilens.labelling.fields import Field, fields_of
from attrilens.labelling.journal import Change, Entry, Journal

# An entry of this many cells that is still in the table shows that the earlier ones got there too.
TELLING_CELLS = 4


class Sheet:
    """A text table, its schema file and its journal. `how` goes to `read_labels`.

    Attributes
    ----------
    table, labels, fields : the file as it last was, and what it says.
    keys : a name for each row of `labels` that survives sorting and inserting.
    edition : it counts the readings, each of which may have moved the rows.
    """

    table: Table
    labels: Labels
    fields: list[Field]
    keys: list[str]

    def __init__(self, path: Path, progress: Progress, **how: Any) -> None:
        self.path, self.schema_path = path, path.with_suffix(".schema.toml")
        self.journal, self.edition = Journal(path), 0
        self.images: Path | None = how.get("images")
        self._progress, self._how = progress, how
        self._stamps: tuple[Stamp, Stamp] | None = None
        self._rows: dict[str, int] = {}
        self._behind = False

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold the table's lock, with everything up to date."""
        with locked(self.path):
            self._catch_up()
            yield

    def refresh(self) -> None:
        """Read the files again if they have changed, and put back any answers that they lost."""
        if self._behind or self._stamps != self._current_stamps() or self.journal.changed():
            try:
                with self.changing():
                    pass
            except _UnwrittenError as error:
                self._progress.note(str(error))

    def row_of(self, key: str) -> int | None:
        return self._rows.get(key)

    def column(self, name: str) -> Column | None:
        return next((c for c in self.table.columns if fold(c.name) == fold(name)), None)

    def texts(self, name: str, rows: Sequence[int] | np.ndarray) -> list[str]:
        """What a column holds in some rows of `labels`, as it is written."""
        if (column := self.column(name)) is None:
            return [""] * len(rows)
        places = np.searchsorted(self.table.lines, self.labels.lines[rows])
        return [clean(cell) for cell in column.cells[column.codes[places]]]

    def changes(
        self, name: str, rows: np.ndarray, texts: Sequence[str] | np.ndarray
    ) -> list[Change]:
        cells = zip(rows.tolist(), self.texts(name, rows), texts, strict=True)
        return [Change(self.keys[row], name, old, new) for row, old, new in cells if old != new]

    def commit(self, entry: Entry, labels: Labels | None = None) -> None:
        """Keep an entry and make its changes. `labels` is their result, to spare a reading."""
        self.journal.append(entry)
        self._apply(entry.changes, labels)

    def rewrite(self, edited: EditedTable) -> None:
        """Write any edits, which no journal entry covers, and read the result."""
        self._write(edited)
        self._read()

    def add_columns(self) -> None:
        """Give an empty column to each field that has none. Call it while the sheet is changing."""
        absent = [
            f for f in self.fields if not any(map(self.column, {f.name, *f.attribute.columns}))
        ]
        if edits := [Edit(None, np.empty(0, int), np.empty(0, object), f.name) for f in absent]:
            self.rewrite(EditedTable(self.table, edits))

    def _current_stamps(self) -> tuple[Stamp, Stamp]:
        return stamp_of(self.path), stamp_of(self.schema_path)

    def _catch_up(self) -> None:
        if stale := self._stamps != self._current_stamps():
            self._read()
        if (stale or self._behind or self.journal.changed()) and (lost := self._lost()):
            self._apply(lost, None)
            if count := sum(fold(change.column) not in marks.OURS for change in lost):
                self._progress.note(
                    f"{self.path.name} lacked your last {count:,} answers, so they were put back. "
                    "If a spreadsheet has it open, load it again there."
                )
        self._behind = False

    def _read(self) -> None:
        stamps, declared = self._current_stamps(), read_schema(None, self.path)
        table = read_table(self.path)
        labels = read_labels(table, declared=declared, **self._how)
        classes = None if labels.class_origin is None else table.columns[labels.class_origin].name
        name = classes or (declared.classes.name if declared.classes else None)
        self.table, self.labels, self.fields = table, labels, fields_of(labels, name)
        self.keys = _keys(labels)
        self._rows = {key: row for row, key in enumerate(self.keys)}
        self._stamps, self.edition = stamps, self.edition + 1

    def _lost(self) -> list[Change]:
        """The journal's last changes, if the table is as it was before them.

        A stale copy lacks whole entries at the journal's end. A cell that the user cleared on
        purpose leaves the rest of its entry standing, and stays cleared.
        """
        lost: list[Entry] = []
        now: dict[tuple[str, str], str] = {}
        for entry in reversed(self.journal.since_reshaped()):
            found = [change for change in entry.changes if change.row in self._rows]
            for change in found:
                (now[change.row, change.column],) = self.texts(
                    change.column, [self._rows[change.row]]
                )
            own = [c for c in found if fold(c.column) not in marks.OURS] or found
            if own and 2 * sum(same_cell(now[c.row, c.column], c.old) for c in own) > len(own):
                lost.append(entry)
            elif len(own) >= TELLING_CELLS:
                break
        again: dict[tuple[str, str], Change] = {}
        for change in (change for entry in reversed(lost) for change in entry.changes):
            if (cell := (change.row, change.column)) in now and same_cell(now[cell], change.old):
                now[cell], again[cell] = change.new, change
        return list(again.values())

    def _apply(self, changes: Sequence[Change], labels: Labels | None) -> None:
        by_column = defaultdict(list)
        for change in changes:
            by_column[change.column].append((self.labels.lines[self._rows[change.row]], change.new))
        edits = []
        for name, cells in by_column.items():
            column, lines = self.column(name), np.array([line for line, _ in cells], int)
            texts = np.array([text for _, text in cells], object)
            edits.append(
                Edit(column.position if column else None, lines, texts, "" if column else name)
            )
        edited = EditedTable(self.table, edits)
        self._behind = True
        moved = self._write(edited)
        self._behind = False
        if labels is None or moved or any(edit.position is None for edit in edits):
            self._read()
        else:
            self.table, self.labels = edited.applied(), labels
            self._stamps = stamp_of(self.path), self._stamps[1] if self._stamps else None

    def _write(self, edited: EditedTable) -> bool:
        """Replace the file. Return whether its lines or its encoding may have changed."""
        told = len(self.table.notes)
        try:
            with atomic(self.path) as file:
                before, content = self.path.read_bytes(), edited.content()
                file.write(content)
                if self._stamps is None or stamp_of(self.path) != self._stamps[0]:
                    raise InputError(f"{self.path.name} was changed at this very moment.")
        except InputError as error:
            kept = f" Your answers are kept in {self.journal.path.name}." * self._behind
            raise _UnwrittenError(
                f"{error}{kept} If a spreadsheet holds the table, close it there. Then try again."
            ) from error
        for note in self.table.notes[told:]:
            self._progress.note(note)
        return content.count(b"\n") != before.count(b"\n") or content[:3] != before[:3]


class _UnwrittenError(InputError):
    """The table could not be replaced."""


def same_cell(a: str, b: str) -> bool:
    """Whether two cells say the same, though a spreadsheet may have respelled one."""
    return a == b or (bool(a) and bool(b) and marks.gist(a) == marks.gist(b))


def _keys(labels: Labels) -> list[str]:
    """Each row's image and box; failing those, its ids; with a count where those come again."""
    if "image" in labels.carried:
        names = [text_of(name) for name in labels.carried["image"]]
        boxes = labels.boxes or ([p.box for p in labels.pictures] if labels.pictures else None)
        keys = [
            f"{n} {list(b)}" if b else n
            for n, b in zip(names, boxes or [None] * len(names), strict=True)
        ]
    else:
        keys = [" ".join(map(text_of, cells)) for cells in labels.carried.to_numpy()]
    seen: Counter[str] = Counter()
    for row, key in enumerate(keys):
        seen[key] += 1
        keys[row] = key if seen[key] == 1 else f"{key} #{seen[key]}"
    return keys
