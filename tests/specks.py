"""Pictures whose labels hang on a speck, which pooled features mostly miss."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

import attrilens
from attrilens.core.progress import silent

TRAINING, NEW, SIDE = 200, 60, 154


@dataclass(frozen=True)
class Specks:
    """A `folder` with ``images``, ``labels.csv`` and a model of it; and `new` rows, of which the
    marked ones have their `places`.
    """

    folder: Path
    new: pd.DataFrame
    places: dict[str, np.ndarray]

    @property
    def images(self):
        return self.folder / "images"

    @property
    def table(self):
        return pd.read_csv(self.folder / "labels.csv")

    def model(self):
        return attrilens.load(self.folder / "model.attrilens")


@pytest.fixture(scope="session")
def specks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("specks")
    (folder / "images").mkdir()
    rows, places = [], {}
    for row in range(TRAINING + NEW):
        rng, name, kind = (
            np.random.default_rng(row),
            f"{row}.png",
            ("clean", "pit", "clean", "cross")[row % 4],
        )
        clouds = Image.fromarray(rng.integers(110, 256, (*rng.integers(3, 14, 2), 3), np.uint8))
        pen = ImageDraw.Draw(picture := clouds.resize((SIDE, SIDE), Image.Resampling.BICUBIC))
        x, y = rng.integers(8, SIDE - 8, 2)
        grey = (int(rng.integers(90, 140)),) * 3
        if kind == "pit":
            pen.ellipse([x - 2, y - 2, x + 2, y + 2], grey)
        if kind == "cross":
            pen.line([x - 3, y, x + 3, y, x, y, x, y - 3, x, y + 3], grey)
        if kind != "clean":
            places[name] = np.array([y, x])
        picture.save(folder / "images" / name)
        rows.append((name, kind, kind != "clean", np.asarray(clouds)[..., 0].mean() > 182))
    table = pd.DataFrame(rows, columns=["image", "class", "marked", "reddish"])
    table[:TRAINING].to_csv(labels := folder / "labels.csv", index=False)
    attrilens.train(labels, folder / "images", output=folder / "model.attrilens", progress=silent)
    return Specks(folder, table[TRAINING:], places)
