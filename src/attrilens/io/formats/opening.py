"""Any table, export or folder of labels, told by its content and opened as a `Table`."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from attrilens.errors import InputError, listing
from attrilens.io.formats import coco, cvat, label_studio, voc, yolo
from attrilens.io.formats.imported import Imported, Row, declared_values
from attrilens.io.formats.layouts import read_spaced, usual_layout
from attrilens.io.formats.parsing import expecting, parse_json, parse_xml, read_bytes
from attrilens.io.formats.records import read_records, records_of, via_records
from attrilens.io.paths import images_in, walk_images
from attrilens.io.tables.declared import IGNORE, SETTINGS
from attrilens.io.tables.table import PARQUET, WORKBOOKS, Source, Table, read_table

Part = Literal["training", "evaluation"] | None
_SPLIT = re.compile(
    r"(?:obj_)?(train(?:ing|val)?|val(?:id|idation)?|test(?:ing)?)(?:[-_ ]?(?:\d+|set|data))?", re.I
)
_ANNOTATION_FILES = ("metadata.jsonl", "metadata.csv", "_annotations.coco.json", "annotations.xml")


def open_table(source: Source, part: Part = None, by_picture: bool = True) -> Table:
    """Open whatever holds labels.

    Of an export or folder with splits, the `part` for evaluation is its labelled test split, or
    else its validation split; the part for training is the rest.
    """
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    table = None
    if path and is_folder(path):
        return _open_folder(path, part, by_picture)
    if path and os.path.isfile(path) and path.suffix.lower() not in WORKBOOKS | PARQUET:  # noqa: PTH113
        with expecting(path.name, "JSON or XML"):
            imported = _from_file(path)
            table = _part(imported.table(path.name), part) if imported else None
        with expecting(path.name, "text"):
            if table is None and path.suffix.lower() == ".txt":
                table = read_spaced(path)
    if table is None:
        table = read_table(source)
    with expecting(table.name, "an export with JSON in its cells"):
        return usual_layout(table, by_picture)


def is_folder(source: object) -> bool:
    return isinstance(source, str | Path) and os.path.isdir(Path(source).expanduser())  # noqa: PTH112


def stands_for_its_annotations(folder: Path) -> bool:
    """Whether a folder to predict on means its annotations' rows, and not its pictures.

    It does if they give boxes, or if it holds no pictures.
    """
    with suppress(InputError), expecting(folder.name, "annotations"):
        if imported := annotations_in(folder):
            return any("xmin" in row for row in imported.rows) or not _has_pictures(folder)
    return False


def _open_folder(folder: Path, part: Part, by_picture: bool) -> Table:
    with expecting(str(folder), "a folder of annotations"):
        annotations = annotations_in(folder)
        imported = annotations or _class_folders(folder)
        table = _part(imported.table(str(folder)), part)
    with expecting(table.name, "an export with JSON in its cells"):
        table = usual_layout(table, by_picture)
    return replace(table, origin="annotation folder" if annotations else "class folders")


def _has_pictures(folder: Path) -> bool:
    return next(walk_images(folder), None) is not None


def annotations_in(folder: Path) -> Imported | None:
    """The annotations of a folder's pictures, if it holds any in a layout that is known."""
    splits = [p for p in sorted(folder.iterdir()) if _SPLIT.fullmatch(p.name) and p.is_dir()]
    files = [parent / name for parent in (folder, *splits) for name in _ANNOTATION_FILES]
    files = [file for file in files if file.is_file()]
    if not files:
        files = sorted(folder.glob("annotations/*.json"))
        if not files and not _has_pictures(folder):
            files = [file for file in sorted(folder.glob("*.json")) if file.name[0] != "."]
        files = [file for file in files if file.name.startswith("instances")] or files
    for pattern in "Annotations/**/*.xml", "annotations/*.xml", "*.xml", "*/*.xml":
        if not files and (xmls := [f for f in sorted(folder.glob(pattern)) if f.name[0] != "."]):
            kind = re.search(rb"<(annotations?)\b", read_bytes(xmls[0])[:2000])
            if kind and kind[1] == b"annotation" and len({file.parent for file in xmls}) == 1:
                inside = xmls[0].parent == folder and folder.name.lower() == "annotations"
                return voc.read_voc(xmls, folder.parent if inside else folder)
            files = xmls if kind else []
    if files:
        return _joined(files, folder)
    if next(folder.rglob("*.txt"), None) and yolo.is_yolo(label_files := yolo.label_files(folder)):
        imported = yolo.read_yolo(folder, label_files)
        imported.rows = [row | _split_of(row["image"]) for row in imported.rows]
        return imported
    return None


