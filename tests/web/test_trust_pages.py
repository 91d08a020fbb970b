from playwright.sync_api import expect

from attrilens.web import create_app
from tests.browser import go, serving


def test_heat_follows_the_pointer_and_a_stranger_is_answered_only_on_request(
    beetles, stranger, page
):
    with serving(create_app(beetles / "model.attrilens", beetles / "images")) as address:
        page.goto(address)
        expect(page.locator("#about")).to_contain_text("310 pictures", timeout=60_000)
        expect(page.locator("#scan")).to_be_hidden(timeout=20_000)
        page.get_by_role("switch", name="horn").hover()
        expect(page.get_by_alt_text("Where it finds horn")).to_be_visible(timeout=20_000)
        page.locator("#verdict h2").hover()
        expect(page.locator("#heat")).to_be_hidden()

        page.locator("#file").set_input_files(stranger)
        expect(page.locator("#unfamiliar")).to_be_visible(timeout=20_000)
        expect(page.locator("#verdict")).to_be_hidden()
        page.get_by_role("button", name="Answer anyway").click()
        expect(page.locator("#verdict")).to_be_visible(timeout=20_000)

        go(page, "Search")
        with page.expect_response("**/api/odd*") as answer:
            page.get_by_role("button", name="Oddest first").click()
        oddness = [hit["oddness"] for hit in answer.value.json()["hits"]]
        assert oddness == sorted(oddness, reverse=True) != oddness[::-1]
        page.close()
