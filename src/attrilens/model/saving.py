"""Saving over a model file without losing what it holds."""

import os
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np

from attrilens.core.new_classes.matching import NewClass
from attrilens.core.progress import silent
from attrilens.dataset.classes import Classes
from attrilens.dataset.schema import Attribute, Schema
from attrilens.dataset.texts import fold
from attrilens.errors import InputError, listing
from attrilens.files import atomic, check_writable, locked
from attrilens.model.descriptions import add_class, without_class
from attrilens.model.job import Job
from attrilens.storage.contents import ModelContents
from attrilens.storage.model_file import read_model, write_model

PREVIOUS = ".bak"
# An added class is learned from its rows once it has as many as it had examples, within these.
FEWEST_ROWS, ENOUGH_ROWS = 10, 50


@dataclass(frozen=True)
class Snapshot:
    """A model's `classes` when it was last read from, or written to, the file at `path`."""

    path: str
    classes: Classes

    @classmethod
    def of(cls, path: str | os.PathLike[str], model: ModelContents) -> Snapshot:
        return cls(os.path.realpath(Path(path).expanduser()), model.classes)


def model_at(output: str | os.PathLike[str]) -> ModelContents | None:
    """The model that saving to `output` would replace. A file that is anything else is refused."""
    check_writable(output)
    path = Path(output).expanduser()
    if not path.is_file() or not path.stat().st_size:
        return None
    try:
        return read_model(path)
    except InputError as error:
        raise InputError(
            f"Will not write over {output}; move or delete it, or use another name. {error}"
        ) from error


def save(
    model: ModelContents,
    path: str | os.PathLike[str],
    snapshot: Snapshot | None,
    job: Job,
    keep_previous: bool = True,
) -> ModelContents:
    """Write `model`, with the changes to classes that the file has and it lacks; return the result.

    Where anything else in the file is replaced, that file is kept under the suffix `PREVIOUS`.
    """
    check_writable(path)
    with locked(path):
        if old := model_at(path):
            base = snapshot.classes if snapshot else Classes()
            own_file = snapshot is not None and snapshot.path == Snapshot.of(path, model).path
            model, overruled = _merged(model, old, base, own_file, job)
            lost = [f"its own description of {name!r}" for name in overruled]
            if keep_previous and not model.same_training(old):
                lost.insert(0, f"a model trained on {old.record.rows:,} rows")
            if lost:
                with atomic(previous := f"{os.fspath(path)}{PREVIOUS}") as file:
                    file.write(Path(path).expanduser().read_bytes())
                job.note(
                    f"This replaces {listing(lost)} in {path}. That file is kept as {previous}."
                )
        write_model(model, path)
    return model


def rename_in(path: Path, attribute: str, name: str, value: str | None) -> None:
    """Rename an attribute, or one `value` of it, in a model file. Its added classes then keep what
    they say of it when a new training is saved there.
    """
    with locked(path):
        if (model := model_at(path)) is None:
            return

        def renamed(own: Attribute) -> Attribute:
            if own.name != attribute or value is None:
                return replace(own, name=name) if own.name == attribute else own
            return replace(
                own, values=tuple(name if fold(v) == fold(value) else v for v in own.values)
            )

        schema = Schema(tuple(map(renamed, model.schema.attributes)))
        if len(set(map(fold, schema.columns))) == len(schema.columns):  # It is not a merge.
            write_model(replace(model, schema=schema), path)


