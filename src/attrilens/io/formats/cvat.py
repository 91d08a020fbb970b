"""CVAT's XML for images, whose labels declare their attributes."""

from collections import defaultdict
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from attrilens.dataset.kinds import CHOICE, GRADES, NUMBER, TAGS, YES_NO
from attrilens.dataset.texts import NO, YES, key_of
from attrilens.errors import InputError
from attrilens.io.formats.annotations import NO_CLASS, Annotations, text_for, xml_bytes
from attrilens.io.formats.imported import (
    Imported,
    Row,
    boxed,
    column_for,
    declared_values,
    in_pixels,
    turned,
)
from attrilens.io.formats.parsing import MalformedError, number, required
from attrilens.io.tables import own_columns
from attrilens.io.tables.guess import MAX_GRADES

LAYOUT = "CVAT XML"
UNDEFINED = "__undefined__"


def read_cvat(root: Element, path: Path) -> Imported:
    """A row for each shape, and one for each picture's tags."""
    if root.find("track") is not None:
        raise InputError(f"{path.name} holds tracks in a video. Export it as 'CVAT for images'.")
    rows, images = [], root.findall("image")
    several = any(len(image.findall("tag")) > 1 for image in images)
    for image in images:
        name, subset = required(image, "name"), image.get("subset")
        nested = subset and (path.parent / "images" / subset).is_dir()
        picture = {"image": f"{subset}/{name}" if nested else name, "image_id": image.get("id")}
        picture |= {"split": subset} if subset else {}
        regions = [
            {"class": shape.get("label")} | _box(shape) | _attributes(shape)
            for shape in image
            if shape.tag != "tag" and shape.get("outside") != "1"
        ]
        if tags := image.findall("tag"):
            labels = [tag.get("label") for tag in tags]
            cells = {name: value for tag in tags for name, value in _attributes(tag).items()}
            regions.append(({"tags": labels} if several else {"class": labels[0]}) | cells)
        rows += [picture | region for region in regions] or [picture]
    folders = [path.parent / "images", path.parent, path.parent / "images" / path.stem]
    return Imported(LAYOUT, rows, in_pixels(**_declared(root, rows)), folders)


def write_cvat(answers: Annotations) -> bytes:
    """Boxes, and a tag for each whole picture, all with the source ``auto``."""
    root = _with_texts(Element("annotations"), version="1.1")
    labels = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    kinds = {YES_NO: "checkbox", CHOICE: "select", GRADES: "select", TAGS: "text", NUMBER: "text"}
    inputs = [(a.name, kinds[a.kind], a.values) for a in answers.attributes]
    inputs += [(own_columns.MARKS, "text", ()), (own_columns.CHECKED, "checkbox", ())]
    for label in answers.labels:
        listed = SubElement(_with_texts(SubElement(labels, "label"), name=label), "attributes")
        for name, kind, values in inputs:
            options = {"checkbox": ["false"], "select": [UNDEFINED, *values], "text": [""]}[kind]
            _with_texts(
                SubElement(listed, "attribute"),
                name=name,
                mutable="False",
                input_type=kind,
                default_value=options[0],
                values="\n".join(options),
            )
    for image_id, image in answers.numbered_images:
        size = {"width": str(image.width), "height": str(image.height)}
        element = SubElement(root, "image", {"id": str(image_id), "name": image.name} | size)
        for region in image.regions:
            facts = {"label": region.label or NO_CLASS, "source": "auto"}
            if region.box:
                facts |= zip(("xtl", "ytl", "xbr", "ybr"), map(str, region.box), strict=True)
                facts |= {"occluded": "0", "z_order": "0"}
            shape = SubElement(element, "box" if region.box else "tag", facts)
            for name, cell in region.marked().items():
                SubElement(shape, "attribute", name=name).text = text_for(cell)
    return b'<?xml version="1.0" encoding="utf-8"?>\n' + xml_bytes(root)


def _with_texts(element: Element, **texts: str) -> Element:
    for tag, text in texts.items():
        SubElement(element, tag).text = text
    return element


def _attributes(shape: Element) -> Row:
    pairs = ((required(child, "name"), child.text) for child in shape.findall("attribute"))
    return {column_for(name): None if text == UNDEFINED else text for name, text in pairs}


def _box(shape: Element) -> Row:
    def numbers(*names: str) -> list[float]:
        return [number(required(shape, name)) for name in names]

    if "points" in shape.attrib:
        return boxed(map(_point, shape.attrib["points"].split(";")))
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return boxed([(left, top), (left + width, top + height)])
    if shape.tag == "skeleton":
        return boxed(_point(required(part, "points")) for part in shape.findall("points"))
    if shape.tag == "cuboid":
        return boxed(numbers(name, f"y{name[1:]}") for name in shape.attrib if name[0] == "x")
    if shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        box = [x - across, y - down, x + across, y + down]
    else:
        box = numbers("xtl", "ytl", "xbr", "ybr")
    return boxed(turned(box, number(shape.get("rotation", "0"))))


def _point(text: str) -> tuple[float, float]:
    if text.count(",") != 1:
        raise MalformedError(f"the point {text!r} is not two numbers")
    x, y = text.split(",")
    return number(x), number(y)


def _declared(root: Element, rows: list[Row]) -> dict[str, Any]:
    """Checkboxes, lists and numbers, each for the labels that have it. Text is guessed."""
    kinds = defaultdict(set)
    values: dict[str, list[str]] = defaultdict(list)
    for attribute in root.iterfind("meta//label/attributes/attribute"):
        name = column_for(attribute.findtext("name", ""))
        kinds[name].add(attribute.findtext("input_type"))
        values[name] += attribute.findtext("values", "").strip().splitlines()
    labels = {label.findtext("name", ""): label for label in root.iterfind("meta//label")}
    owners = defaultdict(list)
    for class_name, label in labels.items():
        for attribute in label.iterfind("attributes/attribute"):
            owners[column_for(attribute.findtext("name", ""))].append(class_name)
    in_use = defaultdict(list)
    for row in rows:
        for name in kinds.keys() & row.keys():
            if row[name]:
                in_use[name].append(row[name])
    entries: dict[str, Any] = {}
    for name, input_types in kinds.items():
        used = in_use[name]
        if input_types == {"checkbox"}:
            entries[name] = "yes/no"
        elif input_types <= {"radio", "select"} and used:
            # Some writers put the values on one line, so those in use count too.
            listed = values[name] if len(values[name]) > 1 else []
            entry = declared_values(
                value for value in (*listed, *used) if value.strip() != UNDEFINED
            )
            entries[name] = "yes/no" if set(map(key_of, entry["values"])) <= YES | NO else entry
        elif input_types == {"number"} and len(set(used)) > MAX_GRADES:
            entries[name] = "number"
    classes = {row["class"] for row in rows if row.get("class")}
    for name, entry in entries.items():
        if classes.intersection(owners[name]) and classes.difference(owners[name]):
            spelled_out = {"yes/no": {}, "number": {"number": True}}
            entry = spelled_out[entry] if isinstance(entry, str) else entry
            entries[name] = entry | {"only_for": owners[name]}
    return entries
