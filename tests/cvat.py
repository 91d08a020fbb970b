"""A stand-in for a CVAT task, written from the behaviour of its importers and exporters.

Those are ``load_anno`` in ``dataset_manager/formats/cvat.py``; and ``match_dm_item``,
``import_dm_annotations``, ``_import_attribute`` and ``_convert_attrs`` in ``bindings.py``. The
checks on labels are those of ``labels-editor/common.ts``.
"""

import json
import posixpath
from dataclasses import dataclass, field
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement


class RefusedError(Exception):
    pass


@dataclass
class Shape:
    frame: int
    label: str
    box: list | None
    source: str
    rotation: float = 0
    occluded: bool = False
    attributes: dict = field(default_factory=dict)


class Task:
    def __init__(self, names, labels, size=(64, 64)):
        self.names, self.size, self.shapes = sorted(names), size, []
        self.labels = {label["name"]: label["attributes"] for label in labels}
        assert len(self.labels) == len(labels)
        for label in labels:
            assert label["type"] in ("any", "rectangle", "tag")
            assert len({each["name"] for each in label["attributes"]}) == len(label["attributes"])
            for each in label["attributes"]:
                assert each["input_type"] in ("checkbox", "number", "text", "radio", "select")
                assert isinstance(each["mutable"], bool)
                assert each["default_value"] in each["values"]
                assert len(set(map(str.strip, each["values"]))) == len(each["values"])

    def upload(self, content):
        (self._upload_xml if content.startswith(b"<") else self._upload_coco)(content)
        return self

    def _upload_xml(self, content):
        for image in ElementTree.fromstring(content).iter("image"):
            frame = self._frame(image.attrib["name"], image.attrib["id"])
            for element in image:
                box = [element.get(edge) for edge in ("xtl", "ytl", "xbr", "ybr")]
                box = list(map(float, box)) if element.tag == "box" else None
                shape = Shape(frame, element.attrib["label"], box, "file")
                shape.rotation = float(element.get("rotation", 0))
                shape.occluded = element.get("occluded") == "1"
                self._add(shape, {each.get("name"): each.text or "" for each in element})

    def _upload_coco(self, content):
        document = json.loads(content)
        names = {image["id"]: image["file_name"] for image in document["images"]}
        labels = {category["id"]: category["name"] for category in document["categories"]}
        for annotation in document["annotations"]:
            name, (x, y, width, height) = names[annotation["image_id"]], annotation["bbox"]
            frame, given = self._frame(name, posixpath.splitext(name)[0]), annotation["attributes"]
            box = [x, y, x + width, y + height]
            shape = Shape(frame, labels[annotation["category_id"]], box, "manual")
            shape.rotation, shape.occluded = float(given.get("rotation", 0)), given.get("occluded")
            self._add(shape, {key: str(value) for key, value in given.items()})

    def _frame(self, name, number):
        stems = [posixpath.splitext(each)[0] for each in self.names]
        if (stem := posixpath.splitext(name)[0]) in stems:
            return stems.index(stem)
        if number.isdigit() and int(number) < len(stems):
            return int(number)
        raise RefusedError(f"Could not match item id: {stem!r} with any task frame")

    def _add(self, shape, given):
        if shape.label not in self.labels:
            raise RefusedError(f"Label {shape.label!r} is not registered for this task")
        for declared in self.labels[shape.label]:
            value = given.get(declared["name"], declared["default_value"])
            if declared["input_type"] == "checkbox":
                value = value.lower()
                if value not in ("true", "false"):
                    raise RefusedError(f"Failed to convert attribute {value!r}")
            shape.attributes[declared["name"]] = value[:4096]
        self.shapes.append(shape)

    def export(self, format, folder):
        """Write the annotations into a folder, and give what attrilens should be given."""
        folder.mkdir(parents=True, exist_ok=True)
        getattr(self, f"_export_{format}")(folder)
        return folder

    def _export_xml(self, folder):
        root = Element("annotations")
        labels = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
        for name, attributes in self.labels.items():
            listed = SubElement(with_texts(SubElement(labels, "label"), name=name), "attributes")
            for each in attributes:
                texts = each | {"values": "\n".join(each["values"])}
                with_texts(SubElement(listed, "attribute"), **texts)
        size = {"width": str(self.size[0]), "height": str(self.size[1])}
        images = [SubElement(root, "image", size, id=str(n), name=name) for n, name in self._frames]
        for shape in self.shapes:
            facts = {"label": shape.label, "source": shape.source}
            if shape.box:
                facts |= zip(
                    ("xtl", "ytl", "xbr", "ybr"), map("{:.2f}".format, shape.box), strict=True
                )
                facts |= {"rotation": f"{shape.rotation:.2f}"} if shape.rotation else {}
            element = SubElement(images[shape.frame], "box" if shape.box else "tag", facts)
            for name, value in shape.attributes.items():
                SubElement(element, "attribute", name=name).text = value
        ElementTree.ElementTree(root).write(folder / "annotations.xml", "utf-8")

    def _export_coco(self, folder):
        labels = list(self.labels)
        annotations = [
            {
                "id": number,
                "image_id": shape.frame + 1,
                "category_id": labels.index(shape.label) + 1,
                "bbox": [*shape.box[:2], shape.box[2] - shape.box[0], shape.box[3] - shape.box[1]],
                "attributes": {k: v for k, v in self._converted(shape).items() if k != "score"},
            }
            for number, shape in enumerate(self.shapes, 1)
        ]
        document = {
            "images": [{"id": n + 1, "file_name": name} for n, name in self._frames],
            "categories": [{"id": n + 1, "name": name} for n, name in enumerate(labels)],
            "annotations": annotations,
        }
        (folder / "annotations").mkdir()
        (folder / "annotations/instances_default.json").write_text(json.dumps(document))

    def _export_voc(self, folder):
        (folder / "Annotations").mkdir()
        for frame, name in self._frames:
            root = with_texts(Element("annotation"), filename=name)
            for shape in (shape for shape in self.shapes if shape.frame == frame):
                attributes = self._converted(shape)
                flags = {"occluded": int(attributes.pop("occluded")), "difficult": 0}
                element = with_texts(SubElement(root, "object"), name=shape.label, **flags)
                edges = dict(zip(("xmin", "ymin", "xmax", "ymax"), shape.box, strict=True))
                with_texts(SubElement(element, "bndbox"), **edges)
                listed = SubElement(element, "attributes")
                for key, value in attributes.items():
                    with_texts(SubElement(listed, "attribute"), name=key, value=value)
            path = folder / "Annotations" / f"{posixpath.splitext(name)[0]}.xml"
            ElementTree.ElementTree(root).write(path, "utf-8")

    @property
    def _frames(self):
        return list(enumerate(self.names))

    def _converted(self, shape):
        """A shape's attributes as Datumaro gets them."""
        types = {each["name"]: each["input_type"] for each in self.labels[shape.label]}
        attributes = {
            name: value == "true" if types[name] == "checkbox" else value
            for name, value in shape.attributes.items()
        }
        return attributes | {"occluded": bool(shape.occluded), "rotation": shape.rotation}


def with_texts(element, /, **texts):
    for tag, text in texts.items():
        SubElement(element, tag).text = str(text)
    return element
