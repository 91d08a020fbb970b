import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from attrilens.web import autosave, create_labelling_app
from tests.browser import MARKUP, chromium_only, go, overflows, serving

expect.set_options(timeout=20_000)
TILES = "#tiles button"
SCALE_TEXT = """factor => {
    const all = [...document.querySelectorAll("body *")];
    all.forEach((element) => (element.style.fontSize = ""));
    const sizes = all.map((element) => parseFloat(getComputedStyle(element).fontSize));
    all.forEach((element, i) => (element.style.fontSize = `${factor * sizes[i]}px`));
}"""


@pytest.fixture
def address(own):
    backbone = str(own / "pixels.onnx")
    with serving(create_labelling_app(own / "new.csv", own / "images", None, backbone)) as found:
        yield found


@pytest.fixture
def app(address, page):
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(address)
    expect(page.locator("#tiles img")).to_have_count(24)
    return page


@pytest.fixture
def table(own):
    return lambda name="new.csv": pd.read_csv(own / name, index_col="image", dtype=str).fillna("")


def add(app, name, kind="flag", values=None):
    app.select_option("#new-kind", kind)
    for box, text in ("#new-name", name), ("#new-values", values):
        if text:
            app.fill(box, text)
    app.locator("#add-attribute button").click()
    expect(app.locator(TILES)).to_have_count(24)


def shown(app):
    labels = app.locator(TILES).evaluate_all("all => all.map(tile => tile.ariaLabel)")
    return dict(label.split(": ", 1) for label in labels)


def look(app):
    """Take the moment in which a second Enter would be ignored."""
    app.wait_for_timeout(450)
    app.wait_for_function(
        "() => [...document.querySelectorAll('#tiles img')].every(i => i.complete)"
    )


def save(app):
    look(app)
    with app.expect_response("**/label/progress"):
        app.keyboard.press("Enter")


def type_truth(app, table):
    names = list(shown(app))
    app.keyboard.type("".join(table("labels.csv")["top"][names].map({"Y": "1", "N": "2"})))
    return names


def test_from_a_bare_folder_to_a_search_by_keyboard(app, table):
    go(app, "Search")
    expect(app.locator("#untrained")).to_be_visible()
    go(app, "Teach")
    add(app, "top")
    expect(app.locator("#instruction")).to_contain_text("drawn at random")
    names = type_truth(app, table)
    save(app)
    truth = table("labels.csv")["top"].map({"Y": "yes", "N": "no"})
    assert table()["top"][names].equals(truth[names])
    expect(app.locator("#instruction")).to_contain_text("guesses are marked")
    assert shown(app) == truth[list(shown(app))].to_dict()
    expect(app.locator(".progress")).to_contain_text("100% right (")

    go(app, "Search")
    app.fill("#query", "not top")
    app.get_by_text("Label these").click()
    expect(app.locator("#leave")).to_have_text("Leave the search")
    assert set(truth[list(shown(app))]) == {"no"}
    app.get_by_text("Fill in the rest").click()
    expect(app.locator("#label-notes")).to_contain_text("Filled 96 cells")
    assert table()["top"].equals(truth)


def test_a_second_enter_does_not_accept_a_page_unseen(app, table):
    add(app, "top")
    type_truth(app, table)
    look(app)
    with app.expect_response("**/label/progress"):
        for _ in range(3):
            app.keyboard.press("Enter")
    assert (table()["top"] != "").sum() == 24


def test_undo_and_a_reload_keep_the_answers_of_both_pages(app, table):
    add(app, "top")
    type_truth(app, table)
    first = shown(app)
    save(app)
    app.keyboard.type("?")
    second = shown(app)
    app.reload()
    expect(app.locator(TILES)).to_have_count(24)
    assert shown(app) == second
    app.keyboard.press("u")
    expect(app.locator("#instruction")).to_contain_text("taken back")
    assert shown(app) == first
    assert set(table()["top"]) == {""}
    save(app)
    assert shown(app) == second
    save(app)
    assert table()["top"][next(iter(second))] == "?"


