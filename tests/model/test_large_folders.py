"""What large folders get, tried on a small one: features on disk, and scores that are kept."""

import pickle
import shutil
from copy import copy

import numpy as np
import pandas as pd
import pytest

import attrilens
from attrilens.core.blocks import row_file
from attrilens.core.blocks.rows import Rows
from attrilens.core.predictor import Predictor
from attrilens.core.progress import CallbackProgress, Notes
from attrilens.dataset.features import Features
from attrilens.images import embed, seen_files
from attrilens.images.picture import Picture
from attrilens.model import kept_scores, search


@pytest.fixture
def images(album, tmp_path, monkeypatch):
    monkeypatch.setenv("ATTRILENS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(seen_files, "SETTLING_SECONDS", -1)
    return shutil.copytree(album / "images", tmp_path / "images")


@pytest.fixture
def small(album):
    return attrilens.load(album / "model.attrilens")


def test_features_on_disk_give_the_same_model_and_files(
    album, small, images, tmp_path, monkeypatch
):
    (images / "007.png").write_text("damaged")

    def results():
        model = attrilens.train(album / "labels.csv", images, backbone=small.backbone)
        X = attrilens.embed(images, backbone=small.backbone, output=tmp_path / "X.npy")
        X += 1  # The caller owns it.
        np.testing.assert_array_equal(X, np.load(tmp_path / "X.npy") + 1)
        return model.predict(images), (tmp_path / "X.npy").read_bytes()

    expected = results()
    monkeypatch.setattr(row_file, "MOST_IN_MEMORY", 0)
    found = results()
    pd.testing.assert_frame_equal(found[0], expected[0])
    assert found[1] == expected[1]
    assert all(path.is_dir() for path in (tmp_path / "cache").glob("tmp*"))


def test_a_pool_on_disk_grows_and_passes_over_failures(small, images, monkeypatch):
    (images / "003.png").write_text("damaged")
    expected = attrilens.embed(images, backbone=small.backbone)
    monkeypatch.setattr(row_file, "MOST_IN_MEMORY", 0)
    monkeypatch.setattr(embed, "LARGEST_PART", 16)
    pictures = list(map(Picture, sorted(images.iterdir())))
    pool = embed.Embedding(pictures[:50], small.backbone)

    def grow_within_a_part(stage, done, total):
        if done > 20 and len(pool.pictures) == 50:
            pool.extend(pictures[50:])

    pool.fill(CallbackProgress(grow_within_a_part))
    assert isinstance(pool.features, row_file.RowFile)
    np.testing.assert_array_equal(pool.features[:], expected)
    some = Features.of(pool, pd.DataFrame({"image": list("abc")}), np.r_[99, 3, 1])
    assert list(some.problems) == [1]
    np.testing.assert_array_equal(some.X.load(), expected[[99, 1]])


def test_rows_on_disk_travel_to_a_worker(tmp_path):
    X, file = np.arange(40.0).reshape(10, 4), row_file.RowFile((10, 4), tmp_path)
    file[:] = X
    (block,) = Rows.of(file).select(X[:, 0] > 20).blocks
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(block)).load(), X[6:])


def test_features_stay_in_memory_where_the_cache_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr(row_file, "MOST_IN_MEMORY", 0)
    (tmp_path / "file").touch()
    assert isinstance(row_file.empty_rows(5, 4, tmp_path), row_file.RowFile)
    assert isinstance(row_file.empty_rows(5, 4, tmp_path / "file"), np.ndarray)


def test_kept_scores_follow_the_folder_and_the_model(small, images, tmp_path, monkeypatch):
    scored, score = [], Predictor.score_trained

    def count(model):
        """How many rows a search scores. Its result must be that of one which keeps nothing."""
        monkeypatch.setattr(search, "FEWEST_PICTURES", 10**9)
        expected = model.search("top and not class=dot", images, progress=(notes := Notes()))
        monkeypatch.setattr(search, "FEWEST_PICTURES", 10)
        scored.clear()
        found = model.search("top and not class=dot", images, progress=(same := Notes()))
        pd.testing.assert_frame_equal(found.sort_index(), expected.sort_index(), atol=1e-4)
        assert same.texts == notes.texts
        return sum(scored)

    monkeypatch.setattr(
        Predictor, "score_trained", lambda own, X: scored.append(len(X)) or score(own, X)
    )
    assert [count(small), count(small)] == [120, 0]
    with (images / "005.png").open("wb") as file:
        file.write((images / "006.png").read_bytes() + b"other")
    (images / "007.png").write_text("damaged")
    assert [count(small), count(small)] == [1, 0]
    for name in "abcde":
        assert count(copy(small).add_class(name, has="top")) == 119
    assert len(list((tmp_path / "cache/scores").iterdir())) == kept_scores.KEPT_MODELS
