"""The one writer of a labelled table: the edits that make it show what its record holds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from attrilens.dataset.definition import Answer, Definition
from attrilens.dataset.kinds import YES_NO
from attrilens.dataset.record import DRAWN, Record
from attrilens.dataset.texts import DOUBTS, clean, key_of, numeral
from attrilens.io.tables import marks, own_columns
from attrilens.io.tables.boxes import BOX_NAMES
from attrilens.io.tables.editing import Edit, EditedTable
from attrilens.io.tables.spelling import Part, Spelling
from attrilens.io.tables.stamps import row_facts, stamp
from attrilens.sync.view import Columns, Outdated, View

NOT_YET = "n/a"
"""For an open cell where a blank would mean no."""


def updated(record: Record, view: View, outdated: Outdated) -> tuple[EditedTable, np.ndarray]:
    """The table with every edit that it needs, and the rows that this stamps anew."""
    return _Writer(record, view).edits(outdated)


def facts_of(record: Record, attributes: Sequence[int], items: np.ndarray) -> np.ndarray:
    """What the stamps of some `items` say of their answers for some `attributes`."""
    sampled, others, unasked = [], [], []
    for definition in (record.definitions[id] for id in sorted(attributes)):
        cells = record.standing(definition.id)[items]
        in_sample = cells.eligible & (record.strata(definition.id)[items] > 0)
        sampled.append((definition.name, in_sample))
        others.append((definition.name, cells.by_person & ~in_sample))
        if definition.kind == "tags":
            answers, places = cells.distinct
            Y = definition.labels(answers)
            unknown = np.isnan(Y) & ~np.isnan(Y).all(axis=1, keepdims=True)
            for column in np.flatnonzero(unknown.any(axis=0)):
                unasked.append((definition.attribute.columns[column], unknown[places, column]))
    empty = np.array([record.items[id].empty for id in items.tolist()], bool)
    masks = [empty, *(mask for _, mask in (*sampled, *others, *unasked))]
    patterns = np.ascontiguousarray(np.packbits(masks, axis=0).T)
    keys = patterns.view(f"V{patterns.shape[1]}").ravel()
    _, examples, places = np.unique(keys, return_index=True, return_inverse=True)

    def named(masks: list[tuple[str, np.ndarray]], row: int) -> list[str]:
        return [name for name, mask in masks if mask[row]]

    facts = [
        row_facts(named(sampled, row), named(others, row), named(unasked, row), empty[row])
        for row in examples
    ]
    return np.array(facts, object)[places]


class _Grid:
    """A table's cells by row and position, with the rows and columns that are being added."""

    def __init__(self, view: View, count: int) -> None:
        self._table, self._lines, self._count = view.table, view.dataset.lines, count
        self._headers: dict[int, str] = {}
        self._texts: dict[int, dict[int, str]] = {}

    def add_column(self, name: str) -> int:
        position = max([len(self._table.columns) - 1, *self._headers]) + 1
        self._headers[position] = name
        return position

    def own_column(self, name: str) -> int:
        column = marks.own_column(self._table, name)
        return column.position if column else self.add_column(name)

    def rename(self, position: int, name: str) -> None:
        if position not in self._headers and self._table.columns[position].name != name:
            self._headers[position] = name

    def get(self, position: int, rows: np.ndarray) -> np.ndarray:
        texts, old = np.full(len(rows), "", object), rows < len(self._lines)
        if position < len(self._table.columns):
            column = self._table.columns[position]
            places = np.searchsorted(self._table.lines, self._lines[rows[old]])
            codes, distinct = pd.factorize(column.codes[places])
            texts[old] = np.array([clean(cell) for cell in column.cells[distinct]], object)[codes]
        if written := self._texts.get(position):
            texts[:] = [written.get(*each) for each in zip(rows.tolist(), texts, strict=True)]
        return texts

    def set(self, position: int, rows: np.ndarray, texts: Sequence[str] | np.ndarray) -> None:
        texts = np.array(texts, object)
        changed = texts != self.get(position, rows)
        written = self._texts.setdefault(position, {})
        written.update(zip(rows[changed].tolist(), texts[changed], strict=True))

    def edited(self, deleted: np.ndarray) -> EditedTable:
        """The table with what has been set, and without the `deleted` rows."""
        known, edits = len(self._lines), []
        new_rows: list[dict[int, str]] = [{} for _ in range(known, self._count)]
        for position in sorted({*self._headers, *self._texts}):
            texts = self._texts.get(position, {})
            rows = [row for row in texts if row < known]
            for row in texts.keys() - set(rows):
                new_rows[row - known][position] = texts[row]
            if rows or position in self._headers:
                cells = np.array([texts[row] for row in rows], object)
                place = position if position < len(self._table.columns) else None
                edits.append(Edit(place, self._lines[rows], cells, self._headers.get(position, "")))
        return EditedTable(self._table, edits, new_rows, self._lines[deleted].tolist())


