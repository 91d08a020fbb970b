"""Adding, renaming, merging and dropping attributes and their values."""

from dataclasses import replace as replace_field
from typing import Any

import numpy as np
from msgspec.structs import replace

from attrilens.dataset.definition import Answer, Definition
from attrilens.dataset.events import Annotations, Draw
from attrilens.dataset.history import grouped_annotations
from attrilens.dataset.kinds import CHOICE, CLASS
from attrilens.dataset.record import NOT_DRAWN, STRATA, Record
from attrilens.dataset.schema import Attribute
from attrilens.dataset.texts import clean, fold, key_of
from attrilens.errors import InputError, listing
from attrilens.io.tables import own_columns
from attrilens.io.tables.attribute_columns import refuse_strays
from attrilens.io.tables.declared import SETTINGS, declared_in
from attrilens.labelling import voting
from attrilens.sync.schemas import joined, set_attribute
from attrilens.sync.synced_table import SyncedTable


def add(synced: SyncedTable, name: str, entry: Any) -> None:
    """Add an attribute or the class, as in a schema; or add values to one that is there."""
    record, settings = synced.record, {"class": fold(name) == "class"}
    declared = declared_in({SETTINGS: settings, name: entry}, "The schema")
    if not declared.attributes:
        raise InputError(f"{name!r} needs a kind: yes/no, or a list of values.")
    (new,) = declared.attributes
    known = record.find(new.name) or (record.class_definition if new.kind == CLASS else None)
    if known is None:
        _refuse_taken(synced, new.name, allow_ignored=True)
        if column := synced.view.table.present(new.name):
            refuse_strays(synced.view.table, synced.view.table.column(column), new, "The schema")
    else:
        new = _extended(record, known, new)
    set_attribute(document := synced.document(), new)
    synced.take_in(document=document)


def drop(synced: SyncedTable, definition: Definition) -> None:
    """Stop asking about and learning an attribute. Its column stays in the table."""
    _redefine(synced, replace(definition, asked=False))


def rename(synced: SyncedTable, definition: Definition, name: str) -> None:
    """Rename an attribute. If another has that name, that one takes over its answers."""
    if not (name := clean(name)) or definition.kind == "class":
        raise InputError("Give a new name, for an attribute and not for the class column.")
    other = synced.record.find(name)
    if other and other.asked and other.id != definition.id:
        _merge(synced, definition, other)
        return
    refuse_column_for_each_value(synced, definition)
    if other and other.id != definition.id:
        raise InputError(
            f"The attribute {other.name!r} is dropped, but keeps its answers and name."
        )
    if other is None:
        _refuse_taken(synced, name)
    _redefine(synced, replace(definition, name=name))


def rename_value(synced: SyncedTable, definition: Definition, old: str, new: str) -> None:
    """Rename a class or a named value in every row. If `new` is there already, the two merge."""
    attribute = definition.attribute
    if not (new := clean(new)) or not attribute.kind.has_values:
        raise InputError("Give a new name, for a class or a named value.")
    refuse_column_for_each_value(synced, definition)
    renamed = [definition.with_value_renamed(value_id(definition, old), new)]
    for other in synced.record.definitions.values() if definition.kind == "class" else ():
        if key_of(old) in map(key_of, other.only_for):
            names = (new if key_of(name) == key_of(old) else name for name in other.only_for)
            renamed.append(replace(other, only_for=tuple(dict.fromkeys(names))))
    _redefine(synced, *renamed)


def value_id(definition: Definition, name: str) -> int:
    """The id of a class or a named value. Any other name is refused."""
    if (value := definition.ids_by_key.get(key_of(name))) is None:
        values = listing(definition.values) or "none"
        raise InputError(f"{definition.name!r} has no value {name!r}. It has: {values}.")
    return value


def _redefine(synced: SyncedTable, *definitions: Definition) -> None:
    synced.commit(synced.record.add("reshape", definitions=definitions, labeller=synced.labeller))


