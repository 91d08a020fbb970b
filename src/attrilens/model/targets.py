"""A table's labels as the targets of a fit."""

import numpy as np

from attrilens.core.folds import merge_groups
from attrilens.core.numbers import NumberScale
from attrilens.core.numbers_fit import fit_scale
from attrilens.core.targets import Targets, row_weights
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.features import Features
from attrilens.errors import listing
from attrilens.model.job import Job


def number_scale(dataset: Dataset) -> NumberScale:
    return fit_scale(dataset.Y, list(dataset.schema.numbers))


def targets_of(
    dataset: Dataset, batch: Features, weight: np.ndarray | None, job: Job
) -> tuple[Targets, tuple[str, ...]]:
    """The labels of the rows that have features, and the names of the classes that keep a row."""
    weight = row_weights(weight, len(batch))
    groups = np.arange(len(batch)) if dataset.groups is None else dataset.groups
    if batch.digests is not None:  # Boxes in two copies of one file are of one image.
        files = np.ascontiguousarray(batch.digests[:, :8]).view(np.int64)[:, 0]
        groups = merge_groups(groups, np.where(batch.ok, files, np.arange(len(batch))))
    kept = np.unique(dataset.y[batch.ok & (weight > 0) & (dataset.y >= 0)])
    names = tuple(dataset.class_names[c] for c in kept)
    if lost := [dataset.class_names[c] for c in np.setdiff1d(dataset.y[dataset.y >= 0], kept)]:
        job.note(f"No usable row is left for these classes: {listing(lost)}.")
    y = dataset.class_places(names)
    Y = number_scale(dataset).levels_of(dataset.Y)
    targets = Targets(
        Y,
        y,
        len(names),
        weight,
        groups,
        dataset.validation_cells(),
        dataset.sampling_weight,
    )
    return targets[batch.ok] if batch.problems else targets, names
