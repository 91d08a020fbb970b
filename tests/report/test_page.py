import io
import re

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

import attrilens
from tests.browser import MARKS, MARKUP, chromium_only, overflows
from tests.shop import shop


@pytest.fixture
def noisy(model):
    rows = shop(seed=2, noise=2.5).seen()
    return model.evaluate(rows.table.drop(columns="spots"), features=rows.X)


def show(page, evaluation, folder):
    evaluation.save_report(folder / "report.html")
    page.goto((folder / "report.html").as_uri())


def test_the_table_sorts_filters_and_follows_the_keyboard(page, noisy, tmp_path):
    show(page, noisy, tmp_path)
    names = page.locator("tbody tr:visible th")
    for ascending in (False, True):
        page.get_by_role("button", name="AUC").press("Enter")
        expected = noisy.attributes.sort_values("auc", ascending=ascending)
        assert names.all_inner_texts() == expected["attribute"].tolist()

    page.fill("#filter", "COLOUR")
    first, second, _ = names.all_inner_texts()
    page.locator("tbody").get_by_text(first).click()
    page.keyboard.press("ArrowDown")
    assert page.locator(".detail:visible h3").inner_text() == second
    assert page.locator("#latent select").input_value() == second


def test_the_maps_answer_to_their_controls(page, noisy, tmp_path):
    show(page, noisy, tmp_path)
    page.locator("#confusion .scroller").press("ArrowDown")
    count = ((noisy.rows.y == 1) & (noisy.rows.predicted == 0)).sum()
    assert f"True bat, predicted ape: {count} " in page.inner_text("#confusion output")

    page.select_option("#latent select", "horn")
    has = noisy.rows.Y[:, noisy.rows.schema.columns.index("horn")].sum()
    assert page.locator(".cloud .k0, .cloud .k1").count() == has
    page.select_option("#latent select", "Class")
    assert "ape (40)" in page.inner_text(".legend")


def test_names_stay_text_and_pictures_load_on_a_phone(page, album, tmp_path):
    model = attrilens.load(album / "model.attrilens")
    page.set_viewport_size({"width": 360, "height": 700})
    show(page, model.evaluate(album / "labels.csv", album / "images"), tmp_path)
    page.locator("#trust").get_by_text(MARKS[2]).click()
    assert MARKUP in page.locator(".detail:visible h3").inner_text()
    assert page.locator(".detail:visible img").first.evaluate("img => img.naturalWidth") == 64
    assert not overflows(page)


def test_a_notebook_neither_styles_the_report_nor_is_styled_by_it(page, noisy):
    page.set_content(f"<style>td {{ display: none }}</style>{noisy._repr_html_()}")
    report = page.frame_locator("iframe")
    report.locator("#trust").get_by_text("wings").click()
    assert report.locator(".detail:visible h3").inner_text() == "wings"
    assert report.locator("#attributes td").first.is_visible()
    assert page.evaluate("getComputedStyle(document.body).margin") == "8px"


def test_the_panel_follows_the_filters_and_a_confused_pair_leads_to_an_attribute(
    page, noisy, tmp_path
):
    show(page, noisy, tmp_path)
    page.fill("#filter", "wings")
    assert page.locator(".detail:visible h3").inner_text() == "wings"
    assert re.search(r"finds \d+ in \d+; of its yeses, \d+ in", page.inner_text(".detail:visible"))
    assert re.match(r"line \d+", page.locator(".detail:visible .named").first.inner_text())
    page.fill("#filter", "")
    page.select_option("#verdict", "scarce")
    assert page.locator("#attributes tbody tr:visible th").all_inner_texts() == ["spots"]
    assert "1 lacks them in this table" in page.inner_text("#trust")
    (link := page.locator(".mixups a").first).click()
    assert page.locator(".detail:visible h3").inner_text() == link.inner_text()


@chromium_only
def test_a_wide_map_is_printed_whole(page, tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 64))
    table = pd.DataFrame(X > 0).add_prefix("a").assign(label=np.tile([*"abcdefghijklmnopqrst"], 10))
    show(page, attrilens.train(table, features=X).evaluate(table, features=X), tmp_path)
    page.select_option("#latent select", "Class")
    assert page.locator(".legend span").count() == 20
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 718, "height": 1000})
    for cells in page.locator(".cells").all():
        assert cells.evaluate("e => e.getBoundingClientRect().right") <= 718
    sheets = [sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf(format="A4"))).pages]
    assert sum("Support" in sheet for sheet in sheets) > 1  # The table's headings are repeated.
    assert "a63" in sheets[0]  # On screen, it is folded away among the verdicts.
