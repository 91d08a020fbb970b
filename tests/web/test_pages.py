import re

import pandas as pd
import pytest
from playwright.sync_api import expect

import attrilens
from attrilens.web import create_app
from tests.browser import MARKS, MARKUP, chromium_only, go, overflows, serving

expect.set_options(timeout=20_000)


@pytest.fixture
def address(own):
    with serving(create_app(own / "model.attrilens", own / "images")) as found:
        yield found


@pytest.fixture
def app(address, page):
    """The app's page. It closes before the server does, so no late request finds the port shut."""
    page.goto(address)
    expect(page.locator("#about")).to_contain_text("120 pictures")
    expect(page.locator("#picture-name")).to_have_text("000.png")
    return page


def test_a_dropped_picture_is_explained_corrected_and_boxed(app, own):
    drop = """bytes => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "mine.png"));
        dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    app.evaluate(drop, list((own / "images" / "004.png").read_bytes()))
    expect(app.locator("#picture-name")).to_have_text("mine.png")
    expect(app.locator("#predicted")).to_have_text("dot")
    for name in "top", "middle":
        app.get_by_role("switch", name=name).press("Space")
    expect(app.get_by_role("switch", name="middle")).to_be_checked()
    expect(app.locator("#predicted b")).to_have_text("bar")
    expect(app.locator("#predicted")).to_contain_text("was dot")
    app.get_by_text("Undo 2 corrections").click()
    expect(app.locator("#predicted")).to_have_text("dot")
    app.select_option("#against", MARKUP)
    expect(app.locator("#why tbody")).to_contain_text(f"not {MARKS[2]}")

    x, y, side, _ = app.locator("#frame").bounding_box().values()
    with app.expect_response("**/api/explain"):
        app.mouse.move(x + side / 2, y + side / 4)
        app.mouse.down()
        app.mouse.move(x + side + 30, y + side * 0.75)
        app.mouse.up()
    expect(app.locator("#box")).to_be_visible()
    for place, edge in enumerate([32, 16, 64, 48]):
        expect(app.locator("#box-form input").nth(place)).to_have_value(str(edge))

    app.set_input_files("#file", own / "labels.csv")
    expect(app.get_by_role("alert")).to_contain_text("not an image")
    expect(app.locator("#picture-name")).to_have_text("mine.png")


def test_a_class_is_described_previewed_and_saved(app, own):
    go(app, "New class")
    app.get_by_role("button", name="has top").press("Space")
    app.get_by_role("button", name="lacks middle").press("Space")
    expect(app.locator("#draft-notes")).to_contain_text("cannot be told from 'dot'")
    app.get_by_role("button", name="has middle").press("Space")
    expect(app.locator("#draft-notes")).to_contain_text("'=all'")
    expect(app.locator("#matches .tile")).to_have_count(24)
    app.fill("#class-name", f"new {MARKUP}")
    app.keyboard.press("Enter")
    expect(app.locator("#save")).to_have_text("Replace in model")
    signature = attrilens.load(own / "model.attrilens").signatures.loc[f"new {MARKUP}"]
    assert signature.dropna().to_dict() == {"top": 1, "middle": 1}


def test_a_search_leads_to_an_explanation(app, own):
    go(app, "Search")
    app.fill("#query", "tpo")
    expect(app.locator("#query-error")).to_contain_text("Did you mean 'top'?")
    app.fill("#query", "not top")
    with app.expect_response(re.compile("search.*low")) as answer:
        app.locator("#words").get_by_text(MARKS[2]).click()
    first, second = (hit["name"] for hit in answer.value.json()["hits"][:2])
    expect(app.locator("#search .tile").first).to_contain_text(first)
    app.locator("#search .tile").first.press("ArrowRight")
    app.keyboard.press("Enter")
    expect(app.locator("#picture-name")).to_have_text(second)
    expect(app.locator("#predicted")).to_contain_text(MARKUP)
    expect(app.locator("#picture-name")).to_be_focused()


@chromium_only
def test_a_correction_survives_a_reload_and_is_exported(app, own):
    clean = pd.read_csv(own / "labels.csv")
    clean.assign(top=["N", *clean["top"][1:]]).to_csv(own / "labels.csv", index=False)
    go(app, "Labels")
    app.get_by_role("article", name="top of 000.png").get_by_text("Change to yes").press("Enter")
    expect(app.locator("#tally")).to_contain_text("1 correction")
    app.reload()
    with app.expect_download() as download:
        app.get_by_text("Export corrected table").click()
    assert download.value.suggested_filename == "labels-corrected.csv"
    assert pd.read_csv(download.value.path())["top"].tolist() == clean["top"].tolist()


def test_every_view_fits_a_phone_and_the_api_page_sends_requests(app):
    app.set_viewport_size({"width": 360, "height": 700})
    views = {"Explain": ".trait", "New class": ".either", "Search": "#search .tile"}
    for view, content in (views | {"Labels": ".suspect", "API": ".opblock-summary"}).items():
        go(app, view)
        expect(app.locator(content).first).to_be_visible()
        assert not overflows(app), view
    route = app.locator(".opblock", has_text="Rank the folder by a query")
    route.locator(".opblock-summary-control").click()
    route.get_by_placeholder("q", exact=True).press_sequentially("top")
    for _ in range(20):  # Swagger UI takes a field's text only after a pause.
        app.wait_for_timeout(700)
        route.get_by_role("button", name="Execute").press("Enter")
        if not route.locator(".validation-errors").count():
            break
    expect(route.locator(".live-responses-table")).to_contain_text('"among": 120')


def test_no_control_takes_the_focus_away_with_it(app):
    def press(button, then):
        expect(button).to_be_visible()
        button.press("Enter")
        expect(button).to_be_hidden()
        expect(app.locator(then)).to_be_focused()

    press(app.locator("#like"), then="#found")
    press(app.locator("#unlike"), then="#found")
    go(app, "New class")
    app.get_by_role("button", name="has top").click()
    app.locator("#choosing").check()
    (match := app.locator("#matches > .gallery button").first).press("Enter")
    expect(app.locator("#matches > .gallery :focus")).to_be_visible()
    press(app.locator("#chosen button"), then="#matches > .heading h2")
    app.fill("#class-name", "mine")
    app.keyboard.press("Enter")
    app.on("dialog", lambda dialog: dialog.accept())
    press(app.get_by_role("button", name="Remove mine"), then="#matches > .heading h2")

    # A click on nothing gives the focus up for good.
    app.locator("#about").click()
    with app.expect_response("**/classes/preview"):
        app.get_by_role("button", name="has middle").dispatch_event("click")
    expect(match).to_be_visible()
    expect(app.locator(":focus")).to_have_count(0)
