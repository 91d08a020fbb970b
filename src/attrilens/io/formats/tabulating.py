"""The one way from any format's rows to a `Table`."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from attrilens.dataset.texts import NO_TAGS, clean, fold, text_of
from attrilens.errors import InputError
from attrilens.io.formats.imported import IF_CONSTANT, NESTED, Imported, column_for, declared_values
from attrilens.io.formats.repeated_boxes import join_repeated_boxes
from attrilens.io.tables.declared import IGNORE, MAX_VALUES
from attrilens.io.tables.stated_sizes import STATED_SIZE
from attrilens.io.tables.table import Table, from_frame, refuse_vast

SMALL_TABLE, MOST_CELLS_PER_VALUE = 10_000_000, 500
"""Past that many cells, a table may have only this many for each value that the file gives."""
MOST_LISTED = 200
PASSED_OVER = "Passed over in"
"""How a note on things that gave no row begins."""
BUILT_IN = {"occluded", "truncated", "difficult"}
"""Tools add these unasked. They give way to an attribute of the user's, such as ``Occluded``."""
IDS = {"id", "image_id", "region_id", "region_count"}

type Cells = dict[int, Any]


def table_of(imported: Imported, name: str) -> Table:
    """The rows as a table called `name`, with notes on what was left out."""
    join_repeated_boxes(imported, name)
    by_column, passed_over = _cells_by_column(imported)
    refuse_vast(name, len(imported.rows), len(by_column))
    _refuse_sparse(imported, name, len(by_column))
    declares = dict(imported.declares)
    for column in by_column:
        if column in STATED_SIZE:
            declares[column], passed_over[column] = IGNORE, "the size that the boxes were drawn at"
        elif fold(column) in IDS and column not in declares:
            declares[column], passed_over[column] = IGNORE, "an id"
    grid = np.full((len(by_column), len(imported.rows)), None)
    for cells, (column, given) in zip(grid, by_column.items(), strict=True):
        values = list(given.values())
        if any(isinstance(cell, list) for cell in values):
            values, entry = _as_tags(values)
            if 0 < len(entry["values"]) <= MAX_VALUES:  # More are passed over, as in a CSV.
                declares.setdefault(column, entry)
        cells[list(given)] = np.fromiter(values, object)
    frame = pd.DataFrame(grid.T, columns=list(by_column), dtype=object, copy=False)
    table, notes = from_frame(frame, name, imported.folder), _notes(imported, name)
    if not len(table):
        raise InputError(
            " ".join([f"{name} is {imported.layout}, but has no annotated picture.", *notes])
        )
    for each in table.columns:
        if passed_over.get(each.name) == IF_CONSTANT and each.known.sum() > 1:
            del passed_over[each.name]
    unread = list(imported.unread)
    if len(unread) > MOST_LISTED:
        unread[MOST_LISTED:] = [f"{len(unread) - MOST_LISTED:,} other fields"]
    return replace(
        table,
        layout=imported.layout,
        declares=declares,
        notes=notes,
        passed_over=passed_over,
        unread=tuple(unread),
        empty_pictures={text_of(row["image"]): row.get("split", "") for row in imported.empty},
        unfinished_pictures=frozenset(imported.unfinished),
    )


def _notes(imported: Imported, name: str) -> list[str]:
    notes = list(dict.fromkeys(imported.notes))
    for what, (count, first) in imported.left_out.items():
        example = f", such as {first}" if first else ""
        notes.append(f"{PASSED_OVER} {name}: {what}, {count:,} in all{example}.")
    return notes


def _cells_by_column(imported: Imported) -> tuple[dict[str, Cells], dict[str, str]]:
    """Each column's cells by row, and the reasons to pass some over. Keys that rows spell
    differently make one column.
    """
    by_key: defaultdict[str, Cells] = defaultdict(dict)
    for position, row in enumerate(imported.rows):
        for key, cell in row.items():
            by_key[key][position] = cell
    names = _short_names(list(by_key))
    by_name = {names[key]: cells for key, cells in by_key.items()}
    for name in BUILT_IN & by_name.keys() & {fold(n) for n in by_name if n not in BUILT_IN}:
        del by_name[name]
        imported.leave_unread([f"the tool's own {name}"])
    spellings: dict[str, str] = {}
    for name in list(by_name):
        first = spellings.setdefault(fold(clean(name)), name)
        if first != name and by_name[first].keys().isdisjoint(by_name[name].keys()):
            by_name[first] |= by_name.pop(name)
    reasons = imported.passed_over.items()
    return by_name, {clean(names[key]): why for key, why in reasons if key in names}


def _short_names(keys: list[str]) -> dict[str, str]:
    """A nested field goes by its own name, and by as many outer ones as tell it from the others."""
    paths = {key: key.split(NESTED) for key in keys}
    endings = Counter(tuple(path[start:]) for path in paths.values() for start in range(len(path)))
    names = {}
    for key, path in paths.items():
        distinct = (start for start in range(len(path))[::-1] if endings[*path[start:]] == 1)
        name = " ".join(path[next(distinct, 0) :])
        names[key] = column_for(name) if len(path) > 1 and name != "class" else name
    taken = Counter(names.values())
    return {
        key: name if taken[name] == 1 else key.replace(NESTED, ".") for key, name in names.items()
    }


def _refuse_sparse(imported: Imported, name: str, n_columns: int) -> None:
    """Rows that each bring new keys make a table that grows with the square of the file."""
    n_rows, n_values = len(imported.rows), sum(map(len, imported.rows))
    if n_rows * n_columns > max(SMALL_TABLE, MOST_CELLS_PER_VALUE * n_values):
        raise InputError(
            f"{name} has {n_columns:,} different keys over {n_rows:,} rows, and a row "
            f"gives fewer than one in {MOST_CELLS_PER_VALUE} of them. Each key is a column: "
            "keep ids and file names in values, and tags in a list."
        )


def _as_tags(cells: list[Any]) -> tuple[list[str | None], Any]:
    """Join each cell's list into text, with a separator that no tag holds, and declare the tags."""
    lists = [c if isinstance(c, list) or c is None else [c] if text_of(c) else None for c in cells]
    if all(tags is None or len(tags) == 1 for tags in lists):
        return [text_of(tags[0]) if tags else None for tags in lists], {"values": []}
    names = {text_of(tag) for tags in lists for tag in tags or ()}
    entry = declared_values(sorted(names), True)
    free = (s for s in ",;|¦" if not any(s in value for value in entry["values"]))
    entry["separator"] = next(free, "¦")
    join = f"{entry['separator']} ".join
    return [None if tags is None else join(map(text_of, tags)) or NO_TAGS for tags in lists], entry
