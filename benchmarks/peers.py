"""The classifiers that a user would put on the same features, each tuned by cross-validation."""

import warnings
from collections.abc import Callable

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

# Around the best value for standardised deep features. scikit-learn's own ten values run up to
# 10,000, where each fit is slow and none is better.
CS = np.logspace(-4, 0, 5)


def fit_logistic(X, y, jobs=None, Cs=CS) -> Callable[[np.ndarray], np.ndarray]:
    """``LogisticRegressionCV`` for labels y from 0 up, as a function to probabilities (n,
    values).
    """
    counts = np.bincount(y)
    rows = counts[y] >= 2  # a label with one row cannot be cross-validated
    if (counts >= 2).sum() < 2:
        return lambda X_test: np.tile(counts / len(y), (len(X_test), 1))
    folds = min(5, counts[counts >= 2].min())
    model = LogisticRegressionCV(Cs=Cs, cv=folds, scoring="neg_log_loss", n_jobs=jobs)
    with warnings.catch_warnings(action="ignore"):
        fitted = make_pipeline(StandardScaler(), model).fit(X[rows], y[rows])
    return lambda X_test: fitted.predict_proba(X_test) @ np.eye(len(counts))[fitted.classes_]


def logistic(X, y, X_test, jobs=None, Cs=CS) -> np.ndarray:
    return fit_logistic(X, y, jobs, Cs)(X_test)


def logistic_attributes(X, Y, X_test, Cs=CS) -> np.ndarray:
    """`logistic` for each column of Y on its known rows, sharing the columns among the cores."""
    tasks = (delayed(_one_attribute)(X, y, X_test, Cs) for y in Y.T)
    return np.column_stack(Parallel(n_jobs=-1)(tasks))


def _one_attribute(X, y, X_test, Cs) -> np.ndarray:
    known = ~np.isnan(y)
    return 1 - logistic(X[known], y[known].astype(int), X_test, Cs=Cs)[:, 0]


def ridge_attributes(X, Y, X_test) -> np.ndarray:
    """Ridge scores with a leave-one-out penalty for each column: the quickest tuned peer."""
    model = RidgeCV(np.logspace(0, 5, 11), alpha_per_target=True)
    return make_pipeline(StandardScaler(), model).fit(X, Y).predict(X_test)
