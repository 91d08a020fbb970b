"""A model's answers for CVAT: its XML, COCO as it takes that, and the labels for a task."""

import json
from collections.abc import Callable
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from attrilens.dataset.kinds import TAGS
from attrilens.dataset.schema import Attribute
from attrilens.dataset.texts import NO_TAGS, SEPARATORS, numeral
from attrilens.io.formats.annotations import Annotations, Region, whole_numbers, xml_bytes
from attrilens.io.formats.cvat_attributes import (
    MODELS_TURN,
    UNDEFINED,
    column_of,
    mark_for,
    name_in_cvat,
)
from attrilens.io.tables import marks
from attrilens.io.tables.own_columns import CHECKED, MARKS

NO_FRAME = 1_000_000_000
"""CVAT takes a picture's id for a frame's number if no name matches. With ids from here up, it
refuses the file, and does not put answers on other pictures.
"""

type Cells = dict[str, bool | float | str]


def write_cvat_labels(answers: Annotations) -> bytes:
    """What a task must declare, for the Raw tab of its labels."""
    return json.dumps(_labels(answers), indent=2, ensure_ascii=False).encode() + b"\n"


def write_cvat(answers: Annotations) -> bytes:
    """Boxes, and a tag for each whole picture, all with the source ``auto``."""
    root = _with_texts(Element("annotations"), version="1.1")
    labels = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    for label in _labels(answers):
        element = _with_texts(SubElement(labels, "label"), name=label["name"])
        listed = SubElement(element, "attributes")
        for declared in label["attributes"]:
            texts = declared | {"mutable": "False", "values": "\n".join(declared["values"])}
            _with_texts(SubElement(listed, "attribute"), **texts)
    cells_of, no_class = _marker(answers), answers.no_class
    ids = whole_numbers([image.id for image in answers.images], NO_FRAME)
    for image_id, image in zip(ids, answers.images, strict=True):
        size = {"width": str(image.width), "height": str(image.height)}
        element = SubElement(root, "image", {"id": str(image_id), "name": image.name} | size)
        for region in image.regions:
            facts = {"label": region.label or no_class, "source": "auto"}
            if region.box:
                facts |= zip(("xtl", "ytl", "xbr", "ybr"), map(str, region.box), strict=True)
                # Its other exports put this flag in place of an attribute with that name.
                occluded = str(int(region.values.get("occluded") is True))
                facts |= {"occluded": occluded, "z_order": "0"}
            shape = SubElement(element, "box" if region.box else "tag", facts)
            for name, cell in cells_of(region).items():
                SubElement(shape, "attribute", name=name).text = _text(cell)
    return b'<?xml version="1.0" encoding="utf-8"?>\n' + xml_bytes(root)


def write_coco(answers: Annotations) -> bytes:
    """A whole picture gets a box of its own size. Attributes are as CVAT and Datumaro have them."""
    labels = {name: number for number, name in enumerate(answers.labels, 1)}
    cells_of, no_class = _marker(answers), answers.no_class
    region_ids = iter(whole_numbers([region.id for region in answers.regions]))
    image_ids = whole_numbers([image.id for image in answers.images])
    images, annotations = [], []
    for number, image in zip(image_ids, answers.images, strict=True):
        size = {"width": image.width, "height": image.height}
        images.append({"id": number, "file_name": image.name} | size)
        for region in image.regions:
            left, top, right, bottom = region.box or (0, 0, image.width, image.height)
            annotation = {
                "id": next(region_ids),
                "image_id": number,
                "category_id": labels[region.label or no_class],
                "bbox": [left, top, right - left, bottom - top],
                "area": (right - left) * (bottom - top),
                "segmentation": [],
                "iscrowd": 0,
                "attributes": cells_of(region) | {"rotation": MODELS_TURN},
            }
            annotations.append(annotation | ({"score": region.confidence} if region.label else {}))
    document = {
        "info": {"description": "Model-labelled by attrilens"},
        "licenses": [],
        "categories": [{"id": n, "name": name, "supercategory": ""} for name, n in labels.items()],
        "images": images,
        "annotations": annotations,
    }
    return json.dumps(document).encode()


def _labels(answers: Annotations) -> list[dict[str, Any]]:
    """Every label that answers could have, whichever these have."""
    own = [_declared(MARKS, "text", [""]), _declared(CHECKED, "checkbox", ["false"])]
    applies = [attribute.applies_to(answers.classes) for attribute in answers.attributes]
    labels = []
    for place, name in enumerate([*answers.classes, answers.no_class]):
        pairs = zip(answers.attributes, applies, strict=True)
        inputs = [_input(attribute) for attribute, classes in pairs if classes[place]]
        labels.append({"name": name, "type": "any", "attributes": inputs + own})
    return labels


def _input(attribute: Attribute) -> dict[str, Any]:
    """A checkbox cannot stay open, so a yes/no is a list too."""
    name = name_in_cvat(attribute.name)
    if attribute.kind == TAGS or attribute.kind.numeric:
        return _declared(name, "text", [""])
    return _declared(name, "select", [UNDEFINED, *(attribute.values or ("true", "false"))])


def _declared(name: str, input_type: str, values: list[str]) -> dict[str, Any]:
    return {
        "name": name,
        "mutable": False,
        "input_type": input_type,
        "default_value": values[0],
        "values": values,
    }


def _marker(answers: Annotations) -> Callable[[Region], Cells]:
    """What gives a region's values as cells, with the two that say that they are a model's."""
    as_json = {a.name for a in answers.attributes if any(map(SEPARATORS.search, a.values))}
    no_class = answers.no_class

    def cells_of(region: Region) -> Cells:
        cells: Cells = {}
        marked = [marks.FOUND] if answers.found else []
        marked.append(mark_for("class", region.label or no_class))
        for attribute, value in region.values.items():
            name = name_in_cvat(attribute)
            marked.append(mark_for("id" if attribute == "id" else column_of(name), value))
            if not isinstance(value, list):
                cells[name] = value
            elif attribute in as_json:
                cells[name] = json.dumps(value, ensure_ascii=False)
            else:
                cells[name] = ", ".join(value) or NO_TAGS
        return cells | {MARKS: marks.SEPARATOR.join(marked), CHECKED: False}

    return cells_of


def _text(cell: bool | float | str) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    return cell if isinstance(cell, str) else numeral(cell)


def _with_texts(element: Element, **texts: str) -> Element:
    for tag, text in texts.items():
        SubElement(element, tag).text = text
    return element
