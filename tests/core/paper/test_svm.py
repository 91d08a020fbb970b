import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from attrilens.core.blocks.rows import Rows
from attrilens.core.paper import svm, svm_newton
from attrilens.core.paper.svm import SVMSolver, balanced_costs, load_features
from attrilens.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["newton", "descent"])
def route(request, monkeypatch):
    if request.param == "descent":
        monkeypatch.setattr(svm, "FEWEST_COMPILED_CELLS", 0)


def problem(n, d, seed=0, noise=1.0):
    """A common, a less common and a rare attribute."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d))
    signal = X @ random.normal(size=(d, 3)) / d**0.5 + noise * random.normal(size=(n, 3))
    return X + 2, (signal.argsort(axis=0).argsort(axis=0) < np.array([0.5, 0.2, 0.03]) * n) * 1.0


def objective(w, b, X, y, cost, power=1):
    return w @ w / 2 + cost @ np.maximum(0, 1 - (2 * y - 1) * (X @ w + b)) ** power


def assert_matches_libsvm(planes, X, Y, cost, Cs, rtol=1e-3):
    for i, C in enumerate(Cs):
        for j, y in enumerate(Y.T):
            peer = SVC(kernel="linear", C=C, tol=1e-4).fit(X, y, sample_weight=cost[:, j].copy())
            theirs = objective(peer.coef_[0], peer.intercept_[0], X, y, C * cost[:, j])
            ours = objective(planes.coef[i, j], planes.intercept[i, j], X, y, C * cost[:, j])
            assert ours <= theirs * (1 + rtol)


@pytest.mark.parametrize("shape", [(60, 5), (100, 40), (40, 300)])
@pytest.mark.parametrize("balanced", [False, True])
def test_reaches_libsvms_objective_from_small_to_large_c(route, shape, balanced):
    X, Y = problem(*shape)
    cost = balanced_costs(Y, np.ones(len(Y))) * len(Y) if balanced else np.ones_like(Y)
    Cs = [1e-5, 1e-2, 1, 30]
    assert_matches_libsvm(SVMSolver(X).solve(Y, cost, Cs), X, Y, cost, Cs)
    assert_matches_libsvm(SVMSolver(X).solve(Y, cost, Cs[-1:]), X, Y, cost, Cs[-1:])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.integers(2, 40), st.integers(1, 30), st.integers(-4, 2), st.integers(0, 1000))
def test_reaches_libsvms_objective_with_tied_rows(route, n, d, power, seed):
    X, Y = problem(n, d, seed)
    X, cost = X.round(), np.random.default_rng(seed).uniform(0.1, 2, Y.shape)
    Cs = [10.0**power]
    assert_matches_libsvm(SVMSolver(X).solve(Y, cost, Cs), X, Y, cost, Cs)


def test_float32_reaches_its_tolerance(route):
    X, Y = problem(300, 20)
    cost, Cs = balanced_costs(Y, np.ones(300)), [1, 16, 256]
    planes = SVMSolver(X, np.float32).solve(Y, cost, Cs, tol=1e-3)
    assert_matches_libsvm(planes, X, Y, cost, Cs, rtol=1.2e-3)


@pytest.mark.parametrize("shape", [(150, 6), (30, 50)])
def test_squared_hinge_equals_a_general_minimiser(route, shape):
    X, Y = problem(*shape)
    Cs = [0.01, 10]
    planes = SVMSolver(X).solve(Y[:, :1], np.ones((len(Y), 1)), Cs, squared=True)
    for i, C in enumerate(Cs):
        terms = X, Y[:, 0], np.full(len(Y), C), 2
        best = minimize(lambda p, *a: objective(p[1:], p[0], *a), np.zeros(shape[1] + 1), terms)
        assert objective(planes.coef[i, 0], planes.intercept[i, 0], *terms) <= best.fun * 1.001


@pytest.mark.parametrize("shape", [(60, 3), (30, 80)])
def test_huge_features_give_the_hard_margin(route, shape):
    X, Y = problem(*shape, noise=0)
    planes = SVMSolver(X * 1e6).solve(Y, np.ones_like(Y))
    for j, y in enumerate(Y.T):
        peer = SVC(kernel="linear", C=1e6, tol=1e-6).fit(X, y)
        margins = planes.margins(X * 1e6)[0, :, j]
        np.testing.assert_allclose(margins, peer.decision_function(X), rtol=0.02, atol=0.05)


def test_unknown_and_weightless_cells_are_left_out(route):
    X, Y = problem(120, 5)
    hidden = np.random.default_rng(1).random(120) < 0.5
    masked, cost = np.c_[Y[:, 0], Y[:, 0]], np.ones((120, 2))
    masked[hidden, 0], cost[hidden, 1] = np.nan, 0
    together = SVMSolver(X).solve(masked, cost, tol=1e-7).margins(X)
    alone = SVMSolver(X[~hidden]).solve(masked[~hidden], cost[~hidden], tol=1e-7).margins(X)
    np.testing.assert_allclose(together, alone, atol=0.01)


def test_columns_without_both_values_get_a_constant_margin(route):
    X, Y = problem(20, 3)
    Y = np.c_[np.zeros(20), np.ones(20), np.full(20, np.nan), Y[:, 0]]
    margins = SVMSolver(X).solve(Y, np.ones((20, 1))).margins(X)[0]
    assert (margins[:, :3] == [-1, 1, 0]).all()


def test_balanced_costs_split_each_column_in_half():
    Y = np.array([[1, 0], [0, 0], [0, 0], [np.nan, 0]])
    expected = [[0.5, 0.1], [0.125, 0.1], [0.375, 0.3], [0, 0]]
    np.testing.assert_allclose(balanced_costs(Y, np.array([1.0, 1, 3, 0])), expected)


def test_stopping_short_is_reported(monkeypatch):
    monkeypatch.setattr(svm_newton, "MOST_STEPS", 1)
    X, Y = problem(100, 5)
    with pytest.warns(ConvergenceWarning, match="3 of the 3 columns"):
        SVMSolver(X).solve(Y, np.ones_like(Y))


def test_too_many_features_are_refused_before_they_are_made_dense():
    with pytest.raises(InputError, match="2,000 x 1,000,000"):
        load_features(Rows.of(sparse.csr_array((2000, 10**6))))
