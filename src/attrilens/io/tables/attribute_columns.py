"""The attribute columns of a labels table, as a schema and ``Y``."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from attrilens.dataset.kinds import YES_NO
from attrilens.dataset.schema import Attribute, Schema
from attrilens.dataset.texts import DASHES, fold, key_of
from attrilens.errors import InputError, listing, suggestion
from attrilens.io.tables.cells import Column
from attrilens.io.tables.declared import MAX_VALUES, Declared
from attrilens.io.tables.encoding import complete_choices, encode, known_cells
from attrilens.io.tables.guess import guess_attributes, guess_ticks
from attrilens.io.tables.table import Table, refuse_vast


@dataclass(frozen=True)
class AttributeColumns:
    """`Y`, how each column was read, and the position of the column behind each name.

    `settled` is the schema with each guess about blanks and dashes written out.
    """

    Y: np.ndarray
    readings: dict[Column, str]
    origins: dict[str, int]
    settled: Schema


def choose_schema(
    table: Table, columns: Sequence[Column], forced: Sequence[Column], declared: Schema
) -> tuple[Schema, dict[Column, str]]:
    """The `declared` attributes and those that other columns seem to hold, in the table's order;
    and the reason why each column that is left holds none.
    """
    undeclared = [column for column in columns if not declared.part(column.name)]
    passed_over = {
        column: table.passed_over[column.name]
        for column in undeclared
        if column.name in table.passed_over and column not in forced
    }
    guessed = (
        guess_attributes([c for c in undeclared if c not in passed_over], forced) | passed_over
    )
    places = {fold(column.name): column.position for column in columns}
    attributes = [*declared.attributes, *(a for a in guessed.values() if isinstance(a, Attribute))]
    attributes.sort(key=lambda attribute: places.get(fold(attribute.name), len(table.columns)))
    for attribute in attributes:
        if len(attribute.values) > MAX_VALUES:
            raise InputError(
                f"Column {attribute.name!r} of {table.name} has {len(attribute.values):,} values; "
                f"the limit for one attribute is {MAX_VALUES:,}. Merge them into fewer."
            )
    return Schema(tuple(attributes)), {c: why for c, why in guessed.items() if isinstance(why, str)}


def with_rules(schema: Schema, declared: Schema) -> Schema:
    """A model's `schema`, with the cells to be read as another table's own schema says."""

    def ruled(attribute: Attribute) -> Attribute:
        own = (declared.part(attribute.name) or [attribute])[0]
        return replace(
            own,
            name=attribute.name,
            kind=attribute.kind,
            values=attribute.values,
            only_for=attribute.only_for,
        )

    return Schema(tuple(map(ruled, schema.attributes))) if declared.attributes else schema


def read_attributes(
    table: Table, columns: Sequence[Column], schema: Schema, declared: Declared, marked: np.ndarray
) -> AttributeColumns:
    """Read the `columns` that hold attributes of `schema`. `marked` rows have a class."""
    parts = {c: part for c in columns if (part := schema.part(c.name))}
    parts |= _with_uncertain(table, parts)
    _refuse_twice(table, schema, [span for _, span in parts.values()])
    refuse_vast(table.name, len(table), len(schema.columns))
    Y = np.full((len(table), len(schema.columns)), np.nan, np.float32)
    readings, marked = {}, marked.copy()
    for column, (attribute, span) in parts.items():
        meanings, strays = encode(table, column, attribute)
        Y[:, span] = meanings[column.codes]
        marked |= known_cells(column, attribute)[column.codes]
        readings[column] = _reading(column, attribute, meanings)
        if declared.strict and (own := declared.schema.part(column.name)):
            refuse_strays(table, column, own[0], declared.name)
        if strays.any():
            table.notes.append(_stray_note(table, column, attribute, strays))

    open_ = [c for c, (a, _) in parts.items() if a.kind == YES_NO and a.blank is None]
    ticks = guess_ticks(open_, marked)
    settled = {}
    for column, (attribute, span) in parts.items():
        if attribute.blank in ("no", "no in labelled rows"):
            ticks[column] = column.blank[column.codes] & (marked | (attribute.blank == "no"))
        if column in ticks:
            Y[ticks[column], span] = 0
            kind = (
                "yes/no, as ticks" if attribute.kind == YES_NO else readings[column].split(";")[0]
            )
            readings[column] = f"{kind}: blank is no"
        if attribute.blank is None:
            settled[attribute.name] = _settled(column, attribute, ticks.get(column))
    complete_choices(Y, schema.choices)
    return AttributeColumns(
        Y,
        readings,
        {attribute.name: column.position for column, (attribute, _) in parts.items()},
        Schema(tuple(settled.get(attribute.name, attribute) for attribute in schema.attributes)),
    )


def forget_inapplicable(
    table: Table, Y: np.ndarray, schema: Schema, class_names: Sequence[str], y: np.ndarray
) -> None:
    """Make labels unknown in the rows of the classes that their attributes are not for."""
    for attribute, span in zip(schema.attributes, schema.spans, strict=True):
        if not attribute.only_for:
            continue
        others = ~attribute.applies_to(class_names)[y]
        if count := int((Y[others, span] > 0).any(axis=1).sum()):
            table.notes.append(
                f"{attribute.name!r} is only for {listing(attribute.only_for)}, so its labels in "
                f"{count:,} rows of other classes are left out."
            )
        Y[others, span] = np.nan


def refuse_unknown_classes(schema: Schema, class_names: Sequence[str], table: Table) -> None:
    """Refuse an attribute that is only for classes which are not there, as after a slip."""
    for attribute in schema.attributes:
        for name in attribute.only_for:
            if key_of(name) not in map(key_of, class_names) and (
                hint := suggestion(name, class_names)
            ):
                table.notes.append(f"{attribute.name!r} is for {name!r}, which has no rows.{hint}")
        if attribute.only_for and not attribute.applies_to(class_names)[:-1].any():
            raise InputError(
                f"{attribute.name!r} is only for {listing(attribute.only_for)}, but {table.name} "
                f"has no such class. It has: {listing(class_names) or 'none'}."
            )


def refuse_strays(table: Table, column: Column, attribute: Attribute, schema_name: str) -> None:
    """Refuse a cell that does not fit what a schema declares."""
    if (strays := encode(table, column, attribute)[1]).any():
        row, text = column.first(strays)
        more = column.count(strays) - 1
        allowed = listing(attribute.values) or (
            "numbers in one unit" if attribute.kind.numeric else "yes and no"
        )
        raise InputError(
            f"{table.where(row)} has {text!r} in column {column.name!r}, for which "
            f"{schema_name.replace('The ', 'the ')} allows {allowed}."
            f"{suggestion(text, attribute.values)} Change the cell or the schema"
            f"{f'; {more:,} more of its cells do not fit' if more else ''}."
        )


def note_absent(table: Table, schema: Schema, columns: list[Column], spare: list[Column]) -> None:
    """Name the attributes that a labelled table lacks."""
    given = {part[0].name for column in columns if (part := schema.part(column.name))}
    absent = [a.name for a in schema.attributes if not given & {a.name, *a.columns}]
    if absent and given:
        hint = suggestion(absent[0], [column.name for column in spare])
        table.notes.append(f"{table.name} has no column for {listing(absent)}.{hint}")


def _with_uncertain(
    table: Table, parts: dict[Column, tuple[Attribute, slice]]
) -> dict[Column, tuple[Attribute, slice]]:
    """The guessed yes/no columns, with -1 as unknown, in a table that also has 0 and blanks.

    Without blanks, 0 might be the unknown one.
    """
    flags = {
        c: part for c, part in parts.items() if part[0].kind == YES_NO and part[0].blank is None
    }
    both = [
        c for c in flags if len(c.cells) < 50 and (c.numbers == -1).any() and (c.numbers == 0).any()
    ]
    if not (both and any(column.blank.any() for column in flags)):
        return {}
    table.notes.append(
        f"In {listing(c.name for c in both)}, -1 was read as uncertain, and so unknown."
    )
    return {c: (replace(own, unknown=("-1",)), span) for c, (own, span) in flags.items()}


def _settled(column: Column, attribute: Attribute, noes: np.ndarray | None) -> Attribute:
    if attribute.kind == YES_NO:
        dashes = np.flatnonzero(column.among(DASHES) & (column.answers == 0))
        attribute = replace(attribute, no=tuple(column.texts[i] for i in dashes))
    return replace(attribute, blank="unknown" if noes is None else "no in labelled rows")


def _reading(column: Column, attribute: Attribute, meanings: np.ndarray) -> str:
    if attribute.kind.numeric:
        kind = "a number"
    elif attribute.kind.ordered:
        kind = f"grades {listing(attribute.values, 12)}"
    elif attribute.kind.has_values:
        kind = f"{'one' if attribute.kind.exclusive else 'any'} of {listing(attribute.values)}"
    else:
        kind = "fractions, as soft yes/no" if (meanings % 1 > 0).any() else "yes/no"
    unknown = column.count(np.isnan(meanings[:, 0]))
    return f"{kind}; {unknown:,} unknown" if unknown else kind


def _stray_note(table: Table, column: Column, attribute: Attribute, strays: np.ndarray) -> str:
    row, text = column.first(strays)
    expected = "not a value that is learned" if attribute.kind.has_values else "neither yes nor no"
    expected = "not a number in the column's unit" if attribute.kind.numeric else expected
    more = column.count(strays) - 1
    return (
        f"{table.where(row)} has {text!r} in column {column.name!r}, which is {expected} and was "
        f"left out{f', with {more:,} more such cells' if more else ''}."
        f"{suggestion(text, attribute.values)}"
    )


def _refuse_twice(table: Table, schema: Schema, spans: list[slice]) -> None:
    given = Counter(j for span in spans for j in range(span.start, span.stop))
    twice = [name for j, name in enumerate(schema.columns) if schema.get(name) != j]
    if twice := twice or [schema.columns[j] for j, count in given.items() if count > 1]:
        raise InputError(f"{table.where()} has two columns that give {twice[0]!r}. Delete one.")
