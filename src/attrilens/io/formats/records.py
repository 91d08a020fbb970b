"""JSON of no fixed layout: a record for each picture, which may hold lists of objects.

This reads JSON Lines, Hugging Face's metadata, BDD100K, Create ML, LabelMe, MegaDetector and their
like by one set of rules.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from attrilens.dataset.texts import text_of
from attrilens.io.formats.imported import IF_CONSTANT, NESTED, Imported, Row, in_pixels, stated_size
from attrilens.io.formats.objects import (
    CONFIDENCE_FIELDS,
    class_field,
    other_shape_fields,
    plain,
    shape_of,
)
from attrilens.io.formats.parsing import MalformedError
from attrilens.io.formats.shapes import boxed
from attrilens.io.paths import is_image_name
from attrilens.io.tables.boxes import BOX_NAMES, SIZE
from attrilens.io.tables.declared import SETTINGS

_CLASS_MAP = re.compile(r".*(categories|classes|classmap|labelmap|names|id2label)")
_NOT_LABELS = {"version", "shapetype", "geometrytype", "manualshape", "manualattributes", "area"}
_NOT_LABELS |= {
    "videoname",
    "frameindex",
    "iscrowd",
    "rotation",
    "maxdetectionconf",
    *CONFIDENCE_FIELDS,
}
_PIXELS = "imageData"
"""LabelMe keeps a copy of the picture in this field."""


def read_json(document: Any, folder: Path) -> Imported:
    """A list of records, one record, or an object that holds them."""
    imported = Imported("JSON", folders=[folder, folder / "images"])
    fields = Fields(imported)
    add_records(_records_in(document, fields), fields)
    if isinstance(document, dict) and "detection_categories" in document:  # MegaDetector's.
        imported.declares[SETTINGS] = {"boxes": SIZE, "box_unit": "fractions"}
    return imported


def read_records(records: Iterable[Row], layout: str, folder: Path) -> Imported:
    """A row for each record, or for each of its objects."""
    imported = Imported(layout, folders=[folder, folder / "images"])
    add_records(records, Fields(imported))
    return imported


def add_records(records: Iterable[Row], fields: Fields) -> None:
    imported, records = fields.imported, list(records)
    unread, left_out = dict(imported.unread), dict(imported.left_out)
    pictures = list(map(fields.picture, records))
    if fields.lists_of_objects & fields.other_lists:
        # An early list had no shape that is read, and was taken for something else.
        imported.unread, imported.left_out = unread, left_out
        pictures = list(map(fields.picture, records))
    if fields.lists_of_objects:
        _settle_unit([each for _, objects in pictures for each in objects], imported)
        pictures = [(_beside_objects(own, fields), objects) for own, objects in pictures]
    for own, objects in pictures:
        for each in objects if fields.class_names else ():
            each["class"] = fields.class_names.get(text_of(each["class"]), each["class"])
        imported.add_picture(own, objects)
    if fields.lists_of_objects:
        _pass_over_bookkeeping(imported)


class Fields:
    """Turns a record's fields into cells, and tells `imported` of any that cannot be one.

    Attributes
    ----------
    class_names : by number, from any table of them that was met.
    lists_of_objects, other_lists : the keys under which objects were found, and other records.
    """

    def __init__(self, imported: Imported) -> None:
        self.imported = imported
        self.class_names: dict[str, str] = {}
        self.lists_of_objects: set[str] = set()
        self.other_lists: set[str] = set()

    def picture(self, record: Row) -> tuple[Row, list[Row]]:
        """A record's own cells, and those of each of its objects."""
        objects: list[Row] = []
        return self.cells(record, "", objects), objects

    def cells(self, record: Row, within: str, objects: list[Row] | None = None) -> Row:
        """The cells of a record that lies `within` some fields. Its `objects` go to that list."""
        cells: Row = {}
        for name, value in record.items():
            key = within + name
            if name == _PIXELS:
                self.imported.leave_unread([key])
            elif not isinstance(value, dict | list):
                cells[key] = value
            elif not self.take_class_names(name, value):
                spread = self._from_mapping if isinstance(value, dict) else self._from_list
                cells |= spread(key, value, objects)  # type: ignore[arg-type]
        return cells

    def take_class_names(self, name: str, value: Any) -> bool:
        """Keep a field that names classes by number, and say whether it was one."""
        if not (isinstance(value, dict) and value and _CLASS_MAP.fullmatch(plain(name))):
            return False
        if not all(key.isdecimal() and isinstance(text, str) for key, text in value.items()):
            return False
        if name == "classification_categories":  # MegaDetector's second table.
            self.imported.leave_unread([name])
        else:
            self.class_names |= value
        return True

    def _from_mapping(self, key: str, value: Row, objects: list[Row] | None) -> Row:
        if "choices" in value:
            self.imported.leave_unread(f"{key}.{name}" for name in value if name != "choices")
            return {key: msgspec.convert(value["choices"], list[Any])}
        boxes = value.get("bbox")
        if isinstance(boxes, list) and all(isinstance(box, list) for box in boxes):
            return self._from_list(key, self._side_by_side(key, value), objects)
        if objects is not None and class_field(value) and shape_of(value):
            return self._from_list(key, [value], objects)
        # VIA writes ticked boxes as an object inside its attributes.
        is_inner = key.removesuffix(NESTED + key.rpartition(NESTED)[2]).endswith("_attributes")
        if NESTED in key and is_inner and all(isinstance(tick, bool) for tick in value.values()):
            return {key: [tag for tag, tick in value.items() if tick]}
        return self.cells(value, key + NESTED, objects)

    def _side_by_side(self, key: str, lists: Row) -> list[Row]:
        """Hugging Face's objects: a list for each field, and COCO's kind of box."""
        boxes = msgspec.convert(lists["bbox"], list[tuple[float, ...]], strict=False)
        if any(len(box) != 4 for box in boxes):
            raise MalformedError("a bbox is not four numbers")
        objects: list[Row] = [dict(zip("xywh", box, strict=True)) for box in boxes]
        for name, values in lists.items():
            if not isinstance(values, list):
                self.imported.leave_unread([f"{key}.{name}"])
            elif len(values) < len(objects):
                raise MalformedError(
                    f"{len(objects):,} boxes have only {len(values):,} of {name!r}"
                )
            elif name != "bbox":
                for each, value in zip(objects, values, strict=False):
                    each[name] = value
        return objects

    def _from_list(self, key: str, items: list[Any], objects: list[Row] | None) -> Row:
        if not any(isinstance(item, dict | list) for item in items):
            is_box = key.rpartition(NESTED)[2].lower() in ("bbox", "box")
            return {key: json.dumps(items) if is_box else items}
        if not all(isinstance(item, dict) for item in items):
            self.imported.leave_unread([key])
            return {}
        if objects is not None and (key in self.lists_of_objects or any(map(shape_of, items))):
            self.lists_of_objects.add(key)
            objects += filter(None, (self._object(key, item) for item in items))
            return {}
        self.other_lists.add(key)
        if all("name" in item and "value" in item for item in items):
            self._leave_others(key, items, lambda item: ("name", "value"))
            pairs = {text_of(item["name"]): item["value"] for item in items}
            ticked = {name: True if value is None else value for name, value in pairs.items()}
            return self.cells(ticked, key + NESTED)
        if len(items) == 1 and (not class_field(items[0]) or _holds_lists(items[0])):
            return self._from_mapping(key, items[0], objects)
        if all(map(class_field, items)):
            self._leave_others(key, items, lambda item: (class_field(item),))
            return {key: [item[class_field(item)] for item in items]}
        self.imported.leave_unread([key])
        return {}

    def _leave_others(self, key: str, items: list[Row], read: Any) -> None:
        others = (name for item in items for name in item if name not in read(item))
        self.imported.leave_unread(f"{key}.{name}" for name in others)

    def _object(self, key: str, item: Row) -> Row | None:
        if (shape := shape_of(item)) is None:
            self.imported.leave_out(f"items of {_dotted(key)!r} without a shape that is read")
            return None
        for name in shape.fields:
            self.imported.leave_unread(other_shape_fields(item[name], f"{key}.{name}"))
        label = class_field(item)
        rest = {k: v for k, v in item.items() if k not in (*shape.fields, label, "id")}
        own = {"id": item["id"]} if "id" in item else {}
        own["class"] = item[label] if label else None
        return own | shape.cells | self.cells(rest, key + NESTED)


