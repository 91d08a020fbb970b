import numpy as np
import pytest
from sklearn.datasets import load_iris, make_multilabel_classification
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from attrilens.errors import InputError
from attrilens.estimators.simpls import SIMPLS
from attrilens.estimators.svc import MultiLabelSVC


@parametrize_with_checks([MultiLabelSVC()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 3}])
def test_each_column_equals_svc(class_weight):
    X, Y = make_multilabel_classification(150, 8, n_classes=3, random_state=0)
    Y, Cs = Y.astype(float), [0.01, 0.1, 1]
    Y[::4, 1] = np.nan
    margins = MultiLabelSVC(Cs, class_weight=class_weight, tol=1e-7).fit(X, Y).decision_function(X)
    for j, known in enumerate(~np.isnan(Y.T)):
        peer = SVC(kernel="linear", C=Cs[j], class_weight=class_weight, tol=1e-6)
        peer.fit(X[known], Y[known, j])
        np.testing.assert_allclose(margins[:, j], peer.decision_function(X), atol=0.01)


def test_class_labels_are_fitted_against_the_rest():
    X, y = load_iris(return_X_y=True)
    names = np.array(["setosa", "versicolor", "virginica"])[y]
    peer = OneVsRestClassifier(SVC(kernel="linear")).fit(X, names)
    assert np.mean(MultiLabelSVC().fit(X, names).predict(X) == peer.predict(X)) > 0.98


def test_float32_with_a_large_mean():
    X, Y = make_multilabel_classification(100, 8, random_state=0)
    far = (X + 1e6).astype(np.float32)
    a, b = (MultiLabelSVC().fit(rows, Y).decision_function(rows) for rows in (X, far))
    np.testing.assert_allclose(a, b, atol=1e-3)


def test_the_papers_pipeline_in_a_grid_search():
    X, Y = make_multilabel_classification(200, 30, length=300, random_state=0)
    grid = {"simpls__n_components": [1, 6], "multilabelsvc__C": [1, 100]}
    pipeline = make_pipeline(SIMPLS(), MultiLabelSVC(class_weight="balanced"))
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=3, error_score="raise").fit(X, Y)
    assert search.best_params_["simpls__n_components"] == 6 and search.best_score_ > 0.9


@pytest.mark.parametrize(
    "setting",
    [
        {"C": 0},
        {"C": [1, 2]},
        {"loss": "log"},
        {"class_weight": "even"},
        {"class_weight": {2: 1}},
        {"tol": 0},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=f"^{next(iter(setting))} must"):
        MultiLabelSVC(**setting).fit(np.eye(3), np.eye(3))


def test_a_cell_that_is_not_yes_or_no_is_named():
    with pytest.raises(InputError, match="2 in row 1, column 0"):
        MultiLabelSVC().fit(np.eye(2), [[1, 0], [2, 1]])
