"""The API and the pages, with a model that finds objects."""

import shutil

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

import attrilens
from attrilens.web import create_app
from tests.browser import go, serving
from tests.finding_fixtures import tray_model, trays

BOX = ["xmin", "ymin", "xmax", "ymax"]


@pytest.fixture
def folder(tmp_path):
    """A model, and ``images`` with five trays, an empty one and a broken file."""
    (tmp_path / "images").mkdir()
    for path in trays().glob("tray_1_*.jpg"):
        shutil.copy(path, tmp_path / "images")
    (tmp_path / "images/unreadable.jpg").write_text("no picture")
    tray_model().save(tmp_path / "m.attrilens")
    return tmp_path


def test_an_upload_is_answered_as_in_python_and_leaves_nothing_in_the_cache(folder, monkeypatch):
    picture = folder / "images/tray_1_001.jpg"
    objects, counts = tray_model().find(picture), tray_model().count(picture)
    monkeypatch.setenv("ATTRILENS_CACHE", str(cache := folder / "cache"))
    client = TestClient(create_app(folder / "m.attrilens"), "http://127.0.0.1:8765")
    upload = {"file": picture.read_bytes() + bytes(2**21)}

    scene = client.post("/api/find", files=upload).json()
    assert [each["box"] for each in scene["objects"]] == objects[BOX].to_numpy().tolist()
    assert [each["name"] for each in scene["objects"]] == objects["class"].tolist()
    assert [each["attributes"]["colour"] for each in scene["objects"]] == objects.colour.tolist()
    assert (
        client.get(f"/api/pictures/{scene['picture']}/objects?threshold=1").json()["objects"] == []
    )
    counted = client.post("/api/count", files=upload).json()
    assert counted == {"counts": counts.drop(columns="image").iloc[0].to_dict()}
    assert not list(cache.rglob("*.sqlite*"))

    assert client.post("/api/find", files=upload, data={"threshold": "nan"}).status_code == 422
    assert "cannot be used" in client.post("/api/count", files={"file": b"text"}).json()["detail"]


def test_a_model_without_a_finder_says_how_to_get_one(client):
    answer = client.post("/api/find", files={"file": b"any"})
    assert (answer.status_code, "--find" in answer.json()["detail"]) == (422, True)


def test_the_folder_is_searched_by_object_and_follows_the_model(folder, settled):
    objects = tray_model().find(folder / "images").dropna(subset="xmin")
    name = objects["class"].iloc[0]
    app = create_app(folder / "m.attrilens", folder / "images")
    with TestClient(app, "http://127.0.0.1:8765") as client:
        status = settled(client)
        assert status["pictures"] == client.get("/api/pictures").json()["among"] == 6
        assert "unreadable.jpg" in status["scan"]["notes"][0]
        answer = client.get("/api/search", params={"q": f"class={name}"}).json()
        assert answer["among"] == client.get("/api/odd").json()["among"] == len(objects)
        fitting = objects[(objects["class"] == name) & (objects.status == "ok")][BOX]
        boxes = [hit["box"] for hit in answer["hits"] if hit["fits"]]
        assert sorted(boxes) == sorted(fitting.to_numpy().tolist())

        attrilens.load(folder / "m.attrilens").remove_class(name).save(folder / "m.attrilens")
        settled(client)
        assert client.get("/api/search?q=horn").json()["among"] == (objects["class"] != name).sum()


def test_a_scenes_objects_are_chosen_by_pointer_and_by_keys(folder, page):
    objects = tray_model().find(folder / "images/tray_1_001.jpg").sort_values("ymin", kind="stable")
    with serving(create_app(folder / "m.attrilens", folder / "images")) as address:
        page.goto(address)
        buttons = page.get_by_role("group", name="Objects in the picture").get_by_role("button")
        expect(buttons).to_have_count(len(objects), timeout=20_000)
        buttons.first.click()
        expect(page.get_by_label("ymin")).to_have_value(str(objects.ymin.iloc[0]))
        page.keyboard.press("ArrowRight")
        page.keyboard.press("Enter")
        expect(buttons.nth(1)).to_have_attribute("aria-pressed", "true")
        expect(buttons.nth(1)).to_be_focused()
        expect(page.get_by_label("xmin")).to_have_value(str(objects.xmin.iloc[1]))

        x, y, width, height = buttons.first.bounding_box().values()
        page.mouse.move(x + width / 4, y + height / 4)
        page.mouse.down()
        page.mouse.move(x + width / 2, y + height / 2)
        page.mouse.up()
        expect(page.locator("#objects [aria-pressed=true]")).to_have_count(0)

        go(page, "Search")
        page.get_by_label("Query", exact=True).fill("horn")
        expect(page.locator("#found")).to_contain_text("objects fit")
        page.close()
