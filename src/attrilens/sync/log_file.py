"""The log of a table: ``labels.answers.jsonl`` for ``labels.csv``, with an event on each line."""

import os
from pathlib import Path

import msgspec

from attrilens.dataset.events import Event
from attrilens.dataset.record import Record
from attrilens.errors import InputError
from attrilens.files import Stamp, atomic, stamp_of

FORMAT = 2
# These many of the last bytes that were read tell a file that grew from one that was replaced.
TAIL_BYTES = 256


class _Header(msgspec.Struct):
    attrilens: str
    format: int


def log_beside(table: Path) -> Path:
    """The log's path. Of tables that differ only in their suffix, the CSV has the plain one."""
    if table.suffix.lower() != ".csv" and table.with_suffix(".csv").is_file():
        return table.with_name(f"{table.name}.answers.jsonl")
    return table.with_suffix(".answers.jsonl")


class Log:
    """A `record`, and its file. Hold the table's lock from `read` to `save`.

    Attributes
    ----------
    journal : the lines of the file if it is a journal of format 1, which `save` replaces.
    """

    def __init__(self, table: Path) -> None:
        self.path = log_beside(table)
        self.forget()

    def forget(self) -> None:
        """Start again from the file, without the events that were not saved."""
        self.record, self.journal = Record(), list[bytes]()
        self._stamp: Stamp = None
        self._size, self._tail, self._lines = 0, b"", 0

    def changed(self) -> bool:
        return stamp_of(self.path) != self._stamp

    def read(self) -> None:
        """Take in the events that others have added."""
        if not self.changed():
            return
        stamp = stamp_of(self.path)
        try:
            content = self._new_content() if stamp else b""
            if not stamp:
                self.forget()
            self._take_in(content)
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from error
        except InputError:
            self.forget()
            raise
        self._stamp = stamp

    def save(self) -> None:
        """Write the record's new events. They are on the disk when this returns."""
        if not self.record.unsaved:
            return
        content = msgspec.json.Encoder().encode_lines(self.record.unsaved)
        if self.journal or not self._size:
            content = msgspec.json.encode(_Header("answers", FORMAT)) + b"\n" + content
            self._start_file(content)
        else:
            # A kill may have cut the last line short.
            content = content if self._tail.endswith(b"\n") else b"\n" + content
            self._append(content)
        self._advance(content)
        self.record.unsaved.clear()
        self._stamp = stamp_of(self.path)

    def _new_content(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self._size - len(self._tail))
            # A line that was read while it was being written has to be read again.
            whole = self._tail.endswith(b"\n")
            if self.journal or not whole or file.read(len(self._tail)) != self._tail:
                self.forget()
                file.seek(0)
            return file.read()

    def _take_in(self, content: bytes) -> None:
        lines = content.splitlines()
        numbered = enumerate(lines, self._lines + 1)
        if lines and not self._size and not self._has_header(next(numbered)[1]):
            self.journal = lines
            return
        decoder = msgspec.json.Decoder(Event)
        for number, line in numbered:
            try:
                self.record.apply(decoder.decode(line))
            except (msgspec.ValidationError, RecursionError) as error:
                raise self._damaged(number, "it is not an event") from error
            except msgspec.DecodeError, UnicodeError:
                continue  # A kill cut it short. If more was lost, the next line does not follow.
            except ValueError as error:
                raise self._damaged(number, str(error)) from error
        self._advance(content)

    def _has_header(self, line: bytes) -> bool:
        try:
            header = msgspec.json.decode(line.removeprefix(b"\xef\xbb\xbf"), type=_Header)
        except msgspec.DecodeError, UnicodeError, RecursionError:
            return False
        if header.format > FORMAT:
            raise InputError(f"{self.path.name} is of a later attrilens. Upgrade this one.")
        return True

    def _damaged(self, line: int, cause: str) -> InputError:
        return InputError(
            f"{self.path} is damaged at line {line:,}: {cause}. Restore it from a backup. Or move "
            "it away, to go on from the answers in the table without their history."
        )

    def _advance(self, content: bytes) -> None:
        self._size += len(content)
        self._lines += content.count(b"\n")
        self._tail = (self._tail + content[-TAIL_BYTES:])[-TAIL_BYTES:]

    def _start_file(self, content: bytes) -> None:
        if self.journal:
            with atomic(f"{self.path}.format1") as file:
                file.write(self.path.read_bytes())
        with atomic(self.path) as file:
            file.write(content)
        self.journal = []

    def _append(self, content: bytes) -> None:
        try:
            with self.path.open("ab") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise InputError(
                f"Cannot write {self.path}: {error.strerror}. Nothing was changed; try again."
            ) from error
