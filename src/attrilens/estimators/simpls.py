"""SIMPLS as a scikit-learn transformer and regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    MultiOutputMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from attrilens.core.paper.simpls import fit_simpls, project
from attrilens.estimators.inputs import check_features, check_targets, check_weights


class SIMPLS(
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    RegressorMixin,
    MultiOutputMixin,
    BaseEstimator,
):
    """Partial least squares by de Jong's SIMPLS: the paper's latent space (eq. 1-11).

    X may be an array, a DataFrame, a sparse matrix or a memory map of any size. Float64 and wide
    integers give a float64 model, and the other types a float32 one.

    Parameters
    ----------
    n_components : int, default=35
    whiten : bool, default=True
        Whether to decorrelate Y first (eq. 6). Predictions are in Y's own units either way.

    Attributes
    ----------
    x_weights_ : ndarray of shape (d, n_components)
        W of eq. 5. The training rows' scores are orthonormal. A column's largest entry is positive.
    n_components_ : int
        The number of components that the data supports. Further columns of `x_weights_` are zero.
    x_mean_ : ndarray of shape (d,)
    y_mean_ : ndarray of shape (m,)
    y_loadings_ : ndarray of shape (m, n_components)
    coef_ : ndarray of shape (m, d)
    intercept_ : ndarray of shape (m,)

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 8))
    >>> model = SIMPLS(n_components=3).fit(X, X[:, :2] > 0)
    >>> model.transform(X).shape, model.predict(X).shape
    ((50, 3), (50, 2))
    """

    def __init__(self, n_components: int = 35, whiten: bool = True) -> None:
        self.n_components = n_components
        self.whiten = whiten

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to features X of shape (n, d) and targets y of shape (n, m) or (n,)."""
        k = self.n_components
        rows = check_features(self, X, reset=True)
        Y = check_targets(y, len(rows))
        weight = check_weights(sample_weight, len(Y))
        fit = fit_simpls(rows, Y.reshape(len(Y), -1), k, sample_weight=weight, whiten=self.whiten)
        self.n_components_ = fit.weights.shape[1]
        self.x_weights_ = np.zeros((rows.width, k), rows.dtype)
        self.y_loadings_ = np.zeros((len(fit.y_mean), k), rows.dtype)
        self.x_weights_[:, : self.n_components_] = fit.weights
        self.y_loadings_[:, : self.n_components_] = fit.y_loadings
        self.x_mean_, self.y_mean_ = fit.x_mean, fit.y_mean
        self.coef_ = self.y_loadings_ @ self.x_weights_.T
        intercept = fit.y_mean - fit.y_loadings @ (fit.x_mean @ fit.weights)
        self.intercept_ = intercept.astype(rows.dtype)
        self._n_features_out, self._flat = k, Y.ndim == 1
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the latent scores (eq. 5), of shape (n, n_components)."""
        check_is_fitted(self)
        return project(check_features(self, X, reset=False), self.x_mean_, self.x_weights_)

    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted targets, of shape (n, m) or (n,) as in `fit`."""
        check_is_fitted(self)
        Y = project(check_features(self, X, reset=False), self.x_mean_, self.coef_.T)
        Y += self.y_mean_
        return Y[:, 0] if self._flat else Y

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
