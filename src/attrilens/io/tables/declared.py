"""A schema as users write it: a dict, or the same in a TOML file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from attrilens.dataset.kinds import CHOICE, CLASS, GRADES, NUMBER, TAGS, YES_NO, Kind
from attrilens.dataset.schema import Attribute, Blank, Schema
from attrilens.dataset.texts import clean, fold, key_of, text_of
from attrilens.errors import InputError

SchemaSource = Mapping[str, Any] | str | os.PathLike[str] | None
SETTINGS = "_table"
YES_OR_NO, A_NUMBER, IGNORE = "yes/no", "number", "ignore"
MAX_BYTES = 2**21
MAX_ITEMS = 60_000
"""Keys and values in one file. The parser takes about a second for this many."""
MAX_VALUES = 5000

Texts = list[str | int | float]


class _Cells(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    blank: Blank | None = None
    separator: str = ""
    yes: Texts = []
    no: Texts = []
    unknown: Texts = []


class _Column(_Cells, kw_only=True):
    values: Annotated[Texts, msgspec.Meta(max_length=MAX_VALUES)] | None = None
    grades: Annotated[Texts, msgspec.Meta(max_length=MAX_VALUES)] | None = None
    several: bool = False
    number: bool = False
    only_for: Texts = []
    words: str = ""


class _Table(_Cells, kw_only=True):
    image: str = ""
    class_: str | bool = msgspec.field(default="", name="class")
    group: str = ""
    boxes: Literal["", "corners", "corner and size", "centre and size"] = ""
    box_unit: Literal["", "pixels", "fractions", "per cent"] = ""
    imports_checked: bool = False
    follow_folder: bool | None = None
    revision: str = ""


@dataclass(frozen=True)
class Declared:
    """What a schema says. Columns that it does not name are left to be guessed.

    Attributes
    ----------
    classes : the class column as an attribute; without values, it may hold any class.
    columns : the names of the ``image``, ``class`` and ``group`` columns, where they are given.
    boxes, box_unit : how boxes are written, if that is said.
    entries : all of it, as it was written.
    imports_checked : whether people vouch for the shapes that CVAT says were imported.
    follow_folder : whether labelling gives new pictures their rows, if that is said.
    revision : that of the table's log when labelling last wrote this schema.
    strict : whether a cell that does not fit is refused, and not just left out.
    """

    name: str = "the schema"
    schema: Schema = field(default_factory=lambda: Schema(()))
    classes: Attribute | None = None
    ignored: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    boxes: str = ""
    box_unit: str = ""
    entries: Mapping[str, Any] = field(default_factory=dict)
    imports_checked: bool = False
    follow_folder: bool | None = None
    revision: str = ""
    strict: bool = True

    @property
    def attributes(self) -> list[Attribute]:
        """The class, if there is one, and then the other attributes."""
        return [*filter(None, [self.classes]), *self.schema.attributes]

    def over(self, entries: Mapping[str, Any]) -> Declared:
        """With what a format declares, where this says nothing."""
        said = set(map(fold, map(str, self.entries)))
        merged = {name: e for name, e in entries.items() if fold(name) not in said} | dict(
            self.entries
        )
        settings = {**entries.get(SETTINGS, {}), **self.entries.get(SETTINGS, {})}
        return declared_in(merged | {SETTINGS: settings}, self.name) if entries else self


def schema_beside(table: object) -> Path | None:
    """Where a table's own schema would be: ``labels.schema.toml`` for ``labels.csv``."""
    if isinstance(table, str | os.PathLike) and (path := Path(table).expanduser()).name:
        return path.with_suffix(".schema.toml")
    return None


def read_schema(source: SchemaSource, table: object = None) -> Declared:
    """The schema `source`; without one, the file beside `table`, if there is one."""
    if source is None:
        source = schema_beside(table)
        if source is None or not os.path.isfile(source):  # noqa: PTH113 - it never raises
            return Declared()
    if isinstance(source, Mapping):
        return declared_in(source, "The schema")
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A schema is a dict or a TOML file, not {type(source).__name__}.")
    return declared_in(read_toml(Path(source).expanduser()).unwrap(), Path(source).name)


def read_toml(path: Path) -> Any:
    """A document that keeps its comments and layout when it is changed."""
    import tomlkit

    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES >> 20} MB, the limit for a schema.")
        text = path.read_text("utf-8-sig")
        if text.count(",") + text.count("\n") > MAX_ITEMS:
            raise InputError(
                f"{path} has over {MAX_ITEMS:,} lines and values, the limit for a schema. "
                f'Write "{IGNORE}" for a column with thousands of values.'
            )
        return tomlkit.parse(text)
    except OSError as error:
        raise InputError(f"Cannot read the schema {path}: {error.strerror}.") from error
    except (tomlkit.exceptions.TOMLKitError, UnicodeError, RecursionError) as error:
        raise InputError(
            f'{path.name} is not TOML in UTF-8: {error}. Write lines such as furry = "yes/no", '
            "with quotes around any name that has a space or a dot."
        ) from error


