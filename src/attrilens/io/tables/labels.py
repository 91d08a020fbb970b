"""Reading a labels table, or another tool's export, as a `Dataset`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from attrilens.dataset.dataset import Dataset
from attrilens.dataset.schema import Names, Schema, names_in
from attrilens.dataset.texts import DOUBTS, fold, key_of, only_item, spellings
from attrilens.errors import InputError
from attrilens.io.formats.opening import is_folder, open_table
from attrilens.io.formats.splits import Part
from attrilens.io.paths import with_slashes
from attrilens.io.tables import marks, own_columns
from attrilens.io.tables.attribute_columns import (
    choose_schema,
    forget_inapplicable,
    note_absent,
    read_attributes,
    refuse_strays,
    refuse_unknown_classes,
    with_rules,
)
from attrilens.io.tables.cells import Column
from attrilens.io.tables.coverage import coverage
from attrilens.io.tables.declared import Declared, SchemaSource, read_schema
from attrilens.io.tables.roles import Subjects, find_class
from attrilens.io.tables.sampling import batch_weights, unsampled_count, validation_sample
from attrilens.io.tables.stamps import read_stamps, unmarked_rows
from attrilens.io.tables.table import Source, Table

_ROLES = ("image", "class", "group")


def read_dataset(
    source: Source | Table,
    *,
    images: Path | None = None,
    schema: Schema | None = None,
    declared: SchemaSource | Declared = None,
    image_column: str | None = None,
    class_column: str | None = None,
    group: str | None = None,
    usual: Mapping[str, str] | None = None,
    ignore: Names = (),
    attributes: Names = (),
    need_images: bool = True,
    n_rows: int | None = None,
    by_name: bool = False,
    part: Part = None,
    with_model_cells: bool = False,
) -> Dataset:
    """Read a table with a row for each image or object.

    Parameters
    ----------
    source : path or DataFrame
        A table, another tool's export, or a folder with one subfolder per class.
    images : path, optional
        The folder that image names start from; by default the table's own.
    schema : Schema, optional
        A model's attributes, to match the columns to. Without it they are inferred.
    declared : dict or path, optional
        The user's schema for this table; by default the file beside it, if there is one.
    image_column, class_column, group : str, optional
        Columns named by the user. The first two are otherwise found by their usual names.
    usual : dict, optional
        What ``image``, ``class`` and ``group`` were called in training, for a table that has them.
    ignore, attributes : list of str, or text with commas
        Columns to pass over, and columns to learn whatever they look like.
    need_images : bool
        False when the rows match a feature file by position.
    n_rows : int, optional
        That file's row count. It settles whether empty rows are unlabelled rows or only spacing,
        and a table that fits neither way is refused.
    by_name : bool
        Whether that file names its pictures, so that a table that does too need not fit its rows.
    part : {"training", "evaluation"}, optional
        Which rows to take of an export or folder that has splits.
    with_model_cells : bool
        Whether to read the cells that are marked as a model's too.
    """
    table = (
        source if isinstance(source, Table) else open_table(source, part, need_images or by_name)
    )
    if not isinstance(declared, Declared):
        declared = read_schema(declared, None if is_folder(source) else source)
    declared = declared.over(table.declares)
    options = zip(_ROLES, (image_column, class_column, group), strict=True)
    given = {**declared.columns, **{role: name for role, name in options if name}}
    named = {role: given.get(role) or table.present((usual or {}).get(role)) for role in _ROLES}
    headers = [column.name for column in table.columns]
    attributes = names_in(attributes, headers)
    ignored = {name for name in declared.ignored if table.present(name)} - set(attributes)
    declared = replace(declared, schema=_without(declared.schema, names_in(ignore, headers)))
    ignore = [*names_in(ignore, headers), *ignored]
    claims = partial(_subjects, [schema, declared.schema], named["image"], [*ignore, *attributes])
    by_name = by_name and bool(claims(table, False)[0].image)

    table = table.records() if need_images or by_name else _rows(table, n_rows)
    if (need_images or by_name) and (image := claims(table, True)[0].image) and image.blank.any():
        table = _without_nameless(table, image)
    if schema is None or part:
        marks.refuse_predictions(table)
    table = marks.with_lost_marks(table, declared.imports_checked)
    model_cells = marks.model_cells(table)
    table = table if with_model_cells else model_cells.hidden_in(table)
    subjects, free = claims(table, need_images)

    grouping = table.column(named["group"]) if named["group"] else None
    classes = _class_column(table, free, named["class"], declared, training=schema is None)
    class_names, y = _classes(table, classes, declared)
    subjects.note_repeats(y)
    roles = {
        column: f"passed over: {table.passed_over.get(column.name, 'as asked')}"
        for column in map(table.column, ignore)
    }
    ours = (
        (column, own_columns.OURS.get(own_columns.own_name(column.name) or ""))
        for column in table.columns
    )
    roles |= {column: f"passed over: {why}" for column, why in ours if why}
    roles |= dict.fromkeys(subjects.box.columns, "box")
    without = f"; {(y < 0).sum():,} unknown" if (y < 0).any() else ""
    uses = "group", "image", f"class, {len(class_names):,} in all{without}"
    roles |= {c: use for c, use in zip((grouping, subjects.image, classes), uses, strict=True) if c}

    forced = [table.column(name) for name in attributes]
    if clash := [column.name for column in forced if column in roles and column is not grouping]:
        raise InputError(f"Column {clash[0]!r} has another use and cannot be an attribute too.")
    others = [column for column in table.columns if column not in roles or column in forced]
    table.refuse_duplicates(others)
    if schema is None:
        taken = {fold(column.name) for column in roles if column not in others}
        own = Schema(tuple(a for a in declared.schema.attributes if fold(a.name) not in taken))
        schema, reasons = choose_schema(table, others, forced, own)
        if declared.strict:
            refuse_unknown_classes(schema, class_names, table)
    else:
        schema = with_rules(schema, declared.schema)
        reasons = {c: "not an attribute of the model" for c in others if not schema.part(c.name)}
    note_absent(table, schema, [c for c in others if c not in reasons], list(reasons))
    # These two come first so that their working memory is free again before Y takes its own.
    groups = _groups(subjects.image, grouping)
    pictures = subjects.pictures(images, declared) if need_images else None
    empty, unfinished = coverage(subjects, pictures, images) if pictures else ((), frozenset())
    found = read_attributes(
        table, [c for c in others if c not in reasons], schema, declared, y >= 0
    )
    roles |= {column: f"passed over: {why}" for column, why in reasons.items()} | found.readings

    if not with_model_cells:
        forget_inapplicable(table, found.Y, schema, class_names, y)
    stamps, numbers = read_stamps(table), marks.own_column(table, own_columns.RANDOM_ORDER)
    if stamps:
        found.Y[stamps.unasked(schema.columns) & (found.Y == 0)] = np.nan
    order = None if numbers is None else numbers.numbers[numbers.codes].astype(float)
    order = np.full(len(table), np.nan) if stamps and order is None else order
    answered = np.column_stack([*(~np.isnan(found.Y[:, s]).all(1) for s in schema.spans), y >= 0])
    reviewed, by_model = np.zeros((2, *answered.shape), bool)
    positions = [[found.origins.get(n) for n in {a.name, *a.columns}] for a in schema.attributes]
    positions.append([classes.position if classes else None])
    for j, own_positions in enumerate(positions):
        for column in (table.columns[p] for p in own_positions if p is not None):
            answered[:, j] |= column.among(DOUBTS)[column.codes]
            reviewed[:, j] |= model_cells.reviewed.get(column.position, False)
            by_model[:, j] |= model_cells.unchanged.get(column.position, False)
    names = [*(attribute.name for attribute in schema.attributes), classes.name if classes else ""]
    validation = validation_sample(table, names, answered & ~by_model, reviewed, order, stamps)
    weights = None
    if stamps and validation is not None:
        weights = batch_weights(stamps.batches, validation)
        counted = np.ones(len(table), bool)
        if box_columns := subjects.box.columns:  # A row without a box or an answer is no object.
            counted = box_columns[0].known[box_columns[0].codes] | answered.any(axis=1)
        if unsampled := unsampled_count(stamps.batches[counted], validation[counted]):
            table.notes.append(
                f"{unsampled:,} rows joined {table.name} later, and none of them has been drawn at "
                "random yet. Figures leave them out until you answer a page."
            )
    learned = set(found.origins.values())
    unlearned = [c for c in table.columns if c.position not in learned and c != classes]
    return Dataset(
        name=table.name,
        schema=schema,
        settled=found.settled,
        Y=found.Y,
        class_names=class_names,
        class_words=declared.classes.words if declared.classes else "",
        y=y,
        answered=answered,
        validation=validation,
        order=order,
        sampling_weight=weights,
        groups=groups,
        pictures=pictures,
        boxes=subjects.boxes(declared) if by_name and subjects.box.columns else None,
        carried=subjects.carried(
            [c for c in unlearned if not own_columns.own_name(c.name)], grouping
        ),
        lines=table.lines,
        readings=[
            (column.name or f"column {column.position + 1}", roles[column])
            for column in table.columns
            if column.name or column.known.any()
        ],
        unread=table.unread,
        notes=list(dict.fromkeys(table.notes)),
        origins=found.origins,
        class_origin=classes.position if classes else None,
        columns=given,
        empty_pictures=empty,
        unfinished_pictures=unfinished,
        unmarked=unmarked_rows(table, stamps),
    )


def _rows(table: Table, n_rows: int | None) -> Table:
    """The rows that match a feature file's by position. An empty one may be an unlabelled one."""
    empty, echo = table.row_kinds()
    filled, every = np.flatnonzero(~empty & ~echo), np.flatnonzero(~echo)
    through_last = int((every <= filled[-1]).sum()) if len(filled) else 0
    if n_rows is None:
        named = Subjects.find(table, table.columns, None, False).image
        n_rows = len(every) if not table.header_line else len(filled) if named else through_last
    if n_rows == len(filled):
        return table.take(filled).require_rows()
    if through_last <= n_rows <= len(every):
        count = n_rows - len(filled)
        table.notes.append(f"Empty rows of {table.name} count as unlabelled: {count:,} in all.")
        return table.take(every[:n_rows])
    spare = f" and {len(every) - len(filled):,} empty ones" if len(every) > len(filled) else ""
    spare += f", once read as {table.layout}," if table.layout else ""
    raise InputError(
        f"{table.name} has {len(filled):,} rows{spare} but the features have {n_rows:,}. "
        "Rows match by position, so give one row of features for each row of the table."
    )


