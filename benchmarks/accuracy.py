"""The default method's accuracy on a-Pascal and wbcatt."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import attrilens
from attrilens.core.metrics import calibration_error, class_accuracy, mean_known
from benchmarks.datasets import apascal
from benchmarks.harness import auc_and_ap, data_folder, figures, supplied_features
from benchmarks.peers import logistic, logistic_attributes
from benchmarks.whole_job_peers import logistic_on_dinov2, macro_f1
from benchmarks.whole_job_picking import Cells

SLOW_PRESET = "dinov2-base"


def _row(test: str, measures: str, ours: str, peer: str = "") -> dict[str, str]:
    return {"test": test, "measure": measures, "attrilens": ours, "logistic, tuned": peer}


def _attributes(scores) -> str:
    return figures(scores["mean_auc"], scores["mean_ap"])


def _classes(scores) -> str:
    return figures(scores["class_accuracy"], scores["per_class_accuracy"])


def run() -> Iterator[dict[str, str]]:
    yield from _supplied()
    yield from _wbcatt()
    folder = data_folder() / "apascal"
    for backbone in ("dinov2-small", "classic", SLOW_PRESET):
        model = attrilens.train(folder / "train.csv", folder / "images", backbone=backbone)
        scores = model.evaluate(folder / "test.csv", folder / "images").to_dict()
        yield _row(f"a-Pascal from images, `{backbone}`", "AUC / mAP", _attributes(scores))
        yield _row("", "classes, overall / per class", _classes(scores))


def _supplied() -> Iterator[dict[str, str]]:
    (table, Y, y, _), (test, Y_test, y_test, _) = apascal("train"), apascal("test")
    X, X_test = supplied_features("train"), supplied_features("test")
    model = attrilens.train(table, features=X)
    evaluation, P = model.evaluate(test, features=X_test), logistic_attributes(X, Y, X_test)
    name = "a-Pascal, supplied DINOv2 features"
    yield _row(name, "AUC / mAP", _attributes(evaluation), figures(*auc_and_ap(Y_test, P)))
    names, codes = np.unique(y, return_inverse=True)
    peer = class_accuracy(y_test, names[logistic(X, codes, X_test, -1).argmax(1)])
    yield _row("", "classes, overall / per class", _classes(evaluation), figures(*peer))
    labelled = Y_test.any(1)
    Y_known, ones = Y_test[labelled], np.ones(labelled.sum())
    both = evaluation.rows.P[labelled], P[labelled]
    errors = (f"{100 * mean_known(calibration_error(Y_known, p, ones)):.2f}" for p in both)
    yield _row("", "calibration error, rows with an attribute", *errors)

    hidden = np.where(np.random.default_rng(0).random(Y.shape) < 0.5, np.nan, Y)
    half = pd.concat([table.iloc[:, :6], pd.DataFrame(hidden, columns=table.columns[6:])], axis=1)
    scores = attrilens.train(half, features=X).evaluate(test, features=X_test)
    peer = auc_and_ap(Y_test, logistic_attributes(X, hidden, X_test))
    yield _row("The same, half the cells hidden", "AUC / mAP", _attributes(scores), figures(*peer))


def _wbcatt() -> Iterator[dict[str, str]]:
    folder = data_folder() / "wbcatt"
    train, val = (pd.read_csv(folder / f"{split}.csv") for split in ("train", "val"))
    ours = attrilens.train(train, folder / "images").evaluate(val, folder / "images")
    peer = macro_f1(val, logistic_on_dinov2(train, folder / "images")(val))
    name = "wbcatt from images; the peer on DINOv2's last layer"
    yield _row(name, "macro F1", figures(ours["macro_f1"]), figures(peer))
    cells = Cells.embedded()
    rows = np.flatnonzero(cells.pool["img_name"].isin(train["img_name"]))
    peer = cells.logistic_f1(dict.fromkeys(cells.attributes, rows))
    name = "the same; the peer on our features"
    yield _row(name, "macro F1", figures(ours["macro_f1"]), figures(peer))
