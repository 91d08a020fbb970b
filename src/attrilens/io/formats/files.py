"""One JSON or XML file of annotations, told by its content."""

import re
from pathlib import Path

import msgspec

from attrilens.errors import InputError
from attrilens.io.formats import coco, cvat, label_studio, label_studio_rows, via, voc
from attrilens.io.formats.imported import Imported, Row, refuse_layout
from attrilens.io.formats.parsing import expecting, parse_json, parse_xml
from attrilens.io.formats.records import read_json
from attrilens.io.paths import is_image_name


def read_file(path: Path) -> Imported | None:
    """None if the file is neither."""
    with path.open("rb") as file:
        start = file.read(200).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if start.startswith((b"<?xml", b"<annotation", b"<!DOCTYPE")):
        return _from_xml(path)
    # JSON after a comment or a fence is malformed JSON, and not a CSV with odd quotes.
    if re.match(rb'(?:(?://|```).*\s*)?(?:\{\s*["}]|\[\s*[{\]])', start):
        return _from_json(path)
    return None


def _from_xml(path: Path) -> Imported:
    if (root := parse_xml(path)).tag == "annotation":
        return voc.read_voc([path], path.parent.parent)
    if root.tag != "annotations":
        raise InputError(f"{path.name} is XML, but neither CVAT's nor Pascal VOC's.")
    with expecting(path.name, cvat.LAYOUT):
        return cvat.read_cvat(root, path)


def _from_json(path: Path) -> Imported:
    document = parse_json(path)
    if coco.is_coco(document):
        with expecting(path.name, coco.LAYOUT):
            return coco.read_coco(document, path)
    if label_studio.is_label_studio(document):
        with expecting(path.name, label_studio.LAYOUT):
            return label_studio.read_label_studio(document, path.parent)
    if via.is_via(document):
        return via.read_via(document, path.parent)
    if isinstance(document, list) and label_studio_rows.are_its_rows(document):
        with expecting(path.name, label_studio_rows.LAYOUT):
            records = msgspec.convert(document, list[Row])
            return label_studio_rows.read_label_studio_rows(records, path.parent)
    if isinstance(document, list) and document and _is_coco_result(document[0]):
        remedy = "Put them under 'annotations' in a copy of the COCO file that lists the images."
        raise refuse_layout(path.name, "COCO results, without their pictures' names", remedy)
    return read_json(document, path.parent)


def _is_coco_result(record: object) -> bool:
    if not isinstance(record, dict) or not {"image_id", "category_id", "score"} <= record.keys():
        return False
    return not any(is_image_name(str(value)) for value in record.values())
