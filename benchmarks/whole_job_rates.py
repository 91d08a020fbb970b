"""The search for fine-tuning's learning rates, on spare training rows."""

from collections.abc import Iterator
from functools import cache

import pandas as pd

from benchmarks.harness import data_folder, figures
from benchmarks.whole_job_peers import fine_tuned, macro_f1

# A trial is a small job, about a tenth of the arithmetic of 5 epochs on 1,500 rows at our size.
ROWS, EPOCHS, SIZE = 400, 6, 84
SPARE_ROWS = 1000
BACKBONE_RATES = 1e-5, 3e-5, 6e-5
HEAD_RATES, FIRST_HEAD_RATE = (5e-4, 8e-3), 2e-3


def run() -> Iterator[dict[str, str]]:
    """Choose the backbone's rate, and then try other rates for the head."""
    trials = [(rate, FIRST_HEAD_RATE) for rate in BACKBONE_RATES]
    yield from map(_row, trials)
    best, _ = max(trials, key=_spare_f1)
    yield from (_row((best, rate)) for rate in HEAD_RATES)


def _row(rates: tuple[float, float]) -> dict[str, str]:
    backbone, head = rates
    score = figures(_spare_f1(rates))
    return {"backbone's rate": f"{backbone:g}", "head's rate": f"{head:g}", "macro F1": score}


@cache
def _spare_f1(rates: tuple[float, float]) -> float:
    """Fine-tune on some of the training rows, and measure macro F1 on others."""
    data = data_folder() / "wbcatt"
    truth = pd.read_csv(data / "train_full.csv")
    table = truth.sample(ROWS, random_state=0)
    spare = truth.drop(table.index).sample(SPARE_ROWS, random_state=0)
    predict = fine_tuned(table, data / "images", EPOCHS, rates, SIZE)
    return macro_f1(spare, predict(spare))
