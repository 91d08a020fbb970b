"""Macro F1 of logistic regression on our own features of blood cells, picked or at random."""

from collections.abc import Iterator

from benchmarks.whole_job_picking import SEEDS, Cells, summary

JOBS = ("margin", 200), ("margin", 400), ("random", 200), ("random", 400), ("random", 1500)


def run() -> Iterator[dict[str, str]]:
    cells = Cells.embedded()
    for picking, answers in JOBS:
        runs = [cells.logistic_f1(cells.picked(picking, answers, seed)) for seed in SEEDS]
        yield summary(picking, answers, runs)
