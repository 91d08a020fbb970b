import numpy as np
import pandas as pd
import pytest

import attrilens
from attrilens.core import targets, training
from attrilens.core.blocks.rows import Rows
from attrilens.core.heads import classes
from attrilens.core.kernel import prototypes
from attrilens.core.projection import Scaler, unit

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


@pytest.mark.parametrize("dropped", [[], [*"abcd"]])
def test_prototypes_are_as_good_as_the_nearest_mean_and_honest(
    items, dropped, monkeypatch, tmp_path
):
    monkeypatch.setattr(training, "MOST_KERNEL_CLASSES", 300)
    (table, X), n = items, 3 * CLASSES
    model = attrilens.train(table[:n].drop(columns=dropped), features=X[:n], output=tmp_path / "m")
    found = attrilens.load(tmp_path / "m").predict(features=X[n:])
    right = (found["class"].to_numpy() == table.label[n:].to_numpy()).mean()
    nearest = (X[n:] @ unit(X[:n].reshape(3, CLASSES, -1).mean(0)).T).argmax(1)
    assert right > (nearest == np.arange(n) % CLASSES).mean() - 0.02
    assert found.class_probability.mean() == pytest.approx(right, abs=0.06)
    assert model.summary["validation"]["class_accuracy"] == pytest.approx(right, abs=0.08)


def test_a_rows_own_prototype_leaves_out_its_group(monkeypatch):
    monkeypatch.setattr(prototypes, "PENALTIES", (1.0,))
    X = np.random.default_rng(0).normal(size=(7, 5)).astype(np.float32)
    y, groups = np.array([0, 0, 0, 0, 1, 1, -1]), np.array([0, 0, 1, 2, 3, 3, 4])
    known = targets.Targets(np.empty((7, 0)), y, 2, np.ones(7), groups)
    scaler, held_out = Scaler(np.zeros(5), np.ones(5), np.ones(5, "f4")), np.empty((6, 2))
    found = prototypes.fit_prototypes(Rows.of(X), known, np.arange(7) != 1, scaler, held_out)

    def score(row, members, seen):
        Z = unit(X)
        return Z[row] @ np.linalg.solve(Z[seen].T @ Z[seen] + 7 / 5 * np.eye(5), Z[members].mean(0))

    gain = found(X)[6, 0] / score(6, [0, 1, 2, 3], np.arange(7))
    cases = (0, [2, 3]), (2, [0, 1, 3]), (6, [0, 1, 2, 3])
    expected = [gain * score(row, members, np.arange(7) != row) for row, members in cases]
    np.testing.assert_allclose(held_out[[0, 1, 5], 0], expected, rtol=0.01)
    assert held_out[3, 1] == 0  # Its class has no other group.
