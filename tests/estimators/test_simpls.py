import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from attrilens.errors import InputError
from attrilens.estimators.simpls import SIMPLS


@parametrize_with_checks([SIMPLS()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_coefficients_equal_rs(data):
    with np.load(data / "simpls" / "tall.npz") as R:
        model = SIMPLS(20, whiten=False).fit(R["X"], R["Y"])
        np.testing.assert_allclose(model.coef_, R["coef"].T, rtol=0, atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_past_the_rank_it_is_least_squares_in_the_callers_dtype(dtype):
    random = np.random.default_rng(0)
    X, Y = (random.normal(2, size=(50, width)).astype(dtype) for width in (4, 3))
    X.flags.writeable = Y.flags.writeable = False
    model, plain = SIMPLS(10).fit(X, Y), LinearRegression().fit(X, Y)
    assert model.n_components_ == 4 and not model.transform(X)[:, 4:].any()
    for ours, theirs in [
        (model.coef_, plain.coef_),
        (model.intercept_, plain.intercept_),
        (model.predict(X), plain.predict(X)),
    ]:
        assert ours.dtype == dtype
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    assert model.x_weights_.dtype == dtype and model.x_weights_.shape == (4, 10)


@pytest.mark.parametrize("n_components", [0, 2.5, "auto"])
def test_a_bad_number_of_components_is_refused(n_components):
    with pytest.raises(InputError, match="whole number"):
        SIMPLS(n_components).fit(np.eye(3), np.eye(3))
