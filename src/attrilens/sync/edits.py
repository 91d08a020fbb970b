"""The three-way merge of one attribute's cells: what differs from the base is the user's edit."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from attrilens.dataset.definition import Answer
from attrilens.dataset.events import Annotations, Asked, Draw, Provenance, Source
from attrilens.dataset.history import Cells, annotations
from attrilens.dataset.record import Record
from attrilens.sync.cells import Changes
from attrilens.sync.rows import MatchedRows

_ORIGINS: tuple[tuple[Source, Asked], ...] = (
    ("model", "not asked"),
    ("import", "not asked"),
    ("person", "checked"),
    ("person", "corrected"),
    ("person", "picked"),
    ("person", "typed"),
)


@dataclass(frozen=True)
class TableSays:
    """What the table's own columns say of one attribute's cells (n,).

    Attributes
    ----------
    by_model, reviewed : whether the cell fits its mark; or had one, and was changed or checked.
    checked : whether its row is checked.
    imported : whether it joins with its row or its column, and is no edit of something known.
    sampled, numbered : whether it then is in the validation sample, and as a random draw.
    """

    by_model: np.ndarray
    reviewed: np.ndarray
    checked: np.ndarray
    imported: np.ndarray
    sampled: np.ndarray
    numbered: np.ndarray


class Edits:
    """One attribute's cells against the record. Answers are compared by a number for each.

    Attributes
    ----------
    taken : (n,) the cells that become annotations.
    overruling : those of them that replace an answer which the user had not seen.
    outdated : the cells that do not show the answer that will stand.
    lost : those of them where that is a person's.
    behind : the rows whose stamp or mark has to be written again.
    """

    def __init__(
        self,
        record: Record,
        id: int,
        rows: MatchedRows,
        loaded: Cells,
        changes: Changes,
        says: TableSays,
        base: int,
    ) -> None:
        self._record, self._id, self._rows, self._says = record, id, rows, says
        self._loaded, self._standing = loaded, record.standing(id)[rows.items]
        self._numbers: dict[Answer | None, int] = {None: 0}
        distinct, places = changes.distinct, changes.places
        self._typed = typed = np.array([self._number(each.typed) for each in distinct])[places]
        before, now = self._numbered(loaded), self._numbered(self._standing)
        self._accepted = loaded.by_model & says.checked & (typed == before)

        edited = (typed != before) & ~self._known_without_base() | self._accepted
        earlier_save = self._earlier_saves(base)
        edited &= ~((earlier_save.revisions > 0) & (self._numbered(earlier_save) == typed))
        edited &= (typed != now) | (says.by_model != self._standing.by_model)
        # Nobody meant to replace a person's answer by a model's, nor to clear one unseen.
        edited &= ~(says.by_model & self._standing.by_person)
        unseen = self._standing.by_person & (self._standing.revisions > rows.revisions)
        unseen &= (self._standing.revisions != earlier_save.revisions) & (rows.revisions > 0)
        self.taken = edited & ~(unseen & ((typed == 0) | self._accepted))
        self.overruling = self.taken & unseen

        differing = ~self.taken & (typed != now)
        self.outdated = differing | np.array([each.misspelled for each in distinct])[places]
        self.lost = differing & self._standing.by_person
        self.behind = self.taken | says.reviewed | (says.by_model != self._standing.by_model)
        self.behind |= self._standing.revisions > rows.revisions

    def annotations(self, labeller: str, time: float, correcting: bool) -> Iterator[Annotations]:
        """The cells that are `taken`. With `correcting`, they answer a model's doubts."""
        says, standing = self._says, self._standing
        picked = np.isin(self._rows.items, list(self._record.picked))
        guess_shown = (self._loaded.by_model | says.reviewed | correcting) & ~says.by_model
        conditions = [says.by_model, says.imported, self._accepted, guess_shown, picked]
        origins = np.select(conditions, range(len(conditions)), len(conditions))
        # In a checked row, the corrections alone would be a sample of the model's mistakes.
        eligible = ~picked & ~(guess_shown & says.checked)
        eligible = np.where(standing.by_person, standing.eligible, eligible)
        eligible = np.where(says.imported, says.sampled, eligible) & ~says.by_model

        rows, answers = np.flatnonzero(self.taken), list(self._numbers)
        kinds = 4 * origins[rows] + 2 * guess_shown[rows] + eligible[rows]
        for group in (rows[kinds == kind] for kind in pd.unique(kinds)):
            source, asked = _ORIGINS[origins[group[0]]]
            provenance = Provenance(
                source,
                asked,
                time,
                labeller=labeller if source == "person" else "",
                guess_shown=bool(guess_shown[group[0]]),
                eligible=bool(eligible[group[0]]),
            )
            given = [answers[number] for number in self._typed[group].tolist()]
            yield annotations(self._id, provenance, self._rows.items[group], given)

    def draws(self) -> Iterator[Draw]:
        """The imported cells that are in the validation sample."""
        says, items = self._says, self._rows.items
        sampled = self.taken & says.imported & says.sampled & ~says.by_model
        if (came_with := sampled & ~says.numbered).any():
            yield Draw(self._id, "came with the table", items[came_with].tolist())
        if (drawn := sampled & says.numbered).any():
            yield Draw(self._id, "drawn at random", items[drawn].tolist())

    def _number(self, answer: Answer | None) -> int:
        return self._numbers.setdefault(answer, len(self._numbers))

    def _numbered(self, cells: Cells) -> np.ndarray:
        current = self._record.definitions[self._id].current
        return cells.map(lambda answer: self._number(answer and current(answer)), int)

    def _earlier_saves(self, base: int) -> Cells:
        """The edits taken from this same copy, which a spreadsheet may save many times."""
        history = self._record.histories[self._id]
        among = np.isin(history.all.revisions, self._record.edits_from(base))
        return history.latest(len(self._record.items), among)[self._rows.items]

    def _known_without_base(self) -> np.ndarray:
        """In a row without our stamp, a blank or an earlier answer may just be an old copy's."""
        rows = self._rows
        if not (baseless := (rows.revisions == 0) & ~rows.new).any():
            return baseless
        past = self._record.histories[self._id].all
        numbers = self._numbered(past)
        size = len(self._numbers)
        seen, wanted = past.items.astype(int) * size + numbers, rows.items * size + self._typed
        # Another log's table marks its model's cells, so the rest are people's.
        known = np.where(rows.foreign, np.isin(wanted, seen[past.by_person]), np.isin(wanted, seen))
        return np.asarray(baseless & (known | (self._typed == 0)))
