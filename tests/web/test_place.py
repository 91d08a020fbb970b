"""The app keeps the user's place, and does what was meant."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import attrilens
from attrilens.web import create_app
from tests.browser import chromium_only, go, overflows, serving

expect.set_options(timeout=20_000)


@pytest.fixture
def app(own, page):
    table = pd.read_csv(own / "labels.csv")
    table.loc[:1, "colour"] = table.colour[:2].map({"red": "green", "green": "red"})
    table.to_csv(own / "labels.csv", index=False)
    with serving(create_app(own / "model.attrilens", own / "images")) as address:
        page.goto(address)
        expect(page.locator("#about")).to_contain_text("120 pictures")
        expect(page.locator("#picture-name")).to_have_text("000.png")
        yield page
        page.close()


def test_a_search_is_as_it_was_after_going_back_and_after_a_reload(app):
    go(app, "Search")
    app.locator("#query").fill("class=dot")
    expect(app.locator("#found")).to_contain_text("of 120 pictures fit")
    app.locator("#search .more").click()
    (tiles := app.locator("#search .tile")).nth(90).scroll_into_view_if_needed()
    assert (scrolled := app.evaluate("scrollY")) > 0
    tiles.nth(90).click()
    expect(app.locator("#explain")).to_be_visible()
    app.go_back()
    expect(tiles.nth(90)).to_be_in_viewport()
    assert app.evaluate("scrollY") == scrolled
    app.reload()
    expect(app.locator("#query")).to_have_value("class=dot")
    expect(tiles).to_have_count(96)
    app.set_viewport_size({"width": 375, "height": 700})
    app.locator("#query").fill("midle")
    expect(app.locator("#query-error")).to_contain_text("Did you mean")
    expect(tiles).to_have_count(0)
    assert app.locator("#query-error").evaluate("e => e.scrollWidth <= e.clientWidth")
    assert not overflows(app)


def test_pictures_like_this_one(app, own):
    app.get_by_role("button", name="Find pictures like this").click()
    expect(app.locator("#found")).to_contain_text("most alike")
    found = attrilens.load(own / "model.attrilens").search(
        "", own / "images", like=own / "images/000.png", top=5
    )
    assert found.index[0] == 0
    assert app.locator("#search .tile span").all_inner_texts()[:5] == [
        f"{row:03}.png" for row in found.index
    ]


def test_flips_and_the_comparison_outlast_a_bad_file(app, own):
    app.locator("#against").select_option(rival := app.locator("#against option").last.inner_text())
    app.get_by_role("button", name="colour=red").click()
    app.get_by_role("switch", name="top").click()
    expect(app.locator(".trait.corrected")).to_have_count(1)
    app.locator("#file").set_input_files(own / "labels.csv")
    expect(app.locator("#problem")).to_contain_text("labels.csv")
    expect(app.locator(".trait.corrected")).to_have_count(1)
    assert rival in (
        app.locator("#against").input_value(),
        app.locator("#predicted b").inner_text(),
    )


def test_an_added_class_is_drafted_saved_once_renamed_and_removed(app, own):
    go(app, "New class")
    app.get_by_role("button", name="has top").click()
    app.locator("#class-name").fill("tpyo")
    app.reload()
    expect(app.locator("#class-name")).to_have_value("tpyo")
    app.locator("#matches > .more").click()
    expect(tiles := app.locator("#matches > .gallery .tile")).to_have_count(72)
    app.locator("#choosing").check()
    tiles.first.click()
    app.locator("#save").dblclick()
    expect(app.locator("#added li")).to_contain_text("1 example")
    expect(app.locator("#problem")).to_be_hidden()
    app.on("dialog", lambda dialog: dialog.accept("typo"))
    app.get_by_role("button", name="Rename tpyo").click()
    expect(app.locator("#added b")).to_have_text("typo")
    assert {
        name: own.n_examples for name, own in attrilens.load(own / "model.attrilens").added.items()
    } == {"typo": 1}
    app.get_by_role("button", name="Remove typo").click()
    expect(app.locator("#added")).to_be_hidden()
    assert not attrilens.load(own / "model.attrilens").added


def test_a_double_click_accepts_once_and_corrections_reach_the_table(app, own, album):
    before = (own / "labels.csv").read_bytes()
    go(app, "Labels")
    app.locator("#only").select_option("colour")
    (card := app.get_by_role("article", name="colour of 000.png")).get_by_role(
        "button", name="Change"
    ).dblclick(delay=150)
    expect(app.locator("#tally")).to_contain_text("1 correction")
    app.locator("#unchecked").check()
    expect(card).to_have_count(0)
    app.on("dialog", lambda dialog: dialog.accept())
    with app.expect_response("**/apply"):
        app.locator("#apply").click()
    now, true = (pd.read_csv(folder / "labels.csv") for folder in (own, album))
    assert (now != true).sum().sum() == (now.colour[1] != true.colour[1]) == 1
    assert (own / "labels.csv.bak").read_bytes() == before


@chromium_only
def test_on_a_phone_the_class_is_in_sight_and_a_swipe_draws_no_box(app):
    app.set_viewport_size({"width": 375, "height": 700})
    expect(app.locator("#class-above")).to_be_in_viewport()
    box, touch = app.locator("#frame").bounding_box(), app.context.new_cdp_session(app)
    for kind, step in ("touchStart", 40), ("touchMove", 90), ("touchMove", 150), ("touchEnd", 0):
        points = [{"x": box["x"] + step, "y": box["y"] + step}] * bool(step)
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert app.locator("#box").is_hidden()


@chromium_only
def test_a_dropped_folder_is_called_one(app, own):
    mouse = app.context.new_cdp_session(app)
    data = {"items": [], "files": [str(own / "images")], "dragOperationsMask": 1}
    for kind in "dragEnter", "dragOver", "drop":
        mouse.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 300, "data": data})
    expect(app.locator("#problem")).to_contain_text("That is a folder")
    go(app, "Search")
    expect(app.locator("#problem")).to_be_hidden()


def test_an_upload_is_marked_while_it_is_read_and_its_attributes_start_at_the_top(app, own):
    (traits := app.locator("#traits .list")).evaluate(
        "list => { list.style.maxHeight = '60px'; list.scrollTop = 40 }"
    )
    assert traits.evaluate("list => list.scrollTop") == 40
    app.evaluate(
        """() => {
            const [plain, gate] = [fetch, new Promise((open) => (window.letThrough = open))];
            window.fetch = (...request) => gate.then(() => plain(...request));
        }"""
    )
    expect(app.locator("#reading")).to_be_hidden()
    app.locator("#file").set_input_files(own / "images/001.png")
    expect(app.locator("#reading")).to_be_visible()
    app.evaluate("letThrough()")
    expect(app.locator("#picture-name")).to_have_text("001.png")
    expect(app.locator("#reading")).to_be_hidden()
    assert traits.evaluate("list => list.scrollTop") == 0


def test_the_labels_keep_their_place_and_offer_a_new_class(own, page):
    table = pd.read_csv(own / "labels.csv")
    table.loc[:39, "class"] = np.roll(table["class"][:40], 1)
    table.to_csv(own / "labels.csv", index=False)
    with serving(create_app(own / "model.attrilens", own / "images")) as address:
        page.goto(f"{address}#review")
        page.locator("#only").select_option("class")
        page.locator("#review .more").click()
        expect((cards := page.locator("#suspects article")).nth(30)).to_be_visible()
        count = cards.count()
        cards.nth(30).locator(".tile").click()
        expect(page.locator("#explain")).to_be_visible()
        page.go_back()
        expect(cards.nth(30)).to_be_in_viewport()
        page.reload()
        expect(cards).to_have_count(count)
        expect(page.locator("#only")).to_have_value("class")

        go(page, "New class")
        page.get_by_role("button", name="has top").click()
        page.locator("#class-name").fill("fresh")
        page.locator("#save").click()
        expect(page.locator("#saved")).to_contain_text("Saved fresh")
        page.get_by_role("button", name="has middle").click()
        expect(page.locator("#saved")).to_be_empty()
        go(page, "Labels")
        cards.first.get_by_label("Another value").select_option("fresh")
        expect(page.locator("#tally")).to_contain_text("1 correction")
        page.close()


def test_the_chips_stay_put_when_a_query_is_wrong(app):
    go(app, "Search")
    before = (chips := app.locator("#search .chips").first).bounding_box()
    app.locator("#query").fill("midle")
    expect(app.locator("#query-error")).to_contain_text("Did you mean")
    assert chips.bounding_box() == before


def test_the_class_is_a_few_tabs_from_the_picture(app):
    app.locator("#picture-name").focus()
    for _ in range(12):
        app.keyboard.press("Tab")
        assert not app.evaluate("!!document.activeElement.closest('#traits')")
        if app.evaluate("!!document.activeElement.closest('#verdict')"):
            return
    pytest.fail("The class was not reached.")


def test_two_files_in_one_upload_are_refused(client, own):
    files = [("file", ("a.png", (own / "images/000.png").read_bytes()))] * 2
    assert "one file at a time" in client.post("/api/predict", files=files).json()["detail"]
