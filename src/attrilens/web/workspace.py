"""The model, folder and table that the app works on, kept in step with the files."""

import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fastapi import HTTPException

from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.files import Stamp, stamp_of
from attrilens.images.backbones.base import Backbone
from attrilens.images.depth import Levels
from attrilens.model.batch import folder as existing_folder
from attrilens.model.job import Job
from attrilens.model.worded import sample_of
from attrilens.storage.contents import ModelContents
from attrilens.storage.model_file import read_model
from attrilens.web.gallery import Gallery, list_folder
from attrilens.web.pictures import Pictures
from attrilens.web.review import Review
from attrilens.web.task import Task
from attrilens.web.teacher import Teacher
from attrilens.words.teacher import Sample


@dataclass(frozen=True)
class Loaded:
    """One state of the model file, with the pictures as its backbone describes them."""

    saved: ModelContents | None
    stamp: Stamp
    gallery: Gallery
    scan: Task

    @property
    def model(self) -> ModelContents:
        if self.saved is None:
            raise HTTPException(409, "There is no model yet. Answer a page first.")
        return self.saved


class Workspace:
    """Shared by all requests. What it hands out is never changed, only replaced."""

    labelling = False

    def __init__(self, model_file: Path, images: Path | None, labels: Path | None) -> None:
        self.model_file, self.images = Path(model_file).expanduser(), existing_folder(images)
        self.labels = self._find_labels() if labels is None else Path(labels).expanduser()
        if self.labels and not self.labels.exists():
            raise InputError(f"The table {labels} does not exist.")
        beside = self.labels and (self.labels if self.labels.is_dir() else self.labels.parent)
        self.root = self.images or beside
        self.pictures = Pictures(self.root)
        self._lock = threading.Lock()
        self._review: tuple[Stamp, ModelContents, Review, Task] | None = None
        self._loaded = self._first()
        self.teacher = Teacher(self._look)

    def start(self) -> None:
        self._loaded.scan.start()

    def close(self) -> None:
        self._loaded.scan.stop()
        self.teacher.stop()
        if self._review:
            self._review[3].stop()

    def current(self) -> Loaded:
        """The model as its file has it now, or as it last was if the file cannot be read."""
        with self._lock:
            if (stamp := stamp_of(self.model_file)) != self._loaded.stamp:
                self._loaded = replace(self._loaded, stamp=stamp)
                with suppress(InputError):
                    self._loaded = self._following(read_model(self.model_file))
            return self._loaded

    def levels(self) -> Levels:
        """The scale on which the model sees deep pictures, to show them the same way."""
        backbone = self._loaded.model.backbone
        return backbone.levels if backbone else {}

    def review(self) -> tuple[Review, Task]:
        """The audit of the table as it is now. The first call starts it."""
        if self.labels is None:
            raise HTTPException(404, "There is no table to audit. Start the app with --labels.")
        model, stamp = self.current().model, stamp_of(self.labels)
        with self._lock:
            last = self._review
            same = (
                last
                and last[1].same_training(model)
                and last[1].classes.names == model.classes.names
            )
            if last is None or last[0] != stamp or not same:
                if last:
                    last[3].stop()
                review = Review(self.labels, self.images, model, self.pictures)
                self._review = last = stamp, model, review, Task(review.run)
                last[3].start()
            return last[2:]

    def _first(self) -> Loaded:
        stamp, model = stamp_of(self.model_file), read_model(self.model_file)
        if self.images or self.labels:
            model.own_backbone()
        return self._with_gallery(model, stamp)

    def _following(self, model: ModelContents) -> Loaded:
        """The next state, now that the file holds `model`."""
        if model.backbone == self._loaded.model.backbone:
            return replace(self._loaded, saved=model)
        self._loaded.scan.stop()
        self.teacher.stop()
        self.teacher = Teacher(self._look)
        loaded = self._with_gallery(model, self._loaded.stamp)
        loaded.scan.start()
        return loaded

    def _with_gallery(self, model: ModelContents, stamp: Stamp) -> Loaded:
        gallery = Gallery()
        return Loaded(model, stamp, gallery, Task(partial(self._scan, gallery, model.backbone)))

    def _scan(self, gallery: Gallery, backbone: Backbone | None, progress: Progress) -> None:
        if backbone:
            backbone.start(progress)
        if backbone and self.images:
            pool, rows = list_folder(self.images, backbone, self.pictures, progress)
            gallery.show(pool, rows)
            pool.fill(progress, lambda: self._score_ahead(gallery))
            pool.note_failures(progress)

    def _look(self, progress: Progress) -> Sample:
        if (pool := self._loaded.gallery.pool) is None or not pool.pictures:
            raise InputError("Words need a folder. Start the app with --images, and let it list.")
        return sample_of(list(pool.pictures), pool.backbone, Job(progress))

    def _score_ahead(self, gallery: Gallery) -> None:
        if (loaded := self._loaded).gallery is gallery:
            gallery.scored(loaded.model)

    def _find_labels(self) -> Path | None:
        places = [self.images, self.images.absolute().parent] if self.images else []
        return next((path for place in places if (path := place / "labels.csv").is_file()), None)
