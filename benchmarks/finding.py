"""Finding objects: pycocotools' mAP on test pictures, and the cost from an empty cache."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import attrilens
from attrilens.core.finding.detections import Detections
from attrilens.core.progress import silent
from attrilens.dataset.scenes import Scenes, scenes_of
from attrilens.demo.trays import draw_trays
from attrilens.io.tables.labels import read_dataset
from attrilens.model.finding import BOX_COLUMNS, find_objects
from attrilens.model.job import Job
from benchmarks.detr_scenes import apascal_test, bccd, mean_average_precisions
from benchmarks.harness import command, data_folder, empty_cache, figures

FEW_PICTURES, DRAWS = 20, 3
TIMED_PICTURES = 20


def run() -> Iterator[dict[str, str]]:
    yield all_cells()
    yield from (few_cells(seed) for seed in range(DRAWS))
    yield large_trays()
    yield apascal()


def all_cells() -> dict[str, str]:
    return _row("BCCD, 292 pictures", _table(bccd("trainval")), bccd("test"))


def few_cells(seed: int) -> dict[str, str]:
    table = _table(bccd("trainval"))
    drawn = np.random.default_rng(seed).choice(table["image"].unique(), FEW_PICTURES, replace=False)
    name = f"BCCD, {FEW_PICTURES} pictures, draw {seed + 1}"
    return _row(name, table[table["image"].isin(drawn)], bccd("test"))


def apascal() -> dict[str, str]:
    folder = data_folder() / "apascal"
    table = pd.read_csv(folder / "train.csv")
    table["image"] = [folder / "images" / name for name in table["image"]]
    return _row("a-Pascal, 2,111 pictures", table, apascal_test())


def large_trays() -> dict[str, str]:
    """Three pictures of 12 megapixels to train on and one to test on, with beetles of 20 pixels."""
    with empty_cache() as folder:
        options = {"size": (4000, 3000), "length": 24, "beetles": (150, 200)}
        train, test = (draw_trays(folder, n, seed, **options) for seed, n in enumerate((3, 1)))
        for table in train, test:
            table["image"] = [folder / name for name in table["image"]]
        columns = ["image", *BOX_COLUMNS, "class"]
        scenes = scenes_of(read_dataset(test[columns]))
        return _row("Trays of 12 megapixels, 3 pictures", train[columns], scenes)


def _row(name: str, table: pd.DataFrame, test: Scenes) -> dict[str, str]:
    paths = [picture.source for picture in test.pictures]
    with empty_cache() as folder:
        table.to_csv(folder / "train.csv", index=False)
        training = command("train", folder / "train.csv", "--find", "-o", folder / "m.attrilens")
        model = attrilens.load(folder / "m.attrilens")
        seconds = _seconds_a_picture(model, paths)
        found = _detections(model, test)
        counts = model.count(paths, progress=silent)[list(test.class_names)].to_numpy()
    labelled = test.objects.counts(len(paths), len(test.class_names))
    return {
        "trained on": name,
        "mAP at 0.5 / 0.5 to 0.95": figures(*mean_average_precisions(test, found)),
        "objects counted / labelled": f"{counts.sum():,} / {labelled.sum():,}",
        "train --find": str(training),
        "find and describe one picture": f"{seconds:.2f} s",
    }


def _seconds_a_picture(model: attrilens.Model, paths: list[Path]) -> float:
    """The median for one new picture at a time, once the networks are loaded."""
    with Image.open(paths[0]) as image:
        model.find(image.crop((0, 0, 600, 400)), progress=silent)
    times = []
    for path in paths[:TIMED_PICTURES]:
        began = time.perf_counter()
        model.find(path, progress=silent)
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def _table(scenes: Scenes) -> pd.DataFrame:
    objects = scenes.objects
    table = pd.DataFrame(objects.boxes.astype(int), columns=BOX_COLUMNS)
    table.insert(0, "image", [scenes.pictures[place].source for place in objects.pictures])
    table["class"] = np.array(scenes.class_names)[objects.classes]
    return table


def _detections(model: attrilens.Model, scenes: Scenes) -> Detections:
    """What `find` gives at a threshold of 0.01, without the time to describe each weak object."""
    paths = [picture.source for picture in scenes.pictures]
    found = find_objects(model.contents, paths, None, 0.01, Job(silent), describe=False)
    places = np.array([scenes.class_names.index(name) for name in found.class_names])
    return replace(found.objects, classes=places[found.objects.classes])
