import multiprocessing
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from attrilens.core.blocks import rows
from attrilens.core.blocks.rows import Rows
from attrilens.core.paper import scatter, simpls
from attrilens.core.paper.simpls import fit_simpls, fit_simpls_folds, project


@pytest.fixture(params=["gram", "passes", "compiled"])
def route(request, monkeypatch):
    """Send any input down each of the ways of multiplying by X'X."""
    monkeypatch.setattr(simpls, "plan", lambda X, *_: (X, request.param == "gram"))
    if request.param == "compiled":
        monkeypatch.setattr(scatter, "FEWEST_COMPILED_CELLS", 0)


def problem(n=80, d=12, m=4, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d))
    return X, (X @ random.normal(size=(d, m)) + random.normal(size=(n, m)) > 0).astype(float)


def textbook(X, Y, k):
    """De Jong's table 1, line by line."""
    X, Y = X - X.mean(axis=0), Y - Y.mean(axis=0)
    S, R, V = X.T @ Y, [], np.zeros((X.shape[1], 0))
    for _ in range(k):
        r = np.linalg.svd(S, full_matrices=False)[0][:, 0]
        r /= np.linalg.norm(X @ r)
        v = X.T @ (X @ r)
        v -= V @ (V.T @ v)
        V = np.c_[V, v / np.linalg.norm(v)]
        S = S - V @ (V.T @ S)
        R.append(r)
    return signed(np.array(R).T)


def signed(W):
    return W * np.sign(W[np.abs(W).argmax(axis=0), np.arange(W.shape[1])])


def scores(fit, X):
    return project(Rows.of(X), fit.x_mean, fit.weights)


def fitted(fit, X):
    return scores(fit, X) @ fit.y_loadings.T + fit.y_mean


def least_squares(X, Y):
    X = X - X.mean(axis=0)
    return X @ np.linalg.lstsq(X, Y, rcond=1e-9)[0] + Y.mean(axis=0)


@pytest.mark.parametrize("name", ["tall", "wide"])
@pytest.mark.parametrize("prefix", ["", "whitened_"])
def test_equals_r(data, route, name, prefix):
    with np.load(data / "simpls" / f"{name}.npz") as R:
        X, weights = R["X"], R[f"{prefix}weights"]
        fit = fit_simpls(Rows.of(X), R["Y"], weights.shape[1], whiten=bool(prefix))
        np.testing.assert_allclose(fit.weights, signed(weights), rtol=0, atol=1e-10)
        flips = np.sign(np.vecdot(fit.weights.T, weights.T))
        np.testing.assert_allclose(scores(fit, X), R[f"{prefix}scores"] * flips, rtol=0, atol=1e-10)
        if not prefix:
            np.testing.assert_allclose(fit.weights @ fit.y_loadings.T, R["coef"], atol=1e-10)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(st.integers(8, 40), st.integers(3, 50), st.integers(1, 9), st.integers(0, 1000))
def test_equals_the_textbook_on_any_shape(route, n, d, m, seed):
    random = np.random.default_rng(seed)
    X, Y = random.normal(size=(n, d)), random.normal(size=(n, m))
    fit = fit_simpls(Rows.of(X), Y, 3, whiten=False)
    np.testing.assert_allclose(fit.weights, textbook(X, Y, 3), atol=1e-8)


def test_fewer_components_are_a_prefix(route):
    X, Y = problem()
    few, many = (fit_simpls(Rows.of(X), Y, k).weights for k in (3, 9))
    np.testing.assert_allclose(few, many[:, :3], atol=1e-12)


def test_folds_equal_separate_fits(route):
    X, Y = problem(83)
    folds, weight = np.arange(83) % 4, np.linspace(0.5, 2, 83)
    Y[:, 0], X[:, 0] = folds == 2, (folds == 1) * 0.1
    left_out = [0, 1, 2, 3, None]
    fits = fit_simpls_folds(Rows.of(X), Y, 6, folds, left_out, sample_weight=weight, scores=True)
    for out, fit in zip(left_out, fits, strict=True):
        keep = folds != out
        alone = fit_simpls(Rows.of(X[keep]), Y[keep], 6, sample_weight=weight[keep])
        np.testing.assert_allclose(fit.weights, alone.weights, atol=1e-10)
        np.testing.assert_allclose(fitted(fit, X), fitted(alone, X), atol=1e-10)
        np.testing.assert_allclose(fit.scores, (X - alone.x_mean) @ alone.weights, atol=1e-10)


def test_weights_count_as_copies(route):
    X, Y = problem()
    copies = np.arange(80) % 3
    weighted = fit_simpls(Rows.of(X), Y, 5, sample_weight=copies)
    repeated = fit_simpls(Rows.of(X.repeat(copies, axis=0)), Y.repeat(copies, axis=0), 5)
    np.testing.assert_allclose(weighted.weights, repeated.weights, atol=1e-10)


