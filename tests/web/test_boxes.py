import threading
import time
from dataclasses import replace

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

import attrilens
from attrilens.labelling.boxes import training
from attrilens.web import create_labelling_app
from tests.browser import MARKUP, chromium_only, overflows, serving
from tests.squares import BOX, COLOURS, RARE, SIZE, squares, squares_in

__all__ = ["squares"]


def app_of(squares, find=True):
    schema = {"class": COLOURS}
    return create_labelling_app(squares.path, squares.images, schema, squares.backbone, find=find)


def test_pictures_come_while_the_finder_trains_and_the_model_gets_it(squares, monkeypatch, settled):
    training_began, may_end = threading.Event(), threading.Event()

    def slow_fit(*arguments, **options):
        training_began.set()
        may_end.wait(20)
        return squares.fit(*arguments, **options)

    monkeypatch.setattr(training, "fit_finder", slow_fit)
    with TestClient(app_of(squares), "http://127.0.0.1:8765") as client:

        def post(path, **body):
            return client.post(f"/api/boxes/{path}", json=body).json()

        for name in "00.png", RARE:
            objects = [{"box": each[:4], "label": each[4]} for each in squares_in(name)]
            assert post("answer", image=name, objects=objects)["id"]
        assert training_began.wait(20)
        first, second = (post("scene", session=tab)["scene"] for tab in "ab")
        assert first["image"] != second["image"] and not first["proposed"]
        assert client.get(f"/api/pictures/{first['picture']}").status_code == 200
        may_end.set()
        for _ in range(2000):
            if client.get("/api/boxes/progress").json()["has_finder"]:
                break
            time.sleep(0.01)
        assert len(post("scene", image="01.png")["scene"]["objects"]) == 2
        assert post("click", image=RARE, x=170, y=30)["label"] == "blue"
        listed = client.get("/api/boxes/pictures").json()
        assert [(each["image"], each["objects"]) for each in listed] == [(RARE, 3), ("00.png", 2)]
        assert "no area" in post("answer", image=RARE, objects=[{"box": [5, 5, 1, 1]}])["detail"]
        settled(client)
    assert attrilens.load(squares.path.with_suffix(".attrilens")).contents.finder is not None


def test_search_forgets_a_box_that_was_moved_or_deleted(squares, monkeypatch, settled):
    monkeypatch.setattr(training, "fit_finder", squares.fit)
    with TestClient(app_of(squares), "http://127.0.0.1:8765") as client:
        work = client.app.state.workspace.teaching.work

        def searched():
            work.answers()  # This has the work notice its new rows.
            while work.features.pending:
                settled(client)
            work.model()
            hits = client.get("/api/search", params={"q": "class=red"}).json()["hits"]
            assert len(hits) == client.get("/api/pictures").json()["among"]
            return sorted(tuple(hit["box"]) for hit in hits if hit["name"] == RARE)

        for name in "00.png", RARE:
            work.boxes.answer(work.boxes.ask(name), squares_in(name))
        assert len(searched()) == 3
        first, _, third = (scene := work.boxes.ask(RARE)).objects
        moved = replace(first, box=(first.box[0] + 2, *first.box[1:]))
        work.boxes.answer(scene, [moved, third])
        assert searched() == sorted([moved.box, third.box])


def test_without_find_there_are_no_boxes_and_links_out_of_the_folder_are_left_out(squares):
    with TestClient(app_of(squares, find=False), "http://127.0.0.1:8765") as client:
        assert client.get("/api/boxes/progress").json() is None
        assert client.post("/api/boxes/scene", json={}).status_code == 404
    outside = (squares.images / "00.png").rename(squares.path.with_name("outside.png"))
    (squares.images / "00.png").symlink_to(outside)
    with TestClient(app_of(squares), "http://127.0.0.1:8765") as client:
        assert client.post("/api/boxes/scene", json={"image": "00.png"}).status_code == 422
        shown = []
        while scene := client.post("/api/boxes/scene", json={}).json()["scene"]:
            shown.append(scene["image"])
            client.post("/api/boxes/skip", json={"image": scene["image"]})
        assert len(shown) == 11


