"""From a table, and images or features, to a model."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from attrilens.core.folds import merge_groups
from attrilens.core.paper import Selection
from attrilens.core.targets import Targets, labelled_rows
from attrilens.core.training import Fit, Settings, across_classes, fit_recogniser
from attrilens.core.validation import row_weights
from attrilens.core.work import Progress
from attrilens.data.features import feature_files
from attrilens.data.labels import Labels, read_labels
from attrilens.data.output import refuse_overwrite
from attrilens.data.schema import Names, Schema
from attrilens.data.signatures import Signatures, read_signatures
from attrilens.data.table import Source
from attrilens.errors import InputError, listing, suggestion
from attrilens.estimators.inputs import check_weights
from attrilens.images.backbone import Backbone, choose_backbone
from attrilens.model import batch as batches
from attrilens.model.batch import Batch, Folder
from attrilens.model.descriptions import add_signatures
from attrilens.model.job import Job, start
from attrilens.model.model import Model
from attrilens.model.replacing import replaced
from attrilens.model.scores import score
from attrilens.model.state import class_places

MOST_CLASSES = 5000
MOST_ATTRIBUTES = 5000
MOST_FINGERPRINTS = 1_000_000


def train(
    table: Source,
    images: Folder = None,
    *,
    features: Any = None,
    signatures: Source | None = None,
    method: Literal["auto", "paper", "direct"] = "auto",
    backbone: str | Backbone | None = None,
    n_components: int | Literal["auto"] = "auto",
    selection: Selection | None = None,
    group: str | None = None,
    sample_weight: Any = None,
    image_column: str | None = None,
    class_column: str | None = None,
    ignore: Names = (),
    attributes: Names = (),
    output: Folder = None,
    scheduler: Any = None,
    progress: Progress | None = None,
) -> Model:
    """Train a model.

    Parameters
    ----------
    table : path or DataFrame
        A row for each image or object; or a folder with one subfolder for each class.
    images : path, optional
        The folder that the table's image names start from; by default the table's own.
    features : array of shape (n, d) or path, optional
        In place of images: an array, a ``.npy`` file, or a folder or list of shards.
    signatures : path or DataFrame, optional
        The attributes of each class. They stand in for the rows' own if the table has none, and
        the classes without rows are added to the model.
    method : {"auto", "paper", "direct"}
    backbone : str or Backbone, optional
    n_components : int or "auto"
        The size of the latent space that the attribute classifiers read.
    selection : {"split", "folds", "classes"}, optional
        How the paper's method chooses that size: by default on a 50/50 split, or on held-out
        classes if the attributes are given by class.
    group : str, optional
        A column whose equal values mark rows that must not vouch for each other.
    sample_weight : array of shape (n,), optional
    image_column, class_column : str, optional
        These columns, if they have none of the usual names.
    ignore, attributes : list of str
        Columns to pass over, and columns to learn whatever they look like.
    output : path, optional
        Save the model here. The path is checked before the work starts.
    scheduler : str or distributed.Client, optional
        A Dask cluster to work on.
    progress : callable, optional
        Takes ``(stage, done, total)``; a total of 0 marks a note. By default, standard error.

    Examples
    --------
    >>> import pandas as pd
    >>> X = np.random.default_rng(0).normal(size=(200, 4))
    >>> model = train(pd.DataFrame({"striped": X[:, 0] > 0, "round": X[:, 1] > 0}), features=X)
    >>> model.predict(features=[[2, -2, 0, 0]]).tags.tolist()
    ['striped']
    """
    settings = Settings(method, n_components)
    if features is not None and backbone is not None:
        raise InputError(
            "Features are already made, so they take no backbone. Give one of the two."
        )
    with start(progress, scheduler) as job:
        given = None if features is None else batches.open_features(features, job)
        labels = read_labels(
            table,
            images=batches.folder(images),
            image_column=image_column,
            class_column=class_column,
            group=group,
            ignore=ignore,
            attributes=attributes,
            need_images=given is None,
            n_rows=None if given is None else len(given.rows),
        )
        job.note(*labels.notes)
        weight = check_weights(sample_weight, len(labels.y))
        described, per_class = None, signatures is not None and not labels.schema.attributes
        if signatures is not None:
            own = None if per_class else labels.schema
            described = read_signatures(signatures, own, classes=labels.class_names)
            labels = _with_lent_attributes(labels, described) if per_class else labels
        _refuse_unfit(labels)
        if output is not None:
            sources = [Path(s) for s in (table, signatures) if isinstance(s, str | os.PathLike)]
            files = *sources, *feature_files(features), *batches.picture_files(labels.pictures)
            refuse_overwrite(output, files)
            replaced(output)

        if given is not None:
            batch = batches.from_features(given, labels.carried, job)
        else:
            # Rows without any label teach nothing, so their pictures are not embedded.
            labelled = labelled_rows(labels.Y, labels.y)
            labels, weight = labels.take(labelled), None if weight is None else weight[labelled]
            assert labels.pictures is not None
            if not isinstance(backbone, Backbone):
                backbone = choose_backbone(backbone, labels.pictures, job.progress)
            batch = batches.from_pictures(labels.pictures, labels.carried, backbone, job)
        targets, class_names = targets_of(labels, batch, weight, job)
        by_class = per_class and len(class_names) > 1
        settings = replace(settings, selection=selection or ("classes" if by_class else "split"))
        fit = fit_recogniser(batch.X, targets, choice_runs(labels.schema), settings, job.progress)

        summary = _summary(labels, batch, fit, settings, per_class, job)
        named = {"image": image_column, "class": class_column, "group": group}
        summary["columns"] = {role: name for role, name in named.items() if name}
        used = (targets.weight > 0) & labelled_rows(targets.Y, targets.y)
        summary["rows"] = int(used.sum())
        fingerprints = np.unique(batch.fingerprints()[:, used])[:MOST_FINGERPRINTS]
        parts = labels.schema, fit.recogniser, batch.X.width, batch.backbone, class_names
        model = Model(*parts, summary, fingerprints)
        model.unsaved = True
        if described is not None:
            add_signatures(model, described, job)
        if output is not None:
            model.save(output, progress=job.progress)
    return model


def targets_of(
    labels: Labels, batch: Batch, weight: np.ndarray | None, job: Job
) -> tuple[Targets, tuple[str, ...]]:
    """The labels of the rows that have features, and the names of the classes that keep a row."""
    weight = row_weights(weight, len(batch))
    groups = np.arange(len(batch)) if labels.groups is None else labels.groups
    if batch.digests:
        groups = merge_groups(groups, np.where(batch.ok, batch.digests, np.arange(len(batch))))
    kept = np.unique(labels.y[batch.ok & (weight > 0) & (labels.y >= 0)])
    names = tuple(labels.class_names[c] for c in kept)
    if lost := [name for c, name in enumerate(labels.class_names) if c not in kept]:
        job.note(f"No usable row is left for these classes: {listing(lost)}.")
    targets = Targets(labels.Y, class_places(labels, names), len(names), weight, groups)
    return targets[batch.ok] if batch.problems else targets, names


def choice_runs(schema: Schema) -> np.ndarray:
    return np.array([(span.start, span.stop) for span in schema.choices], int).reshape(-1, 2)


def _with_lent_attributes(labels: Labels, signatures: Signatures) -> Labels:
    """`labels` with each row given its class's attributes."""
    if not labels.class_names:
        raise InputError(f"Signatures describe classes, but {labels.name} has no class column.")
    places = class_places(labels, signatures.class_names)
    if (absent := (places < 0) & (labels.y >= 0)).any():
        names = [labels.class_names[c] for c in np.unique(labels.y[absent])]
        raise InputError(
            f"The signatures lack these classes of {labels.name}: {listing(names)}."
            f"{suggestion(names[0], signatures.class_names)}"
        )
    blank = np.full((1, signatures.values.shape[1]), np.nan, np.float32)
    return replace(labels, schema=signatures.schema, Y=np.r_[signatures.values, blank][places])


