"""The first stage of prediction, whatever the method: features to attributes."""

from dataclasses import dataclass

import numpy as np

from attrilens.core.grades import NO_RUNS, at_least, grade_probabilities, median_grades
from attrilens.core.projection import KernelProjection, LinearProjection

LARGEST_LOGIT = 30.0
"""It keeps every probability strictly between 0 and 1."""
LEAST_TAG = 0.3
"""No yes/no attribute is present at a lower probability, though a rare one's F1 may peak there."""


def probabilities_from(
    logits: np.ndarray, choices: np.ndarray, ordered: np.ndarray = NO_RUNS
) -> np.ndarray:
    """The sigmoid of `logits`, with each run of columns in `choices` (r, 2) scaled to sum to 1.

    In those runs that are `ordered`, the log-odds are of reaching each grade.
    """
    P = 1 / (1 + np.exp(-np.clip(logits, -LARGEST_LOGIT, LARGEST_LOGIT, dtype=float)))
    for start, stop in ordered:
        P[:, start:stop] = grade_probabilities(P[:, start + 1 : stop])
    for start, stop in choices:
        P[:, start:stop] /= P[:, start:stop].sum(1, keepdims=True)
    return np.asarray(P)


@dataclass(frozen=True)
class AttributeModel:
    """Features to latent scores to attributes.

    Attributes
    ----------
    coef, intercept : (k, m) and (m,); they turn latent scores into calibrated log-odds.
    choices : (r, 2) start and stop of each run of columns in which exactly one is true.
    thresholds : (m,) the probability above which a yes/no attribute is decided present.
    rates : (m,) how common each attribute was in training.
    varies : (m,) false where training saw one value only.
    least_tag : the probability under which a choice's likeliest value is not listed as a tag.
        Only models of format 2 have one.
    from_words : (m,) true for a column that rests on its words, having had no two different
        labels. It counts as varying. None in a model without words.
    attention : (m + c,) the weights of an attention probe's log-odds of the attributes and the
        classes, which are the features in `probe_columns`.
    ordered : (q, 2) those of the `choices` that are grades, if any are. The median is decided.
    boosts : (m,) what the probabilities of a choice's values are multiplied by, to be compared.
    barred, required : (c, m) what each trained class never has, and always has, if that is a rule.
    """

    projection: KernelProjection | LinearProjection
    coef: np.ndarray
    intercept: np.ndarray
    choices: np.ndarray
    thresholds: np.ndarray
    rates: np.ndarray
    varies: np.ndarray
    least_tag: float = 0.0
    from_words: np.ndarray | None = None
    attention: np.ndarray | None = None
    probe_columns: slice | None = None
    ordered: np.ndarray | None = None
    boosts: np.ndarray | None = None
    barred: np.ndarray | None = None
    required: np.ndarray | None = None

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """The probabilities (n, m) of features (n, d)."""
        return self.probabilities(self.logits(self.projection(X), X))

    @property
    def labelled(self) -> np.ndarray:
        """The columns (m,) that had any label in training. The others stay at even odds."""
        return np.asarray(self.varies | (self.rates != 0.5))

    @property
    def guessed(self) -> np.ndarray:
        """`from_words`, in any model."""
        return np.zeros(len(self.rates), bool) if self.from_words is None else self.from_words

    @property
    def grades(self) -> np.ndarray:
        """`ordered`, in any model."""
        return NO_RUNS if self.ordered is None else self.ordered

    def head_targets(self, Y: np.ndarray) -> np.ndarray:
        """Labels as the log-odds speak of them. Any columns after the attributes' stay."""
        return at_least(Y, self.grades)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return probabilities_from(logits, self.choices, self.grades)

    def logits(self, latent: np.ndarray, X: np.ndarray) -> np.ndarray:
        logits = np.asarray(latent @ self.coef + self.intercept)
        return logits if self.attention is None else logits + self.attended(X)[:, : len(self.rates)]

    def attended(self, X: np.ndarray) -> np.ndarray:
        """What the attention probe adds (n, m + c)."""
        assert self.attention is not None
        return np.asarray(X[:, self.probe_columns] * self.attention)

    def decide(self, P: np.ndarray, classes: np.ndarray | None = None) -> np.ndarray:
        """Which attributes are present, as booleans; none are in a row of NaN.

        This is the one rule for what a picture has. Nothing else may cut the probabilities.
        Given the rows' `classes` (n,), it keeps to what is `barred` and `required` in those.
        """
        decided = self.thresholds < P
        if classes is not None and self.barred is not None and self.required is not None:
            ruled = ((classes >= 0) & (classes < len(self.barred)))[:, None]
            places = classes.clip(0, len(self.barred) - 1)
            barred = self.barred[places] & ruled
            decided = (decided | (self.required[places] & ruled)) & ~barred
            P = np.where(barred, 0, P)
        for start, stop in self.choices:
            run = P[:, start:stop]
            if start in self.grades[:, 0]:
                chosen = median_grades(run)
            else:
                chosen = (run if self.boosts is None else run * self.boosts[start:stop]).argmax(1)
            decided[:, start:stop] = (chosen[:, None] == range(stop - start)) & (run > 0)
        return np.asarray(decided & self.labelled)
