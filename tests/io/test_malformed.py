"""Whatever is wrong with another tool's file is an `InputError`, and a fault of ours is not."""

import json
import re
from copy import deepcopy
from xml.etree import ElementTree

import pytest

from attrilens.errors import InputError
from attrilens.io.formats import coco, cvat
from attrilens.io.formats.opening import open_table

SIZE = {"original_width": 200, "original_height": 80}
RECTANGLE = {"x": 1, "y": 2, "width": 3, "height": 4}
DOCUMENTS = {
    "coco": {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 1, "name": "cat"}],
        "attributes": [{"id": 1, "name": "furry"}],
        "annotations": [
            {"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "iscrowd": 0, "id": 1}
            | {"attributes": {"rotation": 10, "old": True}, "attribute_ids": [1]},
            {"image_id": 1, "segmentation": [[1, 2, 3, 4]]},
        ],
    },
    "label studio": [
        {
            "id": 1,
            "data": {"image": "a.png"},
            "annotations": [
                {"updated_at": "2020", "result": []},
                {
                    "updated_at": "2021",
                    "result": [
                        SIZE
                        | {"id": "r", "from_name": "kind", "value": RECTANGLE | {"labels": ["a"]}},
                        SIZE | {"from_name": "kind", "value": {"points": [[1, 2]]}},
                        {"id": "r", "from_name": "sort", "value": {"taxonomy": [["a", "b"]]}},
                        {"from_name": "colour", "value": {"choices": ["red"]}},
                    ],
                },
            ],
        }
    ],
    "via": {
        "_via_img_metadata": {
            "a": {
                "filename": "a.png",
                "file_attributes": {"tags": {"old": True}},
                "regions": [
                    {"shape_attributes": RECTANGLE, "region_attributes": {"kind": "disc"}},
                    {"shape_attributes": {"all_points_x": [1], "all_points_y": [2]}},
                    {"shape_attributes": {"cx": 1, "cy": 2, "r": 3, "theta": 1}},
                ],
            }
        }
    },
    "records": [
        {"file_name": "a.png", "objects": {"bbox": [[1, 2, 3, 4]], "category": [0]}},
        {"file_name": "b.png", "label": [SIZE | RECTANGLE], "colour": [{"choices": ["red"]}]},
        {"file_name": "c.png", "size": {"choices": ["big"]}},
    ],
}
WRONG_VALUES = [None, "text", 7, 10**400, float("inf"), [], [[]], [None], {"key": {}}]
CVAT = """<annotations><meta><task><label><attributes><attribute>
<name>colour</name><input_type>select</input_type><values>red</values>
</attribute></attributes></label></task></meta><image name="a.png" subset="train">
<box label="cat" xtl="1" ytl="2" xbr="3" ybr="4" rotation="5">
<attribute name="colour">red</attribute></box><polygon points="1,2;3,4"/><tag label="old"/>
<skeleton><points points="1,2"/></skeleton><cuboid xtl1="1" ytl1="2"/></image></annotations>"""
VOC = """<annotation><filename>a.png</filename><object><name>cat</name>
<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>3</xmax><ymax>4</ymax></bndbox>
<attributes><attribute><name>old</name><value>yes</value></attribute></attributes>
</object></annotation>"""


def damaged(node):
    """Each copy of a JSON value with one part left out or replaced."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        shorter = node.copy()
        del shorter[key]
        yield shorter
        for value in (*WRONG_VALUES, *damaged(node[key])):
            changed = node.copy()
            changed[key] = value
            yield changed


def damaged_xml(element):
    for name in element.attrib:
        for value in None, "", "inf", "1,2,3":
            changed = deepcopy(element)
            del changed.attrib[name]
            changed.attrib |= {} if value is None else {name: value}
            yield changed
    changed = deepcopy(element)
    changed.text = None
    yield changed
    for place, child in enumerate(element):
        for replacement in [], *([other] for other in damaged_xml(child)):
            changed = deepcopy(element)
            changed[place : place + 1] = replacement
            yield changed


def count_refusals(path, texts):
    refusals = 0
    for text in texts:
        path.write_text(text)
        try:
            open_table(path)
        except InputError as error:
            assert path.name in str(error)
            refusals += 1
    return refusals


@pytest.mark.parametrize("layout", DOCUMENTS)
def test_damaged_json_is_read_or_refused(tmp_path, layout):
    document, path = DOCUMENTS[layout], tmp_path / "export.json"
    assert count_refusals(path, [json.dumps(document)]) == 0
    assert count_refusals(path, map(json.dumps, damaged(document))) > 20


@pytest.mark.parametrize("text", [CVAT, VOC], ids=["cvat", "voc"])
def test_damaged_xml_is_read_or_refused(tmp_path, text):
    path, copies = tmp_path / "export.xml", damaged_xml(ElementTree.fromstring(text))
    assert count_refusals(path, [text]) == 0
    assert count_refusals(path, (ElementTree.tostring(root, "unicode") for root in copies)) > 5


@pytest.mark.parametrize(
    ("line", "settings", "message"),
    [
        ("0 0.5 0.5", "names: [cat]", "not a class and a box"),
        ("nan 0.5 0.5 0.1 0.1", "names: [cat]", "'nan' is not a number"),
        ("", "names: {first: cat}", "'first' is not a number"),
        ("", "names: [cat", "not YAML"),
    ],
)
def test_a_damaged_yolo_folder(tmp_path, line, settings, message):
    (tmp_path / "a.txt").write_text(f"0 0.5 0.5 0.1 0.1\n{line}")
    (tmp_path / "data.yaml").write_text(settings)
    with pytest.raises(InputError, match=message):
        open_table(tmp_path)


def test_the_message_says_where_the_document_is_wrong(tmp_path):
    (path := tmp_path / "export.json").write_text('{"images": [{"id": 1}], "annotations": []}')
    with pytest.raises(InputError, match=re.escape("`file_name` - at `$.images[0]`")):
        open_table(path)


@pytest.mark.parametrize("fault", [TypeError, AttributeError, KeyError, ValueError])
@pytest.mark.parametrize(
    ("reader", "text"), [(coco, json.dumps(DOCUMENTS["coco"])), (cvat, CVAT)], ids=["coco", "cvat"]
)
def test_a_fault_of_ours_is_not_blamed_on_the_file(tmp_path, monkeypatch, reader, text, fault):
    def broken(points):
        raise fault("ours")

    monkeypatch.setattr(reader, "boxed", broken)
    (path := tmp_path / "export.txt").write_text(text)
    with pytest.raises(fault) as raised:
        open_table(path)
    assert not isinstance(raised.value, InputError)
