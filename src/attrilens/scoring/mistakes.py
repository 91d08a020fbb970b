"""The objects that a finder missed and those that it made up, each with its cause."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from attrilens.scoring.detection import ScoredObjects
from attrilens.scoring.matching import LEAST_IOU, overlaps

# Boxes that overlap less are taken to be of different things, as in TIDE (Bolya et al., 2020).
NEAR_IOU = 0.1


class Cause(IntEnum):
    """Why a labelled object and a found one are no pair. Of several causes, the highest holds."""

    ALONE = 0
    """Nothing is near it."""
    MISPLACED = 1
    """The other is of its class and has no pair either, but they overlap too little."""
    WEAK = 2
    """It was found, with a score under the threshold."""
    DOUBLED = 3
    """The labelled object has been found already."""
    MISNAMED = 4
    """The other has its box and another class."""


@dataclass(frozen=True)
class Mistakes:
    """Some objects' `places`, the worst first; their `causes`; and the places of the `others` that
    those causes are about, or -1.
    """

    places: np.ndarray
    causes: np.ndarray
    others: np.ndarray


def mistakes_of(objects: ScoredObjects) -> tuple[Mistakes, Mistakes]:
    """The misses among the labelled objects, and the false finds among the kept ones.

    The worst miss is the one that was furthest from being found; the worst false find, the surest.
    """
    labelled, found, matches = objects.labelled, objects.found, objects.matches[0]
    missed = np.ones(len(labelled), bool)
    missed[matches[objects.right]] = False
    false = objects.kept & ~objects.right

    finds, labels, ious = overlaps(labelled, found, NEAR_IOU)
    same_class, same_box = found.classes[finds] == labelled.classes[labels], ious >= LEAST_IOU
    causes = np.select(
        [
            same_box & ~same_class & false[finds] & missed[labels],
            same_box & false[finds],
            (matches[finds] == labels) & ~objects.kept[finds],
            same_class & false[finds] & missed[labels],
        ],
        [Cause.MISNAMED, Cause.DOUBLED, Cause.WEAK, Cause.MISPLACED],
        Cause.ALONE,
    )
    best_scores = np.zeros(len(labelled))
    np.maximum.at(
        best_scores, labels[same_class & same_box], found.scores[finds][same_class & same_box]
    )

    order = np.lexsort((ious, causes))
    order = order[causes[order] != Cause.ALONE]
    finds, labels, causes = finds[order], labels[order], causes[order]
    return (
        _mistakes(missed, best_scores, labels, finds, causes),
        _mistakes(false, -found.scores, finds, labels, causes),
    )


def _mistakes(
    wrong: np.ndarray, rank: np.ndarray, places: np.ndarray, others: np.ndarray, causes: np.ndarray
) -> Mistakes:
    """The `wrong` objects by rising `rank`, each with the last of the pairs that it is in."""
    last_pairs = np.full(len(wrong), -1)
    np.maximum.at(last_pairs, places, np.arange(len(places)))
    chosen = np.flatnonzero(wrong)
    chosen = chosen[np.argsort(rank[chosen], kind="stable")]
    pairs = last_pairs[chosen]
    return Mistakes(chosen, np.r_[causes, Cause.ALONE][pairs], np.r_[others, -1][pairs])
