"""The `score` of the estimators that take many attributes."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from attrilens.core.metrics import mean_known, ranking_scores
from attrilens.core.targets import yes_or_no
from attrilens.estimators.inputs import check_weights
from attrilens.estimators.labels import LabelShape, check_labels


class ScoredByPrecision(ClassifierMixin):
    _labels: LabelShape

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the attributes' mean average precision on known cells; for a 1-d y, accuracy."""
        margins = self.decision_function(X)
        if self._labels.flat:
            return float(super().score(X, y, sample_weight))
        Y = check_labels(y, len(margins), fractions=True)[0]
        weight = check_weights(sample_weight, len(Y))
        weight = np.ones(len(Y)) if weight is None else weight
        return mean_known(ranking_scores(yes_or_no(Y), margins, weight)[1])
