"""Pictures to features, for a user who wants the features themselves."""

from dataclasses import replace
from typing import Any

import numpy as np

from attrilens.core.progress import Callback
from attrilens.dataset.features import Features
from attrilens.errors import InputError
from attrilens.files import check_writable, refuse_overwrite
from attrilens.images.backbones.base import Backbone
from attrilens.images.backbones.registry import choose_backbone
from attrilens.images.embed import embed as embed_pictures
from attrilens.images.picture import picture_files
from attrilens.io.features import write_features
from attrilens.io.inputs import read_inputs
from attrilens.model.batch import Folder, folder, note_problems
from attrilens.model.job import start


def embed(
    inputs: Any,
    *,
    images: Folder = None,
    backbone: str | Backbone | None = None,
    output: Folder = None,
    device: str | None = None,
    scheduler: Any = None,
    progress: Callback | None = None,
) -> np.ndarray:
    """Turn pictures into features.

    Parameters
    ----------
    inputs : path, DataFrame, PIL image, bytes, or a list of them
        Image files, folders and tables.
    images : path, optional
        The folder that a table's image names start from.
    backbone : str or Backbone, optional
        A name, or a model's ``backbone``. That includes any attention head, which has seen the
        model's labels: predict from such an array, but do not train on it.
    output : path, optional
        A ``.npy`` file to write, which also records the backbone and each row's picture.
    device, scheduler, progress
        As in `train`.

    Returns
    -------
    ndarray of shape (n, d), with NaN in the rows of pictures that cannot be read. Many rows
    are mapped from the disk, and not held in memory.
    """
    with start(progress, scheduler) as job:
        pictures, carried = read_inputs(inputs, images=folder(images), progress=job.progress)
        if not pictures:
            raise InputError("Give at least one image, folder or table.")
        if output is not None:
            refuse_overwrite(output, picture_files(pictures))
            check_writable(output)
        if not isinstance(backbone, Backbone):
            backbone = choose_backbone(backbone, pictures, job.progress)
        backbone = backbone.on(device)
        embedding = embed_pictures(pictures, backbone, progress=job.progress, mapper=job.mapper)
        features = Features.of(embedding, carried)
        note_problems(features.problems, carried, job)
    if output is not None:
        # Pictures in memory have no names that a table could use.
        unnamed = any(isinstance(p.source, bytes) and p.source for p in pictures)
        write_features(output, replace(features, names=None) if unnamed else features)
    return embedding.features[:]
