"""Thorough training beside the default. Each that is timed starts from an empty cache."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

import attrilens
from attrilens.core.progress import silent
from benchmarks.attention import measured, published
from benchmarks.harness import data_folder, empty_cache, figures, measure
from benchmarks.small_subjects import platelets

JOBS = [
    ("wbcatt", "train_full", 100, "val", ["macro_f1"]),
    ("wbcatt", "train_full", 400, "val", ["macro_f1"]),
    ("fashion", "train", 100, "val", ["macro_f1", "class_accuracy"]),
    ("wbcatt", "train_full", None, "val", ["macro_f1"]),
    ("apascal", "train", None, "test", ["mean_auc", "mean_ap"]),
]


def run() -> Iterator[dict[str, str]]:
    for name, task in ("platelets", platelets()), ("coffee", published("coffee", 1000)):
        train = partial(attrilens.train, task.train, task.images, progress=silent)
        scores = (measured(train(thorough=thorough), task) for thorough in (False, True))
        yield dict(zip(("data", "default", "thorough"), (name, *scores), strict=True))
    for name, part, rows, test, measures in JOBS:
        table = pd.read_csv((folder := data_folder() / name) / f"{part}.csv")
        table, images = table.sample(rows, random_state=0) if rows else table, folder / "images"
        row = {"data": f"{name}, {len(table):,} rows", "measure": " / ".join(measures)}
        for title, thorough in ("default", False), ("thorough", True):
            train = partial(attrilens.train, table, images, thorough=thorough, progress=silent)
            with empty_cache():
                took = measure(train)
                scores = took.result.evaluate(folder / f"{test}.csv", images, progress=silent)
            found = figures(*(scores[key] for key in measures))
            row[title] = f"{found} in {took.seconds:.0f} s, {took.megabytes:.0f} MB"
        yield row
