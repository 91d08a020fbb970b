"""Label Studio's JSON, and the regions in its CSV and JSON-MIN. Their boxes are in per cent."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from attrilens.dataset.kinds import TAGS
from attrilens.io.formats.annotations import NO_CLASS, AnnotatedImage, Annotations, Region
from attrilens.io.formats.export import (
    Export,
    Row,
    boxed,
    column_for,
    in_pixels,
    turned,
    xml_bytes,
)
from attrilens.io.paths import is_image_name
from attrilens.io.tables.declared import SETTINGS

LAYOUT = "Label Studio JSON"


def is_label_studio(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else document
    return isinstance(first, dict) and isinstance(first.get("data"), dict)


def is_region(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and "original_width" in value
        and bool({"x", "points"} & value.keys())
    )


def region_row(value: Any) -> tuple[Row, list[str]]:
    """A region's box in pixels, and its labels. `value` holds the picture's size too."""
    across, down = value["original_width"] / 100, value["original_height"] / 100
    labels: list[str] = next((own for key, own in value.items() if key.endswith("labels")), [])
    if "points" in value:
        return boxed((x * across, y * down) for x, y in value["points"]), labels
    x, y = value["x"] * across, value["y"] * down
    if "radiusX" in value:
        width, height = value["radiusX"] * across, value["radiusY"] * down
        box = x - width, y - height, x + width, y + height
    else:
        box = x, y, x + value["width"] * across, y + value.get("height", value["width"]) * down
    return boxed(turned(box, value.get("rotation") or 0, (x, y))), labels


def read_label_studio(document: Any, path: Path) -> Export:
    """A row for each region, with the picture's own choices; without regions, one for the picture.

    Of several annotations, the ground truth counts, or else the latest. Predictions never do.
    """
    export, controls = Export(LAYOUT, folders=[path.parent, path.parent / "images"]), set[str]()
    for task in document if isinstance(document, list) else [document]:
        data = task["data"]
        image = next((v for v in data.values() if is_image_name(str(v))), None) or data["image"]
        done = [own for own in task.get("annotations") or () if not own.get("was_cancelled")]
        done.sort(key=lambda own: (bool(own.get("ground_truth")), own.get("updated_at") or ""))
        whole: Row = {"image": image, "image_id": task.get("id")}
        regions: defaultdict[str, Row] = defaultdict(dict)
        results = [result for result in (done[-1]["result"] if done else ()) if "value" in result]
        for number, result in enumerate(results):
            if is_region(value := result | result["value"]):
                box, labels = region_row(value)
                regions[result.get("id", number)] |= box
                if labels:
                    controls.add(result["from_name"])
                    regions[result.get("id", number)]["class"] = labels[0]
        for result in results:
            value, row = result["value"], regions.get(result.get("id"), whole)
            paths = value.get("taxonomy") and [path[-1] for path in value["taxonomy"]]
            if (said := value.get("choices") or paths or value.get("rating")) is not None:
                name = result["from_name"]
                row[column_for(name) if row is not whole else name] = said
        export.rows += [whole | {"id": key} | row for key, row in regions.items()] or [whole]
    export.declares = in_pixels()
    if len(controls) == 1 and not any(name in row for name in controls for row in export.rows):
        # The class keeps its control's name, which pre-annotations will need.
        export.declares[SETTINGS]["class"] = (control := controls.pop())
        export.rows = [
            {control if k == "class" else k: v for k, v in row.items()} for row in export.rows
        ]
    return export


def write_label_studio(found: Annotations) -> bytes:
    """Tasks whose ``predictions`` fit the interface that `write_interface` gives."""
    tasks, boxes = [], _has_boxes(found)
    for image in found.images:
        results = [
            result
            for place, region in enumerate(image.regions)
            for result in _results(found.class_name, image, region, place, boxes)
        ]
        prediction: dict[str, Any] = {"model_version": "attrilens", "result": results}
        if scores := [own.confidence for own in image.regions if own.confidence is not None]:
            prediction["score"] = min(scores)
        task = {"data": {"image": image.name}, "predictions": [prediction]}
        tasks.append(({"id": int(image.id)} if str(image.id).isdecimal() else {}) | task)
    return json.dumps(tasks).encode()


def write_interface(found: Annotations) -> bytes:
    """The labelling interface of a project for those tasks."""
    root, boxes = Element("View"), _has_boxes(found)
    SubElement(root, "Image", name="image", value="$image")

    def control(parent: Element, tag: str, name: str, values: Any, **more: str) -> None:
        element = SubElement(parent, tag, more, name=name, toName="image")
        for value in values:
            SubElement(element, "Choice" if tag == "Choices" else "Label", value=value)

    if boxes:
        control(root, "RectangleLabels", found.class_name, found.labels)
    elif found.classes:
        control(root, "Choices", found.class_name, found.classes)
    for own in found.attributes:
        view = SubElement(root, "View", {"visibleWhen": "region-selected"} if boxes else {})
        SubElement(view, "Header", value=own.name)
        more = {"choice": "multiple" if own.kind == TAGS else "single", "showInline": "true"}
        more["perRegion"] = str(boxes).lower()
        control(view, "Choices", own.name, own.values or ("yes", "no"), **more)
    return xml_bytes(root)


def _has_boxes(found: Annotations) -> bool:
    return any(region.box for image in found.images for region in image.regions)


def _results(
    class_name: str, image: AnnotatedImage, region: Region, place: int, boxes: bool
) -> list[dict[str, Any]]:
    shared: dict[str, Any] = {"to_name": "image"}
    where, said = {}, []
    if boxes:
        left, top, right, bottom = region.box or (0, 0, image.width, image.height)
        across, down = 100 / image.width, 100 / image.height
        where = {"x": left * across, "y": top * down, "rotation": 0}
        where |= {"width": (right - left) * across, "height": (bottom - top) * down}
        shared |= {"original_width": image.width, "original_height": image.height}
        shared["id"] = f"region{place}" if region.id is None else str(region.id)
        said.append((class_name, "rectanglelabels", [region.label or NO_CLASS]))
    elif region.label:
        said.append((class_name, "choices", [region.label]))
    for name, value in region.values.items():
        chosen = {True: "yes", False: "no"}[value] if isinstance(value, bool) else value
        if chosen:
            said.append((name, "choices", chosen if isinstance(chosen, list) else [chosen]))
    return [
        shared | {"from_name": name, "type": kind, "value": where | {kind: values}}
        for name, kind, values in said
    ]
