"""Pascal VOC: an XML file for each picture."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from attrilens.io.formats import cvat_attributes
from attrilens.io.formats.cvat_attributes import MODELS_TURN, cells_of, take_rotation, true_rotation
from attrilens.io.formats.fields import other_parts
from attrilens.io.formats.imported import (
    IF_CONSTANT,
    Imported,
    Row,
    column_for,
    in_pixels,
    stated_size,
)
from attrilens.io.formats.parsing import expecting, number, parse_xml, required
from attrilens.io.formats.shapes import boxed, polygon_box, turned
from attrilens.io.formats.sidecars import pictures_for
from attrilens.io.formats.splits import is_plain
from attrilens.io.paths import with_slashes
from attrilens.io.tables.boxes import BOX_NAMES

LAYOUT = "Pascal VOC"
_FLAGS = ("truncated", "occluded", "difficult", "pose")
"""Tools write these whether or not anyone set them."""
_OBJECT_PARTS = {"name", "bndbox", "robndbox", "polygon", "actions", "attributes", *_FLAGS}


def read_voc(files: Sequence[Path], root: Path) -> Imported:
    """A row for each object. ``ImageSets/Main`` under `root` gives the splits."""
    imported = Imported(
        LAYOUT, declares=in_pixels(), passed_over=dict.fromkeys(_FLAGS, IF_CONSTANT)
    )
    stated, objects = [], []
    for file in files:
        with expecting(file.name, LAYOUT):
            annotation = parse_xml(file)
            stated.append(annotation.findtext("filename"))
            objects.append(_objects(annotation, imported))
    splits, base = _splits(root), os.path.commonpath([file.parent for file in files])
    pictures = pictures_for(files, stated, root, imported)
    for file, picture, regions in zip(files, pictures, objects, strict=True):
        name = file.relative_to(base).with_suffix("").as_posix()
        if split := splits.get(name) or splits.get(f"{file.parent.name}/{name}"):
            picture["split"] = split
        if regions:
            imported.add_picture(picture, regions)
        else:
            imported.leave_out("label files without objects", file.name)
            imported.empty.append(picture)
    cvat_attributes.finish(imported)
    return imported


def _splits(root: Path) -> dict[str, str]:
    """Each listed picture's split. ``trainval`` repeats two other lists, which come after it."""
    lists = [path for path in sorted(root.glob("ImageSets/Main/*.txt")) if is_plain(path.stem)]
    splits: dict[str, str] = {}
    for path in sorted(lists, key=lambda path: path.stem.lower() != "trainval"):
        lines = path.read_text("utf-8-sig", errors="replace").splitlines()
        splits |= dict.fromkeys(map(with_slashes, lines), path.stem)
    return splits


def _objects(annotation: Element, imported: Imported) -> list[Row]:
    elements = annotation.findall("object")
    imported.leave_unread(other_parts([annotation], ("filename", "size", "object")))
    imported.leave_unread(other_parts(elements, _OBJECT_PARTS))
    size = stated_size(annotation.findtext("size/width"), annotation.findtext("size/height"))
    return [_object(element) | size for element in elements]


def _object(element: Element) -> Row:
    listed = element.iterfind("attributes/attribute")
    attributes = {required(each, "name"): each.findtext("value") for each in listed}
    degrees = take_rotation(attributes)
    row = {"class": element.findtext("name")} | _box(element, true_rotation(degrees))
    row |= {name: element.findtext(name) for name in _FLAGS if element.find(name) is not None}
    if row.get("pose") == "Unspecified":
        row["pose"] = None
    row |= {column_for(action.tag): action.text for action in element.iterfind("actions/*")}
    return row | cells_of(attributes, by_model=degrees == MODELS_TURN)


def _box(element: Element, degrees: float) -> Row:
    if (box := element.find("bndbox")) is not None:
        return boxed(turned([number(required(box, name)) for name in BOX_NAMES], degrees))
    if (box := element.find("robndbox")) is not None:  # As roLabelImg writes it, in radians.
        x, y, w, h, angle = (number(required(box, n)) for n in ("cx", "cy", "w", "h", "angle"))
        return boxed(turned((x - w / 2, y - h / 2, x + w / 2, y + h / 2), math.degrees(angle)))
    if (polygon := element.find("polygon")) is not None:
        xs, ys = ([number(e.text or "") for e in polygon.iter() if e.tag[0] == n] for n in "xy")
        return polygon_box(xs, ys)
    return {}
