"""Table 1: classes from attributes, from the features, and with discriminative attributes."""

import numpy as np

from attrilens.core.folds import assign_folds
from attrilens.core.metrics import class_accuracy, mean_known, ranking_scores
from attrilens.core.paper.class_svm import STRENGTHS, fit_class_svm
from attrilens.core.paper.selection import FINE, N_FOLDS, ROUGH
from attrilens.core.paper.svm import SVMSolver, balanced_costs
from benchmarks.reproduce.attributes import Method
from benchmarks.reproduce.objects import Task

# C times the number of rows, for features of total variance 1.
FEATURE_CS = 4.0 ** np.arange(5, 9)
MARGIN_CS = 4.0 ** np.arange(3, 7)
SPLIT_CS = 4.0 ** np.arange(4, 8)
PILOT_SPLITS = 40


def class_table(task: Task, ours: Method, direct: Method, n_splits: int) -> dict[str, list[float]]:
    """Overall and per-class accuracy of each column. All choices are made on the training rows."""
    train, test = task.train, task.test
    folds = assign_folds(train.groups, N_FOLDS, train.codes)
    predicted = {}
    for name, method in ("ours", ours), ("semantic", direct):
        svm = fit_class_svm(method.fit.held_out, train.codes, groups=train.groups)
        predicted[name] = (method.margins @ svm.coef.T + svm.intercept).argmax(axis=1)

    features = WideSVM(train.X, test.X, folds)
    predicted["features"], predicted["unweighted"] = features.classes(train.codes, FEATURE_CS)
    extra_train, extra_test = features.discriminative(random_splits(train.codes, n_splits))
    both = np.hstack([direct.fit.held_out, extra_train])
    scale = both.std(axis=0) + 1e-6
    margins = WideSVM(both / scale, np.hstack([direct.margins, extra_test]) / scale, folds)
    predicted["discriminative"], _ = margins.classes(train.codes, MARGIN_CS)
    return {
        name: [100 * value for value in class_accuracy(test.y, train.classes[codes])]
        for name, codes in predicted.items()
    }


def random_splits(y: np.ndarray, count: int) -> np.ndarray:
    """Columns that set one to five classes against one to five others; the rest are NaN."""
    rng, n_classes = np.random.default_rng(0), y.max() + 1
    sides = np.full((n_classes, count), np.nan, np.float32)
    for column in sides.T:
        yes, no = rng.integers(1, min(5, n_classes // 2), size=2, endpoint=True)
        order = rng.permutation(n_classes)
        column[order[:yes]], column[order[yes : yes + no]] = 1, 0
    return sides[y]


class WideSVM:
    """Linear SVMs on many columns, which keep their relative scale.

    The library's class SVM standardises each column and has a range of C to suit a few dozen.
    """

    def __init__(self, train: np.ndarray, test: np.ndarray, folds: np.ndarray) -> None:
        spread = train.var(axis=0).sum() ** 0.5
        self.train, self.test, self.folds = train / spread, test / spread, folds
        self.solver = SVMSolver(self.train, np.float32)

    def _held_out(self, Y: np.ndarray, costs, Cs: np.ndarray, squared: bool) -> np.ndarray:
        """Each row's margins (n_Cs, n, m) from the other folds, which `costs(mask)` weighs."""
        margins = np.empty((len(Cs), *Y.shape), np.float32)
        for fold in np.unique(self.folds):
            rows = self.folds == fold
            planes = self.solver.solve(Y, costs(~rows), Cs, squared=squared, tol=ROUGH)
            margins[:, rows] = planes.margins(self.train[rows])
        return margins

    def discriminative(self, splits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The held-out training margins and the test margins of an SVM for each split."""

        def costs_of(Y: np.ndarray):
            return lambda mask: balanced_costs(Y, mask.astype(np.float32))

        pilot = splits[:, :PILOT_SPLITS]
        trials = self._held_out(pilot, costs_of(pilot), SPLIT_CS, squared=False)
        C = SPLIT_CS[[np.argmax([mean_known(ranking_scores(pilot, t)[0]) for t in trials])]]
        planes = self.solver.solve(splits, costs_of(splits)(self.folds >= 0), C, tol=ROUGH)
        held_out = self._held_out(splits, costs_of(splits), C, squared=False)
        return held_out[0], planes.margins(self.test)[0]

    def classes(self, y: np.ndarray, Cs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Test predictions, tuned as in `fit_class_svm`, and the same without class weights."""
        Y = np.eye(y.max() + 1, dtype=np.float32)[y]

        def costs_of(strength: float):
            weight = np.bincount(y)[y, None] ** -strength
            return lambda mask: weight * mask[:, None] / weight[mask].sum()

        merit = np.empty((len(STRENGTHS), len(Cs)))
        for row, strength in zip(merit, STRENGTHS, strict=True):
            trials = self._held_out(Y, costs_of(strength), Cs, squared=True)
            row[:] = [sum(class_accuracy(y, trial.argmax(axis=1))) for trial in trials]

        def predict(at: int) -> np.ndarray:
            cost, C = costs_of(STRENGTHS[at])(self.folds >= 0), Cs[[merit[at].argmax()]]
            planes = self.solver.solve(Y, cost, C, squared=True, tol=FINE)
            return planes.margins(self.test)[0].argmax(axis=1)

        return predict(merit.max(axis=1).argmax()), predict(STRENGTHS.index(0))
