"""Each device's speed, and models that are trained on one device and run on another."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import attrilens
from attrilens.core.progress import silent
from attrilens.errors import InputError
from attrilens.images.backbones.devices import CPU_PROVIDER
from attrilens.images.backbones.dinov2 import DEFAULT, PRESETS
from attrilens.images.backbones.starting import require_device
from attrilens.images.embed import embed
from attrilens.images.picture import Picture
from benchmarks.harness import data_folder, figures

ROWS, TIMED, ROUNDS, SURE = 1500, 96, 5, 0.95
# Each data set's test table, and the data set whose pictures should be unfamiliar to its models.
TESTS = {
    "wbcatt": ("val", "coffee"),
    "fashion": ("val", "coffee"),
    "coffee": ("val", "fashion"),
    "apascal": ("test", "wbcatt"),
}


def run() -> Iterator[dict[str, str]]:
    devices = list(filter(_is_here, ("cpu", "openvino", "cuda")))
    yield from speeds([*devices, CPU_PROVIDER])
    for name in TESTS:
        yield from transfers(name, devices)


def speeds(devices: list[str]) -> Iterator[dict[str, str]]:
    """The devices take turns, so that a change in the machine's speed meets them all."""
    pictures = list(map(Picture, sorted((data_folder() / "apascal/images").iterdir())[:TIMED]))
    jobs = [partial(embed, pictures, PRESETS[DEFAULT].on(own), cache=False) for own in devices]
    found = [job().features for job in jobs]
    times = np.median([list(map(_seconds, jobs)) for _ in range(ROUNDS)], 0)
    for device, X, (elapsed, used) in zip(devices, found, times, strict=True):
        apart = np.linalg.norm(X - found[-1], axis=1) / np.linalg.norm(found[-1], axis=1)
        yield {
            "device": device,
            "JPEGs a second": f"{TIMED / elapsed:.0f}",
            "ms of a core for each": f"{1000 * used / TIMED:.0f}",
            "from float32": f"{apart.mean():.1%}",
        }


def transfers(name: str, devices: list[str]) -> Iterator[dict[str, str]]:
    folder, (split, other) = data_folder() / name, TESTS[name]
    train, test = (pd.read_csv(folder / f"{part}.csv")[:ROWS] for part in ("train", split))
    strangers = sorted((data_folder() / other / "images").iterdir())[:100]
    images = folder / "images"
    models = {own: attrilens.train(train, images, device=own, progress=silent) for own in devices}
    for trained_on, run_on in product(devices, devices):
        model = attrilens.Model(models[trained_on].contents.on(run_on))
        found = model.evaluate(test, images, sure=SURE, progress=silent)
        sure = found["sure"]
        worst = min(each["accuracy"] for each in sure["attributes"] if each["accuracy"] is not None)
        caught = (model.predict(strangers, progress=silent).status == "unfamiliar").mean()
        yield {
            "data": name,
            "trained on": trained_on,
            "run on": run_on,
            "macro F1 / class": figures(found["macro_f1"], found["class_accuracy"]),
            "sure: answered / right / worst": figures(sure["answered"], sure["accuracy"], worst),
            "unfamiliar: own / strangers": figures(
                found["unfamiliar_rows"] / found["rows"], caught
            ),
        }


def _seconds(job: Callable[[], object]) -> tuple[float, float]:
    """The time that passed, and the processor's time, which other programs change far less."""
    start, used = time.perf_counter(), time.process_time()
    job()
    return time.perf_counter() - start, time.process_time() - used


def _is_here(device: str) -> bool:
    try:
        require_device(device)
    except InputError:
        return False
    return True
