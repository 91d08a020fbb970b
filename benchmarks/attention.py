"""The default's attention head: what it gains, where it points, and what it costs."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

import attrilens
from attrilens.core.progress import silent
from attrilens.images.backbones.dinov2 import DEFAULT, PRESETS
from benchmarks.harness import data_folder, empty_cache, figures
from benchmarks.small_subjects import Task, drawn_defects, platelets, whole_scenes

TEST_ROWS, MOST_MAPS = 1500, 100


def published(name: str, rows: int, test: str = "val") -> Task:
    """Some of a data set's training rows, and `TEST_ROWS` of its test rows at most."""
    folder = data_folder() / name
    train, tested = (pd.read_csv(folder / f"{part}.csv") for part in ("train", test))
    train, tested = (table.sample(frac=1, random_state=0) for table in (train, tested))
    return Task(train[:rows].sort_index(), tested[:TEST_ROWS], folder / "images", {})


def measured(model: attrilens.Model, task: Task) -> str:
    """The class accuracy, mean AUC and macro F1; then any grade's accuracy, kappa and macro F1."""
    scores = model.evaluate(task.test, task.images, progress=silent)
    shares = (scores[key] for key in ("class_accuracy", "mean_auc", "macro_f1"))
    text = " / ".join("-" if share is None else figures(share) for share in shares)
    for row in (row for row in scores["named"] or () if row.get("kappa") is not None):
        said = model.predict(task.test, images=task.images, anyway=True, progress=silent)
        name = row["attribute"]
        f1 = f1_score(task.test[name].astype(str), said[name].astype(str), average="macro")
        text += f"; {name} {figures(row['accuracy'], row['kappa'], f1)}"
    return text


def pointed(model: attrilens.Model, task: Task) -> str:
    """How often the hottest point is on the subject, or within half a patch of it."""
    hits, tested = [], set(task.test.iloc[:, 0])
    asked = [(key, boxes) for key, boxes in task.boxes.items() if boxes and key[0] in tested]
    for (name, attribute), boxes in asked[:MOST_MAPS]:
        heat = model.where(task.images / name, attribute)
        peak = np.unravel_index(heat.argmax(), heat.shape)[::-1]
        margin, corners = np.array(heat.shape[::-1]) / 22, np.array(boxes)
        inside = (corners[:, :2] - margin <= peak) & (peak <= corners[:, 2:] + margin)
        hits.append(inside.all(1).any())
    return figures(np.mean(hits)) if hits else ""


def gains(name: str, task: Task) -> dict[str, str]:
    model = attrilens.train(task.train, task.images, progress=silent)
    without, gain = (
        attrilens.Model(model.contents.without_head),
        model.summary.get("attention_gain"),
    )
    return {
        "data": f"{name}, {len(task.train):,} rows",
        "held-out gain": figures(gain) if gain else "no head",
        "without the head": measured(without, task),
        "the default": measured(model, task),
        "pointing, without": pointed(without, task),
        "pointing": pointed(model, task),
    }


def costs() -> dict[str, str]:
    """On coffee's 1,000 training pictures. The network's graph is built before the clock starts."""
    task, row = published("coffee", 1000), {}

    def timed(name: str, call: Callable[[], object]) -> object:
        wall, cpu = time.perf_counter(), time.process_time()
        result = call()
        row[name] = f"{time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s of CPU"
        return result

    PRESETS[DEFAULT].start()
    train = partial(attrilens.train, task.train, task.images, progress=silent)
    with empty_cache() as folder:
        model = timed("train", train)
        size = sum(file.stat().st_size for file in folder.rglob("*.sqlite"))
        row["cache"] = f"{size / len(task.train) / 1000:.1f} kB a picture"
        timed("train again", train)
        with mock.patch("attrilens.model.attention.MOST_ROWS", 0):
            without = timed("train again, without", train)
        for name in "predict cached, new head", "predict cached":
            timed(name, partial(model.predict, task.train, images=task.images, progress=silent))
    for name, own in ("predict", model), ("predict, without", without):
        with empty_cache():
            timed(name, partial(own.predict, task.train, images=task.images, progress=silent))
    return row


def run() -> Iterator[dict[str, str]]:
    yield gains("coffee", published("coffee", 1000))
    with tempfile.TemporaryDirectory() as folder:
        yield gains("drawn defects", drawn_defects(Path(folder)))
    yield gains("platelets", platelets())
    yield gains("whole scenes", whole_scenes())
    for name, test in ("wbcatt", "val"), ("fashion", "val"), ("apascal", "test"):
        for rows in 50, 200, 1500:
            yield gains(name, published(name, rows, test))
    yield costs()
