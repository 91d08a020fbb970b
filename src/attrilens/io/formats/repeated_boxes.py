"""One object with several classes, which a format can only give by repeating its box."""

from collections import defaultdict
from typing import Any

from attrilens.io.formats.imported import Imported, Row
from attrilens.io.tables.boxes import BOX_NAMES
from attrilens.io.tables.declared import SETTINGS
from attrilens.io.tables.marks import FOUND
from attrilens.io.tables.own_columns import MARKS, UNMARKED

LEAST_SHARE, FEWEST = 0.25, 5
"""If fewer of the objects have several classes, those are taken for slips."""


def join_repeated_boxes(imported: Imported, name: str) -> None:
    """Where many objects have several classes, give each one row, with its classes as tags."""
    settings = imported.declares.get(SETTINGS, {})
    if not settings.get("box_unit") and not imported.has_boxes:
        return
    key, image = settings.get("class") or "class", imported.image_key
    rows = [each for row in imported.rows for each in _for_each_class(row, key)]
    objects: defaultdict[Any, list[Row]] = defaultdict(list)
    for place, row in enumerate(rows):
        where = [row.get(part) for part in ("image_id", "bbox", *BOX_NAMES)]
        objects[str([row.get(image), *where]) if where.count(None) < 6 else place].append(row)
    imported.rows = rows
    if len(objects) == len(rows):
        return
    repeated = [same for same in objects.values() if len(_classes(same, key)) > 1]
    needs_classes = any(isinstance(e, dict) and "only_for" in e for e in imported.declares.values())
    # A finder gives a box that it is unsure of with each class, and joining would lose its marks.
    by_finder = any(FOUND in str(row.get(MARKS)) or UNMARKED in row for row in rows)
    are_many = len(repeated) >= max(FEWEST, LEAST_SHARE * len(objects))
    if are_many and not needs_classes and not by_finder:
        tags = "labels" if key == "class" else key
        imported.rows = [_joined(same, key, tags) for same in objects.values()]
        settings.pop("class", None)
        imported.notes.append(
            f"In {name}, {len(repeated):,} of {len(objects):,} objects have several classes. So "
            f"the classes are read as tags, under {tags!r}."
        )
    elif repeated:
        imported.notes.append(
            f"In {name}, some boxes come again with another class, {len(repeated):,} in all, such "
            f"as one in {repeated[0][0].get(image)}. Each class has a row."
        )


def _for_each_class(row: Row, key: str) -> list[Row]:
    if not isinstance(classes := row.get(key), list):
        return [row]
    return [row | {key: name} for name in classes or [None]]


def _classes(rows: list[Row], key: str) -> list[str]:
    return list(dict.fromkeys(str(row[key]) for row in rows if row.get(key) is not None))


def _joined(rows: list[Row], key: str, tags: str) -> Row:
    """One row, in which a cell that the `rows` disagree on is unknown."""
    joined: Row = {}
    for row in rows:
        for name, cell in row.items():
            agrees = name == "id" or joined.get(name, cell) == cell
            joined[name] = joined.get(name, cell) if agrees else None
    joined.pop(key, None)
    return joined | {tags: _classes(rows, key) or None}
