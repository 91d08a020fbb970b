"""A model's answers for Label Studio: tasks with predictions, and an interface that fits them."""

import json
from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from attrilens.dataset.kinds import TAGS
from attrilens.io.formats.annotations import AnnotatedImage, Annotations, Region, xml_bytes
from attrilens.io.formats.imported import AS_ATTRIBUTE
from attrilens.io.formats.label_studio import MADE_BY, NO_TAGS

IMAGE = "image"


def write_label_studio(answers: Annotations) -> bytes:
    """Tasks whose ``predictions`` fit the interface that `write_interface` gives."""
    tasks, boxes, no_class = [], _has_boxes(answers), answers.no_class
    for image in answers.images:
        results = []
        for place, region in enumerate(image.regions):
            shared, where = _placed(image, region, place) if boxes else ({}, {})
            given = _answers(region)
            if boxes:
                given.insert(0, (answers.class_name, "rectanglelabels", [region.label or no_class]))
            elif region.label:
                given.insert(0, (answers.class_name, "choices", [region.label]))
            for name, kind, value in given:
                result = {"from_name": _control(name), "to_name": IMAGE, "type": kind}
                results.append(shared | result | {"value": where | {kind: value}})
        prediction: dict[str, Any] = {"model_version": "attrilens", "result": results}
        if scores := [r.confidence for r in image.regions if r.confidence is not None]:
            prediction["score"] = min(scores)
        task = {"data": {IMAGE: image.url} | MADE_BY, "predictions": [prediction]}
        tasks.append(({"id": int(image.id)} if str(image.id).isdecimal() else {}) | task)
    return json.dumps(tasks).encode()


def write_interface(answers: Annotations) -> bytes:
    """The labelling interface of a project for those tasks."""
    root, boxes = Element("View"), _has_boxes(answers)
    SubElement(root, "Image", name=IMAGE, value=f"${IMAGE}")
    if boxes:
        _add_control(
            root, "RectangleLabels", answers.class_name, [*answers.classes, answers.no_class]
        )
    elif answers.classes:
        _add_control(root, "Choices", answers.class_name, answers.classes)
    for attribute in answers.attributes:
        view = SubElement(root, "View", {"visibleWhen": "region-selected"} if boxes else {})
        SubElement(view, "Header", value=_as_text(attribute.name))
        more = {"perRegion": str(boxes).lower()}
        if attribute.kind.numeric:
            _add_control(view, "Number", attribute.name, (), step="any", **more)
            continue
        values = attribute.values or ("yes", "no")
        more |= {"choice": "single", "showInline": "true"}
        if attribute.kind == TAGS:
            values, more["choice"] = (*values, NO_TAGS), "multiple"
        _add_control(view, "Choices", attribute.name, values, **more)
    return xml_bytes(root)


def _has_boxes(answers: Annotations) -> bool:
    return answers.found or any(region.box for region in answers.regions)


def _control(name: str) -> str:
    return name + AS_ATTRIBUTE if name == IMAGE else name


def _as_text(text: str) -> str:
    """A dollar sign would start the name of a variable, so one that looks alike is shown."""
    return text.replace("$", "\N{FULLWIDTH DOLLAR SIGN}")


def _add_control(parent: Element, tag: str, name: str, values: Iterable[str], **more: str) -> None:
    element = SubElement(parent, tag, more, name=_control(name), toName=IMAGE)
    for value in values:
        option = SubElement(
            element, "Choice" if tag == "Choices" else "Label", value=_as_text(value)
        )
        if "$" in value:
            option.set("alias", value)


def _placed(
    image: AnnotatedImage, region: Region, place: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """What a region's results share, and what their values do."""
    left, top, right, bottom = region.box or (0, 0, image.width, image.height)
    across, down = 100 / image.width, 100 / image.height
    where = {"x": left * across, "y": top * down, "rotation": 0}
    where |= {"width": (right - left) * across, "height": (bottom - top) * down}
    size = {"original_width": image.width, "original_height": image.height}
    return size | {"id": f"region{place}" if region.id is None else str(region.id)}, where


def _answers(region: Region) -> list[tuple[str, str, Any]]:
    """Each answer's control, the type of its result, and its value."""
    answers: list[tuple[str, str, Any]] = []
    for name, value in region.values.items():
        if isinstance(value, bool):
            answers.append((name, "choices", ["yes" if value else "no"]))
        elif isinstance(value, list):
            answers.append((name, "choices", value or [NO_TAGS]))
        elif isinstance(value, str):
            answers.append((name, "choices", [value]))
        else:
            answers.append((name, "number", value))
    return answers
