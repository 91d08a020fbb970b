"""Every annotation of one attribute, in order, and those that stand at some revision."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from attrilens.dataset.definition import Answer
from attrilens.dataset.events import Annotations, Provenance

NOBODY = Provenance("import", "not asked", 0)
_ITEM, _ANSWER, _PROVENANCE, _REVISION, _BY_MODEL, _ELIGIBLE = range(6)


@dataclass(frozen=True, eq=False)
class Cells:
    """One annotation for each of some items, or none.

    Attributes
    ----------
    answers, provenances : the lists that `codes` and `provenance_codes` point into. Code 0 is None.
    """

    answers: Sequence[Answer | None]
    provenances: Sequence[Provenance]
    _fields: np.ndarray

    def __getitem__(self, items: np.ndarray) -> Cells:
        return Cells(self.answers, self.provenances, self._fields[:, items])

    @property
    def items(self) -> np.ndarray:
        return np.asarray(self._fields[_ITEM])

    @property
    def codes(self) -> np.ndarray:
        return np.asarray(self._fields[_ANSWER])

    @property
    def provenance_codes(self) -> np.ndarray:
        return np.asarray(self._fields[_PROVENANCE])

    @property
    def revisions(self) -> np.ndarray:
        """When each annotation was written; 0 where there is none."""
        return np.asarray(self._fields[_REVISION])

    @cached_property
    def by_model(self) -> np.ndarray:
        return np.asarray((self.codes > 0) & (self._fields[_BY_MODEL] > 0))

    @cached_property
    def by_person(self) -> np.ndarray:
        """Where a person's answer stands. Imported labels are people's."""
        return np.asarray((self.codes > 0) & ~self.by_model)

    @cached_property
    def eligible(self) -> np.ndarray:
        return np.asarray(self.by_person & (self._fields[_ELIGIBLE] > 0))

    @cached_property
    def distinct(self) -> tuple[list[Answer | None], np.ndarray]:
        """The different answers, and each cell's place among them."""
        places, codes = pd.factorize(self.codes)
        return [self.answers[code] for code in codes], places

    def map(self, function: Callable[[Answer | None], object], dtype: type) -> np.ndarray:
        """`function` of each cell's answer. It is called once for each different answer."""
        answers, places = self.distinct
        return np.fromiter(map(function, answers), dtype, len(answers))[places]

    def counted(self) -> Counter[Answer | None]:
        """How many cells have each answer."""
        answers, places = self.distinct
        return Counter(dict(zip(answers, np.bincount(places).tolist(), strict=True)))

    def listed(self) -> list[Answer | None]:
        return [self.answers[code] for code in self.codes.tolist()]

    def listed_provenances(self) -> list[Provenance]:
        return [self.provenances[code] for code in self.provenance_codes.tolist()]


def annotations(
    attribute: int, provenance: Provenance, items: np.ndarray, answers: Sequence[Answer | None]
) -> Annotations:
    """An answer for each of some items, in the log's form."""
    distinct: dict[Answer | None, int] = {}
    places = [distinct.setdefault(answer, len(distinct)) for answer in answers]
    return Annotations(attribute, provenance, list(distinct), items.tolist(), places)


def grouped_annotations(
    attribute: int,
    provenances: Sequence[Provenance],
    items: np.ndarray,
    answers: Sequence[Answer | None],
) -> list[Annotations]:
    """`annotations` for items that each have their own provenance."""
    places: defaultdict[Provenance, list[int]] = defaultdict(list)
    for place, provenance in enumerate(provenances):
        places[provenance].append(place)
    return [
        annotations(attribute, provenance, items[group], [answers[place] for place in group])
        for provenance, group in places.items()
    ]


class History:
    """Annotations are added one event at a time, and looked up all at once."""

    def __init__(self) -> None:
        self._answers: list[Answer | None] = [None]
        self._codes: dict[Answer | None, int] = {None: 0}
        self._provenances = [NOBODY]
        # Place 0 stands for no annotation. A group is one `Annotations`.
        self._items, self._answer_codes = array("i", [-1]), array("i", [0])
        self._groups = [(1, 0, False, False)]
        self._all: Cells | None = None

    def __bool__(self) -> bool:
        return len(self._items) > 1

    def add(self, group: Annotations, revision: int) -> None:
        for answer in group.answers:
            if answer not in self._codes:
                self._codes[answer] = len(self._answers)
                self._answers.append(answer)
        codes = [self._codes[answer] for answer in group.answers]
        self._answer_codes.extend([codes[place] for place in group.places])
        self._items.extend(group.items)
        provenance = group.provenance
        self._provenances.append(provenance)
        by_model = provenance.source == "model"
        self._groups.append((len(group.items), revision, by_model, provenance.eligible))
        self._all = None

    @property
    def all(self) -> Cells:
        """Every annotation there has been, after one that stands for none."""
        if self._all is None:
            sizes, revisions, by_model, eligible = np.array(self._groups, np.int32).T
            by_group = np.stack([np.arange(len(sizes)), revisions, by_model, eligible])
            fields = [self._items, self._answer_codes, *by_group.repeat(sizes, axis=1)]
            self._all = Cells(self._answers, self._provenances, np.array(fields, np.int32))
        return self._all

    def written_at(self, revision: int) -> Cells:
        """The annotations of one event."""
        start, stop = np.searchsorted(self.all.revisions, [revision, revision + 1])
        return self.all[np.arange(start, stop)]

    def latest(self, count: int, among: np.ndarray | None = None) -> Cells:
        """The last annotation of each of `count` items, perhaps `among` a mask over `all`."""
        every = self.all
        places = np.arange(1, len(every.items)) if among is None else np.flatnonzero(among[1:]) + 1
        last = np.zeros(count, int)
        np.maximum.at(last, every.items[places], places)
        return every[last]

    def until(self, revisions: np.ndarray) -> Cells:
        """What stood for each item at its own of some `revisions` (items,)."""
        return self.latest(len(revisions), self.all.revisions <= revisions[self.all.items])
