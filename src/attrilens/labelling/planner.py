"""Choosing the next attribute, and the pictures for it."""

import copy
import math
import operator
import time
from dataclasses import dataclass
from itertools import compress

import numpy as np

from attrilens.core.numbers import NO_NUMBERS, NumberScale
from attrilens.core.numbers_fit import fit_scale
from attrilens.core.targets import Targets
from attrilens.dataset.definition import Definition
from attrilens.dataset.kinds import YES_NO
from attrilens.io.tables.sampling import PAGE
from attrilens.labelling import selection
from attrilens.labelling.accuracy import ValidationSample
from attrilens.labelling.features import RowFeatures
from attrilens.labelling.goal import promise_of
from attrilens.labelling.kept_guesses import unchecked_guesses
from attrilens.labelling.learner import MOST_ROWS, Learner
from attrilens.labelling.learning_curve import Learning, learning_of, of_number
from attrilens.labelling.measurement import Measured
from attrilens.labelling.sampling import LARGEST_SAMPLE, Sampling, places_within
from attrilens.labelling.status import Answers, Status, status_of
from attrilens.model.predictions import significant
from attrilens.sync.synced_table import SyncedTable

# Pictures times answers that are scored for one page, which keeps a page's time flat.
MOST_KERNEL_CELLS = 6_000_000
POOL_SAMPLE = 1500
# In a crowd, a learner is used for about as long as one page takes to answer.
HURRIED_SECONDS = 8.0


@dataclass(frozen=True)
class Choice:
    """A page's `rows`, with the learner's `scores` if it has any to show."""

    rows: np.ndarray
    scores: np.ndarray | None = None
    random: bool = False


@dataclass
class Fit:
    """A `learner` of some `rows`, those of them that measure it, and the `scale` of a number."""

    learner: Learner
    rows: np.ndarray
    sampled: np.ndarray
    scale: NumberScale
    made_at: float
    learning: Learning | None = None


@dataclass
class Memo:
    """What was worked out for one attribute, and the objects and numbers that it rests on.

    The `answers` and the `status` are kept with what else they rest on. An `earlier` fit only lacks
    some answers.
    """

    objects: tuple[object, ...]
    numbers: tuple[object, ...]
    sampling: Sampling
    earlier: Fit | None = None
    fit: Fit | None = None
    answers: tuple[Fit, Answers] | None = None
    status: tuple[tuple[object, ...], Status] | None = None


