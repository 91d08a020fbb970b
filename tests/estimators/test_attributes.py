import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from attrilens import AttributeClassifier, InputError, ZeroShotClassifier
from attrilens.core.kernel import fit as auto
from attrilens.core.metrics import calibration_error, mean_known, ranking_scores
from tests.shop import FLAGS, HIDDEN, shop, signatures

METHODS = ["auto", "paper", "direct"]
NOT_REPEATS = "Repeated rows change the folds, and so the settings that validation chooses."
CANNOT_APPLY = {
    "check_sample_weight_equivalence_on_dense_data": NOT_REPEATS,
    "check_sample_weight_equivalence_on_sparse_data": NOT_REPEATS,
}


class DescribedOnTheSpot(ZeroShotClassifier):
    """The checks make up their own classes, so this describes whichever it is given."""

    def __init__(self, method="auto", max_cost=0.03):
        self.method, self.max_cost = method, max_cost

    def fit(self, X, y, sample_weight=None):
        self._names = [] if y is None else np.unique(np.asarray(y))
        return super().fit(X, y, sample_weight)

    @property
    def signatures(self):
        return pd.DataFrame(np.tri(len(self._names)), self._names)


@parametrize_with_checks(
    [*map(AttributeClassifier, METHODS), DescribedOnTheSpot()],
    expected_failed_checks=lambda estimator: CANNOT_APPLY,
)
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def arrays(**options):
    made = shop(**options)
    return made.X, made.table[FLAGS].to_numpy(float, copy=True)


def auc(Y, scores):
    return mean_known(ranking_scores(Y, scores)[0])


@pytest.mark.parametrize("method", METHODS)
def test_probabilities_are_calibrated_and_agree_with_decisions(method):
    (X, Y), (X_new, Y_new) = arrays(each=100, noise=3), arrays(each=400, noise=3, seed=1)
    model = AttributeClassifier(method).fit(X, Y)
    P = model.predict_proba(X_new)
    assert auc(Y_new, P) > 0.85
    assert calibration_error(Y_new, P, np.ones(len(P))).mean() < 0.035
    assert auc(Y, model.held_out_) == pytest.approx(auc(Y_new, P), abs=0.02)
    np.testing.assert_array_equal(model.predict(X_new), model.thresholds_ < P)


@pytest.mark.parametrize("method", METHODS)
def test_hidden_cells_are_not_read_as_no(method):
    X, Y = arrays(each=80, noise=2)
    hidden = np.where(np.random.default_rng(0).random(Y.shape) < 0.5, np.nan, Y)
    P = AttributeClassifier(method).fit(X, hidden).predict_proba(X)
    np.testing.assert_allclose(P.mean(0), Y.mean(0), atol=0.05)
    assert auc(Y, P) > 0.93


@pytest.mark.parametrize("method", METHODS)
def test_odd_columns_do_not_stop_the_others(method):
    X, Y = arrays()
    lone = np.arange(len(Y)) == 3
    Y = np.c_[Y, Y[:, 0], 0 * lone, 1 + 0 * lone, lone, np.full(len(Y), np.nan)]
    X = np.c_[X, X[:, 0], np.zeros(len(X)), np.full(len(X), 0.1)]
    P = AttributeClassifier(method, n_components=500).fit(X, Y).predict_proba(X)
    assert auc(Y[:, :7], P[:, :7]) > 0.99
    assert P[:, 7].max() < 0.01 < 0.99 < P[:, 8].min()
    assert np.isfinite(P).all()


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X * np.float32(1e-6),
        lambda X: X * np.float32(1e6),
        lambda X: X + np.float32(1e5),
        lambda X: X.astype(float) + 1e12,
        lambda X: X * 10 ** np.linspace(-6, 6, X.shape[1]),
        lambda X: X.astype(np.float16),
        lambda X: (X * 8 + 128).clip(0, 255).astype(np.uint8),
        np.asfortranarray,
        sparse.csr_array,
        pd.DataFrame,
    ],
)
def test_the_form_of_the_features_does_not_matter(change):
    (X, Y), (X_new, Y_new) = arrays(noise=2), arrays(noise=2, seed=1)
    expected = auc(Y_new, AttributeClassifier().fit(X, Y).predict_proba(X_new))
    found = auc(Y_new, AttributeClassifier().fit(change(X), Y).predict_proba(change(X_new)))
    assert found == pytest.approx(expected, abs=0.005)


def test_it_beats_logistic_regression_on_a_table_in_mixed_units():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(1600, 12))
    Y = 1.0 * (np.c_[Z[:, 0] + Z[:, 1], Z[:, 2] * Z[:, 3]] + rng.normal(0, 0.2, (1600, 2)) > 0)
    X = np.exp(Z) * 10 ** rng.uniform(-5, 5, 12)
    ours = AttributeClassifier().fit(X[:600], Y[:600]).predict_proba(X[600:])
    peer = make_pipeline(StandardScaler(), LogisticRegression(C=10))
    theirs = np.c_[*(peer.fit(X[:600], y).decision_function(X[600:]) for y in Y[:600].T)]
    assert (ranking_scores(Y[600:], ours)[0] > ranking_scores(Y[600:], theirs)[0]).all()
    assert auc(Y[600:], ours) > 0.93