class Easel:
    """The page, with the mouse in the picture's own pixels."""

    def __init__(self, page):
        self.page, self.outlines = page, page.locator("#outlines .outline")

    def at(self, x, y):
        sheet = self.page.locator("#sheet").bounding_box()
        return sheet["x"] + x * sheet["width"] / SIZE[0], sheet["y"] + y * sheet["height"] / SIZE[1]

    def drag(self, x0, y0, x1, y1):
        self.page.mouse.move(*self.at(x0, y0))
        self.page.mouse.down()
        self.page.mouse.move(*self.at(x1, y1), steps=2)
        self.page.mouse.up()

    def open(self, name):
        self.page.fill("#done-scenes input", name)
        self.page.click(f"#done-scenes [title='{name}']")
        expect(self.page.locator("#scene-name")).to_have_text(name)
        self.settle()

    def settle(self):
        expect(self.page.locator("#easel")).to_have_attribute("aria-busy", "false")

    def finish(self, key="Enter"):
        self.page.wait_for_timeout(420)
        with self.page.expect_response("**/boxes/progress"), self.page.expect_response("**/answer"):
            self.page.keyboard.press(key)
        self.settle()


@pytest.fixture
def easel(squares, page):
    squares.box(squares.open(), "00.png")
    with serving(app_of(squares)) as address:
        page.goto(address)
        (easel := Easel(page)).settle()
        yield easel


def test_boxing_with_the_mouse_and_the_keys(easel, squares):
    page, keys = easel.page, easel.page.keyboard
    page.fill("#add-class input", MARKUP)
    keys.press("Enter")
    expect(page.locator("#scene-classes button")).to_have_count(3)
    easel.open(RARE)
    easel.drag(57, 60, 17, 20)
    keys.press("3")
    easel.drag(100, 100, 120, 120)
    easel.drag(110, 110, 160, 20)  # This moves it, and its corner then resizes it.
    easel.drag(170, 30, 190, 50)
    keys.press("2")
    easel.drag(5, 100, 30, 140)
    page.reload()
    easel.settle()
    page.mouse.click(*easel.at(20, 120))
    keys.press("Delete")
    easel.finish()
    assert squares.rows(RARE) == [(17, 20, 57, 60, "red"), (150, 10, 190, 50, "blue")]

    easel.open("01.png")
    expect(page.locator(".outline.proposed")).to_have_count(2)
    for key in "n", "Delete", "n", "Delete", "Control+z":
        keys.press(key)
    expect(page.locator("#viewport.has-finder")).to_be_visible()
    page.mouse.move(*easel.at(30, 40))
    page.mouse.wheel(0, -400)
    page.wait_for_function("() => sheet.offsetHeight > sheet.parentElement.offsetHeight")
    page.mouse.click(*easel.at(30, 40))
    expect(easel.outlines).to_have_count(2)
    for key in "ArrowRight", "Shift+ArrowDown":
        keys.press(key)
    easel.finish()
    assert squares.rows("01.png", BOX) == [(110, 71, 140, 101), (12, 20, 52, 61)]

    easel.open("02.png")
    with page.expect_response("**/boxes/undo"):
        keys.press("Enter")  # Too soon to have seen the proposals.
        keys.press("u")
    easel.settle()
    assert squares.rows("02.png") == squares.rows("01.png") == [("",) * 5]
    expect(easel.outlines).to_have_count(2)
    easel.finish("e")
    assert "no objects" in squares.rows("01.png", ["attrilens_row"])[0][0]


@chromium_only
def test_boxing_with_fingers_on_a_phone(easel, squares):
    page = easel.page
    page.set_viewport_size({"width": 360, "height": 700})
    easel.open("01.png")
    browser = page.context.new_cdp_session(page)

    def touch(*moments):
        places = [[easel.at(*finger) for finger in fingers] for fingers in moments]
        for kind, fingers in zip(
            ["touchStart", "touchMove", "touchEnd"], [*places, []], strict=True
        ):
            points = [{"x": x, "y": y, "id": id} for id, (x, y) in enumerate(fingers)]
            browser.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    width = page.locator("#sheet").bounding_box()["width"]
    touch([(80, 75), (120, 75)], [(70, 75), (130, 75)])
    assert page.locator("#sheet").bounding_box()["width"] == pytest.approx(1.5 * width, rel=0.02)
    touch([(60, 40)], [(100, 90)])
    expect(easel.outlines).to_have_count(1)
    easel.finish()
    assert squares.rows("01.png", BOX) == [(60, 40, 100, 90)] and not overflows(page)
