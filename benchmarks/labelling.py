"""Labelling with pages that the model picks, beside random rows and scikit-activeml."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

import attrilens
from attrilens.core.progress import silent
from attrilens.io.tables.labels import read_dataset
from benchmarks.harness import data_folder, figures, supplied_features
from benchmarks.labelling_peers import STRATEGIES, balanced_logistic_f1, picked_by

RUNS, MANY_ROWS = 3, 800


@dataclass(frozen=True)
class Job:
    """A data set whose ``train.csv`` is labelled, with a `budget` of answers for each attribute."""

    name: str
    test: str
    budget: int
    measure: str

    @cached_property
    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame, dict]:
        return unlabelled(data_folder() / self.name / "train.csv")

    def source(self, split: str) -> dict:
        if self.name == "apascal":
            return {"features": supplied_features(split), "progress": silent}
        return {"images": data_folder() / self.name / "images", "progress": silent}

    def evaluate(self, model):
        table = data_folder() / self.name / f"{self.test}.csv"
        return model.evaluate(table, **self.source(self.test))

    def features(self, split: str) -> np.ndarray:
        source = self.source(split)
        if "features" in source:
            return source["features"]
        return attrilens.embed(unlabelled(data_folder() / self.name / f"{split}.csv")[1], **source)

    def trained_on(self, known: np.ndarray) -> float:
        """The figure of our model, given a mask of the cells that are `known`."""
        truth, bare, asked = self.tables
        table = bare.join(truth[list(asked)].astype(object).where(known))
        model = attrilens.train(table, schema=asked, **self.source("train"))
        return measured(self.evaluate(model), self.measure)


JOBS = [
    Job("apascal", "test", 200, "mean_ap"),
    Job("wbcatt", "val", 400, "macro_f1"),
    Job("fashion", "val", 200, "accuracy"),
    Job("coffee", "val", 96, "macro_f1"),
]


def run() -> Iterator[dict[str, str]]:
    runs = [pd.DataFrame(labelled(job, seed) for seed in range(RUNS)) for job in JOBS]
    for job, results in zip(JOBS, runs, strict=True):
        ours = {"attrilens": figures(results.figure.mean()), "its runs": figures(*results.figure)}
        yield _title(job) | {"measure": job.measure} | ours | peers(job)
    for job, results in zip(JOBS, runs, strict=True):
        mean = results.mean()
        yield _title(job) | {
            "mean probability over the true rate": " / ".join(f"{r:.2f}" for r in results.ratio),
            "intervals that hold the test figure": figures(mean.held),
            "clicks for 100 answers": f"{100 * mean.clicks:.0f}",
            "next page, 95th percentile": f"{1000 * mean.wait:.0f} ms",
        }


def _title(job: Job) -> dict[str, str]:
    return {"data": f"{job.name}, {job.budget} answers each"}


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


def labelled(job: Job, seed: int) -> dict[str, float]:
    """One run of labelling: its `figure`, and how far what it showed holds on the test rows."""
    truth, bare, asked = job.tables
    with tempfile.TemporaryDirectory() as scratch:
        table = bare.assign(random_order=1 + np.random.default_rng(seed).permutation(len(bare)))
        table.to_csv(path := Path(scratch, "labels.csv"), index=False)
        work = attrilens.label(path, schema=asked, **job.source("train"))
        effort = answer_pages(work, truth, job.budget * len(asked))
        evaluation, shown = job.evaluate(work.model()), work.progress()
    rows = evaluation.rows
    right = [(rows.decided == rows.truth)[:, span].all(1).mean() for span in rows.schema.spans]
    # a-Pascal's test rows without any attribute look unlabelled.
    has_labels = (rows.Y == 1).any(1)
    predicted, true = (np.nansum(cells[has_labels]) for cells in (rows.P + 0 * rows.Y, rows.Y))
    return effort | {
        "figure": measured(evaluation, job.measure),
        "ratio": predicted / true,
        "held": np.mean(((shown.low <= right) & (right <= shown.high))[shown.low.notna()]),
    }


def peers(job: Job) -> dict[str, str]:
    truth, _, asked = job.tables
    X, truth = job.features("train"), truth[list(asked)]
    places = [np.random.default_rng(seed).permutation(len(truth)) for seed in range(RUNS)]

    def random_rows(count: int, runs: int) -> str:
        masks = (np.tile(place[:, None] < count, len(asked)) for place in places[:runs])
        return figures(np.mean([job.trained_on(mask) for mask in masks]))

    results = {"random rows": random_rows(job.budget, RUNS)}
    results["800 random rows"] = random_rows(MANY_ROWS, 1)
    for strategy in STRATEGIES:
        results[strategy] = figures(job.trained_on(picked_by(strategy, X, truth, job.budget)))
    logistic = "another measure"
    if job.measure == "macro_f1":
        test = job.features(job.test), pd.read_csv(data_folder() / job.name / f"{job.test}.csv")
        draws = [place < job.budget for place in places]
        logistic = figures(balanced_logistic_f1(X, truth, draws, *test))
    return results | {"random rows, balanced logistic regression": logistic}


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