def declared_in(entries: Mapping[str, Any], name: str) -> Declared:
    """Check and read a schema's `entries`. `name` is what messages call it."""
    table = _checked(entries.get(SETTINGS, {}), _Table, name, SETTINGS)
    attributes, ignored = [], []
    seen: dict[str, str] = {}
    for key, entry in entries.items():
        if key == SETTINGS:
            continue
        if not (column := clean(text_of(key))):
            raise InputError(f"{name} has an entry without a name.")
        if seen.setdefault(fold(column), key) != key:
            raise InputError(f"{name} names {column!r} twice. Delete one.")
        if isinstance(entry, str) and fold(entry) == IGNORE:
            ignored.append(column)
        else:
            attributes.append(_attribute(column, entry, table, name))
    named = {fold(a.name): a for a in attributes if a.kind.exclusive}
    class_column = table.class_ if isinstance(table.class_, str) else ""
    keys = [fold(class_column), "class"] if class_column else ["class", "label"]
    classes = next((named[key] for key in keys if key in named and table.class_ is not False), None)
    attributes = [attribute for attribute in attributes if attribute is not classes]
    if bare := [a.name for a in attributes if a.kind.has_values and not a.values]:
        raise InputError(f'{name} gives {bare[0]!r} no values. List them, or write "{YES_OR_NO}".')
    columns = {"image": table.image, "class": class_column, "group": table.group}
    columns = {role: column for role, column in columns.items() if column}
    return Declared(
        name=name,
        schema=Schema(tuple(attributes)),
        classes=classes and replace(classes, kind=CLASS),
        ignored=tuple(ignored),
        columns=columns,
        boxes=table.boxes,
        box_unit=table.box_unit,
        entries=entries,
        imports_checked=table.imports_checked,
        follow_folder=table.follow_folder,
        revision=table.revision,
    )


def entry_for(attribute: Attribute) -> Any:
    """An attribute as a schema's entry, in its shortest form."""
    key = "grades" if attribute.kind.ordered else "values"
    entry: dict[str, Any] = {key: list(attribute.values)} if attribute.kind.has_values else {}
    entry |= {"several": attribute.kind == TAGS, "number": attribute.kind.numeric}
    entry |= {"words": attribute.words}
    entry |= {"blank": attribute.blank != "unknown" and attribute.blank}
    entry |= {"separator": attribute.separator}
    entry |= {key: list(getattr(attribute, key)) for key in ("yes", "no", "unknown", "only_for")}
    entry = {key: value for key, value in entry.items() if value or key == "values"}
    if set(entry) == {"number"}:
        return A_NUMBER
    return entry["values"] if set(entry) == {"values"} else entry or YES_OR_NO


def _attribute(column: str, entry: Any, table: _Table, name: str) -> Attribute:
    if isinstance(entry, str) and fold(entry) not in (YES_OR_NO, A_NUMBER):
        raise InputError(
            f'{name} has {entry!r} for {column!r}. Write "{YES_OR_NO}", "{A_NUMBER}", '
            f'"{IGNORE}" or a list.'
        )
    entry = {"number": fold(entry) == A_NUMBER} if isinstance(entry, str) else entry
    own = _checked(
        entry if isinstance(entry, Mapping) else {"values": entry}, _Column, name, column
    )
    if sum([own.number, own.grades is not None, own.values is not None or own.several]) > 1:
        raise InputError(f"{name} gives {column!r} two of values, grades and number. Keep one.")
    values = _texts(own.values or own.grades or [])
    if "" in values or len(set(map(key_of, values))) < len(values):
        raise InputError(f"{name} gives {column!r} a value that is empty or comes twice.")
    kind: Kind = TAGS if own.several else YES_NO if own.values is None else CHOICE
    kind = NUMBER if own.number else kind if own.grades is None else GRADES
    if kind.exclusive and own.blank not in (None, "unknown"):
        raise InputError(f"{name} says that a blank {column!r} is no, but it has named values.")
    return Attribute(
        column,
        kind,
        kind.arranged(values),
        own.words,
        own.blank or (None if kind.exclusive or kind.numeric else table.blank) or "unknown",
        own.separator or (table.separator if kind == TAGS else ""),
        _texts(list(dict.fromkeys(own.yes + table.yes))),
        _texts(list(dict.fromkeys(own.no + table.no))),
        _texts(list(dict.fromkeys(own.unknown + table.unknown))),
        only_for=_texts(own.only_for),
    )


def _texts(values: Texts) -> tuple[str, ...]:
    return tuple(clean(text_of(value)) for value in values)


def _checked(entry: Any, kind: Any, name: str, key: str) -> Any:
    try:
        return msgspec.convert(entry, kind)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$.", "`")
        raise InputError(f"{name} cannot be followed for {key!r}: {cause}.") from error
