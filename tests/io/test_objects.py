"""Lists of objects in any tool's JSON, and the rule that nothing in a file is dropped unsaid."""

import json
import re
from copy import deepcopy
from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from attrilens.errors import InputError
from attrilens.io.tables.labels import read_dataset
from tests.io.test_malformed import CVAT, DOCUMENTS, VOC

BOX = (10, 20, 60, 60)
CORNERS = [[10, 20], [60, 20], [60, 60], [10, 60]]
FRACTIONS = {"left": 0.1, "top": 0.25, "width": 0.5, "height": 0.5}
# Each gives one picture's record, for a file's name and a class.
TOOLS = {
    "BDD100K": lambda f, c: {
        "name": f,
        "labels": [{"category": c, "box2d": {"x1": 10, "y1": 20, "x2": 60, "y2": 60}}],
    },
    "BDD100K's lanes": lambda f, c: {
        "name": f,
        "labels": [{"category": c, "poly2d": [{"vertices": CORNERS, "types": "LLLL"}]}],
    },
    "Create ML": lambda f, c: {
        "image": f,
        "annotations": [{"label": c, "coordinates": {"x": 35, "y": 40, "width": 50, "height": 40}}],
    },
    "LabelMe": lambda f, c: {"imagePath": f, "shapes": [{"label": c, "points": CORNERS[::-2]}]},
    "Roboflow's detections": lambda f, c: {
        "image_path": f,
        "predictions": [
            {"x": 35, "y": 40, "width": 50, "height": 40, "class": c, "confidence": 0.9}
        ],
    },
    "Ultralytics' results": lambda f, c: {
        "path": f,
        "results": [{"name": c, "class": 7, "box": {"x1": "10", "y1": 20, "x2": 60, "y2": 60}}],
    },
    "Custom Vision": lambda f, c: {"file": f, "regions": [{"tagName": c} | FRACTIONS]},
    "Ground Truth": lambda f, c: {
        "source-ref": f,
        "job": {"annotations": [{"class_id": 0 if c == "cat" else 1} | FRACTIONS]},
        "job-metadata": {"class-map": {"0": "cat", "1": "dog"}},
    },
    "Supervisely": lambda f, c: {
        "name": f,
        "size": {"width": 200, "height": 160},
        "objects": [{"classTitle": c, "points": {"exterior": [[20, 40], [120, 120]]}}],
    },
    "Hugging Face": lambda f, c: {
        "file_name": f,
        "objects": {"bbox": [[10, 20, 50, 40]], "category": [c]},
    },
    "four numbers": lambda f, c: {"image": f, "boxes": [{"label": c, "xyxy": list(BOX)}]},
}
CONTAINERS = {
    "a list": lambda records: ("set/a.json", json.dumps(records)),
    "lines": lambda records: ("set/a.jsonl", "\n".join(map(json.dumps, records))),
    "a field": lambda records: ("set/a.json", json.dumps({"version": 2, "frames": records})),
    "pandas' CSV": lambda records: ("set/a.csv", pd.DataFrame(records).to_csv(index=False)),
}


def records_for(put, tool):
    return [TOOLS[tool](put(f"set/{c}-1.png").name, c) for c in ("cat", "dog")]


def assert_cat_and_dog(labels):
    assert [labels.class_names[y] for y in labels.y] == ["cat", "dog"]
    assert [(p.source.name, p.box) for p in labels.pictures] == [
        ("cat-1.png", BOX),
        ("dog-1.png", BOX),
    ]
    assert labels.schema.columns == []


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("tool", TOOLS)
def test_objects_are_found_by_the_usual_names(put, tool, container):
    assert_cat_and_dog(read_dataset(put(*CONTAINERS[container](records_for(put, tool)))))


@pytest.mark.parametrize("place", ["set/{}-1.json", "set/ann/{}-1.png.json"])
@pytest.mark.parametrize("tool", ["LabelMe", "Supervisely", "Create ML"])
def test_a_file_for_each_picture(put, tool, place):
    for name, record in zip(("cat", "dog"), records_for(put, tool), strict=True):
        put(place.format(name), [record] if tool == "Create ML" else record)
    assert_cat_and_dog(read_dataset("set"))


