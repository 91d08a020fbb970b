"""The pages that labellers have in hand, so that no two are given the same pictures.

They are kept in a hidden file beside the table, for other processes to see. They are only advice:
if the file is lost, two people may answer one picture, and both answers count.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

LOAN_SECONDS = 600


class Loan(msgspec.Struct, frozen=True):
    """Some `items` that are being asked about for an `attribute`, `until` a time."""

    attribute: int
    items: list[int]
    until: float


class Loans:
    """One loan for each holder. Hold the table's lock, except to count them."""

    def __init__(self, table: Path) -> None:
        self._path = table.with_name(f".{table.name}.pages")

    def __len__(self) -> int:
        return len(self._read())

    def of_others(self, holder: str) -> list[Loan]:
        return [loan for other, loan in self._read().items() if other != holder]

    def lend(self, holder: str, attribute: int, items: Sequence[int]) -> None:
        """Give a holder a page, in place of any that they had. The holder "" is nobody."""
        if holder:
            loan = Loan(attribute, list(items), time.time() + LOAN_SECONDS)
            self._write(self._read() | {holder: loan})

    def end(self, holder: str) -> None:
        if (loans := self._read()).pop(holder, None):
            self._write(loans)

    def repay(self, holder: str, attribute: int, items: Sequence[int]) -> None:
        """End a holder's loan if it is of these items, which have been answered."""
        loan = self._read().get(holder)
        if loan and loan.attribute == attribute and set(loan.items) <= set(items):
            self.end(holder)

    def _read(self) -> dict[str, Loan]:
        try:
            loans = msgspec.json.decode(self._path.read_bytes(), type=dict[str, Loan])
        except OSError, msgspec.DecodeError, UnicodeError:
            return {}
        return {holder: loan for holder, loan in loans.items() if loan.until > time.time()}

    def _write(self, loans: dict[str, Loan]) -> None:
        with suppress(OSError):
            self._path.unlink(missing_ok=True)  # It may be another user's file.
            if loans:
                self._path.write_bytes(msgspec.json.encode(loans))
