"""The demo's data set: invented species of beetle, drawn and labelled by a program."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from attrilens.demo.beetle import COLOURS, PATTERNS, draw_beetle

TRAINING_EACH, HELD_OUT_EACH = 32, 6
FLAGS = ("horn", "pincers", "long antennae", "slender", "furry", "glowing")
CHANCE_FLAGS = {"wings out": 0.25, "on a leaf": 0.4}
NEW_CLASS = "unicorn"
# Each species' colours, its patterns, and the chance that it has each of the FLAGS.
SPECIES = {
    "ladybird": ("red gold", "spots", (0, 0, 0, 0, 0, 0)),
    "rhino": ("blue green", "plain", (1, 0, 0, 0, 0.5, 0)),
    "stag": ("red blue", "plain stripes", (0, 1, 0, 1, 0, 0)),
    "longhorn": ("blue gold", "spots stripes", (0.5, 0, 1, 1, 0.3, 0)),
    "firefly": ("red green", "plain", (0, 0.3, 1, 1, 0, 1)),
    "bumble": ("gold red", "stripes", (0.5, 0, 1, 0, 1, 0)),
    "tiger": ("green blue", "spots", (0.3, 1, 0, 0, 0.3, 1)),
    "lancer": ("gold green", "stripes spots", (1, 0, 0, 1, 0, 0.5)),
    NEW_CLASS: ("blue red", "spots", (1, 0, 1, 0, 0, 1)),
}

README = f"""\
These pictures are synthetic. A program drew each beetle and wrote down what it drew. The species
are invented, and a score on them says nothing about real photographs.

images/        the pictures
begun.csv      a table that is being labelled; go on with: attrilens label begun.csv --images images
labels.csv     the training table: a row for each picture, with its class and its attributes
test.csv       held-out pictures, among them the {NEW_CLASS} beetle, which labels.csv never shows
new_class.csv  the {NEW_CLASS}'s attributes, from 0 (never) to 1 (always); blank is unknown

For your own data, put your pictures in a folder and label them in the app. Or write a table like
labels.csv, in which an attribute is yes/no or has named values, and a blank cell is unknown.

    attrilens label labels.csv --images images
    attrilens train labels.csv --images images -o my.attrilens
"""


def draw_demo(folder: Path) -> None:
    """Write the demo's pictures and tables into `folder`, the same ones each time."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    seen = [name for name in SPECIES if name != NEW_CLASS]
    splits = {"labels": seen * TRAINING_EACH, "test": list(SPECIES) * HELD_OUT_EACH}
    number = 0
    for table, species in splits.items():
        rows = []
        for name in species:
            number += 1
            colour, pattern, has = choose_looks(name, CHANCE_FLAGS, rng)
            image = f"beetle_{number:03}.jpg"
            picture = draw_beetle(colour, pattern, has, rng)
            picture.save(folder / "images" / image, quality=92, subsampling=0)
            flags = {flag: "yes" if flag in has else "no" for flag in (*FLAGS, *CHANCE_FLAGS)}
            rows.append(
                {"image": image, "class": name, "colour": colour, "pattern": pattern} | flags
            )
        _write(folder / f"{table}.csv", rows)
    _write(folder / "new_class.csv", [_signature(NEW_CLASS)])
    (folder / "README.txt").write_text(README, encoding="utf-8")


def choose_looks(
    species: str, chance_flags: Mapping[str, float], rng: np.random.Generator
) -> tuple[str, str, set[str]]:
    """One beetle's colour, pattern and features. Any species may have the `chance_flags`."""
    colours, patterns, chances = SPECIES[species]
    colour, pattern = (str(rng.choice(text.split())) for text in (colours, patterns))
    chance_of = dict(zip(FLAGS, chances, strict=True)) | dict(chance_flags)
    return colour, pattern, {flag for flag, chance in chance_of.items() if rng.random() < chance}


def _signature(name: str) -> dict[str, object]:
    colours, patterns, chances = SPECIES[name]
    row: dict[str, object] = {"class": name}
    for attribute, own, values in ("colour", colours, COLOURS), ("pattern", patterns, PATTERNS):
        for value in values:
            row[f"{attribute}={value}"] = f"{(value in own.split()) / len(own.split()):g}"
    return row | dict(zip(FLAGS, chances, strict=True)) | dict.fromkeys(CHANCE_FLAGS, "")


def _write(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
