"""Classes from their descriptions, as a scikit-learn classifier."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from attrilens.core.new_classes.adaptation import adapt
from attrilens.core.new_classes.cost import checked_cost, limit_cost
from attrilens.core.new_classes.matching import MAX_COST, NewClass
from attrilens.core.predictor import Predictor, softmax
from attrilens.core.targets import Targets, row_weights
from attrilens.core.training import Settings, fit_predictor
from attrilens.errors import InputError, listing, suggestion
from attrilens.estimators.inputs import check_features, check_targets, check_weights
from attrilens.estimators.labels import check_codes, check_groups, check_labels


class ZeroShotClassifier(ClassifierMixin, BaseEstimator):
    """Fit on some classes, and predict any class that has a signature.

    Parameters
    ----------
    signatures : DataFrame of shape (c, m)
        A row for each class, named by the index or a ``class`` column, with attributes from 0 to 1
        and NaN for unknown, or with any real vectors, such as word embeddings. The rows of a
        plain array are the classes 0, 1 and so on.
    method : {"auto", "paper", "direct"}, default="auto"
        The last two take the nearest thresholded signature (section 3.3).
    max_cost : float, default=0.03
        The accuracy that each unseen class may take from the seen ones, on held-out rows.

    Attributes
    ----------
    classes_ : ndarray of shape (c,)
        Every class, in the order of `signatures` and of the columns of `predict_proba`.
    seen_ : ndarray of shape (c,)
        Which of them had training rows.

    Examples
    --------
    >>> S = pd.DataFrame([[0, 0], [0, 1], [1, 0], [1, 1]], ["mule", "okapi", "horse", "zebra"])
    >>> y = np.repeat(S.index[:3], 30)
    >>> X = S.loc[y] + np.random.default_rng(0).normal(0, 0.1, (90, 2))
    >>> ZeroShotClassifier(S).fit(X, y).predict(S).tolist()
    ['mule', 'okapi', 'horse', 'zebra']
    """

    def __init__(
        self,
        signatures: Any,
        method: Literal["auto", "paper", "direct"] = "auto",
        max_cost: float = MAX_COST,
    ) -> None:
        self.signatures = signatures
        self.method = method
        self.max_cost = max_cost

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, attributes: Any = None, groups: Any = None
    ) -> Self:
        """Fit to features X (n, d) and classes y (n,).

        `attributes` (n, m) are the rows' own, if they are known; they teach more than their
        classes' signatures do. Rows with one value of `groups` (n,) stay in one fold.
        """
        settings, rows = Settings(self.method), check_features(self, X, reset=True)
        n, table = len(rows), self._table()
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        self.classes_ = np.asarray(table.index.tolist())
        S = check_targets(table.to_numpy(float, na_value=np.nan), len(table), unknown=True)
        if ((S < 0) | (S > 1)).any():
            S = (S - np.nanmin(S)) / (np.nanmax(S) - np.nanmin(S))
        S = S.astype(np.float32)
        weight = row_weights(check_weights(sample_weight, n), n)
        codes, names = check_codes(y, n, "y")
        places = self._places(names)[codes]
        self.seen_ = np.bincount(places, weight, len(S)) > 0
        if blank := list(self.classes_[~self.seen_ & np.isnan(S).all(1)]):
            raise InputError(f"These classes have neither rows nor attributes: {listing(blank)}.")

        if isinstance(attributes, pd.DataFrame) and set(table.columns) <= set(attributes.columns):
            attributes = attributes[table.columns]
        Y = S[places] if attributes is None else check_labels(attributes, n, fractions=True)[0]
        if Y.shape[1] != S.shape[1]:
            raise InputError(
                f"attributes has {Y.shape[1]} columns but signatures has {S.shape[1]}."
            )
        seen = np.where(self.seen_, np.cumsum(self.seen_) - 1, -1)[places]
        targets = Targets(Y, seen, int(self.seen_.sum()), weight, check_groups(groups, n))
        if attributes is None and targets.n_classes > 1:
            settings = replace(settings, selection="classes")
        self._predictor = fit_predictor(rows, targets, np.empty((0, 2), int), settings).predictor
        new = (NewClass(own, max_cost=checked_cost(self.max_cost)) for own in S[~self.seen_])
        self._kept = np.ones(targets.n_classes, bool)
        self._new = [limit_cost(self._predictor.matcher, item, self._kept) for item in new]
        # The predictor scores the seen classes first.
        self._order = np.argsort(~self.seen_, kind="stable")
        return self

    def adapt(self, X: Any, classes: Any = None) -> Self:
        """Tune the unseen classes that unlabelled rows X show; X is of `classes`, if given."""
        check_is_fitted(self)
        pool, candidates = check_features(self, X, reset=False), self._candidates(classes)
        if self._new:
            moved = adapt(self._predictor, self._new, pool, candidates[self._order], self._kept)
            self._new = [after or before for before, after in zip(self._new, moved, strict=True)]
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return each class's score, (n, c); with two classes, the second's lead, (n,)."""
        scores = self._scores(X, None)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: Any, classes: Any = None) -> np.ndarray:
        """Return each class's probability, (n, c), which is 0 for those not among `classes`."""
        scores = self._scores(X, classes)
        return np.where(np.isinf(scores), 0, softmax(scores))

    def predict(self, X: Any, classes: Any = None) -> np.ndarray:
        """Return each row's class, (n,), from among `classes` if they are given."""
        winners = self._scores(X, classes).argmax(1)
        return np.asarray(self.classes_[winners])

    def _scores(self, X: Any, classes: Any) -> np.ndarray:
        check_is_fitted(self)
        rows = check_features(self, X, reset=False)
        scoring = partial(
            _scores, self._predictor, self._new, self._candidates(classes)[self._order]
        )
        return rows.stack(scoring).astype(float)[:, np.argsort(self._order)]

    def _table(self) -> pd.DataFrame:
        table = pd.DataFrame(self.signatures)
        table = table.set_index("class") if "class" in table else table
        if table.index.has_duplicates:
            raise InputError(f"signatures has {table.index[table.index.duplicated()][0]!r} twice.")
        return table

    def _places(self, names: Any) -> np.ndarray:
        names = list(names)
        places = pd.Index(self.classes_).get_indexer(pd.Index(names))
        if absent := [str(name) for name, place in zip(names, places, strict=True) if place < 0]:
            hint = suggestion(absent[0], map(str, self.classes_))
            raise InputError(f"signatures lacks these classes: {listing(absent)}.{hint}")
        return places

    def _candidates(self, classes: Any) -> np.ndarray:
        if classes is None:
            return np.ones(len(self.classes_), bool)
        if not len(places := self._places([classes] if isinstance(classes, str) else classes)):
            raise InputError("The list of classes is empty. Name at least one.")
        return np.isin(np.arange(len(self.classes_)), places)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _scores(
    predictor: Predictor, new: list[NewClass], candidates: np.ndarray, X: np.ndarray
) -> np.ndarray:
    return predictor.predict(X, new, candidates).classes
