import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from attrilens.core.folds import assign_folds, merge_groups
from attrilens.core.heads.attributes import choose_thresholds
from attrilens.core.heads.logistic import fit_logistic
from attrilens.core.metrics import calibration_error, ranking_scores


def test_heads_equal_scikit_learns_and_their_held_out_margins_a_refit():
    rng = np.random.default_rng(0)
    shared, own = rng.normal(size=(900, 4)), rng.normal(size=(900, 3))
    Y = 1.0 * (rng.random(own.shape) < expit(own + shared[:, :3]))
    weight, folds, zeros = rng.uniform(0, 2, Y.shape), np.arange(900) % 5, np.zeros((3, 5))
    fit = fit_logistic(shared, own, Y, weight, folds, np.full(5, 2.0), zeros, zeros)
    for j in range(3):
        A, peer = np.c_[shared, own[:, j]], LogisticRegression(C=0.5, fit_intercept=False, tol=1e-9)
        np.testing.assert_allclose(
            fit.coef[j], peer.fit(A, Y[:, j], weight[:, j]).coef_[0], atol=5e-3
        )
        peer.fit(A[folds > 0], Y[folds > 0, j], weight[folds > 0, j])
        expected = peer.decision_function(A[folds == 0])
        np.testing.assert_allclose(fit.held_out[folds == 0, j], expected, atol=0.05)


@given(st.integers(0, 10_000))
def test_ranking_scores_equal_scikit_learns_with_ties_weights_and_unknowns(seed):
    rng = np.random.default_rng(seed)
    y = np.r_[0, 1, rng.choice([0, 1, np.nan], 40)]
    score, weight, known = rng.integers(6, size=42) / 5, rng.uniform(0.1, 2, 42), ~np.isnan(y)
    expected = [
        [peer(y[known], score[known], sample_weight=weight[known])]
        for peer in (roc_auc_score, average_precision_score)
    ]
    np.testing.assert_allclose(ranking_scores(y[:, None], score[:, None], weight), expected)


def test_calibration_error_by_hand():
    Y, P = np.array([[0, 1, 1, 1, np.nan]]).T, np.array([[0.25, 0.25, 1, 1, 0.9]]).T
    np.testing.assert_allclose(calibration_error(Y, P, np.ones(5)), [0.125])


def test_a_rare_attribute_is_reported_and_a_hopeless_one_is_not():
    rng = np.random.default_rng(0)
    P = np.c_[np.where(rng.random(20_000) < 0.03, 0.35, 0.001), np.full(20_000, 0.3)]
    rare, hopeless = choose_thresholds(P, 1.0 * (rng.random(P.shape) < P), np.ones(len(P)))
    assert 0.1 < rare < 0.35
    assert hopeless > 0.3


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 40)), min_size=1, max_size=30))
def test_linked_rows_share_a_fold(pairs):
    first, second = np.array(pairs).T
    folds = assign_folds(merge_groups(first, second), 3)
    for grouping in (first, second):
        assert all(len(set(folds[grouping == value])) == 1 for value in grouping)
