import shutil
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import attrilens
from tests.shop import CLASSES, COLOURS, shop

SCHEMA = {"furry": "yes/no", "horn": "yes/no", "colour": COLOURS, "class": list(CLASSES)}


@dataclass
class Desk:
    """A table of the made-up shop, and a user who knows the truth."""

    path: Path
    truth: pd.DataFrame
    X: np.ndarray
    notes: list = field(default_factory=list)

    def open(self, schema=SCHEMA, **options):
        def progress(text, done, total):
            self.notes += [text] * (not total)

        return attrilens.label(
            self.path, features=self.X, schema=schema, progress=progress, **options
        )

    def right(self, page):
        values = self.truth[page.attribute].iloc[[int(key) for key in page.keys]]
        return (values.astype(bool) if page.kind == "flag" else values).tolist()

    def answer(self, work, pages=1, attribute=None):
        for _ in range(pages):
            work.answer(page := work.ask(attribute), self.right(page))
        return page

    def read(self):
        return pd.read_csv(self.path, dtype=str, keep_default_na=False)

    def save(self, table):
        table.to_csv(self.path, index=False)

    def train(self):
        return attrilens.train(self.path, features=self.X)

    def answered(self, column):
        """The column's filled cells, by id."""
        cells = self.read().astype({"id": int}).set_index("id")[column]
        return cells[cells != ""].sort_index()


@pytest.fixture
def desk(tmp_path):
    made = shop(each=60, noise=1.5)
    return Desk(tmp_path / "labels.csv", made.table, made.X)


@pytest.fixture
def photos(album, tmp_path):
    """Opens tmp_path / labels.csv on a copy of the album's pictures."""
    images = shutil.copytree(album / "images", tmp_path / "images")

    def open_(table="labels.csv", schema=None, **options):
        backbone = str(album / "pixels.onnx")
        return attrilens.label(
            tmp_path / table, images, schema=schema, backbone=backbone, **options
        )

    return open_


def spreadsheet(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)
