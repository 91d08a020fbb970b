"""Predictions in the formats of other tools."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from attrilens.dataset.features import Features
from attrilens.dataset.texts import text_of
from attrilens.errors import InputError, listing
from attrilens.images.seen_files import upright_sizes
from attrilens.io.formats import cvat_output, label_studio_output
from attrilens.io.formats.annotations import AnnotatedImage, Annotations, Region
from attrilens.io.formats.picture_names import PictureNames, picture_names
from attrilens.model.predictions import Predictions, answered, rounded, with_estimates
from attrilens.storage.contents import ModelContents

WRITERS: dict[str, Callable[[Annotations], bytes]] = {
    "coco": cvat_output.write_coco,
    "cvat": cvat_output.write_cvat,
    "cvat-labels": cvat_output.write_cvat_labels,
    "label-studio": label_studio_output.write_label_studio,
    "label-studio-interface": label_studio_output.write_interface,
}


def writer_of(format: str) -> Callable[[Annotations], bytes]:
    if format not in WRITERS:
        raise InputError(f"There is no format {format!r}. There are: {listing(WRITERS)}.")
    return WRITERS[format]


def names_of(batch: Features, images: str | os.PathLike[str] | None) -> PictureNames:
    assert batch.pictures is not None
    sources = [
        picture.source if ok else b"" for picture, ok in zip(batch.pictures, batch.ok, strict=True)
    ]
    given = [name or "" for name in _texts(batch.carried, "image")]
    from_a_tool = any(_texts(batch.carried, "image_id"))
    return picture_names(sources, given, Path(images) if images else None, from_a_tool)


def setup_notes(format: str, names: PictureNames) -> list[str]:
    """What the other tool needs before it takes the file."""
    if format == "cvat":
        return [
            "Before you upload this to CVAT, give its task the labels from --format cvat-labels."
        ]
    if format == "label-studio" and names.storage:
        return [
            "To show the pictures, start Label Studio with LOCAL_FILES_SERVING_ENABLED=true and "
            f"LOCAL_FILES_DOCUMENT_ROOT={names.document_root}, and add {names.storage} to the "
            "project as a Local files storage, without syncing it."
        ]
    return []


def annotations_of(
    model: ModelContents,
    batch: Features,
    names: PictureNames,
    found: Predictions,
    sure: float | None,
) -> Annotations:
    """The answers that are given, by picture. A picture that could not be read is left out, and so
    are guesses from words.
    """
    assert batch.pictures is not None
    given, own, schema = answered(model, found, sure), model.predictor.attributes, model.schema
    given[:, :-1] &= own.labelled & ~own.guessed
    labels = model.classes.at(np.where(given[:, -1], found.classes, -1))
    chances, images = rounded(found.class_probability), dict[object, AnnotatedImage]()
    image_ids, ids = (_texts(batch.carried, name) for name in ("image_id", "id"))
    answers = with_estimates(model, found.probabilities, found.decided)
    given[:, :-1] &= ~np.isnan(answers)
    sizes = upright_sizes([picture.source for picture in batch.pictures])
    for row in np.flatnonzero(batch.ok):
        picture, values = batch.pictures[row], dict[str, Any]()
        if picture.source not in images:
            images[picture.source] = AnnotatedImage(
                names.names[row], names.urls[row], image_ids[row], *sizes[row], regions=[]
            )
        for attribute, span in zip(schema.attributes, schema.spans, strict=True):
            if given[row, span].all():
                values[attribute.name] = attribute.kind.decode(attribute, answers[row, span])
        if values or labels[row] or picture.box:
            chance = float(chances[row]) if labels[row] else None
            region = Region(ids[row], picture.box, labels[row], chance, values)
            images[picture.source].regions.append(region)
    class_name = model.record.columns.get("class") or "class"
    return Annotations(schema.attributes, model.classes.names, class_name, list(images.values()))


def _texts(carried: pd.DataFrame, name: str) -> list[Any]:
    return [text_of(cell) or None for cell in carried.get(name, [None] * len(carried))]
