"""A record of every change that labelling makes to a table, in a file beside it.

It is written before the table. So an answer survives a table that cannot be written, and one that
a spreadsheet saves over with what it had loaded earlier. It also serves to undo.
"""

import os
import secrets
from contextlib import suppress
from pathlib import Path

import msgspec

from attrilens.errors import InputError
from attrilens.files import Stamp, stamp_of


class Change(msgspec.Struct, frozen=True, array_like=True):
    """One cell: its row's key, its column's name, and its text before and after."""

    row: str
    column: str
    old: str
    new: str


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """One line of the journal.

    Attributes
    ----------
    kind : ``answers``; ``drawn``, for rows that joined the random order; ``undone``, which takes
        back the entry with its `id`; ``reshaped``, before which columns may have had other names;
        or ``created``, for a table that was made from a folder.
    attribute, rows, random : the page that was answered.
    """

    kind: str
    id: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))
    changes: list[Change] = []
    attribute: str = ""
    rows: list[str] = []
    random: bool = False


class Journal:
    """The entries of ``labels.answers.jsonl``, for ``labels.csv``. Hold the table's lock."""

    def __init__(self, table: Path) -> None:
        self.path = table.with_suffix(".answers.jsonl")
        self._entries: list[Entry] = []
        self._stamp: Stamp = None

    def entries(self) -> list[Entry]:
        """All of them, less those that were undone."""
        if self.changed():
            self._stamp, self._entries = stamp_of(self.path), []
            for line in self.path.read_bytes().splitlines() if self._stamp else ():
                with suppress(msgspec.MsgspecError):  # A kill may have cut it short.
                    self._entries.append(msgspec.json.decode(line, type=Entry))
        undone = {entry.id for entry in self._entries if entry.kind == "undone"}
        return [entry for entry in self._entries if entry.id not in undone]

    def changed(self) -> bool:
        return stamp_of(self.path) != self._stamp

    def since_reshaped(self) -> list[Entry]:
        """The entries whose columns still have their names."""
        entries = self.entries()
        last = max((i for i, entry in enumerate(entries) if entry.kind == "reshaped"), default=-1)
        return [entry for entry in entries[last + 1 :] if entry.changes]

    def append(self, entry: Entry) -> None:
        """Add an entry. It is on the disk when this returns."""
        self.entries()
        try:
            with self.path.open("ab") as file:
                file.write(b"\n" * bool(file.tell()) + msgspec.json.encode(entry))
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise InputError(
                f"Cannot write {self.path}: {error.strerror}. Nothing was changed; try again."
            ) from error
        self._entries.append(entry)
        self._stamp = stamp_of(self.path)
