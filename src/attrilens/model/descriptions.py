"""New classes from what a user says or shows of them. Each change returns a new model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from attrilens.core.blocks.rows import Rows
from attrilens.core.familiar import Reason
from attrilens.core.new_classes import adaptation
from attrilens.core.new_classes.cost import cost_of, limit_cost, with_stand_in_rows
from attrilens.core.new_classes.matching import MAX_COST, NewClass
from attrilens.dataset.comparisons import comparison_in
from attrilens.dataset.features import Features
from attrilens.dataset.kinds import YES_NO
from attrilens.dataset.schema import Names, Schema, names_in
from attrilens.dataset.texts import fold, rounded_numeral, text_of
from attrilens.errors import InputError, listing
from attrilens.io.tables.signatures import Signatures
from attrilens.model.job import Job
from attrilens.model.predictions import EXPLANATIONS
from attrilens.storage.contents import ModelContents


def signature_from(
    model: ModelContents,
    has: Names = None,
    lacks: Names = None,
    values: Mapping[str, Any] | None = None,
) -> np.ndarray:
    """A row of attributes (m,), NaN where nothing is said.

    `has` and `lacks` may compare too, as in ``severity>=3`` and ``weight=12``. `values` maps a name
    to a number from 0 to 1, a number to its size, or an attribute with named values to its value.
    """
    schema = model.schema
    said = [(name, 1.0) for name in names_in(has, schema.columns)]
    said += [(name, 0.0) for name in names_in(lacks, schema.columns)]
    low, high = schema.scale
    for name, value in ({} if values is None else values).items():
        kind = part[0].kind if (part := schema.part(name)) else YES_NO
        if isinstance(value, str) or ((kind.numeric or kind.ordered) and value == value):
            said.append((f"{name}={text_of(value)}", 1.0))
        else:
            said.append((name, (value - low) / (high - low)))
    signature = np.full(len(schema.columns), np.nan, np.float32)
    for name, degree in said:
        if (degree < 0 or degree > 1) and (low, high) == (0, 1):
            raise InputError(f"{name!r} must be from 0 to 1, not {degree:g}.")
        for column, value in _meaning(model, name, degree).items():
            if abs(signature[column] - value) > 1e-6:
                raise InputError(
                    f"{schema.columns[column]!r} is said to be both present and absent."
                )
            signature[column] = value
    for span in schema.choices:
        run = signature[span]
        if (total := np.nansum(run)) >= 1:
            run[:] = np.nan_to_num(run) / total
    return signature


def _meaning(model: ModelContents, name: str, degree: float) -> dict[int, float]:
    """The labels, by column, of a name or a comparison that holds to some `degree`."""
    schema = model.schema
    if schema.get(name) is not None or (comparison := comparison_in(name, schema)) is None:
        if (column := schema.find(name)) in schema.numbers and not np.isnan(degree):
            raise InputError(f"{name!r} is a number. Give its size, as in {name}=10 or {name}>10.")
        return {column: degree}
    if not comparison.attribute.kind.numeric:
        return dict.fromkeys(comparison.columns, degree)
    column, ends = comparison.span.start, np.array([comparison.low, comparison.high])
    if not degree and np.isfinite(ends).all():
        raise InputError(f"That {name} does not hold says too little. Use < or >.")
    levels = np.repeat(ends[:, None], len(schema.columns), axis=1)
    low, high = model.predictor.numbers.scale.levels_of(levels)[:, column]
    if not degree:
        low, high = (0, low) if comparison.high == np.inf else (high, 1)
    return {column: (low + high) / 2}


def with_examples(model: ModelContents, item: NewClass, X: np.ndarray) -> NewClass:
    """`item` with the examples `X` (k, d) beside any that it has."""
    X = X[:, : model.predictor.without_head.width]
    total = X.sum(0, dtype=float) + (0 if item.mean is None else item.n_examples * item.mean)
    count = item.n_examples + len(X)
    return replace(item, mean=(total / count).astype(X.dtype), n_examples=count)


def refuse_name(model: ModelContents, name: str) -> None:
    """Refuse a name that an added class cannot have."""
    if not str(name).strip():
        raise InputError("A class needs a name.")
    if (known := model.classes.get(str(name))) is not None and known not in model.classes.added:
        raise InputError(f"{known!r} is a class that the model was trained on. Use another name.")


def add_class(model: ModelContents, name: str, item: NewClass, job: Job) -> ModelContents:
    """Add a class, or replace an added one of that name. Say what it costs the trained classes,
    and what may keep it from working.
    """
    refuse_name(model, name)
    classes, name = model.classes, " ".join(str(name).split())
    known = classes.get(name)
    varies, named = model.predictor.attributes.varies, ~np.isnan(item.signature)
    back = [removed for removed in classes.removed if fold(removed) == fold(name)]
    if back and item.mean is None and not named.any():
        job.note(f"The trained class {back[0]!r} is predicted again.")
        model = without_class(model, known) if known else model
        return model.with_classes(removed=tuple(n for n in classes.removed if n not in back))
    ignored = listing(np.array(model.schema.columns, object)[named & ~varies])
    if item.mean is None and not (named & varies).any():
        cause = f"{ignored} never varied in training" if ignored else "nothing is said of it"
        raise InputError(f"{name!r} cannot be learned: {cause}. Name attributes or give examples.")
    if ignored:
        job.note(f"Matching {name!r} ignores what never varied in training: {ignored}.")
    if known is not None:
        had = classes.added[known].n_examples if item.mean is None else 0
        job.note(
            f"The added class {known!r}{f', with its {had} examples,' * bool(had)} was replaced."
        )
        model = without_class(model, known)
    model = replace(model, predictor=with_stand_in_rows(model.predictor))
    item = limit_cost(model.predictor.matcher, item, classes.kept)
    model = model.with_classes(added={**model.classes.added, name: item})
    job.note(*_cost_notes(model, name))
    if item.mean is None and (twins := lookalikes(model, item.signature, name)):
        job.note(
            f"The description of {name!r} cannot be told from {listing(map(repr, twins))}. "
            "Name an attribute in which they differ, or give examples."
        )
    return model


def add_signatures(
    model: ModelContents, signatures: Signatures, job: Job, max_cost: float = MAX_COST
) -> ModelContents:
    """Add each class of a table that the model was not trained on."""
    job.note(*signatures.notes)
    values = model.predictor.numbers.scale.levels_of(signatures.values)
    trained = {fold(name) for name in model.classes.names if name not in model.classes.added}
    for name, signature in zip(signatures.class_names, values, strict=True):
        if fold(name) not in trained:
            model = add_class(model, name, NewClass(signature, max_cost=max_cost), job)
    return model


def without_class(model: ModelContents, name: str) -> ModelContents:
    classes, name = model.classes, model.classes.find(name)
    if name in classes.added:
        return model.with_classes(added={k: item for k, item in classes.added.items() if k != name})
    return model.with_classes(removed=(*classes.removed, name))


def renamed_class(model: ModelContents, name: str, new_name: str) -> ModelContents:
    classes, name, new_name = model.classes, model.classes.find(name), " ".join(new_name.split())
    if name not in classes.added:
        raise InputError(f"{name!r} is a trained class. Rename it in the table, and train again.")
    if not new_name or classes.get(new_name) not in (None, name):
        raise InputError(f"Give {name!r} a name that no other class has.")
    return model.with_classes(
        added={new_name if own == name else own: item for own, item in classes.added.items()}
    )


def adapt(
    model: ModelContents, batch: Features, classes: Names, max_cost: float | None, job: Job
) -> ModelContents:
    """Tune the added classes that `batch` shows, and leave the others as they are."""
    known, pool = model.classes, _without_scenes(model, batch, job)
    pool = pool.without_probe() if model.predictor.fallback else pool
    new = [item if max_cost is None else replace(item, max_cost=max_cost) for item in known.new]
    model = replace(model, predictor=with_stand_in_rows(model.predictor))
    candidates = known.candidates(classes)
    moved = adaptation.adapt(model.predictor.without_head, new, pool, candidates, known.kept)
    for name, item in zip(known.added, moved, strict=True):
        if item is None:
            job.note(f"These pictures do not show {name!r}, so it was left as it is.")
            continue
        model = model.with_classes(added={**model.classes.added, name: item})
        job.note(f"{name!r} was adapted to these pictures.", *_cost_notes(model, name))
    return model


def _without_scenes(model: ModelContents, batch: Features, job: Job) -> Rows:
    """A class that adopted whole scenes would answer for them. Only one that was given scenes as
    its examples may.
    """
    familiar = model.predictor.familiar
    if familiar is None or familiar.scenes is None:
        return batch.X
    examples = (item.mean[None] for item in model.classes.new if item.mean is not None)
    if any(familiar.is_scene(mean) for mean in examples):
        return batch.X
    scenes = batch.X.stack(familiar.is_scene) & ~batch.boxed[batch.ok]
    cause, remedy = EXPLANATIONS[Reason.SCENE]
    if scenes.all():
        raise InputError(f"Each of these pictures is {cause}. {remedy}")
    if scenes.any():
        job.note(f"{scenes.sum():,} of the pictures are left out: each is {cause}. {remedy}")
    return batch.X.select(~scenes)


def class_signatures(model: ModelContents) -> dict[str, np.ndarray]:
    """Each class's attributes: their frequencies in training, or what was said and shown."""
    predictor, classes = model.predictor, model.classes
    rows = dict(zip(classes.trained, predictor.signatures, strict=True))
    rows |= {name: predictor.signature_of(item) for name, item in classes.added.items()}
    return {name: rows[name] for name in classes.names}


