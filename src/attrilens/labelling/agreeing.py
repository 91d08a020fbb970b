"""How well the labellers agree, for each attribute and for each of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from attrilens.dataset.agreement import Opinions
from attrilens.dataset.record import Record
from attrilens.labelling.answer_list import disputed_items
from attrilens.sync.view import View


@dataclass(frozen=True)
class Agreement:
    """Of the pairs of answers that two people gave for one picture, the `share` that agree.

    Attributes
    ----------
    pictures : how many those pairs are about.
    difference : for a number, the mean difference within a pair; else NaN.
    """

    share: float
    pictures: int
    difference: float


@dataclass(frozen=True)
class Comparison:
    """One attribute's answers by several people. It can be read without the table's lock.

    Attributes
    ----------
    differing : which pairs of the `opinions` disagree.
    disputed : how many cells wait to be settled.
    """

    attribute: str
    opinions: Opinions
    differing: np.ndarray
    disputed: int

    @property
    def labellers(self) -> list[str]:
        """Those who have answered a picture that another has too."""
        opinions = self.opinions
        return sorted(set(opinions.labellers[opinions.pairs[:, opinions.between_people]].flat))

    def agreement(self, labeller: str | None = None) -> Agreement:
        """Everybody's, or one labeller's with the others."""
        opinions, counted = self.opinions, self.opinions.between_people
        if labeller is not None:
            counted = counted & (opinions.labellers[opinions.pairs] == labeller).any(axis=0)
        if not counted.any():
            return Agreement(np.nan, 0, np.nan)
        return Agreement(
            share=float(1 - self.differing[counted].mean()),
            pictures=len(np.unique(opinions.cells[opinions.pairs[0, counted]])),
            difference=float(
                opinions.distances[counted].mean() if opinions.kind.numeric else np.nan
            ),
        )


def comparisons(record: Record, view: View) -> list[Comparison]:
    """One for each attribute that is asked about."""
    return [
        Comparison(
            definition.name,
            record.poll(definition.id).opinions,
            record.poll(definition.id).differing(record.standing(definition.id)),
            len(disputed_items(record, view, definition)),
        )
        for definition in record.asked
    ]


def answer_counts(record: Record, view: View) -> Counter[str]:
    """How many standing answers each labeller has, whether they are in the table or outvoted."""
    counts = Counter[str]()
    for definition in record.asked:
        standing, poll = record.standing(definition.id), record.poll(definition.id)
        cells = standing[view.items[standing.by_person[view.items]]]
        for code, count in zip(*np.unique(cells.provenance_codes, return_counts=True), strict=True):
            counts[cells.provenances[code].labeller] += int(count)
        counts.update(vote.provenance.labeller for vote in poll.outvoted(standing))
    return counts


def by_labeller(compared: Sequence[Comparison]) -> pd.DataFrame:
    """The table of `Labelling.agreement`."""
    rows = [
        (name, each.attribute, agreement.share, agreement.pictures, each.opinions.alpha)
        for each in compared
        for name in each.labellers
        for agreement in [each.agreement(name)]
    ]
    table = pd.DataFrame(rows, columns=["labeller", "attribute", "agreement", "pictures", "alpha"])
    table = table.astype({"agreement": float, "pictures": int, "alpha": float})
    return table.sort_values("labeller", kind="stable", ignore_index=True)


def by_attribute(compared: Sequence[Comparison]) -> pd.DataFrame:
    """Each ``attribute``'s ``agreement`` and ``alpha``, on the pictures that were asked ``twice``,
    and how many of those are ``disputed``.
    """
    rows = [
        (each.attribute, whole.share, each.opinions.alpha, whole.pictures, each.disputed)
        for each in compared
        for whole in [each.agreement()]
    ]
    types = {"agreement": float, "alpha": float, "twice": int, "disputed": int}
    return pd.DataFrame(rows, columns=["attribute", *types]).astype(types)
