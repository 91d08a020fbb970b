"""Taking over the journals and corrections files of version 0.2, which had format 1.

A journal held each page's changes to the table's texts. Its table has a random order and no stamps.
"""

import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from attrilens.dataset.dataset import Dataset, item_name
from attrilens.dataset.events import Asked, Draw, Proposal, Provenance
from attrilens.dataset.history import annotations, grouped_annotations
from attrilens.dataset.record import CAME_WITH, Record
from attrilens.dataset.texts import clean, fold, same_cell
from attrilens.errors import InputError
from attrilens.images.picture import Box
from attrilens.io.tables import own_columns
from attrilens.io.tables.editing import Edit, EditedTable
from attrilens.io.tables.table import Table
from attrilens.sync.view import View

# An entry of this many cells that is in the table shows that the earlier ones got there too.
TELLING_CELLS = 4


class _Change(msgspec.Struct, array_like=True):
    row: str
    column: str
    old: str
    new: str


class _Entry(msgspec.Struct):
    kind: str
    id: str = ""
    changes: list[_Change] = []
    attribute: str = ""
    rows: list[str] = []
    random: bool = False


class _Decision(msgspec.Struct):
    picture: str
    box: Box | None
    attribute: str
    label: str
    value: str


class Journal:
    """The entries that stand. Those from before a renaming have other names, and are left out."""

    def __init__(self, lines: list[bytes]) -> None:
        entries = []
        for line in lines:
            with suppress(msgspec.DecodeError, UnicodeError, RecursionError):  # It was cut short.
                entries.append(msgspec.json.decode(line, type=_Entry))
        undone = {entry.id for entry in entries if entry.kind == "undone"}
        last = max((i for i, entry in enumerate(entries) if entry.kind == "reshaped"), default=-1)
        self._created = any(entry.kind == "created" for entry in entries)
        self._entries = [entry for entry in entries[last + 1 :] if entry.id not in undone]
        earlier = (entry for entry in entries[: last + 1] if entry.id not in undone)
        self._picked_earlier = [
            each for each in earlier if each.kind == "answers" and not each.random
        ]

    def completed(self, table: Table, dataset: Dataset) -> Table:
        """`table`, which was read as `dataset`, with the last entries that it lacks."""
        rows, columns = _rows_by_key(dataset), {fold(c.name): c for c in table.columns}
        places = np.searchsorted(table.lines, dataset.lines)
        cells: dict[tuple[str, int], str] = {}

        def cell(change: _Change) -> tuple[str, int]:
            key = change.column, rows[clean(change.row)]
            column = columns.get(fold(change.column))
            cells.setdefault(key, column.texts[column.codes[places[key[1]]]] if column else "")
            return key

        def is_lacking(change: _Change) -> bool:
            text = cells[cell(change)]
            return bool(text) == bool(change.old) and same_cell(change.old, text)

        lacking: list[_Change] = []
        for entry in reversed(self._entries):
            changes = [change for change in entry.changes if clean(change.row) in rows]
            answers = [c for c in changes if not own_columns.own_name(c.column)] or changes
            if 2 * sum(map(is_lacking, answers)) > len(answers):
                lacking[:0] = changes
            elif len(answers) >= TELLING_CELLS:
                break
        texts: defaultdict[str, dict[int, str]] = defaultdict(dict)
        for change in filter(is_lacking, lacking):
            name, row = cell(change)
            cells[name, row] = texts[name][row] = change.new
        edits = []
        for name, own in texts.items():
            column, new = columns.get(fold(name)), np.array(list(own.values()), object)
            position = column.position if column else None
            edits.append(Edit(position, dataset.lines[list(own)], new, "" if column else name))
        return EditedTable(table, edits).applied() if edits else table

    def add_pages(self, record: Record, view: View) -> None:
        """Record the imported answers that came from pages as those pages, which can be undone."""
        record.add("upgrade", follows_folder=self._created or None)
        rows, taken, pages = _rows_by_key(view.dataset), set[tuple[int, int]](), []
        self._unsample_earlier_picks(record, view, rows)
        for entry in reversed(self._entries):
            if entry.kind != "answers" or not (definition := record.find(entry.attribute)):
                continue
            id = definition.id
            items = [int(view.items[rows[key]]) for key in map(clean, entry.rows) if key in rows]
            answered = record.standing(id).by_person
            items = [item for item in items if answered[item] and (id, item) not in taken]
            taken.update((id, item) for item in items)
            if items:
                pages.append((id, np.array(items), record.standing(id)[np.array(items)], entry))
        for id, items, cells, entry in reversed(pages):
            nobody = Provenance("import", "not asked", time.time())
            record.add("upgrade", annotations=[annotations(id, nobody, items, [None] * len(items))])
            asked: Asked = "random" if entry.random else "picked"
            drawn = entry.random | (cells.eligible & _numbered(view, items))
            now = time.time()
            provenances = [Provenance("person", asked, now, eligible=e) for e in drawn.tolist()]
            groups = grouped_annotations(id, provenances, items, cells.listed())
            draws = [Draw(id, "drawn at random", items.tolist())] if entry.random else []
            record.add("answer", annotations=groups, draws=draws)

    def _unsample_earlier_picks(self, record: Record, view: View, rows: dict[str, int]) -> None:
        """A column that pages have filled looks as if it came with the table. A page whose name
        is gone may have been of any attribute.
        """
        picked: defaultdict[int, set[int]] = defaultdict(set)
        for entry in self._picked_earlier:
            known = record.find(entry.attribute)
            for id in [known.id] if known else record.definitions:
                picked[id].update(rows[key] for key in map(clean, entry.rows) if key in rows)
        for id, picked_rows in picked.items():
            items = view.items[sorted(picked_rows)]
            if len(items := items[record.strata(id)[items] == CAME_WITH]):
                provenance = Provenance("person", "picked", time.time())
                answers = record.standing(id)[items].listed()
                record.add("upgrade", annotations=[annotations(id, provenance, items, answers)])


def stored_corrections(table: Path) -> list[Proposal]:
    """The decisions in the corrections file beside a table, if it has one. That is only read."""
    path = table.resolve().with_name(f"{table.resolve().stem}.corrections.json")
    try:
        decisions = msgspec.json.decode(path.read_bytes(), type=list[_Decision])
    except FileNotFoundError:
        return []
    except (OSError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"Cannot read the corrections in {path.name}: {error}.") from error
    return [
        Proposal(item_name(each.picture, each.box), each.attribute, each.label, each.value)
        for each in decisions
    ]


def _numbered(view: View, items: np.ndarray) -> np.ndarray:
    order = view.dataset.order
    return np.zeros(len(items), bool) if order is None else ~np.isnan(order[view.rows_of(items)])


def _rows_by_key(dataset: Dataset) -> dict[str, int]:
    rows, copies = {}, Counter[str]()
    for row, name in enumerate(dataset.item_names):
        copies[name] += 1
        rows[clean(name if copies[name] == 1 else f"{name} #{copies[name]}")] = row
    return rows
