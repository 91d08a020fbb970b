"""The steps that `train` takes to give a model a finder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from attrilens.core.targets import labelled_rows
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.features import Features
from attrilens.dataset.scenes import ANY_OBJECT, Scenes, scene_groups, scenes_of
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone
from attrilens.images.backbones.dinov2 import Dinov2
from attrilens.model.job import Job
from attrilens.storage.contents import ModelContents
from attrilens.training.finding import FinderFit, fit_finder, store_for
from attrilens.training.finding_figures import with_finding_figures
from attrilens.training.finding_scenes import refuse_unfit


@dataclass(frozen=True, eq=False)
class FindingLesson:
    """A whole `dataset`, and its `scenes`."""

    dataset: Dataset
    scenes: Scenes

    @classmethod
    def of(cls, dataset: Dataset, job: Job) -> Self:
        """Refuse a table that cannot teach a finder."""
        dataset = with_one_class(dataset)
        scenes = scenes_of(dataset)
        if unfinished := len(dataset.unfinished_pictures):
            left_out = (
                f"{unfinished:,} pictures that nobody has finished, or whose boxes are a model's "
                "and unchecked"
            )
            if not len(scenes.objects):
                raise InputError(f"{dataset.name} has boxes only in {left_out}. Check them first.")
            job.note(f"The finder leaves out {left_out}.")
        refuse_unfit(scenes, dataset.name)
        return cls(dataset, scenes)

    @contextmanager
    def learned(self, backbone: Backbone, job: Job) -> Iterator[FinderFit]:
        """Lend the fit. Until the rest of the training is done, it is kept to go on from."""
        if empty := len(self.scenes.pictures) - len(np.unique(self.scenes.objects.pictures)):
            job.note(f"Pictures without a box teach the finder that they are empty: {empty:,}.")
        groups = scene_groups(self.dataset, self.scenes)
        with store_for(self.scenes) as store:
            yield fit_finder(self.scenes, job, backbone=backbone, store=store, groups=groups)

    def added_to(
        self, model: ModelContents, fit: FinderFit, rows: np.ndarray, batch: Features, job: Job
    ) -> ModelContents:
        """The `model` with the finder. It was trained on the `batch` of a mask of `rows`."""
        model = replace(model, finder=fit.finder)
        return with_finding_figures(model, self.dataset, self.scenes, fit, rows, batch, job)


def with_one_class(dataset: Dataset) -> Dataset:
    """A data set of boxes without any label, with all of them in the class `ANY_OBJECT`."""
    boxed = np.array([picture.box is not None for picture in dataset.pictures or ()], bool)
    if labelled_rows(dataset.Y, dataset.y).any() or not boxed.any():
        return dataset
    return replace(dataset, class_names=(ANY_OBJECT,), y=np.where(boxed, 0, -1))


def finder_advice(model: ModelContents, dataset: Dataset) -> list[str]:
    """Tell someone who trained on boxes that the model can learn to find them."""
    boxed = {picture.source for picture in dataset.pictures or () if picture.box}
    if model.finder or len(boxed) < 2 or not isinstance(model.without_head.backbone, Dinov2):
        return []
    return [
        "This model describes the boxes that it is given. To have it find the objects in new "
        "pictures too, train with --find, or find=True."
    ]
