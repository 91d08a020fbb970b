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
from attrilens.images.backbones.starting import require_device
from attrilens.images.depth import Levels
from attrilens.images.embed import Embedding
from attrilens.labelling.review import Review
from attrilens.model.batch import folder as existing_folder
from attrilens.model.job import Job
from attrilens.model.worded import sample_of
from attrilens.storage.contents import ModelContents
from attrilens.storage.model_file import read_model
from attrilens.web.audit import Audit
from attrilens.web.gallery import Gallery, list_folder
from attrilens.web.object_gallery import fill_with_objects
from attrilens.web.pictures import Pictures
from attrilens.web.task import Task
from attrilens.web.teacher import Teacher
from attrilens.web.teaching import Teaching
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
    """Shared by all requests. What it hands out is never changed, only replaced.

    With `teaching`, the model file follows the table, and need not be there yet.
    """

    def __init__(
        self,
        model_file: Path,
        images: Path | None,
        labels: Path | None,
        labeller: str = "",
        teaching: Teaching | None = None,
        device: str | None = None,
    ) -> None:
        require_device(device)
        self._device = device
        self.model_file, self.images = Path(model_file).expanduser(), existing_folder(images)
        self.labels = self._find_labels() if labels is None else Path(labels).expanduser()
        if self.labels and not self.labels.exists():
            raise InputError(f"The table {labels} does not exist.")
        beside = self.labels and (self.labels if self.labels.is_dir() else self.labels.parent)
        self.root, self.teaching = self.images or beside, teaching
        self.pictures = teaching.pictures if teaching else Pictures(self.root)
        self._labeller, self._lock = labeller, threading.Lock()
        self._audit: Audit | None = None
        self._loaded = self._first()
        self.teacher = Teacher(teaching.learn_words if teaching else self._look)

    def start(self) -> None:
        self._loaded.scan.start()
        if self.teaching:
            self.teaching.saver.start()
            # Work that was begun with words goes on with them.
            saved = self.current().saved
            if self.teaching.words or (saved and saved.record.guessed is not None):
                self.teacher.start()

    def close(self) -> None:
        if self.teaching:
            self.teaching.saver.close()
        self._loaded.scan.stop()
        self.teacher.stop()
        if self._audit:
            self._audit.task.stop()

    def current(self) -> Loaded:
        """The model as its file has it now, or as it last was if the file cannot be read."""
        with self._lock:
            teaching, scanned = self.teaching, self._loaded.scan.status.state == "done"
            if teaching and scanned and teaching.work.features.pending:  # The table has new rows.
                self._loaded = replace(self._loaded, scan=Task(teaching.read_pictures))
                self._loaded.scan.start()
            if (stamp := stamp_of(self.model_file)) != self._loaded.stamp:
                self._loaded = replace(self._loaded, stamp=stamp)
                with suppress(InputError):
                    self._loaded = self._following(read_model(self.model_file).on(self._device))
            return self._loaded

    def levels(self) -> Levels:
        """The scale on which the model sees deep pictures, to show them the same way."""
        backbone = self.teaching.pool.backbone if self.teaching else self._loaded.model.backbone
        return backbone.levels if backbone else {}

    def audit(self) -> Audit:
        """The audit of the table as it is now. The first call starts it."""
        if self.labels is None:
            raise HTTPException(404, "There is no table to audit. Start the app with --labels.")
        model = self.current().model
        with self._lock:
            if self._audit is None or not self._audit.is_current(model):
                if self._audit:
                    self._audit.task.stop()
                self._audit = Audit(model, self.labels, self.images, self._labeller)
                self._audit.task.start()
            return self._audit

    def last_review(self) -> Review:
        """The review whose suspects were last listed. It follows the table's later changes."""
        return (self._audit or self.audit()).review

    def _first(self) -> Loaded:
        if teaching := self.teaching:
            return Loaded(None, None, teaching.gallery, Task(teaching.read_pictures))
        stamp, model = stamp_of(self.model_file), read_model(self.model_file).on(self._device)
        if self.images or self.labels:
            model.own_backbone()
        return self._with_gallery(model, stamp)

    def _following(self, model: ModelContents) -> Loaded:
        """The next state, now that the file holds `model`."""
        if self.teaching:
            fits = _pool_backbone(model) == self.teaching.pool.backbone
            return replace(self._loaded, saved=model if fits else None)
        if _pool_makers(model) == _pool_makers(self._loaded.model):
            return replace(self._loaded, saved=model)
        self._loaded.scan.stop()
        self.teacher.stop()
        self.teacher = Teacher(self._look)
        loaded = self._with_gallery(model, self._loaded.stamp)
        loaded.scan.start()
        return loaded

    def _with_gallery(self, model: ModelContents, stamp: Stamp) -> Loaded:
        gallery = Gallery()
        scan = Task(partial(self._scan, gallery, model))
        return Loaded(model, stamp, gallery, scan)

    def _scan(self, gallery: Gallery, model: ModelContents, progress: Progress) -> None:
        if backbone := _pool_backbone(model):
            backbone.start(progress)
        if not backbone or not self.images:
            return
        pictures, rows = list_folder(self.images, self.pictures, progress)
        score_ahead = partial(self._score_ahead, gallery)
        if model.finder:
            fill_with_objects(gallery, model, pictures, rows, progress, score_ahead)
            return
        gallery.show(pool := Embedding(pictures, backbone), rows)
        pool.fill(progress, score_ahead)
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


def _pool_makers(model: ModelContents) -> object:
    """All that decides which rows a folder's pool has, and their features."""
    return _pool_backbone(model), model.finder and (model.finder.key, model.classes.removed)


def _pool_backbone(model: ModelContents) -> Backbone | None:
    """A pool leaves out the attention head, so that it outlasts a new training."""
    return model.backbone and model.backbone.without_head
