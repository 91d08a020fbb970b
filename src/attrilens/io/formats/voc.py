"""Pascal VOC: an XML file for each picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from attrilens.io.formats.export import Export, Row, boxed, column_for, in_pixels
from attrilens.io.formats.parsing import expecting, number, parse_xml, required
from attrilens.io.tables.boxes import BOX_NAMES

LAYOUT = "Pascal VOC"
_FLAGS = ("truncated", "occluded", "difficult")


def read_voc(files: Sequence[Path], root: Path) -> Export:
    """A row for each object. ``ImageSets/Main`` under `root` gives the splits."""
    splits: dict[str, str] = {}
    rows = []
    for split in "train", "val", "test":
        if (path := root / "ImageSets" / "Main" / f"{split}.txt").is_file():
            splits |= dict.fromkeys(path.read_text(errors="replace").split(), split)
    for file in files:
        with expecting(file.name, LAYOUT):
            annotation = parse_xml(file)
            name = annotation.findtext("filename") or file.stem
            own = {"image": name} | ({"split": splits.get(file.stem)} if splits else {})
            rows += [own | _object(each) for each in annotation.findall("object")]
    for name in (*_FLAGS, "pose"):  # Tools write these whether or not anyone set them.
        if len({row.get(name) for row in rows} - {None}) < 2:
            rows = [{key: cell for key, cell in row.items() if key != name} for row in rows]
    folders = [files[0].parent, root / "JPEGImages", root / "images", root]
    return Export(LAYOUT, rows, in_pixels(), folders)


def _object(each: Any) -> Row:
    row: Row = {"class": each.findtext("name")}
    if (box := each.find("bndbox")) is not None:
        edges = [number(required(box, name)) for name in BOX_NAMES]
        row |= boxed([edges[:2], edges[2:]])
    row |= {name: each.findtext(name) for name in _FLAGS}
    row["pose"] = None if each.findtext("pose") == "Unspecified" else each.findtext("pose")
    row |= {column_for(action.tag): action.text for action in each.iterfind("actions/*")}
    said = each.iterfind("attributes/attribute")
    return row | {column_for(required(own, "name")): own.findtext("value") for own in said}
