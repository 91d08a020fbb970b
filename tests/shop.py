"""A small made-up data set whose features follow from its attributes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

FLAGS = ["furry", "horn", "tail", "wings", "Furn. Leg", "spots"]
COLOURS = ["blue", "green", "red"]
CLASSES = {
    "ape": ("100000", "blue"),
    "bat": ("100100", "green"),
    "cow": ("011001", "red"),
    "desk": ("000010", "blue"),
    "emu": ("001100", "red"),
    "frog": ("000001", "green"),
    "goat": ("111000", "blue"),
    "hydra": ("010110", "green"),
    "imp": ("110101", "red"),
}
HIDDEN = "imp"


@dataclass
class Shop:
    table: pd.DataFrame
    X: np.ndarray

    def rows(self, mask):
        return Shop(self.table[mask].reset_index(drop=True), self.X[np.asarray(mask)])

    def seen(self):
        return self.rows(self.table["class"] != HIDDEN)


def shop(each=40, seed=0, noise=0.5, flips=0.04):
    rng = np.random.default_rng(seed)
    names = rng.permutation(np.repeat(list(CLASSES), each))
    flags = np.array([[int(bit) for bit in CLASSES[name][0]] for name in names])
    flags ^= rng.random(flags.shape) < flips
    colour = np.array([CLASSES[name][1] for name in names])
    mixing = np.random.default_rng(99).normal(size=(len(FLAGS) + len(COLOURS), 24))
    X = np.c_[flags, colour[:, None] == COLOURS] @ mixing + rng.normal(0, noise, (len(names), 24))
    table = pd.DataFrame(flags, columns=FLAGS).assign(colour=colour)
    table.insert(0, "class", names)
    return Shop(table, X.astype(np.float32))


def signatures():
    rows = [[name, *map(int, bits), colour] for name, (bits, colour) in CLASSES.items()]
    return pd.DataFrame(rows, columns=["class", *FLAGS, "colour"])
