"""Choosing the next attribute, and the pictures for it."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from attrilens.core.targets import Targets
from attrilens.labelling import selection
from attrilens.labelling.features import RowFeatures
from attrilens.labelling.fields import Field
from attrilens.labelling.learner import MOST_ROWS, Learner
from attrilens.labelling.sheet import Sheet
from attrilens.labelling.status import DONE, MORE, PAGE, Status, status_of

# The fair sample is a first page, a second by this many answers, and this share from then on.
SECOND_SAMPLE_AT, FAIR_SHARE = 5 * PAGE, 0.15
# The first rows of the random order are kept for pages without guesses: this many, or a fifth.
RESERVED = 480
# Pictures times answers that are scored for one page, which keeps a page's time flat.
MOST_KERNEL_CELLS = 6_000_000
POOL_SAMPLE, MOST_FAIR = 1500, 300

Fitted = tuple[object, Learner, Status]


@dataclass(frozen=True)
class Choice:
    """A page's `rows`, with the learner's `scores` if it has any to show."""

    rows: np.ndarray
    scores: np.ndarray | None = None
    random: bool = False


class Planner:
    """One state of the sheet and its features. `fits` carries the learners from state to state."""

    def __init__(self, sheet: Sheet, features: RowFeatures, fits: dict[str, Fitted]) -> None:
        self._sheet, self._labels, self._features, self._fits = sheet, sheet.labels, features, fits
        self._Z, self._scaling = features.scaled
        self._slots = features.slots
        self.ready = ready = self._slots < len(self._Z)
        self._possible = ~ready | features.ok[np.where(ready, self._slots, 0)]
        self.usable = ready & self._possible

    def status(self, field: Field) -> Status:
        return self._fitted(field)[2]

    def next_field(self) -> Field | None:
        """The field that one more page is likely to improve most; None if no row is open."""
        fields = [
            f for f in self._sheet.fields if len(f.attribute.columns) and self.open_rows(f).any()
        ]
        fields = [f for f in fields if f.kind != "class" or len(f.attribute.values) > 1]
        counts = [int(self._labels.answered[:, field.place].sum()) for field in fields]
        # Each gets its first two pages in a row, so that a person soon sees guesses.
        if new := [(-k, i) for i, k in enumerate(counts) if k < 2 * PAGE]:
            return fields[min(new)[1]]

        def gain(field: Field) -> float:
            status = self.status(field)
            worth = 1 if status.verdict == MORE else 0.5 if status.verdict == DONE else 0.1
            return worth * float(np.clip(status.doubt, 0.1, 0.7)) ** 1.5 / status.answers

        return max(fields, key=gain, default=None)

    def open_rows(self, field: Field) -> np.ndarray:
        """The rows that are ready and still lack an answer."""
        return np.asarray(self.usable & ~self._labels.answered[:, field.place])

    def choose(self, field: Field, size: int) -> Choice:
        """A random page when the fair sample is due to grow; otherwise what will teach most."""
        status, open_ = self.status(field), self.open_rows(field)
        due = max(
            PAGE * (1 + (status.answers >= SECOND_SAMPLE_AT)), FAIR_SHARE * status.answers - PAGE
        )
        free, learner = self._unreserved(open_), self._fitted(field)[1]
        if self._fair_count(field) < min(due, MOST_FAIR) or not len(free):
            return self.draw(open_, size)
        free = self._window(free, learner, status.answers)
        Z = self._Z[self._slots[free]]
        if not learner.can_guess:
            return Choice(
                free[selection.covering(Z * learner.gain, learner.Z * learner.gain, size)]
            )
        scores = learner.scores(Z)
        margin = selection.margins(scores, field.attribute.kind.exclusive)
        chosen = selection.near_the_boundary(Z * learner.gain, margin, size)
        return Choice(free[chosen], scores[chosen])

    def choose_whole_rows(self, count: int) -> np.ndarray:
        """Rows to label with all their attributes: those of least margin over the fields."""
        fields = [f for f in self._sheet.fields if len(f.attribute.columns)]
        free = self._unreserved(np.any([self.open_rows(field) for field in fields], axis=0))
        learners = [(field, self._fitted(field)[1]) for field in fields]
        Z = self._Z[self._slots[free := free[: MOST_KERNEL_CELLS // MOST_ROWS]]]
        margins = [
            np.where(
                self.open_rows(field)[free],
                selection.margins(own.scores(Z), field.attribute.kind.exclusive),
                0.5,
            )
            for field, own in learners
            if own.can_guess and len(free)
        ]
        if not margins:
            done = self._Z[self._slots[self.usable & self._labels.answered.any(1)]]
            return free[selection.covering(Z, done[:MOST_ROWS], count)]
        return free[
            selection.near_the_boundary(Z, np.mean(np.minimum(margins, 0.5), axis=0), count)
        ]

    def draw(self, open_: np.ndarray, size: int) -> Choice:
        """The first `open_` rows of the random order."""
        return Choice(self._order[open_[self._order]][:size], None, True)

    def drawn_through(self, rows: np.ndarray) -> np.ndarray:
        """The random order as far as it takes to hold `rows`. It has one row at least, since the
        table keeps a record only once a row is numbered.
        """
        order = self._order[self._possible[self._order]]
        return np.asarray(order[: np.flatnonzero(np.isin(order, rows)).max(initial=0) + 1])

    def scores(self, field: Field, rows: np.ndarray) -> np.ndarray | None:
        """The learner's scores for some usable rows, if it can guess. A row that may yet join the
        fair sample gets NaN.
        """
        if not (learner := self._fitted(field)[1]).can_guess:
            return None
        shown = np.isin(rows, self._unreserved(self.usable))
        return np.where(shown[:, None], learner.scores(self._Z[self._slots[rows]]), np.nan)

    @cached_property
    def _order(self) -> np.ndarray:
        """All rows in the random order: those that the table numbers, then the rest by slot."""
        order = self._labels.order
        numbers = np.zeros(len(self._slots)) if order is None else np.nan_to_num(order, nan=np.inf)
        return np.lexsort((self._slots, numbers))

    def _unreserved(self, open_: np.ndarray) -> np.ndarray:
        count = int(self.usable.sum())
        rest = self._order[np.clip(count // 5, min(2 * PAGE, count // 2), RESERVED) :]
        return np.asarray(rest[open_[rest]])

    def _window(self, free: np.ndarray, learner: Learner, answers: int) -> np.ndarray:
        """A different part of a large pool for each page."""
        size = min(MOST_KERNEL_CELLS // max(len(learner), 1), 20_000)
        return np.roll(
            free,
            -(answers // PAGE) * min(size, selection.COVERING if not learner.can_guess else size),
        )[:size]

    def _fair(self, field: Field) -> np.ndarray:
        """The fair sample. Until a row is drawn, only a field with every answer has one."""
        labels, answered = self._labels, self._labels.answered[:, field.place]
        if (answered | ~self._possible).all():
            return np.asarray(answered)
        return (
            labels.fair[:, field.place]
            if labels.order is not None and labels.fair is not None
            else np.zeros_like(answered)
        )

    def _fair_count(self, field: Field) -> int:
        return int(self._fair(field).sum())

    def _fitted(self, field: Field) -> Fitted:
        labels, answered = self._labels, self._labels.answered[:, field.place]
        rows = np.flatnonzero(answered & self.usable)
        Y, fair = field.targets(labels, rows), self._fair(field)[rows]
        counts = int(answered.sum()), int((self._possible & ~answered).sum())
        facts = b"".join(array.tobytes() for array in (self._slots[rows], Y, fair))
        state = (
            field.attribute,
            self._scaling,
            self._features.sample is None,
            counts,
            zlib.crc32(facts),
        )
        if (kept := self._fits.get(field.name)) is None or kept[0] != state:
            known = self._in_turn(field, rows, ~np.isnan(Y).any(1), fair)
            learner = self._learner(field, rows[known], Y[known])
            fair = fair[known] & (np.cumsum(fair[known]) <= MOST_FAIR)
            pool = self._Z[:POOL_SAMPLE][self._features.ok[: min(POOL_SAMPLE, len(self._Z))]]
            self._fits[field.name] = kept = (
                state,
                learner,
                status_of(field, learner, fair, pool, *counts),
            )
        return kept

    def _in_turn(
        self, field: Field, rows: np.ndarray, known: np.ndarray, fair: np.ndarray
    ) -> np.ndarray:
        """The places of the `known` rows in the order of their answers; of very many, a sample."""
        entries = (e for e in self._sheet.journal.entries() if e.attribute == field.name)
        turns = {key: turn for turn, entry in enumerate(entries) for key in entry.rows}
        places = np.flatnonzero(known)
        places = places[np.argsort(self._slots[rows[places]])]
        if len(places) > MOST_ROWS:
            first = fair[places] & (np.cumsum(fair[places]) <= MOST_FAIR)
            places = places[np.sort(np.argsort(~first, kind="stable")[:MOST_ROWS])]
        when = [turns.get(self._sheet.keys[row], -1) for row in rows[places]]
        return places[np.argsort(when, kind="stable")]

    def _learner(self, field: Field, rows: np.ndarray, Y: np.ndarray) -> Learner:
        Z, groups = self._Z[self._slots[rows]], np.arange(len(rows))
        if len(rows) > 1:
            groups = groups if self._labels.groups is None else self._labels.groups[rows]
            targets = Targets(Y, np.full(len(rows), -1), 0, np.ones(len(rows)), groups)
            groups = self._features.grouped(self._slots[rows], targets)
        pupil = self._features.pupil(field.attribute, field.kind == "class")
        return Learner(Z, Y, groups, pupil).weighing_colour(self._features.colour)
