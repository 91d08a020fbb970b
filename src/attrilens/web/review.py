"""The suspect labels of the user's table, and the corrections that the user makes of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from fastapi import HTTPException

from attrilens.core.progress import Progress
from attrilens.dataset.texts import key_of
from attrilens.errors import InputError, listing
from attrilens.files import atomic, locked, stamp_of
from attrilens.io.formats.opening import open_table
from attrilens.io.tables.editing import Edit, EditedTable
from attrilens.io.tables.labels import Labels
from attrilens.io.tables.spelling import Spelling
from attrilens.io.tables.table import PARQUET, WORKBOOKS, Table
from attrilens.model.audit import audit, audited_labels
from attrilens.model.inputs import load_labelled
from attrilens.model.job import Job
from attrilens.storage.contents import ModelContents
from attrilens.web.decisions import Decision, Decisions, Key
from attrilens.web.messages import Suspect
from attrilens.web.pictures import Pictures, legible, short_hash

MOST_SUSPECTS = 2000
# How far a suspect's line may have moved since a browser stored a decision about it.
LINE_DRIFT = 100


@dataclass(frozen=True)
class _Field:
    """What is audited as one: the class, a choice, or a yes/no column. It has `values`, each row's
    place among them or -1 in `given`, and columns of ``Y`` unless it is the class.
    """

    values: list[str]
    given: np.ndarray
    span: slice | None


Cell = tuple[int, str]
"""A row of the labels, and the name of a `_Field`."""


class Review:
    """One audit of one state of a table. It has suspects once `run` has ended."""

    def __init__(
        self, table: Path, images: Path | None, model: ModelContents, pictures: Pictures
    ) -> None:
        self._path, self._images, self._model, self._pictures = table, images, model, pictures
        self.decisions = Decisions(table)
        self._doubts: dict[Cell, tuple[str, float]] | None = None
        self._fields: dict[str, _Field] = {}
        self._rows: dict[object, list[int]] = {}
        self._names: list[str] = []
        self._labels: Labels
        self._table: Table

    def run(self, progress: Progress) -> None:
        job, model, images = Job(progress), self._model, self._images
        self._stamp = stamp_of(self._path)
        self._table = open_table(self._path)
        self._labels, batch = load_labelled(model, self._path, images, None, job, self._table)
        self._fields = dict(_fields(self._labels, model.classes.names))
        self._names = [legible(str(name)) for name in self._labels.carried["image"]]
        self._rows = defaultdict(list)
        for row in range(len(self._names)):
            self._rows[self._key((row, ""))[:2]].append(row)
        found = audit(model, self._labels, batch, MOST_SUSPECTS, job)
        doubts = found[["attribute", "label", "suggestion", "probability"]].itertuples()
        self._doubts = {
            (row, self._field_of(name, label)): (suggestion, belief)
            for row, name, label, suggestion, belief in doubts
        }

    def suspects(self) -> list[Suspect]:
        """The model's doubts, then the corrections of labels that it no longer doubts."""
        decided = self._decided()
        cells = [
            *(self._doubts or ()),
            *(c for c, value in decided.items() if value != self._label(c)),
        ]
        return [self._suspect(cell, decided.get(cell)) for cell in dict.fromkeys(cells)]

    def values(self, suspects: list[Suspect]) -> dict[str, list[str]]:
        """What the label of each suspect attribute can be changed to."""
        return {each.attribute: self._fields[each.attribute].values for each in suspects}

    def decide(self, values: Mapping[str, str | None]) -> None:
        """Keep the right value for each suspect id; None takes a decision back."""
        self._keep(self._checked(values))

    def take_over(self, values: Mapping[str, str]) -> list[str]:
        """Keep the decisions that a browser stored under version 0.1's ids; return those found."""
        doubts, lines = self._require_doubts(), self._labels.lines.tolist()
        every = (
            (row, name)
            for name, f in self._fields.items()
            for row in np.flatnonzero(f.given >= 0).tolist()
        )
        places = [*product(doubts, range(-LINE_DRIFT, LINE_DRIFT + 1)), *((c, 0) for c in every)]
        found = {}
        for (row, name), drift in places:
            facts = self._names[row], lines[row] + drift, name, self._label((row, name))
            if values.get(key := short_hash(repr(facts).encode())) in self._fields[name].values:
                found[key] = row, name
        decided = self._decided()
        self._keep({cell: values[key] for key, cell in found.items() if cell not in decided})
        return list(found)

    def changes(self, more: Mapping[str, str]) -> pd.DataFrame:
        """A row for each correction that is kept or among `more`, in the table's order."""
        rows = [
            (self._labels.lines[row], self._names[row], name, self._label((row, name)), value)
            for (row, name), value in self._corrections(more)
        ]
        return pd.DataFrame(rows, columns=["line", "image", "attribute", "label", "correction"])

    def corrected_table(self, more: Mapping[str, str]) -> EditedTable:
        """The table with those corrections, each spelled as its column spells that value."""
        corrections, labels, table = self._corrections(more), self._labels, self._table
        spelling, Y, edits = Spelling(table, labels), labels.Y.copy(), []
        for (row, name), value in corrections:
            if (span := self._fields[name].span) is None:
                text = spelling.class_texts([value])
                edits.append(Edit(labels.class_origin, labels.lines[[row]], text))
            else:
                Y[row, span] = (np.array(self._fields[name].values) == value)[
                    span.start - span.stop :
                ]
        places = np.searchsorted(table.lines, labels.lines)
        for part in (part for own in labels.schema.attributes for part in spelling.parts(own)):
            rows = np.flatnonzero((np.abs(Y[:, part.span] - labels.Y[:, part.span]) > 0).any(1))
            texts = [spelling.retagged(part, places[row], Y[row, part.span] == 1) for row in rows]
            edits += [Edit(part.position, labels.lines[rows], np.array(texts, object))] * bool(
                texts
            )
        return EditedTable(table, edits)

    def apply(self) -> int:
        """Write the kept corrections into the table, and return how many there were."""
        count, path = len(self._corrections({})), self._path
        if self._table.layout or path.suffix.lower() in WORKBOOKS | PARQUET:
            raise InputError(f"{path.name} is not a plain CSV file. Export the corrected table.")
        content = self.corrected_table({}).content()
        with locked(path):
            if stamp_of(path) != self._stamp:
                raise HTTPException(409, f"{path.name} has changed. Try again in a moment.")
            if count:
                with atomic(path.with_name(f"{path.name}.bak")) as file:
                    file.write(path.read_bytes())
                with atomic(path) as file:
                    file.write(content)
        return count

    def _key(self, cell: Cell) -> Key:
        row, name = cell
        return self._names[row], (self._labels.pictures or [])[row].box, name

    def _label(self, cell: Cell) -> str:
        field = self._fields[cell[1]]
        return [*field.values, ""][field.given[cell[0]]]

    def _id(self, cell: Cell) -> str:
        return short_hash(repr((*self._key(cell), self._label(cell))).encode())

    def _field_of(self, name: str, label: str) -> str:
        """The audit calls the class ``class``, even beside an attribute of that name."""
        own = self._fields.get(name)
        return name if own and key_of(label) in map(key_of, own.values) else _CLASS_BESIDE

    def _decided(self) -> dict[Cell, str]:
        """The kept decisions about labels that are still what they were."""
        return {
            (row, each.attribute): each.value
            for each in (self.decisions.read().values() if self._doubts is not None else ())
            if each.attribute in self._fields and each.value in self._fields[each.attribute].values
            for row in self._rows.get((each.picture, each.box), ())
            if key_of(self._label((row, each.attribute))) == key_of(each.label)
        }

    def _keep(self, values: Mapping[Cell, str | None]) -> None:
        self.decisions.change(
            {
                self._key(cell): Decision(*self._key(cell), self._label(cell), value)
                if value
                else None
                for cell, value in values.items()
            }
        )

    def _suspect(self, cell: Cell, decision: str | None) -> Suspect:
        (row, name), picture = cell, (self._labels.pictures or [])[cell[0]]
        suggestion, belief = self._require_doubts().get(cell, (decision or "", None))
        spelled = {key_of(value): value for value in self._fields[name].values}
        return Suspect(
            id=self._id(cell),
            picture=self._pictures.admit(picture.source)
            if isinstance(picture.source, Path)
            else None,
            name=self._names[row],
            box=picture.box,
            line=int(self._labels.lines[row]),
            attribute=name,
            label=self._label(cell),
            suggestion=spelled.get(key_of(suggestion), suggestion),
            probability=belief,
            decision=decision,
        )

    def _require_doubts(self) -> dict[Cell, tuple[str, float]]:
        if self._doubts is None:
            raise HTTPException(409, "The table is being checked again. Try again in a moment.")
        return self._doubts

    def _checked(self, values: Mapping[str, str | None]) -> dict[Cell, str | None]:
        cells = [(self._id(cell), cell) for cell in (*self._require_doubts(), *self._decided())]
        if not {key for key, _ in cells} >= values.keys():
            raise HTTPException(409, "These are not the table's suspects. Load them again.")
        checked = {cell: values[key] for key, cell in cells if key in values}
        for (_, name), value in checked.items():
            if value is not None and value not in (allowed := self._fields[name].values):
                raise InputError(f"{name!r} cannot be {value!r}. Give one of {listing(allowed)}.")
        return checked

    def _corrections(self, more: Mapping[str, str]) -> list[tuple[Cell, str]]:
        values = {**self._decided(), **self._checked(more)}.items()
        return sorted((cell, new) for cell, new in values if new and new != self._label(cell))


_CLASS_BESIDE = "class (of the picture)"


def _fields(labels: Labels, classes: list[str]) -> Iterator[tuple[str, _Field]]:
    names = sorted({key_of(name): name for name in (*classes, *labels.class_names)}.values())
    clash = any(attribute.name == "class" for attribute in labels.schema.attributes)
    yield _CLASS_BESIDE if clash else "class", _Field(names, labels.class_places(names), None)
    for name, values, given, span in audited_labels(labels):
        yield name, _Field(values, given, span)
