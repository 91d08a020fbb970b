"""A table's rows as records, with any JSON in their cells parsed."""

import ast
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from attrilens.io.formats.imported import Row
from attrilens.io.tables.cells import Column
from attrilens.io.tables.table import Table

LONGEST_LITERAL = 100_000


def has_json(column: Column) -> bool:
    cells = () if column.numeric else column.cells[:200]
    starts = ('{"', '[{"', "{'", "[{'", "{\n", "[\n", '{ "', "[ {")
    return any(cell.startswith(starts) and _parsed(cell) is not cell for cell in cells)


def records_of(table: Table) -> Iterator[Row]:
    """A table's rows, with their JSON parsed."""
    return rows_of(table, lambda c: map(_parsed, c.cells) if has_json(c) else c.cells)


def rows_of(table: Table, distinct: Callable[[Column], Iterable[Any]]) -> Iterator[Row]:
    """A table's rows by column name. `distinct` gives a value for each of a column's `cells`."""
    cells = {c.name: np.fromiter(distinct(c), object)[c.codes] for c in table.columns if c.name}
    return (dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True))


def _parsed(cell: str) -> Any:
    """JSON, or the same as pandas saves it, in Python's spelling."""
    if cell.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if len(cell) <= LONGEST_LITERAL:
                return json.loads(json.dumps(ast.literal_eval(cell)))
    return cell
