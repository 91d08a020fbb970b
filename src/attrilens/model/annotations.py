"""Predictions in the formats of other tools."""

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
from attrilens.model.batch import Folder
from attrilens.model.finding import FoundObjects
from attrilens.model.job import Job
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


def names_of(batch: Features | FoundObjects, images: Folder) -> PictureNames:
    assert batch.pictures is not None
    sources = [
        b"" if row in batch.problems else picture.source
        for row, picture in enumerate(batch.pictures)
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
    """The answers that are given, by picture. A picture that could not be read is left out."""
    assert batch.pictures is not None
    has_class = answered(model, found, sure)[:, -1]
    labels = model.classes.at(np.where(has_class, found.classes, -1))
    chances, ids = rounded(found.class_probability), _texts(batch.carried, "id")
    answers, images = decoded_answers(model, found, sure), _bare_images(batch, names)
    for row in np.flatnonzero(batch.ok):
        picture = batch.pictures[row]
        if answers[row] or labels[row] or picture.box:
            chance = float(chances[row]) if labels[row] else None
            region = Region(ids[row], picture.box, labels[row], chance, answers[row])
            images[picture.source].regions.append(region)
    attributes, classes = model.schema.attributes, model.classes.names
    return Annotations(attributes, classes, _class_name(model), list(images.values()))


def annotated_objects(
    model: ModelContents, found: FoundObjects, format: str, images: Folder, job: Job
) -> bytes:
    """Described objects as a file of pre-annotations, whose boxes are marked as a model's too."""
    assert found.predictions is not None
    names = names_of(found, images)
    job.note(*setup_notes(format, names))
    annotated = _bare_images(found, names)
    first_places = {p.source: place for place, p in reversed(list(enumerate(found.pictures)))}
    for place, box, label, score, answers in zip(
        found.objects.pictures.tolist(),
        found.objects.boxes.astype(int).tolist(),
        found.objects.classes.tolist(),
        rounded(found.objects.scores).tolist(),
        decoded_answers(model, found.predictions, sure=None),
        strict=True,
    ):
        source = found.pictures[place].source
        if place == first_places[source]:  # An input may be named twice.
            region = Region(None, tuple(box), found.class_names[label], score, answers)
            annotated[source].regions.append(region)
    classes, pictures = list(found.class_names), list(annotated.values())
    return writer_of(format)(
        Annotations(model.schema.attributes, classes, _class_name(model), pictures, found=True)
    )


def decoded_answers(
    model: ModelContents, found: Predictions, sure: float | None
) -> list[dict[str, Any]]:
    """For each row, the answers that are given, by attribute. Guesses from words are left out."""
    schema, learned = model.schema, model.predictor.attributes
    answers = with_estimates(model, found.probabilities, found.decided)
    given = answered(model, found, sure)[:, :-1] & ~np.isnan(answers)
    given &= learned.labelled & ~learned.guessed
    return [
        {
            attribute.name: attribute.kind.decode(attribute, answers[row, span])
            for attribute, span in zip(schema.attributes, schema.spans, strict=True)
            if given[row, span].all()
        }
        for row in range(len(answers))
    ]


def _bare_images(
    batch: Features | FoundObjects, names: PictureNames
) -> dict[Path | bytes, AnnotatedImage]:
    """Each picture that could be read, without regions."""
    sources = [picture.source for picture in batch.pictures or ()]
    sizes, ids = upright_sizes(sources), _texts(batch.carried, "image_id")
    images: dict[Path | bytes, AnnotatedImage] = {}
    for row, source in enumerate(sources):
        if row not in batch.problems and source not in images:
            images[source] = AnnotatedImage(
                names.names[row], names.urls[row], ids[row], *sizes[row], regions=[]
            )
    return images


def _class_name(model: ModelContents) -> str:
    return model.record.columns.get("class") or "class"


def _texts(carried: pd.DataFrame, name: str) -> list[Any]:
    return [text_of(cell) or None for cell in carried.get(name, [None] * len(carried))]
