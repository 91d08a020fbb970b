import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import attrilens
from attrilens.cli import main
from attrilens.io.tables.labels import read_dataset
from attrilens.io.tables.table import read_table
from tests.browser import MARKS, MARKUP


@pytest.fixture
def boxes(album):
    table = pd.read_csv(album / "labels.csv")[["image"]][:8]
    return table.assign(id=range(70, 78), image_id=range(20, 28), xmin=2, ymin=0, xmax=60, ymax=64)


@pytest.fixture
def trained(album):
    return attrilens.load(album / "model.attrilens")


def assert_same_answers(path, album, said):
    labels = read_dataset(path, images=album / "images")
    assert [picture.box for picture in labels.pictures] == [(2, 0, 60, 64)] * 8
    assert list(map(int, labels.carried.image_id)) == list(range(20, 28))
    assert [labels.class_names[c] for c in labels.y] == said["class"].tolist()
    top = labels.Y[:, [name.startswith("top") for name in labels.schema.columns]]
    assert top.T.tolist() == [(said.top > 0.5).tolist()]


@pytest.mark.parametrize(
    ("format", "unchecked", "checked"),
    [
        ("coco", '"row_checked": false', '"row_checked": true'),
        ("cvat", '"row_checked">false', '"row_checked">true'),
    ],
)
def test_answers_come_back_as_a_models_until_they_are_checked(
    trained, boxes, album, tmp_path, format, unchecked, checked
):
    content = trained.annotate(boxes, format, images=album / "images", anyway=True).decode()
    (path := tmp_path / "out").write_text(content)
    labels = read_dataset(path, images=album / "images")
    assert np.isnan(labels.Y).all()
    assert (labels.y < 0).all()
    path.write_text(content.replace(unchecked, checked))
    assert_same_answers(path, album, trained.predict(boxes, images=album / "images", anyway=True))


def test_label_studio_gets_predictions_that_read_back_once_accepted(
    trained, boxes, album, tmp_path
):
    tasks = json.loads(
        trained.annotate(boxes, "label-studio", images=album / "images", anyway=True)
    )
    assert [task["predictions"][0]["result"][0]["id"] for task in tasks] == list(map(str, boxes.id))
    accepted = [task | {"annotations": task["predictions"]} for task in tasks]
    (path := tmp_path / "out.json").write_text(json.dumps(accepted))
    assert_same_answers(path, album, trained.predict(boxes, images=album / "images", anyway=True))


@pytest.mark.parametrize("format", ["coco", "cvat", "label-studio"])
def test_numbers_and_grades_come_back_once_accepted(boxes, album, tmp_path, format):
    table, images = pd.read_csv(album / "labels.csv")[["image"]], album / "images"
    rng, schema = np.random.default_rng(0), {"area": "number"}
    table = table.assign(area=rng.uniform(1, 9, len(table)), wear=rng.integers(0, 3, len(table)))
    model = attrilens.train(table, images=images, schema=schema)
    content = model.annotate(boxes, format, images=images, anyway=True).decode()
    (path := tmp_path / "out").write_text(content)
    if format == "label-studio":
        accepted = json.dumps([t | {"annotations": t["predictions"]} for t in json.loads(content)])
    else:
        assert np.isnan(read_dataset(path, images=images, declared=schema).Y).all()
        accepted = re.sub('(row_checked"(?:: |>))false', r"\1true", content)
    path.write_text(accepted)
    labels = read_dataset(path, images=images, declared=schema)
    said = model.predict(boxes, images=images, anyway=True)
    assert labels.Y[:, labels.schema.find("area")] == pytest.approx(said.area)


def test_json_and_xlsx_hold_the_table_and_text_stays_text(trained, album, tmp_path):
    said = trained.predict(album / "images")
    assert {"=all", MARKUP} <= set(said["class"])
    for name in "out.json", "out.xlsx":
        line = ["predict", album / "model.attrilens", album / "images", "-o", tmp_path / name]
        assert CliRunner().invoke(main, list(map(str, line))).exit_code == 0
    records = pd.DataFrame(json.loads((tmp_path / "out.json").read_text()))
    np.testing.assert_allclose(records[MARKS], said[MARKS])
    column = read_table(tmp_path / "out.xlsx").column("class")
    assert [column.texts[code] for code in column.codes] == said["class"].tolist()
