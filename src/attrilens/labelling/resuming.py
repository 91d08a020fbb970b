"""Going on with the model that an earlier run saved for the same table.

The cache holds a checksum of the training that labelling saved last. A file that still has that
training is replaced like any save within a run: without a note, and without a copy.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from attrilens.core.progress import silent
from attrilens.images.cache import cache_folder
from attrilens.labelling.features import RowFeatures
from attrilens.labelling.trainer import Trainer
from attrilens.model import saving
from attrilens.model.job import Job
from attrilens.storage.contents import ModelContents


class ResumingTrainer(Trainer):
    """A `Trainer` that knows its own saves for `table` again after a restart."""

    def __init__(self, table: Path, features: RowFeatures, output: Path | None, job: Job) -> None:
        super().__init__(features, output, job)
        paths = (os.fsencode(os.path.realpath(path)) for path in (table, output) if path)
        self._receipt = cache_folder() / "outputs" / hashlib.sha256(b"\0".join(paths)).hexdigest()

    def _saved(self, model: ModelContents) -> ModelContents:
        if self._output is None:
            return model
        if self._model is None and self._is_own(saving.model_at(self._output)):
            model = saving.save(model, self._output, None, Job(silent), keep_previous=False)
        else:
            model = super()._saved(model)
        with suppress(OSError):  # Without the receipt, the next run only keeps a copy.
            self._receipt.parent.mkdir(parents=True, exist_ok=True)
            self._receipt.write_bytes(_checksum(model))
        return model

    def _is_own(self, saved: ModelContents | None) -> bool:
        with suppress(OSError):
            return saved is not None and self._receipt.read_bytes() == _checksum(saved)
        return False


def _checksum(model: ModelContents) -> bytes:
    """Of the trained weights, which added classes and new names leave as they are."""
    weights = model.predictor.attributes.coef, model.predictor.matcher.space.means
    return hashlib.sha256(b"".join(np.asarray(w, np.float32).tobytes() for w in weights)).digest()