def _subjects(
    schemas: list[Schema | None],
    image_column: str | None,
    taken: list[str],
    table: Table,
    needed: bool,
) -> tuple[Subjects, list[Column]]:
    """The rows' pictures, and the columns that neither the user nor the model has claimed."""
    claimed = set(map(table.column, taken))
    for column, schema in product(table.columns, schemas):
        # Beside a yes/no attribute Label, label may still be the class.
        if (part := schema and schema.part(column.name)) and (
            part[0].values or part[0].name == column.name
        ):
            claimed.add(column)
    free = [column for column in table.columns if column not in claimed]
    return Subjects.find(table, free, image_column, needed), free


def _without(schema: Schema, names: list[str]) -> Schema:
    return Schema(tuple(a for a in schema.attributes if fold(a.name) not in map(fold, names)))


def _without_nameless(table: Table, image: Column) -> Table:
    row, _ = image.first(image.blank)
    table.notes.append(
        f"Rows that name no image were passed over: {image.count(image.blank):,} in all, "
        f"the first at {table.where(row)}."
    )
    return table.take(np.flatnonzero(~image.blank[image.codes])).require_rows()


def _class_column(
    table: Table, free: list[Column], name: str | None, declared: Declared, training: bool
) -> Column | None:
    name = name or table.present(declared.classes.name if declared.classes else None)
    return table.column(name) if name else find_class(table, free, training)


