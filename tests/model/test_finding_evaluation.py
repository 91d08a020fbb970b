import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import attrilens
from attrilens.cli import main
from attrilens.core.finding.boxes import iou
from attrilens.core.progress import silent
from tests.finding_fixtures import tray_model, trays

BOX = ["xmin", "ymin", "xmax", "ymax"]


@pytest.fixture
def table():
    return pd.read_csv(trays() / "test.csv").astype(dict.fromkeys(BOX, "Int64"))


def evaluated(table, model=None, **how):
    return (model or tray_model()).evaluate(table, trays(), progress=silent, **how)


def finds(model, **how):
    return model.find(trays() / "test.csv", progress=silent, **how).dropna(subset="score")


def test_the_figures_are_of_what_find_gives(table):
    model = tray_model()
    figures, found, labelled = evaluated(table)["finding"], finds(model), table.dropna()
    assert (figures["pictures"], figures["objects"]) == (6, len(labelled))
    excess = found.image.value_counts().sub(labelled.image.value_counts(), fill_value=0)
    assert figures["found"] == len(found)
    assert figures["count_error"] == pytest.approx(excess.abs().sum() / 6)
    assert figures["count_bias"] == pytest.approx(excess.sum() / 6)
    low, high = figures["intervals"]["map50"]
    assert 0 < low < figures["map50"] <= high


def test_a_models_own_finds_are_all_right_and_described_as_it_does():
    model = tray_model()
    model.add_class("twin", has="colour=red", max_cost=0.5, progress=silent)
    found = finds(model, anyway=True)
    assert "twin" in set(found["class"])
    figures = evaluated(found[["image", *BOX, "class", "colour"]], model).to_dict()
    assert figures["finding"]["precision"] == figures["finding"]["recall"] == 1
    assert "twin" in [row["name"] for row in figures["finding"]["classes"]]
    described = figures["found_objects"]
    assert (described["rows"], described["class_accuracy"]) == (len(found), 1)
    assert described["named"][0]["accuracy"] == pytest.approx(1)


def test_only_the_objects_that_were_found_are_described(table):
    found, labelled = finds(tray_model()), table.dropna()
    same_picture = labelled.image.to_numpy()[:, None] == found.image.to_numpy()
    overlap = iou(labelled[BOX].to_numpy(float), found[BOX].to_numpy(float)) * same_picture
    table.loc[len(table)] = labelled.iloc[0].copy()
    table.loc[len(table) - 1, BOX] = [0, 0, 6, 6]
    assert evaluated(table)["found_objects"]["rows"] == (overlap.max(axis=1) >= 0.5).sum()


def test_a_class_that_it_lacks_is_left_out_with_a_note(table):
    name = table["class"].mode()[0]
    count = (table["class"] == name).sum()
    result = evaluated(table.replace({"class": {name: "weevil"}}))
    assert result["finding"]["objects"] == len(table.dropna()) - count
    assert f"{count} objects of classes that it does not look for: weevil" in " ".join(result.notes)
    (row,) = (row for row in result["finding"]["classes"] if row["name"] == name)
    assert (row["objects"], row["precision"], row["ap50"]) == (0, 0, None)


def test_named_classes_alone_are_measured(table):
    name = table["class"].mode()[0]
    (expected,) = (row for row in evaluated(table)["finding"]["classes"] if row["name"] == name)
    assert evaluated(table, classes=[name])["finding"]["classes"] == [expected]


def test_bare_boxes_are_found_whatever_their_class_and_training_pictures_are_noticed(tmp_path):
    result = evaluated(pd.read_csv(trays() / "train.csv")[["image", *BOX]].head(5))
    assert [row["name"] for row in result["finding"]["classes"]] == ["object"]
    assert "found_objects" not in result.to_dict()
    assert "say nothing of new pictures" in " ".join(result.notes)
    result.save_report(tmp_path / "report.html")


def test_empty_pictures_alone_give_a_count_of_false_finds(table, tmp_path):
    result = evaluated(pd.DataFrame({"image": table.image.unique()}).assign(**dict.fromkeys(BOX)))
    figures = result["finding"]
    assert (figures["objects"], figures["map50"], figures["precision"]) == (0, None, 0)
    assert figures["count_bias"] == pytest.approx(len(finds(tray_model())) / 6)
    result.save_report(tmp_path / "report.html")


def test_a_table_without_boxes_marks_no_picture_as_empty(table):
    result = evaluated(table.drop_duplicates("image")[["image", "class"]])
    assert "finding" not in result.to_dict()
    assert "Finding is not measured" in " ".join(result.notes)


def test_an_unreadable_picture_is_no_miss(table):
    lost = table.image == table.image[0]
    table.loc[lost, "image"] = "train.csv"
    figures = evaluated(table)["finding"]
    assert (figures["pictures"], figures["objects"]) == (5, len(table[~lost].dropna()))


def test_the_command_prints_and_compares_the_figures(tmp_path):
    tray_model().save(path := tmp_path / "model.attrilens", progress=silent)
    assert attrilens.load(path).summary["finding"] == tray_model().summary["finding"]

    def printed(*more):
        result = CliRunner().invoke(main, ["evaluate", str(path), str(trays() / "test.csv"), *more])
        assert result.exit_code == 0, result.output
        return result.stdout

    figures = json.loads(printed("--json", "--against", str(path)))
    map50, same = figures["finding"]["map50"], figures["against"]["figures"][0]
    assert [same[key] for key in ("figure", "this", "low", "high")] == ["map50", map50, 0, 0]
    (line,) = (line for line in printed().splitlines() if "mAP at IoU 0.5" in line)
    assert f"{100 * map50:.1f}%" in line
    assert np.isfinite(figures["found_objects"]["intervals"]["mean_auc"]).all()
