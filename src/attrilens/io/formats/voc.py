"""Pascal VOC: an XML file for each picture."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from attrilens.io.formats.imported import Imported, Row, boxed, column_for, in_pixels
from attrilens.io.formats.parsing import expecting, number, parse_xml, required
from attrilens.io.tables.boxes import BOX_NAMES

LAYOUT = "Pascal VOC"
_FLAGS = ("truncated", "occluded", "difficult")


def read_voc(files: Sequence[Path], root: Path) -> Imported:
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
            picture = {"image": name} | ({"split": splits.get(file.stem)} if splits else {})
            rows += [picture | _object(element) for element in annotation.findall("object")]
    for name in (*_FLAGS, "pose"):  # Tools write these whether or not anyone set them.
        if len({row.get(name) for row in rows} - {None}) < 2:
            rows = [{key: cell for key, cell in row.items() if key != name} for row in rows]
    folders = [files[0].parent, root / "JPEGImages", root / "images", root]
    return Imported(LAYOUT, rows, in_pixels(), folders)


def _object(element: Element) -> Row:
    row: Row = {"class": element.findtext("name")}
    if (box := element.find("bndbox")) is not None:
        edges = [number(required(box, name)) for name in BOX_NAMES]
        row |= boxed([edges[:2], edges[2:]])
    row |= {name: element.findtext(name) for name in _FLAGS}
    row["pose"] = None if element.findtext("pose") == "Unspecified" else element.findtext("pose")
    row |= {column_for(action.tag): action.text for action in element.iterfind("actions/*")}
    attributes = element.iterfind("attributes/attribute")
    return row | {column_for(required(a, "name")): a.findtext("value") for a in attributes}
