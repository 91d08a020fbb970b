"""A review of the app's table, whose audit runs in the background."""

from pathlib import Path

from fastapi import HTTPException

from attrilens.core.progress import Progress
from attrilens.files import stamp_of
from attrilens.labelling.review import Review
from attrilens.model.job import Job
from attrilens.storage.contents import ModelContents
from attrilens.web.task import Task


class Audit:
    """One audit of one state of a table. It has a `review` once its `task` is done."""

    def __init__(
        self, model: ModelContents, table: Path, images: Path | None, labeller: str
    ) -> None:
        self._model, self._table, self._images, self._labeller = model, table, images, labeller
        self._stamp = stamp_of(table)
        self._review: Review | None = None
        self.task = Task(self._run)

    @property
    def review(self) -> Review:
        if self._review is None:
            raise HTTPException(409, "The table is being checked again. Try again in a moment.")
        return self._review

    def is_current(self, model: ModelContents) -> bool:
        same = self._model.same_training(model) and self._model.schema == model.schema
        same = same and self._model.classes.names == model.classes.names
        return same and self._stamp == stamp_of(self._table)

    def _run(self, progress: Progress) -> None:
        job = Job(progress)
        self._review = Review(self._model, self._table, self._images, None, self._labeller, job)
