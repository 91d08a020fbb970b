"""Tables whose labels hang on a small part of the picture, with the place of that part."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from benchmarks.harness import data_folder

Box = tuple[float, float, float, float]
DEFECTS = {"free": 0.64, "pit": 0.12, "crack": 0.08, "chip": 0.08, "smear": 0.08}
SMALL_OBJECTS = ["bottle", "pottedplant", "chair", "tvmonitor", "bird", "boat"]


@dataclass(frozen=True)
class Task:
    """Rows to train and to test on, and the `boxes` that show each (image, column) of the test."""

    train: pd.DataFrame
    test: pd.DataFrame
    images: Path
    boxes: dict[tuple[str, str], list[Box]]


def drawn_defects(folder: Path, train: int = 1000, test: int = 500) -> Task:
    """Grey, ground metal under uneven light. A third of it has one faint, small defect."""
    folder.mkdir(parents=True, exist_ok=True)
    rows, boxes = [], {}
    for row in range(train + test):
        rng, name = np.random.default_rng(row), f"{row}.jpg"
        kind = str(rng.choice(list(DEFECTS), p=list(DEFECTS.values())))
        pixels = _surface(rng)
        if kind != "free":
            mark = _mark(kind, pixels.shape, rng)
            boxes[name, "defect"] = [mark.getbbox()]
            depth = rng.uniform(0.1, 0.22) if kind == "smear" else rng.uniform(0.2, 0.6)
            blur = 4 if kind == "smear" else 0.8
            pixels *= 1 - depth * gaussian_filter(np.asarray(mark) / 255, blur)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / name, quality=85)
        rows.append((name, kind, kind != "free"))
    table = pd.DataFrame(rows, columns=["image", "class", "defect"])
    return Task(table[:train], table[train:], folder, boxes)


def whole_scenes() -> Task:
    """a-Pascal's whole pictures, 1,000 of each split, labelled by the objects that they hold."""
    tables, boxes = [], {}
    for split in "train", "test":
        objects = pd.read_csv(data_folder() / f"apascal/{split}.csv")
        holds = pd.crosstab(objects["image"], objects["class"])[SMALL_OBJECTS] > 0
        tables.append(holds.sample(1000, random_state=0).reset_index().rename_axis(columns=None))
    for key, own in objects[objects["class"].isin(SMALL_OBJECTS)].groupby(["image", "class"]):
        boxes[key] = own[["xmin", "ymin", "xmax", "ymax"]].to_numpy().tolist()
    return Task(*tables, data_folder() / "apascal/images", boxes)


def platelets() -> Task:
    """BCCD's whole fields, labelled by whether they hold a platelet."""
    folder, tables, boxes = data_folder() / "bccd", [], {}
    for lists in ("train", "val"), ("test",):
        texts = [(folder / f"ImageSets/Main/{name}.txt").read_text() for name in lists]
        rows = []
        for stem in " ".join(texts).split():
            objects = ElementTree.parse(folder / f"Annotations/{stem}.xml").findall("object")
            boxes[f"{stem}.jpg", "platelet"] = found = [
                [float(each.findtext(f"bndbox/{key}")) for key in ("xmin", "ymin", "xmax", "ymax")]
                for each in objects
                if each.findtext("name") == "Platelets"
            ]
            rows.append((f"{stem}.jpg", bool(found)))
        tables.append(pd.DataFrame(rows, columns=["image", "platelet"]))
    return Task(*tables, folder / "JPEGImages", boxes)


def _surface(rng: np.random.Generator) -> np.ndarray:
    shape = rng.integers(240, 380), rng.integers(180, 480)

    def noise(*blur: float) -> np.ndarray:
        field = gaussian_filter(rng.standard_normal(shape, "f4"), blur, truncate=2)
        return field / field.std()

    grain = rng.uniform(0.03, 0.09) * noise(rng.uniform(5, 20), 0.8)
    speckle = rng.uniform(0.02, 0.06) * noise(0.8, 0.8) + rng.uniform(0, 0.04) * noise(5, 5)
    across = np.linspace(-1, 1, shape[1]) - rng.uniform(-0.6, 0.6)
    light = rng.uniform(50, 190) * np.exp(-rng.uniform(0, 0.6) * across**2)
    pixels = light * (1 + grain + speckle)
    pixels[: rng.integers(1, 14)] *= 0.4
    pixels[-rng.integers(1, 14) :] *= 0.4
    return pixels


def _mark(kind: str, shape: tuple[int, int], rng: np.random.Generator) -> Image.Image:
    pen = ImageDraw.Draw(mark := Image.new("L", shape[::-1]))
    centre = rng.uniform(0.1, 0.9, 2) * mark.size
    if kind == "crack":
        steps = rng.normal(0, 2.5, (8, 2)) + rng.normal(0, 3, 2)
        pen.line([tuple(point) for point in centre + steps.cumsum(0)], 255, rng.integers(1, 3))
    elif kind == "chip":
        centre[1] = rng.choice([12, shape[0] - 12])
        pen.polygon([tuple(point) for point in centre + rng.normal(0, 9, (5, 2))], 255)
    else:
        radii = rng.uniform(2.5, 6, 2) if kind == "pit" else rng.uniform(8, 24, 2)
        pen.ellipse([*(centre - radii), *(centre + radii)], 255)
    return mark
