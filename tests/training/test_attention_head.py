"""The default's attention head, from training to each thing that users do with such a model."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import msgspec
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from PIL import Image

import attrilens
from attrilens import InputError
from attrilens.core.blocks.rows import Rows
from attrilens.core.progress import Notes, silent
from attrilens.dataset.features import Features
from attrilens.images import describing
from attrilens.images.backbones.devices import CPU_PROVIDER
from attrilens.images.backbones.dinov2 import DEFAULT, PRESETS
from attrilens.images.cache import cache_folder
from attrilens.images.picture import Picture
from attrilens.model.batch import from_pictures, with_head
from attrilens.model.job import Job
from attrilens.model.where import _mix_for
from attrilens.storage.archive import read_archive, write_archive
from attrilens.training.thorough import advice
from attrilens.web import create_app, create_labelling_app
from tests.web.conftest import settled

__all__ = ["settled"]

PLAIN = PRESETS[DEFAULT]


@pytest.fixture
def no_network(specks, monkeypatch):
    """The cache has all of the pictures, and none may be decoded again."""
    attrilens.embed(specks.images, progress=silent)
    monkeypatch.setattr(describing, "describe_chunk", lambda *_, **__: pytest.fail("embedded"))


@pytest.fixture
def own_cache(specks, tmp_path, monkeypatch):
    """A cache that has the network, and no picture."""
    shutil.copytree(cache_folder() / "backbones", tmp_path / "cache/backbones")
    monkeypatch.setenv("ATTRILENS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def headless(specks):
    """What the same rows give as features, where no head can be."""
    attrilens.embed(specks.table, images=specks.images, output=specks.folder / "plain.npy")
    return attrilens.train(specks.table, features=specks.folder / "plain.npy")


@pytest.fixture(scope="module")
def retrained(specks):
    """A second model, whose head is another."""
    return attrilens.train(specks.table[:-10], specks.images, backbone=specks.model().backbone)


def marked(model, specks, **how):
    return model.predict(specks.new, images=specks.images, anyway=True, **how)["marked"].to_numpy()


def log_loss(truth, P):
    return -np.log(np.where(truth, P, 1 - P).clip(1e-5)).mean()


def test_the_head_is_better_on_new_pictures_and_its_figures_say_so(specks, headless):
    model, truth = specks.model(), specks.new["marked"]
    assert headless.backbone == PLAIN != model.backbone
    assert log_loss(truth, marked(model, specks)) < 0.7 * log_loss(truth, marked(headless, specks))
    assert model.summary["attention_gain"] > 0.05
    assert "attention_gain" not in headless.summary
    figures = [each.summary["validation"]["class_accuracy"] for each in (headless, model)]
    assert figures[0] < figures[1] < 1


def test_a_head_that_does_not_help_is_left_out(specks):
    steps, rng = [], np.random.default_rng(0)
    table = specks.table[["image"]].assign(lot=rng.random(len(specks.table)) < 0.5)
    model = attrilens.train(table, specks.images, progress=lambda stage, *_: steps.append(stage))
    assert "Training the attention head" in steps
    assert model.backbone == PLAIN


@pytest.mark.parametrize("why", ["few rows", "few groups", "many rows", "paper", "by class"])
def test_no_head_is_tried_where_it_cannot_help(specks, why, monkeypatch):
    monkeypatch.setattr("attrilens.model.attention.fit_ensemble", lambda *_: pytest.fail("tried"))
    table, how = specks.table, {}
    if why == "few rows":
        table = table[:100]
    elif why == "few groups":
        table, how = table.assign(tile=table.index // 4), {"group": "tile"}
    elif why == "many rows":
        monkeypatch.setattr("attrilens.model.attention.MOST_ROWS", len(table) - 1)
    elif why == "paper":
        how = {"method": "paper", "n_components": 2}
    else:
        signatures = pd.DataFrame({"class": ["clean", "pit", "cross"], "marked": [0, 1, 1]})
        table, how = table[["image", "class"]], {"signatures": signatures}
    assert attrilens.train(table, specks.images, **how).backbone == PLAIN


def test_no_head_is_tried_for_labels_that_are_learned_already(beetles, monkeypatch):
    monkeypatch.setattr("attrilens.model.attention.fit_ensemble", lambda *_: pytest.fail("tried"))
    assert attrilens.train(beetles / "labels.csv", beetles / "images").backbone == PLAIN


def test_a_new_head_reads_no_picture_again(specks, no_network):
    model = attrilens.train(specks.table[10:], specks.images)
    assert model.backbone not in (PLAIN, specks.model().backbone)
    assert log_loss(specks.new["marked"], marked(model, specks)) < 0.3


def test_answers_do_not_depend_on_what_the_cache_holds(specks, own_cache):
    model, files = specks.model(), [specks.images / name for name in specks.new["image"][:4]]
    first = attrilens.embed(files, backbone=model.backbone)
    for lost in [], ["heads"], ["heads", "patches"], ["features"]:
        for folder in lost:
            shutil.rmtree(own_cache / folder)
        assert np.array_equal(attrilens.embed(files[::-1], backbone=model.backbone), first[::-1])
    assert np.array_equal(attrilens.embed(files), first[:, : PLAIN.width])


def test_damaged_patches_are_made_again(specks, own_cache):
    backbone, file = specks.model().backbone, specks.images / "1.png"
    first = attrilens.embed(file, backbone=backbone)
    shutil.rmtree(own_cache / "heads")
    with closing(sqlite3.connect(*own_cache.glob("patches/*.sqlite"))) as table, table:
        table.execute("UPDATE features SET vector = zeroblob(length(vector))")
    assert np.array_equal(attrilens.embed(file, backbone=backbone), first)


def test_the_cache_takes_under_30_kb_a_picture(specks):
    def bytes_each(file):
        with closing(sqlite3.connect(file)) as table:
            (count,) = table.execute("SELECT count(*) FROM features").fetchone()
        return file.stat().st_size / count

    files = (cache_folder() / f"{own}/{PLAIN.key}.sqlite" for own in ("features", "patches"))
    assert 25_000 < sum(map(bytes_each, files)) < 29_500


def test_features_from_the_models_backbone_answer_as_pictures_do(specks, tmp_path):
    model, file = specks.model(), tmp_path / "new.npy"
    X = attrilens.embed(specks.new, images=specks.images, backbone=model.backbone, output=file)
    for features in X, file:
        assert np.array_equal(marked(model, specks, features=features), marked(model, specks))


@pytest.mark.parametrize("kind", ["array", "file", "another head's"])
def test_features_without_the_head_get_the_model_without_it(
    specks, headless, retrained, kind, tmp_path
):
    backbone = retrained.backbone if kind == "another head's" else None
    X = attrilens.embed(
        specks.new, images=specks.images, backbone=backbone, output=tmp_path / "x.npy"
    )
    how, notes = {"features": X if kind == "array" else tmp_path / "x.npy"}, Notes()
    model = specks.model()
    model.predict(**how, progress=notes)
    assert "without that head" in notes.texts[0]
    blank = specks.new.assign(marked=None)
    for ask in (
        lambda own: own.predict(**how),
        lambda own: own.predict(**how, sure=0.8),
        lambda own: own.predict(**how, recall={"marked": 0.8}),
        lambda own: own.fill(blank, **how),
        lambda own: own.search("marked", **how),
        lambda own: own.collect(**how).search("marked"),
        lambda own: own.oddness(**how),
        lambda own: own.audit(specks.new, **how),
        lambda own: own.explain(row=1, **how).attributes,
        lambda own: pd.DataFrame(own.evaluate(specks.new, **how)["attributes"]),
    ):
        pd.testing.assert_frame_equal(ask(model), ask(headless), atol=1e-4)


def test_features_that_fit_neither_way_are_refused(specks):
    with pytest.raises(InputError, match="has 7 columns, but the model takes 2,909"):
        specks.model().predict(features=np.zeros((2, 7)))


def test_training_on_a_models_features_leaves_out_its_head(specks, headless, tmp_path):
    file = tmp_path / "x.npy"
    attrilens.embed(
        specks.table, images=specks.images, backbone=specks.model().backbone, output=file
    )
    model = attrilens.train(specks.table, features=file)
    assert model.backbone == PLAIN
    assert model.summary["validation"] == headless.summary["validation"]
    shutil.copy(specks.folder / "labels.csv", tmp_path)
    assert attrilens.label(tmp_path / "labels.csv", features=file).model().backbone == PLAIN


def test_an_added_class_keeps_its_examples_through_retrainings(
    specks, retrained, headless, tmp_path
):
    rng, files = np.random.default_rng(0), [tmp_path / f"{i}.png" for i in range(12)]
    for file in files:
        Image.fromarray(rng.integers(0, 256, (40, 40, 3), np.uint8)).save(file)
    model, path = specks.model().add_class("static", examples=files[:2]), tmp_path / "m.attrilens"
    X = attrilens.embed(files, backbone=model.backbone)
    model.adapt(features=X, classes="static").add_class("wide", features=X[:2]).remove_class("wide")
    model.save(path)
    before = model.added["static"]
    for other in retrained, headless, specks.model():
        attrilens.Model(other.contents).save(path)
        saved = attrilens.load(path)
        assert saved.backbone == other.backbone
        assert np.array_equal(saved.added["static"].mean, before.mean)
        assert np.array_equal(saved.added["static"].pool_mean, before.pool_mean)
        assert set(saved.predict(files[2:])["class"]) == {"static"}
        assert saved.signatures.loc["static"].notna().all()


def test_where_points_at_the_speck(specks):
    def hits(model):
        near = []
        for name in specks.new["image"][specks.new["marked"]][:16]:
            heat = model.where(specks.images / name, "marked")
            peak = np.unravel_index(heat.argmax(), heat.shape)
            near.append(np.abs(peak - specks.places[name]).max() <= 10)
        return sum(near)

    assert hits(specks.model()) >= 14


def test_the_exported_file_has_the_head(specks, headless):
    model = specks.model().add_class("spotty", examples=specks.images / "1.png")
    session = onnxruntime.InferenceSession(model.export())
    pictures = (np.asarray(Image.open(specks.images / name)) for name in specks.new["image"][:12])
    P = np.array([session.run(["probabilities"], {"image": each})[0][0] for each in pictures])
    near, far = (np.abs(P - marked(own, specks)[:12]).mean() for own in (model, headless))
    assert near < far / 3


def test_another_device_gives_nearly_the_same_answers(specks):
    models = specks.model(), attrilens.load(specks.folder / "model.attrilens", device=CPU_PROVIDER)
    here, there = (own.predict(specks.new[:12], images=specks.images)["marked"] for own in models)
    assert 0 < (here - there).abs().mean() < 0.06


def test_the_audit_holds_rows_out_from_a_head_too(specks, headless):
    table = specks.table
    table.loc[[5, 6], "marked"] = [False, True]
    found, without = (own.audit(table, specks.images) for own in (specks.model(), headless))
    found, without = (each[each["attribute"] == "marked"] for each in (found, without))
    assert {5, 6} <= set(found.index)
    assert len(found) < len(without)


def test_training_rows_are_known_again(specks):
    assert specks.model().evaluate(specks.table[:20], specks.images).training_rows == 20


def test_labelling_saves_a_head_and_fills_with_it(specks, tmp_path, no_network):
    labels, output = tmp_path / "labels.csv", tmp_path / "m.attrilens"
    pd.concat([specks.table, specks.new[["image"]]]).to_csv(labels, index=False)
    shutil.copy(specks.folder / "model.attrilens", output)
    work = attrilens.label(labels, specks.images, output=output)
    assert work.fill() == 3 * len(specks.new)
    saved = attrilens.load(output)
    assert saved.summary["attention_gain"] > 0.05
    expected = saved.predict(specks.new, images=specks.images, anyway=True)["class"]
    assert pd.read_csv(labels)["class"][-len(expected) :].tolist() == expected.tolist()


def test_a_picture_that_changed_and_lost_its_patches_is_not_read_as_before(specks, tmp_path):
    images = shutil.copytree(specks.images, tmp_path / "images")
    Image.open(images / "0.png").rotate(90).save(images / "0.png")
    files = [Picture(images / name) for name in ("0.png", "1.png")]
    batch = from_pictures(files, specks.table[:2], PLAIN, Job(silent))
    work = attrilens.label(shutil.copy(specks.folder / "labels.csv", tmp_path), images)
    with closing(sqlite3.connect(cache_folder() / f"patches/{PLAIN.key}.sqlite")) as table, table:
        table.execute("DELETE FROM features WHERE picture = ?", batch.hex_digests[:1])
    shutil.copy(images / "1.png", images / "0.png")

    assert work.model().backbone == PLAIN
    assert with_head(batch, specks.model().backbone, Job(silent)).ok.tolist() == [False, True]


def scores_in(client):
    hits = client.get("/api/search?q=marked&top=200").json()["hits"]
    return pd.Series({hit["name"]: hit["score"] for hit in hits})


def assert_same_scores(client, model, specks):
    shown = scores_in(client)
    said = model.predict([specks.images / name for name in shown.index], anyway=True)
    np.testing.assert_allclose(shown, said["marked"], atol=1e-3)


def test_the_apps_gallery_outlasts_a_retraining(
    specks, retrained, headless, tmp_path, settled, no_network
):
    path = shutil.copy(specks.folder / "model.attrilens", tmp_path)
    app = create_app(path, specks.images)
    with TestClient(app, "http://127.0.0.1:8765") as client:
        settled(client)
        gallery = app.state.workspace.current().gallery
        for model in specks.model(), retrained, headless:
            attrilens.Model(model.contents).save(path)
            assert_same_scores(client, model, specks)
            assert app.state.workspace.current().gallery is gallery


def test_the_labelling_app_searches_and_adds_classes_with_the_head(specks, tmp_path, settled):
    labels, path = (
        shutil.copy(specks.folder / "labels.csv", tmp_path),
        tmp_path / "labels.attrilens",
    )
    with TestClient(create_labelling_app(labels, specks.images), "http://127.0.0.1:8765") as client:
        settled(client)
        client.post("/api/label/model")
        assert attrilens.load(path).backbone != PLAIN
        assert_same_scores(client, attrilens.load(path), specks)
        id = client.get("/api/pictures").json()["hits"][0]["id"]
        assert client.get(f"/api/pictures/{id}/where?attribute=marked").status_code == 200
        added = client.post("/api/classes", json={"name": "odd", "chosen": [{"id": id}]})
        assert added.status_code == 201
    assert attrilens.load(path).added["odd"].mean.shape == (PLAIN.width,)


@pytest.mark.parametrize("lost", ["backbone/keys", "without_head/attributes/coef"])
def test_a_file_that_lacks_part_of_the_head_is_refused(specks, lost, tmp_path):
    _, header, arrays = read_archive(specks.folder / "model.attrilens")
    del arrays[lost]
    write_archive(tmp_path / "m", header, arrays)
    with pytest.raises(InputError, match="do not fit"):
        attrilens.load(tmp_path / "m").predict(specks.images / "0.png")


@pytest.mark.parametrize(
    ("gain", "rows", "side", "advised"),
    [
        (0.2, 200, 224, True),
        (0.05, 200, 224, False),
        (0.2, 200, 154, False),
        (None, 6000, 224, True),
        (None, 40_000, 224, False),
    ],
)
def test_thorough_training_is_advised_where_it_pays(specks, gain, rows, side, advised):
    model, table = specks.model().contents, specks.table
    record = msgspec.structs.replace(model.record, attention_gain=gain, rows=rows)
    pictures = [Picture(specks.images / name, (0, 0, side, 100)) for name in table["image"]]
    batch = Features(Rows.of(np.zeros((len(table), 1))), table, PLAIN, pictures=pictures)
    text = " ".join(advice(replace(model, record=record), batch))
    assert (f"takes {gain or 0:.0%} off" in text) == bool(gain)
    assert ("--thorough" in text) == advised


def test_a_grade_is_mapped_by_the_odds_of_reaching_it(model):
    choices = np.array([[0, 3], [3, 6]])
    attributes = replace(model.contents.predictor.attributes, choices=choices, ordered=choices[:1])
    P = np.array([0.2, 0.3, 0.5, 0.5, 0.1, 0.4])
    mixes = [_mix_for(column, attributes, P).tolist() for column in (0, 2, 3)]
    assert mixes == [[0, -1, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0], [0, 0, 0, 1, -0.2, -0.8]]


def test_a_number_gains_from_the_head(specks, tmp_path):
    sizes = {"clean": 0, "pit": 1, "cross": 1}
    table, new = (
        rows[["image"]].assign(size=rows["class"].map(sizes) + rows.index % 7 / 20)
        for rows in (specks.table, specks.new)
    )
    attrilens.train(table, specks.images, schema={"size": "number"}, output=tmp_path / "m")
    model = attrilens.load(tmp_path / "m")
    errors = [
        own.evaluate(new, specks.images)["numbers"][0]["mean_error"]
        for own in (model, attrilens.Model(model.contents.without_head))
    ]
    assert errors[0] < errors[1] < 0.3


def test_the_figures_that_leave_out_corrections_are_with_a_head_too(specks, monkeypatch):
    monkeypatch.setattr("attrilens.dataset.dataset.Dataset.has_corrections", True)
    models = attrilens.train(specks.table, specks.images), specks.model()
    found, expected = (model.summary["validation"]["mean_auc"] for model in models)
    assert found == pytest.approx(expected, abs=1e-4)
