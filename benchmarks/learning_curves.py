"""Accuracy against the number of training rows, beside tuned logistic and ridge models."""

from collections.abc import Iterator

import numpy as np

import attrilens
from benchmarks.datasets import apascal
from benchmarks.harness import auc_and_ap, figures, supplied_features
from benchmarks.peers import logistic_attributes, ridge_attributes


def _mixed_units(n: int) -> tuple[np.ndarray, np.ndarray]:
    """30 columns in units from 1e-6 to 1e6, a third with long tails; 8 decide 6 attributes."""
    rng = np.random.default_rng(7)
    Z = rng.normal(size=(n, 30))
    signal = np.c_[Z[:, :8] @ rng.normal(size=(8, 4)), 4 * Z[:, 0] * Z[:, 1], 4 - 5 * abs(Z[:, 2])]
    Z[:, ::3] = np.exp(Z[:, ::3])
    return Z * 10 ** rng.uniform(-6, 6, 30), 1.0 * (signal + rng.normal(size=signal.shape) > 0)


def run() -> Iterator[dict[str, str]]:
    X, Y = _mixed_units(105_000)
    sets = {
        "a-Pascal, supplied features": (
            *(supplied_features("train"), apascal("train")[1]),
            *(supplied_features("test"), apascal("test")[1], (50, 200, 800, 3200)),
        ),
        "Synthetic, mixed units": (X[5000:], Y[5000:], X[:5000], Y[:5000], (50, 1000, 100_000)),
    }
    for name, (X, Y, X_test, Y_test, sizes) in sets.items():
        order = np.random.default_rng(0).permutation(len(X))
        for n in sizes:
            A, B = X[order[:n]], Y[order[:n]]
            scores = {
                "attrilens": attrilens.AttributeClassifier().fit(A, B).predict_proba(X_test),
                "paper's method": attrilens.AttributeClassifier("paper")
                .fit(A, B)
                .predict_proba(X_test),
                "logistic": logistic_attributes(A, B, X_test),
                "ridge": ridge_attributes(A, B, X_test),
            }
            # A rarer attribute cannot be cross-validated, which would count against the peers.
            judged = B.sum(0) >= 3
            row = {
                k: figures(*auc_and_ap(Y_test[:, judged], s[:, judged])) for k, s in scores.items()
            }
            yield {"AUC / mAP on": name, "rows": f"{n:,}"} | row
