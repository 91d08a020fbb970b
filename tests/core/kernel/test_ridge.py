import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from attrilens.core.blocks.rows import Rows
from attrilens.core.kernel.nystroem import fit_nystroem
from attrilens.core.kernel.ridge import fit_ridge
from attrilens.core.kernel.scaling import reduced, standard_scaler
from attrilens.core.progress import silent
from attrilens.core.projection import rbf, rbf_gram
from attrilens.core.targets import Targets


def problem(seed, n=24, hidden=0.3):
    rng = np.random.default_rng(seed)
    Z = rng.normal(0, 0.4, (n, 5)).astype(np.float32)
    Y = np.where(rng.random((n, 3)) < hidden, np.nan, Z[:, :3] > 0).astype(np.float32)
    groups = rng.integers(n // 2, size=n)
    return Z, Targets(Y, rng.integers(2, size=n), 2, rng.uniform(0.5, 2, n), groups)


def oracle(Z, t, weight, rows, at, alpha=0.3):
    mean = np.average(t[rows], weights=weight[rows])
    model = KernelRidge(alpha, kernel="rbf", gamma=1)
    return model.fit(Z[rows].astype(float), t[rows] - mean, weight[rows]).predict(Z[at])


def test_the_kernel_is_scikit_learns():
    Z = problem(0, 700)[0]
    np.testing.assert_allclose(rbf_gram(Z), rbf_kernel(Z, gamma=1), atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_left_out_scores_are_those_of_a_fit_without_the_group(seed):
    Z, targets = problem(seed)
    dual, held_out = fit_ridge(rbf_gram(Z), targets, 0.3)
    for j, t in enumerate(targets.matrix().T):
        known = ~np.isnan(t)
        expected = oracle(Z, t, targets.weight, known, slice(None))
        np.testing.assert_allclose(rbf(Z, Z) @ dual[:, j], expected, atol=1e-4)
        for group in np.unique(targets.groups):
            out = targets.groups == group
            expected = oracle(Z, t, targets.weight, known & ~out, out)
            np.testing.assert_allclose(held_out[out, j], expected, atol=1e-4)


@given(st.integers(0, 10_000))
def test_a_groups_labels_never_reach_its_own_scores(seed):
    Z, targets = problem(seed)
    before = fit_ridge(rbf_gram(Z), targets, 0.3)[1]
    own = targets.groups == targets.groups[0]
    targets.Y[own] = 1 - targets.Y[own]
    np.testing.assert_allclose(fit_ridge(rbf_gram(Z), targets, 0.3)[1][own], before[own], atol=1e-4)


def test_with_every_row_a_landmark_the_approximation_is_exact():
    X, targets = problem(0, 90, hidden=0)
    scaler, folds = standard_scaler(X), np.arange(90) % 3
    Z = scaler(X)
    dual, _ = fit_nystroem(Rows.stacked([X[:50], X[50:]]), targets, folds, scaler, Z, 0.3, silent)
    exact = [rbf(Z, Z) @ fit_ridge(rbf_gram(Z), targets, 0.3 * k)[0] for k in (0.25, 1, 4)]
    assert min(np.abs(rbf(Z, Z) @ dual - scores).max() for scores in exact) < 5e-3


def test_reduction_keeps_the_distances_of_low_rank_data():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(200, 6)) @ rng.normal(size=(6, 300))).astype(np.float32)
    scaler = standard_scaler(X)
    small = reduced(scaler, X, 20)(X)
    assert small.shape[1] <= 20
    np.testing.assert_allclose(rbf_gram(small), rbf_gram(scaler(X)), atol=2e-3)
