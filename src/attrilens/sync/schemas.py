"""The schema file beside a table: taking in the user's edits, and writing the record's attributes.

The file names the revision that it was written at, so it too is merged from a known base.
"""

from dataclasses import replace
from typing import Any

from msgspec import structs

from attrilens.core.progress import Progress
from attrilens.dataset.definition import Definition
from attrilens.dataset.kinds import CHOICE, CLASS
from attrilens.dataset.record import Record
from attrilens.dataset.schema import Attribute
from attrilens.dataset.texts import fold, key_of
from attrilens.io.tables.declared import IGNORE, SETTINGS, Declared, declared_in, entry_for
from attrilens.io.tables.schema_file import set_entry

# Without being told otherwise, a schema takes a choice with one of these names for the class.
CLASS_NAMES = ("class", "label")


def adopt_schema(record: Record, declared: Declared) -> None:
    """Record what `declared` says otherwise than at its revision."""
    base = record.revision_of(declared.revision)
    written, changed = record.definitions_at(base), dict[int, Definition]()
    count = len(record.definitions)
    for attribute in declared.attributes:
        current = record.find(attribute.name, base)
        if current is None and attribute.kind == CLASS:
            current = record.class_definition
        if current is None:
            changed[count] = Definition.of(count, attribute)
            count += 1
        elif not (was := written.get(current.id)) or not was.asked or was.attribute != attribute:
            changed[current.id] = _edited(record, current, was, attribute, base)
    for name in declared.ignored:
        if (current := record.find(name, base)) and written.get(current.id, current).asked:
            changed[current.id] = structs.replace(current, asked=False)
    if definitions := [d for id, d in changed.items() if d != record.definitions.get(id)]:
        record.add("reshape", definitions=definitions)
    if declared.follow_folder not in (None, record.follows_folder):
        record.add("follow", follows_folder=declared.follow_folder)


def declare(document: Any, given: Declared, record: Record, progress: Progress) -> None:
    """Add a schema that was `given` for this run to the file's `document`.

    A script gives the same one at every run, so it takes nothing back: values and rules that were
    gained since stay, and so do new names.
    """
    earlier = {fold(a.name): a for a in declared_in(document.unwrap(), "The schema").attributes}
    for attribute in given.attributes:
        known = record.find(attribute.name, 0)
        if attribute.kind == CLASS and known is None and fold(attribute.name) != "label":
            known = record.class_definition
        elif attribute.kind == CLASS and (known or record.class_definition):
            # Beside a class of another name, "label" is an attribute like any other.
            attribute = replace(
                attribute, kind=CLASS if known and known.kind == "class" else CHOICE
            )
        if known:
            if known.merged_into is not None:
                continue
            if fold(known.name) != fold(attribute.name) and attribute.kind != CLASS:
                progress.note(f"The schema's {attribute.name!r} has been renamed {known.name!r}.")
            attribute = replace(_without_former_values(record, known, attribute), name=known.name)
            earlier.setdefault(fold(known.name), known.attribute)
        set_attribute(document, joined(earlier.get(fold(attribute.name)), attribute))
    for name in given.ignored:
        set_entry(document, name, IGNORE)
    settings: dict[str, Any] = {"boxes": given.boxes, "box_unit": given.box_unit, **given.columns}
    settings = {key: value for key, value in settings.items() if value}
    if given.follow_folder is not None:
        settings["follow_folder"] = given.follow_folder
    _set_settings(document, settings)


def set_attribute(document: Any, attribute: Attribute) -> None:
    """Give an attribute its entry, so that it is taken for the class only if it is that."""
    classes = declared_in(document.unwrap(), "The schema").classes
    set_entry(document, attribute.name, entry_for(attribute))
    if attribute.kind != CLASS and _looks_like_class(attribute):
        _set_settings(document, {"class": classes.name if classes else False})
    elif attribute.kind == CLASS and classes is None:
        _set_settings(document, {"class": attribute.name})


def joined(old: Attribute | None, new: Attribute) -> Attribute:
    """`old` with the values of `new` too, and with its rules if it has any."""
    if old is None or old.kind != new.kind:
        return new
    known = set(map(key_of, old.values))
    values = (*old.values, *(value for value in new.values if key_of(value) not in known))
    if new.kind.ordered and known <= set(map(key_of, new.values)):
        values = new.values
    plain = Attribute(new.name, new.kind, new.values, new.words, "unknown")
    return replace(old if new == plain else new, values=values, words=new.words or old.words)


def write_definitions(document: Any, record: Record) -> None:
    """Make a schema's `document` say what the record does. Its comments and other entries stay."""
    declared = declared_in(document.unwrap(), "The schema")
    said = {fold(attribute.name): attribute for attribute in declared.attributes}
    current = {fold(definition.name): definition for definition in record.definitions.values()}
    former = {fold(definition.name) for definition in record.definitions_since(0)} - current.keys()
    for key in [key for key in document if fold(key) in former and fold(key) in said]:
        del document[key]
    ignored = set(map(fold, declared.ignored))
    for name, definition in current.items():
        if definition.asked and said.get(name) != definition.attribute:
            set_entry(document, definition.name, entry_for(definition.attribute))
        elif not definition.asked and name not in ignored:
            set_entry(document, definition.name, IGNORE)
    settings = {"class": _class_setting(record), "revision": record.id_of(record.redefined_at)}
    _set_settings(document, settings)


def _edited(
    record: Record, current: Definition, was: Definition | None, attribute: Attribute, base: int
) -> Definition:
    """An attribute after the user's edit of its entry. A value that is in use is not taken away."""
    names = dict(zip(current.value_ids, current.values, strict=False))
    meant = record.value_names(current.id, base)
    values = [names[meant[key_of(v)][1]] if key_of(v) in meant else v for v in attribute.values]
    in_use = set().union(*(a.present for a in record.standing(current.id).distinct[0] if a))
    in_use = {
        current.value_ids[c] for v in in_use if (c := current.columns_by_id.get(v)) is not None
    }
    removable = set(was.value_ids if was else ()) - in_use
    if attribute.kind.has_values:
        values += [name for id, name in names.items() if id not in removable]
    edited = current.following(replace(attribute, values=tuple(dict.fromkeys(values))))
    return structs.replace(edited, asked=True, merged_into=None)


def _without_former_values(record: Record, known: Definition, attribute: Attribute) -> Attribute:
    states = (state for state in record.definitions_since(0) if state.id == known.id)
    former = {key for state in states for key in state.ids_by_key} - known.ids_by_key.keys()
    return replace(attribute, values=tuple(v for v in attribute.values if key_of(v) not in former))


def _looks_like_class(attribute: Attribute) -> bool:
    return attribute.kind.exclusive and fold(attribute.name) in CLASS_NAMES


def _class_setting(record: Record) -> str | bool | None:
    """What it takes for a schema to find the class, and to take no attribute for it."""
    asked = [each.attribute for each in record.definitions.values() if each.asked]
    alike = [attribute for attribute in asked if _looks_like_class(attribute)]
    if (classes := next((a for a in asked if a.kind == CLASS), None)) is None:
        return False if alike else None
    return None if alike == [classes] else classes.name


def _set_settings(document: Any, changes: dict[str, Any]) -> None:
    """Set some of the table's settings, and delete those that are None."""
    if SETTINGS not in document:
        if settings := {key: value for key, value in changes.items() if value is not None}:
            set_entry(document, SETTINGS, settings)
        return
    for key, value in changes.items():
        if value is None:
            document[SETTINGS].pop(key, None)
        elif document[SETTINGS].get(key) != value:
            document[SETTINGS][key] = value
