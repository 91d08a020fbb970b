"""Drawing an attribute's validation sample, from each batch of pictures that joined the table.

Each batch has its own random order, whose start is reserved: a model never picks those rows, nor
shows its guesses for them. So however far labelling has come, they can still be drawn without bias.
"""

from functools import cached_property

import numpy as np

from attrilens.dataset.definition import Definition
from attrilens.dataset.record import CAME_WITH, DRAWN, NOT_DRAWN, Record
from attrilens.io.tables.sampling import PAGE, SMALL_SHARE, reserved_count

# The sample is a first page, a second by this many answers, and this share from then on.
SECOND_PAGE_AT, SAMPLE_SHARE, LARGEST_SAMPLE = 5 * PAGE, 0.15, 300


class RandomOrder:
    """The random order of the rows that hold some `items` (n,).

    Attributes
    ----------
    batches : (n,) each row's batch, numbered from 0.
    places : (n,) its place in that batch's order.
    reserved : (n,) whether that is at the start.
    rows : all rows in one order, every start of which holds each batch by its size.
    """

    def __init__(self, record: Record, items: np.ndarray) -> None:
        every_batch = np.array([item.batch for item in record.items])
        ranks = np.array([item.rank for item in record.items])
        _, batches, sizes = np.unique(every_batch, return_inverse=True, return_counts=True)
        places = places_within(batches, np.argsort(ranks, kind="stable"))
        self.items, self.batches, self.places = items, batches[items], places[items]
        self.reserved = self.places < np.array(list(map(reserved_count, sizes)))[self.batches]
        self.rows = np.argsort((self.places + 0.5) / sizes[self.batches], kind="stable")
        self._count = len(sizes)

    def counts(self, mask: np.ndarray) -> np.ndarray:
        """How many rows of each batch are in a mask."""
        return np.bincount(self.batches[mask], minlength=self._count)

    def among(self, mask: np.ndarray) -> np.ndarray:
        """The rows of a mask, in order."""
        return np.asarray(self.rows[mask[self.rows]])


def places_within(groups: np.ndarray, order: np.ndarray) -> np.ndarray:
    """For each member of some `groups`, how many of its group come before it in `order`."""
    grouped = order[np.argsort(groups[order], kind="stable")]
    starts = np.searchsorted(groups[grouped], groups[grouped])
    places = np.zeros(len(groups), int)
    places[grouped] = np.arange(len(grouped)) - starts
    return places