def _merged(
    model: ModelContents, old: ModelContents, base: Classes, own_file: bool, job: Job
) -> tuple[ModelContents, list[str]]:
    """A three-way merge of classes, and the names of the added ones on which `model` overrules.

    `base` is what `model` started from. Only in its `own_file` is that `old`'s start too.
    """
    theirs, overruled = old.classes, []
    waiting = {fold(name) for name, item in theirs.added.items() if _lacks_rows(old, name, item)}
    waiting -= set(map(fold, base.added))
    theirs = replace(theirs, removed=tuple(n for n in theirs.removed if fold(n) not in waiting))
    for name, was in base.added.items() if own_file else ():
        if _same(model.classes.added.get(name), was) and not _same(theirs.added.get(name), was):
            model = without_class(model, name)
    back = set(base.removed) - set(theirs.removed) if own_file else set()
    gone = {fold(name) for name in theirs.removed if name not in base.removed}
    ours = model.classes
    newly = [name for name in ours.trained if fold(name) in gone and name not in ours.removed]
    if newly:
        job.note(f"These classes stay removed: {listing(newly)}. 'add-class NAME' brings one back.")
    model = model.with_classes(removed=(*(n for n in ours.removed if n not in back), *newly))

    for name, item in {**theirs.superseded, **theirs.added}.items():
        known = model.classes.get(name)
        was_added = name in theirs.added
        if not was_added and (known in model.classes.added or _is_removed(model, name)):
            continue
        if _same(item, base.added.get(name)) and (known is None or own_file):
            continue  # It was removed or changed here.
        if item.of_table:
            continue  # Each training adds such classes anew.
        if known is not None and known not in model.classes.added:
            if not _lacks_rows(model, known, item):
                if was_added:
                    job.note(f"The added class {name!r} is now learned from its training rows.")
                model = _superseding(model, name, item, old)
                continue
            job.note(f"{name!r} is recognised as it was added until it has {_rows_for(item)} rows.")
            model, known = without_class(model, known), None
        carried = _carried(name, item, old, model, job)
        if known is not None:
            mine = model.classes.added[known]
            if not np.array_equal(mine.signature, carried.signature, equal_nan=True) or (
                carried.n_examples
                and mine.n_examples
                and not np.array_equal(mine.mean, carried.mean)  # type: ignore[arg-type]
            ):
                overruled.append(name)
            if mine.mean is not None or mine.pool_mean is not None or carried.mean is None:
                continue
            carried, model = replace(carried, signature=mine.signature), without_class(model, known)
        job.note(f"The added class {name!r} of the model that was there is kept.")
        model = add_class(model, known or name, carried, job)
    return model, overruled


def _rows_for(item: NewClass) -> int:
    return int(np.clip(item.n_examples, FEWEST_ROWS, ENOUGH_ROWS))


def _lacks_rows(model: ModelContents, name: str, item: NewClass) -> bool:
    """Whether a class was trained, but on too few rows to do without what was added."""
    rows = {fold(each): count for each, count in (model.record.class_rows or {}).items()}
    return rows.get(fold(name), ENOUGH_ROWS) < _rows_for(item)


def _is_removed(model: ModelContents, name: str) -> bool:
    return fold(name) in map(fold, model.classes.removed)


def _superseding(
    model: ModelContents, name: str, item: NewClass, old: ModelContents
) -> ModelContents:
    """`model` with an added class of `old` kept in reserve, if that still fits it."""
    try:
        carried = _carried(name, item, old, model, Job(silent))
    except InputError:
        return model
    return model.with_classes(superseded={**model.classes.superseded, name: carried})


def _carried(
    name: str, item: NewClass, old: ModelContents, new: ModelContents, job: Job
) -> NewClass:
    """An added class of `old`, in the attributes and the features of `new`."""
    signature, lost = np.full(len(new.schema.columns), np.nan, np.float32), []
    said = old.predictor.numbers.scale.sizes_of(item.signature)
    for attribute, value in zip(old.schema.columns, said, strict=True):
        column, was_number = new.schema.get(attribute), attribute in old.schema.numbers.values()
        if column is not None and was_number == (column in new.schema.numbers):
            signature[column] = value
        elif not np.isnan(value):
            lost.append(attribute)
    signature = new.predictor.numbers.scale.levels_of(signature)
    was, now = old.without_head, new.without_head
    same_features = (was.backbone, was.predictor.width) == (now.backbone, now.predictor.width)
    usable = (~np.isnan(signature) & new.predictor.attributes.varies).any()
    if not (same_features if item.mean is not None else usable):
        cause = "attributes are gone" if item.mean is None else "examples need the old backbone"
        raise InputError(
            f"Saving over this model would lose its added class {name!r}, whose {cause}. "
            "Write the new model to another file, or remove that class first."
        )
    if lost:
        job.note(f"The added class {name!r} lost what the table no longer has: {listing(lost)}.")
    return replace(item, signature=signature, pool_mean=item.pool_mean if same_features else None)


def _same(a: NewClass | None, b: NewClass | None) -> bool:
    if a is None or b is None:
        return a is b
    pairs = zip(astuple(a), astuple(b), strict=True)
    return all(np.array_equal(x, y, x is not None and np.ndim(y) > 0) for x, y in pairs)
