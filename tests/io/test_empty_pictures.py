"""Pictures without objects teach a finder, but only if someone has looked at them."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from attrilens.dataset.scenes import scenes_of
from attrilens.io.formats.imported import frames_done
from attrilens.io.inputs import read_inputs
from attrilens.io.tables.joining import joined
from attrilens.io.tables.labels import read_dataset

OBJECT = (
    "<object><name>cat</name><bndbox><xmin>{0}</xmin><ymin>5</ymin><xmax>50</xmax><ymax>60</ymax>"
    "</bndbox></object>"
)
BOX = '<box label="cat" xtl="5" ytl="5" xbr="50" ybr="60"/>'


def counts(source, **options):
    """How many objects a finder is taught in each picture."""
    scenes = scenes_of(read_dataset(Path(source), **options))
    assert all(picture.source.is_file() for picture in scenes.pictures)
    return {
        picture.source.stem: int((scenes.objects.pictures == place).sum())
        for place, picture in enumerate(scenes.pictures)
    }


def coco(names, boxed, crowd=""):
    annotations = [
        {"image_id": name, "category_id": 1, "bbox": [5, 5, 40, 40], "iscrowd": name in crowd}
        for name in boxed + crowd
    ]
    images = [{"id": name, "file_name": f"{name}.png"} for name in names]
    return {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "cat"}]}


def test_coco_pictures_without_annotations_are_empty_but_are_no_rows(put):
    for name in "abcd":
        put(f"elsewhere/deep/{name}.png")
    put("set.json", coco("abcd", "a", crowd="d"))
    assert counts("set.json", images=Path("elsewhere")) == {"a": 1, "b": 0, "c": 0}
    assert read_inputs("set.json", images=Path("elsewhere"))[1].image.tolist() == ["a.png"]


def test_each_split_has_its_own_and_one_without_annotations_has_none(put):
    for split, names, boxed in ("train", "ab", "a"), ("val", "cd", "c"), ("test", "ef", ""):
        put(f"set/annotations/instances_{split}.json", coco(names, boxed))
        for name in names:
            put(f"set/images/{split}/{name}.png")
    assert counts("set", part="training") == {"a": 1, "b": 0}
    assert counts("set", part="evaluation") == {"c": 1, "d": 0}


def test_voc_files_without_objects_and_boxes_without_area(put):
    files = {"a": OBJECT.format(5) + OBJECT.format(50), "b": "", "c": OBJECT.format(5), "d": ""}
    for name, objects in files.items():
        put(f"set/JPEGImages/{name}.png")
        put(f"set/Annotations/{name}.xml", f"<annotation>{objects}</annotation>")
    put("set/ImageSets/Main/train.txt", "a\nb")
    put("set/ImageSets/Main/test.txt", "c\nd")
    assert counts("set", part="training") == {"a": 1, "b": 0}
    assert counts("set", part="evaluation") == {"c": 1, "d": 0}


def test_yolo_backgrounds_are_few_and_more_are_work_to_do(put):
    line = "0 0.5 0.5 0.2 0.2"
    folders = {"done": {"a": line, "b": "", "c": None}, "begun": {"d": line, "e": None, "f": None}}
    for folder, texts in folders.items():
        for name, text in texts.items():
            put(f"set/images/{folder}/{name}.png")
            if text is not None:
                put(f"set/labels/{folder}/{name}.txt", text)
    assert counts("set") == {"a": 1, "b": 0, "c": 0, "d": 1}


def test_cvat_frames_that_nobody_reached_are_not_empty(put):
    frames = [BOX, "", BOX, "", "", "", "", "", BOX, BOX, ""]
    images = "".join(
        f'<image id="{n}" name="{put(f"{n}.png")}">{shapes}</image>'
        for n, shapes in enumerate(frames)
    )
    jobs = "".join(f"<segment><start>{start}</start></segment>" for start in (0, 7))
    meta = f"<meta><task><segments>{jobs}</segments></task></meta>"
    put("task.xml", f"<annotations>{meta}{images}</annotations>")
    assert counts("task.xml") == {"0": 1, "1": 0, "2": 1, "7": 0, "8": 1, "9": 1, "10": 0}


def test_label_studio_tasks_count_once_they_are_submitted(put):
    value = {"x": 5, "y": 5, "width": 40, "height": 40, "rectanglelabels": ["cat"]}
    region = {"from_name": "label", "value": value, "original_width": 100, "original_height": 80}
    annotations = {
        "boxed": [{"result": [region]}],
        "empty": [{"result": []}],
        "skipped": [{"result": [], "was_cancelled": True}],
        "waiting": [],
    }
    tasks = [
        {"data": {"image": str(put(f"{name}.png"))}, "annotations": done}
        for name, done in annotations.items()
    ]
    assert counts(put("tasks.json", tasks)) == {"boxed": 1, "empty": 0}


@pytest.mark.parametrize(("checked", "taught"), [("", {"a": 1}), ("x", {"a": 1, "b": 2, "c": 0})])
def test_pictures_with_a_models_boxes_wait_until_those_are_checked(put, checked, taught):
    for name in "abc":
        put(f"{name}.png")
    lines = [
        "image,xmin,ymin,xmax,ymax,class,model_labelled,row_checked",
        "a.png,5,5,50,60,cat,,",
        "b.png,5,5,50,60,cat,,",
        f"b.png,50,5,90,60,cat,(found); class=cat,{checked}",
        "c.png,,,,,,,",
    ]
    assert counts(put("table.csv", "\n".join(lines))) == taught


def test_another_tables_boxes_count_where_an_export_is_unfinished(put):
    put("a.png")
    header = "image,xmin,ymin,xmax,ymax,class,model_labelled\n"
    own = put("own.csv", header + "a.png,5,5,50,60,cat,")
    found = put("found.csv", header + "a.png,6,6,50,60,cat,(found); class=cat")
    scenes = scenes_of(joined([read_dataset(own), read_dataset(found)]))
    assert scenes.objects.boxes.tolist() == [[5, 5, 50, 60]]


def test_a_finders_boxes_with_several_classes_stay_a_models(put):
    document = coco("abcde", "abcde")
    document["categories"].append({"id": 2, "name": "dog"})
    document["annotations"] = [
        box | {"category_id": n, "attributes": {"model_labelled": f"(found); class={name}"}}
        for box in document["annotations"]
        for n, name in ((1, "cat"), (2, "dog"))
    ]
    dataset = read_dataset(put("found.json", document))
    assert not dataset.answered.any()
    assert scenes_of(dataset).pictures == []


@given(st.lists(st.booleans(), max_size=30))
def test_no_frame_with_an_object_is_undone_and_a_long_blank_end_is(frames):
    assert not any(frames[frames_done(frames) :])
    assert frames_done([*frames, True] + [False] * 31) == len(frames) + 1
    assert frames_done([*frames, True, False]) == len(frames) + 2
