"""The blood cells that each peer gets, and logistic regression on our features of them."""

import warnings
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import attrilens
from attrilens.core.progress import silent
from benchmarks.harness import data_folder, figures
from benchmarks.whole_job_peers import macro_f1

SEEDS = range(3)
BATCH, PICKING_C = 25, 0.01
CS, CLASS_WEIGHTS = (0.001, 0.01, 0.1, 1), (None, "balanced")
SPARE_ROWS, SPARE_SEED = 1000, 99
Answered = dict[str, np.ndarray]
"""For each attribute, the rows of the pool that have its answer."""


@dataclass(frozen=True)
class Cells:
    """WBCAtt's training `pool` and its validation rows, with our features, standardised."""

    pool: pd.DataFrame
    val: pd.DataFrame
    X: np.ndarray
    X_val: np.ndarray

    @classmethod
    def embedded(cls) -> Self:
        folder = data_folder() / "wbcatt"
        pool, val = pd.read_csv(folder / "train_full.csv"), pd.read_csv(folder / "val.csv")
        X, X_val = (
            attrilens.embed(table[["img_name"]], images=folder / "images", progress=silent)
            for table in (pool, val)
        )
        scaler = StandardScaler().fit(X)
        return cls(pool, val, scaler.transform(X), scaler.transform(X_val))

    @property
    def attributes(self) -> list[str]:
        return list(self.pool.columns[2:])

    def picked(self, picking: str, count: int, seed: int) -> Answered:
        """`count` rows for each attribute: the same "random" ones, or its own by "margin"."""
        order = self._shuffled(seed)
        if picking == "random":
            return dict.fromkeys(self.attributes, order[:count])
        return {name: self._margin_sampled(name, count, order) for name in self.attributes}

    def _shuffled(self, seed: int) -> np.ndarray:
        return np.random.default_rng(seed).permutation(len(self.pool))

    def _margin_sampled(self, attribute: str, count: int, order: np.ndarray) -> np.ndarray:
        """A first batch in `order`, then batches of rows whose two likeliest values are closest."""
        rows = order[:BATCH]
        while len(rows) < count:
            model = self._fitted(attribute, rows, PICKING_C)
            margin = np.zeros(len(order))
            if len(model.classes_) > 1:
                ranked = np.sort(model.predict_proba(self.X), axis=1)
                margin = ranked[:, -1] - ranked[:, -2]
            margin[rows] = np.inf
            closest = order[np.argsort(margin[order], kind="stable")[:BATCH]]
            rows = np.concatenate([rows, closest])
        return rows

    def logistic_f1(self, answered: Answered) -> float:
        """Logistic regression's macro F1 on `val`, from the `answered` rows of each attribute.

        C and the class weights are chosen on spare rows of the pool, whose labels cost the peer
        no answers. Cross-validation would mislead on rows that were picked for being hard.
        """
        shuffled = self._shuffled(SPARE_SEED)
        results = []
        for C, class_weight in product(CS, CLASS_WEIGHTS):
            on_spare, on_val = [], {}
            for name, rows in answered.items():
                model = self._fitted(name, rows, C, class_weight)
                spare = shuffled[~np.isin(shuffled, rows)][:SPARE_ROWS]
                predicted = pd.DataFrame({name: model.predict(self.X[spare])})
                on_spare.append(macro_f1(self.pool.iloc[spare], predicted))
                on_val[name] = model.predict(self.X_val)
            results.append((np.mean(on_spare), macro_f1(self.val, pd.DataFrame(on_val))))
        return max(results)[1]

    def table(self, answered: Answered) -> pd.DataFrame:
        """The pool's rows that have an answer, with their other cells blank."""
        answers = {name: self.pool[name].iloc[rows] for name, rows in answered.items()}
        return self.pool.assign(**answers).dropna(how="all", subset=self.attributes)

    def _fitted(
        self, attribute: str, rows: np.ndarray, C: float, class_weight: str | None = None
    ) -> LogisticRegression | DummyClassifier:
        y = self.pool[attribute].to_numpy(str)[rows]
        several = len(set(y)) > 1
        model = LogisticRegression(C=C, class_weight=class_weight) if several else DummyClassifier()
        with warnings.catch_warnings(action="ignore"):
            return model.fit(self.X[rows], y)


def summary(picking: str, answers: int, runs: list[float]) -> dict[str, str]:
    return {
        "picking": picking,
        "answers for each attribute": f"{answers:,}",
        "macro F1": figures(np.mean(runs)),
        "each run": figures(*runs),
    }
