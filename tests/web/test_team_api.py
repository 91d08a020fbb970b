import pytest
from fastapi.testclient import TestClient

from attrilens.web import create_labelling_app

ANA, BO = {"labeller": "ana", "session": "1"}, {"labeller": "bo", "session": "2"}


@pytest.fixture
def post(own, settled):
    backbone, schema = str(own / "pixels.onnx"), {"top": "yes/no"}
    app = create_labelling_app(own / "new.csv", own / "images", schema, backbone, labeller="host")
    with TestClient(app, "http://127.0.0.1:8765") as client:
        settled(client)

        def call(route, *who, **body):
            response = client.post(f"/api/label/{route}", json=dict(*who, **body))
            assert response.is_success, response.text
            return response.content and response.json()

        yield call


def keys(page):
    return [tile["key"] for tile in page["pictures"]]


def test_two_browsers_label_disagree_and_settle(post):
    first, second = (post("page", who)["page"] for who in (ANA, BO))
    assert not set(keys(first)) & set(keys(second))
    post("hold", ANA)
    assert keys(post("page", BO)["page"]) == keys(first)

    page = {"attribute": "top", "random": True, "revision": first["revision"]}
    values = {key: place < 12 for place, key in enumerate(keys(first))}
    post("answers", ANA, **page, values=values)
    written = post("answers", BO, **page, values=values | dict.fromkeys(keys(first)[:6], False))
    assert "6 of these pictures had been answered otherwise" in written["notes"][0]
    team = post("team")
    assert team["labeller"] == "host"
    assert [team["attributes"][0][name] for name in ("agreement", "disputed")] == [0.75, 6]
    assert [(each["name"], each["answers"]) for each in team["labellers"]] == [
        ("ana", 24),
        ("bo", 24),
    ]

    queue = post("list", attribute="top", disputed=True, labeller="bo", top=4)
    votes = [{"labeller": "ana", "value": True}, {"labeller": "bo", "value": False}]
    assert [(each["value"], each["votes"]) for each in queue["answers"]] == [(True, votes)] * 4
    shown = [each["key"] for each in queue["answers"]]
    assert len(post("list", attribute="top", disputed=True, without=shown)["answers"]) == 2
    post("rename", attribute="top", name="high")
    settling = {"attribute": "top", "revision": queue["revision"]}
    id = post("correct", BO, **settling, values=dict.fromkeys(shown, False))["id"]
    assert len(post("list", attribute="high", value=False, order="newest")["answers"]) == 16
    post("undo", BO, id=id)
    assert post("team", BO)["attributes"][0]["disputed"] == 6
    assert not post("page", BO)["page"]["undone"]

    post("model")
    tiles = [{"id": tile["id"]} for tile in (first["pictures"][0], second["pictures"][0])]
    said = post("said", query="not high", pictures=[*tiles, {"id": "unknown"}])["answers"]
    assert said == [[{"labeller": "ana", "value": True, "attribute": "high"}], [], []]
