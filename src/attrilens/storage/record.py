"""How a model was trained, and how good it was. These names are keys of the model file."""

from typing import Any, Literal

import msgspec

from attrilens.storage.finding_record import FindingFigures


class _Keys(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    def to_dict(self) -> dict[str, Any]:
        return dict(msgspec.json.decode(msgspec.json.encode(self)))


class AttributeFigures(_Keys, frozen=True, kw_only=True):
    """One probability column on held-out rows; see `scoring.metrics.Metrics`."""

    attribute: str
    known: int
    positives: int
    auc: float | None
    ap: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    calibration_error: float | None
    note: str


class NamedFigures(_Keys, frozen=True, kw_only=True):
    """One attribute with named values on held-out rows. Only grades have the last two figures."""

    attribute: str
    known: int
    accuracy: float
    commonest: float
    mean_error: float | None = None
    kappa: float | None = None


class NumberFigures(_Keys, frozen=True, kw_only=True):
    """One number on held-out rows; see `scoring.numbers.ScoredNumber`."""

    attribute: str
    known: int
    mean_error: float
    usual_error: float
    coverage: float
    width: float


class ClassFigures(_Keys, frozen=True, kw_only=True):
    """The share of one class's `known` held-out rows that got it."""

    name: str
    known: int
    recall: float


class Figures(_Keys, frozen=True, kw_only=True):
    """Headline figures on held-out rows, with their 95% `intervals` by name."""

    rows: int
    mean_auc: float | None
    mean_ap: float | None
    macro_f1: float | None
    calibration_error: float | None
    class_accuracy: float | None
    per_class_accuracy: float | None
    attributes: list[AttributeFigures]
    named: list[NamedFigures] | None = None
    numbers: list[NumberFigures] | None = None
    classes: list[ClassFigures] | None = None
    intervals: dict[str, tuple[float, float]] | None = None


class TrainingRecord(_Keys, frozen=True, kw_only=True):
    """`Model.summary`, with its types.

    Attributes
    ----------
    per_class_attributes : whether each row took its attributes from its class's signature.
    rows, failed_rows, copies : rows trained on, rows without a readable picture, and the rows
        trained on that copy another.
    readings : each column of the table, and how it was read.
    columns : the names that the user gave for the ``image``, ``class`` and ``group`` columns.
    labels : each column's counts of yes and no, where `validation` is on a random part of them.
    class_rows : how many rows each trained class had.
    words : how many pictures the teacher of words saw.
    guessed : the columns that rest on their words alone.
    attention_gain : the share of the held-out log loss that an attention head takes away.
    finding : how well a finder finds the objects in held-out pictures.
    found_objects : the figures of those objects, described in the boxes that were found.
    """

    method: Literal["auto", "paper", "direct"]
    n_components: int
    per_class_attributes: bool
    rows: int
    failed_rows: int
    readings: list[tuple[str, str]]
    columns: dict[str, str]
    validation: Figures
    across_classes: Figures | None = None
    copies: int | None = None
    labels: list[tuple[int, int]] | None = None
    class_rows: dict[str, int] | None = None
    words: int | None = None
    guessed: list[str] | None = None
    attention_gain: float | None = None
    finding: FindingFigures | None = None
    found_objects: Figures | None = None

    def label_counts(self) -> list[tuple[int, int]]:
        """Each column's counts of yes and of no in training."""
        held_out = self.validation.attributes
        return self.labels or [(a.positives, a.known - a.positives) for a in held_out]
