from contextlib import ExitStack, contextmanager

import pandas as pd
import pytest
from fastapi.testclient import TestClient

import attrilens
from attrilens.web import create_labelling_app


@pytest.fixture
def running(own, settled):
    @contextmanager
    def client(table="new.csv", images="images"):
        backbone, schema = str(own / "pixels.onnx"), {"top": "yes/no"}
        app = create_labelling_app(own / table, own / images, schema, backbone)
        with TestClient(app, "http://127.0.0.1:8765") as started:
            settled(started)
            yield started

    return client


@pytest.fixture
def client(running):
    with ExitStack() as stack:
        yield stack.enter_context(running())


def answer(client, own, **wanted):
    truth = pd.read_csv(own / "labels.csv").set_index("image")["top"] == "Y"
    page = client.post("/api/label/page", json=wanted).json()["page"]
    values = {tile["key"]: bool(truth[tile["name"]]) for tile in page["pictures"]}
    body = {"attribute": page["attribute"], "random": page["random"], "values": values}
    assert client.post("/api/label/answers", json=body).json()["id"]
    return page


def test_the_other_views_get_a_model_once_there_are_answers(client, own):
    assert not client.get("/api/model").json()["trained"]
    assert client.get("/api/search?q=top").status_code == 409
    assert client.post("/api/label/model").status_code == 204
    first = answer(client, own)
    assert client.get(f"/api/pictures/{first['pictures'][0]['id']}").status_code == 200
    client.post("/api/label/model")
    hits = [hit["name"] for hit in client.get("/api/search?q=top").json()["hits"]]
    assert set(pd.read_csv(own / "labels.csv").set_index("image")["top"][hits]) == {"Y"}
    done = {tile["name"] for tile in first["pictures"]}
    page = answer(client, own, attribute="top", query="top")
    assert [tile["name"] for tile in page["pictures"]] == [h for h in hits if h not in done][:24]


def test_the_model_is_saved_when_the_app_stops(running, own):
    with running() as client:
        answer(client, own)
        answer(client, own)
    assert attrilens.load(own / "new.attrilens").summary["rows"] == 48
    with running() as client:
        assert client.get("/api/model").json()["trained"]


def test_other_sites_cannot_answer(client, own):
    before = (own / "new.csv").read_bytes()
    body = {"attribute": "top", "values": {"000.png": True}}
    for headers in {"Origin": "http://127.0.0.1:9"}, {"Host": "other.example"}:
        assert client.post("/api/label/answers", json=body, headers=headers).status_code == 403
    assert (own / "new.csv").read_bytes() == before


def test_pictures_outside_the_folder_are_never_asked_about(running, own, settled):
    (own / "outside.png").write_bytes((own / "images/000.png").read_bytes())
    (own / "images/link.png").symlink_to(own / "outside.png")
    with running() as client:
        wanted = {"attribute": "top", "size": 1000}
        page = client.post("/api/label/page", json=wanted).json()["page"]
        assert len(page["pictures"]) == 120
        assert "link.png (it is outside the folder)" in settled(client)["scan"]["notes"][0]
    (own / "empty").mkdir()
    pd.DataFrame({"image": [own / "outside.png"]}).to_csv(own / "far.csv", index=False)
    with pytest.raises(attrilens.InputError, match="Give --images"), running("far.csv", "empty"):
        pass


def test_a_row_that_is_added_meanwhile_is_read(client, own, settled):
    (own / "images/late.png").write_bytes((own / "images/000.png").read_bytes())
    with (own / "new.csv").open("a") as file:
        file.write("late.png,,\n")
    client.post("/api/label/page", json={})
    assert settled(client)["pictures"] == 121
    page = client.post("/api/label/page", json={"size": 200}).json()["page"]
    assert "late.png" in [tile["name"] for tile in page["pictures"]]


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("page", {"attribute": "tpo"}, "Did you mean 'top'"),
        ("answers", {"attribute": "top", "values": {"000.png": "red"}}, "takes True"),
        ("attributes", {"name": "image"}, "another use"),
        ("attributes", {"name": "x", "kind": "choice"}, "no values"),
        ("rename", {"attribute": "top", "name": ""}, "Give a new name"),
        ("fill", None, "too few answers"),
    ],
)
def test_bad_requests_say_why(client, path, body, message):
    response = client.post(f"/api/label/{path}", json=body)
    assert response.status_code == 422
    assert message in response.json()["detail"]


def test_a_correction_to_an_added_class_stays_and_the_app_starts_again(running, own, settled):
    table = pd.read_csv(own / "labels.csv", keep_default_na=False)
    table.loc[8, "class"] = "bar"
    table.to_csv(own / "labels.csv", index=False)
    with running("labels.csv") as client:
        client.post("/api/label/model")
        added = client.post("/api/classes", json={"name": "yeti", "has": ["top", "middle"]})
        assert added.status_code == 201
        suspects = settled(client, "/api/suspects", "audit")["suspects"]
        id = next(s["id"] for s in suspects if (s["name"], s["attribute"]) == ("008.png", "class"))
        assert client.post("/api/decisions", json={"decisions": {id: "yeti"}}).status_code == 204
        assert client.post("/api/corrections/apply").json() == {"cells": 1}
        assert client.get("/api/label/progress").status_code == 200
    with running("labels.csv") as client:
        assert client.get("/api/label/row?key=008.png").json()["values"]["class"] == "yeti"
        assert client.get("/api/model").json()["added"] == ["yeti"]
