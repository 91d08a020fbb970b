"""From a bare folder of blood cells to a model: the machine's time.

The accuracy of each way is in `whole_job_answers`, `whole_job_logistic` and
`whole_job_fine_tuning`.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from benchmarks.harness import data_folder, empty_cache
from benchmarks.whole_job_answers import labelled_in_the_app, trained_on
from benchmarks.whole_job_fine_tuning import EPOCHS
from benchmarks.whole_job_peers import BATCH, fine_tuned

ANSWERS, ROWS = 200, 1500
# Every step of fine-tuning costs the same. So a few are timed, and scaled up.
TIMED_STEPS = 10


def run() -> Iterator[dict[str, str]]:
    """On a shared machine, CPU time moves less than the clock's does."""
    table = pd.read_csv(data_folder() / "wbcatt/train_full.csv").sample(ROWS, random_state=0)
    with empty_cache():
        seconds = _cpu_seconds(partial(trained_on, table))
    yield _row(f"attrilens train, {ROWS:,} rows", seconds)
    yield _row(f"fine-tuning, {ROWS:,} rows", _fine_tuning_seconds(table))
    with empty_cache():
        seconds = _cpu_seconds(partial(labelled_in_the_app, ANSWERS, seed=0))
    yield _row(f"attrilens label, {ANSWERS} answers for each attribute", seconds)


def _fine_tuning_seconds(table: pd.DataFrame) -> float:
    one_epoch = partial(fine_tuned, images=data_folder() / "wbcatt/images", epochs=1)
    one_epoch(table[:BATCH])  # The first step pays for loading libraries.
    timed = table[: TIMED_STEPS * BATCH]
    per_picture = _cpu_seconds(partial(one_epoch, timed)) / len(timed)
    return per_picture * len(table) * EPOCHS[len(table)]


def _cpu_seconds(call: Callable[[], object]) -> float:
    began = time.process_time()
    call()
    return time.process_time() - began


def _row(way: str, seconds: float) -> dict[str, str]:
    return {"way": way, "CPU minutes": f"{seconds / 60:.1f}"}
