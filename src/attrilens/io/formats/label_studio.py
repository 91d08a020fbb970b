"""Label Studio's JSON, and the regions in its CSV and JSON-MIN. Their boxes are in per cent."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any
from xml.etree.ElementTree import Element, SubElement

import msgspec

from attrilens.dataset.kinds import TAGS
from attrilens.io.formats.annotations import (
    NO_CLASS,
    AnnotatedImage,
    Annotations,
    Region,
    xml_bytes,
)
from attrilens.io.formats.imported import (
    Imported,
    Row,
    boxed,
    column_for,
    in_pixels,
    region_rows,
    turned,
)
from attrilens.io.formats.parsing import Id, MalformedError
from attrilens.io.paths import is_image_name
from attrilens.io.tables.declared import SETTINGS

LAYOUT = "Label Studio JSON"


class _Annotation(msgspec.Struct):
    result: list[Row] = []
    was_cancelled: bool | None = False
    ground_truth: bool | None = False
    updated_at: str | None = None


class _Task(msgspec.Struct):
    data: Row
    id: Id | None = None
    annotations: list[_Annotation] | None = None


class _Result(msgspec.Struct):
    value: Row
    from_name: str
    id: Id | None = None
    original_width: Any = None
    original_height: Any = None

    @property
    def size(self) -> Row:
        size = {"original_width": self.original_width, "original_height": self.original_height}
        return {} if self.original_width is None else size


class _Shape(msgspec.Struct):
    original_width: float
    original_height: float
    points: list[tuple[float, float]] | None = None
    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    radiusX: float | None = None
    radiusY: float | None = None
    rotation: float | None = None


def is_label_studio(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else document
    return isinstance(first, dict) and isinstance(first.get("data"), dict)


def is_region(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and "original_width" in value
        and bool({"x", "points"} & value.keys())
    )


def region_row(value: Row) -> tuple[Row, list[Any]]:
    """A region's box in pixels, and its labels. `value` holds the picture's size too."""
    shape = msgspec.convert(value, _Shape, strict=False)
    across, down = shape.original_width / 100, shape.original_height / 100
    named = (labels for key, labels in value.items() if key.endswith("labels"))
    labels = msgspec.convert(next(named, None) or [], list[Any])
    if shape.points is not None:
        return boxed((x * across, y * down) for x, y in shape.points), labels
    if shape.x is None or shape.y is None:
        raise MalformedError("a region lacks its x or y")
    x, y = shape.x * across, shape.y * down
    if shape.radiusX is not None and shape.radiusY is not None:
        width, height = shape.radiusX * across, shape.radiusY * down
        box = x - width, y - height, x + width, y + height
    elif shape.width is not None:
        height = shape.width if shape.height is None else shape.height
        box = x, y, x + shape.width * across, y + height * down
    else:
        raise MalformedError("a region lacks its width")
    return boxed(turned(box, shape.rotation or 0, (x, y))), labels


def read_label_studio(document: Any, path: Path) -> Imported:
    """A row for each region, with the picture's own choices; without regions, one for the picture.

    Of several annotations, the ground truth counts, or else the latest. Predictions never do.
    """
    imported, controls = Imported(LAYOUT, folders=[path.parent, path.parent / "images"]), set[str]()
    tasks = msgspec.convert(document if isinstance(document, list) else [document], list[_Task])
    for task in tasks:
        whole: Row = {"image": _image_of(task), "image_id": task.id}
        regions: defaultdict[Id, Row] = defaultdict(dict)
        results = _final_results(task)
        for number, result in enumerate(results):
            if is_region(value := result.size | result.value):
                box, labels = region_row(value)
                region = regions[number if result.id is None else result.id]
                region |= box
                if labels:
                    controls.add(result.from_name)
                    region["class"] = labels[0]
        for result in results:
            if (answer := _answer_in(result.value)) is None:
                continue
            if result.id is not None and result.id in regions:
                regions[result.id][column_for(result.from_name)] = answer
            else:
                whole[result.from_name] = answer
        imported.rows += region_rows(whole, [{"id": key} | row for key, row in regions.items()])
    imported.declares = in_pixels()
    if len(controls) == 1 and not any(name in row for name in controls for row in imported.rows):
        # The class keeps its control's name, which pre-annotations will need.
        imported.declares[SETTINGS]["class"] = (control := controls.pop())
        imported.rows = [
            {control if k == "class" else k: v for k, v in row.items()} for row in imported.rows
        ]
    return imported


def _image_of(task: _Task) -> Any:
    names = (value for value in task.data.values() if is_image_name(str(value)))
    if (image := next(names, task.data.get("image"))) is None:
        raise MalformedError("a task names no image")
    return image


def _final_results(task: _Task) -> list[_Result]:
    done = [annotation for annotation in task.annotations or () if not annotation.was_cancelled]
    done.sort(key=lambda annotation: (bool(annotation.ground_truth), annotation.updated_at or ""))
    with_values = [result for result in done[-1].result if "value" in result] if done else []
    return msgspec.convert(with_values, list[_Result])


def _answer_in(value: Row) -> Any:
    """A result's choices, the leaves of its taxonomy, its rating or its number, if it has any."""
    path = Annotated[list[Any], msgspec.Meta(min_length=1)]
    leaves = [steps[-1] for steps in msgspec.convert(value.get("taxonomy") or [], list[path])]
    return value.get("choices") or leaves or value.get("rating") or value.get("number")


