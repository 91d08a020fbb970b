"""COCO JSON, with each annotation's ``attributes`` as CVAT and Datumaro write them."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from attrilens.dataset.texts import text_of
from attrilens.io.formats import cvat_attributes
from attrilens.io.formats.cvat_attributes import MODELS_TURN, cells_of, take_rotation, true_rotation
from attrilens.io.formats.imported import (
    IF_CONSTANT,
    NESTED,
    Imported,
    Row,
    frames_done,
    in_pixels,
    stated_size,
)
from attrilens.io.formats.parsing import Id, MalformedError
from attrilens.io.formats.records import Fields
from attrilens.io.formats.shapes import boxed, polygon_box, turned

LAYOUT = "COCO JSON"
_NOT_LABELS = {"area", "score", "keypoints", "num_keypoints", "ignore", "isbbox", "color"}
_NOT_LABELS |= {"width", "height", "license", "coco_url", "flickr_url", "date_captured"}
_DATUMARO_LICENCES = [{"name": "", "id": 0, "url": ""}]


class _Image(msgspec.Struct):
    id: Id
    file_name: str
    width: Any = None
    height: Any = None
    attributes: dict[str, Any] | None = None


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
    images: list[Row]
    annotations: list[Row]
    categories: list[_Named] = []
    attributes: list[_Named] = []


class _Lists(msgspec.Struct):
    """What COCO defines in the records of a `_Document`. Their other fields are cells."""

    images: list[_Image]
    annotations: list[_Annotation]


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and {"images", "annotations"} <= document.keys()


def read_coco(document: Any, path: Path) -> Imported:
    """A row for each annotation; without any, for each image. Crowds are left out."""
    imported = Imported(LAYOUT, declares=in_pixels(), folders=_folders(path))
    coco, fields = imported.convert(document, _Document), Fields(imported)
    lists = msgspec.convert(document, _Lists, strict=False)
    images, annotations = lists.images, lists.annotations
    _by_id(((image.id, image.file_name) for image in images), "image")
    pictures = {
        text_of(image.id): _picture(image, record, fields)
        for image, record in zip(images, coco.images, strict=True)
    }
    classes = _by_id(((each.id, each.name) for each in coco.categories), "category")
    # Fashionpedia lists the attributes once, and each annotation has some of them.
    listed = _by_id(((each.id, each.name) for each in coco.attributes), "attribute")
    # CVAT and Datumaro call every mask a crowd.
    by_datumaro = document.get("licenses") == _DATUMARO_LICENCES
    for annotation, record in zip(annotations, coco.annotations, strict=True):
        given = annotation.attributes or {}
        attributes = {"attributes": given} if isinstance(given, list) else dict(given)
        picture = _look_up(pictures, annotation.image_id, "image")
        if annotation.iscrowd and not (by_datumaro or "occluded" in attributes):
            imported.leave_out("crowds")
            continue
        degrees = take_rotation(attributes)
        box = _box(annotation, true_rotation(degrees))
        if not box and annotation.segmentation:
            imported.leave_out("masks without a bbox", f"annotation {annotation.id}")
            continue
        row = picture | {"id": annotation.id, "class": _class_of(annotation, classes, imported)}
        row |= box | cells_of(attributes, by_model=degrees == MODELS_TURN)
        row |= _other_cells(record, _Annotation, "annotations", fields, IF_CONSTANT)
        if listed and annotation.attribute_ids is not None:
            names = (_look_up(listed, key, "attribute") for key in annotation.attribute_ids)
            row["attributes"] = list(names)
        imported.rows.append(row)
    if not annotations:
        imported.rows = list(pictures.values())
        imported.unfinished = {image.file_name for image in images}
    elif bare := pictures.keys() - {text_of(annotation.image_id) for annotation in annotations}:
        imported.leave_out("pictures without annotations", pictures[min(bare)]["image"], len(bare))
        done = frames_done([key not in bare for key in pictures]) if by_datumaro else None
        looked_at = list(pictures)[:done]
        imported.empty = [{"image": pictures[key]["image"]} for key in looked_at if key in bare]
    cvat_attributes.finish(imported)
    return imported


def _folders(path: Path) -> list[Path]:
    subset, beside, above = path.stem.partition("_")[2], path.parent, path.parent.parent
    folders = [beside, beside / "images", above / "images" / subset, above / subset]
    return [*folders, above / "images", beside / "data", above]


def _picture(image: _Image, record: Row, fields: Fields) -> Row:
    cells = {"image": image.file_name, "image_id": image.id}
    cells |= stated_size(image.width, image.height)
    cells |= fields.cells(image.attributes or {}, f"images{NESTED}attributes{NESTED}")
    why = "about the picture's file; to learn it, name it in --attributes"
    return cells | _other_cells(record, _Image, "images", fields, why)


def _other_cells(record: Row, known: Any, within: str, fields: Fields, why: str) -> Row:
    """The fields that COCO does not define, such as a camera trap's ``sex`` and ``location``."""
    others = {key: value for key, value in record.items() if key not in known.__struct_fields__}
    for key in _NOT_LABELS.intersection(others):
        if key != "color" or str(others[key]).startswith("#"):
            fields.imported.unread[f"{within}.{key}"] = None
            del others[key]
    cells = fields.cells(others, within + NESTED)
    fields.imported.passed_over |= dict.fromkeys(cells, why)
    return cells


def _by_id(pairs: Iterable[tuple[Id, Any]], kind: str) -> dict[str, Any]:
    names: dict[str, Any] = {}
    for key, name in pairs:
        if (first := names.setdefault(text_of(key), name)) != name:
            raise MalformedError(
                f"the {kind} id {key} is given to both {first!r} and {name!r}. If two files were "
                "joined, give both of them instead"
            )
    return names


def _look_up(names: Mapping[str, Any], key: Id, kind: str) -> Any:
    if text_of(key) not in names:
        raise MalformedError(f"an annotation names the {kind} {key!r}, which is not listed")
    return names[text_of(key)]


def _class_of(annotation: _Annotation, classes: Mapping[str, Any], imported: Imported) -> Any:
    if (key := annotation.category_id) is None:
        return None
    if not classes:
        return f"class {key}"
    if text_of(key) not in classes:
        imported.leave_out(
            "category ids that are not listed", f"{key} in annotation {annotation.id}"
        )
    return classes.get(text_of(key))


def _box(annotation: _Annotation, degrees: float) -> Row:
    if annotation.bbox and any(edge != 0 for edge in annotation.bbox):
        edges = [edge for edge in annotation.bbox[:4] if edge is not None and math.isfinite(edge)]
        if len(edges) < 4:
            raise MalformedError(
                f"the bbox {annotation.bbox} of annotation {annotation.id} is not four numbers"
            )
        x, y, width, height = edges
        return boxed(turned((x, y, x + width, y + height), degrees))
    if not isinstance(annotation.segmentation, list):
        return {}
    polygons = msgspec.convert(annotation.segmentation, list[list[float]], strict=False)
    edges = [edge for polygon in polygons for edge in polygon]
    return polygon_box(edges[::2], edges[1::2]) if edges else {}
