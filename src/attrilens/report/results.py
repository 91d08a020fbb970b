"""What a report is made from. It holds no model, so any predictions can be reported on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from attrilens.images.depth import Levels
from attrilens.images.picture import Picture
from attrilens.io.paths import last_part
from attrilens.scoring.detection import ScoredObjects, measure_finding
from attrilens.scoring.intervals import Intervals, resample
from attrilens.scoring.metrics import Metrics, ScoredRows, measure
from attrilens.storage.finding_record import FindingFigures


@dataclass(frozen=True, eq=False)
class FindingResults:
    """What a finder found in a table's whole `pictures`, which have `names`.

    `rows` are the table's, scored on the boxes that were found in place of the labelled ones.
    """

    objects: ScoredObjects
    pictures: list[Picture]
    names: list[str]
    rows: ScoredRows

    @cached_property
    def figures(self) -> FindingFigures:
        return measure_finding(self.objects)

    @cached_property
    def metrics(self) -> Metrics:
        return measure(self.rows)

    @cached_property
    def intervals(self) -> Intervals:
        return resample(self.rows, self.metrics)

    def to_dict(self) -> dict[str, Any]:
        """JSON values, under the keys that `Model.summary` has for them."""
        figures = {"finding": msgspec.json.decode(msgspec.json.encode(self.figures))}
        if self.rows.labelled.any():
            intervals = {"intervals": self.intervals.to_dict()}
            figures["found_objects"] = self.metrics.to_dict() | intervals
        return figures


@dataclass(frozen=True, eq=False)
class Results:
    """Scored rows, with what it takes to show them.

    Attributes
    ----------
    table, source, method : the names of the labels, of what made the features, and of the method.
    problems : why each row without a prediction has none.
    carried, lines, pictures : each row's image and id columns, its line, and its picture if any.
    class_names : the name of each class number.
    signatures : the attributes of each class that the model chooses among.
    training_labels : each column's counts of yes and of no in training.
    guessed : which columns rest on their words alone.
    latent : from a mask of rows that have predictions to their latent scores.
    sure : what `scoring.selective` says, if anything.
    evidence : from a row with a picture, and some columns, to their maps of its patches.
    finding : None unless the model has a finder and the table has boxes.
    """

    rows: ScoredRows
    metrics: Metrics
    table: str
    source: str
    method: str
    notes: list[str]
    problems: dict[int, str]
    carried: pd.DataFrame
    lines: np.ndarray
    pictures: list[Picture] | None
    levels: Levels
    class_names: np.ndarray
    signatures: dict[str, np.ndarray]
    training_labels: list[tuple[int, int]]
    guessed: np.ndarray
    latent: Callable[[np.ndarray], np.ndarray]
    sure: dict[str, Any] | None
    evidence: Callable[[int, list[int]], np.ndarray] | None
    finding: FindingResults | None = None

    @cached_property
    def intervals(self) -> Intervals:
        return resample(self.rows, self.metrics)

    def row_name(self, row: int) -> str:
        if "image" in self.carried:
            return last_part(self.carried["image"].iat[row])
        return f"line {self.lines[row]}"
