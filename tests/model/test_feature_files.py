import numpy as np
import pandas as pd
import pytest

import attrilens
from attrilens import InputError
from attrilens.core.blocks import rows


@pytest.fixture
def model(album):
    return attrilens.load(album / "model.attrilens")


@pytest.fixture
def table(album):
    return pd.read_csv(album / "labels.csv")


def same_as_from_pictures(model, table, features, album):
    expected = model.predict(table, images=album / "images")
    found = model.predict(table, features=features)
    pd.testing.assert_frame_equal(found, expected, atol=1e-4, check_dtype=False)


@pytest.mark.parametrize("pick", [np.s_[::-1], np.s_[7:40:3], [5, 5, 2]])
def test_a_sorted_or_cut_table_meets_its_own_rows(model, table, album, tmp_path, pick, monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_BYTES", 1)
    table = pd.concat([table.assign(xmin=x, ymin=0, xmax=64, ymax=64) for x in (0, 20, 40)])
    table.iloc[2, 0] = "absent.png"
    attrilens.embed(
        table, images=album / "images", backbone=model.backbone, output=tmp_path / "X.npy"
    )
    same_as_from_pictures(model, table.iloc[pick], tmp_path / "X.npy", album)


def test_shards_of_a_folder_meet_a_table_of_bare_names(model, table, album, tmp_path):
    files = sorted((album / "images").iterdir())
    for i, part in enumerate((files[60:], files[:60])):
        attrilens.embed(part, backbone=model.backbone, output=tmp_path / f"{i}.npy")
    same_as_from_pictures(model, table, tmp_path, album)
    assert attrilens.train(table, features=tmp_path).summary["validation"]["mean_auc"] > 0.95


def test_what_the_file_cannot_match_is_named(model, table, album, tmp_path):
    boxed = pd.concat([table.assign(xmin=x, ymin=0, xmax=64, ymax=64) for x in (0, 20)])
    attrilens.embed(
        boxed, images=album / "images", backbone=model.backbone, output=tmp_path / "X.npy"
    )
    for other, message in [
        (boxed.replace("003.png", "new.png"), "no row for 'new.png'"),
        (boxed.assign(xmin=5), r"no row for '000.png' with the box \(5,"),
        (table, "several pictures or boxes that may be '000.png'"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict(other, features=tmp_path / "X.npy")


def test_a_table_without_names_still_matches_by_position(model, table, album, tmp_path):
    attrilens.embed(
        table, images=album / "images", backbone=model.backbone, output=tmp_path / "X.npy"
    )
    assert (
        model.evaluate(table.drop(columns="image"), features=tmp_path / "X.npy")["mean_auc"] > 0.99
    )
