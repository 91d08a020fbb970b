"""CVAT's XML for images, whose labels declare their attributes."""

from bisect import bisect
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from attrilens.dataset.texts import NO, YES, key_of, text_of
from attrilens.io.formats import cvat_attributes
from attrilens.io.formats.cvat_attributes import (
    MODELS_TURN,
    UNDEFINED,
    cells_of,
    column_of,
    true_rotation,
)
from attrilens.io.formats.fields import other_parts
from attrilens.io.formats.imported import (
    Imported,
    Row,
    declared_values,
    frames_done,
    in_pixels,
    refuse_layout,
    stated_size,
)
from attrilens.io.formats.parsing import MalformedError, number, required
from attrilens.io.formats.shapes import boxed, turned
from attrilens.io.tables.guess import MAX_GRADES

LAYOUT = "CVAT XML"
SHAPES = ("box", "polygon", "polyline", "points", "ellipse", "mask", "skeleton", "cuboid")
_IMAGE_PARTS = {"name", "id", "subset", "width", "height", "tag", *SHAPES}
_SHAPE_PARTS = {"label", "attribute", "source", "outside", "rotation", "points"}
_SHAPE_PARTS |= {"left", "top", "width", "height", "cx", "cy", "rx", "ry"}
_SHAPE_PARTS |= {x + y + z for x in "xy" for y in ("tl", "tr", "bl", "br") for z in ("", "1", "2")}


def read_cvat(root: Element, path: Path) -> Imported:
    """A row for each shape, and one for each picture's tags."""
    if root.find("track") is not None:
        raise refuse_layout(path.name, "tracks in a video", "Export it as 'CVAT for images'.")
    folders = [path.parent, path.parent / "images", path.parent / "images" / path.stem]
    imported, images = Imported(LAYOUT, folders=folders), root.findall("image")
    imported.leave_unread(other_parts([root], ("image", "meta")))
    imported.leave_unread(other_parts(images, _IMAGE_PARTS))
    several = any(len(image.findall("tag")) > 1 for image in images)
    sources, undone = _models_sources(images), _undone(root, images)
    for image in images:
        name, subset = required(image, "name"), image.get("subset")
        nested = subset and (path.parent / "images" / subset).is_dir()
        picture = {"image": f"{subset}/{name}" if nested else name, "image_id": image.get("id")}
        picture |= {"split": subset} if subset else {}
        if image in undone:
            imported.unfinished.add(str(picture["image"]))
        shapes = [shape for shape in image if shape.tag in SHAPES]
        inside = [shape for shape in shapes if shape.get("outside") != "1"]
        imported.leave_out("shapes that are outside their picture", name, len(shapes) - len(inside))
        size = stated_size(image.get("width"), image.get("height"))
        regions = [
            {"class": s.get("label")} | _box(s) | size | _attributes(s, sources) for s in inside
        ]
        if tags := image.findall("tag"):
            labels = [tag.get("label") for tag in tags]
            cells = {
                name: value for tag in tags for name, value in _attributes(tag, sources).items()
            }
            regions.append(({"tags": labels} if several else {"class": labels[0]}) | cells)
        imported.leave_unread(other_parts(shapes + tags, _SHAPE_PARTS))
        imported.add_picture(picture, regions)
    imported.declares = in_pixels(**_declared(root, imported.rows))
    defaults = {
        column_of(attribute.findtext("name", "")): default
        for attribute in root.iterfind("meta//label/attributes/attribute")
        if (default := attribute.findtext("default_value")) is not None
    }
    cvat_attributes.finish(imported, defaults)
    return imported


def _undone(root: Element, images: list[Element]) -> set[Element]:
    """The pictures that nobody seems to have reached, job by job and task by task."""
    segments = root.iterfind("meta/task/segments/segment")
    starts = sorted(number(segment.findtext("start", "0")) for segment in segments)
    jobs = defaultdict(list)
    for image in images:
        segment = bisect(starts, number(image.get("id", "0"))) if len(starts) > 1 else 0
        jobs[image.get("task_id"), segment].append(image)
    undone: set[Element] = set()
    for frames in jobs.values():
        undone.update(frames[frames_done([len(frame) > 0 for frame in frames]) :])
    return undone


