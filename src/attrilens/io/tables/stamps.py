"""The column that ties each row of a table to its log, and keeps what a table alone must know.

A stamp such as ``k3f9qtw-17-2f; all sampled but: horn; unasked: trim=lace`` gives the revision at
which the row was written, its item, and its batch, with an ``f`` if the table follows its folder.
Then come the row's answers that are in the validation sample, and the tags that were added after
it was answered. A row without a box ends in ``no objects`` if its picture is known to be empty.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from attrilens.dataset.texts import fold
from attrilens.io.tables import marks, own_columns
from attrilens.io.tables.table import Table

_STAMP = re.compile(r"([a-z][a-z0-9]{6})-(\d{1,9})-(\d{1,9})(f?)(?:; (.*))?")
_NONE = "", "-1", "0", "", ""
_ALL, _ALL_BUT, _SAMPLED, _UNASKED = "all sampled", "all sampled but", "sampled", "unasked"
_EMPTY = "no objects"


@dataclass(frozen=True)
class Stamps:
    """The parts (n,) of each row's stamp. A row without one has the item -1."""

    revisions: np.ndarray
    items: np.ndarray
    batches: np.ndarray
    follows_folder: bool
    facts: np.ndarray

    def sampled(self, names: Sequence[str], columns: Sequence[str]) -> np.ndarray:
        """Which answers (n, a) for the attributes called `names` are in the validation sample.

        If an exception is not among the table's `columns`, it may have been renamed to any of them.
        """
        codes, distinct = pd.factorize(self.facts)
        listed, present = [_listed(name) for name in names], {_listed(name) for name in columns}
        sampled = np.zeros((len(distinct), len(names)), bool)
        for row, facts in zip(sampled, map(_parsed, distinct), strict=True):
            exceptions = facts.get(_ALL_BUT, set())
            if (_ALL in facts or exceptions) and exceptions <= present:
                row[:] = [name not in exceptions for name in listed]
            else:
                row[:] = [name in facts.get(_SAMPLED, ()) for name in listed]
        return sampled[codes]

    def unasked(self, columns: Sequence[str]) -> np.ndarray:
        """Which labels (n, m) of some `columns` of ``Y`` nobody was asked about."""
        codes, distinct = pd.factorize(self.facts)
        listed = [_listed(name) for name in columns]
        named = (_parsed(facts).get(_UNASKED, ()) for facts in distinct)
        unasked = np.array([[name in names for name in listed] for names in named], bool)
        return np.asarray(unasked.reshape(len(distinct), len(columns))[codes])

    def empty(self) -> np.ndarray:
        """Which rows (n,) say that their picture has no objects."""
        codes, distinct = pd.factorize(self.facts)
        return np.array([_EMPTY in _parsed(facts) for facts in distinct], bool)[codes]


def unmarked_rows(table: Table, stamps: Stamps | None) -> np.ndarray | None:
    """In a table that attrilens has labelled, the rows (n,) that are not marked as empty pictures.

    Labelling gives every picture a blank row, so there a blank alone says nothing. Any other table
    gives None.
    """
    if stamps:
        return ~stamps.empty()
    if marks.own_column(table, own_columns.RANDOM_ORDER):
        return np.ones(len(table), bool)
    return None


def read_stamps(table: Table) -> Stamps | None:
    """The table's stamps, if any row has one."""
    if (column := marks.own_column(table, own_columns.STAMP)) is None:
        return None
    matches = map(_STAMP.fullmatch, column.texts)
    parts = np.array([match.groups("") if match else _NONE for match in matches], object)
    revisions, items, batches, follows, facts = parts.reshape(-1, 5)[column.codes].T
    if not revisions.any():
        return None
    return Stamps(revisions, items.astype(int), batches.astype(int), bool(follows.any()), facts)


def stamp(revision: str, item: int, batch: int, follows_folder: bool, facts: str) -> str:
    head = f"{revision}-{item}-{batch}{'f' if follows_folder else ''}"
    return f"{head}; {facts}" if facts else head


def row_facts(
    sampled: Sequence[str], others: Sequence[str], unasked: Sequence[str], empty: bool = False
) -> str:
    """A stamp's last part, from the names of a row's answers inside and outside the sample."""
    parts = []
    if len(sampled) > len(others):
        parts.append(_section(_ALL_BUT, others) if others else _ALL)
    elif sampled:
        parts.append(_section(_SAMPLED, sampled))
    if unasked:
        parts.append(_section(_UNASKED, unasked))
    if empty:
        parts.append(_EMPTY)
    return "; ".join(parts)


def _section(heading: str, names: Sequence[str]) -> str:
    return f"{heading}: {' | '.join(re.sub('[;|]', ',', name) for name in names)}"


def _listed(name: str) -> str:
    return fold(re.sub("[;|]", ",", name))


def _parsed(facts: str) -> dict[str, set[str]]:
    sections = (section.partition(":") for section in facts.split(";"))
    return {
        heading.strip(): {fold(name) for name in names.split("|") if name}
        for heading, _, names in sections
    }
