"""Choosing the next attribute, and the pictures for it."""

import operator
from dataclasses import dataclass, field, replace

import numpy as np

from attrilens.core.numbers import NO_NUMBERS, NumberScale
from attrilens.core.numbers_fit import fit_scale
from attrilens.core.targets import Targets
from attrilens.dataset.definition import Definition
from attrilens.dataset.kinds import YES_NO
from attrilens.io.tables.sampling import PAGE
from attrilens.labelling import selection
from attrilens.labelling.features import RowFeatures
from attrilens.labelling.learner import MOST_ROWS, Learner
from attrilens.labelling.sampling import LARGEST_SAMPLE, Sampling, places_within
from attrilens.labelling.status import DONE, MORE, Status, ValidationSample, of_number, status_of
from attrilens.model.predictions import significant
from attrilens.sync.synced_table import SyncedTable

# Pictures times answers that are scored for one page, which keeps a page's time flat.
MOST_KERNEL_CELLS = 6_000_000
POOL_SAMPLE = 1500


@dataclass(frozen=True)
class Choice:
    """A page's `rows`, with the learner's `scores` if it has any to show."""

    rows: np.ndarray
    scores: np.ndarray | None = None
    random: bool = False


@dataclass
class Memo:
    """What was worked out for one attribute, and the objects and numbers that it rests on."""

    objects: tuple[object, ...]
    numbers: tuple[object, ...]
    sampling: Sampling
    fit: tuple[Learner, Status] | None = None
    scale: NumberScale = NO_NUMBERS
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))


