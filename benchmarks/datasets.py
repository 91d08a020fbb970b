"""The real data sets as arrays, and the class-disjoint folds that stand in for a-Yahoo."""

import numpy as np
import pandas as pd

from attrilens.data.published import read_awa_signatures
from benchmarks.harness import data_folder

HELD_OUT_CLASSES = [
    ["bottle", "tvmonitor", "car", "bird", "motorbike"],
    ["sheep", "boat", "dog", "diningtable", "chair"],
    ["aeroplane", "horse", "cat", "bus", "train"],
    ["sofa", "person", "cow", "bicycle", "pottedplant"],
]
"""Each fold trains on a-Pascal's training rows of the other 15 classes and tests on these."""


def apascal(split: str) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray]:
    """a-Pascal's ``"train"`` or ``"test"`` table, its `Y`, and each row's class and image number.

    The attributes' names are ``table.columns[6:]``.
    """
    table = pd.read_csv(data_folder() / "apascal" / f"{split}.csv")
    Y = np.ascontiguousarray(table.iloc[:, 6:], np.float32)
    return table, Y, table["class"].to_numpy(str), pd.factorize(table["image"])[0]


def awa() -> tuple[np.ndarray, np.ndarray, pd.DataFrame, pd.DataFrame]:
    """Animals with Attributes: features, each row's class, and binary and continuous signatures.

    The signatures are indexed by class and hold all 50, of which 40 have rows.
    """
    folder = data_folder() / "awa"
    with np.load(folder / "histograms.npz") as file:
        blocks = [file[name].astype(np.float32) for name in file]
    X = np.hstack([np.sqrt(block / block.sum(axis=1, keepdims=True)) for block in blocks])
    y = pd.read_csv(folder / "labels.csv")["class"].to_numpy(str)
    return X, y, read_awa_signatures(folder), read_awa_signatures(folder, continuous=True)
