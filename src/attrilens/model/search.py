"""Pictures that are scored once and searched many times."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from attrilens.core.metrics import best_rows
from attrilens.data.schema import Schema
from attrilens.model.predictions import rounded, with_carried
from attrilens.model.query import parse_query


@dataclass(frozen=True, eq=False)
class Collection:
    """Rows with their attribute `probabilities` (n, m). Results are indexed by row number."""

    schema: Schema
    carried: pd.DataFrame
    probabilities: np.ndarray

    @cached_property
    def _by_column(self) -> np.ndarray:
        return np.asfortranarray(self.probabilities)

    def search(self, query: str, top: int | None = None) -> pd.DataFrame:
        """The rows by their ``score``, the probability that they fit `query`, the best first."""
        parsed = parse_query(query, self.schema)
        score = parsed.score(self._by_column)
        rows = best_rows(score, top)
        named = [
            (self.schema.columns[j], rounded(self._by_column[rows, j])) for j in parsed.columns
        ]
        table = with_carried(self.carried.iloc[rows], {"score": rounded(score[rows])}, named)
        return table.set_index(pd.Index(rows, name="row"))
