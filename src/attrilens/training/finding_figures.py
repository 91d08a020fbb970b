"""How well a new model finds the objects in held-out pictures, and then describes them."""

from dataclasses import replace

import msgspec
import numpy as np

from attrilens.core.progress import silent
from attrilens.core.targets import labelled_rows
from attrilens.core.training import Settings
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.features import Features
from attrilens.dataset.scenes import Scenes, scene_groups
from attrilens.images.picture import shuffled
from attrilens.model.finding import named
from attrilens.model.finding_evaluation import rows_as_found, scene_names
from attrilens.model.inputs import trained_on
from attrilens.model.job import Job
from attrilens.scoring.detection import measure_finding, scored_objects
from attrilens.storage.contents import ModelContents
from attrilens.storage.record import Figures
from attrilens.training.finding import FinderFit
from attrilens.training.fitting import fit_model
from attrilens.training.measuring import FEWEST_GROUPS, figures_of

MOST_DESCRIBED = 600
"""Held-out pictures are described until they have about this many labelled objects."""


def with_finding_figures(
    model: ModelContents,
    dataset: Dataset,
    scenes: Scenes,
    fit: FinderFit,
    rows: np.ndarray,
    batch: Features,
    job: Job,
) -> ModelContents:
    """`model` with the figures of its finder. It was trained on the `batch` of a mask of `rows`."""
    groups = scene_groups(dataset, scenes)
    groups = None if groups is None else groups[fit.held_out]
    kept = fit.finder.passing(fit.found)
    objects = scored_objects(
        scenes.objects, fit.found, kept, scenes.class_names, fit.held_out, groups
    )
    described = None
    if model.schema.attributes:
        dataset = replace(dataset, schema=model.schema)
        described = _described_as_found(model, dataset, scenes, fit, rows, batch, job)
    record = msgspec.structs.replace(
        model.record, finding=measure_finding(objects), found_objects=described
    )
    return replace(model, record=record)


def _described_as_found(
    model: ModelContents,
    dataset: Dataset,
    scenes: Scenes,
    fit: FinderFit,
    rows: np.ndarray,
    batch: Features,
    job: Job,
) -> Figures | None:
    """The figures of the attributes on found boxes; None if too few pictures can be held out.

    The model has seen those objects, so another is fitted without their pictures. It has no
    attention head, which would take long.
    """
    pictures = _sample(dataset, scenes, fit.held_out)
    asked = np.zeros(len(rows), bool)
    asked[scenes.rows[np.isin(scenes.objects.pictures, pictures)]] = True
    unseen = asked if dataset.groups is None else np.isin(dataset.groups, dataset.groups[asked])
    taught = rows & ~unseen
    usable = labelled_rows(dataset.Y, dataset.y)[rows] & taught[rows] & batch.ok
    if len(pictures) < FEWEST_GROUPS or usable.sum() < FEWEST_GROUPS:
        return None

    job.progress("Measuring on found objects", 0, 1)
    record = model.record
    settings = Settings(record.method, record.n_components if record.method == "paper" else "auto")
    features = replace(batch.take(taught[rows]), pictures=None)
    blind = fit_model(dataset.take(taught), features, settings, Job(silent, job.mapper))
    blind = replace(blind, finder=fit.finder)
    job.progress("Measuring on found objects", 1, 1)

    asked[np.flatnonzero(asked & rows)[trained_on(blind, batch.take(asked[rows]))]] = False
    objects = fit.found.take(fit.finder.passing(fit.found) & np.isin(fit.found.pictures, pictures))
    found = named(blind, scenes.pictures, scene_names(scenes), {}, objects)
    scored = rows_as_found(blind, _validation_labels(dataset, asked), scenes, found, job)
    if dataset.sampling_weight is not None:
        scored = replace(scored, weight=dataset.sampling_weight)
    return figures_of(scored) if scored.labelled.any() else None


def _sample(dataset: Dataset, scenes: Scenes, held_out: np.ndarray) -> np.ndarray:
    """Some of the `held_out` pictures that have labelled attributes; enough to measure on."""
    has_labels = ~np.isnan(dataset.Y[scenes.rows]).all(axis=1)
    counts = np.bincount(scenes.objects.pictures[has_labels], minlength=len(scenes.pictures))
    pictures = held_out[counts[held_out] > 0]
    pictures = pictures[shuffled(scenes.pictures[place] for place in pictures)]
    enough = np.searchsorted(counts[pictures].cumsum(), MOST_DESCRIBED)
    return pictures[: max(enough, FEWEST_GROUPS)]


def _validation_labels(dataset: Dataset, rows: np.ndarray) -> Dataset:
    """The data set with no labels but those of some `rows` that are in the validation sample."""
    cells = dataset.validation_cells()
    known = rows[:, None] & (np.ones(dataset.Y.shape[1] + 1, bool) if cells is None else cells)
    Y, y = np.where(known[:, :-1], dataset.Y, np.nan), np.where(known[:, -1], dataset.y, -1)
    return replace(dataset, Y=Y, y=y)
