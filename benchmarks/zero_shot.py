"""New classes from descriptions and examples, beside the paper's rule, DAP and ESZSL."""

from collections import defaultdict
from collections.abc import Iterator
from copy import copy

import numpy as np
import pandas as pd

import attrilens
from attrilens.core.folds import assign_folds
from attrilens.core.metrics import class_accuracy
from attrilens.core.new_classes.matching import nearest_signature
from attrilens.core.new_classes.rehearsal import typed_description
from attrilens.core.progress import silent
from attrilens.core.projection import unit
from benchmarks.datasets import HELD_OUT_CLASSES, apascal, awa
from benchmarks.harness import figures, supplied_features
from benchmarks.zero_shot_peers import dap, eszsl

DRAWS = 10


def per_class(y, predicted) -> float:
    return class_accuracy(np.asarray(y), np.asarray(predicted))[1]


def harmonic(y, predicted, hidden) -> float:
    new, predicted = np.isin(y, hidden), np.asarray(predicted)
    old_right, new_right = per_class(y[~new], predicted[~new]), per_class(y[new], predicted[new])
    return 2 * old_right * new_right / (old_right + new_right)


def run() -> Iterator[dict[str, str]]:
    results = defaultdict(lambda: defaultdict(list))
    for test, method, figure in [*_apascal(), *_awa()]:
        results[test][method].append(figure)
    for test, by_method in results.items():
        ours = figures(np.mean(by_method.pop("attrilens")))
        peers = "; ".join(f"{name} {figures(np.mean(v))}" for name, v in by_method.items())
        yield {"test": test, "attrilens": ours, "peers": peers}


def _apascal():
    (table, Y, y, _), y_test = apascal("train"), apascal("test")[2]
    X, X_test = supplied_features("train"), supplied_features("test")
    S = table.groupby("class")[list(table.columns[6:])].mean()
    names, rng = S.index.to_numpy(), np.random.default_rng(0)
    for hidden in HELD_OUT_CLASSES:
        seen, new = ~np.isin(y, hidden), np.isin(y_test, hidden)
        is_hidden = np.isin(names, hidden)

        def accuracy(model, new=new, hidden=hidden):
            return per_class(
                y_test[new], model.predict(features=X_test[new], classes=hidden)["class"]
            )

        def together(model, hidden=hidden):
            return harmonic(y_test, model.predict(features=X_test)["class"], hidden)

        base = attrilens.train(table[seen], features=X[seen], progress=silent)
        model = copy(base).add_classes(S.loc[hidden], progress=silent)
        alone, among = "a-Pascal, five new classes", "a-Pascal, all 20, harmonic mean"
        yield alone, "attrilens", accuracy(model)
        yield among, "attrilens", together(model)
        paper = attrilens.train(table[seen], features=X[seen], method="paper", progress=silent)
        paper.add_classes(S.loc[hidden], progress=silent)
        yield alone, "nearest signature", accuracy(paper)
        yield among, "nearest signature", together(paper)
        for name, peer in (("DAP", dap), ("ESZSL", eszsl)):
            scores = peer(X[seen], Y[seen], np.searchsorted(names, y[seen]), S.to_numpy(), X_test)
            winners = names[is_hidden][scores[new][:, is_hidden].argmax(1)]
            yield alone, name, per_class(y_test[new], winners)
            lead = scores[:, ~is_hidden].max(1) - scores[:, is_hidden].max(1)
            penalties = np.quantile(lead, np.linspace(0.02, 0.98, 49))
            tries = (names[(scores + penalty * is_hidden).argmax(1)] for penalty in penalties)
            best = max(harmonic(y_test, predicted, hidden) for predicted in tries)
            yield among, f"{name} (penalty set on the test rows)", best

        adapted = copy(model).adapt(features=X[~seen], classes=hidden)
        yield f"{alone}, adapted to their unlabelled training rows", "attrilens", accuracy(adapted)
        yield (
            f"{among}, adapted to all training rows",
            "attrilens",
            together(copy(model).adapt(features=X)),
        )
        for count in (3, 5, 10):
            usual = S[~is_hidden].mean().to_numpy()
            known = S.loc[hidden].where(np.tile(np.ptp(Y[seen], axis=0) > 0, (len(hidden), 1)))
            rows = [typed_description(row, usual, count) for row in known.to_numpy()]
            typed = pd.DataFrame(rows, known.index, known.columns)
            model = copy(base).add_classes(typed, progress=silent)
            yield f"{alone}, {count} attributes named", "attrilens", accuracy(model)
            yield f"{among}, {count} attributes named", "attrilens", together(model)
        for count in [1, 5, 10] * DRAWS:
            shots = [X[rng.permutation(np.flatnonzero(y == c))[:count]] for c in hidden]
            model, test = copy(base), f"{alone}, description and {count} examples"
            for name, examples in zip(hidden, shots, strict=True):
                model.add_class(name, signature=S.loc[name], features=examples, progress=silent)
            yield test, "attrilens", accuracy(model)
            means, center = np.mean(shots, axis=1), X[seen].mean(0)
            for name, scores in (
                ("nearest mean", nearest_signature(X_test[new], means)),
                ("by centred cosine", (X_test[new] - center) @ unit(means - center).T),
            ):
                yield test, name, per_class(y_test[new], np.array(hidden)[scores.argmax(1)])


def _awa():
    X, y, binary, continuous = awa()
    folds = assign_folds(y, 4)
    for kind, S in (("binary", binary), ("continuous", continuous)):
        S, test = S.loc[np.unique(y)], f"AwA, ten new classes, {kind} signatures"
        names, values = S.index.to_numpy(), S.fillna(S.mean()).to_numpy(np.float32)
        for fold in range(4):
            new = folds == fold
            hidden, codes = np.unique(y[new]), np.searchsorted(names, y[~new])
            for name, method in (("attrilens", "auto"), ("nearest signature", "paper")):
                model = attrilens.ZeroShotClassifier(S, method).fit(X[~new], y[~new])
                yield test, name, per_class(y[new], model.predict(X[new], classes=hidden))
            for name, peer in (("DAP", dap), ("ESZSL", eszsl)):
                scores = pd.DataFrame(
                    peer(X[~new], values[codes], codes, values, X[new]), None, names
                )
                yield test, name, per_class(y[new], scores[hidden].idxmax(axis=1))
