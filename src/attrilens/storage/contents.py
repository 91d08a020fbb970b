"""All that a model holds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from attrilens.core.copies.index import NearCopyIndex
from attrilens.core.predictor import Predictor
from attrilens.dataset.classes import Classes
from attrilens.dataset.schema import Schema
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone
from attrilens.images.backbones.devices import checked_device
from attrilens.images.finder import Finder
from attrilens.storage.record import TrainingRecord


@dataclass(frozen=True, eq=False, repr=False)
class ModelContents:
    """A predictor with its names. It is never changed, only replaced.

    Attributes
    ----------
    backbone : None if the model was trained on features of unknown origin.
    fingerprints, near_copies : they know the training rows again, exactly and nearly.
    finder : None unless the model has learned to find objects.
    """

    schema: Schema
    classes: Classes
    backbone: Backbone | None
    predictor: Predictor
    record: TrainingRecord
    fingerprints: np.ndarray
    near_copies: NearCopyIndex
    finder: Finder | None = None

    @cached_property
    def applicable(self) -> np.ndarray:
        """Which columns (classes + 1, m) apply to each class of the scores, and last to none."""
        return self.schema.applicable(self.classes.columns)

    @property
    def without_head(self) -> ModelContents:
        """The model as it would be without the default's attention head."""
        if (fallback := self.predictor.fallback) is None:
            return self
        return replace(self, backbone=self.own_backbone().without_head, predictor=fallback)

    def own_backbone(self) -> Backbone:
        if self.backbone is None:
            raise InputError(
                "This model was trained on features from elsewhere, so it cannot read images. "
                "Give it features made the same way, or train it on images."
            )
        return self.backbone

    def on(self, device: str | None) -> ModelContents:
        """The same model, with its backbone on `device`."""
        if device is None:
            return self
        checked_device(device)
        finder = self.finder and self.finder.on(device)
        return replace(self, backbone=self.backbone and self.backbone.on(device), finder=finder)

    def with_classes(self, **changes: Any) -> ModelContents:
        """The same training, with other `Classes.added` or `Classes.removed`."""
        return replace(self, classes=replace(self.classes, **changes))

    def same_training(self, other: ModelContents) -> bool:
        """Whether two models differ at most in their added and removed classes."""
        a, b = ((m.schema, m.backbone, m.classes.trained, m.record) for m in (self, other))
        mine, theirs = (m.predictor.matcher.space.means for m in (self, other))
        weights = self.predictor.attributes.coef, other.predictor.attributes.coef
        finders = [m.finder and m.finder.on("cpu").key for m in (self, other)]
        return (
            a == b
            and finders[0] == finders[1]
            and np.array_equal(mine, theirs)
            and np.array_equal(*weights)
        )
