import pandas as pd
from playwright.sync_api import expect

import attrilens
from attrilens.web import create_labelling_app
from tests.browser import MARKUP, overflows, serving


def test_a_third_labeller_settles_and_mends_in_the_grid(own, page):
    table, schema = own / "new.csv", {"top": ["up", "down"]}
    backbone = str(own / "pixels.onnx")
    work = attrilens.label(table, own / "images", schema=schema, backbone=backbone)
    asked = work.ask("top", rows=range(4))
    work.answer(asked, ["up", "up", "up", "down"], labeller="ana")
    work.answer(asked, ["down", "up", "up", "down"], labeller=MARKUP)

    def cells():
        return pd.read_csv(table)["top"][:4].tolist()

    with serving(create_labelling_app(table, own / "images", None, backbone)) as address:
        page.set_viewport_size({"width": 360, "height": 740})
        page.goto(address)
        page.locator("#naming input[type=text]").fill("cy")
        page.keyboard.press("Enter")
        expect(page.locator(".people")).to_contain_text("People agree 75% on 4")
        page.get_by_role("button", name="Settle 1 disagreement").click()
        page.locator(".votes button", has_text="down").click()
        expect(page.locator("#settle")).to_be_hidden()
        assert cells() == ["down", "up", "up", "down"]

        page.get_by_label("Whose answers").select_option("person")
        page.get_by_label("Value", exact=True).select_option('"up"')
        expect(page.locator("#answers .answer")).to_have_count(2)
        page.get_by_role("button", name="Select all").click()
        page.locator("#answers .foot").get_by_role("button", name="down").click()
        expect(page.locator("#answers .fixed")).to_have_count(2)
        assert (cells(), len(work.answers(labeller="cy"))) == (["down"] * 4, 3)
        page.get_by_role("button", name="Undo", exact=True).click()
        expect(page.locator("#answers .fixed")).to_have_count(0)
        assert cells() == ["down", "up", "up", "down"]
        assert not overflows(page)
