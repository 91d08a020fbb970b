"""From a table, and images or features, to a model."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, Literal

import numpy as np

from attrilens.core.paper.fit import Selection
from attrilens.core.progress import Callback
from attrilens.core.targets import labelled_rows
from attrilens.core.training import Settings
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.kinds import YES_NO
from attrilens.dataset.schema import Names, names_in
from attrilens.dataset.texts import fold
from attrilens.errors import InputError, listing, suggestion
from attrilens.estimators.inputs import check_weights
from attrilens.files import refuse_overwrite
from attrilens.images.backbones.base import Backbone
from attrilens.images.backbones.registry import choose_backbone
from attrilens.images.backbones.thorough import Thorough
from attrilens.images.picture import picture_files, shuffled
from attrilens.io.features import feature_files
from attrilens.io.tables.declared import SchemaSource
from attrilens.io.tables.joining import joined, kinds_to_adopt
from attrilens.io.tables.signatures import Signatures, read_signatures
from attrilens.io.tables.table import Source
from attrilens.model import batch as batches
from attrilens.model.batch import Folder
from attrilens.model.descriptions import add_signatures
from attrilens.model.job import Job, start
from attrilens.model.model import Model
from attrilens.model.saving import model_at
from attrilens.model.worded import Words, sample_of
from attrilens.sync.current import CurrentTable, open_current
from attrilens.sync.view import Sources
from attrilens.training.fitting import fit_model
from attrilens.training.thorough import advice, attention_probe, refuse_unfit_for_heads
from attrilens.training.with_finder import FindingLesson, finder_advice
from attrilens.words.teacher import FEWEST

MOST_CLASSES = 5000
MOST_ATTRIBUTES = 5000


def train(
    table: Source | Sequence[Source],
    images: Folder = None,
    *,
    features: Any = None,
    schema: SchemaSource = None,
    words: bool = False,
    thorough: bool = False,
    find: bool = False,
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
    device: str | None = None,
    scheduler: Any = None,
    progress: Callback | None = None,
) -> Model:
    """Train a model.

    Parameters
    ----------
    table : path or DataFrame, or a list of them
        A row for each image or object; another tool's export, such as COCO or CVAT; or a folder
        with one subfolder for each class.
    images : path, optional
        The folder that the table's image names start from; by default the table's own.
    features : array of shape (n, d) or path, optional
        In place of images: an array, a ``.npy`` file, or a folder or list of shards.
    schema : dict or path, optional
        What the table's columns hold; by default the ``.schema.toml`` file beside the table. What
        it declares is read strictly, and the other columns are guessed.
    words : bool
        Whether to learn from the names of the attributes and classes too, so that few labels or
        none will do. The first use downloads a teacher of 813 MB.
    thorough : bool
        Use 224 px, a second view and larger attention heads. That costs several times as much in
        training, and five times in predicting.
    find : bool
        Whether to learn to find the boxed objects too, for `Model.find`.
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
        A column whose equal values mark rows that stay in one cross-validation fold.
    sample_weight : array of shape (n,), optional
    image_column, class_column : str, optional
        These columns, if they have none of the usual names.
    ignore, attributes : list of str
        Columns to pass over, and columns to learn whatever they look like.
    output : path, optional
        Save the model here. The path is checked before the work starts.
    device : str, optional
        Where the backbone runs: ``cpu``, ``openvino``, ``cuda``, ``cuda:N`` or a provider of ONNX
        Runtime. The model goes on using it, but its file does not name it.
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
    if (words or thorough) and (features is not None or method != "auto"):
        what = "Words take" if words else "Thorough training takes"
        raise InputError(f"{what} pictures, not features, and the default method.")
    if find and features is not None:
        raise InputError("Finding objects is learned from pictures, not features.")
    with start(progress, scheduler) as job, ExitStack() as stack:
        given = None if features is None else batches.open_features(features, job).without_head()
        tables: list[Any] = list(table) if isinstance(table, list | tuple) else [table]
        if not tables or (given and len(tables) > 1):
            raise InputError("Give a table. Several take pictures, since features go with one.")
        sources = Sources(batches.folder(images), given)
        opened = [open_current(each, sources, job.progress, "training") for each in tables]
        read = partial(
            CurrentTable.dataset,
            declared=schema,
            image_column=image_column,
            class_column=class_column,
            group=group,
            part="training",
        )
        dataset = _without_only_yes(_read_all(read, opened, ignore, attributes), job)
        job.note(*dataset.notes)
        weight = check_weights(sample_weight, len(dataset.y))
        described, per_class = None, signatures is not None and not dataset.schema.attributes
        if signatures is not None:
            own = None if per_class else dataset.schema
            described = read_signatures(signatures, own, classes=dataset.class_names)
            dataset = _with_lent_attributes(dataset, described) if per_class else dataset
        lesson = FindingLesson.of(dataset, job) if find else None
        dataset = lesson.dataset if lesson else dataset
        _refuse_unfit(dataset, words)
        if thorough:
            refuse_unfit_for_heads(dataset)
        if output is not None:
            inputs = [
                Path(s) for s in (*tables, schema, signatures) if isinstance(s, str | os.PathLike)
            ]
            files = *inputs, *feature_files(features), *picture_files(dataset.pictures)
            refuse_overwrite(output, files)
            model_at(output)

        taught, closer, pool = None, None, dataset.pictures or []
        if given is not None:
            batch = batches.from_features(given, dataset, job)
        else:
            # Rows without any label teach nothing, so their pictures are not embedded.
            wanted = labelled_rows(dataset.Y, dataset.y)
            wanted[shuffled(pool)[:FEWEST] if words else []] = True
            if not isinstance(backbone, Backbone):
                known = pool if words else list(compress(pool, wanted))
                backbone = choose_backbone(backbone, known, job.progress)
            backbone = backbone.without_head.on(device)
            if thorough:
                Thorough.of(backbone)
            if lesson:
                finder_fit = stack.enter_context(lesson.learned(backbone, job))
            dataset, weight = dataset.take(wanted), None if weight is None else weight[wanted]
            batch = batches.from_pictures(dataset.pictures or [], dataset.carried, backbone, job)
            if thorough:
                closer = stack.enter_context(attention_probe(dataset, batch, job))
                batch, backbone = closer.batch, closer.backbone.changed(layers=())
            if words:
                taught = Words(
                    sample_of(pool, backbone, job, batches.folder(images)), dataset.classes
                )
        if not closer and batch.X.layout.probe:
            raise InputError(
                "These features are a thorough model's, whose head has seen its labels."
            )
        more = per_class, selection, taught, closer
        contents = fit_model(dataset, batch, settings, job, weight, *more).on(device)
        if lesson:
            contents = lesson.added_to(contents, finder_fit, wanted, batch, job)
        job.note(*advice(contents, batch), *finder_advice(contents, dataset))
        model = Model(contents if described is None else add_signatures(contents, described, job))
        if output is not None:
            model.save(output, progress=job.progress)
    return model


