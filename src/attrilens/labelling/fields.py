"""What a page can ask about: an attribute, or the class. Answers to numbers, and back."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from attrilens.dataset.kinds import TAGS
from attrilens.dataset.schema import Attribute
from attrilens.dataset.texts import NO, NO_TAGS, YES, fold, key_of, split_values, text_of
from attrilens.errors import InputError, listing, suggestion
from attrilens.io.tables.labels import Labels

Value = bool | str | list[str] | None
"""An answer: yes or no, a named value, a list of tags, or None for "cannot tell"."""


@dataclass(frozen=True)
class Field:
    """An `attribute`, its `place` in `Labels.answered`, and its columns of ``Y``.

    The class is a choice with no such columns.
    """

    attribute: Attribute
    place: int
    span: slice | None

    @property
    def name(self) -> str:
        return self.attribute.name

    @property
    def kind(self) -> str:
        return "class" if self.span is None else self.attribute.kind.name

    def targets(self, labels: Labels, rows: np.ndarray) -> np.ndarray:
        """The labels (k, columns) of some rows, with NaN for unknown."""
        if self.span is not None:
            return np.asarray(labels.Y[rows, self.span])
        y = labels.y[rows, None]
        return np.where(y < 0, np.nan, y == np.arange(len(self.attribute.values))).astype("f4")

    def known(self, labels: Labels) -> np.ndarray:
        """The rows that have a label."""
        return labels.y >= 0 if self.span is None else ~np.isnan(labels.Y[:, self.span]).any(1)

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """Labels or scores (k, columns) as what is present."""
        if self.attribute.kind.exclusive:
            return np.asarray(scores.argmax(1)[:, None] == np.arange(scores.shape[1]))
        return scores > 0.5

    def values(self, scores: np.ndarray) -> list[Value]:
        """Labels or scores (k, columns) as answers; None for a row with NaN."""
        names, found = np.array(self.attribute.values, object), list[Value]()
        for present, unknown in zip(self.decide(scores), np.isnan(scores).any(1), strict=True):
            if unknown or self.kind == "flag":
                found.append(None if unknown else bool(present[0]))
            else:
                found.append(list(names[present]) if self.kind == "tags" else names[present][0])
        return found

    def encode(self, values: Iterable[Any]) -> np.ndarray:
        """Answers as labels (k, columns), with NaN for "cannot tell"."""
        rows = [self._encode(value) for value in values]
        return np.array(rows, np.float32).reshape(len(rows), len(self.attribute.columns))

    def _encode(self, value: Any) -> list[float]:
        attribute, several = self.attribute, isinstance(value, list | tuple | set | np.ndarray)
        if not several and pd.isna(value):
            return [np.nan] * len(attribute.columns)
        if not attribute.kind.has_values:
            if several or (key := key_of(text_of(value))) not in YES | NO:
                raise InputError(f"{self.name!r} takes True, False or None, not {value!r}.")
            return [float(key in YES)]
        keys, given = [key_of(own) for own in attribute.values], [text_of(value)]
        if attribute.kind == TAGS and (several or key_of(given[0]) not in keys):
            parts = list(value) if several else split_values(given[0], attribute.separator, keys)
            given = [t for t in map(text_of, parts) if key_of(t) != NO_TAGS or NO_TAGS in keys]
        for text in given:
            if key_of(text) not in keys:
                hint = (
                    suggestion(text, attribute.values) or f" It has: {listing(attribute.values)}."
                )
                raise InputError(f"{self.name!r} has no value {text!r}.{hint}")
        return [float(key in map(key_of, given)) for key in keys]


def fields_of(labels: Labels, class_name: str | None) -> list[Field]:
    """The class, if there is one by `class_name`, then the attributes."""
    pairs = zip(labels.schema.attributes, labels.schema.spans, strict=True)
    fields = [Field(attribute, j, span) for j, (attribute, span) in enumerate(pairs)]
    if class_name is not None:
        fields.insert(0, Field(replace(labels.classes, name=class_name), len(fields), None))
    return fields


def find_field(fields: list[Field], name: str) -> Field:
    """The field called `name`. The class answers to ``class`` whatever its column is called."""
    for same in (lambda field: fold(field.name)), (lambda field: field.kind == "class" and "class"):
        if found := [field for field in fields if same(field) == fold(name)]:
            return found[0]
    raise InputError(f"There is no attribute {name!r}.{suggestion(name, (f.name for f in fields))}")