def _records_in(document: Any, fields: Fields) -> list[Row]:
    if not isinstance(document, dict):
        return msgspec.convert(document, list[Row])
    if document and all(map(is_image_name, document)):
        return [
            {"image": name} | (value if isinstance(value, dict) else {"label": value})
            for name, value in document.items()
        ]
    if _names_a_picture(document):
        return [document]
    holders = [
        name
        for name, value in document.items()
        if isinstance(value, list) and value and _names_a_picture(value[0], depth=2)
    ]
    if not holders:
        return [document]
    for name, value in document.items():
        if name not in holders and not fields.take_class_names(name, value):
            fields.imported.leave_unread([name])
    # Several lists of pictures are splits.
    return [
        record | ({"split": name} if len(holders) > 1 else {})
        for name in holders
        for record in msgspec.convert(document[name], list[Row])
    ]


def _names_a_picture(value: Any, depth: int = 1) -> bool:
    if isinstance(value, dict) and depth:
        return any(_names_a_picture(inner, depth - 1) for inner in value.values())
    return isinstance(value, str) and is_image_name(value)


def _holds_lists(item: Row) -> bool:
    return any(isinstance(value, dict | list) for value in item.values())


def _settle_unit(objects: list[Row], imported: Imported) -> None:
    """Boxes are in fractions if all are that small, and otherwise in pixels."""
    cornered = [each for each in objects if "xmin" in each]
    if cornered and len(cornered) < len(objects):
        raise MalformedError("some objects have a box of four bare numbers, and others do not")
    if not cornered:
        return
    if max(max(each["xmax"], each["ymax"]) for each in cornered) <= 1.5:
        imported.declares = {SETTINGS: {"box_unit": "fractions"}}
        return
    imported.declares = in_pixels()
    for each in cornered:
        left, top, right, bottom = (each[name] for name in BOX_NAMES)
        each |= boxed([(left, top), (right, bottom)])


