"""Corrections of a table's labels: kept in its log as proposals, and then written to the table.

A table that was never labelled here stays plain. Its log holds the proposals and nothing else.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit
from msgspec import structs

from attrilens.core.progress import Progress
from attrilens.dataset.definition import Definition
from attrilens.dataset.events import Proposal
from attrilens.dataset.record import Record
from attrilens.dataset.texts import fold, key_of
from attrilens.errors import InputError
from attrilens.files import atomic, locked
from attrilens.io.tables.declared import declared_in, read_toml
from attrilens.io.tables.editing import EditedTable
from attrilens.sync import format1
from attrilens.sync.current import CurrentTable, open_current
from attrilens.sync.log_file import Log
from attrilens.sync.schemas import set_attribute
from attrilens.sync.synced_table import SyncedTable
from attrilens.sync.view import Sources

CLASS_BESIDE = "class (of the picture)"
"""What a proposal calls the class, beside an attribute that is called ``class``."""


@dataclass(frozen=True)
class Corrected:
    """An `edited` table, and the `proposals` that it carries out."""

    edited: EditedTable
    proposals: list[Proposal]


class Corrections:
    """The proposals for one table. Threads may share it, and other processes see the same ones."""

    def __init__(self, path: Path, sources: Sources, labeller: str, progress: Progress) -> None:
        self._path = path.resolve() if path.is_dir() else path
        self._sources, self._labeller, self._progress = sources, labeller, progress
        self._log, self._lock = Log(self._path), threading.RLock()

    def pending(self) -> list[Proposal]:
        """The last proposal for each label, under today's names, unless it was withdrawn."""
        with self._lock:
            self._log.read()
            record = self._log.record
            stored = [(0, proposal) for proposal in format1.stored_corrections(self._path)]
            renaming = _Renaming(record)
            current = (renaming.current(*each) for each in (*stored, *record.proposals))
            latest = {(each.item, fold(each.attribute)): each for each in current}
        return [proposal for proposal in latest.values() if proposal.value is not None]

    def propose(self, proposals: Sequence[Proposal]) -> None:
        """Keep some proposals. They are on the disk when this returns."""
        with self._lock, locked(self._path):
            self._log.read()
            if self._log.journal:
                self._synced().open()  # This makes a log of it.
                self._log.read()
            self._log.record.add("propose", proposals=list(proposals), labeller=self._labeller)
            try:
                self._log.save()
            except InputError:
                self._log.forget()
                raise

    def apply(self, correct: Callable[[CurrentTable], Corrected]) -> int:
        """Write what `correct` makes of the table as it is now. Returns the number of labels."""
        synced = self._synced()
        with self._holding(synced) as (current, tracked):
            if current.table.dialect is None:
                raise InputError(
                    f"{self._path.name} is not a plain CSV file. Export the corrected table."
                )
            corrected = correct(current)
            if not (proposals := corrected.proposals):
                return 0
            self._back_up()
            if tracked:
                _declare_values(document := synced.document(), proposals)
                synced.take_in(corrected.edited.applied(), document, correcting=True)
            else:
                self._write_plain(synced.schema_path, corrected)
            self.propose([structs.replace(proposal, value=None) for proposal in proposals])
        return len(proposals)

    def _synced(self) -> SyncedTable:
        return SyncedTable(self._path, self._sources, self._progress, self._labeller)

    @contextmanager
    def _holding(self, synced: SyncedTable) -> Iterator[tuple[CurrentTable, bool]]:
        with self._lock, locked(self._path):
            tracked = synced.is_tracked()
            with synced.changing() if tracked else nullcontext():
                if tracked:
                    yield CurrentTable.of(synced), True
                else:
                    yield open_current(self._path, self._sources, self._progress), False

    def _back_up(self) -> None:
        """Copy the table to a name that no file has."""
        numbers = ("" if number == 1 else f".{number}" for number in count(1))
        names = (Path(f"{self._path}{number}.bak") for number in numbers)
        with atomic(next(name for name in names if not name.exists())) as file:
            file.write(self._path.read_bytes())

    def _write_plain(self, schema_path: Path, corrected: Corrected) -> None:
        content = corrected.edited.content()
        if schema_path.is_file():
            document = read_toml(schema_path)
            if _declare_values(document, corrected.proposals):
                with atomic(schema_path) as file:
                    file.write(tomlkit.dumps(document).encode())
        with atomic(self._path) as file:
            file.write(content)


def _declare_values(document: Any, proposals: Sequence[Proposal]) -> bool:
    """Add the proposed values that a schema lacks, such as added classes; say if any was."""
    lacked = False
    for name, value in dict.fromkeys((each.attribute, each.value or "") for each in proposals):
        declared = declared_in(document.unwrap(), "The schema")
        part = declared.schema.part(name)
        attribute = part[0] if part else declared.classes if _is_class(name) else None
        if attribute and attribute.values and key_of(value) not in map(key_of, attribute.values):
            set_attribute(document, replace(attribute, values=(*attribute.values, value)))
            lacked = True
    return lacked


def _is_class(name: str) -> bool:
    return name in ("class", CLASS_BESIDE)


class _Renaming:
    """Follows a proposal's picture, attribute and values through what was renamed since."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._former: defaultdict[str, list[int]] = defaultdict(list)
        for item, name in record.former_names():
            self._former[name].append(item)

    def current(self, revision: int, proposal: Proposal) -> Proposal:
        record, name = self._record, proposal.item
        moved = (id for id in self._former.get(name, ()) if record.name_at(id, revision) == name)
        item = next((record.items[id].name for id in moved), name)
        attribute, equals, tag = proposal.attribute.partition("=")
        definition = record.find(attribute, revision)
        if definition is None and _is_class(attribute):
            definition = record.class_definition
        if definition is None:
            return structs.replace(proposal, item=item)
        if definition.kind != "class":
            attribute = record.heir(definition).name
        if equals:
            tag = self._value(definition, tag, revision)
            return structs.replace(proposal, item=item, attribute=f"{attribute}={tag}")
        label = self._value(definition, proposal.label, revision)
        value = proposal.value and self._value(definition, proposal.value, revision)
        return Proposal(item, attribute, label, value)

    def _value(self, definition: Definition, name: str, revision: int) -> str:
        if (known := self._record.value_names(definition.id, revision).get(key_of(name))) is None:
            return name
        return definition.value_name(known[1])
