"""A labelling whose rows are the objects that are being boxed."""

from dataclasses import replace
from pathlib import Path

from attrilens.images.backbones.base import Backbone
from attrilens.images.finder import Finder
from attrilens.labelling.boxes.boxer import Boxer
from attrilens.labelling.boxes.training import FinderTrainer
from attrilens.labelling.features import RowFeatures
from attrilens.labelling.trainer import TableState, Trainer
from attrilens.labelling.work import Labelling
from attrilens.model.job import Job
from attrilens.model.model import Model
from attrilens.storage.contents import ModelContents
from attrilens.sync.synced_table import SyncedTable
from attrilens.training.with_finder import with_one_class


class BoxLabelling(Labelling):
    """Made by ``label(..., find=True)``. Its model finds objects too.

    Attributes
    ----------
    boxes : Boxer
    """

    def __init__(
        self,
        synced: SyncedTable,
        backbone: Backbone,
        job: Job,
        output: Path | None,
        saved: Finder | None,
    ) -> None:
        super().__init__(synced, backbone, job, output)
        self.boxes = Boxer(self, FinderTrainer(backbone, saved), job.progress)
        self._trainer = _TrainerWithFinder(
            self.table, self.features, output, job, self.boxes.trainer
        )

    def model(self) -> Model:
        """A model trained on the boxes and answers so far; saved, if there is an output."""
        if not self.in_background:  # There, the finder is trained on a thread of its own.
            self.boxes.trainer.train(self.boxes.pictures().scenes, self._job.progress, exactly=True)
        return super().model()


class _TrainerWithFinder(Trainer):
    def __init__(
        self, table: Path, features: RowFeatures, output: Path | None, job: Job, of: FinderTrainer
    ) -> None:
        super().__init__(table, features, output, job)
        self._finders = of

    def trained(self, rows: TableState) -> ModelContents:
        model = super().trained(replace(rows, read=lambda: with_one_class(rows.read())))
        if model.finder is not self._finders.finder:
            self._model = model = self._saved(model)
        return model

    def _saved(self, model: ModelContents) -> ModelContents:
        return super()._saved(replace(model, finder=self._finders.finder))
