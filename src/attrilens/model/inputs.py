"""Taking in the rows that a model is asked about."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.progress import silent
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.features import Features
from attrilens.errors import InputError
from attrilens.images.picture import Box, Picture
from attrilens.io.formats.splits import Part
from attrilens.io.inputs import read_inputs
from attrilens.model.batch import Folder, folder, from_features, from_pictures, open_features
from attrilens.model.job import Job
from attrilens.storage.contents import ModelContents
from attrilens.sync.current import CurrentTable, open_current
from attrilens.sync.view import Sources


def for_features(model: ModelContents, features: Any, job: Job) -> tuple[ModelContents, Any]:
    """The model that answers for `features`, and those opened. It is without its attention head if
    they lack that head's columns, which only pictures can give.
    """
    if features is None or model.predictor.fallback is None:
        return model, features
    features = open_features(features, job)
    if features.backbone:
        has_head = features.backbone.identity == model.own_backbone().identity
    else:
        has_head = features.rows.width != model.predictor.fallback.width
    if has_head:
        return model, features
    _fitting_features(model.without_head, features, job)
    job.note(
        "These features lack what the model's attention head reads, so it answers without that "
        "head, and less well. Give it the pictures, or embed with --backbone set to its file."
    )
    return model.without_head, features


def load_without_head(
    model: ModelContents, inputs: Any, images: Folder, features: Any, job: Job
) -> Features:
    """`load_batch`, for work in which an attention head has no part."""
    reader, features = for_features(model, features, Job(silent, job.mapper))
    reader = model.without_head if features is None else reader
    return load_batch(reader, inputs, images, features, job)


def load_batch(
    model: ModelContents,
    inputs: Any,
    images: Folder,
    features: Any,
    job: Job,
    group: str | None = None,
) -> Features:
    """Embed `inputs`; or take `features`, whose rows `inputs` may name in a table."""
    if features is None:
        pictures, carried = load_pictures(model, inputs, images, job, group)
        return from_pictures(pictures, carried, model.own_backbone(), job)
    tables = [] if inputs is None else inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(tables) > 1:
        raise InputError("Features go with one table at most.")
    if tables:
        return load_labelled(model, tables[0], images, features, job, group=group)[1]
    return from_features(_fitting_features(model, features, job), None, job)


def load_pictures(
    model: ModelContents,
    inputs: Any,
    images: Folder,
    job: Job,
    group: str | None = None,
    every_picture: bool = False,
) -> tuple[list[Picture], pd.DataFrame]:
    """`read_inputs` by the model's column names."""
    if inputs is None:
        raise InputError("Give at least one image, folder or table, or features.")
    if isinstance(inputs, np.ndarray) and inputs.dtype.kind in "biuf":
        raise InputError("Pass an array of features as features=, or a picture as an image.")
    model.own_backbone()
    usual = model.record.columns
    return read_inputs(
        inputs,
        images=folder(images),
        usual=usual,
        group=group,
        every_picture=every_picture,
        progress=job.progress,
    )


def one_picture(image: Any, box: Box | None) -> Picture:
    if len(pictures := read_inputs(image)[0]) != 1:
        raise InputError(f"This takes one image, but got {len(pictures):,}.")
    return replace(pictures[0], box=box or pictures[0].box)


def load_labelled(
    model: ModelContents,
    source: Any,
    images: Folder,
    features: Any,
    job: Job,
    part: Part = None,
    group: str | None = None,
) -> tuple[Dataset, Features]:
    """Read a table by the model's attributes and column names, with its rows' features."""
    current = open_labelled(model, source, images, features, job, part)
    return read_labelled(model, current, job, part=part, group=group)


def open_labelled(
    model: ModelContents, source: Any, images: Folder, features: Any, job: Job, part: Part = None
) -> CurrentTable:
    """Open a table whose rows are of pictures, or of `features` that fit the model."""
    given = None if features is None else _fitting_features(model, features, job)
    return open_current(source, Sources(folder(images), given), job.progress, part)


def read_labelled(
    model: ModelContents, current: CurrentTable, job: Job, **options: Any
) -> tuple[Dataset, Features]:
    """`load_labelled` for a table that is open. `options` go to `read_dataset`."""
    dataset = current.dataset(schema=model.schema, usual=model.record.columns, **options)
    job.note(*dataset.notes)
    if (features := current.sources.features) is not None:
        return dataset, from_features(features, dataset, job)
    return dataset, from_pictures(
        dataset.pictures or [], dataset.carried, model.own_backbone(), job
    )


def trained_on(model: ModelContents, batch: Features) -> np.ndarray:
    """Which rows of a batch were among the training rows, or are near-copies of one."""
    seen = np.isin(batch.fingerprints(), model.fingerprints).max(0)
    if not seen.all():
        hashes = batch.picture_hashes
        unseen = None if hashes is None else hashes[~seen]
        seen[~seen] = model.near_copies.holds(batch.X.select(~seen), unseen)
    return batch.spread(seen, False)


def _fitting_features(model: ModelContents, source: Any, job: Job) -> Features:
    """Read features, and refuse those that the model does not take."""
    features, backbone, width = open_features(source, job), model.backbone, model.predictor.width
    if backbone and backbone.without_head is backbone:
        features = features.without_head()
    if backbone and (maker := features.backbone) and maker != backbone:
        same_network = maker.identity == backbone.identity
        how = "with another scale for deep pictures" if same_network else maker.name
        raise InputError(
            f"{features.source} came from another backbone ({how}) than the model's "
            f"({backbone.name}). Embed again with --backbone set to the model's file."
        )
    if features.rows.width != width:
        made = f", from the backbone {backbone.name}" if backbone else ""
        raise InputError(
            f"{features.source} has {features.rows.width:,} columns, but the model takes "
            f"{width:,}{made}."
        )
    if model.predictor.layout.probe:  # A bare array does not say which columns have seen labels.
        return replace(features, rows=replace(features.rows, layout=model.predictor.layout))
    return features
