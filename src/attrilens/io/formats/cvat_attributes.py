"""What CVAT does to attributes, whether it exports its own XML, COCO or Pascal VOC.

It drops those that a task does not declare, and fills each missing one with its default.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from attrilens.dataset.texts import NO, NO_TAGS, YES, key_of, number_of, text_of
from attrilens.io.formats.imported import (
    AS_ATTRIBUTE,
    IF_CONSTANT,
    NESTED,
    RESERVED,
    Imported,
    Row,
    column_for,
)
from attrilens.io.tables import marks
from attrilens.io.tables.own_columns import CHECKED, MARKS, UNMARKED
from attrilens.io.tables.stated_sizes import STATED_SIZE

UNDEFINED = "__undefined__"
OWN_NAMES = ("rotation", "score", "track_id", "keyframe", "outside", "is_crowd", "source")
"""CVAT or Datumaro takes an attribute with one of these names for its own."""
MODELS_TURN = 0.01
"""In COCO, which has no source, we turn a model's boxes by this many degrees. Nobody sees it, and
CVAT's exports keep it. In the XML, Datumaro would take that for another kind of shape.
"""
LONGEST_VALUE = 4096
"""CVAT cuts a longer one short."""
_STRUCTURE = {*RESERVED, *STATED_SIZE, MARKS, CHECKED, UNMARKED, "region_id"}
"""The cells of a row that are no attributes."""


def name_in_cvat(attribute: str) -> str:
    """The name under which an attribute goes to CVAT, and comes back as itself."""
    if attribute in OWN_NAMES:
        return attribute + AS_ATTRIBUTE
    plain = attribute.removesuffix(AS_ATTRIBUTE)
    return plain if plain.lower() in RESERVED else attribute


@lru_cache(maxsize=4096)
def column_of(name: str) -> str:
    """The column for an attribute that CVAT calls `name`."""
    plain = name.removesuffix(AS_ATTRIBUTE)
    return plain if plain in OWN_NAMES else column_for(name)


def take_rotation(attributes: dict[str, Any]) -> float:
    """Take a box's degrees out from among its attributes, where COCO and VOC have them."""
    degrees = number_of(text_of(attributes["rotation"])) if "rotation" in attributes else math.nan
    if math.isnan(degrees):  # Any other text is an attribute of the user's.
        return 0
    del attributes["rotation"]
    return degrees


def true_rotation(degrees: float) -> float:
    """A box's degrees, without the turn that only marks it as a model's."""
    return 0 if degrees == MODELS_TURN else degrees


def cells_of(attributes: Mapping[str, Any], by_model: bool) -> Row:
    """A shape's attributes as cells. One that is `by_model` and has lost its marks says so."""
    cells = {column_of(name): _cell(value) for name, value in attributes.items()}
    marked = str(cells.get(MARKS) or "")
    is_lost = (by_model and not marked) or len(marked) >= LONGEST_VALUE
    if is_lost and key_of(text_of(cells.get(CHECKED))) not in YES:
        cells[UNMARKED] = True
    return cells


def finish(imported: Imported, defaults: Mapping[str, str] | None = None) -> None:
    """Mend what CVAT did to the rows. `defaults` are the attributes', if the file says them."""
    imported.passed_over["occluded"] = IF_CONSTANT
    for name in "keyframe", "outside", "is_crowd":
        imported.passed_over[name] = "the tool's own record"
    marked = [row for row in imported.rows if row.get(MARKS)]
    structure = _STRUCTURE
    if any("id" in _marked_names(row) for row in marked):
        _restore_id(imported)
        structure = structure - {"id"}
    for row in (row for row in imported.rows if row.get(UNMARKED)):
        names = [
            name for name in ("class", *_answers_in(row, structure)) if row.get(name) is not None
        ]
        row[MARKS] = marks.SEPARATOR.join(mark_for(name, row[name]) for name in names)
    _mark_defaults(marked, structure, defaults or {})


def mark_for(column: str, cell: Any) -> str:
    """The mark that says that a cell is a model's."""
    if isinstance(cell, list):
        return marks.mark(column, ", ".join(map(text_of, cell)) or NO_TAGS)
    return marks.mark(column, str(cell).lower() if isinstance(cell, bool) else text_of(cell))


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(('["', "[]")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return None if value in (UNDEFINED, "") else value


def _marked_names(row: Row) -> set[str]:
    return set(map(marks.marked_name, text_of(row[MARKS]).split(";")))


def _answers_in(row: Row, structure: set[str]) -> list[str]:
    return [name for name in row if name not in structure and NESTED not in name]


def _restore_id(imported: Imported) -> None:
    """Give a model's attribute called ``id`` its name back from the regions' ids."""
    column = column_for("id")
    for cells in *imported.rows, imported.declares:
        if "id" in cells:
            cells["region_id"] = cells.pop("id")
        if column in cells:
            cells["id"] = cells.pop(column)
    values = {key_of(text_of(row.get("id"))) for row in imported.rows} - {""}
    entry = "yes/no" if values <= YES | NO else sorted(values)
    imported.declares.setdefault("id", entry)


def _mark_defaults(rows: list[Row], structure: set[str], defaults: Mapping[str, str]) -> None:
    """In a model's rows, mark the cells that the model left open and that CVAT has filled."""
    unanswered: defaultdict[str, list[Row]] = defaultdict(list)
    for row in rows:
        named = _marked_names(row)
        for name in _answers_in(row, structure):
            if marks.marked_name(marks.mark(name, "")) not in named:
                unanswered[name].append(row)
    for name, filled in unanswered.items():
        classes = {text_of(row.get("class")) for row in filled}
        stays_open = any(
            row.get(name) is None and text_of(row.get("class")) in classes for row in rows
        )
        if stays_open or defaults.get(name) in (UNDEFINED, ""):
            continue
        texts = Counter(text_of(row[name]) for row in filled)
        is_checkbox = set(map(key_of, texts)) <= {"true", "false"}
        default = defaults.get(name) or ("false" if is_checkbox else texts.most_common(1)[0][0])
        for row in filled:
            row[MARKS] = text_of(row[MARKS]) + marks.SEPARATOR + marks.mark(name, default)