class _Writer:
    def __init__(self, record: Record, view: View) -> None:
        self._record, self._view = record, view
        self._reshaped = bool((view.revisions < record.reshaped_at).any())
        self._items = view.items
        if self._reshaped:
            listed = [item.id for item in record.items if item.listed]
            self._items = np.r_[view.items, np.setdiff1d(listed, view.items)].astype(int)
        self._grid = _Grid(view, len(self._items))
        self._spelling = Spelling(view.table, view.dataset)

    def edits(self, outdated: Outdated) -> tuple[EditedTable, np.ndarray]:
        record, view = self._record, self._view
        every = np.arange(len(self._items))
        rows = (
            every if self._reshaped else np.unique(np.r_[outdated.rows, *outdated.cells.values()])
        )
        if self._reshaped:
            self._write_names()
        columns = {}
        for id, definition in record.definitions.items():
            if not definition.asked and id not in view.columns:
                continue
            columns[id] = self._columns_of(definition)
            stale = np.r_[outdated.cells.get(id, every[:0]), every[len(view.items) :]]
            self._write_answers(
                definition, columns[id], stale if columns[id] == view.columns.get(id) else every
            )
        if len(rows):
            self._keep_open_cells_open(columns, rows)
            self._write_marks(columns, rows)
            self._write_stamps(columns, rows, outdated.revisions)
        deleted = np.isin(view.items, list(record.boxes.removed_at) if self._reshaped else [])
        return self._grid.edited(np.flatnonzero(deleted)), rows

    def _write_names(self) -> None:
        """Write the cells of new items, and the names of those whose picture or box has moved."""
        view, items = self._view, [self._record.items[id] for id in self._items.tolist()]
        moved = [row for row, name in enumerate(view.names) if name != items[row].name]
        new = list(range(len(view.names), len(items)))
        uses = dict(view.dataset.readings)
        positions = {column.name: column.position for column in view.table.columns}
        if image := next((name for name, use in uses.items() if use == "image"), None):
            positions["image"] = positions[image]
        for name in dict.fromkeys(name for row in moved + new for name in items[row].cells):
            naming = name in view.dataset.carried
            if name in BOX_NAMES and name not in positions and "box" not in uses.values():
                positions[name], naming = self._grid.add_column(name), True
            rows = [row for row in (moved + new if naming else new) if name in items[row].cells]
            if rows and name in positions:
                texts = [items[row].cells[name] for row in rows]
                self._grid.set(positions[name], np.array(rows), texts)

    def _columns_of(self, definition: Definition) -> Columns:
        columns = dict(self._view.columns.get(definition.id, {}))
        if not columns:
            return {None: self._grid.add_column(definition.name)}
        if None in columns:
            self._grid.rename(columns[None], definition.name)
            return columns
        for value, name in zip(definition.value_ids, definition.attribute.columns, strict=True):
            if value not in columns:
                columns[value] = self._grid.add_column(name)
        return columns

    def _write_answers(self, definition: Definition, columns: Columns, rows: np.ndarray) -> None:
        if not len(rows):
            return
        answers, places = self._record.standing(definition.id)[self._items[rows]].distinct
        for value, position in columns.items():
            texts = self._spelled(definition, answers, value, position)
            self._grid.set(position, rows, np.array(texts, object)[places])

    def _spelled(
        self, definition: Definition, answers: list[Answer | None], value: int | None, position: int
    ) -> list[str]:
        """Some answers as the column for one `value`, or for all, spells them."""
        attribute, Y, table = definition.attribute, definition.labels(answers), self._view.table
        doubt = next(text for text in DOUBTS if key_of(text) not in definition.ids_by_key)
        labels = Y
        if value is not None:
            attribute = replace(attribute, kind=YES_NO, values=())
            labels = (
                Y[:, [definition.columns_by_id[value]]]
                if value in definition.columns_by_id
                else Y[:, :1] * np.nan
            )
        column = table.columns[position] if position < len(table.columns) else None
        present = labels if attribute.kind.numeric else labels > 0
        spelled = self._spelling.texts(Part(attribute, slice(0), column), present, plain_no=True)
        texts = []
        for answer, whole, own, text in zip(answers, Y, labels, spelled, strict=True):
            if answer is None:
                texts.append("")
            elif answer.text:
                texts.append(answer.text)
            elif np.isnan(own).all():
                texts.append(doubt if np.isnan(whole).all() else "")
            elif attribute.kind == YES_NO and 0 < own[0] < 1:
                texts.append(numeral(round(float(own[0]), 6)))
            else:
                texts.append(text)
        return texts

    def _keep_open_cells_open(self, columns: dict[int, Columns], rows: np.ndarray) -> None:
        record, items = self._record, self._items[rows]
        if not (ticks := [id for id in columns if record.definitions[id].blank != "unknown"]):
            return
        answered = {id: record.standing(id).codes[items] > 0 for id in columns}
        labelled = np.any(list(answered.values()), axis=0)
        for id in ticks:
            open_rows = rows[~answered[id] & (labelled | (record.definitions[id].blank == "no"))]
            for position in columns[id].values():
                blank = open_rows[self._grid.get(position, open_rows) == ""]
                self._grid.set(position, blank, [NOT_YET] * len(blank))

    def _write_marks(self, columns: dict[int, Columns], rows: np.ndarray) -> None:
        record, grid, items = self._record, self._grid, self._items[rows]
        entries = [[marks.FOUND] if record.items[id].found else [] for id in items.tolist()]
        for id, positions in columns.items():
            definition = record.definitions[id]
            if not len(filled := np.flatnonzero(record.standing(id).by_model[items])):
                continue
            names = dict(zip(definition.value_ids, definition.attribute.columns, strict=True))
            for value, position in positions.items():
                name = definition.name if value is None else names.get(value, "")
                codes, texts = pd.factorize(grid.get(position, rows[filled]))
                made = [marks.mark(name, text) for text in texts]
                for place, code in zip(filled.tolist(), codes.tolist(), strict=True):
                    entries[place].append(made[code])
        marked = rows[[bool(own) for own in entries]]
        if len(marked) or marks.own_column(self._view.table, own_columns.MARKS):
            grid.set(
                grid.own_column(own_columns.MARKS), rows, list(map(marks.SEPARATOR.join, entries))
            )
        if len(marked):  # A check was for the answers that the row had then.
            grid.set(grid.own_column(own_columns.CHECKED), marked, [""] * len(marked))

    def _write_stamps(
        self, columns: dict[int, Columns], rows: np.ndarray, revisions: dict[int, int]
    ) -> None:
        record, grid, ids = self._record, self._grid, self._items[rows]
        position = grid.own_column(own_columns.RANDOM_ORDER)
        drawn = np.any([ids < 0, *(record.strata(id)[ids] == DRAWN for id in columns)], axis=0)
        unnumbered = rows[drawn][grid.get(position, rows[drawn]) == ""]
        ranks = [str(record.items[id].rank + 1) for id in self._items[unnumbered]]
        grid.set(position, unnumbered, ranks)

        facts = facts_of(record, list(columns), ids)
        written_at = [record.id_of(revisions.get(row, record.revision)) for row in rows.tolist()]
        stamps = [
            stamp(revision, id, record.items[id].batch, record.follows_folder, own_facts)
            for revision, id, own_facts in zip(written_at, ids.tolist(), facts, strict=True)
        ]
        grid.set(grid.own_column(own_columns.STAMP), rows, stamps)
