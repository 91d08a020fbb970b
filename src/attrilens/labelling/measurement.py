"""How good the trained model is at each attribute, from the answers that it held out."""

from dataclasses import dataclass

import numpy as np

from attrilens.core.predictor import Predictor, softmax
from attrilens.core.sure import SelectiveCalibration
from attrilens.core.targets import Targets, yes_or_no
from attrilens.core.training import Classified, held_out_classes
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.definition import Definition
from attrilens.dataset.schema import Attribute
from attrilens.labelling.accuracy import SMALLEST_SAMPLE, Accuracy, accuracy_of
from attrilens.storage.contents import ModelContents

# Accuracy says little about an answer that under this share of the pictures have.
RARE = 0.1


@dataclass(frozen=True)
class RareValue:
    """A rare answer, the count of its `examples`, and how well the model finds it in all pictures.

    The `precision` is None if the model never gives it.
    """

    name: str
    examples: int
    recall: float
    precision: float | None

    @property
    def score(self) -> float:
        return min(self.recall, self.precision or 0)


@dataclass(frozen=True)
class Measurement:
    """The model's figures for one attribute.

    Attributes
    ----------
    sample : the size of the validation sample.
    rare : its rare answers that have examples, the worst first.
    calibration : what `sure` rests on.
    error, usual_error : all that a number has: its mean error, and that of giving the median.
    """

    sample: int
    accuracy: Accuracy | None = None
    rare: tuple[RareValue, ...] = ()
    calibration: SelectiveCalibration | None = None
    error: float | None = None
    usual_error: float | None = None


@dataclass(frozen=True)
class Measured:
    """The model of a `revision` of the record. What it cannot be measured on has no entry."""

    revision: int
    attributes: dict[str, Measurement]
    classes: Measurement | None

    def of(self, definition: Definition) -> Measurement | None:
        return self.classes if definition.kind == "class" else self.attributes.get(definition.name)


@dataclass(frozen=True)
class Predicted:
    """Probabilities `P` and what was `decided` (n, m + c): the attributes, then the classes."""

    P: np.ndarray
    decided: np.ndarray

    @classmethod
    def of(
        cls, predictor: Predictor, P: np.ndarray, class_scores: np.ndarray, classes: np.ndarray
    ) -> Predicted:
        count = len(predictor.signatures)
        class_P = softmax(class_scores) if count else P[:, :0]
        decided = predictor.attributes.decide(P, classes)
        return cls(np.c_[P, class_P], np.c_[decided, classes[:, None] == np.arange(count)])

    @classmethod
    def held_out(cls, predictor: Predictor, fit: Classified) -> Predicted:
        classes = held_out_classes(fit.attributes, fit.class_scores)
        return cls.of(predictor, fit.attributes.probabilities, fit.class_scores, classes)

    @classmethod
    def of_features(cls, model: ModelContents, X: np.ndarray) -> Predicted:
        """An attribute is absent where it is not for the predicted class."""
        scores, count = model.predictor.score_trained(X), len(model.classes.trained)
        classes = scores.classes.argmax(axis=1) if count else np.full(len(X), -1)
        P = scores.probabilities * model.applicable[classes]
        return cls.of(model.predictor, P, scores.classes, classes)

    def __getitem__(self, cells: tuple[np.ndarray, slice]) -> Predicted:
        return Predicted(self.P[cells], self.decided[cells])


@dataclass(frozen=True)
class Evidence:
    """What a model is measured on.

    Attributes
    ----------
    targets, held_out : the labelled rows, and what fits without them said.
    dataset : all the rows that have pictures.
    pool_rows, pool : a random sample of those, and what the model says.
    """

    targets: Targets
    held_out: Predicted
    dataset: Dataset
    pool_rows: np.ndarray
    pool: Predicted