def _models_sources(images: list[Element]) -> set[str | None]:
    """The sources of shapes that may be a model's. One that is moved becomes ``semi-auto``, as do
    those that a person draws with a tool's help.
    """
    counts = Counter(shape.get("source") for image in images for shape in image)
    is_imported = counts["auto"] + counts["file"] >= counts["semi-auto"]
    return {"auto", "file", "semi-auto"} if is_imported else {"auto", "file"}


def _attributes(shape: Element, models_sources: set[str | None]) -> Row:
    attributes = {required(child, "name"): child.text for child in shape.findall("attribute")}
    is_turned = number(shape.get("rotation", "0")) == MODELS_TURN
    return cells_of(attributes, by_model=is_turned or shape.get("source") in models_sources)


def _box(shape: Element) -> Row:
    def numbers(*names: str) -> list[float]:
        return [number(required(shape, name)) for name in names]

    if "points" in shape.attrib:
        return boxed(map(_point, shape.attrib["points"].split(";")))
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return boxed([(left, top), (left + width, top + height)])
    if shape.tag == "skeleton":
        return boxed(_point(required(part, "points")) for part in shape.findall("points"))
    if shape.tag == "cuboid":
        return boxed(numbers(name, f"y{name[1:]}") for name in shape.attrib if name[0] == "x")
    if shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        box = [x - across, y - down, x + across, y + down]
    else:
        box = numbers("xtl", "ytl", "xbr", "ybr")
    degrees = number(shape.get("rotation", "0"))
    return boxed(turned(box, true_rotation(degrees)))


def _point(text: str) -> tuple[float, float]:
    if text.count(",") != 1:
        raise MalformedError(f"the point {text!r} is not two numbers")
    x, y = text.split(",")
    return number(x), number(y)


def _declared(root: Element, rows: list[Row]) -> dict[str, Any]:
    """Checkboxes, lists and numbers, each for the labels that have it. Text is guessed."""
    kinds = defaultdict(set)
    values: dict[str, list[str]] = defaultdict(list)
    for attribute in root.iterfind("meta//label/attributes/attribute"):
        name = column_of(attribute.findtext("name", ""))
        kinds[name].add(attribute.findtext("input_type"))
        values[name] += attribute.findtext("values", "").strip().splitlines()
    labels = {label.findtext("name", ""): label for label in root.iterfind("meta//label")}
    owners = defaultdict(list)
    for class_name, label in labels.items():
        for attribute in label.iterfind("attributes/attribute"):
            owners[column_of(attribute.findtext("name", ""))].append(class_name)
    in_use = defaultdict(list)
    for row in rows:
        for name in kinds.keys() & row.keys():
            if row[name]:
                in_use[name].append(text_of(row[name]))
    entries: dict[str, Any] = {}
    for name, input_types in kinds.items():
        used = in_use[name]
        if input_types == {"checkbox"}:
            entries[name] = "yes/no"
        elif input_types <= {"radio", "select"} and used:
            # Some writers put the values on one line, so those in use count too.
            listed = values[name] if len(values[name]) > 1 else []
            entry = declared_values(
                value for value in (*listed, *used) if value.strip() != UNDEFINED
            )
            entries[name] = "yes/no" if set(map(key_of, entry["values"])) <= YES | NO else entry
        elif input_types == {"number"} and len(set(used)) > MAX_GRADES:
            entries[name] = "number"
    classes = {row["class"] for row in rows if row.get("class")}
    for name, entry in entries.items():
        if classes.intersection(owners[name]) and classes.difference(owners[name]):
            spelled_out = {"yes/no": {}, "number": {"number": True}}
            entry = spelled_out[entry] if isinstance(entry, str) else entry
            entries[name] = entry | {"only_for": owners[name]}
    return entries
