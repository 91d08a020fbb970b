"""A finder that trains in seconds, on small trays of beetles."""

import tempfile
from copy import copy
from functools import cache
from pathlib import Path

import pytest

import attrilens
from attrilens.core.finding import planning, training
from attrilens.core.progress import silent
from attrilens.demo.trays import draw_trays
from attrilens.training import finding

SIZE = 224, 168


def quick_finder(monkeypatch, steps=100):
    """Make any finder's training look with few patches and views, for this many steps."""
    monkeypatch.setattr(planning, "FEWEST_PATCHES", 108)
    monkeypatch.setattr(planning, "MOST_PATCHES", 108)
    monkeypatch.setattr(finding, "VIEWS", 10)
    monkeypatch.setattr(training, "STEPS", steps)
    monkeypatch.setattr(training, "GROWTH", 0)


@cache
def _kept_folder():
    return tempfile.TemporaryDirectory(prefix="trays")


@cache
def trays():
    """A folder with the tables ``train.csv`` and ``test.csv``, and their pictures. Do not change
    it. Every sixth tray is empty.
    """
    folder = Path(_kept_folder().name)
    for name, count, seed in ("train", 14, 0), ("test", 6, 1):
        table = draw_trays(folder, count, seed, size=SIZE, length=64, beetles=(2, 4))
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder


@cache
def _trained():
    with pytest.MonkeyPatch.context() as patch:
        quick_finder(patch, steps=200)
        return attrilens.train(trays() / "train.csv", find=True, progress=silent)


def tray_model():
    """A model with a finder, trained on `trays`, that a test may change."""
    return copy(_trained())
