"""New classes from what a user says or shows of them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from attrilens.core.matching import NewClass
from attrilens.data.schema import Names, Schema, fold, names_in
from attrilens.data.signatures import Signatures
from attrilens.errors import InputError, listing
from attrilens.model.job import Job
from attrilens.model.state import State


def signature_from(
    schema: Schema, has: Names = None, lacks: Names = None, values: Mapping[str, Any] | None = None
) -> np.ndarray:
    """A row of attributes (m,), NaN where nothing is said.

    `values` maps a name to a number from 0 to 1, or an attribute with named values to its value.
    """
    said = [(name, 1.0) for name in names_in(has, schema.columns)]
    said += [(name, 0.0) for name in names_in(lacks, schema.columns)]
    for name, value in ({} if values is None else values).items():
        said.append((f"{name}={value}", 1.0) if isinstance(value, str) else (name, float(value)))
    signature = np.full(len(schema.columns), np.nan, np.float32)
    for name, value in said:
        column = schema.find(name)
        if value < 0 or value > 1:
            raise InputError(f"{name!r} must be from 0 to 1, not {value:g}.")
        if abs(signature[column] - value) > 1e-6:
            raise InputError(f"{schema.columns[column]!r} is said to be both present and absent.")
        signature[column] = value
    for span in schema.choices:
        run = signature[span]
        if (total := np.nansum(run)) >= 1:
            run[:] = np.nan_to_num(run) / total
    return signature


def add_class(model: State, name: str, item: NewClass, job: Job) -> None:
    """Add a class, or replace an added one of that name, and say what may keep it from working."""
    if not (name := " ".join(str(name).split())):
        raise InputError("A class needs a name.")
    if (known := model.class_called(name)) is not None and known not in model.added:
        raise InputError(f"{known!r} is a class that the model was trained on. Use another name.")
    varies, named = model.recogniser.describer.varies, ~np.isnan(item.signature)
    ignored = listing(np.array(model.attributes, object)[named & ~varies])
    if item.mean is None and not (named & varies).any():
        cause = f"{ignored} never varied in training" if ignored else "nothing is said of it"
        raise InputError(f"{name!r} cannot be learned: {cause}. Name attributes or give examples.")
    if ignored:
        job.note(f"Matching {name!r} ignores what never varied in training: {ignored}.")
    others = {key: value for key, value in model.added.items() if key != known}
    if known is not None:
        job.note(f"The added class {known!r} was replaced.")
    model.added = others | {name: item}
    if item.mean is None and (twins := lookalikes(model, item.signature, name)):
        job.note(
            f"The description of {name!r} cannot be told from {listing(map(repr, twins))}. "
            "Name an attribute in which they differ, or give examples."
        )


def add_signatures(model: State, signatures: Signatures, job: Job) -> None:
    """Add each class of a table that the model was not trained on."""
    job.note(*signatures.notes)
    trained = {fold(name) for name in model.classes if name not in model.added}
    for name, signature in zip(signatures.class_names, signatures.values, strict=True):
        if fold(name) not in trained:
            add_class(model, name, NewClass(signature), job)


def class_signatures(model: State) -> dict[str, np.ndarray]:
    """Each class's attributes: their frequencies in training, or what was said and shown."""
    rows = dict(zip(model.trained_classes, model.recogniser.signatures, strict=True))
    rows |= {name: model.recogniser.signature_of(item) for name, item in model.added.items()}
    return {name: rows[name] for name in model.classes}


def lookalikes(model: State, signature: np.ndarray, name: str = "") -> list[str]:
    """The other classes that agree with a description on every attribute that it names."""
    named = ~np.isnan(signature) & model.recogniser.describer.varies
    said = signature[named]
    # A plain yes or no fits a class that is mostly so; a fraction has to be close.
    leeway = np.where(said % 1 == 0, 0.5, 0.2)
    return [
        other
        for other, values in class_signatures(model).items()
        if other != name and named.any() and (np.abs(values[named] - said) < leeway).all()
    ]


def carry_over(old: State, new: State, job: Job) -> None:
    """Give a new model the classes that were added to the one that it replaces."""
    trained = {fold(name) for name in new.trained_classes}
    for name, item in old.added.items():
        if fold(name) in trained:
            job.note(f"The added class {name!r} is now learned from its training rows.")
            continue
        signature, lost = np.full(len(new.attributes), np.nan, np.float32), []
        for attribute, value in zip(old.attributes, item.signature, strict=True):
            if (column := new.schema.get(attribute)) is not None:
                signature[column] = value
            elif not np.isnan(value):
                lost.append(attribute)
        same_features = (old.backbone, old.width) == (new.backbone, new.width)
        usable = (~np.isnan(signature) & new.recogniser.describer.varies).any()
        if not (same_features if item.mean is not None else usable):
            cause = "attributes are gone" if item.mean is None else "examples need the old backbone"
            raise InputError(
                f"Training over this model would lose its added class {name!r}, whose {cause}. "
                "Write the new model to another file, or remove that class first."
            )
        if lost:
            job.note(
                f"The added class {name!r} lost what the table no longer has: {listing(lost)}."
            )
        pool_mean = item.pool_mean if same_features else None
        kept = NewClass(signature, item.mean, item.n_examples, pool_mean)
        if (known := new.class_called(name)) is None:
            add_class(new, name, kept, job)
        elif (described := new.added[known]).mean is None:
            new.added = new.added | {known: replace(kept, signature=described.signature)}