def usual_answers(schema: Schema, signature: np.ndarray) -> list[str]:
    """What a class mostly has, surest first, given a `signature` with its numbers as sizes. Its
    numbers come last, and so do grades of which none is the rule, as the range of the middle half.
    """
    shares, sizes = dict[str, float](), []
    for attribute, span in zip(schema.attributes, schema.spans, strict=True):
        own = signature[span]
        if np.isnan(own).all():
            continue
        if attribute.kind.numeric:
            sizes.append(f"{attribute.name}={rounded_numeral(own[0])}")
        elif attribute.kind.ordered and np.nanmax(own) <= 0.5 < np.nansum(own):
            total = np.nancumsum(own)
            low, high = np.searchsorted(total, [0.25 * total[-1], 0.75 * total[-1]])
            sizes.append(f"{attribute.name}={attribute.values[low]} to {attribute.values[high]}")
        else:
            shares |= {name: v for name, v in zip(attribute.columns, own, strict=True) if v > 0.5}
    return sorted(shares, key=lambda name: -shares[name]) + sizes


def lookalikes(model: ModelContents, signature: np.ndarray, name: str = "") -> list[str]:
    """The other classes that agree with a description on every attribute that it names."""
    named = ~np.isnan(signature) & model.predictor.attributes.varies
    said = signature[named]
    # A plain yes or no fits a class that is mostly so; a fraction has to be close.
    leeway = np.where(said % 1 == 0, 0.5, 0.2)
    return [
        other
        for other, values in class_signatures(model).items()
        if other != name and named.any() and (np.abs(values[named] - said) < leeway).all()
    ]


def _cost_notes(model: ModelContents, name: str) -> list[str]:
    classes, matcher = model.classes, model.predictor.matcher
    item = classes.added[name]
    from_format_1 = model.record.copies is None
    if (cost := cost_of(matcher, item, classes.kept)) is None:
        unmeasured = "Train this model again to have the cost of a new class measured and limited."
        return [unmeasured] if from_format_1 and classes.kept.any() else []
    rows = "training rows" if from_format_1 else "held-out training rows"
    points = f"{100 * cost.overall:.1f} points"
    text = f"{name!r} costs the trained classes {points} of accuracy on {rows}."
    if (most := cost.by_class.max()) >= 0.05:
        text += f" It takes {most:.0%} of {classes.trained[cost.by_class.argmax()]!r}."
    if item.penalty:
        text += (
            f" It is held back to stay within {100 * item.max_cost:g} points: describe it more "
            "closely, give examples, or raise --max-cost."
        )
    return [text]
