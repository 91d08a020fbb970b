"""An attribute and its answers as the log holds them: by ids, which outlast renames and merges."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from attrilens.dataset.kinds import KINDS, KindName
from attrilens.dataset.schema import Attribute, Blank
from attrilens.dataset.texts import key_of, stored_number


class Answer(Struct, frozen=True, array_like=True, omit_defaults=True):
    """What is said of one attribute of one item.

    Attributes
    ----------
    degrees : value ids, each with its label: 1, a fraction, a number, or None for unknown.
    scope : the other ids below this are 0. Later ones were not there to be asked about.
    text : what was typed in the table, if it does not fit the attribute.
    """

    degrees: tuple[tuple[int, float | None], ...] = ()
    scope: int = 0
    text: str = ""

    @property
    def present(self) -> set[int]:
        """The ids of the values that it gives."""
        return {value for value, degree in self.degrees if degree}

    @property
    def unknown(self) -> set[int]:
        """The ids of the values that it says are not known."""
        return {value for value, degree in self.degrees if degree is None}


CANNOT_TELL = Answer()


class Definition(Struct, frozen=True, kw_only=True, omit_defaults=True, dict=True):
    """One state of an attribute.

    Attributes
    ----------
    values, value_ids : the named values in order, and their ids. A yes/no has one id and no name.
    scope : how many value ids have been given out.
    merged : the id of each value that was merged away, with that of the value it went into.
    asked : False once it is dropped. Its answers stay, and so does any column that it has.
    merged_into : the id of the attribute that took over its answers, if one has.
    words, blank, separator, yes, no, unknown, only_for : as in `Attribute`.
    """

    id: int
    name: str
    kind: KindName
    values: tuple[str, ...] = ()
    value_ids: tuple[int, ...] = ()
    scope: int = 0
    merged: tuple[tuple[int, int], ...] = ()
    asked: bool = True
    merged_into: int | None = None
    words: str = ""
    blank: Blank = "unknown"
    separator: str = ""
    yes: tuple[str, ...] = ()
    no: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()
    only_for: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.value_ids) != len(self.attribute.columns) and self.scope:
            raise ValueError(f"{self.name!r} needs an id for each value")

    @classmethod
    def of(cls, id: int, attribute: Attribute) -> Self:
        """The first state of an attribute."""
        return cls(id=id, name=attribute.name, kind="flag").following(attribute)

    @cached_property
    def attribute(self) -> Attribute:
        return Attribute(
            self.name,
            KINDS[self.kind],
            self.values,
            words=self.words,
            blank=self.blank,
            separator=self.separator,
            yes=self.yes,
            no=self.no,
            unknown=self.unknown,
            only_for=self.only_for,
        )

    @cached_property
    def ids_by_key(self) -> dict[str, int]:
        """The id of each named value, by its `key_of`."""
        return dict(zip(map(key_of, self.values), self.value_ids, strict=False))

    @cached_property
    def columns_by_id(self) -> dict[int, int]:
        """The place among the attribute's columns of each value, and of those merged into it."""
        columns = {value: column for column, value in enumerate(self.value_ids)}
        return columns | {old: columns[new] for old, new in self.merged if new in columns}

    def value_name(self, value_id: int) -> str:
        """The name of a value, or of the one that it was merged into."""
        return self.values[self.columns_by_id[value_id]]

    def following(self, attribute: Attribute) -> Self:
        """The same with the kind, values and rules of `attribute`. Values keep their ids."""
        ids, scope = [], self.scope
        if attribute.kind.has_values:
            known = [self.ids_by_key.get(key_of(value)) for value in attribute.values]
        else:
            known = [*self.value_ids] if self.kind == attribute.kind.name and self.scope else [None]
        for value_id in known:
            ids.append(scope if value_id is None else value_id)
            scope += value_id is None
        return replace(
            self,
            kind=attribute.kind.name,
            values=attribute.values,
            value_ids=tuple(ids),
            scope=scope,
            words=attribute.words,
            blank=attribute.blank or "unknown",
            separator=attribute.separator,
            yes=attribute.yes,
            no=attribute.no,
            unknown=attribute.unknown,
            only_for=attribute.only_for,
        )

    def with_value_renamed(self, value_id: int, name: str) -> Self:
        """The same with a new name for a value. If another value has that name, the two merge."""
        names = dict(zip(self.value_ids, self.values, strict=True))
        survivor = self.ids_by_key.get(key_of(name), value_id)
        if survivor == value_id:
            return replace(self, values=tuple((names | {value_id: name}).values()))
        del names[value_id]
        merged = [(old, survivor if new == value_id else new) for old, new in self.merged]
        return replace(
            self,
            values=tuple(names.values()),
            value_ids=tuple(names),
            merged=(*merged, (value_id, survivor)),
        )

    def answer(self, labels: Iterable[float], value_ids: Sequence[int] | None = None) -> Answer:
        """A row of labels as an answer. Its columns are `value_ids`, by default this one's own."""
        pairs = zip(self.value_ids if value_ids is None else value_ids, labels, strict=True)
        degrees = [
            (value, None if np.isnan(label) else _as_logged(label, self))
            for value, label in pairs
            if label != 0
        ]
        return self.current(Answer(tuple(degrees), self.scope))

    def current(self, answer: Answer) -> Answer:
        """An answer of any age under today's values. Answers that say the same come out equal."""
        degrees: dict[int, float | None] = {}
        if not self.attribute.kind.exclusive:
            degrees = dict.fromkeys(value for value in self.value_ids if value >= answer.scope)
        for value, degree in answer.degrees:
            if (column := self.columns_by_id.get(value)) is None:
                continue
            survivor = self.value_ids[column]
            if degree is not None:
                degrees[survivor] = max(degree, degrees.get(survivor) or degree)
            elif value == survivor:
                degrees.setdefault(survivor, None)
        if self._says_nothing(degrees):
            return Answer(text=answer.text)
        return Answer(tuple(sorted(degrees.items())), self.scope, answer.text)

    def labels(self, answers: Sequence[Answer | None]) -> np.ndarray:
        """Some answers as labels (k, columns), with NaN for unknown."""
        Y = np.full((len(answers), len(self.value_ids)), np.nan, np.float32)
        for row, answer in zip(Y, answers, strict=True):
            if answer is not None and (current := self.current(answer)).scope:
                row[:] = 0
                for value, degree in current.degrees:
                    row[self.columns_by_id[value]] = np.nan if degree is None else degree
        return Y

    def translated(self, source: Self, answers: Sequence[Answer | None]) -> list[Answer]:
        """Answers for `source`, all of whose values this attribute has too, as answers for this.

        Tags that the source did not have are unknown.
        """
        ids = [self.ids_by_key[key] for key in source.ids_by_key] or self.value_ids
        blank = 0 if self.attribute.kind.exclusive else np.nan
        Y = np.full((len(answers), len(self.value_ids)), blank, np.float32)
        Y[:, [self.columns_by_id[value] for value in ids]] = source.labels(answers)
        Y[np.isnan(Y).any(axis=1) & self.attribute.kind.exclusive] = np.nan
        texts = (answer.text if answer else "" for answer in answers)
        return [replace(self.answer(row), text=text) for row, text in zip(Y, texts, strict=True)]

    def without_deleted(self, answer: Answer | None) -> Answer | None:
        """An earlier answer as it may stand now; None if its one value has been deleted."""
        if answer is None or answer.present <= self.columns_by_id.keys():
            return answer
        return None if self.attribute.kind.exclusive else self.current(answer)

    def is_complete(self, answer: Answer | None) -> bool:
        """Whether nothing is left to ask: `answer` covers every value, or is a "cannot tell"."""
        return answer is not None and bool(answer.text or not self.current(answer).unknown)

    def _says_nothing(self, degrees: Mapping[int, float | None]) -> bool:
        if self.attribute.kind.exclusive and not degrees:
            return True
        return len(degrees) == len(self.value_ids) and set(degrees.values()) <= {None}


def _as_logged(label: float, definition: Definition) -> float:
    return stored_number(label) if definition.kind == "number" else round(float(label), 6)