def _from_file(path: Path) -> Imported | None:
    with path.open("rb") as file:
        start = file.read(200).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if start.startswith((b"<?xml", b"<annotation", b"<!DOCTYPE")):
        if (root := parse_xml(path)).tag == "annotation":
            return voc.read_voc([path], path.parent.parent)
        if root.tag != "annotations":
            raise InputError(f"{path.name} is XML, but neither CVAT's nor Pascal VOC's.")
        with expecting(path.name, cvat.LAYOUT):
            return cvat.read_cvat(root, path)
    # JSON after a comment or a fence is malformed JSON, and not a CSV with odd quotes.
    if not re.match(rb'(?:(?://|```).*\s*)?(?:\{\s*["}]|\[\s*[{\]])', start):
        return None
    document = parse_json(path)
    if coco.is_coco(document):
        with expecting(path.name, coco.LAYOUT):
            return coco.read_coco(document, path)
    if label_studio.is_label_studio(document):
        with expecting(path.name, label_studio.LAYOUT):
            return label_studio.read_label_studio(document, path)
    records = via_records(document) or (document if isinstance(document, list) else [document])
    return read_records(msgspec.convert(records, list[Row]), "JSON", path.parent)


def _joined(files: list[Path], folder: Path) -> Imported:
    """Several files' rows, with each image named from `folder`, and each file as a split."""
    whole = Imported("", folders=[folder])
    for file in files:
        with expecting(file.name, "JSON or XML"):
            imported = _from_file(file) or read_records(
                records_of(read_table(file).records()), "CSV", file.parent
            )
        key = "image" if any("image" in row for row in imported.rows) else "file_name"
        imported.rows = [{"image": row.pop(key, None)} | row for row in imported.rows]
        above = Path(os.path.relpath(imported.folder, folder))
        split = _split_of(f"{file.parent.name}/{file.stem.rpartition('_')[2]}/")
        whole.rows += [
            split | row | {"image": row["image"] and (above / str(row["image"])).as_posix()}
            for row in imported.rows
        ]
        for name, entry in imported.declares.items():
            earlier = whole.declares.get(name)
            if name != SETTINGS and isinstance(entry, dict) and isinstance(earlier, dict):
                entry = declared_values([*earlier["values"], *entry["values"]])
            whole.declares[name] = entry
        whole.layout, whole.notes = imported.layout, whole.notes + imported.notes
    return whole


def _class_folders(folder: Path) -> Imported:
    """A subfolder for each class, perhaps inside ``train`` and ``test``."""
    names = [path.relative_to(folder) for path in images_in(folder)]
    tops = {name.parts[0] for name in names if len(name.parts) > 1}
    split = bool(tops) and all(map(_SPLIT.fullmatch, tops))
    rows = [
        {
            "image": name.as_posix(),
            "class": name.parts[split] if len(name.parts) > 1 + split else "",
        }
        | (_split_of(name.as_posix()) if split else {})
        for name in names
    ]
    return Imported("a folder of classes", rows, {SETTINGS: {"class": "class"}}, [folder])


def _split_of(name: str) -> dict[str, str]:
    match = next(filter(None, map(_SPLIT.fullmatch, name.split("/")[:-1])), None)
    return {"split": match[1]} if match else {}


def _part(table: Table, part: Part) -> Table:
    if not table.present("split"):
        return table
    table = replace(table, declares={"split": IGNORE, **table.declares})
    column, labelled = table.column("split"), np.zeros(len(table), bool)
    for other in (c for c in table.columns if c.name not in ("image", "image_id", "split")):
        labelled |= other.known[other.codes]
    for start in ("test", "val") if part else ():
        held = np.array([text.lower().startswith(start) for text in column.texts])[column.codes]
        if (held & labelled).any() and (~held & labelled).any():
            table = table.take(np.flatnonzero(held == (part == "evaluation")))
            used = listing(text or "the rest" for text in table.column("split").texts)
            table.notes.append(f"{table.name} has splits. For {part}, these are used: {used}.")
            break
    return table
