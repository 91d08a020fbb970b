"""COCO JSON, with each annotation's ``attributes`` as CVAT and Datumaro write them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from attrilens.io.formats.annotations import NO_CLASS, Annotations, whole_numbers
from attrilens.io.formats.imported import (
    Imported,
    Row,
    boxed,
    column_for,
    in_pixels,
    polygon_box,
    turned,
)
from attrilens.io.formats.parsing import Id, MalformedError

LAYOUT = "COCO JSON"
_BOOKKEEPING = ("rotation", "track_id", "keyframe", "is_crowd", "score")


class _Image(msgspec.Struct):
    id: Id
    file_name: str


class _Named(msgspec.Struct):
    id: Id
    name: Id | None


class _Annotation(msgspec.Struct):
    image_id: Id
    id: Id | None = None
    category_id: Id | None = None
    iscrowd: bool | float | None = False
    bbox: list[float | None] | None = None
    segmentation: Any = None
    attributes: dict[str, Any] | list[Any] | None = None
    attribute_ids: list[Id] | None = None


class _Document(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Named] = []
    attributes: list[_Named] = []


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and {"images", "annotations"} <= document.keys()


def read_coco(document: Any, path: Path) -> Imported:
    """A row for each annotation; without any, for each image. Crowds are left out."""
    coco = msgspec.convert(document, _Document, strict=False)
    images = {image.id: image.file_name for image in coco.images}
    classes: dict[Id | None, Id | None] = {c.id: c.name for c in coco.categories}
    # Fashionpedia lists the attributes once, and each annotation has some of them.
    listed = {attribute.id: attribute.name for attribute in coco.attributes}
    rows = []
    for annotation in coco.annotations:
        if annotation.iscrowd:
            continue
        attributes = annotation.attributes or {}
        if isinstance(attributes, list):
            attributes = {"attributes": attributes}
        row: Row = {
            "image": _look_up(images, annotation.image_id, "image"),
            "image_id": annotation.image_id,
            "id": annotation.id,
            "class": classes.get(annotation.category_id),
        }
        rotation = msgspec.convert(attributes.get("rotation") or 0, float, strict=False)
        row |= _box(annotation, rotation)
        row |= {column_for(k): cell for k, cell in attributes.items() if k not in _BOOKKEEPING}
        if listed and annotation.attribute_ids is not None:
            row["attributes"] = [
                _look_up(listed, key, "attribute") for key in annotation.attribute_ids
            ]
        rows.append(row)
    crowds = len(coco.annotations) - len(rows)
    notes = [f"{crowds:,} crowds in {path.name} were passed over."] if crowds else []
    subset = path.stem.partition("_")[2]
    above = path.parent.parent
    folders = [path.parent, path.parent / "images", above / "images" / subset, above / subset]
    folders += [above / "images", path.parent / "data", above]
    rows = rows or [{"image": name, "image_id": number} for number, name in images.items()]
    return Imported(LAYOUT, rows, in_pixels(), folders, notes)


def write_coco(answers: Annotations) -> bytes:
    """A whole picture gets a box of its own size. Attributes are as CVAT and Datumaro have them."""
    labels = {name: number for number, name in enumerate(answers.labels, 1)}
    region_ids = iter(whole_numbers([region.id for region in answers.regions]))
    images, annotations = [], []
    for number, image in answers.numbered_images:
        size = {"width": image.width, "height": image.height}
        images.append({"id": number, "file_name": image.name} | size)
        for region in image.regions:
            left, top, right, bottom = region.box or (0, 0, image.width, image.height)
            annotation = {
                "id": next(region_ids),
                "image_id": number,
                "category_id": labels[region.label or NO_CLASS],
                "bbox": [left, top, right - left, bottom - top],
                "area": (right - left) * (bottom - top),
                "segmentation": [],
                "iscrowd": 0,
                "attributes": region.marked(),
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


def _look_up(names: Mapping[Id, Any], key: Id, kind: str) -> Any:
    if key not in names:
        raise MalformedError(f"an annotation names the {kind} {key!r}, which is not listed")
    return names[key]


def _box(annotation: _Annotation, degrees: float) -> Row:
    if annotation.bbox and any(annotation.bbox):
        if len(annotation.bbox) < 4 or None in annotation.bbox:
            raise MalformedError(f"the bbox {annotation.bbox} is not four numbers")
        x, y, width, height = (edge or 0 for edge in annotation.bbox[:4])
        return boxed(turned((x, y, x + width, y + height), degrees))
    if not isinstance(annotation.segmentation, list):
        return {}
    polygons = msgspec.convert(annotation.segmentation, list[list[float]], strict=False)
    edges = [edge for polygon in polygons for edge in polygon]
    return polygon_box(edges[::2], edges[1::2]) if edges else {}
