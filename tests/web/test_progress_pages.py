"""Verdicts, the goal, and answering among many values, in a browser."""

import threading

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import attrilens
from attrilens.labelling import features
from attrilens.model import worded
from attrilens.web import autosave, create_labelling_app
from attrilens.words.teacher import Sample
from tests.browser import MARKUP, overflows, serving

expect.set_options(timeout=20_000)
COLOURS = ["Blue", "Navy Blue", "Crème", MARKUP, *(f"shade {number}" for number in range(56))]


@pytest.fixture
def opened(own, page, monkeypatch):
    """Opens the app on an attribute, after some pages that `truth` answers from a picture's row."""
    monkeypatch.setattr(autosave, "QUIET_SECONDS", 0.1)
    table, backbone = pd.read_csv(own / "labels.csv", index_col="image"), str(own / "pixels.onnx")

    def open_(schema, pages, truth):
        work = attrilens.label(own / "new.csv", own / "images", schema=schema, backbone=backbone)
        for _ in range(pages):
            work.answer(asked := work.ask(), [truth(table.loc[key]) for key in asked.keys])
        return serving(create_labelling_app(own / "new.csv", own / "images", None, backbone))

    return open_


def test_one_of_sixty_values_takes_a_tap_or_a_few_keys(opened, page):
    with opened({"colour": COLOURS}, 1, lambda row: COLOURS[row.top == "Y"]) as address:
        page.set_viewport_size({"width": 360, "height": 700})
        page.goto(address)
        names = page.locator("#tiles .name")
        expect(names).to_have_count(24)
        guess, chip = names.first.inner_text(), page.locator(".others span").first
        assert {guess, chip.inner_text()} == {"Blue", "Navy Blue"}
        chip.click()
        expect(names.first).to_have_text(chip.inner_text())
        chip.click()
        expect(names.first).to_have_text(guess)
        for keys in "/nb\n", "/crem\n", "/blue\n", "/?", "/zebra\n":
            page.keyboard.type(keys)
            if keys != "/zebra\n":
                expect(page.locator("#picker")).to_be_hidden()
        expect(page.locator("#picker")).to_contain_text("No value fits")
        assert names.all_inner_texts()[:4] == ["Navy Blue", "Crème", "Blue", "cannot tell"]
        assert not overflows(page)
        page.close()


def test_a_goal_is_kept_and_asks_for_random_pages(opened, page):
    with opened({"top": "yes/no"}, 3, lambda row: row.top == "Y") as address:
        page.goto(address)
        row = page.locator('#side [data-name="top"]')
        expect(row.locator('[title^="The saved model"]')).to_contain_text("100% right")
        page.locator("#goal select").select_option("0.99")
        expect(row).to_contain_text("0% answered at 99% sure")
        expect(row).to_contain_text("random pictures")
        row.get_by_role("button", name="Edit top").click()
        page.get_by_role("button", name="Answer random pages").click()
        expect(page.locator("#instruction")).to_contain_text("drawn at random")
        page.reload()
        expect(page.locator("#goal select")).to_have_value("0.99")
        page.close()


def test_the_teachers_first_results_replace_the_page_without_guesses(own, page, monkeypatch):
    table, backbone = pd.read_csv(own / "labels.csv"), str(own / "pixels.onnx")
    X = attrilens.embed(table[["image"]], images=own / "images", backbone=backbone)
    scores = np.where(table[["top"]] == "Y", 3, -3).astype("f4")
    first_part, the_rest = threading.Event(), threading.Event()

    def growing_samples(*_):
        first_part.wait(60)
        yield Sample(np.arange(len(X)), X, X)
        the_rest.wait(60)

    monkeypatch.setattr(features, "growing_samples", growing_samples)
    for module in features, worded:
        monkeypatch.setattr(module, "teacher_scores", lambda *_: scores)
    how = own / "new.csv", own / "images", {"top": "yes/no"}, backbone
    with serving(create_labelling_app(*how, words=True)) as address:
        page.goto(address)
        expect(page.locator("#instruction")).to_contain_text("drawn at random")
        first_part.set()
        expect(page.locator("#instruction")).to_contain_text("guesses are marked")
        expect(page.locator("#words-gain")).to_contain_text(f"has seen {len(X)} pictures")
        the_rest.set()
        page.close()
