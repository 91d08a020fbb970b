"""Several tables' labels as one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.folds import merge_groups
from attrilens.core.targets import labelled_rows
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.kinds import CHOICE, TAGS, YES_NO
from attrilens.dataset.schema import Attribute, Schema
from attrilens.dataset.texts import fold, key_of, text_of
from attrilens.errors import InputError, listing
from attrilens.io.tables.declared import entry_for


def joined(parts: Sequence[Dataset]) -> Dataset:
    """The rows of all, under all their attributes. What a table lacks is unknown in its rows."""
    if len(parts) == 1:
        return parts[0]
    schema = _union(parts)
    names = tuple(
        {fold(name): name for part in reversed(parts) for name in part.class_names}.values()
    )
    names, starts = tuple(sorted(names, key=fold)), np.cumsum([0, *(len(part.y) for part in parts)])
    Y = np.full((starts[-1], len(schema.columns)), np.nan, np.float32)
    answered, validation = np.zeros((2, len(Y), len(schema.attributes) + 1), bool)
    places = {fold(attribute.name): j for j, attribute in enumerate(schema.attributes)}
    for part, start in zip(parts, starts, strict=False):
        rows, own = (
            slice(start, start + len(part.y)),
            [places[fold(a.name)] for a in part.schema.attributes],
        )
        for j, attribute, span in zip(own, part.schema.attributes, part.schema.spans, strict=True):
            if np.isnan(part.Y[:, span]).all():
                continue
            Y[rows, schema.spans[j]] = 0 * part.Y[:, span].sum(1, keepdims=True)
            Y[rows, list(map(schema.find, attribute.columns))] = part.Y[:, span]
        answered[rows, [*own, -1]] = part.answered
        validation[rows, [*own, -1]] = part.answered if part.validation is None else part.validation
    pictures = parts[0].pictures and [picture for part in parts for picture in part.pictures or ()]
    return replace(
        parts[0],
        name=listing(part.name for part in parts),
        schema=schema,
        settled=schema,
        Y=Y,
        class_names=names,
        y=np.concatenate([part.class_places(names) for part in parts]),
        answered=answered,
        validation=validation if any(part.validation is not None for part in parts) else None,
        order=None if any(part.has_corrections for part in parts) else np.full(len(Y), np.nan),
        sampling_weight=np.concatenate([_sampling_weight(part) for part in parts]),
        groups=_groups(parts, starts),
        pictures=pictures,
        boxes=None,
        empty_pictures=tuple(picture for part in parts for picture in part.empty_pictures),
        unfinished_pictures=frozenset().union(*(part.unfinished_pictures for part in parts)),
        unmarked=np.concatenate([_unmarked(part) for part in parts]),
        carried=pd.concat([part.carried.astype(object) for part in parts], ignore_index=True),
        lines=np.concatenate([part.lines for part in parts]),
        readings=list(dict.fromkeys(reading for part in parts for reading in part.readings)),
        unread=tuple(dict.fromkeys(name for part in parts for name in part.unread)),
        notes=[note for part in parts for note in part.notes],
    )


def kinds_to_adopt(parts: Sequence[Dataset]) -> list[dict[str, Any]]:
    """For each table, a schema's entries for the attributes whose few cells hide their kind: zeros
    and ones may be grades or numbers, and a few small numbers may be measurements.
    """
    richest: dict[str, Attribute] = {}
    for attribute in (each for part in parts for each in part.schema.attributes):
        if attribute.kind.numeric or (
            attribute.kind.ordered and fold(attribute.name) not in richest
        ):
            richest[fold(attribute.name)] = attribute
    return [
        {
            own.name: entry_for(other)
            for own in part.schema.attributes
            if (other := richest.get(fold(own.name)))
            and not own.kind.numeric
            and (own.kind == YES_NO or other.kind.numeric)
        }
        for part in parts
    ]


def _union(parts: Sequence[Dataset]) -> Schema:
    found: dict[str, Attribute] = {}
    for part in parts:
        for own, span in zip(part.schema.attributes, part.schema.spans, strict=True):
            earlier = found.setdefault(fold(own.name), own)
            if (own.kind.has_values, own.kind.numeric) != (
                earlier.kind.has_values,
                earlier.kind.numeric,
            ) and not np.isnan(part.Y[:, span]).all():
                raise InputError(
                    f"{own.name!r} is of one kind in one table, and of another kind in "
                    f"{part.name}. Make them agree, or give a schema."
                )
            more = (value for value in own.values if fold(value) not in map(fold, earlier.values))
            says_more = own.kind == TAGS or (own.kind.ordered and earlier.kind == CHOICE)
            kind = own.kind if says_more else earlier.kind
            found[fold(own.name)] = replace(
                earlier,
                kind=kind,
                values=kind.arranged((*earlier.values, *more)) if kind.has_values else (),
            )
    return Schema(tuple(found.values()))


def _groups(parts: Sequence[Dataset], starts: np.ndarray) -> np.ndarray:
    """Each table's own groups, joined where tables share a picture or a value of a group column."""
    own, named = [], []
    files: list[object] = []
    for part, start in zip(parts, starts, strict=False):
        own.append(start + (np.arange(len(part.y)) if part.groups is None else part.groups))
        rows = range(start, start + len(part.y))
        sources = (
            [str(Path(str(p.source)).absolute()) for p in part.pictures] if part.pictures else rows
        )
        column = next(
            (c for c in part.carried if fold(str(c)) == fold(part.columns.get("group", ""))), None
        )
        keys = (
            [key_of(text_of(cell)) for cell in part.carried[column]] if column else [""] * len(rows)
        )
        files += sources
        named += [key or row for key, row in zip(keys, rows, strict=True)]
    codes = (pd.factorize(np.array(keys, object))[0] for keys in (files, named))
    return merge_groups(np.concatenate(own), *codes)


def _unmarked(part: Dataset) -> np.ndarray:
    """In a table without stamps, a row with a label marks no empty picture."""
    return labelled_rows(part.Y, part.y) if part.unmarked is None else part.unmarked


def _sampling_weight(part: Dataset) -> np.ndarray:
    return np.ones(len(part.y)) if part.sampling_weight is None else part.sampling_weight
