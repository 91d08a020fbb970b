import numpy as np
import pandas as pd
import pytest

import attrilens
from attrilens.core.finding.boxes import iou
from attrilens.core.progress import Notes, silent
from attrilens.errors import InputError
from attrilens.images.backbones.tokeniser import Tokeniser
from attrilens.storage.archive import read_archive, write_archive
from tests.finding_fixtures import tray_model, trays

BOX = ["xmin", "ymin", "xmax", "ymax"]


@pytest.fixture(scope="module")
def truth():
    return pd.read_csv(trays() / "test.csv")


@pytest.fixture(scope="module")
def found():
    return tray_model().find(trays() / "test.csv", progress=silent)


def test_unseen_trays_give_their_beetles_with_class_and_attributes(truth, found):
    right = []
    for name, beetles in truth.dropna(subset="xmin").groupby("image"):
        rows = found[found.image == name]
        overlap = iou(beetles[BOX].to_numpy(float), rows[BOX].to_numpy(float))
        best = rows.iloc[overlap.argmax(axis=1)]
        same = best[["class", "colour"]].to_numpy() == beetles[["class", "colour"]].to_numpy()
        right += (same & (overlap.max(axis=1) > 0.5)[:, None]).tolist()
    assert (np.mean(right, axis=0) > 0.65).all()
    assert abs(found.score.count() - len(right)) <= 3


def test_a_row_is_the_box_then_what_predict_says_of_it(found):
    objects = found.dropna(subset="xmin").reset_index(drop=True)
    predicted = tray_model().predict(objects[["image", *BOX]], images=trays(), progress=silent)
    assert list(found.columns) == ["image", *BOX, "score", *predicted.columns[5:]]
    pd.testing.assert_frame_equal(
        objects[tray_model().attributes], predicted[tray_model().attributes]
    )
    alike = objects["class"] == predicted["class"]
    assert objects.class_probability[alike].equals(predicted.class_probability[alike])
    assert (objects.class_probability[~alike] < 0.5).all()


def test_empty_and_unreadable_pictures_keep_a_blank_row_in_their_place(truth):
    names = truth.image.unique()
    inputs = [trays() / names[5], b"no picture", trays() / names[0]]
    rows = tray_model().find(inputs, progress=(notes := Notes()))
    assert rows.status[0] == "no objects"
    assert "not an image" in rows.status[1]
    assert rows.xmin.isna().tolist() == [True, True] + [False] * (len(rows) - 2)
    assert "1 of 3 pictures could not be read" in notes.texts[0]
    counts = tray_model().count(inputs, progress=silent).drop(columns="image")
    assert counts.iloc[1].isna().all()
    assert counts.iloc[[0, 2]].sum(axis=1).tolist() == [0, len(rows) - 2]
    assert list(tray_model().find(inputs[0], progress=silent).columns) == list(rows.columns)


def test_counts_are_those_of_the_rows_and_a_low_threshold_only_adds_rows(truth, found):
    counts = tray_model().count(trays() / "test.csv", progress=silent).set_index("image")
    expected = pd.crosstab(found.image, found["class"]).reindex_like(counts).fillna(0)
    assert (counts == expected).all(axis=None)
    weak = tray_model().count(trays() / "test.csv", 0.01, progress=silent).set_index("image")
    assert (weak >= counts).all(axis=None)
    assert weak.sum(axis=None) > counts.sum(axis=None)
    stags = tray_model().count(trays() / "test.csv", classes="Stag", progress=silent)
    assert stags.set_index("image").equals(counts[["stag"]])


@pytest.mark.parametrize("threshold", [50, -0.1, float("nan"), "0.5"])
def test_a_threshold_that_is_no_score_is_refused(threshold):
    with pytest.raises(InputError, match="from 0 to 1"):
        tray_model().find(trays() / "test.csv", threshold)


def test_a_removed_class_is_not_found_and_an_added_one_names_objects(found):
    model = tray_model().remove_class("rhino")
    without = model.find(trays() / "test.csv", progress=silent).dropna(subset="xmin")
    others = found[found["class"].notna() & (found["class"] != "rhino")]
    assert (
        without[[*BOX, "class"]].to_numpy().tolist() == others[[*BOX, "class"]].to_numpy().tolist()
    )

    stags = found[found["class"] == "stag"][["image", *BOX]]
    model.add_class("giant", examples=stags, images=trays(), max_cost=1, progress=silent)
    renamed = model.find(trays() / "test.csv", progress=silent)
    giants = renamed[renamed["class"] == "giant"]
    assert 0 < len(giants) == len(giants.merge(stags))
    assert model.count(trays() / "test.csv", progress=silent)["giant"].sum() == len(giants)


def test_a_saved_model_finds_the_same_and_reads_a_known_picture_once(found, tmp_path, monkeypatch):
    tray_model().save(path := tmp_path / "trays.attrilens")
    loaded = attrilens.load(path)
    assert loaded.contents.finder.key == tray_model().contents.finder.key
    monkeypatch.setattr(Tokeniser, "tokens", None)
    pd.testing.assert_frame_equal(loaded.find(trays() / "test.csv", progress=silent), found)

    _, header, arrays = read_archive(path)
    write_archive(path, header, arrays | {"finder/thresholds": np.ones(2)})
    with pytest.raises(InputError, match="do not fit together"):
        attrilens.load(path)


def test_a_click_on_a_beetles_centre_gives_its_box(truth):
    finder, overlaps = tray_model().contents.finder, []
    for row in truth.dropna(subset="xmin").itertuples():
        data = (trays() / row.image).read_bytes()
        clicked = finder.box_at(data, (row.xmin + row.xmax) / 2, (row.ymin + row.ymax) / 2)
        overlaps.append(
            iou(clicked.boxes, np.array([[row.xmin, row.ymin, row.xmax, row.ymax]]))[0, 0]
        )
    assert np.median(overlaps) > 0.7
