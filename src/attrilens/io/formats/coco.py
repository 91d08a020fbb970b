"""COCO JSON, with each annotation's ``attributes`` as CVAT and Datumaro write them."""

import json
from pathlib import Path
from typing import Any

from attrilens.io.formats.annotations import NO_CLASS, Annotations, whole_numbers
from attrilens.io.formats.export import Export, Row, boxed, column_for, in_pixels, turned

LAYOUT = "COCO JSON"
_RECORDS = ("rotation", "track_id", "keyframe", "is_crowd", "score")


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and {"images", "annotations"} <= document.keys()


def read_coco(document: Any, path: Path) -> Export:
    """A row for each annotation; without any, for each image. Crowds are left out."""
    images = {image["id"]: image["file_name"] for image in document["images"]}
    classes = {category["id"]: category["name"] for category in document.get("categories", ())}
    # Fashionpedia lists the attributes once, and each annotation has some of them.
    listed = {attribute["id"]: attribute["name"] for attribute in document.get("attributes", ())}
    rows, subset = [], path.stem.partition("_")[2]
    for own in (own for own in document["annotations"] if not own.get("iscrowd")):
        row = {"image": images[own["image_id"]], "image_id": own["image_id"], "id": own.get("id")}
        said = own.get("attributes") or {}
        said = said if isinstance(said, dict) else {"attributes": list(said)}
        row |= {"class": classes.get(own.get("category_id"))} | _box(own, said.get("rotation") or 0)
        row |= {column_for(name): value for name, value in said.items() if name not in _RECORDS}
        if listed and "attribute_ids" in own:
            row["attributes"] = [listed[number] for number in own["attribute_ids"]]
        rows.append(row)
    crowds = len(document["annotations"]) - len(rows)
    notes = [f"{crowds:,} crowds in {path.name} were passed over."] * bool(crowds)
    above = path.parent.parent
    folders = [path.parent, path.parent / "images", above / "images" / subset, above / subset]
    folders += [above / "images", path.parent / "data", above]
    rows = rows or [{"image": name, "image_id": number} for number, name in images.items()]
    return Export(LAYOUT, rows, in_pixels(), folders, notes)


def write_coco(found: Annotations) -> bytes:
    """A whole picture gets a box of its own size. Attributes are as CVAT and Datumaro have them."""
    labels = {name: number for number, name in enumerate(found.labels, 1)}
    numbers = iter(whole_numbers([own.id for image in found.images for own in image.regions]))
    images, annotations = [], []
    for image, number in zip(
        found.images, whole_numbers([i.id for i in found.images]), strict=True
    ):
        size = {"width": image.width, "height": image.height}
        images.append({"id": number, "file_name": image.name} | size)
        for region in image.regions:
            left, top, right, bottom = region.box or (0, 0, image.width, image.height)
            own = {
                "id": next(numbers),
                "image_id": number,
                "category_id": labels[region.label or NO_CLASS],
                "bbox": [left, top, right - left, bottom - top],
                "area": (right - left) * (bottom - top),
                "segmentation": [],
                "iscrowd": 0,
                "attributes": region.marked(),
            }
            annotations.append(own | ({"score": region.confidence} if region.label else {}))
    document = {
        "info": {"description": "Model-labelled by attrilens"},
        "licenses": [],
        "categories": [{"id": n, "name": name, "supercategory": ""} for name, n in labels.items()],
        "images": images,
        "annotations": annotations,
    }
    return json.dumps(document).encode()


def _box(annotation: Any, degrees: float) -> Row:
    if any(box := annotation.get("bbox") or ()):
        x, y, width, height = map(float, box[:4])
        return boxed(turned((x, y, x + width, y + height), degrees))
    polygons = annotation.get("segmentation")
    edges = [edge for polygon in polygons for edge in polygon] if isinstance(polygons, list) else []
    return boxed(zip(edges[::2], edges[1::2], strict=True)) if edges else {}
