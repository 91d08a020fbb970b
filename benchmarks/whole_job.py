"""From a bare folder of blood cells to a model: answers, minutes and macro F1."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

import attrilens
from attrilens.core.progress import silent
from benchmarks.harness import Run, data_folder, empty_cache, figures, measure
from benchmarks.labelling import answer_pages, unlabelled
from benchmarks.whole_job_peers import fine_tuned, logistic_on_dinov2, macro_f1

ANSWERS = 200, 400
# Random rows, and the epochs of fine-tuning on them.
EPOCHS = {400: 12, 1500: 5, 6169: 3}


def run() -> Iterator[dict[str, str]]:
    """Every cache starts empty. The time is the machine's alone, and takes in reading pictures."""
    data = data_folder() / "wbcatt"
    (truth, bare, asked), images = unlabelled(data / "train_full.csv"), data / "images"
    val = pd.read_csv(data / "val.csv")

    def labelled(folder: Path, answers: int) -> attrilens.Model:
        bare.to_csv(folder / "labels.csv", index=False)
        work = attrilens.label(folder / "labels.csv", images, schema=asked, progress=silent)
        answer_pages(work, truth, answers * len(asked))
        return work.model()

    for answers in ANSWERS:
        with empty_cache() as folder:
            took = measure(partial(labelled, folder, answers))
            found = took.result.evaluate(val, images, progress=silent)
        yield _row("attrilens label", answers, took, found["macro_f1"])
    for count, epochs in EPOCHS.items():
        table = truth.sample(count, random_state=0)
        peers = {"DINOv2 and logistic regression": logistic_on_dinov2}
        for name, peer in (peers | {"fine-tuning": partial(fine_tuned, epochs=epochs)}).items():
            took = measure(partial(peer, table, images))
            yield _row(name, count, took, macro_f1(val, took.result(val)))


def _row(way: str, answers: int, took: Run, f1: float) -> dict[str, str]:
    return {
        "way": way,
        "answers for each attribute": f"{answers:,}",
        "minutes": f"{took.seconds / 60:.1f}",
        "macro F1": figures(f1),
    }
