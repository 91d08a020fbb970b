"""Dealing a labeller the next page, of rows that nobody else has in hand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from attrilens.dataset.definition import Definition
from attrilens.errors import InputError
from attrilens.labelling.loans import Loan
from attrilens.labelling.pages import Page, find_asked, page_of
from attrilens.labelling.planner import Choice, Planner, is_asked_unprompted
from attrilens.labelling.repeats import due_repeats
from attrilens.sync.synced_table import SyncedTable

MAX_PAGE = 1000


@dataclass(frozen=True)
class Wanted:
    """What `Labelling.ask` was asked for."""

    attribute: str | None
    rows: Sequence[int] | None
    size: int
    random: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.size <= MAX_PAGE or (self.rows is not None and self.attribute is None):
            raise InputError(
                f"A page has 1 to {MAX_PAGE:,} rows, and given rows need an attribute."
            )
        if self.random and (self.attribute is None or self.rows is not None):
            raise InputError("A random page needs an attribute, and takes no rows.")


class Dealer:
    """It deals to one `labeller`, beside the `loans` of all the others."""

    def __init__(
        self, synced: SyncedTable, planner: Planner, loans: Sequence[Loan], labeller: str
    ) -> None:
        self._record, self._view, self._planner = synced.record, synced.view, planner
        self._labeller = labeller
        self._holders: dict[int, np.ndarray] = {}
        for loan in loans:
            holders = self._holders.setdefault(loan.attribute, np.zeros(len(self._view.items), int))
            rows = self._view.rows_of(loan.items)
            holders[rows[rows >= 0]] += 1

    def deal(self, wanted: Wanted) -> Page | None:
        """When only lent rows are left, they go to a second person, as the first may have gone."""
        if not self._record.asked:
            raise InputError("There is nothing to ask yet. Add an attribute, or give a schema.")
        page = self._deal(wanted, most_holders=0)
        return page or (self._deal(wanted, most_holders=1) if self._holders else None)

    def _deal(self, wanted: Wanted, most_holders: int) -> Page | None:
        record, planner = self._record, self._planner
        planner.lent = {
            each.id: (self._holders[each.id] > most_holders) & planner.sampling(each).open
            for each in record.asked
            if each.id in self._holders
        }
        if wanted.attribute is not None:
            definitions = [find_asked(record, wanted.attribute)]
        elif best := planner.next_attribute():
            definitions = [best]
        else:
            definitions = record.asked  # They may still owe repeats.
        for definition in definitions:
            choice = self._choose(definition, wanted) if definition.value_ids else None
            if choice and len(choice.rows):
                page = page_of(record, self._view, definition, choice.rows, choice.scores)
                if choice.random:  # A repeat must not show the first answer.
                    repeats = planner.sampling(definition).answered[choice.rows]
                    pairs = zip(page.guesses, repeats, strict=True)
                    page = replace(page, guesses=[None if hide else guess for guess, hide in pairs])
                return replace(page, random=choice.random, chosen=wanted.rows is not None)
        return None

    def _choose(self, definition: Definition, wanted: Wanted) -> Choice | None:
        planner, is_open = self._planner, self._planner.open_rows(definition)
        if wanted.rows is not None:
            rows = _checked(wanted.rows, len(is_open))
            rows = rows[is_open[rows]][: wanted.size]
            return Choice(rows, planner.scores(definition, rows)) if len(rows) else None
        if len(repeats := self._repeats(definition, wanted.size)):
            # They are hidden among random rows, and so are answered without a guess.
            sampling = planner.sampling(definition)
            drawn = sampling.draw(is_open & sampling.drawable, wanted.size - len(repeats))
            rng = np.random.default_rng(self._record.revision)
            return Choice(rng.permutation(np.r_[drawn, repeats]), random=True)
        if not is_open.any() or (wanted.attribute is None and not is_asked_unprompted(definition)):
            return None
        return planner.choose(definition, wanted.size, wanted.random)

    def _repeats(self, definition: Definition, size: int) -> np.ndarray:
        sampling, usable = self._planner.sampling(definition), self._planner.usable
        lent = self._holders.get(definition.id, np.zeros(len(usable))) > 0
        return due_repeats(self._record, definition, sampling, usable, lent, self._labeller, size)


def _checked(rows: Sequence[int], count: int) -> np.ndarray:
    unique = np.asarray(list(dict.fromkeys(rows)))
    if len(unique) and (unique.dtype.kind not in "iu" or unique.min() < 0 or unique.max() >= count):
        raise InputError(f"Rows are whole numbers from 0 to {count - 1:,}.")
    return unique.astype(int)