@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-9), (np.float32, 2e-3)])
@pytest.mark.parametrize(("n", "d", "m", "rank"), [(200, 30, 4, 6), (9, 300, 3, 8), (60, 40, 1, 3)])
def test_components_past_the_rank_give_least_squares(route, dtype, atol, n, d, m, rank):
    free, Y = problem(n, rank, m)
    X = free @ np.random.default_rng(1).normal(size=(rank, d)) + 3
    X = np.c_[X, X[:, 0], np.zeros(n), np.full(n, 0.1)].astype(dtype)
    Y = np.c_[Y, Y[:, 0], np.zeros(n), np.ones(n)]
    folds = np.arange(n) % 3
    part, whole = fit_simpls_folds(Rows.of(X), Y, 25, folds, [0, None])
    for fit, keep in (part, folds != 0), (whole, folds >= 0):
        T = scores(fit, X[keep])
        assert T.shape[1] <= min(rank, keep.sum() - 1)
        np.testing.assert_allclose(T.T @ T, np.eye(T.shape[1]), atol=atol)
        expected = least_squares(free[keep], Y[keep])
        np.testing.assert_allclose(fitted(fit, X[keep]), expected, atol=atol)


def test_nothing_varies(route):
    X, Y = problem()
    for features, targets in (X, np.full_like(Y, 0.3)), (np.full_like(X, 0.3), Y), (X[:1], Y[:1]):
        fit = fit_simpls(Rows.of(features), targets, 3)
        assert fit.weights.shape == (12, 0)
        np.testing.assert_allclose(fitted(fit, X) - targets.mean(axis=0), 0, atol=1e-12)


@pytest.mark.parametrize("scale", [1e-25, 1e-6, 1e6, 1e25])
@pytest.mark.parametrize("whiten", [False, True])
def test_units_do_not_matter(route, scale, whiten):
    X, Y = problem()
    scaled = (X * scale).astype(np.float32)
    fit = fit_simpls(Rows.of(scaled), Y * scale, 8, whiten=whiten)
    plain = fit_simpls(Rows.of(X), Y, 8, whiten=whiten)
    np.testing.assert_allclose(scores(fit, scaled), scores(plain, X), atol=1e-4)


@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-6), (np.float32, 1e-3)])
def test_columns_in_mixed_units_are_all_used(route, dtype, atol):
    X, Y = problem(d=6)
    mixed = (X * [1e6, 1e6, 1, 1, 1e-6, 1e-6]).astype(dtype)
    fit = fit_simpls(Rows.of(mixed), Y, 6)
    np.testing.assert_allclose(fitted(fit, mixed), least_squares(X, Y), atol=atol)


def test_float32_with_a_large_mean(route):
    X, Y = problem(2000)
    X = (X + 1e5).astype(np.float32)
    single, double = fit_simpls(Rows.of(X), Y, 6), fit_simpls(Rows.of(X.astype(float)), Y, 6)
    assert scores(single, X).dtype == np.float32
    np.testing.assert_allclose(fitted(single, X), fitted(double, X.astype(float)), atol=1e-4)


@pytest.mark.parametrize("shape", [(600, 10), (600, 900)])
def test_every_kind_of_storage_gives_the_same_fit(monkeypatch, tmp_path, shape):
    monkeypatch.setattr(rows, "BLOCK_BYTES", 1)
    X, Y = problem(*shape)
    X = (X * 10 + 100).round()
    X.flags.writeable = Y.flags.writeable = False
    np.save(tmp_path / "X.npy", X)
    expected = fit_simpls(Rows.of(X), Y, 4).weights
    for stored in (
        X.astype(np.uint8),
        X.astype(np.float16),
        np.asfortranarray(X),
        sparse.csc_array(X),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        Rows.stacked([X[:7], X[7:]]),
        Rows.of(np.r_[X, -X]).select(np.arange(1200) < 600),
        Rows.of(X, mapper=lambda function, tasks: (function(task) for task in tasks)),
    ):
        np.testing.assert_allclose(fit_simpls(Rows.of(stored), Y, 4).weights, expected, atol=1e-7)


@pytest.mark.parametrize("shape", [(2**19, 64), (2**12, 2**13)])
def test_x_is_not_copied(monkeypatch, shape):
    monkeypatch.setattr("attrilens.core.blocks.threads.cores", lambda: 2)
    X = np.random.default_rng(0).random(shape, np.float32)
    Y = X[:, :2] > 0.5
    fit_simpls(Rows.of(X), Y, 2)
    tracemalloc.start()
    with threadpool_limits(2):
        fit_simpls(Rows.of(X), Y, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def large_fit(_=None):
    X = np.random.default_rng(0).random((1100, 4000), np.float32)
    return fit_simpls(Rows.of(X), X[:, :3], 3).weights


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe on Linux alone")
def test_threads_and_forked_workers_get_the_same_fit():
    expected, before = large_fit(), threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        for weights in pool.map(large_fit, range(3)):
            np.testing.assert_allclose(weights, expected, atol=1e-6)
    assert threadpool_info() == before
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_allclose(large_fit(), expected, atol=1e-6), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_small_jobs_do_not_import_numba():
    script = """
import sys, numpy as np
from attrilens.core.paper.fit import fit_paper, Rows
X = np.random.default_rng(0).random((200, 768))
fit_paper(Rows.of(X), (X[:, :8] > 0.5) * 1.0, groups=np.arange(200), n_components=5)
sys.exit("numba" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
