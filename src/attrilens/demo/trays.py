"""Trays of several beetles, with a box round each: pictures to find and count objects in."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from attrilens.demo.beetle import PAPERS, SIDE, Canvas, paint_beetle
from attrilens.demo.data_set import FLAGS, NEW_CLASS, SPECIES, choose_looks

TRAY_SPECIES = ("ladybird", "rhino", "stag", "bumble")
COLUMNS = ("image", "xmin", "ymin", "xmax", "ymax", "class", "colour", "pattern", *FLAGS)
EMPTY_EVERY = 6
TRAINING_TRAYS, TEST_TRAYS = 30, 6
_PLACING_TRIES = 200

README = """\
These pictures are synthetic. A program drew each tray of beetles and wrote down what it drew. The
species are invented, and a score on them says nothing about real photographs.

images/     the trays to train on
labels.csv  a row for each beetle in them, with its box; a row with a blank box is an empty tray
new/        trays that the model has not seen
test.csv    the beetles in those
drawn/      copies of those, with the boxes that the model found

For your own data, put your pictures in a folder and draw boxes on a few. Or write a table like
labels.csv, or export one from another tool.

    attrilens label labels.csv --images images --find
    attrilens train labels.csv --images images --find -o my.attrilens
"""


def draw_tray_demo(folder: Path) -> None:
    """Write the trays of the demo, and their tables, into `folder`: the same ones each time."""
    species = [name for name in SPECIES if name != NEW_CLASS]
    parts = ("labels.csv", "images", TRAINING_TRAYS), ("test.csv", "new", TEST_TRAYS)
    for seed, (table, images, count) in enumerate(parts):
        draw_trays(folder / images, count, seed, species=species).to_csv(
            folder / table, index=False
        )
    (folder / "README.txt").write_text(README, encoding="utf-8")


def draw_trays(
    folder: Path,
    count: int,
    seed: int = 0,
    *,
    species: Sequence[str] = TRAY_SPECIES,
    size: tuple[int, int] = (512, 384),
    length: int = 96,
    beetles: tuple[int, int] = (4, 9),
) -> pd.DataFrame:
    """Write `count` trays into `folder`, as ``tray_<seed>_<number>.jpg``, and give their table.

    It has a row for each beetle. Every sixth tray is empty, and has one row with a blank box.

    Parameters
    ----------
    size : (int, int)
        A tray's width and height in pixels.
    length : int
        About how many pixels a beetle measures, with its antennae.
    beetles : (int, int)
        The fewest and the most on a tray, as far as they fit.
    """
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    rows: list[dict[str, object]] = []
    for number in range(1, count + 1):
        image = f"tray_{seed}_{number:03}.jpg"
        canvas = Canvas(np.array(PAPERS[rng.integers(len(PAPERS))]), *size)
        _scatter_grit(canvas, size, rng)
        wanted = int(rng.integers(*beetles, endpoint=True)) if number % EMPTY_EVERY else 0
        added = [
            _add_beetle(canvas, str(rng.choice(species)), place, length, rng)
            for place in _places(wanted, size, length, rng)
        ]
        canvas.picture().save(folder / image, quality=92, subsampling=0)
        rows += [{"image": image} | cells for cells in added or [{}]]
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[1:5], "Int64"))


def _scatter_grit(canvas: Canvas, size: tuple[int, int], rng: np.random.Generator) -> None:
    """Crumbs, so that not everything on a tray is a beetle."""
    for _ in range(12):
        canvas.origin = complex(*rng.uniform(-1, 1, 2) * size) / SIDE
        radii = rng.uniform(0.015, 0.06) * rng.uniform(0.6, 1, 7)
        shade = np.array([150, 128, 104]) + rng.uniform(-30, 40)
        canvas.fill(radii * np.exp(2j * np.pi * np.arange(7) / 7), shade)


def _places(
    count: int, size: tuple[int, int], length: int, rng: np.random.Generator
) -> list[complex]:
    """Up to `count` points, in pixels from the tray's middle, at which beetles hardly touch."""
    reach = np.maximum(np.array(size) / 2 - 0.65 * length, 0)
    places: list[complex] = []
    for _ in range(_PLACING_TRIES):
        place = complex(*rng.uniform(-reach, reach))
        if len(places) < count and all(abs(place - other) > 0.9 * length for other in places):
            places.append(place)
    return places


def _add_beetle(
    canvas: Canvas, species: str, place: complex, length: int, rng: np.random.Generator
) -> dict[str, object]:
    """Draw a beetle at `place`, and give its row's cells."""
    colour, pattern, has = choose_looks(species, {}, rng)
    canvas.origin = 2 * place / SIDE
    canvas.pose = rng.uniform(0.95, 1.25) * length / SIDE * np.exp(2j * np.pi * rng.random())
    canvas.outlines.clear()
    paint_beetle(canvas, colour, pattern, has, rng)
    points = np.concatenate(canvas.outlines)
    edges = points.real.min(), points.imag.min(), points.real.max(), points.imag.max()
    flags = ["yes" if flag in has else "no" for flag in FLAGS]
    cells = *map(round, edges), species, colour, pattern, *flags
    return dict(zip(COLUMNS[1:], cells, strict=True))
