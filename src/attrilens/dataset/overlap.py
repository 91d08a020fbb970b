"""Labels that several rows give to one picture, as when two people's tables are joined."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from attrilens.dataset.agreement import Opinions
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.features import Features
from attrilens.dataset.schema import Attribute
from attrilens.errors import listing

# Alpha means little on fewer pictures than this.
FEWEST_FOR_ALPHA = 20


@dataclass(frozen=True)
class Overlap:
    """One attribute's `opinions` of the pictures that have several, and the pairs that disagree."""

    attribute: Attribute
    opinions: Opinions
    differing: np.ndarray

    @property
    def disputed(self) -> np.ndarray:
        """The pictures with a disagreement."""
        return np.unique(self.opinions.cells[self.opinions.pairs[0, self.differing]])


def overlaps(dataset: Dataset, pictures: np.ndarray, labellers: np.ndarray) -> Iterator[Overlap]:
    """For the class and each attribute. Each row has a code for its picture, and a labeller."""
    rows = np.flatnonzero(np.bincount(pictures)[pictures] > 1)
    classes = np.vstack([np.eye(count := len(dataset.class_names)), np.full(count, np.nan)])
    if count:
        yield _overlap(dataset.classes, classes[dataset.y[rows]], pictures[rows], labellers[rows])
    for attribute, span in zip(dataset.schema.attributes, dataset.schema.spans, strict=True):
        sizes = dataset.Y[:, span] if attribute.kind.numeric else np.empty(0)
        deviation = np.nanstd(sizes, dtype=float) if np.isfinite(sizes).any() else 0
        yield _overlap(attribute, dataset.Y[rows, span], pictures[rows], labellers[rows], deviation)


def disagreements_among(dataset: Dataset, batch: Features, used: np.ndarray) -> tuple[int, str]:
    """How many `used` rows label the picture of an earlier one, and a note on how they differ.

    Pictures are known by their content, so it is the same if each table has its own folder. If no
    rows disagree, they are mere copies: the count is 0, and there is no note.
    """
    if batch.digests is None or batch.boxes is None or batch.names is None:
        return 0, ""
    keys = np.arange(len(batch)).astype(object)
    for row in used.tolist():
        keys[row] = batch.digests[row].tobytes(), batch.boxes[row]
    pictures = pd.factorize(keys)[0]
    if not (repeated := len(pictures) - 1 - int(pictures.max())):
        return 0, ""
    turns = pd.Series(pictures).groupby(pictures).cumcount().to_numpy()
    disputed = [each for each in overlaps(dataset, pictures, turns) if each.differing.any()]
    if not disputed:
        return 0, ""
    disputed.sort(key=lambda overlap: -len(overlap.disputed))
    example = batch.names[int(np.argmax(pictures == disputed[0].disputed[0]))]
    return repeated, (
        f"{(np.bincount(pictures) > 1).sum():,} pictures are labelled more than once, with "
        f"{sum(len(overlap.disputed) for overlap in disputed):,} disagreements, as on {example}: "
        f"{listing(map(_summary, disputed))}. Each label counts as a vote, and a picture's rows "
        "were held out together. 'attrilens agreement' lists those between tables."
    )


def _overlap(
    attribute: Attribute,
    Y: np.ndarray,
    pictures: np.ndarray,
    labellers: np.ndarray,
    deviation: float = 0,
) -> Overlap:
    known = ~np.isnan(Y).all(axis=1)
    opinions = Opinions(attribute.kind, pictures[known], labellers[known], Y[known])
    return Overlap(attribute, opinions, opinions.differing(deviation))


def _summary(overlap: Overlap) -> str:
    opinions = overlap.opinions
    twice = len(np.unique(opinions.cells[opinions.pairs[0]]))
    alpha = f" (alpha {opinions.alpha:.2f})" if twice >= FEWEST_FOR_ALPHA else ""
    return f"{overlap.attribute.name} {len(overlap.disputed):,} of {twice:,}{alpha}"
