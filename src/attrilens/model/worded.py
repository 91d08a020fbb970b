"""What words add to training, and classes that are learned from their words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.feature_layout import size_of
from attrilens.core.kernel.prior import TeacherScores
from attrilens.core.new_classes.matching import MAX_COST, NewClass
from attrilens.core.progress import silent
from attrilens.dataset.schema import Attribute, Names, Schema, names_in
from attrilens.dataset.texts import fold
from attrilens.errors import InputError, listing
from attrilens.images.backbones.base import Backbone
from attrilens.images.picture import Picture, picture_files, shuffled
from attrilens.io.inputs import read_inputs
from attrilens.io.paths import images_in, last_part
from attrilens.model.batch import Folder, folder
from attrilens.model.descriptions import add_class, with_examples
from attrilens.model.job import Job
from attrilens.storage.contents import ModelContents
from attrilens.words.examples import pick_examples
from attrilens.words.phrases import phrases_of
from attrilens.words.teacher import SAMPLE, Sample, look_at, teacher_scores

# A table with fewer rows shows the teacher the other pictures of its folder too.
FEW_ROWS = 500


@dataclass(frozen=True)
class Words:
    """The teacher's `sample`, and the table's `classes` with any words for them."""

    sample: Sample
    classes: Attribute

    def scores(self, schema: Schema, class_names: Sequence[str], job: Job) -> TeacherScores:
        classes = replace(self.classes, values=tuple(class_names)) if class_names else None
        found = teacher_scores(self.sample, schema.attributes, classes, job.progress)
        return TeacherScores(self.sample.X, found)

    def with_other_classes(self, model: ModelContents, y: np.ndarray, job: Job) -> ModelContents:
        """Add each of the table's classes that has no row, from examples that its name finds.

        Such classes are as rare as the labels `y` suggest: by Good and Turing's estimate, all of
        them together are as common as the classes with one row. They are held back to match.
        """
        names, sizes = self.classes.values, np.bincount(y[y >= 0])
        lacking = [name for name in names if fold(name) not in map(fold, model.classes.trained)]
        unseen, absent = float((sizes == 1).sum() + 0.5) / float(sizes.sum() + 1), []
        for name in lacking:
            words = phrases_of(self.classes, True)[names.index(name)][-1]
            others = [other for other in names if other != name]
            if not len(places := pick_examples(self.sample, words, others, job.progress)):
                absent.append(name)
                continue
            unknown = np.full(len(model.schema.columns), np.nan, np.float32)
            limit = min(unseen / len(lacking) / 4, MAX_COST)
            item = NewClass(unknown, max_cost=limit, words=words, of_table=True)
            X = np.pad(self.sample.X[places], [(0, 0), (0, size_of(model.predictor.layout.probe))])
            model = add_class(model, name, with_examples(model, item, X), Job(silent))
            item = model.classes.added[name]
            item = replace(item, penalty=max(item.penalty, math.log(1 / unseen - 1)))
            model = model.with_classes(added={**model.classes.added, name: item})
        if found := [name for name in lacking if name not in absent]:
            job.note(
                f"These classes have no row, and are guessed from their names: {listing(found)}."
            )
        if absent:
            job.note(
                f"These classes have no row, and their names fit no picture: {listing(absent)}."
            )
        return model


def sample_of(
    pictures: list[Picture], backbone: Backbone, job: Job, more: Path | None = None
) -> Sample:
    """Show the teacher a sample of `pictures`; if they are few, of the folder `more` too.

    Beside a table of boxes, the folder's pictures are whole scenes, and no more of the same.
    """
    has_boxes = any(picture.box is not None for picture in pictures)
    if more and len(pictures) < FEW_ROWS and not has_boxes:
        listed = picture_files(pictures)
        if others := [Picture(file) for file in images_in(more) if file not in listed]:
            job.note(f"The table is short, so the teacher of words also sees others from {more}.")
            pictures = [*pictures, *others]
    return look_at(pictures, shuffled(pictures)[:SAMPLE], backbone, job.progress, job.mapper)


def examples_in(
    model: ModelContents, sample: Sample, words: str, name: str, job: Job
) -> np.ndarray:
    """The places in `sample` that fit `words` better than any of the model's other classes."""
    if not words.strip():
        raise InputError("Give some words that say what the class is, such as 'a zebra'.")
    others = [other for other in model.classes.names if fold(other) != fold(name)]
    return pick_examples(sample, words.strip(), others, job.progress)


def find_examples(
    model: ModelContents, words: str, pool: Any, images: Folder, job: Job, name: str = ""
) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows of `pool` that the teacher picks, and their features."""
    usual = model.record.columns
    pictures, carried = read_inputs(pool, images=folder(images), usual=usual, progress=job.progress)
    sample = sample_of(pictures, model.own_backbone().without_head, job)
    if len(pictures) > SAMPLE:
        job.note(f"The teacher of words saw {SAMPLE:,} of the {len(pictures):,} pictures.")
    places = examples_in(model, sample, words, name, job)
    return carried.iloc[sample.rows[places]], sample.X[places]


def with_found_examples(
    model: ModelContents,
    name: str,
    item: NewClass,
    words: str,
    pool: Any,
    images: Folder,
    without: Names,
    job: Job,
) -> NewClass:
    """`item` with the examples that `words` find in `pool`, less the pictures in `without`."""
    found, X = find_examples(model, words, pool, images, job, name)
    names, kept = [str(image) for image in found["image"]], np.ones(len(found), bool)
    files = list(map(last_part, names))
    for wrong in names_in(without, [*names, *files]):
        if not any(struck := [wrong in own for own in zip(names, files, strict=True)]):
            raise InputError(f"{wrong!r} is not among the examples: {listing(files, 20)}.")
        kept &= ~np.array(struck)
    if not kept.any():
        raise InputError(f"The pool holds no picture of {words!r}, so nothing was added.")
    job.note(
        f"These {kept.sum()} examples are model-labelled, picked for {words!r}: "
        f"{listing(compress(files, kept), 20)}. Strike out wrong ones with --without."
    )
    return with_examples(model, replace(item, words=words), X[kept])