def _classes(
    table: Table, column: Column | None, declared: Declared
) -> tuple[tuple[str, ...], np.ndarray]:
    """The classes, and each row's place among them or -1."""
    names = {key_of(name): name for name in (declared.classes.values if declared.classes else ())}
    if column is None:
        return tuple(names.values()), np.full(len(table), -1)
    if declared.classes and names and declared.strict:
        refuse_strays(table, column, replace(declared.classes, separator="\0"), declared.name)
    names = names or spellings((only_item(text), count) for text, count in column.counted())
    places = {key: place for place, key in enumerate(names)}
    codes = np.array([places.get(key_of(only_item(text)), -1) for text in column.texts])
    return tuple(names.values()), codes[column.codes]


def _groups(image: Column | None, grouping: Column | None) -> np.ndarray | None:
    groupings = []
    for column, same in (image, with_slashes), (grouping, key_of):
        if column:
            codes = pd.factorize(np.array([same(text) for text in column.texts], object))[0]
            alone = -1 - np.arange(len(column.codes))
            groupings.append(np.where(column.known[column.codes], codes[column.codes], alone))
    if len(groupings) < 2:
        return pd.factorize(groupings[0])[0] if groupings else None
    from attrilens.core.folds import merge_groups  # It loads SciPy.

    return merge_groups(*groupings)
