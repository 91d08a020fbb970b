"""A table of classes and their attributes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
import pandas as pd

from attrilens.dataset.kinds import CHOICE, TAGS, YES_NO
from attrilens.dataset.schema import Attribute, Schema
from attrilens.dataset.texts import fold, key_of, number_of
from attrilens.errors import InputError, listing, suggestion
from attrilens.io.tables import guess as read
from attrilens.io.tables.cells import Column
from attrilens.io.tables.encoding import complete_choices, encode
from attrilens.io.tables.guess import called
from attrilens.io.tables.roles import CLASS_NAMES
from attrilens.io.tables.table import Source, Table, read_table, refuse_vast

_ATTRIBUTE_NAMES = (
    "attribute", "attributes", "attributename", "attr", "feature", "trait", "predicate", "concept",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Signatures:
    """Classes by their attributes: `values` is (c, m) float32 from 0 to 1, NaN for unknown."""

    class_names: tuple[str, ...]
    schema: Schema
    values: np.ndarray
    notes: list[str] = field(default_factory=list)


def read_signatures(
    source: Source, schema: Schema | None = None, *, classes: Sequence[str] = ()
) -> Signatures:
    """Read a table with a row, or a column, for each class.

    Parameters
    ----------
    source : path or DataFrame
    schema : Schema, optional
        A model's attributes, to match the table's to. Without it they are inferred.
    classes : sequence of str
        Classes that the table should hold. They show whether the classes run across the top.
    """
    table = read_table(source).records()
    names = _name_column(table, schema)
    if _classes_across(table, names, schema, classes):
        table = _transposed(table, names)
        names = table.columns[0]
    class_names = _class_names(table, names)
    columns = [c for c in table.columns if c is not names and (c.name or c.known.any())]
    table.refuse_duplicates(columns)

    if (vectors := _as_vectors(table, columns, schema)) is not None:
        return Signatures(class_names, *vectors, table.notes)
    reasons = {c: read.reason_by_name(c) for c in columns if not (schema and schema.part(c.name))}
    measures = [c for c in columns if reasons.get(c) == read.MEASUREMENT]
    columns = [c for c in columns if reasons.get(c) in (None, read.MEASUREMENT)]
    columns = _as_fractions(table, columns, measures, schema)
    found = {c: (schema and schema.part(c.name)) or _infer(c) for c in columns}
    columns = [column for column in columns if found[column]]
    used = {names.position} | {column.position for column in columns}
    if passed := [c.name for c in table.columns if c.name and c.position not in used]:
        table.notes.append(f"Not attributes in {table.name}: {listing(passed)}.")
    if not columns:
        raise InputError(
            f"{table.name} has no attributes beside its classes. Add a column of each."
        )

    target = schema or Schema(tuple(kind for kind in found.values() if isinstance(kind, Attribute)))
    refuse_vast(table.name, len(table), len(target.columns))
    values = _values(table, columns, target, partial=schema is not None)
    return Signatures(class_names, schema or _regrouped(target, values), values, table.notes)


def _as_vectors(
    table: Table, columns: list[Column], schema: Schema | None
) -> tuple[Schema, np.ndarray] | None:
    """The table as real vectors, if it is neither fractions nor per cent, or the model's were.

    One scale for all columns keeps the angles between the vectors.
    """
    if not columns or any((column.known & np.isnan(column.numbers)).any() for column in columns):
        return None
    numbers = np.column_stack([column.numbers[column.codes] for column in columns]).astype(float)
    if schema is None:
        with np.errstate(invalid="ignore"):
            fractional = (numbers % 1 > 0).any(0)
            beyond = ((numbers < 0) & (numbers != -1)) | (numbers > 100)
            beyond |= (numbers > 1) & ~(numbers > 10).any()
        if len(columns) < 2 or (fractional & beyond.any(0)).mean() < 0.5:
            return None
        table.notes.append(f"The numbers in {table.name} were read as vectors, not as fractions.")
        scale = float(np.nanmin(numbers)), float(np.nanmax(numbers))
        schema = Schema(tuple(Attribute(column.name, scale=scale) for column in columns))
    elif not any(attribute.scale for attribute in schema.attributes):
        return None
    values, (low, high) = np.full((len(table), len(schema.columns)), np.nan, "f4"), schema.scale
    values[:, [schema.find(column.name) for column in columns]] = (numbers - low) / (high - low)
    return schema, values


def _name_column(table: Table, schema: Schema | None) -> Column:
    """The column that names the rows: by its usual names, or else the first one of words."""
    usual = called(table.columns, (*CLASS_NAMES, *_ATTRIBUTE_NAMES))
    named = [c for c in usual if not (read.is_yes_no(c) or read.is_fractions(c))]
    texts = [c for c in table.columns if (c.known & np.isnan(c.numbers)).any()]
    texts = [c for c in texts if not (read.is_yes_no(c) or (schema and schema.part(c.name)))]
    found = named or called(usual, ["class"]) or sorted(texts, key=lambda c: bool(c.name))
    if not found:
        raise InputError(f"{table.where()} has no column of class names. Add one called 'class'.")
    table.refuse_duplicates([column for column in named if column.name == found[0].name])
    return found[0]


def _classes_across(
    table: Table, names: Column, schema: Schema | None, classes: Sequence[str]
) -> bool:
    keys = {key_of(name) for name in classes}

    def like_classes(texts: list[str]) -> int:
        return sum((key_of(text) in keys) - bool(schema and schema.part(text)) for text in texts)

    lead = like_classes([c.name for c in table.columns if c is not names])
    lead -= like_classes(names.texts)
    return lead > 0 if lead else bool(called([names], _ATTRIBUTE_NAMES))


def _transposed(table: Table, names: Column) -> Table:
    kept = [c for c in table.columns if c is not names and c.name and not c.blank.all()]
    rows = [["class", *(column.name for column in kept)]]
    for i, code in enumerate(names.codes):
        rows.append([names.texts[code], *(column.texts[column.codes[i]] for column in kept)])
    columns = [Column.of(row[0], j, pd.Series(row[1:], dtype=object)) for j, row in enumerate(rows)]
    places = np.array([column.position + 1 for column in kept])
    return replace(table, columns=columns, lines=places, transposed=True).require_rows()


def _class_names(table: Table, names: Column) -> tuple[str, ...]:
    seen: dict[str, str] = {}
    for row, code in enumerate(names.codes):
        name = names.texts[code]
        if not name:
            raise InputError(f"{table.where(row)} names no class. Name it or delete it.")
        if key_of(name) in seen:
            advice = "Keep one description."
            if not called([names], CLASS_NAMES) and names.name:
                advice += f" The classes were taken from {names.name!r}, for lack of a 'class'."
            raise InputError(f"{table.where(row)} describes {name!r} again. {advice}")
        seen[key_of(name)] = name
    return tuple(seen.values())


def _as_fractions(
    table: Table, columns: list[Column], measures: list[Column], schema: Schema | None
) -> list[Column]:
    """Turn per cent into fractions: cells with the sign, and a table that runs to 100 without.

    Of the columns named like `measures`, only those on the table's own scale are kept.
    """
    named = [a.name for a in schema.attributes if a.values] if schema else []
    apart = {c.position for c in columns if fold(c.name) in map(fold, named)}
    optional = {column.position for column in measures}
    columns = [c if c.position in apart else _without_per_cent_signs(c) for c in columns]
    tops = {c: np.nanmax(c.numbers, initial=0) for c in columns if c.position not in apart}
    votes = [top for column, top in tops.items() if top and column.position not in optional]
    over = [top for top in votes if 1 < top <= 100]
    scale = 100 if 2 * len(over) >= len(votes) and max(over, default=0) > 10 else 1
    columns = [c for c in columns if c.position not in optional or 0 < tops[c] <= scale]
    if scale == 1:
        return columns
    table.notes.append(f"The numbers in {table.name} were read as per cent.")
    for column in columns:
        if (top := tops.get(column, 0)) > 100 or (top == 1 and read.is_yes_no(column)):
            row, text = column.first(column.numbers == top)
            raise InputError(
                f"{table.where(row)} has {text} for {column.name!r} in a table of per cent. "
                "Write a number up to 100 with the % sign, or yes or no."
            )
    # Animals with Attributes, and tables modelled on it, write -1 for unknown.
    return [_with_numbers(c, c.numbers / 100, -0.01) if c in tops else c for c in columns]


def _without_per_cent_signs(column: Column) -> Column:
    if column.numeric:
        return column
    signed = [number_of(t[:-1].strip()) if t.endswith("%") else np.nan for t in column.texts]
    return _with_numbers(column, np.array(signed) / 100)


def _with_numbers(column: Column, numbers: np.ndarray, unknown: float = np.nan) -> Column:
    """`column` with each cell replaced by its item of `numbers`, unless that is NaN."""
    cells = [
        text if np.isnan(number) else "?" if number == unknown else repr(number)
        for text, number in zip(column.texts, numbers.tolist(), strict=True)
    ]
    return replace(column, cells=np.array(cells, object))


def _infer(column: Column) -> Attribute | None:
    kind = read.infer(column, repeats=False)
    if kind == read.EMPTY:
        return None
    numbers = column.numbers[~np.isnan(column.numbers)]
    # A count, such as legs, has named values. Other numbers must be fractions, or are refused.
    if len(numbers) and (isinstance(kind, str) or (numbers % 1).any()):
        return Attribute(column.name)
    return kind if isinstance(kind, Attribute) else None


def _values(table: Table, columns: list[Column], schema: Schema, partial: bool) -> np.ndarray:
    """Fill in the signatures. In a `partial` description, only ticks make a blank mean no."""
    values = np.full((len(table), len(schema.columns)), np.nan, np.float32)
    flags = {}
    for column in columns:
        if not (part := schema.part(column.name)):
            names = [*schema.columns, *(attribute.name for attribute in schema.attributes)]
            raise InputError(
                f"{table.where()} has {column.name!r}, which is not an attribute of the model."
                f"{suggestion(column.name, names) or ' Delete it.'}"
            )
        attribute, span = part
        meanings, strays = encode(table, column, attribute)
        if strays.any():
            row, text = column.first(strays)
            allowed = listing(attribute.values) or "yes, no, a number from 0 to 1, or per cent"
            raise InputError(
                f"{table.where(row)} has {text!r} for {column.name!r}."
                f"{suggestion(text, attribute.values) or f' Write one of: {allowed}.'}"
            )
        values[:, span] = meanings[column.codes]
        if attribute.kind == YES_NO:
            flags[column] = span
    never_no = not any(map(read.says_no, flags))
    all_ticks = never_no and (not partial or any(map(read.has_ticks, flags)))
    for column, span in flags.items():
        if all_ticks or read.has_ticks(column):
            values[column.blank[column.codes], span] = 0
    complete_choices(values, schema.choices)
    return values


def _regrouped(schema: Schema, values: np.ndarray) -> Schema:
    """Join neighbouring columns such as ``colour=red`` and ``colour=blue`` into one attribute."""

    def owner(item: tuple[Attribute, slice]) -> str:
        name, _, value = item[0].name.partition("=")
        return name.strip() if value and not item[0].kind.has_values else ""

    attributes: list[Attribute] = []
    for name, run in groupby(zip(schema.attributes, schema.spans, strict=True), owner):
        flags, spans = zip(*run, strict=True)
        if not name or len(flags) == 1:
            attributes += flags
            continue
        totals = values[:, spans[0].start : spans[-1].stop].sum(axis=1)
        one = np.allclose(totals[~np.isnan(totals)], 1, atol=0.02) and not np.isnan(totals).all()
        options = tuple(flag.name.partition("=")[2].strip() for flag in flags)
        attributes.append(Attribute(name, CHOICE if one else TAGS, options))
    return Schema(tuple(attributes))
