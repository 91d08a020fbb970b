import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from attrilens.scoring.bootstrap import Bootstrap, Figure, steady_mean


def resample(bootstrap, yes, p):
    return bootstrap.attribute(np.arange(len(p)), yes.astype(float), yes, p, p > 0.5)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([1, 2, 6]))
def test_each_resample_equals_scikit_learn_on_its_weights(seed, decimals):
    rng = np.random.default_rng(seed)
    yes = np.arange(150) < 40
    p = np.clip(rng.normal(0.3 + 0.3 * yes, 0.2), 0, 1).round(decimals).astype(np.float32)
    bootstrap = Bootstrap(rng.integers(0, 60, 150))
    found = resample(bootstrap, yes, p)
    weight = {"sample_weight": bootstrap.draws[0][bootstrap.buckets]}
    assert found.auc[0] == pytest.approx(metrics.roc_auc_score(yes, p, **weight))
    assert found.ap[0] == pytest.approx(metrics.average_precision_score(yes, p, **weight))
    assert found.f1[0] == pytest.approx(metrics.f1_score(yes, p > 0.5, **weight))
    assert found.f1_of_no[0] == pytest.approx(metrics.f1_score(~yes, p <= 0.5, **weight))


def test_intervals_cover_the_true_auc():
    rng, covered = np.random.default_rng(0), 0
    yes, bootstrap = np.arange(2000) < 400, Bootstrap(np.arange(2000))
    for _ in range(100):
        p = 1 / (1 + np.exp(-rng.normal(yes.astype(float))))
        figure = bootstrap.figure(metrics.roc_auc_score(yes, p), resample(bootstrap, yes, p).auc)
        covered += figure.low <= 0.76025 <= figure.high  # The normal CDF at 1 / sqrt(2).
    assert 88 <= covered <= 99


def test_copies_within_a_group_add_no_confidence():
    right = np.repeat(np.arange(200) % 4 > 0, 25).astype(int)

    def width(groups):
        bootstrap = Bootstrap(groups)
        figure = bootstrap.figure(0.75, bootstrap.classes(np.ones(5000, int), right)[0])
        return figure.high - figure.low

    binomial = 2 * 1.96 * np.sqrt(0.75 * 0.25 / np.array([200, 5000]))
    found = [width(np.arange(5000) // 25), width(np.arange(5000))]
    assert found == pytest.approx(binomial, rel=0.2)


def test_a_faultless_score_is_not_called_certain():
    bootstrap, y = Bootstrap(np.arange(30)), np.arange(30) % 2
    assert bootstrap.figure(1, bootstrap.classes(y, y)[0]).low == pytest.approx(0.8843, abs=1e-4)


def test_too_few_groups_give_no_interval():
    bootstrap, y = Bootstrap(np.arange(30) % 3), np.arange(30) % 2
    assert bootstrap.figure(1, bootstrap.classes(y, y)[1]) == Figure(1)


def test_a_missing_figure_does_not_move_a_mean():
    assert steady_mean(np.array([[1, 1, 1], [0, np.nan, 0]])).tolist() == [0.5] * 3
