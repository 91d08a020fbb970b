"""Our files as Datumaro reads them, and its files as we do. CVAT exports through it.

These run if ATTRILENS_DATUMARO names a Python that has Datumaro.
"""

import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import attrilens
from attrilens.io.tables.labels import read_dataset

CONVERT = """
import sys, datumaro
source, format, target, *formats = sys.argv[1:]
dataset = datumaro.Dataset.import_from(source, format)
for each in formats:
    more = {"allow_undeclared_attrs": True} if each == "cvat" else {}
    dataset.export(f"{target}/{each}", each, **more)
"""
DRAW = """
import sys, datumaro as dm, numpy as np
mask = np.zeros((80, 100), bool)
mask[20:60, 10:60] = True

def item(name, subset, shape, **attributes):
    attributes |= {"occluded": False}
    turned = dm.Bbox(30, 35, 40, 10, label=0, attributes=attributes | {"rotation": 90.0})
    annotation = dm.Mask(mask, label=1, attributes=attributes) if shape == "mask" else turned
    picture = dm.Image.from_numpy(np.zeros((80, 100, 3), np.uint8), ext=".png")
    return dm.DatasetItem(name, subset=subset, media=picture, annotations=[annotation])

dataset = dm.Dataset.from_iterable([
    item("site 1/a b", "Train", "box", colour="red"),
    item("site 2/a b", "Train", "box", colour="__undefined__"),
    item("site 2/c", "Train", "box", colour="blue"),
    item("site 2/d", "Train", "mask", colour="red"),
    item("site 1/e f", "Test", "box", colour="red"),
], categories=["cat", "dog"])
dataset.export(sys.argv[1] + "/coco", "coco_instances", save_media=True)
dataset.export(sys.argv[1] + "/voc", "voc_detection", save_media=True, label_map="source")
"""


@pytest.fixture(scope="module")
def datumaro():
    if not (python := os.environ.get("ATTRILENS_DATUMARO")):
        pytest.skip("set ATTRILENS_DATUMARO to a Python that has Datumaro")

    def run(script, *arguments):
        done = subprocess.run([python, "-I", "-c", script, *arguments], capture_output=True)
        assert done.returncode == 0, done.stderr.decode()

    return run


def by_name(labels):
    order = np.argsort([picture.source for picture in labels.pictures])
    return [labels.pictures[row] for row in order], labels.y[order], labels.Y[order]


@pytest.mark.parametrize(
    ("format", "name", "theirs"),
    [
        ("coco", "annotations/instances_default.json", "coco_instances"),
        ("cvat", "default.xml", "cvat"),
    ],
)
def test_our_answers_keep_their_marks_in_each_of_its_formats(
    datumaro, album, tmp_path, format, name, theirs
):
    model, images = attrilens.load(album / "model.attrilens"), album / "images"
    boxes = pd.read_csv(album / "labels.csv")[["image"]][:8].assign(
        xmin=2, ymin=1, xmax=60, ymax=64
    )
    (beside := tmp_path / "images" / ("default" if format == "coco" else "")).mkdir(parents=True)
    for image in boxes.image:
        shutil.copy(images / image, beside)
    (tmp_path / "annotations").mkdir()
    (tmp_path / name).write_bytes(model.annotate(boxes, format, images=images, anyway=True))
    datumaro(CONVERT, tmp_path / name, theirs, tmp_path, "coco_instances", "cvat")
    said = model.predict(boxes, images=images, anyway=True)
    for folder in tmp_path / "coco_instances", tmp_path / "cvat":
        assert not read_dataset(folder, images=images).answered.any()
        labels = read_dataset(folder, images=images, with_model_cells=True)
        pictures, y, Y = by_name(labels)
        assert [(p.source.name, p.box) for p in pictures] == [
            (image, (2, 1, 60, 64)) for image in boxes.image
        ]
        assert [labels.class_names[k] for k in y] == said["class"].tolist()
        assert Y[:, labels.schema.find("top")].tolist() == (said.top > 0.5).tolist()


def test_its_masks_turned_boxes_subfolders_and_splits(datumaro, tmp_path):
    datumaro(DRAW, tmp_path)
    for format in "coco", "voc":
        labels = read_dataset(tmp_path / format, part="training", attributes="colour")
        pictures, _, Y = by_name(labels)
        names = ["/".join(picture.source.parts[-2:]) for picture in pictures]
        assert names[:3] == ["site 1/a b.png", "site 2/a b.png", "site 2/c.png"]
        assert all(picture.source.is_file() for picture in pictures)
        np.testing.assert_allclose(pictures[0].box, (45, 20, 55, 60), atol=1)
        assert labels.schema.columns == ["colour=blue", "colour=red"]
        np.testing.assert_array_equal(Y[:3, 1], [1, np.nan, 0])
        assert len(read_dataset(tmp_path / format, part="evaluation").y) == 1
    (mask,) = (p for p in read_dataset(tmp_path / "coco").pictures if p.source.stem == "d")
    np.testing.assert_allclose(mask.box, (10, 20, 60, 60), atol=1)