def _beside_objects(own: Row, fields: Fields) -> Row:
    """A picture's cells, under keys that its objects' cells do not take."""
    renamed, size = {}, {}
    for key, cell in own.items():
        name = plain(key.rpartition(NESTED)[2]).removeprefix("image").removeprefix("img")
        if name in ("width", "height") and name not in size:
            size[name] = cell
        elif key not in fields.lists_of_objects or cell:
            renamed[{"id": "image_id", "class": "picture's class"}.get(key, key)] = cell
    return renamed | stated_size(size.get("width"), size.get("height"))


def _pass_over_bookkeeping(imported: Imported) -> None:
    """A tool that writes objects also writes much that is not a label."""
    keys = dict.fromkeys(key for row in imported.rows for key in row)
    for key in keys.keys() - {"class", "bbox", imported.image_key, *BOX_NAMES}:
        name = plain(key.rpartition(NESTED)[2])
        imported.passed_over[key] = "the tool's own record" if name in _NOT_LABELS else IF_CONSTANT
        if name in CONFIDENCE_FIELDS and NESTED in key:
            imported.notes.append(
                f"These boxes have a {key.rpartition(NESTED)[2]!r}, so they may be model-labelled. "
                "All are used, however low it is."
            )


def _dotted(key: str) -> str:
    return key.replace(NESTED, ".")
