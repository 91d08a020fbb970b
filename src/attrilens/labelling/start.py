"""Starting to label."""

import os
from pathlib import Path
from typing import Any

from attrilens.core.progress import Callback, Progress
from attrilens.errors import InputError
from attrilens.files import refuse_overwrite
from attrilens.images.backbones.base import Backbone
from attrilens.images.backbones.registry import choose_backbone
from attrilens.images.backbones.starting import require_device
from attrilens.images.backbones.tokeniser import require_preset
from attrilens.images.picture import Picture
from attrilens.images.sources import refuse_mostly_missing
from attrilens.io.tables.declared import SchemaSource
from attrilens.labelling.boxes.beginning import begin_boxing
from attrilens.labelling.boxes.work import BoxLabelling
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
    find: bool = False,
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
    find : bool
        Whether to draw boxes around the objects, with a finder that learns to propose them. The
        result then has `boxes`, and pages ask about the objects. The table stays so from then on.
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
            table, images, schema, features, backbone, output, labeller, job.progress, device, find
        )
        work.read_pictures(job.progress)
        if words and isinstance(work, BoxLabelling) and not work.features.ok.any():
            job.note("Words need objects to look at. Box a few pictures, and start again.")
        elif words:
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
    find: bool = False,
) -> Labelling:
    """Do `label`, but embed nothing yet."""
    if not isinstance(table, str | os.PathLike):
        raise InputError(f"Answers go to a file, so give a path, not a {type(table).__name__}.")
    if features is not None and backbone is not None:
        raise InputError("Features are already made, so they take no backbone.")
    if find and features is not None:
        raise InputError("Boxes are drawn on pictures, so finding takes no features.")
    if find and backbone is not None:
        require_preset(_chosen(backbone, [], progress))
    require_device(device)
    path, job = Path(table).expanduser(), Job(progress)
    if output is not None:
        refuse_overwrite(output, [path])
    saved = None if output is None else model_at(output)
    given = None if features is None else open_features(features, job).without_head()
    sources = Sources(folder(images), given)
    output = None if output is None else Path(output).expanduser()
    synced = open_for_labelling(path, sources, schema, labeller, progress, find)
    if given is not None:
        return Labelling(synced, given, job, output)
    pictures = synced.view.dataset.pictures or []
    refuse_mostly_missing({picture.source: None for picture in pictures})
    # Work that is taken up again goes on with its model's backbone.
    named = backbone or (saved.backbone if saved else None)
    source = _chosen(named, pictures, progress).without_head.on(device)
    if not find and not synced.record.boxes.begun:
        return Labelling(synced, source, job, output)
    require_preset(source)
    begin_boxing(synced, progress)
    finder = saved.finder.on(device) if saved and saved.finder else None
    return BoxLabelling(synced, source, job, output, finder)


def _chosen(named: str | Backbone | None, pictures: list[Picture], progress: Progress) -> Backbone:
    return named if isinstance(named, Backbone) else choose_backbone(named, pictures, progress)
