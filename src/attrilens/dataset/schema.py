"""The attributes of a model, and the columns of ``Y`` that they take."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from attrilens.dataset.kinds import YES_NO, Kind, Value, sizes_of
from attrilens.dataset.texts import fold, key_of
from attrilens.errors import InputError, suggestion

Names = str | Iterable[str] | None
Blank = Literal["unknown", "no", "no in labelled rows"]


def marked(name: str, guessed: bool) -> str:
    """A column's name, with a mark if it rests on its words alone."""
    return f"{name} (guess)" if guessed else name


def names_in(names: Names, known: Iterable[str]) -> list[str]:
    """Names from a list or from text with commas, which keeps a known name with a comma whole."""
    whole = {fold(name).replace(", ", ",") for name in known}
    found = []
    for text in [names] if isinstance(names, str) else [] if names is None else names:
        pieces = str(text).split(",")
        while pieces:
            runs = range(min(len(pieces), 8), 0, -1)
            size = next((k for k in runs if ",".join(map(fold, pieces[:k])) in whole), 1)
            found.append(",".join(pieces[:size]).strip())
            del pieces[:size]
    return [name for name in found if name]


@dataclass(frozen=True)
class Attribute:
    """One column of a labels table. Its `kind` says how it takes its `values`.

    Attributes
    ----------
    words : what it looks like, if its name does not say.
    blank : what a blank cell means, if a schema declared it. None leaves that to each table's look.
    separator : what parts tags, if not commas, semicolons and bars.
    yes, no, unknown : texts with these meanings, beside the usual ones.
    scale : the numbers that stand for 0 and 1, if signatures were vectors such as word embeddings.
    only_for : the classes that it applies to, if not all.
    """

    name: str
    kind: Kind = YES_NO
    values: tuple[str, ...] = ()
    words: str = ""
    blank: Blank | None = None
    separator: str = ""
    yes: tuple[str, ...] = ()
    no: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()
    scale: tuple[float, float] | None = None
    only_for: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        """The names of its columns of ``Y``."""
        if not self.kind.has_values:
            return [self.name]
        return [f"{self.name}={value}" for value in self.values]

    @property
    def sizes(self) -> np.ndarray:
        """Each grade as a number: its own if all are numerals, and otherwise its place."""
        sizes = sizes_of(self.values)
        return np.arange(len(sizes), dtype=float) if np.isnan(sizes).any() else sizes

    def applies_to(self, classes: Iterable[str]) -> np.ndarray:
        """Whether it applies to each of some classes, and last to a row without one."""
        wanted = set(map(key_of, self.only_for))
        return np.array([*(not wanted or key_of(name) in wanted for name in classes), True])

    def decisions(self, span: slice) -> dict[str, slice]:
        """What is right or wrong as one, by name, given the attribute's `span` of ``Y``: a whole
        choice, or each yes/no column.
        """
        if self.kind.exclusive:
            return {self.name: span}
        return {name: slice(j, j + 1) for j, name in enumerate(self.columns, span.start)}

    def encode(self, answers: Iterable[object]) -> np.ndarray:
        """People's answers as labels (k, columns). None, for "cannot tell", gives NaN."""
        rows = [self.kind.encode(self, answer) for answer in answers]
        return np.array(rows, np.float32).reshape(len(rows), len(self.columns))

    def decode(self, scores: np.ndarray) -> list[Value]:
        """Labels or scores (k, columns) as answers; None for a row that is all NaN."""
        unknown = np.isnan(scores).all(axis=1)
        present = self.kind.decide(scores)
        return [
            None if skip else self.kind.decode(self, row)
            for row, skip in zip(present, unknown, strict=True)
        ]


@dataclass(frozen=True)
class Schema:
    """Attributes in order, in the user's own spelling."""

    attributes: tuple[Attribute, ...]

    @cached_property
    def columns(self) -> list[str]:
        """The name of each column of ``Y``: ``name`` or ``name=value``."""
        return [column for attribute in self.attributes for column in attribute.columns]

    @cached_property
    def spans(self) -> list[slice]:
        """The columns of ``Y`` that each attribute takes."""
        spans, start = [], 0
        for attribute in self.attributes:
            spans.append(slice(start, start + len(attribute.columns)))
            start = spans[-1].stop
        return spans

    @cached_property
    def choices(self) -> list[slice]:
        """The runs of columns in which exactly one is true."""
        return [s for a, s in zip(self.attributes, self.spans, strict=True) if a.kind.exclusive]

    @property
    def choice_runs(self) -> np.ndarray:
        """The start and stop (r, 2) of each of `choices`."""
        return np.array([(span.start, span.stop) for span in self.choices], int).reshape(-1, 2)

    @property
    def grade_runs(self) -> tuple[tuple[int, int], ...]:
        """The start and stop of those of the `choices` that are grades."""
        pairs = zip(self.attributes, self.spans, strict=True)
        return tuple((span.start, span.stop) for attribute, span in pairs if attribute.kind.ordered)

    @cached_property
    def numbers(self) -> dict[int, str]:
        """The name of each number, by its column."""
        pairs = zip(self.attributes, self.spans, strict=True)
        return {span.start: attribute.name for attribute, span in pairs if attribute.kind.numeric}

    @property
    def scale(self) -> tuple[float, float]:
        """The `Attribute.scale`, which all attributes share."""
        return next((a.scale for a in self.attributes if a.scale), (0.0, 1.0))

    @cached_property
    def _index(self) -> dict[str, int]:
        return {_key(column): j for j, column in enumerate(self.columns)}

    def applicable(self, classes: Sequence[str]) -> np.ndarray:
        """`Attribute.applies_to` for each column, as (classes + 1, m)."""
        applicable = np.ones((len(classes) + 1, len(self.columns)), bool)
        for attribute, span in zip(self.attributes, self.spans, strict=True):
            if attribute.only_for:
                applicable[:, span] = attribute.applies_to(classes)[:, None]
        return applicable

    def get(self, name: str) -> int | None:
        """The column of ``Y`` called `name`, whatever its case and spacing, or None."""
        return self._index.get(_key(name))

    @cached_property
    def _parts(self) -> dict[str, tuple[Attribute, slice]]:
        whole = list(zip(self.attributes, self.spans, strict=True))
        parts = {
            _key(name): (replace(attribute, name=name, kind=YES_NO, values=()), slice(j, j + 1))
            for attribute, span in whole
            for j, name in enumerate(attribute.columns, span.start)
        }
        return parts | {_key(attribute.name): (attribute, span) for attribute, span in whole}

    def part(self, name: str) -> tuple[Attribute, slice] | None:
        """What a table's column called `name` holds, and its columns of ``Y``, or None.

        That is a whole attribute, or a yes/no for one value if `name` is ``name=value``.
        """
        return self._parts.get(_key(name))

    def find(self, name: str) -> int:
        """The column of ``Y`` called `name`, or an error that suggests what was meant."""
        if (column := self.get(name)) is not None:
            return column
        for attribute in self.attributes:
            if fold(attribute.name) == fold(name):
                raise InputError(f"{name!r} needs a value, such as {attribute.columns[0]!r}.")
        raise InputError(f"There is no attribute {name!r}.{suggestion(name, self.columns)}")


def _key(name: str) -> str:
    return "=".join(fold(part) for part in name.split("="))