def _extended(record: Record, known: Definition, new: Attribute) -> Attribute:
    """An attribute that is or was there, with the values of `new` too."""
    if known.attribute.kind.exclusive and new.kind == CHOICE:
        new = replace_field(new, kind=known.attribute.kind)
    if known.attribute.kind.exclusive and new.kind.ordered and set(known.values) <= set(new.values):
        return replace_field(known.attribute, kind=new.kind, values=new.values)
    if known.attribute.kind != new.kind and not known.asked and not record.histories[known.id]:
        return new
    if known.attribute.kind != new.kind or (known.asked and not new.kind.has_values):
        raise InputError(f"There is already an attribute {known.name!r}.")
    return replace_field(joined(known.attribute, new), name=known.name)


def _merge(synced: SyncedTable, source: Definition, target: Definition) -> None:
    """Drop the source, and give its people's answers to the target."""
    if source.kind != target.kind:
        raise InputError(f"{source.name!r} and {target.name!r} are of different kinds.")
    record = synced.record
    values = joined(target.attribute, source.attribute).values
    widened = target.following(replace_field(target.attribute, values=values))
    theirs, ours = record.strata(source.id), record.strata(target.id)
    draws = [
        Draw(target.id, stratum, np.flatnonzero((theirs == code) & (ours == NOT_DRAWN)).tolist())
        for stratum, code in STRATA.items()
    ]
    event = record.add(
        "reshape",
        labeller=synced.labeller,
        definitions=[widened, replace(source, asked=False, merged_into=target.id)],
        annotations=_merged_answers(record, source, widened),
        earlier_votes=_merged_votes(record, source, widened),
        draws=[draw for draw in draws if draw.items],
    )
    synced.commit(event)


def _merged_answers(record: Record, source: Definition, target: Definition) -> list[Annotations]:
    """The source's answers that add to the target's, each with its own provenance."""
    items = np.flatnonzero(record.standing(source.id).by_person)
    theirs, ours = record.standing(source.id)[items], record.standing(target.id)[items]
    places, answers = [], []
    pairs = zip(target.translated(source, theirs.listed()), ours.listed(), strict=True)
    for place, (their_answer, our_answer) in enumerate(pairs):
        standing = target.current(our_answer) if our_answer and ours.by_person[place] else None
        if (answer := _either(target, standing, their_answer)) != standing:
            places.append(place)
            answers.append(answer)
    provenances = theirs[np.array(places, int)].listed_provenances()
    return grouped_annotations(target.id, provenances, items[places], answers)


def _merged_votes(record: Record, source: Definition, target: Definition) -> list[Annotations]:
    """The source's votes on the cells for which the target has no answer."""
    answered = record.standing(target.id).by_person
    votes = [vote for vote in record.ballots[source.id] if not answered[vote.item]]
    pairs = zip(votes, target.translated(source, [vote.answer for vote in votes]), strict=True)
    return voting.grouped(target, [vote._replace(answer=answer) for vote, answer in pairs])


def _either(target: Definition, ours: Answer | None, theirs: Answer) -> Answer:
    """A yes under either name is a yes. Of two named values or numbers, the target's stays."""
    if ours is None or not (ours.scope or ours.text):
        return theirs
    if target.attribute.kind.exclusive or target.attribute.kind.numeric or ours.text:
        return ours
    return target.answer(np.fmax(*target.labels([ours, theirs])))


def refuse_column_for_each_value(synced: SyncedTable, definition: Definition) -> None:
    if None not in synced.view.columns.get(definition.id, [None]):
        raise InputError(
            f"{definition.name!r} has a column for each value. Change those in the table."
        )


def _refuse_taken(synced: SyncedTable, name: str, allow_ignored: bool = False) -> None:
    uses = {fold(column): use for column, use in synced.view.dataset.readings}
    free = allow_ignored and uses.get(fold(name), "").startswith("passed over")
    if (fold(name) in uses and not free) or own_columns.own_name(name) or fold(name) == SETTINGS:
        raise InputError(
            f"The table has another use for {name!r}. Its columns: {listing(uses, 20)}."
        )
    if "=" in name:
        raise InputError(
            f"An attribute's name cannot hold '=', which parts it from a value: {name!r}."
        )