def test_four_bare_numbers_are_settled_by_the_pictures_or_a_schema(put):
    def read(box, **how):
        records = [{"image": put("a.png").name, "objects": [{"label": "cat", "bbox": box}]}]
        return read_dataset(put("a.json", records), **how).pictures[0].box

    assert read([50, 40, 90, 70]) == read([50, 40, 40, 30]) == (50, 40, 90, 70)
    with pytest.raises(InputError, match="boxes = "):
        read(BOX)
    assert read(BOX, declared={"_table": {"boxes": "corners"}}) == BOX


def test_a_circle_is_its_centre_and_a_point_on_its_rim(put):
    shape = {"label": "cat", "shape_type": "circle", "points": [[40, 40], [43, 44]]}
    labels = read_dataset(put("a.json", {"imagePath": "a.png", "shapes": [shape]}))
    assert labels.pictures[0].box == (35, 35, 45, 45)


def test_fields_of_one_name_in_two_places_are_two_attributes(put):
    def record(n):
        own = {"attributes": {"wet": n % 2 == 0}, "label": "cat", "points": CORNERS}
        return {"image": f"{n}.png", "id": n, "attributes": {"wet": n < 2}, "things": [own]}

    labels = read_dataset(put("a.json", [record(n) for n in range(4)]))
    assert labels.schema.columns == ["attributes wet", "things attributes wet"]
    assert labels.Y.T.tolist() == [[1, 1, 0, 0], [1, 0, 1, 0]]


@pytest.mark.parametrize(("repeated", "as_tags"), [(8, True), (1, False)])
def test_a_box_that_comes_again_with_another_class(put, repeated, as_tags):
    def record(n):
        classes = ["plum", "ripe"][: 1 + (n < repeated)]
        return {"image": f"{n}.png", "shapes": [{"label": c, "points": CORNERS} for c in classes]}

    labels = read_dataset(put("a.json", [record(n) for n in range(10)]))
    assert labels.schema.columns == ["labels=plum", "labels=ripe"] * as_tags
    assert len(labels.y) == (10 if as_tags else 11)
    assert "class" in labels.notes[0]


def test_cvats_masks_are_no_crowds(put):
    mask = {"image_id": 1, "iscrowd": 1, "bbox": [10, 20, 50, 40], "segmentation": {"counts": []}}
    annotations = [mask | {"attributes": {"occluded": False}}, mask]
    document = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": annotations}
    labels = read_dataset(put("a.json", document))
    assert (len(labels.y), labels.notes) == (1, ["Passed over in a.json: crowds, 1 in all."])


def test_cocos_ids_match_however_they_are_written(put):
    document = {
        "images": [{"id": "1", "file_name": "a.png"}],
        "categories": [{"id": 2, "name": "a"}],
    }
    document["annotations"] = [{"image_id": 1.0, "category_id": "2"}]
    assert read_dataset(put("a.json", document)).class_names == ("a",)


def test_coco_results_are_refused_by_name(put):
    with pytest.raises(InputError, match="COCO results"):
        read_dataset(put("a.json", [{"image_id": 1, "category_id": 1, "score": 1, "bbox": BOX}]))


def mappings_in(node, path=()):
    if isinstance(node, dict):
        yield path, node
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from mappings_in(child, (*path, key))


def words_listed(path):
    labels = read_dataset(path, need_images=False)
    texts = [name for name, _ in labels.every_reading] + labels.notes
    return {word for text in texts for word in re.split("[. _]", text)}


EVERY_DOCUMENT = DOCUMENTS | {name: [tool("a.png", "cat")] for name, tool in TOOLS.items()}


