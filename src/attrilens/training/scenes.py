"""The whole pictures from which a table's boxes were cut."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from attrilens.images.backbones.base import Backbone
from attrilens.images.embed import embed
from attrilens.images.picture import Box, Picture, shuffled
from attrilens.images.seen_files import upright_sizes
from attrilens.model.job import Job

MOST_SCENES, MOST_CANDIDATES = 128, 512
# A picture of which one box covers this much is a picture of that object, and no scene.
SUBJECT_SHARE = 0.5


def scene_features(pictures: list[Picture], backbone: Backbone, job: Job) -> np.ndarray:
    """The features (s, d) of a sample of the whole pictures that have only small boxes."""
    boxes_of: defaultdict[Path | bytes, list[Box]] = defaultdict(list)
    for picture in pictures:
        if picture.box is not None:
            boxes_of[picture.source].append(picture.box)
    labelled_whole = {picture.source for picture in pictures if picture.box is None}
    candidates = [Picture(source) for source in boxes_of if source not in labelled_whole]
    candidates = [candidates[place] for place in shuffled(candidates)[:MOST_CANDIDATES]]

    sizes = upright_sizes([picture.source for picture in candidates])
    scenes = [
        picture
        for picture, (width, height) in zip(candidates, sizes, strict=True)
        if max(map(_area, boxes_of[picture.source])) < SUBJECT_SHARE * width * height
    ][:MOST_SCENES]
    if not scenes:
        return np.empty((0, backbone.width), np.float32)
    embedding = embed(
        scenes, backbone, progress=job.progress, mapper=job.mapper, expect_files=False
    )
    return np.asarray(embedding.features[:][embedding.ok])


def _area(box: Box) -> int:
    left, top, right, bottom = box
    return (right - left) * (bottom - top)
