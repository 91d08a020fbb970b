"""Macro F1 of fine-tuning on blood cells, picked or at random.

On a processor without bfloat16, this takes five hours of CPU time.
"""

from collections.abc import Iterator
from itertools import product

from benchmarks.harness import data_folder
from benchmarks.whole_job_peers import SEARCHED_RATES, USUAL_RATES, fine_tuned, macro_f1
from benchmarks.whole_job_picking import Cells, summary

# Random rows, and the epochs of fine-tuning on them.
EPOCHS = {400: 12, 1500: 5, 6169: 3}
# Margin sampling spreads 200 answers for each attribute over about 1,500 rows.
PICKED_ANSWERS, PICKED_EPOCHS = 200, 5


def run() -> Iterator[dict[str, str]]:
    cells, images = Cells.embedded(), data_folder() / "wbcatt/images"
    jobs = [("random", n, cells.pool.sample(n, random_state=0), EPOCHS[n]) for n in EPOCHS]
    picked = cells.table(cells.picked("margin", PICKED_ANSWERS, seed=0))
    jobs.append(("margin", PICKED_ANSWERS, picked, PICKED_EPOCHS))
    for rates, (picking, answers, table, epochs) in product((SEARCHED_RATES, USUAL_RATES), jobs):
        predict = fine_tuned(table, images, epochs, rates)
        score = macro_f1(cells.val, predict(cells.val))
        yield {"rates": str(rates)} | summary(picking, answers, [score])
