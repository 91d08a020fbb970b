"""A table's column, held as its distinct cells."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import pandas as pd

from attrilens.dataset.texts import (
    CHECKS,
    CROSSES,
    DASHES,
    NO,
    UNKNOWN,
    YES,
    clean,
    key_of,
    number_of,
    text_of,
)

_ONE_TYPE = ("string", "integer", "floating", "boolean")


@dataclass(frozen=True, eq=False)
class Column:
    """A column whose row ``i`` holds ``cells[codes[i]]``, so that work is done once per value.

    `cells` holds strings, or numbers with NaN for a blank. Every property has an item per cell.
    """

    header: str
    position: int
    codes: np.ndarray
    cells: np.ndarray

    @classmethod
    def of(cls, header: str, position: int, series: pd.Series) -> Self:
        """Wrap a column of a DataFrame."""
        if series.dtype.kind == "f" and series.iloc[:2000].nunique() > 1000:
            cells = series.to_numpy(na_value=np.nan)
            return cls(header, position, _every_row(len(cells)), cells)
        if series.dtype == object and pd.api.types.infer_dtype(series) not in _ONE_TYPE:
            # Lists have no hash, and True hashes as 1.
            series = series.map(text_of, na_action="ignore")
        codes, distinct = pd.factorize(series, use_na_sentinel=False)
        cells = np.asarray(distinct)
        if cells.dtype.kind not in "iuf" or series.dtype.kind != cells.dtype.kind:
            cells = np.array([text_of(cell) for cell in distinct.astype(object)], object)
        return cls(header, position, codes.astype(np.min_scalar_type(len(cells))), cells)

    def take(self, rows: np.ndarray) -> Self:
        """The same column with only `rows`."""
        return replace(self, codes=self.codes[rows])._compact()

    def hide(self, rows: np.ndarray) -> Self:
        """The same column with `rows` unknown, in a spelling that nobody declares as a value."""
        codes = self.codes.astype(np.min_scalar_type(len(self.cells)))
        codes[rows] = len(self.cells)
        cells = np.append(
            self.cells, np.array(np.nan) if self.numeric else np.array("<NA>", object)
        )
        return replace(self, codes=codes, cells=cells)._compact()

    def _compact(self) -> Self:
        used = self.counts > 0
        codes = (np.cumsum(used) - 1).astype(self.codes.dtype)[self.codes]
        return replace(self, codes=codes, cells=self.cells[used])

    def with_texts(self, rows: np.ndarray, texts: np.ndarray) -> Self:
        """The same column of a text table with `texts` in `rows`."""
        places, cells = pd.factorize(np.r_[self.cells, texts].astype(object))
        codes = places[self.codes]
        codes[rows] = places[len(self.cells) :]
        return replace(
            self, codes=codes.astype(np.min_scalar_type(len(cells))), cells=cells
        )._compact()

    def first(self, cells: np.ndarray) -> tuple[int, str]:
        """The first row that holds one of the cells in a mask, and its text."""
        row = int(np.argmax(cells[self.codes]))
        return row, clean(text_of(self.cells[self.codes[row]]))

    def count(self, cells: np.ndarray) -> int:
        """How many rows hold one of the cells in a mask."""
        return int(np.count_nonzero(cells[self.codes]))

    def among(self, keys: Iterable[str]) -> np.ndarray:
        """Which cells are one of a few short words."""
        keys = frozenset(keys)
        if self.numeric:
            numbers = [number_of(key) for key in keys]
            return np.isnan(self.cells) & ("" in keys) | np.isin(self.cells, numbers)
        longest = max(map(len, keys), default=0) + 3
        found = (len(text) <= longest and key_of(text) in keys for text in self.texts)
        return np.fromiter(found, bool, len(self.cells))

    @cached_property
    def name(self) -> str:
        return "" if re.fullmatch(r"Unnamed: [\d.]+", self.header) else clean(self.header)

    @property
    def numeric(self) -> bool:
        return self.cells.dtype != object

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.cells))

    @cached_property
    def texts(self) -> list[str]:
        return list(map(clean, map(text_of, self.cells) if self.numeric else self.cells))

    @cached_property
    def blank(self) -> np.ndarray:
        return self.among([""]) if self.numeric else np.array([not t for t in self.texts], bool)

    @cached_property
    def known(self) -> np.ndarray:
        return ~self.among(UNKNOWN)

    @cached_property
    def numbers(self) -> np.ndarray:
        if not self.numeric:
            return np.fromiter(map(number_of, self.texts), float)
        infinite = np.isinf(self.cells)
        return np.where(infinite, np.nan, self.cells) if infinite.any() else self.cells

    @property
    def answers(self) -> np.ndarray:
        """1 for a cell that says yes, 0 for one that says no, and NaN for any other."""
        yes, no = self.numbers == 1, (self.numbers == 0) | (self.numbers == -1)
        if not self.numeric:
            yes, no = yes | self.among(YES), no | self.among(NO)
            if self.among(CHECKS).any():
                no |= self.among(CROSSES)
            if yes.any() and not no.any():
                no = self.among(DASHES)
        return np.select([no, yes], [np.float32(0), np.float32(1)], np.float32(np.nan))

    def counted(self) -> list[tuple[str, int]]:
        """The text of each known cell, and how many rows hold it."""
        cells = zip(self.texts, self.counts.tolist(), self.known, strict=True)
        return [(text, count) for text, count, known in cells if known]


@lru_cache(maxsize=1)
def _every_row(n: int) -> np.ndarray:
    """The codes of a column whose cells all differ, shared by all such columns of a table."""
    return np.arange(n, dtype=np.min_scalar_type(n))