@pytest.mark.parametrize("value", ["wet", {"deep": 1}, [[1], [2]], [{"a": 1}, {"b": 2}]], ids=str)
@pytest.mark.parametrize("tool", EVERY_DOCUMENT)
def test_a_new_field_anywhere_is_read_or_listed(put, tool, value):
    for place in range(len(list(mappings_in(EVERY_DOCUMENT[tool])))):
        document = deepcopy(EVERY_DOCUMENT[tool])
        path, mapping = list(mappings_in(document))[place]
        # These are tables by name or number, whose keys are no fields.
        if path[-1:] in [("_via_img_metadata",), ("class-map",)]:
            continue
        mapping["novel"] = value
        try:
            listed = words_listed(put("a.json", document))
        except InputError:
            assert path[-1] == "objects"  # Its lists must be as long as that of the boxes.
            continue
        assert {"novel", "deep", "a"} & listed, path


@pytest.mark.parametrize("text", [CVAT, VOC], ids=["cvat", "voc"])
def test_a_new_element_is_read_or_listed(put, text):
    for tag in {"annotations", "annotation", "image", "object", "box", "polygon", "tag"}:
        root = ElementTree.fromstring(text)
        if (element := next(root.iter(tag), None)) is not None:
            ElementTree.SubElement(element, "novel")
            element.set("other", "1")
            assert {"novel", "other"} <= words_listed(
                put("a.xml", ElementTree.tostring(root, "unicode"))
            )


def coco_of(pictures):
    kinds = {
        "box": lambda n: {"bbox": [n, 0, 9, 9]},
        "polygon": lambda n: {"segmentation": [[n, 0, 30, 9, 9, 9]]},
        "odd": lambda n: {"iscrowd": 1} if n % 2 else {"segmentation": {"counts": "x"}},
    }
    annotations = [
        {"image_id": number, "category_id": 1} | kinds[kind](n)
        for number, own in enumerate(pictures)
        for n, kind in enumerate(own)
    ]
    images = [{"id": n, "file_name": f"{n}.png"} for n in range(len(pictures))]
    return json.dumps({"images": images, "annotations": annotations})


def records_of(pictures):
    kinds = {
        "box": lambda n: {"x": n, "y": 0, "w": 9, "h": 9},
        "polygon": lambda n: {"polygon": [n, 0, 30, 9, 9, 9]},
        "odd": lambda n: {"box3d": {"size": [1, 1, 1]}},
    }
    shapes = [[{"label": "a"} | kinds[k](n) for n, k in enumerate(own)] for own in pictures]
    return json.dumps([{"image": f"{n}.png", "shapes": own} for n, own in enumerate(shapes)])


def tasks_of(pictures):
    kinds = {
        "box": {"x": 1, "y": 1, "width": 9, "height": 9},
        "polygon": {"points": [[1, 1], [9, 9]]},
        "odd": {"imageDataURL": "data:"},
    }
    size = {"original_width": 100, "original_height": 80, "from_name": "kind"}
    results = [[size | {"value": kinds[k] | {"labels": ["a"]}} for k in own] for own in pictures]
    tasks = [{"annotations": [{"result": own}]} for own in results]
    return json.dumps([task | {"data": {"image": f"{n}.png"}} for n, task in enumerate(tasks)])


def cvat_of(pictures):
    kinds = {
        "box": '<box label="a" xtl="1" ytl="1" xbr="9" ybr="9"/>',
        "polygon": '<polygon label="a" points="1,1;9,9"/>',
        "odd": '<box label="a" outside="1"/>',
    }
    images = (
        f'<image name="{n}.png">{"".join(map(kinds.get, p))}</image>'
        for n, p in enumerate(pictures)
    )
    return f"<annotations>{''.join(images)}</annotations>"


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(st.sampled_from(["box", "polygon", "odd"]), max_size=4), max_size=5))
@pytest.mark.parametrize("write", [coco_of, records_of, tasks_of, cvat_of])
def test_every_object_is_a_row_or_is_counted(put, write, pictures):
    pictures = [["box"], *pictures]
    labels = read_dataset(put("export.txt", write(pictures)))
    counts = re.findall(r": (?!pictures).*, (\d+) in all", "\n".join(labels.notes))
    kinds = [kind for own in pictures for kind in own]
    assert sum(map(int, counts)) == kinds.count("odd")
    assert sum(bool(p.box) for p in labels.pictures) == len(kinds) - kinds.count("odd")
