"""Whether labelling's verdicts and figures hold on a-Pascal's test rows."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import attrilens
from attrilens.core.progress import silent
from benchmarks.datasets import apascal
from benchmarks.harness import figures, supplied_features

MOST_PAGES, PAGES_OF_GUESSES = 30, 10


def run() -> Iterator[dict[str, str]]:
    """Every fourth attribute, from the rarest up, is labelled until it has a verdict."""
    train, test = apascal("train")[0], apascal("test")[0]
    names = list(train.iloc[:, 6:].mean().sort_values().index[::4])
    for labeller in "honest", "keeps every guess":
        with tempfile.TemporaryDirectory() as folder:
            path, order = (
                Path(folder, "labels.csv"),
                np.random.default_rng(0).permutation(len(train)),
            )
            train.iloc[:, :6].drop(columns="class").assign(random_order=1 + order).to_csv(
                path, index=False
            )
            schema = dict.fromkeys(names, "yes/no")
            work = attrilens.label(
                path, schema=schema, features=supplied_features("train"), progress=silent
            )
            for name in names:
                _answer(work, name, train[name] == 1, labeller == "honest")
            shown = work.progress(train=labeller == "honest").set_index("attribute")
            if labeller == "honest":
                yield from _beside_the_test(shown, work.model(), test)
        noticed = (shown.verdict == "unchecked guesses").sum()
        yield {"labeller": labeller, "told of unchecked guesses": f"{noticed} of {len(names)}"}


def _answer(work, name: str, truth: pd.Series, honest: bool) -> None:
    for _ in range(MOST_PAGES if honest else PAGES_OF_GUESSES):
        page = work.ask(name)
        looks = honest or page.random
        work.answer(page, truth.iloc[page.rows] if looks else list(map(bool, page.guesses)))
        if work.progress(train=False).set_index("attribute").verdict[name] != "more":
            return


def _beside_the_test(shown: pd.DataFrame, model, test: pd.DataFrame) -> Iterator[dict[str, str]]:
    # The test rows without any attribute look unlabelled.
    labelled = test.iloc[:, 6:].any(axis=1).to_numpy()
    features = supplied_features("test")[labelled]
    evaluation = model.evaluate(test.loc[labelled, shown.index], features=features, progress=silent)
    for true in evaluation["attributes"]:
        row = shown.loc[true["attribute"]]
        yield {
            "attribute": true["attribute"],
            "share": figures(true["positives"] / true["known"]),
            "answers": str(row.answers),
            "verdict": row.verdict,
            "shown recall / precision": figures(row.recall, row.precision),
            "test recall / precision": figures(true["recall"] or 0, true["precision"] or 0),
            "test AUC": figures(true["auc"] or 0),
        }