def _refuse_unfit(labels: Labels) -> None:
    if not labels.schema.attributes and not labels.class_names:
        readings = listing(f"{name} ({how})" for name, how in labels.readings)
        raise InputError(f"{labels.name} has no attributes and no classes. It has: {readings}.")
    if labelled_rows(labels.Y, labels.y).sum() < 2:
        raise InputError(f"Training needs 2 labelled rows or more, and {labels.name} has fewer.")
    for what, count, most in (
        ("classes", len(labels.class_names), MOST_CLASSES),
        ("attribute values", len(labels.schema.columns), MOST_ATTRIBUTES),
    ):
        if count > most:
            raise InputError(f"{labels.name} has {count:,} {what}; the limit is {most:,}.")


def _summary(
    labels: Labels, batch: Batch, fit: Fit, settings: Settings, per_class: bool, job: Job
) -> dict[str, Any]:
    held, describer = fit.attributes, fit.recogniser.describer
    known = held.targets
    scores = score(
        labels.schema, describer, known.Y, held.probabilities, known.y, fit.classes, known.weight
    )
    summary = {
        "method": settings.method,
        "n_components": int(held.n_components),
        "per_class_attributes": per_class,
        "failed_rows": len(batch.problems),
        "readings": [list(reading) for reading in labels.readings],
        "validation": scores.to_dict(),
    }
    if per_class and known.n_classes >= 4:
        rows, P = across_classes(batch.X, held, settings, job.progress)
        none = np.full(len(P), -1)
        summary["across_classes"] = score(labels.schema, describer, rows.Y, P, none, none).to_dict()
    return summary
