"""The model, folder and table that the app works on, kept in step with the files."""

import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from fastapi import HTTPException

from attrilens.errors import InputError
from attrilens.model.batch import folder as existing_folder
from attrilens.model.model import Model, load
from attrilens.web.folder import Folder
from attrilens.web.pictures import Pictures
from attrilens.web.review import Review
from attrilens.web.task import Task

Stamp = tuple[int, int, int] | None


@dataclass(frozen=True)
class Loaded:
    """One state of the model file, and the folder as that training scores it."""

    model: Model
    stamp: Stamp
    folder: Folder
    scan: Task


class Workspace:
    """Shared by all requests. What it hands out is never changed, only replaced."""

    def __init__(self, model_file: Path, images: Path | None, labels: Path | None) -> None:
        self.model_file, self.images = Path(model_file).expanduser(), existing_folder(images)
        self.labels = self._find_labels() if labels is None else Path(labels).expanduser()
        if self.labels and not self.labels.exists():
            raise InputError(f"The table {labels} does not exist.")
        beside = self.labels and (self.labels if self.labels.is_dir() else self.labels.parent)
        self.pictures = Pictures(self.images or beside)
        self._lock = threading.Lock()
        self._review: tuple[object, Review, Task] | None = None
        stamp, model = _stamp(self.model_file), load(self.model_file)
        if self.images or self.labels:
            model.own_backbone()
        self._loaded = self._with_folder(model, stamp)

    def start(self) -> None:
        self._loaded.scan.start()

    def close(self) -> None:
        self._loaded.scan.stop()
        if self._review:
            self._review[2].stop()

    def current(self) -> Loaded:
        """The model as its file has it now, or as it last was if the file cannot be read."""
        with self._lock:
            old, stamp = self._loaded, _stamp(self.model_file)
            if stamp != old.stamp:
                self._loaded = replace(old, stamp=stamp)
                with suppress(InputError):
                    model = load(self.model_file)
                    if _same_training(model, old.model):
                        self._loaded = replace(self._loaded, model=model)
                    else:
                        old.scan.stop()
                        self._loaded = self._with_folder(model, stamp)
                        self.start()
            return self._loaded

    def review(self) -> tuple[Review, Task]:
        """The audit of the table as it is now. The first call starts it."""
        if self.labels is None:
            raise HTTPException(404, "There is no table to audit. Start the app with --labels.")
        loaded = self.current()
        with self._lock:
            edition = _stamp(self.labels), loaded.folder
            if self._review is None or self._review[0] != edition:
                if self._review:
                    self._review[2].stop()
                review = Review(self.labels, self.images, loaded.model, self.pictures)
                self._review = edition, review, Task(review.run)
                self._review[2].start()
            return self._review[1:]

    def _with_folder(self, model: Model, stamp: Stamp) -> Loaded:
        folder = Folder(self.images, model, self.pictures)
        return Loaded(model, stamp, folder, Task(folder.scan))

    def _find_labels(self) -> Path | None:
        places = [self.images, self.images.absolute().parent] if self.images else []
        return next((path for place in places if (path := place / "labels.csv").is_file()), None)


def _stamp(path: Path) -> Stamp:
    try:
        facts = path.stat()
    except OSError:
        return None
    return facts.st_ino, facts.st_size, facts.st_mtime_ns


def _same_training(a: Model, b: Model) -> bool:
    """Whether two models differ at most in their added and removed classes."""
    facts = [(m.schema, m.backbone, m.trained_classes, m.summary) for m in (a, b)]
    weights = [m.recogniser.describer.coef for m in (a, b)]
    return facts[0] == facts[1] and np.array_equal(weights[0], weights[1])
