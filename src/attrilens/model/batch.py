"""The rows that a call is about, as features: embedded from pictures, or given."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.blocks.rows import Rows
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.features import Features
from attrilens.dataset.texts import text_of
from attrilens.errors import InputError, listing
from attrilens.images.backbones.base import Backbone
from attrilens.images.embed import embed
from attrilens.images.patches import head_logits
from attrilens.images.picture import Picture
from attrilens.io.feature_rows import match_rows
from attrilens.io.features import read_features
from attrilens.model.job import Job

Folder = str | os.PathLike[str] | None


def folder(images: Folder) -> Path | None:
    """The folder of images, which must be there if it is named."""
    if images is not None and not Path(images).expanduser().is_dir():
        raise InputError(f"There is no folder {images}.")
    return None if images is None else Path(images).expanduser()


def from_pictures(
    pictures: list[Picture], carried: pd.DataFrame, backbone: Backbone, job: Job
) -> Features:
    """Embed pictures, and name those that cannot be read."""
    if not pictures:
        raise InputError("Give at least one image, folder or table.")
    embedding = embed(pictures, backbone, progress=job.progress, mapper=job.mapper, cache=job.cache)
    batch = Features.of(embedding, carried)
    note_problems(batch.problems, carried, job)
    return replace(batch, rows=replace(batch.rows, mapper=job.mapper or map))


def with_head(batch: Features, backbone: Backbone | None, job: Job) -> Features:
    """A batch of pictures that was embedded without a `backbone`'s head, as the whole gives it."""
    if backbone is None or backbone.without_head is backbone:
        return batch
    logits, found = head_logits(batch.pictures or [], batch.hex_digests, backbone, job.progress)
    lost = dict.fromkeys(np.flatnonzero(~found).tolist(), "changed or gone since it was read")
    rows = Rows.of(np.hstack([batch.rows.load(), logits]), layout=backbone.layout)
    return replace(batch, rows=rows, backbone=backbone, problems=lost | batch.problems)


def open_features(features: Any, job: Job) -> Features:
    if isinstance(features, Features):
        return features
    return read_features(features, job.mapper or map)


def from_features(features: Features, dataset: Dataset | None, job: Job) -> Features:
    """The features of each row of `dataset`, or all of them as they are.

    A file that names its pictures is matched by them, and any other by position. NaN is refused,
    unless the file says that a picture failed.
    """
    if dataset is not None:
        if features.names and "image" in dataset.carried:
            names = [text_of(name) for name in dataset.carried["image"]]
            features = features.take(match_rows(features, names, dataset.boxes))
        elif dataset.feature_rows is not None:
            features = features.take(dataset.feature_rows)
        features = replace(features, carried=dataset.carried.reset_index(drop=True))
    note_problems(features.problems, features.carried, job)
    features.X.check_finite(features.source)
    return features


def note_problems(problems: dict[int, str], carried: pd.DataFrame, job: Job) -> None:
    """Name the rows that have no features, and stop if that is all of them."""
    if problems:
        names = carried["image"].to_numpy() if "image" in carried else None
        causes = listing(
            (f"{f'row {i}' if names is None else names[i]} ({why})" for i, why in problems.items()),
            20,
        )
        if len(problems) == len(carried):
            raise InputError(f"No picture could be read: {causes}.")
        job.note(f"{len(problems):,} of {len(carried):,} pictures could not be read: {causes}.")
