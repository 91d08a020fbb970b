import shutil
from unittest import mock

import pandas as pd
import pytest
from playwright.sync_api import expect

import attrilens
from attrilens.errors import InputError
from attrilens.images.backbones.siglip import Siglip
from attrilens.web import create_app
from attrilens.web.server import create_labelling_app
from tests.browser import browser, go, page, serving

__all__ = ["browser", "page"]
KINDS = ["Tshirts", "Watches", "Casual Shoes"]
SCHEMA = {"wristwatch": "yes/no", "kind": ["shirt", "watch", "shoe"]}


@pytest.fixture(scope="module")
def catalogue(data, tmp_path_factory):
    """A folder of 60 products, and their table."""
    table, folder = pd.read_csv(data / "fashion/train.csv"), tmp_path_factory.mktemp("catalogue")
    table = table[table["class"].isin(KINDS)].groupby("class").head(20)[["image", "class"]]
    for name in table.image:
        shutil.copy(data / "fashion/images" / name, folder)
    return folder, table.reset_index(drop=True)


@pytest.fixture
def without_watches(catalogue, tmp_path):
    folder, table = catalogue
    attrilens.train(table[table["class"] != "Watches"], folder, output=tmp_path / "m.attrilens")
    return tmp_path / "m.attrilens"


def test_names_alone_give_marked_guesses_that_claim_no_accuracy(catalogue, tmp_path):
    folder, table = catalogue
    attrilens.train(table[["image"]], folder, schema=SCHEMA, words=True, output=tmp_path / "m")
    with mock.patch.object(Siglip, "start", side_effect=AssertionError("it needs the teacher")):
        model = attrilens.load(tmp_path / "m")
        said, hits = (
            model.predict(table, images=folder),
            model.search("wristwatch", table, images=folder),
        )
    assert (
        said["kind"] == table["class"].map(dict(zip(KINDS, SCHEMA["kind"], strict=True)))
    ).mean() > 0.9
    assert (table["class"][hits.index[:20]] == "Watches").mean() > 0.9
    assert model.guessed == model.attributes
    assert all(tag.endswith("(guess)") for tags in said.tags if tags for tag in tags.split(", "))
    assert model.summary["validation"]["mean_auc"] is None


def test_labels_overrule_misleading_words(catalogue):
    folder, table = catalogue
    table = table[["image"]].assign(wristwatch=table["class"] == "Tshirts")
    model = attrilens.train(table[::2], folder, words=True)
    assert model.guessed == []
    assert model.evaluate(table[1::2], folder)["macro_f1"] > 0.95


def test_a_class_is_learned_from_its_name_or_not_at_all(catalogue, without_watches):
    (folder, table), model = catalogue, attrilens.load(without_watches)
    with pytest.raises(InputError, match="holds no picture of 'a giraffe'"):
        model.add_class("giraffe", words="a giraffe", pool=folder)
    found = model.find_examples("a wristwatch", folder)
    model.add_class("Watches", words="a wristwatch", pool=folder, without=[found.image.iloc[0]])
    assert list(model.added) == ["Watches"]
    assert model.added["Watches"].n_examples == len(found) - 1
    scores = model.evaluate(table, folder)
    assert min(scores["seen_accuracy"], scores["unseen_accuracy"], scores["harmonic_mean"]) > 0.9


def test_the_app_picks_examples_that_can_be_struck_out(catalogue, without_watches, page):
    with serving(create_app(without_watches, catalogue[0])) as address:
        page.goto(address)
        expect(page.locator("#about")).to_contain_text("60 pictures", timeout=60_000)
        go(page, "New class")
        page.get_by_role("button", name="Use words").click()
        page.locator("#class-words").fill("a giraffe", timeout=180_000)
        expect(page.locator("#draft-notes")).to_contain_text("holds no picture", timeout=120_000)
        page.locator("#class-words").fill("a wristwatch")
        (tiles := page.locator("#examples .tile")).first.click()
        expect(tiles.first).to_have_attribute("aria-pressed", "true")
        page.locator("#class-name").fill("Watches")
        page.locator("#save").click()
        expect(page.locator("#saved")).to_contain_text("Saved Watches", timeout=20_000)
        count = tiles.count()
        page.close()
    added = attrilens.load(without_watches).added["Watches"]
    assert (added.n_examples, added.words) == (count - 1, "a wristwatch")


def test_labelling_with_words_has_a_model_before_the_first_answer(catalogue, tmp_path, page):
    app = create_labelling_app(tmp_path / "labels.csv", catalogue[0], SCHEMA, words=True)
    with serving(app) as address:
        page.goto(address)
        expect(page.locator("#tiles img").first).to_be_visible(timeout=60_000)
        expect(page.locator("#label .teacher")).to_be_hidden(timeout=180_000)
        go(page, "Search")
        expect(page.locator("#words")).to_contain_text("wristwatch (guess)", timeout=60_000)
        page.close()
