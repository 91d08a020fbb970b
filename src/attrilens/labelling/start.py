"""Starting to label."""

import os
from pathlib import Path
from typing import Any

from attrilens.core.progress import Callback, Progress
from attrilens.dataset.features import Features
from attrilens.errors import InputError
from attrilens.files import refuse_overwrite
from attrilens.images.backbones.base import Backbone
from attrilens.images.backbones.registry import choose_backbone
from attrilens.images.backbones.starting import require_device
from attrilens.images.sources import refuse_mostly_missing
from attrilens.io.tables.declared import SchemaSource
from attrilens.labelling.opening import open_for_labelling
from attrilens.labelling.work import Labelling
from attrilens.model.batch import Folder, folder, open_features
from attrilens.model.job import Job, start
from attrilens.model.saving import model_at
from attrilens.sync.view import Sources


def label(
    table: str | os.PathLike[str],
    images: Folder = None,
    *,
    schema: SchemaSource = None,
    words: bool = False,
    features: Any = None,
    backbone: str | Backbone | None = None,
    output: Folder = None,
    labeller: str = "",
    device: str | None = None,
    progress: Callback | None = None,
) -> Labelling:
    """Label a table a page at a time, with a model that picks the pages and guesses the answers.

    Parameters
    ----------
    table : path
        It is made if it is not there, with a row for each picture. One that has boxes or labels is
        taken up as it is. Its schema is kept beside it.
    images : path, optional
        The folder of pictures; by default the table's own.
    schema : dict or path, optional
        The attributes and classes to ask about, beside those that the table has.
    words, features, backbone, device, progress
        As in `train`.
    output : path, optional
        Where `Labelling.model` saves.
    labeller : str, optional
        The name to record with each answer.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> X, folder = np.random.default_rng(0).normal(size=(300, 4)), tempfile.TemporaryDirectory()
    >>> work = label(f"{folder.name}/labels.csv", features=X, schema={"big": "yes/no"})
    >>> for _ in range(3):
    ...     page = work.ask()
    ...     _ = work.answer(page, X[page.rows, 0] > 0)
    >>> work.model().predict(features=[[2, 0, 0, 0]]).tags.tolist()
    ['big']
    >>> folder.cleanup()
    """
    with start(progress) as job:
        work = open_labelling(
            table, images, schema, features, backbone, output, labeller, job.progress, device
        )
        work.read_pictures(job.progress)
        if words:
            work.learn_words(job.progress)
        if work.features.pool:
            work.features.pool.note_failures(job.progress)
    return work


def open_labelling(
    table: str | os.PathLike[str],
    images: Folder,
    schema: SchemaSource,
    features: Any,
    backbone: str | Backbone | None,
    output: Folder,
    labeller: str,
    progress: Progress,
    device: str | None = None,
) -> Labelling:
    """Do `label`, but embed nothing yet."""
    if not isinstance(table, str | os.PathLike):
        raise InputError(f"Answers go to a file, so give a path, not a {type(table).__name__}.")
    if features is not None and backbone is not None:
        raise InputError("Features are already made, so they take no backbone.")
    require_device(device)
    path, job = Path(table).expanduser(), Job(progress)
    if output is not None:
        refuse_overwrite(output, [path])
    saved = None if output is None else model_at(output)
    given = None if features is None else open_features(features, job).without_head()
    synced = open_for_labelling(path, Sources(folder(images), given), schema, labeller, progress)
    source: Backbone | Features | None = given
    if source is None:
        pictures = synced.view.dataset.pictures or []
        refuse_mostly_missing({picture.source: None for picture in pictures})
        # Work that is taken up again goes on with its model's backbone.
        named = backbone or (saved.backbone if saved else None)
        if not isinstance(named, Backbone):
            named = choose_backbone(named, pictures, progress)
        source = named.without_head.on(device)
    return Labelling(synced, source, job, None if output is None else Path(output).expanduser())
