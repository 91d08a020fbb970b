"""What words add when labels are few or none, and classes from their names."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import attrilens
from attrilens.core.progress import silent
from benchmarks.datasets import HELD_OUT_CLASSES, apascal
from benchmarks.harness import data_folder, figures
from benchmarks.labelling import answer_pages, measured, unlabelled

JOBS = [
    ("apascal", "test", (0, 25), "mean_auc"),
    ("wbcatt", "val", (40, 300), "macro_f1"),
    ("fashion", "val", (0, 40), "accuracy"),
]
DRAWS, LOOP_ANSWERS = 3, 50


def run() -> Iterator[dict[str, str]]:
    for job in JOBS:
        yield from _random_rows(*job)
    yield _loop()
    yield _classes_by_name()


def _row(job: str, measure: str, *found: list[float]) -> dict[str, str]:
    with_words, without = (figures(np.mean(own)) if own else "" for own in found)
    return {"job": job, "measure": measure, "with words": with_words, "without": without}


def _random_rows(name, test, counts, measure) -> Iterator[dict[str, str]]:
    folder = data_folder() / name
    truth, bare, asked = unlabelled(folder / "train.csv")

    def figure(count, seed, words):
        drawn = np.random.default_rng(seed).permutation(len(truth)) < count
        table = bare.join(truth.loc[drawn, list(asked)].astype(object))
        how = {"schema": asked, "words": words, "progress": silent}
        model = attrilens.train(table, folder / "images", **how)
        evaluation = model.evaluate(folder / f"{test}.csv", folder / "images", progress=silent)
        return measured(evaluation, measure)

    for count in counts:
        with_words = [figure(count, seed, True) for seed in range(DRAWS if count else 1)]
        without = [figure(count, seed, False) for seed in range(DRAWS if count else 0)]
        yield _row(f"{name}, {count} labelled rows", measure, with_words, without)


def _loop() -> dict[str, str]:
    folder, found = data_folder() / "apascal", []
    truth, bare, asked = unlabelled(folder / "train.csv")
    for words in True, False:
        with tempfile.TemporaryDirectory() as scratch:
            bare.to_csv(path := Path(scratch, "labels.csv"), index=False)
            how = {"schema": asked, "words": words, "progress": silent}
            work = attrilens.label(path, folder / "images", **how)
            answer_pages(work, truth, LOOP_ANSWERS * len(asked))
            model = work.model()
        evaluation = model.evaluate(folder / "test.csv", folder / "images", progress=silent)
        found.append([evaluation["mean_ap"]])
    return _row(f"apascal, labelling with {LOOP_ANSWERS} answers each", "mean_ap", *found)


def _classes_by_name() -> dict[str, str]:
    """A class whose name finds no example counts as all wrong."""
    images, train, test = data_folder() / "apascal/images", apascal("train")[0], apascal("test")[0]
    words = {"tvmonitor": "tv monitor", "diningtable": "dining table"}
    words["pottedplant"], found = "potted plant", []
    for names in HELD_OUT_CLASSES:
        model = attrilens.train(train[~train["class"].isin(names)], images, progress=silent)
        for name in names:
            how = {"pool": train.iloc[:, :6], "images": images, "progress": silent}
            if len(model.find_examples(words.get(name, name), **how)):
                model.add_class(name, words=words.get(name, name), **how)
        rows = test[test["class"].isin(names)]
        said = model.predict(rows, images=images, classes=list(model.added), progress=silent)
        right = rows["class"] == said["class"].to_numpy()
        found.append(right.groupby(rows["class"]).mean().mean())
    return _row("apascal, five new classes from their names", "per class", found, [])
