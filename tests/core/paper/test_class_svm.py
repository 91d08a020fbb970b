import numpy as np
import pytest

from attrilens.core.metrics import class_accuracy
from attrilens.core.paper.class_svm import fit_class_svm

pytestmark = pytest.mark.filterwarnings("error")


def blobs(sizes, spread):
    y = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(0).normal(size=(len(y), len(sizes)))
    return np.eye(len(sizes))[y] + spread * noise, y


def predict(fit, margins):
    return (margins @ fit.coef.T + fit.intercept).argmax(axis=1)


def test_small_classes_are_not_given_up():
    margins, y = blobs([900, 60, 60], 0.6)
    fit = fit_class_svm(margins, y, groups=np.arange(len(y)))
    for predicted in predict(fit, margins), fit.held_out.argmax(axis=1):
        overall, per_class = class_accuracy(y, predicted)
        assert overall > 0.78 and per_class > 0.68


@pytest.mark.parametrize("sizes", [[12], [20, 1], [20, 0, 1, 5], [1, 1]])
def test_one_class_an_absent_class_and_a_class_of_one_row(sizes):
    margins, y = blobs(sizes, 0.02)
    margins = np.c_[margins, np.full(len(y), -1.0)]
    fit = fit_class_svm(margins, y, groups=np.arange(len(y)))
    assert fit.held_out.shape == (len(y), len(sizes))
    np.testing.assert_array_equal(predict(fit, margins), y)
    assert not fit.coef[:, -1].any()


def test_a_row_is_held_out_with_its_group():
    random = np.random.default_rng(0)
    margins, y = random.normal(size=(60, 80)).repeat(2, axis=0), np.arange(120) // 2 % 4
    fit = fit_class_svm(margins, y, groups=np.arange(120) // 2)
    assert np.mean(fit.held_out.argmax(axis=1) == y) < 0.45 < np.mean(predict(fit, margins) == y)