class Planner:
    """One state of the table and its features. `memos` carries the learners from state to state.

    Attributes
    ----------
    ready, usable : (n,) whether each row's picture has had its turn; and has features.
    lent : by attribute, the open rows (n,) that are on other labellers' pages.
    """

    def __init__(
        self,
        synced: SyncedTable,
        features: RowFeatures,
        memos: dict[int, Memo],
        measured: object = None,
    ) -> None:
        self.lent: dict[int, np.ndarray] = {}
        self._record, self._groups = synced.record, synced.view.dataset.groups
        self._features, self._memos = features, memos
        self._scaled, self._slots, self._order = features.scaled, features.slots, features.order
        self.ready = self._slots < len(self._scaled.Z)
        self.usable = self.ready & features.ok[np.where(self.ready, self._slots, 0)]
        self._possible = (self.usable | ~self.ready) & ~features.missing

    def sampling(self, definition: Definition) -> Sampling:
        return self._memo(definition).sampling

    def status(self, definition: Definition) -> Status:
        return self._fit(definition)[1]

    def open_rows(self, definition: Definition) -> np.ndarray:
        """The rows that are ready and still lack an answer, and that nobody else is on."""
        return np.asarray(self.usable & self.sampling(definition).open & ~self._lent(definition))

    def next_attribute(self) -> Definition | None:
        """The attribute that one more page is likely to improve most; None if no row is open."""
        askable = [
            definition
            for definition in self._record.asked
            if len(definition.value_ids) > (definition.kind == "class")
            and self.open_rows(definition).any()
        ]
        # Each gets its first two pages in a row, so that a person soon sees guesses.
        counts = {each.id: self._asked_count(each) for each in askable}
        if begun := [each for each in askable if counts[each.id] < 2 * PAGE]:
            return max(begun, key=lambda each: counts[each.id])
        if owed := [each for each in askable if self.sampling(each).is_owed(self._lent(each))]:
            return owed[0]

        def gain(definition: Definition) -> float:
            status = self.status(definition)
            worth = 1 if status.verdict == MORE else 0.5 if status.verdict == DONE else 0.1
            return worth * float(np.clip(status.doubt, 0.1, 0.7)) ** 1.5 / counts[definition.id]

        return max(askable, key=gain, default=None)

    def choose(self, definition: Definition, size: int, random: bool = False) -> Choice:
        """A random page, if asked for or due; else what will teach most."""
        sampling, open_rows = self.sampling(definition), self.open_rows(definition)
        drawable, pickable = open_rows & sampling.reachable, open_rows & ~sampling.protected
        due = sampling.is_due(self._lent(definition)) and drawable.any()
        if random or due or not pickable.any():
            return Choice(sampling.draw(drawable, size), random=True)
        # Rows that only lack a new tag are the quickest to answer.
        if (unfinished := pickable & sampling.cells.by_person).any():
            pickable = unfinished
        learner = self._fit(definition)[0]
        rows = _window(self._order.among(pickable), learner, int(sampling.answered.sum()))
        Z = self._Z(rows)
        # A number has no boundary to ask near.
        if not learner.can_guess or definition.kind == "number":
            rows = rows[selection.covering(Z * learner.gain, learner.Z * learner.gain, size)]
            return Choice(rows, self.scores(definition, rows))
        scores = learner.scores(Z)
        margins = definition.attribute.kind.margins(scores)
        chosen = selection.near_the_boundary(Z * learner.gain, margins, size)
        return Choice(rows[chosen], scores[chosen])

    def draw_whole_rows(self, definitions: list[Definition], count: int) -> np.ndarray:
        """Random rows to label with all their attributes."""
        samplings = [self.sampling(each) for each in definitions]
        open_ = np.any([sampling.open for sampling in samplings], axis=0)
        reachable = np.all([sampling.reachable | ~sampling.open for sampling in samplings], axis=0)
        neediest = max(samplings, key=lambda sampling: int(sampling.drawable.sum()))
        return neediest.draw(self.usable & open_ & reachable, count)

    def pick_whole_rows(
        self, definitions: list[Definition], count: int, drawn: np.ndarray
    ) -> np.ndarray:
        """More rows to label whole, beside the `drawn` ones: those of least mean margin."""
        samplings = [self.sampling(each) for each in definitions]
        pickable = self.usable & np.any([sampling.open for sampling in samplings], axis=0)
        pickable &= ~np.any([sampling.open & sampling.protected for sampling in samplings], axis=0)
        pickable[drawn] = False
        rows = self._order.among(pickable)[: MOST_KERNEL_CELLS // MOST_ROWS]
        Z, margins = self._Z(rows), []
        for definition, sampling in zip(definitions, samplings, strict=True):
            learner = self._fit(definition)[0]
            if len(rows) and learner.can_guess and definition.kind != "number":
                margin = definition.attribute.kind.margins(learner.scores(Z))
                margins.append(np.where(sampling.open[rows], np.minimum(margin, 0.5), 0.5))
        if margins:
            return rows[selection.near_the_boundary(Z, np.mean(margins, axis=0), count)]
        answered = self.usable & np.any([sampling.answered for sampling in samplings], axis=0)
        return rows[selection.covering(Z, self._Z(np.flatnonzero(answered)[:MOST_ROWS]), count)]

    def scores(self, definition: Definition, rows: np.ndarray) -> np.ndarray | None:
        """The learner's scores for some usable rows, if it can guess. A protected row gets NaN."""
        if not (learner := self._fit(definition)[0]).can_guess:
            return None
        protected = self.sampling(definition).protected[rows]
        scores = learner.scores(self._Z(rows))
        if definition.kind == "number":
            if not learner.varies:
                return None
            scale = self._memo(definition).scale
            scores = scale.sizes_of(scores)
            scores = significant(scores, 3) if (scale.sizes % 1).any() else scores.round()
        return np.where(protected[:, None], np.nan, scores)

    def held_out(self, definition: Definition, rows: np.ndarray) -> np.ndarray | None:
        """The learner's scores for any usable rows, each from a fit without that row's answer."""
        if not (learner := self._fit(definition)[0]).can_guess:
            return None
        parts = np.array_split(rows, 1 + len(rows) * len(learner) // MOST_KERNEL_CELLS)
        scores = np.vstack([learner.scores(self._Z(part)) for part in parts])
        memo, places = self._memo(definition), np.full(len(self._slots), -1)
        places[memo.rows] = np.arange(len(memo.rows))
        taught = places[rows] >= 0
        scores[taught] = learner.held_out()[places[rows][taught]]
        return memo.scale.sizes_of(scores)

    def _lent(self, definition: Definition) -> np.ndarray:
        return self.lent.get(definition.id, np.zeros(len(self._slots), bool))

    def _asked_count(self, definition: Definition) -> int:
        return int((self.sampling(definition).answered | self._lent(definition)).sum())

    def _Z(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self._scaled.Z[self._slots[rows]])

    def _applicable(self, definition: Definition) -> np.ndarray | bool:
        """The rows that no person has given a class which the attribute is not for."""
        if not definition.only_for or (classes := self._record.class_definition) is None:
            return True
        cells = self._record.standing(classes.id)[self._order.items]
        answers, places = cells.distinct
        others = ~definition.attribute.applies_to(classes.values)[:-1]
        return np.asarray(
            ~((classes.labels(answers)[:, others] == 1).any(1)[places] & cells.by_person)
        )

    def _memo(self, definition: Definition) -> Memo:
        record, id = self._record, definition.id
        standing, teacher = record.standing(id), self._features.sample
        objects = definition, standing, record.strata(id), self._order, teacher
        possible = self._possible & self._applicable(definition)
        numbers = (
            self._scaled.edition,
            self.ready.all(),
            np.count_nonzero(self.ready & standing.by_person[self._order.items]),
            np.packbits(possible).tobytes(),
            len(record.picked),
        )
        memo = self._memos.get(id)
        if not (
            memo
            and memo.numbers == numbers
            and all(map(operator.is_, memo.objects, objects, strict=True))
        ):
            sampling = Sampling(record, definition, self._order, possible)
            memo = self._memos[id] = Memo(objects, numbers, sampling)
        return memo

    def _fit(self, definition: Definition) -> tuple[Learner, Status]:
        memo = self._memo(definition)
        if memo.fit is None:
            rows, sampled = self._teaching_rows(definition, memo.sampling)
            memo.rows, learner = rows, self._learner(definition, rows, memo.sampling)
            memo.fit = learner, self._status(definition, learner, rows, sampled, memo.sampling)
        return memo.fit

    def _teaching_rows(
        self, definition: Definition, sampling: Sampling
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows to learn from, in the order of their answers, and which of them to measure on.

        Of very many, it takes some of each stratum of the sample, and then pages before imports.
        """
        answers, places = sampling.cells.distinct
        known = ~np.isnan(definition.labels(answers)).any(axis=1)[places]
        rows = self._order.among(known & sampling.answered & self.usable)
        in_sample = np.flatnonzero(sampling.sampled[rows])
        strata = (2 * self._order.batches + sampling.came_with)[rows[in_sample]]
        turns = places_within(strata, np.arange(len(strata)))
        sampled = np.zeros(len(rows), bool)
        sampled[in_sample[np.argsort(turns, kind="stable")[:LARGEST_SAMPLE]]] = True
        kept = np.sort(np.lexsort((sampling.came_with[rows], ~sampled))[:MOST_ROWS])
        times = [provenance.time for provenance in sampling.cells[rows[kept]].listed_provenances()]
        kept = kept[np.argsort(times, kind="stable")]
        return rows[kept], sampled[kept]

    def _learner(self, definition: Definition, rows: np.ndarray, sampling: Sampling) -> Learner:
        Y, groups = definition.labels(sampling.cells[rows].listed()), np.arange(len(rows))
        if definition.kind == "number":
            # By rank, a level above a half is a number above the median: a yes, to the verdict.
            self._memo(definition).scale = scale = fit_scale(Y, [0], least_rank=1)
            Y = scale.levels_of(Y)
        if len(rows) > 1:
            groups = groups if self._groups is None else self._groups[rows]
            targets = Targets(Y, np.full(len(rows), -1), 0, np.ones(len(rows)), groups)
            groups = self._features.grouped(self._slots[rows], targets, self._scaled)
        student = self._features.student(definition.attribute, self._scaled)
        return Learner(self._Z(rows), Y, groups, student).weighing_colour(self._scaled.colour)

    def _status(
        self,
        definition: Definition,
        learner: Learner,
        rows: np.ndarray,
        sampled: np.ndarray,
        sampling: Sampling,
    ) -> Status:
        sample = ValidationSample(
            mask=sampled,
            batches=self._order.batches[rows[sampled]],
            came_with=sampling.came_with[rows[sampled]],
            drawn_sizes=sampling.sizes,
            came_with_sizes=self._order.counts(sampling.came_with),
            covers_all=sampling.covers_all,
        )
        pool = self._Z(self._order.among(self.usable)[:POOL_SAMPLE])
        answers, left = int(sampling.answered.sum()), int(sampling.open.sum())
        kind = YES_NO if definition.kind == "number" else definition.attribute.kind
        status = status_of(kind, learner, sample, pool, answers, left)
        if definition.kind == "number":
            status = of_number(status, learner, sample, self._memo(definition).scale)
        if sampling.is_owed() and status.verdict != MORE:
            status = replace(status, verdict=MORE, pages=1)
        return replace(status, answers=int(sampling.cells.by_person.sum()))


def _window(rows: np.ndarray, learner: Learner, answers: int) -> np.ndarray:
    """A different part of a large pool for each page."""
    size = min(MOST_KERNEL_CELLS // max(len(learner), 1), 20_000)
    step = size if learner.can_guess else min(size, selection.COVERING)
    return np.roll(rows, -(answers // PAGE) * step)[:size]
