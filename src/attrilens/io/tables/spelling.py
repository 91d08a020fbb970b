"""Answers as the table's own columns spell them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from attrilens.dataset.dataset import Dataset
from attrilens.dataset.kinds import TAGS, YES_NO
from attrilens.dataset.schema import Attribute
from attrilens.dataset.texts import (
    NO_TAGS,
    OPPOSITES,
    TICKS,
    fold,
    key_of,
    numeral,
    spellings,
    split_values,
    stored_number,
)
from attrilens.io.tables.cells import Column
from attrilens.io.tables.roles import CLASS_NAMES
from attrilens.io.tables.table import Table


@dataclass(frozen=True)
class Part:
    """An attribute, or one value of it, with its columns of ``Y`` and the table's column if any."""

    attribute: Attribute
    span: slice
    column: Column | None

    @property
    def name(self) -> str:
        return self.column.name if self.column else self.attribute.name

    @property
    def position(self) -> int | None:
        return self.column.position if self.column else None


class Spelling:
    """How the whole `table`, which was read as `dataset`, writes its answers."""

    def __init__(self, table: Table, dataset: Dataset) -> None:
        self._table, self._dataset = table, dataset

    def parts(self, attribute: Attribute) -> list[Part]:
        """The one column of an attribute, or its columns such as ``colour=red``."""
        schema, origins = self._dataset.schema, self._dataset.origins
        names = [name for name in attribute.columns if name in origins] or [attribute.name]
        columns = [self._table.columns[origins[n]] if n in origins else None for n in names]
        found = zip(map(schema.part, names), columns, strict=True)
        return [Part(*part, column) for part, column in found if part]

    def texts(self, part: Part, present: np.ndarray, plain_no: bool = False) -> np.ndarray:
        """The cell for each row of `present` (k, values). With `plain_no`, no is never a blank.

        For a number, `present` holds the numbers.
        """
        if part.attribute.kind.numeric:
            return self._numerals(part, present[:, 0])
        if not part.attribute.kind.has_values:
            yes, no = self._yes_and_no(part) or self._usual_yes_and_no
            no = no or (_like(OPPOSITES, yes, "no") if plain_no else "")
            return np.array([no, yes], object)[present[:, 0].astype(int)]
        counted = part.column.counted() if part.column else []
        own = spellings(counted)
        values = np.array([own.get(key_of(v), v) for v in part.attribute.values], object)
        usual = (s for s in ("; ", ";", "|") if any(s in text for text, _ in counted))
        separator = part.attribute.separator or next(usual, ", ")
        return np.array([separator.join(values[row]) or NO_TAGS for row in present], object)

    def _numerals(self, part: Part, numbers: np.ndarray) -> np.ndarray:
        texts = [text for text, _ in part.column.counted()[:1000]] if part.column else []
        point = "," if any(re.search(r"\d,(\d\d?|\d{4,})(\D|$)", text) for text in texts) else "."
        numerals = ("" if np.isnan(each) else numeral(stored_number(each)) for each in numbers)
        # A fourth decimal keeps 1,234 from passing for a thousand and more.
        plain = (re.sub(r"\.\d{3}$", r"\g<0>0", each) if texts else each for each in numerals)
        return np.array([each.replace(".", point) for each in plain], object)

    def retagged(self, part: Part, row: int, present: np.ndarray) -> str:
        """`texts` for one row of the table, with any tags of its cell that the model lacks."""
        (text,) = self.texts(part, present[None])
        if part.column is None or part.attribute.kind != TAGS:
            return str(text)
        known = {NO_TAGS, *map(key_of, part.attribute.values)}
        cell = part.column.texts[part.column.codes[row]]
        kept = [
            t for t in split_values(cell, part.attribute.separator, known) if key_of(t) not in known
        ]
        separator = part.attribute.separator or ", "
        return separator.join([text] * bool(present.any()) + kept) or NO_TAGS

    def class_column(self) -> tuple[str, int | None]:
        """The class column's name and position; without one, a name that is free."""
        if (position := self._dataset.class_origin) is not None:
            return self._table.columns[position].name, position
        used = {fold(column.name) for column in self._table.columns}
        used |= {fold(attribute.name) for attribute in self._dataset.schema.attributes}
        free = (name for name in CLASS_NAMES if name not in used)
        return next(free, "predicted class"), None

    def class_texts(self, names: Sequence[str] | np.ndarray) -> np.ndarray:
        own = {key_of(name): name for name in self._dataset.class_names}
        respelled = {name: own.get(key_of(name), name) for name in set(names)}
        return np.array([respelled[name] for name in names], object)

    @cached_property
    def _usual_yes_and_no(self) -> tuple[str, str]:
        parts = (part for a in self._dataset.schema.attributes for part in self.parts(a))
        pairs = (self._yes_and_no(part) for part in parts if part.attribute.kind == YES_NO)
        usual = Counter(pair for pair in pairs if pair and pair[1]).most_common(1)
        return usual[0][0] if usual else ("yes", "no")

    def _yes_and_no(self, part: Part) -> tuple[str, str] | None:
        """A column's commonest yes and no. The one that it lacks is made to match the other.

        If a no was read from a column without a word for it, its word is a blank.
        """
        column, declared = part.column, part.attribute
        if declared.yes and declared.no:
            return declared.yes[0], declared.no[0]
        if column is None:
            return None
        if column.numeric and len(column.cells) > 3:
            return "1", "0"
        answers = np.where(column.among(map(key_of, declared.unknown)), np.nan, column.answers)
        if declared.blank:  # A dash that no schema speaks of would be read as unknown.
            answers[~column.known] = np.nan
        yes, no = (
            column.texts[int(np.argmax(column.counts * (answers == a)))] if a in answers else None
            for a in (1, 0)
        )
        yes, no = next(iter(declared.yes), yes), next(iter(declared.no), no)
        if yes and no is None:
            ticks = key_of(yes) in TICKS or (self._dataset.Y[:, part.span] == 0).any()
            no = "" if ticks and declared.blank != "unknown" else _like(OPPOSITES, yes, "0")
        if no and yes is None:
            yes = _like({b: a for a, b in reversed(OPPOSITES.items())}, no, "1")
        return None if yes is None or no is None else (yes, no)


def _like(opposites: dict[str, str], word: str, default: str) -> str:
    """The opposite of `word`, in the same letter case."""
    other = opposites.get(key_of(word), default)
    return other.upper() if word.isupper() else other.title() if word.istitle() else other
