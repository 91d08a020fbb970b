"""Linear SVMs for many yes/no columns as one scikit-learn classifier."""

from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from attrilens.core.paper.simpls import project
from attrilens.core.paper.svm import SVMSolver, balanced_costs, load_features
from attrilens.core.targets import row_weights
from attrilens.errors import InputError, listing
from attrilens.estimators.inputs import check_features, check_weights
from attrilens.estimators.labels import check_labels
from attrilens.estimators.scoring import ScoredByPrecision


class MultiLabelSVC(ScoredByPrecision, MultiOutputMixin, BaseEstimator):
    """A linear SVM for each column of Y, all solved together (eq. 12).

    The objective is that of LIBSVM and ``SVC(kernel="linear")``. ``LinearSVC`` differs: it
    penalises the intercept, and squares the hinge by default.

    Parameters
    ----------
    C : float or array of shape (m,), default=1.0
    loss : {"hinge", "squared_hinge"}, default="hinge"
    class_weight : "balanced" or dict, optional
        With "balanced", a column's positives weigh as much in all as its negatives. Without it,
        the hinge gives up on rare attributes. A dict gives the weight of each label.
    tol : float, default=1e-4
        The duality gap to stop at, as a share of the objective.

    Attributes
    ----------
    coef_ : ndarray of shape (m, d)
    intercept_ : ndarray of shape (m,)
    classes_ : ndarray
        The labels of a 1-d y; the column numbers of a 2-d one.

    Examples
    --------
    >>> X, Y = [[0, 0], [0, 4], [4, 0], [4, 4]], [[0, 0], [0, 1], [1, 0], [1, np.nan]]
    >>> MultiLabelSVC().fit(X, Y).predict([[5, 5], [-1, 5]]).tolist()
    [[1, 1], [0, 1]]
    """

    def __init__(
        self,
        C: Any = 1.0,
        loss: Literal["hinge", "squared_hinge"] = "hinge",
        class_weight: Literal["balanced"] | dict[Any, float] | None = None,
        tol: float = 1e-4,
    ) -> None:
        self.C = C
        self.loss = loss
        self.class_weight = class_weight
        self.tol = tol

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to features X of shape (n, d).

        y of shape (n, m) holds 0, 1, or NaN for unknown. y of shape (n,) holds class labels, and
        each class is then fitted against the rest.
        """
        rows = check_features(self, X, reset=True)
        Y, self._labels = check_labels(y, len(rows))
        self.classes_ = self._labels.classes
        C = self._check_settings(Y.shape[1])
        weight = row_weights(check_weights(sample_weight, len(Y)), len(Y))
        cost = weight[:, None]
        if self.class_weight == "balanced":
            cost = balanced_costs(Y, weight) * (weight @ ~np.isnan(Y))
        elif self.class_weight:
            labels = np.reshape(y, (-1, 1)) if self._labels.flat else Y
            for label, factor in self.class_weight.items():
                cost = cost * np.where(labels == label, factor, 1)
        solver = SVMSolver(load_features(rows))
        planes = solver.solve(Y, cost * C, squared=self.loss != "hinge", tol=self.tol)
        self.coef_, self.intercept_ = planes.coef[0], planes.intercept[0]
        self._center = solver.center
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the margins, of shape (n, m), or (n,) for a 1-d y of two classes."""
        check_is_fitted(self)
        margins = project(check_features(self, X, reset=False), self._center, self.coef_.T)
        margins += self.intercept_ + self.coef_ @ self._center
        return self._labels.margins(margins)

    def predict(self, X: Any) -> np.ndarray:
        """Return 0 or 1 for each cell, of shape (n, m), or each row's class for a 1-d y."""
        margins = self.decision_function(X)
        return self._labels.decide(margins)

    def _check_settings(self, n_columns: int) -> np.ndarray:
        """Refuse a setting out of range, and return C as an array."""
        if self.loss not in ("hinge", "squared_hinge"):
            raise InputError(f'loss must be "hinge" or "squared_hinge", not {self.loss!r}.')
        weights, labels = self.class_weight, list(self.classes_) if self._labels.flat else [0, 1]
        if isinstance(weights, dict):
            usable = all(key in labels and 0 <= value < np.inf for key, value in weights.items())
        else:
            usable = weights in (None, "balanced")
        if not usable:
            raise InputError(
                'class_weight must be None, "balanced", or a dict from the labels '
                f"{listing(labels)} to weights from 0 up, not {weights!r}."
            )
        if not (isinstance(self.tol, Real) and 0 < float(self.tol) < 1):
            raise InputError(f"tol must be between 0 and 1, not {self.tol!r}.")
        C = np.asarray(self.C)
        fits = C.dtype.kind in "iuf" and C.shape in ((), (n_columns,))
        if not (fits and np.isfinite(C).all() and (C > 0).all()):
            raise InputError(
                f"C must be a positive number, or one for each of the {n_columns} columns, "
                f"not {self.C!r}."
            )
        return C

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_label = True
        return tags
