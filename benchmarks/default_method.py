"""The default method's training, beside a tuned logistic model for each attribute."""

from collections.abc import Iterator
from functools import partial

import attrilens
from benchmarks.datasets import apascal
from benchmarks.harness import auc_and_ap, figures, measure, supplied_features, versus
from benchmarks.peers import CS, logistic_attributes


def _ours(X, Y, y, groups, X_test):
    return attrilens.AttributeClassifier().fit(X, Y, classes=y, groups=groups).predict_proba(X_test)


def run() -> Iterator[dict[str, str]]:
    (_, Y, y, groups), Y_test = apascal("train"), apascal("test")[1]
    X, X_test = supplied_features("train"), supplied_features("test")
    for n in (len(X), 500):
        ours = measure(partial(_ours, X[:n], Y[:n], y[:n], groups[:n], X_test), 3)
        for name, Cs in (("as it comes", 10), ("five well-placed Cs", CS)):
            peer = measure(partial(logistic_attributes, X[:n], Y[:n], X_test, Cs))
            accuracy = ", ".join(figures(*auc_and_ap(Y_test, run.result)) for run in (ours, peer))
            job = f"Default method, fit and predict, {n:,} x 768, 64 attributes"
            yield versus(
                job, ours, f"`LogisticRegressionCV`, {name}", peer, f"AUC / mAP {accuracy}"
            )
