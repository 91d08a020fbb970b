"""Annotated objects with their features, and the tasks that train on some and test on others."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from attrilens.core.blocks.rows import Rows
from attrilens.core.metrics import ranking_scores
from attrilens.data.published import Dataset
from attrilens.images.backbones.base import Backbone
from attrilens.images.embed import embed
from attrilens.images.picture import Picture
from benchmarks.datasets import HELD_OUT_CLASSES

FEWEST_POSITIVES = 5


@dataclass(frozen=True)
class Objects:
    """Features, attributes, class names and image numbers, a row for each object."""

    X: np.ndarray
    Y: np.ndarray
    y: np.ndarray
    groups: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Objects:
        return Objects(self.X[rows], self.Y[rows], self.y[rows], self.groups[rows])

    @property
    def rows(self) -> Rows:
        return Rows.of(self.X)

    @cached_property
    def classes(self) -> np.ndarray:
        return np.unique(self.y)

    @cached_property
    def codes(self) -> np.ndarray:
        return np.searchsorted(self.classes, self.y)

    def frequencies(self) -> pd.DataFrame:
        """Each class's mean attribute row."""
        return pd.DataFrame(self.Y).groupby(self.y).mean()


@dataclass(frozen=True)
class Task:
    """What to train and test on. Across category, `frequencies` describes the unseen classes."""

    train: Objects
    test: Objects
    frequencies: pd.DataFrame | None = None

    def auc(self, margins: np.ndarray) -> np.ndarray:
        """Each attribute's test AUC in per cent; NaN without enough positives on both sides."""
        positives = np.minimum(self.train.Y.sum(axis=0), self.test.Y.sum(axis=0))
        auc = 100 * ranking_scores(self.test.Y, margins)[0]
        return np.where(positives >= FEWEST_POSITIVES, auc, np.nan)


def pictures_of(dataset: Dataset, images: Path) -> list[Picture]:
    boxes = dataset.table[["xmin", "ymin", "xmax", "ymax"]].to_numpy().tolist()
    names = dataset.table["image"]
    return [Picture(images / name, tuple(box)) for name, box in zip(names, boxes, strict=True)]


def embedded(dataset: Dataset, images: Path, backbone: Backbone) -> Objects:
    """The objects whose pictures can be read."""
    table = dataset.table
    result = embed(pictures_of(dataset, images), backbone)
    Y = table[dataset.signatures.columns].to_numpy(np.float32)
    everything = Objects(
        result.features, Y, table["class"].to_numpy(str), pd.factorize(table["image"])[0]
    )
    return everything[np.array([problem is None for problem in result.problems])]


def held_out_task(train: Objects, test: Objects, fold: int) -> Task:
    """Train without the classes of one fold, and test on them alone."""
    unseen = np.isin(train.y, HELD_OUT_CLASSES[fold])
    wanted = np.isin(test.y, HELD_OUT_CLASSES[fold])
    return Task(train[~unseen], test[wanted], train[unseen].frequencies())