def measure_model(model: ModelContents, evidence: Evidence, revision: int) -> Measured:
    """The figures of each attribute and of the class. They agree with the model's `summary`."""
    schema, dataset, m = model.schema, evidence.dataset, len(model.schema.columns)
    attributes, learned = (
        {},
        model.predictor.attributes.varies & ~model.predictor.attributes.guessed,
    )
    for figures in model.record.validation.numbers or ():
        attributes[figures.attribute] = Measurement(
            figures.known, error=figures.mean_error, usual_error=figures.usual_error
        )
    for attribute, span in zip(schema.attributes, schema.spans, strict=True):
        if learned[span].any() and not attribute.kind.numeric:
            answered = ~np.isnan(dataset.Y[:, span]).any(axis=1)
            attributes[attribute.name] = _measurement(model, attribute, span, answered, evidence)
    classes, names = None, model.classes.trained
    if len(names) > 1:
        span = slice(m, m + len(names))
        attribute = Attribute("class", dataset.classes.kind, names)
        classes = _measurement(model, attribute, span, dataset.y >= 0, evidence)
    return Measured(revision, attributes, classes)


def _measurement(
    model: ModelContents,
    attribute: Attribute,
    span: slice,
    answered: np.ndarray,
    evidence: Evidence,
) -> Measurement:
    """Of the columns in `span`. Some rows of the evidence's dataset are `answered` for them."""
    targets, m = evidence.targets, len(model.schema.columns)
    if span.start < m:
        labels = yes_or_no(targets.Y[:, span])
    else:
        labels = np.where(targets.y[:, None] < 0, np.nan, np.eye(targets.n_classes)[targets.y])
    known = ~np.isnan(labels).any(axis=1)
    sampled = known if targets.validation is None else known & targets.validation[:, span.start]
    if (sample := int(sampled.sum())) < SMALLEST_SAMPLE:
        return Measurement(sample)
    accuracy = accuracy_of(
        labels[sampled] == 1,
        evidence.held_out.decided[sampled, span],
        targets.validation_weight[sampled],
        targets.groups[sampled],
    )
    weights = targets.weight[known] * answered.sum() / targets.weight[known].sum()
    unanswered = evidence.pool[~answered[evidence.pool_rows], span]
    rare = rare_values(
        attribute,
        truth=labels[known] == 1,
        decided=evidence.held_out.decided[known, span],
        weights=weights,
        unanswered=unanswered,
        unanswered_weight=(~answered).sum() / max(len(unanswered.P), 1),
    )
    calibration = model.predictor.calibration
    assert calibration is not None
    rows = np.arange(span.start, span.stop)
    if span.start == m:
        rows = np.array([2 * m])
    else:
        rows = rows[:1] if attribute.kind.exclusive else np.r_[rows, m + rows]
    return Measurement(sample, accuracy, rare, calibration.of_rows(rows))


def rare_values(
    attribute: Attribute,
    truth: np.ndarray,
    decided: np.ndarray,
    weights: np.ndarray,
    unanswered: Predicted,
    unanswered_weight: float,
) -> tuple[RareValue, ...]:
    """Estimate recall and precision over all the pictures, for each rare answer.

    A random sample holds too few of them, and the picked rows alone are the hard cases. So each
    answered row counts with its `truth` and what was `decided` for it when held out, and each of
    the `unanswered` by its calibrated probability.
    """
    has = np.vstack([truth, unanswered.P])
    called = np.vstack([decided, unanswered.decided])
    weights = np.r_[weights, np.full(len(unanswered.P), unanswered_weight)]
    names, examples = list(attribute.values) or ["yes"], truth.sum(axis=0)
    if not attribute.kind.exclusive:  # It may be the noes that are rare.
        names += [f"not {value}" for value in attribute.values] or ["no"]
        has, called = np.c_[has, 1 - has], np.c_[called, ~called]
        examples = np.r_[examples, len(truth) - examples]
    positives, calls, hits = weights @ has, weights @ called, weights @ (has * called)
    rare = [
        RareValue(
            name=names[j],
            examples=int(examples[j]),
            recall=float(hits[j] / positives[j]),
            precision=float(hits[j] / calls[j]) if calls[j] else None,
        )
        for j in np.flatnonzero((examples > 0) & (positives < RARE * weights.sum()))
    ]
    return tuple(sorted(rare, key=lambda value: (value.score, -value.examples)))
