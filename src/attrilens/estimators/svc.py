"""Linear SVMs for many yes/no columns as one scikit-learn classifier."""

from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from attrilens.core.simpls import project
from attrilens.core.svm import SVMSolver, balanced_costs, load_features
from attrilens.core.validation import row_weights
from attrilens.errors import InputError, listing
from attrilens.estimators.inputs import check_features, check_targets, check_weights


class MultiLabelSVC(ClassifierMixin, MultiOutputMixin, BaseEstimator):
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
        Y = self._read_labels(y, len(rows))
        C = self._check_settings(Y.shape[1])
        weight = row_weights(check_weights(sample_weight, len(Y)), len(Y))
        cost = weight[:, None]
        if self.class_weight == "balanced":
            cost = balanced_costs(Y, weight) * (weight @ ~np.isnan(Y))
        elif self.class_weight:
            labels = np.asarray(y)[:, None] if self._flat else Y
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
        return margins[:, 0] if self._flat and len(self.classes_) <= 2 else margins

    def predict(self, X: Any) -> np.ndarray:
        """Return 0 or 1 for each cell, of shape (n, m), or each row's class for a 1-d y."""
        margins = self.decision_function(X)
        if not self._flat:
            return (margins > 0).astype(self._label_type)
        if margins.ndim == 1:
            return self.classes_[np.where(margins > 0, -1, 0)]
        return self.classes_[margins.argmax(axis=1)]

    def _read_labels(self, y: Any, n_rows: int) -> np.ndarray:
        labels = y if y is None or sparse.issparse(y) else np.asarray(y)
        self._flat = labels is not None and labels.ndim == 1
        if self._flat:
            if labels.dtype.kind == "f":
                check_targets(labels, n_rows)
            check_classification_targets(labels)
            self.classes_, codes = np.unique(labels, return_inverse=True)
            columns = np.arange(len(self.classes_))
            y = codes[:, None] == (columns if len(columns) > 2 else columns[-1:])
        Y = check_targets(y, n_rows, unknown=True)
        if (bad := (Y != 0) & (Y != 1) & ~np.isnan(Y)).any():
            row, column = np.argwhere(bad)[0]
            raise InputError(
                f"Y has {Y[row, column]} in row {row}, column {column} (counted from 0). "
                "Use 1 for yes, 0 for no and NaN for unknown, or give class labels as a 1-d y."
            )
        if not self._flat:
            self.classes_ = np.arange(Y.shape[1])
            self._label_type = np.dtype(int) if Y.dtype.kind == "f" else Y.dtype
        return Y

    def _check_settings(self, n_columns: int) -> np.ndarray:
        """Refuse a setting out of range, and return C as an array."""
        if self.loss not in ("hinge", "squared_hinge"):
            raise InputError(f'loss must be "hinge" or "squared_hinge", not {self.loss!r}.')
        weights, labels = self.class_weight, list(self.classes_) if self._flat else [0, 1]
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
