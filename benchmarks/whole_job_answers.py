"""Our own macro F1 on blood cells, from the pages that the app picks and from random rows.

The random rows are those that `whole_job_logistic` gets.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import attrilens
from attrilens.core.progress import silent
from benchmarks.harness import data_folder
from benchmarks.labelling import answer_pages, unlabelled
from benchmarks.whole_job_picking import SEEDS, Cells, summary

PICKED_ANSWERS, RANDOM_ROWS = (200, 400), (200, 400, 1500)


def run() -> Iterator[dict[str, str]]:
    cells = Cells.embedded()
    for answers in PICKED_ANSWERS:
        runs = [_macro_f1(labelled_in_the_app(answers, seed)) for seed in SEEDS]
        yield summary("the app's pages", answers, runs)
    for rows in RANDOM_ROWS:
        tables = (cells.table(cells.picked("random", rows, seed)) for seed in SEEDS)
        yield summary("random", rows, [_macro_f1(trained_on(table)) for table in tables])
    yield summary("every row", len(cells.pool), [_macro_f1(trained_on(cells.pool))])


def labelled_in_the_app(answers: int, seed: int) -> attrilens.Model:
    """The model after `answers` for each attribute, on average, on the pages that it picks."""
    data = data_folder() / "wbcatt"
    truth, bare, asked = unlabelled(data / "train_full.csv")
    order = 1 + np.random.default_rng(seed).permutation(len(bare))
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "labels.csv")
        bare.assign(random_order=order).to_csv(path, index=False)
        work = attrilens.label(path, data / "images", schema=asked, progress=silent)
        answer_pages(work, truth, answers * len(asked))
        return work.model()


def trained_on(table: pd.DataFrame) -> attrilens.Model:
    """The classes are withheld, since no peer gets them."""
    images = data_folder() / "wbcatt/images"
    return attrilens.train(table.drop(columns="label"), images, progress=silent)


def _macro_f1(model: attrilens.Model) -> float:
    folder = data_folder() / "wbcatt"
    return model.evaluate(folder / "val.csv", folder / "images", progress=silent)["macro_f1"]
