import numpy as np
import pandas as pd
import pytest

import attrilens
from attrilens.core import targets
from attrilens.core.heads import classes

CLASSES = 320


@pytest.fixture(scope="module")
def items():
    """Six rows of each class, with four attributes that its mean decides."""
    rng, y = np.random.default_rng(0), np.tile(np.arange(CLASSES), 6)
    means = rng.normal(size=(CLASSES, 32))
    table = pd.DataFrame(means[y, :4] > 0, columns=[*"abcd"]).assign(label=[f"c{c}" for c in y])
    return table, (means[y] + rng.normal(size=(len(y), 32))).astype(np.float32)


def accuracy_and_confidence(table, X):
    model = attrilens.train(table[: 3 * CLASSES], features=X[: 3 * CLASSES])
    found = model.predict(features=X[3 * CLASSES :])
    right = found["class"].to_numpy() == table.label[3 * CLASSES :].to_numpy()
    return right.mean(), found.class_probability.mean()


def test_the_short_cuts_for_many_classes_match_the_whole_softmax(items, monkeypatch):
    assert CLASSES > targets.MANY_CLASSES
    quick = accuracy_and_confidence(*items)
    for module in targets, classes:
        monkeypatch.setattr(module, "MANY_CLASSES", CLASSES)
    whole = accuracy_and_confidence(*items)
    assert whole[0] > 0.5
    assert quick == pytest.approx(whole, abs=0.03)


def test_class_means_weigh_rows_and_pass_over_unknown_cells():
    T = np.array([[1, np.nan], [0, np.nan], [1, 0.5], [0, 0]])
    found = targets.class_means(T, np.array([0, 0, 2, -1]), 3, np.array([3.0, 1, 1, 1]))
    np.testing.assert_array_equal(found, [[0.75, np.nan], [np.nan, np.nan], [1, 0.5]])
