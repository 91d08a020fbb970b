"""Run every experiment of the paper, and gather the numbers."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from attrilens.core.metrics import mean_known
from attrilens.data.published import read_apascal
from attrilens.errors import InputError
from attrilens.images.backbones.registry import choose_backbone
from benchmarks.datasets import HELD_OUT_CLASSES
from benchmarks.reproduce import attributes
from benchmarks.reproduce.attributes import WhitenedRidge
from benchmarks.reproduce.classes import class_table
from benchmarks.reproduce.objects import Task, embedded, held_out_task, pictures_of

Results = dict[str, Any]
"""JSON values. AUCs and accuracies are in per cent."""


def reproduce(
    folder: Path, images: Path | None, yahoo_images: Path | None, backbone_name: str, n_splits: int
) -> tuple[Results, dict[str, WhitenedRidge]]:
    """The numbers behind every table and figure, and the points of Figure 4."""
    sets = {split: read_apascal(folder, split) for split in ("train", "test", "yahoo")}
    images = images or sets["train"].images
    if images is None:
        raise InputError(f"No a-Pascal images were found in {folder}. Name them with --images.")
    places = {"train": images, "test": images}
    if yahoo_images := yahoo_images or sets["yahoo"].images:
        places["yahoo"] = yahoo_images
    names, seconds = list(sets["train"].signatures.columns), {}

    with _stage("Features", seconds):
        backbone = choose_backbone(backbone_name, pictures_of(sets["train"], images))
        objects = {split: embedded(sets[split], at, backbone) for split, at in places.items()}
    train, test = objects["train"], objects["test"]
    within = Task(train, test)

    # Across category goes first, so that no compiling falls into the training times.
    with _stage("Across category", seconds):
        if yahoo_images:
            unseen = [Task(train, objects["yahoo"], objects["yahoo"].frequencies())]
        else:
            unseen = (held_out_task(train, test, fold) for fold in range(len(HELD_OUT_CLASSES)))
        across = _across(unseen)
    with _stage("Within category", seconds):
        ours, direct = attributes.train_paper(within), attributes.train_direct(within)
        n_components = ours.fit.weights.shape[1]
        final_fit = attributes.train_paper(within, n_components)
        curves = attributes.size_curves(within)
        interval = attributes.gain_interval(within, ours, direct)
        spaces = attributes.latent_spaces(within, names)
    with _stage("Classes", seconds):
        classes = class_table(within, ours, direct, n_splits)

    results = {
        "backbone": {"name": backbone.name, "width": backbone.width},
        "attributes": names,
        "objects": {
            s: {"used": len(o.y), "listed": len(sets[s].table)} for s, o in objects.items()
        },
        "sizes": attributes.SIZES,
        "within": {
            "name": "a-Pascal",
            **_compared([ours.auc], [direct.auc]),
            "curves": curves,
            "n_components": [n_components],
            "gain_interval": interval,
        },
        "across": {"name": "a-Yahoo" if yahoo_images else "Held-out-class folds", **across},
        "separation": {name: space.accuracy for name, space in spaces.items()},
        "classes": classes,
        "n_splits": n_splits,
        "training": {"ours": ours.seconds, "final": final_fit.seconds, "direct": direct.seconds},
        "seconds": seconds,
    }
    return results, spaces


def _across(tasks: Iterable[Task]) -> Results:
    """Means over the tasks, with each task's own figures beside them."""
    ours, direct, curves, sizes, zero_shot = [], [], [], [], []
    for task in tasks:
        methods = attributes.train_paper(task), attributes.train_direct(task)
        ours.append(methods[0].auc)
        direct.append(methods[1].auc)
        sizes.append(methods[0].fit.weights.shape[1])
        zero_shot.append([attributes.zero_shot(task, method).tolist() for method in methods])
        curves.append(attributes.size_curves(task))
    return {
        **_compared(ours, direct),
        "curves": {name: np.mean([c[name] for c in curves], axis=0).tolist() for name in curves[0]},
        "curves_by_task": curves,
        "n_components": sizes,
        "zero_shot": dict(
            zip(("ours", "direct"), np.mean(zero_shot, axis=0).tolist(), strict=True)
        ),
        "zero_shot_by_task": zero_shot,
    }


def _compared(ours: list[np.ndarray], direct: list[np.ndarray]) -> Results:
    """Each method's mean AUC in each task, and each attribute's over the tasks that judge it."""
    return {
        name: {
            "by_task": [mean_known(auc) for auc in aucs],
            "by_attribute": [
                None if np.isnan(column).all() else mean_known(column)
                for column in np.transpose(aucs)
            ],
        }
        for name, aucs in (("ours", ours), ("direct", direct))
    }


@contextmanager
def _stage(name: str, seconds: dict[str, float]) -> Iterator[None]:
    print(f"{name}...", end=" ", file=sys.stderr, flush=True)
    began = time.perf_counter()
    yield
    seconds[name] = time.perf_counter() - began
    print(f"{seconds[name]:.0f} s", file=sys.stderr)
