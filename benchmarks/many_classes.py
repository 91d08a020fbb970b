"""Training on 5,000 classes of two rows each, beside the nearest class mean."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import attrilens
from attrilens.core.blocks.rows import Rows
from attrilens.core.progress import silent
from attrilens.core.projection import unit
from attrilens.dataset.features import Features
from attrilens.images.backbones.dinov2 import DEFAULT, PRESETS
from attrilens.images.decode import upright_size
from attrilens.images.picture import Picture
from attrilens.io.features import write_features
from benchmarks.harness import command, data_folder, figures

CLASSES, ATTRIBUTES = 5000, 16


def write(folder: Path) -> np.ndarray:
    """Each class is a real picture, and its rows are random boxes of a third to half its side. Two
    are for training. The features of all three are returned.
    """
    rng, y = np.random.default_rng(0), np.tile(np.arange(CLASSES), 3)
    files = [
        path
        for name in ("apascal", "fashion")
        for path in sorted((data_folder() / name / "images").iterdir())
    ]
    sizes = np.array([upright_size(Picture(path)) for path in files[:CLASSES]])[y]
    sides = rng.uniform(1 / 3, 1 / 2, sizes.shape) * sizes
    corners = rng.random(sizes.shape) * (sizes - sides)
    boxes = np.c_[corners, corners + sides].astype(int).tolist()
    pictures = [Picture(files[c], tuple(box)) for c, box in zip(y, boxes, strict=True)]
    X = np.array(attrilens.embed(pictures, progress=silent))
    means = X.reshape(3, CLASSES, -1).mean(0)
    Y = (means - means.mean(0)) @ rng.normal(size=(X.shape[1], ATTRIBUTES)) > 0
    table = pd.DataFrame(Y[y]).add_prefix("mark ").assign(**{"class": [f"item {c}" for c in y]})
    table[: 2 * CLASSES].to_csv(folder / "labels.csv", index=False)
    trained = Features(Rows.of(X[: 2 * CLASSES]), table[: 2 * CLASSES], PRESETS[DEFAULT])
    write_features(folder / "X.npy", trained)
    return X


def run() -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as name:
        X, model = write(folder := Path(name)), folder / "m.attrilens"
        trained = command(
            "train", folder / "labels.csv", "--features", folder / "X.npy", "-o", model
        )
        found = attrilens.load(model).predict(features=X[-CLASSES:], anyway=True)
        added = command("add-class", model, "new", "--has", "mark 0,mark 1")
    right = found["class"] == [f"item {c}" for c in range(CLASSES)]
    first, second, third = np.split((X - X.mean(0)) / (X.std(0) + 1e-6), 3)
    nearest = (third @ unit(first + second).T).argmax(1) == np.arange(CLASSES)
    yield {
        "train": str(trained),
        "add-class": str(added),
        "accuracy / mean confidence": figures(right.mean(), found["class_probability"].mean()),
        "nearest mean": figures(nearest.mean()),
    }