class Planner:
    """One state of the table and its features. `memos` carries the learners from state to state.

    Pages rest on the quick learners, and verdicts on the trained model, as it was last `measured`.

    Attributes
    ----------
    ready, usable : (n,) whether each row's picture has had its turn; and has features.
    lent : by attribute, the open rows (n,) that are on other labellers' pages.
    hurried : whether a learner that is only moments old will do, as when many people label.
    """

    def __init__(
        self,
        synced: SyncedTable,
        features: RowFeatures,
        memos: dict[int, Memo],
        measured: Measured | None,
    ) -> None:
        is_of_this_table = measured and measured.revision >= synced.record.reshaped_at
        self._measured = measured if is_of_this_table else None
        self.lent: dict[int, np.ndarray] = {}
        self.hurried, self._oldest_fit = False, HURRIED_SECONDS
        self._record, self._groups = synced.record, synced.view.dataset.groups
        self._features, self._memos = features, memos
        self._scaled, self._slots, self._order = features.scaled, features.slots, features.order
        self.ready = self._slots < len(self._scaled.Z)
        self.usable = self.ready & features.ok[np.where(self.ready, self._slots, 0)]
        self._possible = (self.usable | ~self.ready) & ~features.missing

    @property
    def awaits_model(self) -> bool:
        """Whether some attribute has answers that the measured model has not seen."""
        return any(
            self._answers(each).learning.varies and not self._is_measured(each)
            for each in self._record.asked
        )

    def sampling(self, definition: Definition) -> Sampling:
        return self._memo(definition).sampling

    def status(self, definition: Definition) -> Status:
        memo = self._memo(definition)
        grounds = self._answers(definition), self._measured, self._record.sure
        if not (memo.status and all(map(operator.is_, memo.status[0], grounds, strict=True))):
            memo.status = grounds, self._status(definition, memo.sampling)
        return memo.status[1]

    def open_rows(self, definition: Definition) -> np.ndarray:
        """The rows that are ready and still lack an answer, and that nobody else is on."""
        return np.asarray(self.usable & self.sampling(definition).open & ~self._lent(definition))

    def next_attribute(self) -> Definition | None:
        """The attribute that one more page is likely to improve most; None if no row is open."""
        askable = [
            definition
            for definition in self._record.asked
            if is_asked_unprompted(definition) and self.open_rows(definition).any()
        ]
        # Each gets its first two pages in a row, so that a person soon sees guesses.
        counts = {each.id: self._asked_count(each) for each in askable}
        if begun := [each for each in askable if counts[each.id] < 2 * PAGE]:
            return max(begun, key=lambda each: counts[each.id])
        if owed := [each for each in askable if self.sampling(each).is_owed(self._lent(each))]:
            return owed[0]

        # In a hurry, any earlier learner is good enough to compare attributes by.
        planner = copy.copy(self)
        planner._oldest_fit = math.inf
        return planner._neediest(askable, counts)

    def _neediest(self, askable: list[Definition], counts: dict[int, int]) -> Definition | None:
        # What is not finished goes first, and of that, what the user's goal waits for.
        if drawing := [each for each in askable if self._needs_draws(each)]:
            return drawing[0]
        unfinished = [each for each in askable if self.status(each).pages]

        def gain(definition: Definition) -> float:
            answers = self._answers(definition)
            hopeless = answers.learning.at_chance and not answers.learning.pages
            worth = 0.2 if answers.unchecked or hopeless else 1
            doubt = float(np.clip(answers.learning.doubt, 0.1, 0.7))
            return worth * doubt**1.5 / counts[definition.id]

        return max(unfinished or askable, key=gain, default=None)

    def choose(self, definition: Definition, size: int, random: bool = False) -> Choice:
        """A random page, if asked for or due; else what will teach most."""
        sampling, open_rows = self.sampling(definition), self.open_rows(definition)
        drawable, pickable = open_rows & sampling.reachable, open_rows & ~sampling.protected
        if random or not pickable.any() or (drawable.any() and self._is_random_due(definition)):
            return Choice(sampling.draw(drawable, size), random=True)
        # Rows that only lack a new tag are the quickest to answer.
        if (unfinished := pickable & sampling.cells.by_person).any():
            pickable = unfinished
        learner = self._fit(definition).learner
        rows = _window(self._order.among(pickable), learner, self._asked_count(definition))
        lent = np.flatnonzero(self._lent(definition) & self.usable)[:MOST_ROWS]
        Z, labelled = self._Z(rows), np.vstack([learner.Z, self._Z(lent)]) * learner.gain
        # A number has no boundary to ask near.
        if not learner.can_guess or definition.kind == "number":
            rows = rows[selection.covering(Z * learner.gain, labelled, size)]
            return Choice(rows, self.scores(definition, rows))
        scores = learner.scores(Z)
        margins = definition.attribute.kind.margins(scores)
        # Until there is a first yes, keep to the pictures that words speak for.
        searching = not (learner.varies or definition.attribute.kind.exclusive)
        among = 2 * size if searching else selection.UNCERTAIN
        chosen = selection.most_informative(Z * learner.gain, margins, labelled, size, among)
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
            learner = self._fit(definition).learner
            if len(rows) and learner.can_guess and definition.kind != "number":
                margin = definition.attribute.kind.margins(learner.scores(Z))
                margins.append(np.where(sampling.open[rows], np.minimum(margin, 0.5), 0.5))
        answered = self.usable & np.any([sampling.answered for sampling in samplings], axis=0)
        labelled = self._Z(np.r_[drawn, np.flatnonzero(answered)[:MOST_ROWS]].astype(int))
        if margins:
            return rows[selection.most_informative(Z, np.mean(margins, axis=0), labelled, count)]
        return rows[selection.covering(Z, labelled, count)]

    def scores(self, definition: Definition, rows: np.ndarray) -> np.ndarray | None:
        """The learner's scores for some usable rows, if it can guess. A protected row gets NaN."""
        if not (learner := self._fit(definition).learner).can_guess:
            return None
        protected = self.sampling(definition).protected[rows]
        scores = learner.scores(self._Z(rows))
        if definition.kind == "number":
            if not learner.varies:
                return None
            scale = self._fit(definition).scale
            scores = scale.sizes_of(scores)
            scores = significant(scores, 3) if (scale.sizes % 1).any() else scores.round()
        return np.where(protected[:, None], np.nan, scores)

    def held_out(self, definition: Definition, rows: np.ndarray) -> np.ndarray | None:
        """The learner's scores for any usable rows, each from a fit without that row's answer."""
        if not (learner := self._fit(definition).learner).can_guess:
            return None
        parts = np.array_split(rows, 1 + len(rows) * len(learner) // MOST_KERNEL_CELLS)
        scores = np.vstack([learner.scores(self._Z(part)) for part in parts])
        fit, places = self._fit(definition), np.full(len(self._slots), -1)
        places[fit.rows] = np.arange(len(fit.rows))
        taught = places[rows] >= 0
        scores[taught] = learner.held_out()[places[rows][taught]]
        return fit.scale.sizes_of(scores)

    def _lent(self, definition: Definition) -> np.ndarray:
        return self.lent.get(definition.id, np.zeros(len(self._slots), bool))

    def _asked_count(self, definition: Definition) -> int:
        return int((self.sampling(definition).answered | self._lent(definition)).sum())

    def _is_random_due(self, definition: Definition) -> bool:
        sampling, lent = self.sampling(definition), self._lent(definition)
        is_first = not ((sampling.answered & ~sampling.came_with) | lent).any()
        # Words have guesses to show before any answer, so their page comes first.
        if is_first and self._features.sample and definition.kind != "number":
            return False
        return sampling.is_due(lent) or self._needs_draws(definition)

    def _needs_draws(self, definition: Definition) -> bool:
        """Whether the goal wants more random answers than those that others are giving."""
        if not self._record.sure:
            return False
        lent = self._lent(definition) & self.sampling(definition).protected
        return bool(self.status(definition).draws > lent.sum())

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
        objects = definition, self._order, teacher, standing, record.strata(id)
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
            earlier = None
            if memo and memo.numbers[0] == numbers[0]:
                same_features = all(map(operator.is_, memo.objects[:3], objects[:3], strict=True))
                earlier = (memo.fit or memo.earlier) if same_features else None
            memo = self._memos[id] = Memo(objects, numbers, sampling, earlier)
        return memo

    def _fit(self, definition: Definition) -> Fit:
        memo = self._memo(definition)
        if memo.fit is None:
            earlier = memo.earlier if self.hurried else None
            if earlier and time.monotonic() - earlier.made_at < self._oldest_fit:
                return earlier
            rows, sampled = self._teaching_rows(memo.sampling)
            Y, scale = definition.labels(memo.sampling.cells[rows].listed()), NO_NUMBERS
            if definition.kind == "number":
                # By rank, a level above a half is a number above the median: a yes, to the verdict.
                scale = fit_scale(Y, [0], least_rank=1)
            learner = self._learner(definition, rows, scale.levels_of(Y))
            memo.fit, memo.earlier = Fit(learner, rows, sampled, scale, time.monotonic()), None
        return memo.fit

    def _teaching_rows(self, sampling: Sampling) -> tuple[np.ndarray, np.ndarray]:
        """The rows to learn from, in the order of their answers, and which of them to measure on.

        Of very many, it takes some of each stratum of the sample, and then pages before imports.
        """
        rows = self._order.among(sampling.known & self.usable)
        in_sample = np.flatnonzero(sampling.sampled[rows])
        strata = (2 * self._order.batches + sampling.came_with)[rows[in_sample]]
        turns = places_within(strata, np.arange(len(strata)))
        sampled = np.zeros(len(rows), bool)
        sampled[in_sample[np.argsort(turns, kind="stable")[:LARGEST_SAMPLE]]] = True
        kept = np.sort(np.lexsort((sampling.came_with[rows], ~sampled))[:MOST_ROWS])
        times = [provenance.time for provenance in sampling.cells[rows[kept]].listed_provenances()]
        kept = kept[np.argsort(times, kind="stable")]
        return rows[kept], sampled[kept]

    def _learner(self, definition: Definition, rows: np.ndarray, Y: np.ndarray) -> Learner:
        groups = np.arange(len(rows))
        if len(rows) > 1:
            groups = groups if self._groups is None else self._groups[rows]
            targets = Targets(Y, np.full(len(rows), -1), 0, np.ones(len(rows)), groups)
            groups = self._features.grouped(self._slots[rows], targets, self._scaled)
        student = self._features.student(definition.attribute, self._scaled)
        return Learner(self._Z(rows), Y, groups, student).weighing_colour(self._scaled.colour)

    def _learning(self, definition: Definition, fit: Fit, sampling: Sampling) -> Learning:
        sample = ValidationSample(
            mask=fit.sampled,
            batches=self._order.batches[fit.rows[fit.sampled]],
            came_with=sampling.came_with[fit.rows[fit.sampled]],
            drawn_sizes=sampling.sizes,
            came_with_sizes=self._order.counts(sampling.came_with),
            covers_all=sampling.covers_all,
        )
        pool = self._Z(self._order.among(self.usable)[:POOL_SAMPLE])
        is_number = definition.kind == "number"
        kind = YES_NO if is_number else definition.attribute.kind
        learning = learning_of(kind, fit.learner, sample, pool, int(sampling.answered.sum()))
        return of_number(learning, fit.learner, sample, fit.scale) if is_number else learning

    def _answers(self, definition: Definition) -> Answers:
        memo, fit = self._memo(definition), self._fit(definition)
        if not (memo.answers and memo.answers[0] is fit):
            sampling = memo.sampling
            learning = fit.learning = fit.learning or self._learning(definition, fit, sampling)
            counts, unchecked = sampling.value_counts, None
            if learning.accuracy:
                provenances = sampling.cells[sampling.answered & ~sampling.came_with]
                unchecked = unchecked_guesses(
                    provenances.listed_provenances(),
                    error_rate=1 - learning.accuracy.accuracy,
                    first_error_rate=1 - learning.sample_alone,
                    pickable=int(((sampling.answered | sampling.open) & ~sampling.protected).sum()),
                )
            memo.answers = (
                fit,
                Answers(
                    count=int(sampling.cells.by_person.sum()),
                    random=int((sampling.sampled & sampling.known & self.usable).sum()),
                    rarest=int(counts.min()) if len(counts) else 0,
                    left=int(sampling.open.sum()),
                    drawable=int(sampling.drawable.sum()),
                    owed=sampling.is_owed(),
                    unseen=list(compress(definition.values, counts == 0)),
                    learning=learning,
                    unchecked=unchecked,
                ),
            )
        return memo.answers[1]

    def _is_measured(self, definition: Definition) -> bool:
        latest = self.sampling(definition).cells.revisions.max(initial=0)
        return bool(self._measured and self._measured.revision >= latest)

    def _status(self, definition: Definition, sampling: Sampling) -> Status:
        answers, measured = self._answers(definition), self._measured
        model = measured.of(definition) if measured and sampling.covers_all else None
        promise = None
        if self._record.sure and definition.kind != "number":
            promise = promise_of(model, self._record.sure, answers.random + answers.drawable)
        return status_of(answers, model, self._is_measured(definition), promise)


def is_asked_unprompted(definition: Definition) -> bool:
    """An attribute needs a value for that, and the class needs two."""
    return len(definition.value_ids) > (definition.kind == "class")


def _window(rows: np.ndarray, learner: Learner, answers: int) -> np.ndarray:
    """A different part of a large pool for each page."""
    size = min(MOST_KERNEL_CELLS // max(len(learner), 1), 20_000)
    step = size if learner.can_guess else min(size, selection.COVERING)
    return np.roll(rows, -(answers // PAGE) * step)[:size]
