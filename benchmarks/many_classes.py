"""Training on 5,000 classes of two rows each, beside the nearest class mean."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import attrilens
from attrilens.core.blocks.rows import Rows
from attrilens.core.new_classes.matching import unit
from attrilens.core.progress import silent
from attrilens.data.features import Origin, write_features
from attrilens.images.backbones.dinov2 import DEFAULT, PRESETS
from benchmarks.harness import command, data_folder, figures

CLASSES, ATTRIBUTES, NOISE = 5000, 16, 1.5


def write(folder: Path) -> np.ndarray:
    """Each class is a blend of two catalogue pictures' features, and each row adds a third's noise.
    Two rows of a class are for training; the third rows are returned.
    """
    real = attrilens.embed(data_folder() / "fashion" / "images", progress=silent)
    rng, y = np.random.default_rng(0), np.tile(np.arange(CLASSES), 3)
    means = real[rng.integers(len(real), size=(2, CLASSES))].mean(0)
    X = means[y] + 0.4 * (real[rng.integers(len(real), size=len(y))] - real.mean(0))
    X += NOISE * real.std(0) * rng.standard_normal(X.shape, np.float32)
    Y = (means - real.mean(0)) @ rng.normal(size=(X.shape[1], ATTRIBUTES)) > 0
    table = pd.DataFrame(Y[y]).add_prefix("mark ").assign(**{"class": [f"item {c}" for c in y]})
    table[: 2 * CLASSES].to_csv(folder / "labels.csv", index=False)
    write_features(folder / "X.npy", Rows.of(X[: 2 * CLASSES]), Origin(PRESETS[DEFAULT].recipe))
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
    first, second, third = np.split((X - X.mean(0)) / X.std(0), 3)
    nearest = (third @ unit(first + second).T).argmax(1) == np.arange(CLASSES)
    yield {
        "train": str(trained),
        "add-class": str(added),
        "accuracy / mean confidence": figures(right.mean(), found["class_probability"].mean()),
        "nearest mean": figures(nearest.mean()),
    }
