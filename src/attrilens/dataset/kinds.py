"""The kinds of attribute. Each turns answers into labels and back, and decides from scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
import pandas as pd

from attrilens.dataset.texts import (
    NO,
    NO_TAGS,
    YES,
    key_of,
    number_of,
    split_values,
    stored_number,
    text_of,
)
from attrilens.errors import InputError, listing, suggestion

Value = bool | float | str | list[str] | None
"""An answer as people give it: yes or no, a number, a value or tags; None is "cannot tell"."""

LARGEST_NUMBER = 1e30
_LISTS = list | tuple | set | np.ndarray


class _Attribute(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def values(self) -> tuple[str, ...]: ...
    @property
    def separator(self) -> str: ...


@dataclass(frozen=True)
class Kind(ABC):
    """How an attribute takes its values.

    Attributes
    ----------
    name : what files and the API call it.
    has_values : whether it has named values, with a column of ``Y`` for each.
    exclusive : whether exactly one of those is true.
    ordered : whether those rise in their order.
    numeric : whether its one column holds a number of any size.
    """

    name: ClassVar[str]
    has_values: ClassVar[bool] = True
    exclusive: ClassVar[bool] = False
    ordered: ClassVar[bool] = False
    numeric: ClassVar[bool] = False

    def encode(self, attribute: _Attribute, answer: Any) -> list[float]:
        """One answer as a label for each column."""
        if not isinstance(answer, _LISTS) and pd.isna(answer):
            return [np.nan] * (len(attribute.values) if self.has_values else 1)
        return self._labels(attribute, answer)

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """Which columns are present, given labels or scores (k, columns) from 0 to 1."""
        return scores > 0.5

    def margins(self, scores: np.ndarray) -> np.ndarray:
        """How far (k,) each row's scores are from another answer."""
        return np.asarray(np.abs(scores - 0.5).min(axis=1))

    def arranged(self, values: Iterable[str]) -> tuple[str, ...]:
        """Some named values in the order in which they are kept."""
        return tuple(values)

    def f1_terms(self, of_yes: Any, of_no: Any) -> list[Any]:
        """The F1 scores that macro F1 averages, given each column's for yes and for no."""
        return [*of_yes] if self.exclusive else [*of_yes, *of_no]

    @abstractmethod
    def decode(self, attribute: _Attribute, present: np.ndarray) -> Value:
        """The answer in which the `present` columns are true."""

    @abstractmethod
    def _labels(self, attribute: _Attribute, answer: Any) -> list[float]: ...


class YesNo(Kind):
    """Yes or no, in one column."""

    name = "flag"
    has_values = False

    def decode(self, attribute: _Attribute, present: np.ndarray) -> Value:
        return bool(present[0])

    def _labels(self, attribute: _Attribute, answer: Any) -> list[float]:
        key = key_of(text_of(answer))
        if isinstance(answer, _LISTS) or key not in YES | NO:
            raise InputError(f"{attribute.name!r} takes True, False or None, not {answer!r}.")
        return [float(key in YES)]


class Number(Kind):
    """A number, in one column."""

    name = "number"
    has_values = False
    numeric = True

    def decide(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def decode(self, attribute: _Attribute, present: np.ndarray) -> Value:
        return stored_number(present[0])

    def _labels(self, attribute: _Attribute, answer: Any) -> list[float]:
        number = np.nan if isinstance(answer, _LISTS) else number_of(text_of(answer))
        if not abs(number) < LARGEST_NUMBER:
            raise InputError(f"{attribute.name!r} takes a number or None, not {answer!r}.")
        return [number]


class Choice(Kind):
    """Exactly one of some named values."""

    name = "choice"
    exclusive = True

    def decide(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1]))

    def margins(self, scores: np.ndarray) -> np.ndarray:
        if scores.shape[1] < 2:
            return super().margins(scores)
        second, first = np.partition(scores, -2, axis=1)[:, -2:].T
        return np.asarray((first - second) / 2)

    def decode(self, attribute: _Attribute, present: np.ndarray) -> Value:
        return attribute.values[int(present.argmax())]

    def _labels(self, attribute: _Attribute, answer: Any) -> list[float]:
        return _indicators(attribute, [text_of(answer)])


class Grades(Choice):
    """One of some named values that rise in order. Numerals rise by their size."""

    name = "grades"
    ordered = True

    def arranged(self, values: Iterable[str]) -> tuple[str, ...]:
        values = tuple(values)
        return values if np.isnan(sizes_of(values)).any() else tuple(sorted(values, key=number_of))


class Class(Choice):
    """The choice among a dataset's classes."""

    name = "class"


class Tags(Kind):
    """Any number of some named values."""

    name = "tags"

    def decode(self, attribute: _Attribute, present: np.ndarray) -> Value:
        return list(compress(attribute.values, present))

    def _labels(self, attribute: _Attribute, answer: Any) -> list[float]:
        keys = {key_of(value) for value in attribute.values}
        if isinstance(answer, _LISTS):
            tags = [text_of(tag) for tag in answer]
        elif key_of(text_of(answer)) in keys:
            tags = [text_of(answer)]
        else:
            tags = split_values(text_of(answer), attribute.separator, keys)
        if NO_TAGS not in keys:
            tags = [tag for tag in tags if key_of(tag) != NO_TAGS]
        return _indicators(attribute, tags)


YES_NO, CHOICE, GRADES, CLASS, TAGS = YesNo(), Choice(), Grades(), Class(), Tags()
NUMBER = Number()
KINDS = {kind.name: kind for kind in (YES_NO, NUMBER, CHOICE, GRADES, CLASS, TAGS)}
KindName = Literal["flag", "number", "choice", "grades", "tags", "class"]


def sizes_of(values: Iterable[str]) -> np.ndarray:
    """Each named value as a number; NaN for a word."""
    return np.array([number_of(value) for value in values], float)


def _indicators(attribute: _Attribute, names: list[str]) -> list[float]:
    """1 for each of the attribute's values that is among `names`, all of which must be values."""
    keys = [key_of(value) for value in attribute.values]
    for name in names:
        if key_of(name) not in keys:
            hint = suggestion(name, attribute.values) or f" It has: {listing(attribute.values)}."
            raise InputError(f"{attribute.name!r} has no value {name!r}.{hint}")
    given = {key_of(name) for name in names}
    return [float(key in given) for key in keys]
