import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator

from attrilens.core.blocks.rows import Rows
from attrilens.errors import InputError
from attrilens.estimators.inputs import check_features, check_targets, check_weights


class Fitter(BaseEstimator):
    def fit(self, X):
        return check_features(self, X, reset=True)


KINDS = [np.asarray, np.asfortranarray, pd.DataFrame, sparse.coo_matrix, Rows.of, np.ndarray.tolist]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_read_and_a_bad_row_is_named(kind):
    X, estimator = np.arange(12.0).reshape(4, 3), Fitter()
    np.testing.assert_array_equal(estimator.fit(kind(X)).load(), X)
    assert estimator.n_features_in_ == 3
    for bad in np.nan, -np.inf:
        X[2, 1] = bad
        with pytest.raises(InputError, match="row 2"):
            estimator.fit(kind(X))


def test_large_finite_values_and_late_bad_rows():
    X = np.full((3000, 400), 3e38, np.float32)
    assert np.shares_memory(Fitter().fit(X).blocks[0].source, X)
    X[2999, 0] = np.nan
    with pytest.raises(InputError, match="row 2999"):
        Fitter().fit(X)


def test_columns_must_be_those_of_the_fit():
    frame, estimator = pd.DataFrame({"a": [1, 2], "b": [0.5, 1.5]}), Fitter()
    estimator.fit(frame)
    with pytest.raises(InputError, match="same order"):
        check_features(estimator, frame[["b", "a"]], reset=False)
    estimator.fit(np.ones((2, 3)))
    with pytest.raises(InputError, match="X has 2 features"):
        check_features(estimator, Rows.of(np.ones((2, 2))), reset=False)


@pytest.mark.parametrize("X", [[1.0, 2.0], [["a"]], np.ones((0, 3)), Rows.of(np.ones((0, 3)))])
def test_what_is_not_a_matrix_of_numbers_is_refused(X):
    with pytest.raises(InputError):
        Fitter().fit(X)


def test_targets():
    Y = pd.DataFrame({"a": pd.array([True, None], "boolean"), "b": [0, 1]})
    np.testing.assert_array_equal(check_targets(Y, 2, unknown=True), [[1, 0], [np.nan, 1]])
    with pytest.raises(InputError, match="row 1"):
        check_targets(Y, 2)
    with pytest.raises(InputError, match="X has 3 rows but Y has 2"):
        check_targets(Y, 3)


@pytest.mark.parametrize(
    ("weight", "message"),
    [([1, -1], "row 1"), ([np.nan, 1], "row 0"), ([0, 0], "is zero"), ([1], "shape")],
)
def test_bad_weights(weight, message):
    with pytest.raises(InputError, match=message):
        check_weights(weight, 2)
