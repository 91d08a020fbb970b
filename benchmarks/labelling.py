"""Labelling with pages that the model picks, beside random rows and scikit-activeml."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import attrilens
from attrilens.core.progress import silent
from attrilens.io.tables.labels import read_dataset
from benchmarks.harness import data_folder, figures
from benchmarks.labelling_peers import STRATEGIES, picked_by

# The data set, its two tables, the answers for each attribute, and the measure.
JOBS = [
    ("apascal", "train", "test", 200, "mean_ap"),
    ("wbcatt", "train_full", "val", 400, "macro_f1"),
    ("fashion", "train", "val", 200, "accuracy"),
]
RUNS = 3


def run() -> Iterator[dict[str, str]]:
    found = [_job(*job) for job in JOBS]
    yield from (row for rows in zip(*found, strict=True) for row in rows)


def unlabelled(path: Path) -> tuple[pd.DataFrame, pd.DataFrame, dict]:
    """A table, the same without its labels, and a schema of its attributes."""
    truth = pd.read_csv(path, keep_default_na=False)
    schema = read_dataset(path, need_images=False).schema
    asked = {a.name: list(a.values) or "yes/no" for a in schema.attributes}
    return truth, truth.drop(columns=[*asked, "class", "label"], errors="ignore"), asked


def measured(evaluation, measure: str) -> float:
    """One of the headline figures, or the mean ``accuracy`` of the attributes with named values."""
    if measure == "accuracy":
        return np.mean([own["accuracy"] for own in evaluation["named"]])
    return evaluation[measure]


def _job(name, pool, test, budget, measure) -> list[dict[str, str]]:
    folder = data_folder() / name
    (truth, bare, asked), images = unlabelled(folder / f"{pool}.csv"), folder / "images"
    results = defaultdict(list)

    def score(model):
        return model.evaluate(folder / f"{test}.csv", images, progress=silent)

    for seed in range(RUNS):
        with tempfile.TemporaryDirectory() as scratch:
            table = bare.assign(random_order=1 + np.random.default_rng(seed).permutation(len(bare)))
            table.to_csv(path := Path(scratch, "labels.csv"), index=False)
            work = attrilens.label(path, images, schema=asked, progress=silent)
            for key, value in answer_pages(work, truth, budget * len(asked)).items():
                results[key].append(value)
            evaluation, shown = score(work.model()), work.progress()
        rows = evaluation.rows
        right = [(rows.decided == rows.truth)[:, span].all(1).mean() for span in rows.schema.spans]
        # a-Pascal's test rows without any attribute look unlabelled.
        labelled = (rows.Y == 1).any(1)
        said, true = (np.nansum(own[labelled], 0) for own in (rows.P + 0 * rows.Y, rows.Y))
        ratios = said[true > 0] / true[true > 0]
        results["figure"].append(measured(evaluation, measure))
        results["ratio"].append(said.sum() / true.sum())
        results["each"].append(np.median(np.abs(ratios - 1)))
        results["held"].append(np.mean((shown.low <= right) & (right <= shown.high)))

    def trained_on(known):
        table = bare.join(truth[list(asked)].astype(object).where(known))
        model = attrilens.train(table, images, schema=asked, progress=silent)
        return measured(score(model), measure)

    def random_rows(count):
        draws = (
            np.random.default_rng(seed).permutation(len(truth)) < count for seed in range(RUNS)
        )
        return figures(np.mean([trained_on(np.tile(d[:, None], len(asked))) for d in draws]))

    title = {"data": f"{name}, {budget} answers each"}
    accuracy = title | {"measure": measure, "attrilens": figures(np.mean(results["figure"]))}
    accuracy["its runs"] = figures(*results["figure"])
    accuracy |= {"random rows": random_rows(budget), "800 random rows": random_rows(800)}
    X = attrilens.embed(bare, images=images, progress=silent)
    for strategy in STRATEGIES:
        accuracy[strategy] = figures(trained_on(picked_by(strategy, X, truth[list(asked)], budget)))
    mean = {key: np.mean(values) for key, values in results.items()}
    honesty = title | {
        "mean probability over the true rate": " / ".join(f"{r:.2f}" for r in results["ratio"]),
        "median attribute's gap": figures(mean["each"]),
        "intervals that hold the test figure": figures(mean["held"]),
        "clicks for 100 answers": f"{100 * mean['clicks']:.0f}",
        "next page, 95th percentile": f"{1000 * mean['wait']:.0f} ms",
    }
    return [accuracy, honesty]


def answer_pages(work, truth: pd.DataFrame, budget: int) -> dict[str, float]:
    """Answer pages from the true table, the random ones too, until `budget` answers are given."""
    given, clicks, waits, page = 0, 0, [], work.ask()
    while page and given + len(page.rows) <= budget:
        values = truth[page.attribute].iloc[page.rows].tolist()
        if page.kind == "flag":
            values = [value in (1, "yes") for value in values]
        # A yes/no picture with no guess starts as a no.
        shown = [bool(guess) if page.kind == "flag" else guess for guess in page.guesses]
        clicks += sum(a != b for a, b in zip(shown, values, strict=True))
        given, began = given + len(values), time.perf_counter()
        work.answer(page, values)
        page = work.ask()
        waits.append(time.perf_counter() - began)
    return {"clicks": clicks / given, "wait": np.quantile(waits, 0.95)}
