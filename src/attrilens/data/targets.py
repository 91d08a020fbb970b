"""The attribute columns of a labels table, as a schema and ``Y``."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from attrilens.data import attributes as read
from attrilens.data.cells import Column
from attrilens.data.schema import Attribute, Schema
from attrilens.data.table import Table, refuse_vast
from attrilens.errors import InputError, listing, suggestion

MAX_FORCED_VALUES = 5000


@dataclass(frozen=True)
class Targets:
    schema: Schema
    Y: np.ndarray
    readings: dict[Column, str]
    origins: dict[str, int]


def read_targets(
    table: Table,
    columns: Sequence[Column],
    forced: Sequence[Column],
    schema: Schema | None,
    has_class: np.ndarray,
) -> Targets:
    """Read `columns` as the attributes of `schema`, or as those that they seem to hold."""
    table.refuse_duplicates(columns)
    if schema is None:
        schema, reasons = _infer(table, columns, forced)
    else:
        reasons = {c: "not an attribute of the model" for c in columns if not schema.part(c.name)}
    parts = {c: part for c in columns if c not in reasons and (part := schema.part(c.name))}
    _note_absent(table, schema, [span for _, span in parts.values()], list(reasons))

    refuse_vast(table.name, len(table), len(schema.columns))
    Y = np.full((len(table), len(schema.columns)), np.nan, np.float32)
    readings = {column: f"passed over: {reason}" for column, reason in reasons.items()}
    marked = has_class.copy()
    for column, (attribute, span) in parts.items():
        meanings, strays = read.encode(table, column, attribute)
        Y[:, span] = meanings[column.codes]
        marked |= column.known[column.codes]
        readings[column] = _reading(column, attribute, meanings)
        if strays.any():
            table.notes.append(_stray_note(table, column, attribute, strays))
    flags = [column for column, (attribute, _) in parts.items() if attribute.kind == "flag"]
    for column, rows in _blank_means_no(flags, marked).items():
        Y[rows, parts[column][1]] = 0
        readings[column] = "yes/no, as ticks: blank is no"
    read.complete_choices(Y, schema.choices)
    return Targets(schema, Y, readings, {a.name: c.position for c, (a, _) in parts.items()})


def _infer(
    table: Table, columns: Sequence[Column], forced: Sequence[Column]
) -> tuple[Schema, dict[Column, str]]:
    found = {c: read.force(c) if c in forced else read.infer(c) for c in columns}
    fractions = [column for column, kind in found.items() if kind == read.FRACTIONS]
    learned = {column: kind for column, kind in found.items() if isinstance(kind, Attribute)}
    flags = [column for column, attribute in learned.items() if attribute.kind == "flag"]
    # A lone column of fractions is a score or a ratio; soft labels are often sure, or come in sets.
    for column in fractions:
        sure = column.count(~np.isnan(column.answers))
        if len(fractions) >= min(3, len(learned) + 1) or 4 * sure >= column.count(column.known):
            found[column] = Attribute(column.name)
    if _all_ticks(flags):
        found |= {c: Attribute(c.name) for c, kind in found.items() if kind == read.EMPTY}
    schema = Schema(tuple(kind for kind in found.values() if isinstance(kind, Attribute)))
    for attribute in schema.attributes:
        if len(attribute.values) > MAX_FORCED_VALUES:
            raise InputError(
                f"Column {attribute.name!r} of {table.name} has {len(attribute.values):,} values; "
                f"the limit for one attribute is {MAX_FORCED_VALUES:,}. Merge them into fewer."
            )
    return schema, {column: kind for column, kind in found.items() if isinstance(kind, str)}


def _all_ticks(flags: Sequence[Column]) -> bool:
    """Whether a sheet is kept in ticks, so that an empty column is one that was never ticked."""
    return any(c.known.any() and c.blank.any() for c in flags) and not any(map(read.says_no, flags))


def _blank_means_no(flags: Sequence[Column], marked: np.ndarray) -> dict[Column, np.ndarray]:
    """The columns of ticks, each with the rows where its blank says no.

    A column of ``1`` or ``yes`` and blanks could also be partly labelled. It counts as ticks only
    if the columns that do say no leave no stray blanks, and then only in the rows that they label.
    """
    explicit = [column for column in flags if read.says_no(column)]
    answered = np.zeros(len(marked), np.int32)
    if any(column.blank.any() for column in flags if column not in explicit):
        for column in explicit:
            answered += (column.known | ~np.isnan(column.answers))[column.codes]
    tidy = np.isin(answered, (0, len(explicit))).all()
    all_ticks, ticks = _all_ticks(flags), {}
    for column in flags:
        if column in explicit or not column.blank.any():
            continue
        if all_ticks or read.has_ticks(column):
            ticks[column] = column.blank[column.codes] & marked
        elif tidy and column.known.any():
            ticks[column] = column.blank[column.codes] & (answered > 0)
    return {column: rows for column, rows in ticks.items() if rows.any()}


def _reading(column: Column, attribute: Attribute, meanings: np.ndarray) -> str:
    if attribute.kind != "flag":
        kind = f"{'one' if attribute.kind == 'choice' else 'any'} of {listing(attribute.values)}"
    else:
        kind = "fractions, as soft yes/no" if (meanings % 1 > 0).any() else "yes/no"
    unknown = column.count(np.isnan(meanings[:, 0]))
    return f"{kind}; {unknown:,} unknown" if unknown else kind


def _stray_note(table: Table, column: Column, attribute: Attribute, strays: np.ndarray) -> str:
    row, text = column.first(strays)
    expected = "neither yes nor no" if attribute.kind == "flag" else "not a value that is learned"
    more = column.count(strays) - 1
    return (
        f"{table.where(row)} has {text!r} in column {column.name!r}, which is {expected} and was "
        f"left out{f', with {more:,} more such cells' if more else ''}."
        f"{suggestion(text, attribute.values)}"
    )


def _note_absent(table: Table, schema: Schema, spans: list[slice], spare: list[Column]) -> None:
    """Refuse a label given twice, and name the attributes that a labelled table lacks."""
    given = Counter(j for span in spans for j in range(span.start, span.stop))
    twice = [name for j, name in enumerate(schema.columns) if schema.get(name) != j]
    if twice := twice or [schema.columns[j] for j, count in given.items() if count > 1]:
        raise InputError(f"{table.where()} has two columns that give {twice[0]!r}. Delete one.")
    absent = [
        attribute.name
        for attribute, span in zip(schema.attributes, schema.spans, strict=True)
        if not any(given[j] for j in range(span.start, span.stop))
    ]
    if absent and spans:
        hint = suggestion(absent[0], [column.name for column in spare])
        table.notes.append(f"{table.name} has no column for {listing(absent)}.{hint}")