class Sampling:
    """Where one attribute stands in each row (n,). Only `possible` rows have a picture to show.

    Attributes
    ----------
    answered : a person's answer stands, and it covers every value.
    open : it can be asked about.
    sampled, came_with : its answer is in the validation sample; and came with the table.
    protected : it is drawn or may yet be, so it is never picked or shown with a guess.
    """

    def __init__(
        self, record: Record, definition: Definition, order: RandomOrder, possible: np.ndarray
    ) -> None:
        self.order, self._possible, self._definition = order, possible, definition
        self.cells = record.standing(definition.id)[order.items]
        self._strata = record.strata(definition.id)[order.items]
        self._listed_by_model = np.isin(order.items, list(record.picked))
        self.answered = self.cells.by_person & self.cells.map(definition.is_complete, bool)
        self.open = possible & ~self.answered
        self.sampled = self.answered & self.cells.eligible & (self._strata > NOT_DRAWN)
        self.came_with = self.sampled & (self._strata == CAME_WITH)
        self.protected = order.reserved | (self._strata == DRAWN)

    @cached_property
    def known(self) -> np.ndarray:
        """The answered rows, less those where the person could not tell."""
        answers, places = self.cells.distinct
        unknown = np.isnan(self._definition.labels(answers)).any(axis=1)
        return np.asarray(self.answered & ~unknown[places])

    @property
    def value_counts(self) -> np.ndarray:
        """How many people's answers have each named value; for a yes/no, each of the two."""
        answers, places = self.cells[self.cells.by_person].distinct
        labels = self._definition.labels(answers)
        has = labels > 0.5
        if self._definition.kind == "number":
            has = has[:, :0]
        elif self._definition.kind == "flag":
            has = np.c_[has, labels <= 0.5]
        return np.asarray(np.bincount(places, minlength=len(answers)) @ has)

    @cached_property
    def reachable(self) -> np.ndarray:
        """The rows that a draw may reach: past the reserve too, until a model picks there."""
        picked = (self.answered & ~self.cells.eligible) | self._listed_by_model
        untouched = self.order.counts(picked & ~self.protected) == 0
        return np.asarray(self.protected | untouched[self.order.batches])

    @property
    def drawable(self) -> np.ndarray:
        return np.asarray(self.open & self.reachable)

    @property
    def sizes(self) -> np.ndarray:
        """How many rows of each batch the random draws stand for."""
        return self.order.counts(self._possible & ~self.came_with)

    def is_due(self, lent: np.ndarray | bool = False) -> bool:
        """Whether the next page should be a random one. The `lent` rows count as answered."""
        asked = int(((self.answered | lent) & ~self.came_with).sum())
        wanted = max(PAGE * (1 + (asked >= SECOND_PAGE_AT)), SAMPLE_SHARE * asked - PAGE)
        shares = self.sizes / max(self.sizes.sum(), 1)
        return self._is_short(shares, shares * min(wanted, LARGEST_SAMPLE), lent)

    def is_owed(self, lent: np.ndarray | bool = False) -> bool:
        """Whether some batches that matter have not had their first draws."""
        shares = self.sizes / max(self._possible.sum(), 1)
        return self._is_short(shares, 0 * shares, lent)

    @property
    def covers_all(self) -> bool:
        """Whether every batch that matters has rows in the sample."""
        sizes = self.order.counts(self._possible)
        return bool(sizes[self.order.counts(self.sampled) == 0].sum() < SMALL_SHARE * sizes.sum())

    def draw(self, drawable: np.ndarray, count: int) -> np.ndarray:
        """The next `count` `drawable` rows, each from the batch that is sampled thinnest."""
        rows = self.order.among(drawable)
        batches = self.order.batches[rows]
        turns = places_within(batches, np.arange(len(rows))) + self._drawn[batches] + 1
        return np.asarray(
            rows[np.argsort(turns / self.sizes[batches].clip(1), kind="stable")[:count]]
        )

    def joining(self, rows: np.ndarray, random: bool) -> np.ndarray:
        """The rows that are drawn once `rows` are answered.

        A random page passes over rows that have answers already, and those join with it. Other
        pages draw a batch's reserve when they complete it.
        """
        order, given = self.order, np.zeros(len(self.open), bool)
        given[rows] = True
        still_open = self.open & ~given
        if random:
            last = np.full(len(self.sizes), -1)
            np.maximum.at(last, order.batches[rows], order.places[rows])
            reached = self.reachable & (order.places <= last[order.batches])
        else:
            reached = (
                order.reserved & (order.counts(still_open & order.reserved) == 0)[order.batches]
            )
        earlier = self.answered & (self._strata == NOT_DRAWN)
        return np.flatnonzero(reached & (earlier | (given & (self._strata != DRAWN))))

    @property
    def _drawn(self) -> np.ndarray:
        return self.order.counts(self.sampled & ~self.came_with)

    def _is_short(self, shares: np.ndarray, wanted: np.ndarray, lent: np.ndarray | bool) -> bool:
        """Whether batches that matter lack draws. One with a tenth of the rows wants a page."""
        least = PAGE * np.minimum(10 * shares, 1)
        drawn = self._drawn + self.order.counts(self.open & self.protected & lent)
        short = (drawn < np.maximum(wanted, least)) & (self.order.counts(self.drawable) > 0)
        return bool(shares[short].sum() >= SMALL_SHARE)