@pytest.mark.parametrize("link", ["duplicates", "groups"])
def test_related_rows_do_not_vouch_for_each_other(link):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(150, 60)), 3, axis=0)
    Y, groups = np.repeat(1.0 * (rng.random((150, 8)) < 0.5), 3, axis=0), None
    if link == "groups":
        X, groups = X + rng.normal(0, 0.01, X.shape), np.repeat(np.arange(150), 3)
    assert auc(Y, AttributeClassifier().fit(X, Y, groups=groups).held_out_) < 0.56


def test_an_attribute_with_one_positive_still_ranks_its_likes_first():
    (X, Y), (X_new, Y_new) = arrays(), arrays(seed=1)
    for j, y in enumerate(Y.T):
        rows = np.r_[y.argmax(), np.flatnonzero(y == 0)[:40]]
        P = AttributeClassifier().fit(X[rows], Y[rows]).predict_proba(X_new)
        assert auc(Y_new[:, [j]], P[:, [j]]) > 0.6


def test_weights_count_and_zero_drops_a_row():
    X, Y = arrays()
    right = np.arange(len(X)) % 2 == 0
    mixed = np.where(right[:, None], Y, 1 - Y)
    dropped = AttributeClassifier().fit(X, mixed, right * 1.0).predict_proba(X)
    np.testing.assert_allclose(
        dropped, AttributeClassifier().fit(X[right], Y[right]).predict_proba(X)
    )
    assert auc(Y, AttributeClassifier().fit(X, mixed, right + 0.02).predict_proba(X)) > 0.97


def test_many_rows_take_the_approximate_path_from_a_memory_map(monkeypatch, tmp_path):
    (X, Y), (X_new, Y_new) = arrays(each=150, noise=2), arrays(noise=2, seed=1)
    Y[200:, 0] = Y[::2, 1] = Y[::3, 2] = np.nan
    exact = auc(Y_new, AttributeClassifier().fit(X, Y).predict_proba(X_new))
    monkeypatch.setattr(auto, "EXACT_ROWS", 400)
    np.save(tmp_path / "X.npy", X)
    model = AttributeClassifier().fit(np.load(tmp_path / "X.npy", mmap_mode="r"), Y)
    assert len(model._model.projection.landmarks) < 500
    assert auc(Y_new, model.predict_proba(X_new)) == pytest.approx(exact, abs=0.01)


def test_bad_input_is_named():
    X, Y = arrays()
    with pytest.raises(InputError, match="method must be"):
        AttributeClassifier("best").fit(X, Y)
    with pytest.raises(InputError, match="groups has shape"):
        AttributeClassifier().fit(X, Y, groups=[1, 2])
    X[17, 2] = np.inf
    with pytest.raises(InputError, match="row 17"):
        AttributeClassifier().fit(X, Y)


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), AttributeClassifier("paper"))
    grid = {"attributeclassifier__n_components": [1, 9]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="roc_auc").fit(*arrays())
    assert search.best_params_ == {"attributeclassifier__n_components": 9}


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_zero_shot_finds_a_described_class(method):
    table = pd.get_dummies(signatures().set_index("class"), dtype=float)[::-1]
    known, new = shop().seen(), shop(seed=1)
    model = ZeroShotClassifier(table, method).fit(known.X, known.table["class"])
    y, predicted = new.table["class"], model.predict(new.X)
    assert (predicted == y)[y == HIDDEN].mean() > 0.8
    assert (predicted == y)[y != HIDDEN].mean() > 0.85
    assert list(model.classes_[~model.seen_]) == [HIDDEN]
    assert set(model.predict(new.X, classes=["ape", HIDDEN])) == {"ape", HIDDEN}
    np.testing.assert_array_equal(model.classes_[model.predict_proba(new.X).argmax(1)], predicted)
    assert (model.adapt(new.X).predict(new.X) == y)[y == HIDDEN].mean() > 0.8


def test_zero_shot_names_a_class_without_a_signature():
    with pytest.raises(InputError, match=r"lacks these classes: ap\. Did you mean 'ape'"):
        ZeroShotClassifier(signatures().drop(columns="colour")).fit(np.eye(2), ["ap", "bat"])


@pytest.mark.parametrize(("unknown", "cv"), [(np.nan, KFold(2)), (-1, 2)])
def test_a_grid_search_scores_known_cells_by_average_precision(unknown, cv):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 12))
    Y = np.where(rng.random(X.shape) < 0.3, unknown, X + rng.normal(0, 0.5, X.shape) > 0)
    search = GridSearchCV(AttributeClassifier(), {"n_components": [4]}, cv=cv).fit(X, Y)
    P, known = search.predict_proba(X), Y >= 0
    each = [average_precision_score(Y[k, j], P[k, j]) for j, k in enumerate(known.T)]
    assert search.score(X, Y) == pytest.approx(np.mean(each))
    assert search.best_score_ > 0.75


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_the_classes_that_it_was_given_are_predicted(method):
    known, new = shop(), shop(seed=1)
    fitted = AttributeClassifier(method).fit(
        known.X, known.table[FLAGS], classes=known.table["class"]
    )
    assert (fitted.predict_class(new.X) == new.table["class"]).mean() > 0.85
    assert len(fitted.transform(new.X)) == len(new.X)