def _read_all(
    read: Callable[..., Dataset], tables: list[CurrentTable], ignore: Names, attributes: Names
) -> Dataset:
    """Read the tables. A column that is an attribute in one of them is one in all."""
    if len(tables) == 1:
        return read(tables[0], ignore=ignore, attributes=attributes)
    parts = [read(table) for table in tables]
    options: list[dict[str, Names]] = [{} for _ in tables]
    headers = [[name for name, _ in part.readings] for part in parts]
    every = [name for own in headers for name in own]
    ignore = names_in(ignore, every)
    learned = [*names_in(attributes, every), *(a.name for p in parts for a in p.schema.attributes)]
    for place, own in enumerate(headers):
        passed = [name for name in own if fold(name) in map(fold, ignore)]
        others = [name for name, how in parts[place].readings if how.startswith("passed over")]
        forced = [
            name for name in others if fold(name) in map(fold, learned) and name not in passed
        ]
        if passed or forced:
            options[place] = {"ignore": passed, "attributes": forced}
            parts[place] = read(tables[place], **options[place])
    for place, entries in enumerate(kinds_to_adopt(parts)):
        if entries:
            parts[place] = read(tables[place].declaring(entries), **options[place])
    return joined(parts)


def _without_only_yes(dataset: Dataset, job: Job) -> Dataset:
    """Leave out guessed columns of yeses and blanks, which would teach that everything is a yes."""
    Y = dataset.Y
    for attribute, span in zip(dataset.schema.attributes, dataset.schema.spans, strict=True):
        if attribute.kind == YES_NO and attribute.blank is None:
            blank, yes = np.isnan(Y[:, span]), Y[:, span] == 1
            if blank.any() and yes.any() and (blank | yes).all():
                Y = Y.copy() if Y is dataset.Y else Y
                Y[:, span] = np.nan
                job.note(
                    f"{attribute.name!r} has only yeses and blanks, so it is not learned. Label "
                    f'some noes; or, if a blank is no, put "{attribute.name}" = {{blank = "no"}} '
                    "in a schema."
                )
    return replace(dataset, Y=Y)


def _with_lent_attributes(dataset: Dataset, signatures: Signatures) -> Dataset:
    """`dataset` with each row given its class's attributes."""
    if not dataset.class_names:
        raise InputError(f"Signatures describe classes, but {dataset.name} has no class column.")
    places = dataset.class_places(signatures.class_names)
    if (absent := (places < 0) & (dataset.y >= 0)).any():
        names = [dataset.class_names[c] for c in np.unique(dataset.y[absent])]
        raise InputError(
            f"The signatures lack these classes of {dataset.name}: {listing(names)}."
            f"{suggestion(names[0], signatures.class_names)}"
        )
    blank = np.full((1, signatures.values.shape[1]), np.nan, np.float32)
    Y = np.r_[signatures.values, blank][places]
    answered = dataset.answered[:, [-1] * (len(signatures.schema.attributes) + 1)]
    return replace(dataset, schema=signatures.schema, Y=Y, answered=answered, validation=None)


def _refuse_unfit(dataset: Dataset, words: bool) -> None:
    if not dataset.schema.attributes and not dataset.class_names:
        readings = listing(f"{name} ({how})" for name, how in dataset.every_reading)
        raise InputError(f"{dataset.name} has no attributes and no classes. It has: {readings}.")
    if labelled_rows(dataset.Y, dataset.y).sum() < 2 and not words:
        raise InputError(
            f"Training needs 2 labelled rows or more, and {dataset.name} has fewer. Label some "
            "with 'attrilens label', or add --words."
        )
    for what, count, most in (
        ("classes", len(dataset.class_names), MOST_CLASSES),
        ("attribute values", len(dataset.schema.columns), MOST_ATTRIBUTES),
    ):
        if count > most:
            raise InputError(f"{dataset.name} has {count:,} {what}; the limit is {most:,}.")