@chromium_only
def test_classes_are_given_by_touch_on_a_phone(app, table):
    app.set_viewport_size({"width": 360, "height": 700})
    add(app, None, "class", f"dot, {MARKUP}")
    names = list(shown(app))
    app.locator("#palette .pill").nth(1).tap()
    app.locator(TILES).nth(1).tap()
    app.locator(".corner", has_text="?").nth(2).tap()
    look(app)
    app.locator("#next").tap()
    expect(app.get_by_role("alert")).to_contain_text("no answer yet")
    app.get_by_text("Dismiss").first.tap()
    app.locator("#palette .pill").first.tap()
    app.get_by_text("Give it to the rest").tap()
    assert not overflows(app)
    # Each press goes on to the pictures that were not in sight yet, and the last one saves.
    presses = 0
    while not table()["class"].any():
        app.locator("#next").tap()
        look(app)
        assert (presses := presses + 1) < 12
    assert presses > 2
    assert table()["class"][names].tolist() == ["dot", MARKUP, "?", *["dot"] * 21]


def test_the_form_of_one_picture_saves_its_other_attributes(app, table):
    add(app, "top")
    add(app, "trim", "tags", "fur, zip")
    expect(app.locator(".progress")).to_have_count(2)
    second = list(shown(app))[1]
    app.keyboard.press("z")
    app.keyboard.press("ArrowRight")
    expect(app.locator("#zoom-name")).to_have_text(second)
    for tag in "zip", "fur":
        (button := app.locator("#form").get_by_role("button", name=tag)).click()
        expect(button).to_have_attribute("aria-pressed", "true")
    app.keyboard.type("1z")
    assert shown(app)[second] == "yes"
    assert table()["trim"][second] == "fur, zip"
    expect(app.locator(TILES).nth(1)).to_be_focused()


def test_values_are_added_merged_deleted_and_restored(app, table):
    add(app, "colour", "choice", "red, gren")
    names = list(shown(app))
    app.keyboard.type("2")
    app.get_by_role("button", name="Edit colour").click()
    app.get_by_placeholder("More, with commas").fill("green")
    app.keyboard.press("Enter")
    expect(app.locator("#palette .pill")).to_have_count(4)
    app.keyboard.press("Escape")
    assert shown(app)[names[0]] == "gren"
    app.locator(TILES).nth(1).focus()
    app.keyboard.type("3a")
    save(app)
    app.get_by_role("button", name="Edit colour").click()
    app.get_by_placeholder("gren").fill("green")
    app.keyboard.press("Enter")
    expect(app.locator("#palette .pill")).to_have_count(3)
    assert set(table()["colour"][names]) == {"green"}
    app.get_by_role("button", name="Delete green").click()
    expect(app.locator("#palette .pill")).to_have_count(2)
    assert set(table()["colour"]) == {""}
    app.get_by_role("button", name="Restore green").click()
    expect(app.locator("#palette .pill")).to_have_count(3)
    assert set(table()["colour"][names]) == {"green"}


def test_undone_pages_outlast_a_fix_another_attribute_and_a_new_tab(app, table, address):
    add(app, "top")
    for _ in range(3):
        type_truth(app, table)
        save(app)
    before = table()["top"]
    add(app, "low")
    for count in range(1, 4):
        app.keyboard.press("u")
        name = f"Redo page ({count})".removesuffix(" (1)")
        expect(app.get_by_role("button", name=name, exact=True)).to_be_visible()
    app.keyboard.type("?")
    fixed = next(iter(shown(app)))
    app.locator('[data-name="low"] button').first.click()
    expect(app.locator("#question")).to_have_text("low")
    app.locator("#leave").click()
    expect(app.locator("#question")).to_have_text("top")
    save(app)

    other = app.context.new_page()
    other.goto(address)
    expect(other.locator("#instruction")).to_contain_text("taken back")
    other.keyboard.press("u")
    expect(other.get_by_role("alert")).to_contain_text("no page to undo")
    for text in "Redo page (2)", "Redo page":
        expect(other.locator("#redo")).to_have_text(text)
        other.locator("#redo").click()
    expect(other.locator("#redo")).to_be_hidden()
    assert table()["top"].to_dict() == before.to_dict() | {fixed: "?"}


def test_the_page_in_hand_follows_a_renaming(app, table):
    add(app, "colour", "choice", "red, green")
    names = list(shown(app))
    app.keyboard.type("12a")
    app.get_by_role("button", name="Edit colour").click()
    for old, new in ("red", "crimson"), ("Name", "hue"):
        with app.expect_response("**/label/names"):
            app.locator("#edit").get_by_placeholder(old, exact=True).fill(new)
            app.keyboard.press("Enter")
        expect(app.locator("#edit").get_by_placeholder("crimson")).to_be_visible()
    expect(app.locator("#question")).to_have_text("hue")
    app.keyboard.press("Escape")
    app.locator(TILES).first.focus()
    save(app)
    assert table()["hue"][names].tolist() == ["crimson", *["green"] * 23]


