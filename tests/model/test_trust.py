import numpy as np
import pandas as pd
import pytest
from PIL import Image

import attrilens
from attrilens.core.progress import Notes
from attrilens.demo.beetle import draw_beetle
from attrilens.errors import InputError
from attrilens.report.page import render
from attrilens.report.summary import summarise


@pytest.fixture
def trained(beetles):
    return attrilens.load(beetles / "model.attrilens")


def test_covering_the_hottest_patches_lowers_the_probability_most(trained):
    rng, pictures = np.random.default_rng(5), []
    for colour in ("red", "green", "blue", "gold") * 3:
        picture = draw_beetle(colour, "plain", {"long antennae"}, rng)
        heat, pixels = trained.where(picture, "long antennae"), np.array(picture)
        for moved in heat, heat[::-1]:
            covered = np.where((moved > np.quantile(moved, 0.8))[..., None], pixels[0, 0], pixels)
            pictures.append(Image.fromarray(covered))
    hottest, others = trained.predict(pictures)["long antennae"].to_numpy().reshape(-1, 2).T
    assert hottest.mean() < others.mean() - 0.3


def test_an_unfamiliar_picture_gets_no_class_and_no_tags(trained, beetles, stranger):
    inputs, notes = [beetles / "images/beetle_257.jpg", stranger], Notes()
    said = trained.predict(inputs, progress=notes)
    assert said.status.tolist() == ["ok", "unfamiliar"]
    assert pd.isna(said["class"][1])
    assert not said.tags[1]
    assert "--anyway" in " ".join(notes.texts)
    assert trained.oddness(inputs).index.tolist() == [1, 0]
    for how in {"anyway": True}, {"classes": "stag,tiger"}:
        assert trained.predict(inputs, **how)["class"].notna().all()
    trained.add_class("flag", examples=[stranger], max_cost=1)
    assert trained.predict(inputs)["class"][1] == "flag"


def noisy(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 6))
    return pd.DataFrame(X[:, :2] + rng.normal(size=(rows, 2)) * [0.6, 9] > 0, columns=["a", "b"]), X


def test_sure_answers_are_as_often_right_as_promised():
    (table, X), (test, Z) = noisy(1500, 0), noisy(20_000, 1)
    model = attrilens.train(table, features=X)
    a, b = model.evaluate(test, features=Z, sure=0.95)["sure"]["attributes"]
    assert 0.3 < a["answered"] < 0.8
    assert a["accuracy"] >= 0.95
    assert b["answered"] == 0
    filled = model.fill(
        test[:400].map(lambda _: None).assign(id=range(400)), features=Z[:400], sure=0.95
    )
    assert 0.3 < filled.model_labelled.str.contains("a=", na=False).mean() < 0.8
    assert not filled.model_labelled.str.contains("b=", na=False).any()
    with pytest.raises(InputError, match="such as"):
        model.predict(features=Z, sure=95)


def test_few_labels_promise_nothing():
    table, X = noisy(30, 0)
    assert (
        attrilens.train(table, features=X).predict(features=X, sure=0.95).unsure == "a, b"
    ).all()


def test_a_note_tells_too_few_pictures_from_too_many_mistakes():
    rng = np.random.default_rng(0)
    X, notes = rng.normal(size=(800, 6)), Notes()
    X[:, 0] += 8 * np.sign(X[:, 0])
    table = pd.DataFrame({"class": np.where(X[:, 0] > 0, "a", "b"), "coin": rng.random(800) > 0.5})
    model = attrilens.train(table.assign(slide=np.arange(800) // 20), features=X, group="slide")
    model.predict(features=X, sure=0.95, progress=notes)
    _, too_few, too_wrong = notes.texts
    assert "Label about 27 more for the class;" in too_few
    assert "wrong too often to promise 95% for coin." in too_wrong


def test_near_copies_do_not_add_up_to_a_promise():
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    X = rng.normal(size=(40, 300)) + y[:, None]
    X = X.repeat(5, axis=0) + rng.normal(0, 0.05, (200, 300))
    model = attrilens.train(pd.DataFrame({"class": np.array(["a", "b"])[y.repeat(5)]}), features=X)
    assert model.summary["validation"]["class_accuracy"] == 1
    assert model.predict(features=X, sure=0.95)["class"].isna().all()


def test_only_randomly_drawn_labels_back_a_promise():
    table, X = noisy(1500, 0)
    table = table.astype(object).assign(random_order=np.r_[1:31, np.full(1470, np.nan)])
    table.loc[1499, ["a", "b"]] = None  # A full column would be a census, and fair.
    said = attrilens.train(table, features=X).predict(features=X, sure=0.95)
    assert (said.unsure == "a, b").all()


def test_the_report_shows_evidence_on_mistakes_and_the_share_answered(trained, beetles):
    table = pd.read_csv(beetles / "test.csv")
    table.loc[0, "horn"] = "yes"
    summary = summarise(trained.evaluate(table, beetles / "images").results)
    assert (0, trained.attributes.index("horn")) in summary.heat_maps
    assert f"it gives {100 * summary.sure['answered']:.1f}% of the answers" in render(summary)
