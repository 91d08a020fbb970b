"""The model of a table that is being labelled: trained again when the answers change, and saved.

The cache holds a checksum of the training that labelling saved last. After a restart, a file that
still has that training is replaced like any save within a run: without a note, and without a copy.
"""

import hashlib
import os
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from attrilens.core.progress import silent
from attrilens.core.targets import labelled_rows
from attrilens.core.training import Classified, Settings
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.definition import Definition
from attrilens.dataset.record import Record
from attrilens.dataset.schema import Attribute
from attrilens.dataset.texts import key_of
from attrilens.errors import InputError
from attrilens.images.cache import cache_folder
from attrilens.io.tables.editing import EditedTable
from attrilens.io.tables.table import Table
from attrilens.labelling.features import RowFeatures
from attrilens.labelling.measurement import Evidence, Measured, Predicted, measure_model
from attrilens.model import saving
from attrilens.model.batch import with_head
from attrilens.model.job import Job
from attrilens.model.model import changing
from attrilens.model.predictions import filled, gathered, predict
from attrilens.model.worded import Words
from attrilens.storage.contents import ModelContents
from attrilens.training.fitting import fit_model

ROWS_AT_ONCE = 8192
# These many pictures stand for those without an answer, in the figures of rare values.
POOL_SAMPLE = 2000


class TooEarlyError(InputError):
    """There are too few answers, or their pictures are still being read."""


@dataclass(frozen=True)
class TableState:
    """One state of the table: how to `read` its labels, each row's slot, and which are usable."""

    read: Callable[[], Dataset]
    slots: np.ndarray
    usable: np.ndarray
    revision: int


class Trainer:
    """Hold its `lock` to use it. The table needs none meanwhile, so labelling can go on.

    Attributes
    ----------
    measured : the figures of the last model. It is replaced whole, so any thread may read it.
    """

    def __init__(self, table: Path, features: RowFeatures, output: Path | None, job: Job) -> None:
        self._features, self._output, self._job = features, output, job
        paths = (os.fsencode(os.path.realpath(path)) for path in (table, output) if path)
        self._receipt = cache_folder() / "outputs" / hashlib.sha256(b"\0".join(paths)).hexdigest()
        self.lock = threading.RLock()
        self._state: object = None
        self._model: ModelContents | None = None
        self._renamed_at = 0
        self.measured: Measured | None = None

    def trained(self, rows: TableState) -> ModelContents:
        """A model of the labels, as `train` would make it. It is saved if there is an output."""
        dataset, sample = rows.read(), self._features.sample
        used = labelled_rows(dataset.Y, dataset.y) & rows.usable
        if sample and (dataset.schema.attributes or dataset.class_names):
            used[np.flatnonzero(rows.usable)[:2]] = True
        if used.sum() < 2:
            raise TooEarlyError("There are too few answers for a model. Answer a page.")
        whole, dataset, slots = dataset, dataset.take(used), rows.slots[used]
        facts = dataset.Y, dataset.y, dataset.validation_cells(), dataset.sampling_weight, slots
        checksum = zlib.crc32(b"".join(array.tobytes() for array in facts if array is not None))
        state = dataset.schema, dataset.classes, sample and len(sample.rows), checksum
        if self._model is None or self.measured is None or state != self._state:
            batch = self._features.batch(slots, dataset.carried)
            words = Words(sample, dataset.classes) if sample else None
            fits: list[Classified] = []
            model = fit_model(
                dataset,
                batch,
                Settings(),
                Job(silent),
                words=words,
                on_measured=fits.append,
            )
            evidence = self._evidence(model, fits[-1], whole.take(rows.usable), rows)
            self._model, self._state = self._saved(model), state
            self.measured = measure_model(model, evidence, rows.revision)
        self.measured = replace(self.measured, revision=rows.revision)
        return self._model

    def follow_renames(self, record: Record) -> None:
        """Give the saved model today's names, so that its added classes keep their descriptions."""
        if self._output is None or self._renamed_at == record.redefined_at:
            return
        if saved := saving.model_at(self._output):
            for attribute in saved.schema.attributes:
                _follow_attribute(self._output, attribute, record)
            if classes := record.class_definition:
                for old, new in _renamed_values(record, classes, saved.classes.added):
                    with suppress(InputError), changing(self._output) as model:  # Unless merged.
                        model.rename_class(old, new)
        self._renamed_at = record.redefined_at

    def filled(self, model: ModelContents, table: Table, rows: TableState) -> EditedTable:
        """`table` with the model's answers in its open cells."""
        dataset, usable = rows.read(), np.flatnonzero(rows.usable)
        if model.schema != dataset.schema:
            raise InputError("The attributes changed while the model was trained. Try again.")
        # A class that is only a guess from its name fills no cell.
        classes = model.classes
        removed = classes.trained if classes.kept.sum() < 2 else classes.removed
        model = model.with_classes(added={}, removed=removed)
        predictions = []
        for part in np.array_split(usable, 1 + len(usable) // ROWS_AT_ONCE):
            batch = self._features.batch(rows.slots[part], dataset.carried.iloc[part])
            predictions.append(predict(model, with_head(batch, model.backbone, Job(silent))))
        return filled(
            model, table, dataset, gathered(predictions, usable, len(dataset.y)), None, True
        )

    def _evidence(
        self, model: ModelContents, fit: Classified, usable: Dataset, rows: TableState
    ) -> Evidence:
        slots = rows.slots[rows.usable]
        sample = np.sort(np.random.default_rng(0).permutation(len(slots))[:POOL_SAMPLE])
        batch = self._features.batch(slots[sample], usable.carried.iloc[sample])
        batch = with_head(batch, model.backbone, Job(silent))
        return Evidence(
            targets=fit.attributes.targets,
            held_out=Predicted.held_out(model.predictor, fit),
            dataset=usable,
            pool_rows=sample[batch.ok],
            pool=Predicted.of_features(model, batch.X.load()),
        )

    def _saved(self, model: ModelContents) -> ModelContents:
        if self._output is None:
            return model
        foreign = self._model is None and not self._is_own(saving.model_at(self._output))
        job = self._job if foreign else Job(silent)
        model = saving.save(model, self._output, None, job, keep_previous=foreign)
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


def _follow_attribute(path: Path, attribute: Attribute, record: Record) -> None:
    if (definition := record.find(attribute.name) or record.find(attribute.name, 0)) is None:
        return
    for old, new in _renamed_values(record, definition, attribute.values):
        saving.rename_in(path, attribute.name, new, old)
    if definition.name != attribute.name:
        saving.rename_in(path, attribute.name, definition.name, None)


def _renamed_values(
    record: Record, definition: Definition, names: Iterable[str]
) -> Iterator[tuple[str, str]]:
    """Those of some `names` that are former names of values, each with the present one."""
    known = record.value_names(definition.id, 0)
    for name in names:
        if key_of(name) in known and key_of(name) not in definition.ids_by_key:
            yield name, definition.value_name(known[key_of(name)][1])