def test_a_value_that_was_typed_in_the_table_is_offered(app, table, own):
    add(app, "colour", "choice", "red, green")
    edited = table()
    edited.loc["007.png", "colour"] = MARKUP
    edited.to_csv(own / "new.csv")
    app.reload()
    expect(app.locator("#new-value-offers")).to_contain_text(MARKUP)
    app.get_by_role("button", name="Add to colour").click()
    expect(app.locator("#palette .pill")).to_have_count(4)
    expect(app.locator(".progress")).to_contain_text("1 answer")


def test_numbers_are_typed_and_then_explained_described_and_searched(app, table):
    add(app, "height", "number")
    names = list(shown(app))
    heights = table("labels.csv")["top"][names].map({"Y": "12.5", "N": "-3"})
    look(app)
    app.locator("#tiles input").first.focus()
    with app.expect_response("**/label/answers"):
        for height in heights:
            app.keyboard.type(f"{height}\n")
    assert table()["height"][names].equals(heights)
    expect(app.locator(".progress")).to_contain_text("Off by")
    expect(app.locator("#tiles input").first).not_to_have_value("")

    go(app, "Search")
    app.fill("#query", "height>5")
    expect(app.locator("#found")).to_contain_text("fit, best match first")
    app.locator("#search .gallery button").first.click()
    box = app.locator("#traits").get_by_label("height")
    expect(box).to_have_value(re.compile(r"^1[012]"))
    box.fill("0")
    box.press("Enter")
    expect(app.locator("#traits")).to_contain_text("yours")
    go(app, "New class")
    app.get_by_label("height is about").fill("12")
    app.keyboard.press("Enter")
    expect(app.locator("#standing")).to_contain_text("It would win")


def test_the_focus_stays_near_through_adding_and_editing(app):
    add(app, "hair", "choice", "short; long | none, wig")
    expect(app.locator("#palette .pill")).to_have_text(
        ["1short", "2long", "3none", "4wig", "?cannot tell"]
    )
    app.keyboard.type("1")
    add(app, "hat; scarf")
    expect(app.locator(".progress")).to_have_count(3)
    expect(app.locator(TILES).nth(1)).to_be_focused()

    app.get_by_role("button", name="Edit hair").press("Enter")
    app.get_by_placeholder("More, with commas").fill("bun; plait")
    app.keyboard.press("Enter")
    expect(app.get_by_placeholder("plait")).to_be_visible()
    expect(app.get_by_placeholder("More, with commas")).to_be_focused()
    app.locator("#edit").get_by_placeholder("Name").fill('the "cut"')
    app.keyboard.press("Enter")
    expect(app.locator("#question")).to_have_text('the "cut"')
    app.keyboard.press("Escape")
    expect(app.get_by_role("button", name='Edit the "cut"')).to_be_focused()

    (stay := app.locator('[data-name="hat"] .quiet')).press("Enter")
    app.get_by_text("Stop asking about it").press("Enter")
    expect(stay).to_have_count(0)
    expect(app.locator("h2:focus")).to_be_visible()


def test_the_model_is_unsaved_only_while_the_cause_lasts(app, table, own, monkeypatch):
    monkeypatch.setattr(autosave, "QUIET_SECONDS", 0.1)
    (own / "new.attrilens").write_text("Something else")
    add(app, "top")
    type_truth(app, table)
    save(app)
    go(app, "Search")
    expect(app.get_by_text("the model is not saved")).to_be_visible()
    (own / "new.attrilens").unlink()
    expect(app.get_by_text("the model is not saved")).to_have_count(0)
    expect(app.locator("#search .tile").first).to_be_visible()


def test_large_text_does_not_widen_a_phones_page(app, table):
    add(app, "top")
    type_truth(app, table)
    save(app)
    ready = {"Explain": ".trait", "New class": ".either", "Search": "#search .tile"}
    for view, part in (ready | {"Labels": "#tally", "Teach": TILES}).items():
        go(app, view)
        expect(app.locator(part).first).to_be_visible()
        # A phone either zooms the whole page, or enlarges its text alone.
        for width, factor in (180, 1), (360, 2):
            app.set_viewport_size({"width": width, "height": 700})
            app.evaluate(SCALE_TEXT, factor)
            assert not overflows(app), (view, width)
