"""The scenes that DETR is measured on, and pycocotools' figures for what it finds in them."""

import io
from collections.abc import Collection
from contextlib import redirect_stdout
from dataclasses import replace

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from attrilens.core.finding.boxes import areas
from attrilens.core.finding.detections import Detections
from attrilens.dataset.scenes import Scenes, scenes_of
from attrilens.io.tables.labels import read_dataset
from benchmarks.harness import data_folder

APASCAL_PICTURES = 600


def bccd(split: str) -> Scenes:
    """One of the published lists: ``train``, ``val``, ``trainval`` or ``test``."""
    folder = data_folder() / "bccd"
    names = (folder / f"ImageSets/Main/{split}.txt").read_text().split()
    return _only(scenes_of(read_dataset(folder)), names)


def apascal_test() -> Scenes:
    """An even sample of the test pictures."""
    folder = data_folder() / "apascal"
    scenes = scenes_of(read_dataset(folder / "test.csv", images=folder / "images"))
    names = sorted(picture.source.stem for picture in scenes.pictures)
    return _only(scenes, names[:: len(names) // APASCAL_PICTURES][:APASCAL_PICTURES])


def mean_average_precisions(scenes: Scenes, detections: Detections) -> tuple[float, float]:
    """mAP at an IoU of 0.5, and from 0.5 to 0.95."""
    with redirect_stdout(io.StringIO()):
        evaluation = COCOeval(_coco(scenes, scenes.objects), _coco(scenes, detections), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats[1], evaluation.stats[0]


def _only(scenes: Scenes, names: Collection[str]) -> Scenes:
    kept = np.flatnonzero([picture.source.stem in names for picture in scenes.pictures])
    inside = np.isin(scenes.objects.pictures, kept)
    objects = scenes.objects.take(inside)
    objects = replace(objects, pictures=np.searchsorted(kept, objects.pictures))
    pictures = [scenes.pictures[place] for place in kept]
    return Scenes(pictures, objects, scenes.class_names, scenes.rows[inside])


def _coco(scenes: Scenes, objects: Detections) -> COCO:
    corners, far_corners = np.hsplit(objects.boxes, 2)
    columns = {
        "id": range(1, len(objects) + 1),
        "image_id": objects.pictures.tolist(),
        "category_id": objects.classes.tolist(),
        "bbox": np.hstack([corners, far_corners - corners]).tolist(),
        "area": areas(objects.boxes).tolist(),
        "score": objects.scores.tolist(),
        "iscrowd": [0] * len(objects),
    }
    rows = zip(*columns.values(), strict=True)
    coco = COCO()
    coco.dataset = {
        "images": [{"id": place} for place in range(len(scenes.pictures))],
        "categories": [{"id": place} for place in range(len(scenes.class_names))],
        "annotations": [dict(zip(columns, row, strict=True)) for row in rows],
    }
    coco.createIndex()
    return coco
