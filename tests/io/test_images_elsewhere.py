"""Each layout finds its pictures in the folder that the user names."""

import json
from pathlib import Path

import pytest
from PIL import Image

from attrilens.io.inputs import read_inputs
from attrilens.io.tables.labels import read_dataset

NAMES = [f"{number}.png" for number in range(4)]
BOX = (10, 20, 60, 40)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def draw(folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name in NAMES:
        Image.new("RGB", (100, 100)).save(Path(folder, name))
    return [Path(folder, name) for name in NAMES]


def voc():
    box = "<bndbox><xmin>10</xmin><ymin>20</ymin><xmax>60</xmax><ymax>40</ymax></bndbox>"
    for name in NAMES:
        body = f"<filename>{name}</filename><object><name>cat</name>{box}</object>"
        write(f"set/Annotations/{name[0]}.xml", f"<annotation>{body}</annotation>")


def coco(path="set/annotations/instances_all.json"):
    document = {
        "images": [{"id": i, "file_name": name} for i, name in enumerate(NAMES)],
        "annotations": [
            {"image_id": i, "category_id": 1, "bbox": [10, 20, 50, 20]} for i in range(4)
        ],
        "categories": [{"id": 1, "name": "cat"}],
    }
    write(path, json.dumps(document))


def roboflow():
    coco("set/train/_annotations.coco.json")


def cvat():
    box = '<box label="cat" xtl="10" ytl="20" xbr="60" ybr="40"/>'
    body = "".join(f'<image name="{name}">{box}</image>' for name in NAMES)
    write("set/annotations.xml", f"<annotations>{body}</annotations>")


def yolo():
    write("set/data.yaml", "names: [cat]")
    for name in NAMES:
        write(f"set/labels/train/{name[0]}.txt", "0 0.35 0.3 0.5 0.2")


def hugging_face():
    rows = "".join(f"{name},cat,10,20,60,40\n" for name in NAMES)
    write("set/metadata.csv", f"file_name,label,xmin,ymin,xmax,ymax\n{rows}")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kept_in", ["photos", "photos/train"])
@pytest.mark.parametrize(
    ("layout", "source"),
    [
        (voc, "set"),
        (voc, "set/Annotations"),
        (coco, "set"),
        (coco, "set/annotations"),
        (coco, "set/annotations/instances_all.json"),
        (roboflow, "set"),
        (cvat, "set"),
        (cvat, "set/annotations.xml"),
        (yolo, "set"),
        (yolo, "set/labels"),
        (yolo, "set/labels/train"),
        (hugging_face, "set"),
    ],
)
def test_pictures_come_from_the_named_folder(layout, source, kept_in):
    layout()
    expected = [(path, BOX) for path in draw(kept_in)]
    labels = read_dataset(source, images=Path("photos"))
    assert labels.class_names == ("cat",)
    for pictures in labels.pictures, read_inputs(source, images=Path("photos"))[0]:
        assert [(picture.source, picture.box) for picture in pictures] == expected


def test_the_named_folder_comes_before_the_exports_own():
    coco()
    own, named = draw("set/images"), draw("photos")
    Path("empty").mkdir()
    for images, expected in (None, own), (Path("photos"), named), (Path("empty"), own):
        assert [p.source for p in read_dataset("set", images=images).pictures] == expected


def test_a_note_says_when_the_named_folder_has_none_of_the_pictures():
    voc()
    own = draw("set/JPEGImages")
    draw("photos")
    Path("empty").mkdir()
    dataset = read_dataset("set/Annotations", images=Path("empty"))
    assert [picture.source for picture in dataset.pictures] == own
    assert "empty has none of the pictures" in " ".join(dataset.notes)
    assert not read_dataset("set/Annotations", images=Path("photos")).notes


def test_class_folders_keep_their_own_pictures():
    own = draw("set/cat")
    draw("pool")
    assert [p.source for p in read_dataset("set", images=Path("pool")).pictures] == own


def test_two_splits_with_the_same_names_never_share_a_file():
    coco("set/train/_annotations.coco.json")
    coco("set/valid/_annotations.coco.json")
    draw("photos")
    pictures = read_dataset("set", images=Path("photos")).pictures
    assert len({picture.source for picture in pictures}) == 8


def test_a_folder_of_annotations_without_boxes_can_be_predicted_on():
    write("set/metadata.csv", "file_name,label\n" + "".join(f"{name},cat\n" for name in NAMES))
    expected = draw("photos")
    assert [p.source for p in read_inputs("set", images=Path("photos"))[0]] == expected


@pytest.mark.parametrize(
    ("layout", "source", "pictures"),
    [(voc, "set/Annotations", "set/JPEGImages"), (yolo, "set/labels", "set/images/train")],
)
def test_pictures_in_their_usual_place_need_not_be_named(layout, source, pictures):
    layout()
    expected = draw(pictures)
    assert [picture.source for picture in read_dataset(source).pictures] == expected
