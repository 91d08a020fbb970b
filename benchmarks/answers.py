"""Explanations, corrections, search and the audit, on a-Pascal's supplied features."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from matplotlib.figure import Figure

import attrilens
from attrilens.core.folds import assign_folds
from attrilens.core.metrics import class_accuracy
from benchmarks.datasets import apascal
from benchmarks.harness import figures, measure, supplied_features
from benchmarks.peers import logistic_attributes

PLOT = Path(__file__).parents[1] / "docs/pictures/corrections.svg"


def run() -> Iterator[dict[str, str]]:
    (table, Y, _, groups), (_, Y_test, y_test, _) = apascal("train"), apascal("test")
    X, X_test = supplied_features("train"), supplied_features("test")
    model = attrilens.train(table, features=X)
    # A row without any attribute has no true attributes to supply.
    labelled = Y_test.any(1)
    yield from _corrections(model, X_test[labelled], Y_test[labelled], y_test[labelled])

    found = model.collect(features=np.resize(X_test, (100_000, X.shape[1])))
    query = '(Furry or Wool) and Head and not "Furn. Leg"'
    seconds = measure(lambda: found.search(query), 3).seconds
    yield {"search": f"`{query}`, ranking all of 100,000 rows", "time": f"{1000 * seconds:.0f} ms"}
    yield from _audit(table, X, Y, groups)


def _corrections(model, X, Y, y) -> Iterator[dict[str, str]]:
    order = np.random.default_rng(0).random(Y.shape).argsort(1)
    counts, curve = (0, 5, 10, 20, 40, Y.shape[1]), []
    for count in counts:
        scores = model.contents.predictor.predict(
            X, corrections=np.where(order < count, Y, np.nan)
        ).classes
        curve.append(class_accuracy(y, model.contents.classes.at(scores.argmax(1))))
        yield {"true attributes supplied": str(count), "overall / per class": figures(*curve[-1])}
    figure = Figure((5, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(counts, 100 * np.array(curve), "o-", label=["overall", "per class"])
    axes.set(
        xlabel="True attributes supplied, at random", ylabel="Class accuracy (%)", xticks=counts
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(PLOT, metadata={"Date": None})

    whys = [model.explain(features=x) for x in X[:500]]
    share = np.median([1 - why.other / why.margin for why in whys])
    yield {"explanations": "median share of the lead through attributes", "share": figures(share)}


def _audit(table, X, Y, groups) -> Iterator[dict[str, str]]:
    flipped = np.random.default_rng(0).random(Y.shape) < 0.02
    noisy, names = np.where(flipped, 1 - Y, Y), table.columns[6:]
    table = pd.concat([table.iloc[:, :6], pd.DataFrame(noisy, columns=names)], axis=1)
    suspects = attrilens.train(table, features=X).audit(table, features=X)
    suspects = suspects[suspects["attribute"] != "class"]
    ours = flipped[suspects.index, names.get_indexer(suspects["attribute"])]

    P, folds = np.empty(Y.shape), assign_folds(groups, 3)
    for fold in range(3):
        P[folds == fold] = logistic_attributes(
            X[folds != fold], noisy[folds != fold], X[folds == fold]
        )
    quality = [
        get_label_quality_scores(y.astype(int), np.c_[1 - p, p])
        for y, p in zip(noisy.T, P.T, strict=True)
    ]
    peer = flipped.T.ravel()[np.argsort(np.ravel(quality))]
    for top in (1000, 4000, int(flipped.sum())):
        yield {
            f"audit, precision with {flipped.sum():,} labels flipped": f"first {top:,}",
            "attrilens": figures(ours[:top].sum() / top),
            "cleanlab on logistic": figures(peer[:top].mean()),
        }
