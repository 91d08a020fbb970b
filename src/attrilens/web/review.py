"""The suspect labels of the user's table, and the corrections that the user makes of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from fastapi import HTTPException

from attrilens.core.work import Progress
from attrilens.data.cells import Column, key_of
from attrilens.data.labels import Labels, open_labels
from attrilens.data.table import Table
from attrilens.errors import InputError, listing
from attrilens.model.audit import audit
from attrilens.model.job import Job
from attrilens.model.state import State
from attrilens.web.messages import Suspect
from attrilens.web.pictures import Pictures, legible, short_hash

MOST_SUSPECTS = 2000
NO_YES = ["no", "yes"]


@dataclass(frozen=True)
class _Cell:
    """A suspect's place: its row, and its columns of ``Y`` or None for the class."""

    suspect: Suspect
    row: int
    span: slice | None
    values: list[str]


class Review:
    """One audit of one state of a table. It has suspects once `run` has ended."""

    def __init__(self, table: Path, images: Path | None, model: State, pictures: Pictures) -> None:
        self._path, self._images, self._model, self._pictures = table, images, model, pictures
        self._cells: dict[str, _Cell] = {}
        self._labels: Labels
        self._table: Table

    @property
    def suspects(self) -> list[Suspect]:
        return [cell.suspect for cell in self._cells.values()]

    @property
    def values(self) -> dict[str, list[str]]:
        """What the label of each suspect attribute can be changed to."""
        return {cell.suspect.attribute: cell.values for cell in self._cells.values()}

    def run(self, progress: Progress) -> None:
        job = Job(progress)
        self._table = open_labels(self._path)
        self._labels, batch = self._model.gather_labelled(self._path, self._images, None, job)
        found = audit(self._model, self._labels, batch, MOST_SUSPECTS, job)
        own = {key_of(name): name for name in (*self._model.classes, *self._labels.class_names)}
        classes = sorted(own.values())
        columns = found[["attribute", "label", "suggestion", "probability"]]
        cells = [self._cell(classes, *facts) for facts in columns.itertuples()]
        self._cells = {cell.suspect.id: cell for cell in cells}

    def changes(self, corrections: Mapping[str, str]) -> pd.DataFrame:
        """A row for each correction, in the table's order."""
        rows = [
            (
                cell.suspect.line,
                cell.suspect.name,
                cell.suspect.attribute,
                cell.suspect.label,
                value,
            )
            for cell, value in self._checked(corrections)
        ]
        return pd.DataFrame(rows, columns=["line", "image", "attribute", "label", "correction"])

    def corrected_table(self, corrections: Mapping[str, str]) -> pd.DataFrame:
        """A copy of the table, with each correction spelled as its column spells that value."""
        checked, labels, table = self._checked(corrections), self._labels, self._table
        places = np.searchsorted(table.lines, labels.lines)
        texts = [column.cells[column.codes].astype(object) for column in table.columns]
        wanted: dict[int, np.ndarray] = {}
        for cell, value in checked:
            if cell.span is None:
                assert labels.class_origin is not None
                texts[labels.class_origin][places[cell.row]] = value
            else:
                code = np.array(cell.values) == value
                row = wanted.setdefault(cell.row, labels.Y[cell.row].copy())
                row[cell.span] = code[1:] if cell.span.stop - cell.span.start == 1 else code
        for name, position in labels.origins.items():
            attribute, span = labels.schema.part(name) or (None, slice(0))
            column = table.columns[position]
            for number, row in wanted.items():
                old, new, place = labels.Y[number, span], row[span], places[number]
                if attribute is None or np.array_equal(old, new, equal_nan=True):
                    continue
                if attribute.kind == "tags":
                    text = _retagged(str(texts[position][place]), attribute.values, new)
                else:
                    plain = (
                        attribute.values[new.argmax()] if attribute.values else NO_YES[int(new[0])]
                    )
                    text = _usual(column, places[(labels.Y[:, span] == new).all(1)], plain)
                texts[position][place] = text
        frame = pd.DataFrame(dict(enumerate(texts)), dtype=object)
        return frame.set_axis([column.header for column in table.columns], axis=1)

    def _cell(
        self, classes: list[str], row: int, name: str, label: str, suggestion: str, belief: float
    ) -> _Cell:
        labels = self._labels
        span, values = None, classes
        if part := labels.schema.part(name):
            own = list(part[0].values) or NO_YES
            if label in own:  # Else it is the class, beside an attribute that is called "class".
                span, values = part[1], own
        spelled = {key_of(value): value for value in values}
        label, suggestion = (spelled.get(key_of(text), text) for text in (label, suggestion))
        assert labels.pictures is not None
        picture, line = labels.pictures[row], int(labels.lines[row])
        image = legible(str(labels.carried["image"].iat[row]))
        suspect = Suspect(
            id=short_hash(repr((image, line, name, label)).encode()),
            picture=self._pictures.admit(picture.source)
            if isinstance(picture.source, Path)
            else None,
            name=image,
            box=picture.box,
            line=line,
            attribute=name,
            label=label,
            suggestion=suggestion,
            probability=belief,
        )
        return _Cell(suspect, row, span, values)

    def _checked(self, corrections: Mapping[str, str]) -> list[tuple[_Cell, str]]:
        if not self._cells or not self._cells.keys() >= corrections.keys():
            raise HTTPException(409, "These are not the table's suspects. Load them again.")
        checked = [(self._cells[key], value) for key, value in corrections.items()]
        for cell, value in checked:
            if value not in cell.values:
                raise InputError(
                    f"{cell.suspect.attribute!r} cannot be {value!r}. "
                    f"Give one of {listing(cell.values)}."
                )
        changed = [(cell, value) for cell, value in checked if value != cell.suspect.label]
        return sorted(changed, key=lambda pair: pair[0].row)


def _usual(column: Column, rows: np.ndarray, otherwise: str) -> Any:
    """The commonest cell in some rows of a column."""
    return column.cells[np.bincount(column.codes[rows]).argmax()] if len(rows) else otherwise


def _retagged(text: str, values: tuple[str, ...], present: np.ndarray) -> str:
    """A cell of several values with those that are `present`, and any that the model lacks."""
    known = {key_of(value) for value in values}
    parts = (part.strip("[]'\" ") for part in re.split("[,;|]", text))
    kept = [part for part in parts if part and key_of(part) not in known]
    return ", ".join([*np.array(values)[present == 1], *kept]) or "none"
