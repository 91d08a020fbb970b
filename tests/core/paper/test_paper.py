import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

from attrilens.core.blocks.rows import Rows
from attrilens.core.metrics import class_accuracy, mean_known, ranking_scores
from attrilens.core.paper.fit import fit_class_svm, fit_direct, fit_paper, fit_paper_sizes
from attrilens.core.progress import CallbackProgress
from attrilens.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")
both_methods = pytest.mark.parametrize("fit", [fit_paper, fit_direct])


def problem(n=300, d=20, m=4, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d))
    signal = X @ random.normal(size=(d, m)) / d**0.5 + 0.3 * random.normal(size=(n, m))
    return X + 5, (signal > 0.5) * 1.0


def auc(Y, margins):
    return mean_known(ranking_scores(Y, margins)[0])


@both_methods
def test_the_classifiers_are_libsvms_at_the_chosen_c(fit):
    X, Y = problem()
    model = fit(Rows.of(X), Y, groups=np.arange(300))
    T = X - model.center if model.weights is None else (X - model.center) @ model.weights
    margins = T @ model.coef.T + model.intercept
    np.testing.assert_allclose(model.margins(Rows.of(X)), margins, atol=1e-9)
    for j, C in enumerate(model.C):
        peer = SVC(kernel="linear", C=C, class_weight="balanced").fit(T, Y[:, j])
        assert np.std(margins[:, j] - peer.decision_function(T)) < 0.06 * margins[:, j].std()


@both_methods
def test_held_out_margins_look_like_those_of_new_rows(fit):
    X, Y = problem(2400, 100)
    model = fit(Rows.of(X[:400]), Y[:400], groups=np.arange(400))
    new = model.margins(Rows.of(X[400:]))
    assert auc(Y[:400], model.held_out) == pytest.approx(auc(Y[400:], new), abs=0.04)
    assert model.held_out.std() == pytest.approx(new.std(), rel=0.2)


@both_methods
def test_nothing_leaks_into_held_out_margins(fit):
    """Random labels on wide, duplicated rows can be learned only by seeing the row or its twin."""
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 200)).repeat(2, axis=0)
    Y = random.integers(0, 2, (60, 10)).repeat(2, axis=0) * 1.0
    assert auc(Y, fit(Rows.of(X), Y, groups=np.arange(120) // 2).held_out) < 0.6
    assert auc(Y, fit(Rows.of(X), Y, groups=np.arange(120)).held_out) > 0.8


@both_methods
def test_unknown_cells_are_not_read_as_no(fit):
    X, Y = problem(600)
    hidden = np.where(np.random.default_rng(1).random(Y.shape) < 0.6, np.nan, Y)
    margins = fit(Rows.of(X), hidden, groups=np.arange(600)).margins(Rows.of(X))
    assert auc(np.where(np.isnan(hidden), Y, np.nan), margins) > 0.93


@both_methods
def test_rows_of_no_weight_have_no_say(fit):
    X, Y = problem()
    weight = np.arange(300) % 3 * 1.0
    flipped = np.where(weight[:, None] > 0, Y, 1 - Y)
    a, b = (fit(Rows.of(X), y, groups=np.arange(300), sample_weight=weight) for y in (Y, flipped))
    np.testing.assert_allclose(a.margins(Rows.of(X)), b.margins(Rows.of(X)), atol=0.05)


@both_methods
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_units_do_not_matter(fit, scale):
    X, Y = problem(100)
    plain, scaled = Rows.of(X), Rows.of((X * scale).astype(np.float32))
    a, b = (fit(rows, Y, groups=np.arange(100)).margins(rows) for rows in (plain, scaled))
    assert np.std(a - b) < 0.05 * a.std()


@both_methods
@pytest.mark.parametrize(("n", "d"), [(2, 3), (10, 1), (10, 768), (40, 6)])
def test_few_rows_and_odd_columns(fit, n, d):
    X, Y = problem(n, d, 1)
    Y = np.c_[np.zeros(n), np.ones(n), np.full(n, np.nan), np.arange(n) == 0, Y]
    model = fit(Rows.of(X), Y, groups=np.arange(n))
    margins = model.margins(Rows.of(X))
    assert np.isfinite(margins).all() and np.isfinite(model.held_out).all()
    np.testing.assert_allclose(margins[:, :3] - [-1, 1, 0], 0, atol=1e-9)
    assert model.held_out[0, 3] == -1


@both_methods
def test_constant_features_say_nothing(fit):
    X, Y = problem(30)
    model = fit(Rows.of(np.full_like(X, 0.1)), Y, groups=np.arange(30))
    np.testing.assert_allclose(model.margins(Rows.of(X)).std(axis=0), 0, atol=1e-6)


@pytest.mark.parametrize("m", [1, 1000])
def test_one_attribute_or_a_thousand(m):
    X, Y = problem(100, 6, m)
    assert auc(Y, fit_paper(Rows.of(X), Y, groups=np.arange(100)).held_out) > 0.9


@pytest.mark.parametrize("selection", ["split", "folds", "classes"])
def test_the_best_number_of_components_is_kept(selection):
    X, Y = problem()
    model = fit_paper(
        Rows.of(X), Y, groups=np.arange(300), classes=np.arange(300) % 7, selection=selection
    )
    assert model.curve[model.weights.shape[1]] == max(model.curve.values()) > model.curve[1] + 0.1


def test_a_run_over_sizes_equals_separate_fits():
    X, Y = problem()
    rows, groups = Rows.of(X), np.arange(300)
    for size, fit in zip([2, 7], fit_paper_sizes(rows, Y, [2, 7], groups=groups), strict=True):
        alone = fit_paper(rows, Y, groups=groups, n_components=size)
        np.testing.assert_allclose(fit.margins(rows), alone.margins(rows), atol=1e-3)


def test_a_lone_group_is_split_with_a_note():
    X, Y = problem(50)
    seen = []
    fit_paper(
        Rows.of(X),
        Y,
        groups=np.zeros(50, int),
        progress=CallbackProgress(lambda *step: seen.append(step)),
    )
    assert sum("one group" in stage and not total for stage, _, total in seen) == 1
    assert seen[-1][1] == seen[-1][2]


@pytest.mark.parametrize(
    ("n", "options", "message"),
    [
        (1, {}, "2 rows or more"),
        (20, {"selection": "classes"}, "two classes or more"),
        (20, {"selection": "fold"}, "not 'fold'"),
        (20, {"n_components": 0}, "from 1 up"),
    ],
)
def test_refusals(n, options, message):
    X, Y = problem(n)
    with pytest.raises(InputError, match=message):
        fit_paper(Rows.of(X), Y, groups=np.arange(n), **options)


def test_a_pascal(data):
    train, test = (pd.read_csv(data / "apascal" / f"{split}.csv") for split in ("train", "test"))
    X, X_test = (Rows.of(np.load(data / "apascal" / f"{s}_dinov2.npy")) for s in ("train", "test"))
    y, names = pd.factorize(train["class"])
    groups = pd.factorize(train["image"])[0]
    model = fit_paper(X, train.iloc[:, 6:].to_numpy(float), groups=groups, classes=y)
    margins = model.margins(X_test)
    assert auc(test.iloc[:, 6:].to_numpy(float), margins) > 0.95
    classes = fit_class_svm(model.held_out, y, groups=groups)
    predicted = (margins @ classes.coef.T + classes.intercept).argmax(axis=1)
    assert min(class_accuracy(names.get_indexer(test["class"]), predicted)) > 0.87
