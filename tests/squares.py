"""Pictures of coloured squares, and a stand-in finder that learns them at once."""

from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

import attrilens
from attrilens.core.finding.detections import Detections
from attrilens.core.finding.scan import PATCH, Scan
from attrilens.core.finding.training import Example, first_head
from attrilens.errors import InputError
from attrilens.images.backbones.dinov2 import CHECKPOINTS
from attrilens.images.backbones.tokeniser import Tokeniser
from attrilens.images.finder import Finder
from attrilens.labelling import start
from attrilens.labelling.boxes import training
from attrilens.training.finding import FinderFit

SIZE = 200, 150
COLOURS = ["red", "blue"]
BOX = ["xmin", "ymin", "xmax", "ymax"]
EMPTY, RARE = "03.png", "07.png"


def squares_in(name):
    """A picture's objects as (xmin, ymin, xmax, ymax, class). Only `RARE` has a blue one."""
    number = int(Path(name).stem)
    objects = [
        (10 + number, 20, 50 + number, 60, "red"),
        (110, 70 + number, 140, 100 + number, "red"),
    ]
    return [] if name == EMPTY else objects + [(150, 10, 190, 50, "blue")] * (name == RARE)


class SquareFinder(Finder):
    """It finds the squares of each colour that is among its classes."""

    def find(self, data, threshold=None, mapper=map):
        try:
            pixels = np.asarray(Image.open(BytesIO(data)))
        except OSError as error:
            raise InputError("not a picture") from error
        boxes, classes = [], []
        for colour, channel in ("red", 0), ("blue", 2):
            for rows, columns in ndimage.find_objects(ndimage.label(pixels[..., channel] > 200)[0]):
                boxes.append([columns.start, rows.start, columns.stop, rows.stop])
                classes.append(self.class_names.index(colour) if colour in self.class_names else 0)
        places, scores = np.zeros(len(boxes), int), np.full(len(boxes), 0.9)
        return Detections(
            places, np.array(boxes, float).reshape(-1, 4), np.array(classes, int), scores
        )

    def box_at(self, data, x, y):
        objects = self.find(data)
        return objects.take(
            ((objects.boxes[:, :2] <= (x, y)) & (objects.boxes[:, 2:] >= (x, y))).all(1)
        )


@dataclass
class Squares:
    """A folder of twelve pictures with its table, the notes so far, and each training's scenes."""

    path: Path
    images: Path
    backbone: str
    notes: list = field(default_factory=list)
    lessons: list = field(default_factory=list)

    def open(self, schema=None, find=True, **options):
        def progress(text, done, total):
            self.notes += [text] * (not total)

        schema = {"class": COLOURS} if schema is None else schema
        options |= {"schema": schema, "backbone": self.backbone, "progress": progress}
        return attrilens.label(self.path, self.images, find=find, **options)

    def box(self, work, *names, **who):
        """Box some pictures rightly, and return the last answer's id."""
        return [work.boxes.answer(work.boxes.ask(n, **who), squares_in(n), **who) for n in names][
            -1
        ]

    def read(self):
        return pd.read_csv(self.path, dtype=str, keep_default_na=False)

    def save(self, table):
        table.to_csv(self.path, index=False)

    def rows(self, name, columns=(*BOX, "class")):
        """A picture's rows, with numbers as such."""
        cells = self.read().query("image == @name")[list(columns)].to_numpy().tolist()
        return [tuple(int(cell) if cell.isdigit() else cell for cell in row) for row in cells]

    def fit(self, scenes, job, earlier=None, **options):
        self.lessons.append(scenes)
        sha256, source = next(iter(CHECKPOINTS.items()))
        shape = {"size": PATCH, "width": source.width, "grid": (1, 1), "layers": (1,)}
        tokeniser = Tokeniser(name="patches", version=1, sha256=sha256, precision="int8", **shape)
        example, count = Example(None, 0, scenes.objects.boxes, None), len(scenes.class_names)
        head = first_head([example], source.width, count, len(self.lessons))
        finder = SquareFinder(
            tokeniser, Scan((PATCH, PATCH)), (head,), scenes.class_names, np.full(count, 0.5)
        )
        return FinderFit(finder, np.empty(0, int), Detections.empty(), {})


@pytest.fixture
def squares(album, tmp_path, monkeypatch):
    (images := tmp_path / "images").mkdir()
    for name in (f"{number:02}.png" for number in range(12)):
        picture = Image.new("RGB", SIZE, (40, 90, 40))
        for xmin, ymin, xmax, ymax, colour in squares_in(name):
            ImageDraw.Draw(picture).rectangle((xmin, ymin, xmax - 1, ymax - 1), colour)
        picture.save(images / name)
    made = Squares(tmp_path / "labels.csv", images, str(album / "pixels.onnx"))
    monkeypatch.setattr(training, "fit_finder", made.fit)
    monkeypatch.setattr(start, "require_preset", bool)
    return made