def write_label_studio(answers: Annotations) -> bytes:
    """Tasks whose ``predictions`` fit the interface that `write_interface` gives."""
    tasks, boxes = [], _has_boxes(answers)
    for image in answers.images:
        results = [
            result
            for place, region in enumerate(image.regions)
            for result in _results(answers.class_name, image, region, place, boxes)
        ]
        prediction: dict[str, Any] = {"model_version": "attrilens", "result": results}
        if scores := [r.confidence for r in image.regions if r.confidence is not None]:
            prediction["score"] = min(scores)
        task = {"data": {"image": image.name}, "predictions": [prediction]}
        tasks.append(({"id": int(image.id)} if str(image.id).isdecimal() else {}) | task)
    return json.dumps(tasks).encode()


def write_interface(answers: Annotations) -> bytes:
    """The labelling interface of a project for those tasks."""
    root, boxes = Element("View"), _has_boxes(answers)
    SubElement(root, "Image", name="image", value="$image")

    def control(parent: Element, tag: str, name: str, values: Any, **more: str) -> None:
        element = SubElement(parent, tag, more, name=name, toName="image")
        for value in values:
            SubElement(element, "Choice" if tag == "Choices" else "Label", value=value)

    if boxes:
        control(root, "RectangleLabels", answers.class_name, answers.labels)
    elif answers.classes:
        control(root, "Choices", answers.class_name, answers.classes)
    for attribute in answers.attributes:
        view = SubElement(root, "View", {"visibleWhen": "region-selected"} if boxes else {})
        SubElement(view, "Header", value=attribute.name)
        if attribute.kind.numeric:
            control(view, "Number", attribute.name, (), perRegion=str(boxes).lower())
            continue
        more = {"choice": "multiple" if attribute.kind == TAGS else "single", "showInline": "true"}
        more["perRegion"] = str(boxes).lower()
        control(view, "Choices", attribute.name, attribute.values or ("yes", "no"), **more)
    return xml_bytes(root)


def _has_boxes(answers: Annotations) -> bool:
    return any(region.box for region in answers.regions)


def _results(
    class_name: str, image: AnnotatedImage, region: Region, place: int, boxes: bool
) -> list[dict[str, Any]]:
    shared: dict[str, Any] = {"to_name": "image"}
    where, controls = {}, list[tuple[str, str, Any]]()
    if boxes:
        left, top, right, bottom = region.box or (0, 0, image.width, image.height)
        across, down = 100 / image.width, 100 / image.height
        where = {"x": left * across, "y": top * down, "rotation": 0}
        where |= {"width": (right - left) * across, "height": (bottom - top) * down}
        shared |= {"original_width": image.width, "original_height": image.height}
        shared["id"] = f"region{place}" if region.id is None else str(region.id)
        controls.append((class_name, "rectanglelabels", [region.label or NO_CLASS]))
    elif region.label:
        controls.append((class_name, "choices", [region.label]))
    for name, value in region.values.items():
        chosen = {True: "yes", False: "no"}[value] if isinstance(value, bool) else value
        if isinstance(chosen, float):
            controls.append((name, "number", chosen))
        elif chosen:
            controls.append((name, "choices", chosen if isinstance(chosen, list) else [chosen]))
    return [
        shared | {"from_name": name, "type": kind, "value": where | {kind: values}}
        for name, kind, values in controls
    ]
