"""Answers that go through CVAT land on their own pictures, and never come back as a person's."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import attrilens
from attrilens.io.tables.labels import read_dataset
from tests.cvat import RefusedError, Task

NAMES = [f"{number:03}.png" for number in range(16)]
BOXES = pd.DataFrame({"image": NAMES}).assign(xmin=2, ymin=0, xmax=60, ymax=64)
TAGS = ["a", "b", "a, b"]
SCHEMA = dict.fromkeys(("id", "score", "rotation", "occluded"), "yes/no") | {
    "marks": {"values": TAGS, "several": True, "separator": ";"},
    "area": "number",
}
EVERY_WAY = pytest.mark.parametrize(
    ("out", "back"), [(out, back) for out in ("cvat", "coco") for back in ("xml", "coco", "voc")]
)


@pytest.fixture(scope="module")
def model(album):
    """Some attributes have names that CVAT or our reader uses, and some are noise."""
    table, rng = pd.read_csv(album / "labels.csv"), np.random.default_rng(0)
    marks = np.where(table.top == "Y", "a; b", np.where(table.middle == "Y", "a, b", "none"))
    table = table[["image", "class", "colour"]].assign(
        **dict.fromkeys(("id", "score"), table.top),
        **dict.fromkeys(("rotation", "occluded"), table.middle),
        marks=marks,
        area=table.index % 17 / 4,
        noise=rng.random(len(table)) < 0.5,
        luck=rng.choice(["good", "bad"], len(table)),
    )
    backbone = str(album / "pixels.onnx")
    return attrilens.train(table, album / "images", schema=SCHEMA, backbone=backbone)


@pytest.fixture
def written(model, album):
    def write(format, **how):
        return model.annotate(BOXES, format, images=album / "images", **{"anyway": True} | how)

    return write


@pytest.fixture
def returned(model, album, tmp_path):
    def read(task, format, **how):
        folder = task.export(format, tmp_path / str(len(list(tmp_path.iterdir()))))
        return read_dataset(folder, images=album / "images", schema=model.contents.schema, **how)

    return read


def by_hand(labels, keep_marks):
    """The labels as someone would declare them: with checkboxes, and no value for "not set"."""
    for label in labels:
        own = [a for a in label["attributes"] if keep_marks or "_" not in a["name"]]
        for attribute in (each for each in own if each["input_type"] == "select"):
            values = attribute["values"][1:]
            if values == ["true", "false"]:
                attribute["input_type"], values = "checkbox", ["false"]
            attribute |= {"values": values, "default_value": values[0]}
        label["attributes"] = own
    return labels


@EVERY_WAY
def test_only_what_people_changed_or_checked_comes_back(model, album, written, returned, out, back):
    task = Task(NAMES, json.loads(written("cvat-labels"))).upload(written(out))
    assert not returned(task, back).answered.any()

    said = model.predict(BOXES, images=album / "images", anyway=True)
    task.shapes[3].attributes["colour"] = other = {"red": "green", "green": "red"}[said.colour[3]]
    labels = returned(task, back)
    assert np.argwhere(labels.Y == 1).tolist() == [[3, labels.schema.find(f"colour={other}")]]
    assert labels.answered.sum() == 1

    for shape in task.shapes:
        shape.attributes |= {"row_checked": "true", "colour": said.colour[shape.frame]}
    labels = returned(task, back)
    assert [picture.box for picture in labels.pictures] == [(2, 0, 60, 64)] * len(NAMES)
    assert [labels.class_names[y] for y in labels.y] == said["class"].tolist()
    found = pd.DataFrame(labels.Y, columns=labels.schema.columns)
    assert found.pop("area").tolist() == pytest.approx(said.area.tolist())
    expected = said[found.columns] > 0.5
    sure = (said[found.columns] - 0.5).abs() > 0.25
    assert not found.isna().any(axis=None)
    assert ((found == 1) == expected)[sure].all(axis=None)
    assert found["marks=a, b"].sum() > 0 and not (found["marks=a, b"] * found["marks=a"]).any()


@EVERY_WAY
@pytest.mark.parametrize("labels_by", ["us", "hand"])
def test_withheld_answers_do_not_come_back_as_defaults(written, returned, out, back, labels_by):
    declared = json.loads(written("cvat-labels"))
    declared = declared if labels_by == "us" else by_hand(declared, keep_marks=True)
    task = Task(NAMES, declared).upload(written(out, sure=0.9))
    assert not any("noise" in shape.attributes["model_labelled"] for shape in task.shapes)
    assert not returned(task, back).answered.any()

    task.shapes[2].attributes["noise"] = "false" if labels_by == "us" else "true"
    labels = returned(task, back)
    assert labels.answered.sum() == 1
    assert labels.Y[2, labels.schema.find("noise")] == (labels_by == "hand")


@pytest.mark.parametrize(
    ("out", "back"), [("cvat", "xml"), ("coco", "xml"), ("coco", "coco"), ("coco", "voc")]
)
def test_answers_whose_marks_were_dropped_are_no_labels(written, returned, out, back):
    task = Task(NAMES, by_hand(json.loads(written("cvat-labels")), False)).upload(written(out))
    with pytest.raises(attrilens.InputError, match="imports_checked = true"):
        returned(task, back)
    assert (
        returned(task, back, declared={"_table": {"imports_checked": True}}).answered[:, -1].all()
    )

    # A person draws one anew, and moves another.
    task.shapes[0].source, task.shapes[0].rotation = "manual", 0
    task.shapes[1].source, task.shapes[1].box = "semi-auto", [5, 5, 50, 50]
    labels = returned(task, back)
    assert np.flatnonzero(labels.answered.any(axis=1)).tolist() == [0]
    assert "15 shapes or tags" in " ".join(labels.notes)


def test_tags_whose_marks_were_dropped_are_no_labels(model, album, written, returned):
    task = Task(NAMES, by_hand(json.loads(written("cvat-labels")), False))
    task.upload(model.annotate(NAMES, "cvat", images=album / "images", anyway=True))
    assert [shape.box for shape in task.shapes] == [None] * len(NAMES)
    with pytest.raises(attrilens.InputError, match="came into CVAT from a model"):
        returned(task, "xml")


def test_marks_that_cvat_cut_short_leave_no_answer_unmarked(written, returned):
    task = Task(NAMES, json.loads(written("cvat-labels"))).upload(written("cvat"))
    task.shapes[0].attributes["model_labelled"] = ("class=dot; " * 400)[:4096]
    assert not returned(task, "xml").answered.any()


def test_a_withheld_class_is_no_class(written, returned):
    task = Task(NAMES, json.loads(written("cvat-labels"))).upload(written("cvat", sure=0.999))
    for shape in task.shapes:
        shape.attributes["row_checked"] = "true"
    labels = returned(task, "xml")
    assert (labels.class_names, set(labels.y)) == ((), {-1})


@pytest.mark.parametrize("format", ["cvat", "coco"])
def test_answers_land_on_their_own_pictures_or_not_at_all(
    model, album, written, tmp_path, monkeypatch, format
):
    monkeypatch.chdir(tmp_path)
    (photos := tmp_path / "photos" / "more").mkdir(parents=True)
    for name in NAMES:
        shutil.copy(album / "images" / name, photos / f"p{name}")
    shutil.copy(album / "images/020.png", photos.parent / "top.png")
    names, declared = (
        ["top.png", *(f"more/p{n}" for n in NAMES)],
        json.loads(written("cvat-labels")),
    )
    content = model.annotate("photos", format, anyway=True)
    said = model.predict(names, images="photos", anyway=True).set_index("image")["class"]

    task = Task([*names, "a first picture.png"], declared).upload(content)
    assert {task.names[shape.frame]: shape.label for shape in task.shapes} == said.to_dict()
    with pytest.raises(RefusedError, match="Could not match"):
        Task([f"elsewhere/{name}" for name in [*names, "z.png"]], declared).upload(content)
    within = model.annotate("photos", format, images=".", anyway=True)
    assert len(Task([f"photos/{name}" for name in names], declared).upload(within).shapes) == 17

    (tmp_path / "out.txt").write_bytes(content)
    assert all(picture.source.is_file() for picture in read_dataset("out.txt").pictures)


def test_a_tables_backslashes_are_written_as_slashes(model, album):
    table = pd.DataFrame({"image": ["images\\000.png"], "image_id": [7]})
    (image,) = json.loads(model.annotate(table, "coco", images=album))["images"]
    assert (image["id"], image["file_name"]) == (7, "images/000.png")


def test_an_attribute_is_declared_for_its_own_classes(album):
    schema = {"top": {"only_for": ["dot", "bar"]}}
    how = {"schema": schema, "backbone": str(album / "pixels.onnx")}
    model = attrilens.train(album / "labels.csv", album / "images", **how)
    labels = json.loads(model.annotate(album / "images/000.png", "cvat-labels"))
    with_top = [each["name"] for each in labels if "top" in (a["name"] for a in each["attributes"])]
    assert with_top == ["bar", "dot", "unknown"]
