import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

import attrilens
from attrilens.errors import InputError
from attrilens.images import embed
from attrilens.model.model import changing
from attrilens.web import pictures
from tests.browser import MARKS

DRAFT = {"name": "twin", "has": ["top", "middle"], "lacks": [MARKS[2]]}


def upload(client, content, **form):
    return client.post("/api/predict", files={"file": content}, data=form)


def chances(answer):
    return {row["attribute"]: row["probability"] for row in answer["attributes"]}


def test_twenty_clients_each_get_their_own_answer(client, own):
    files = sorted((own / "images").iterdir())[:60]
    model = attrilens.load(own / "model.attrilens")
    with ThreadPoolExecutor(20) as threads:
        answers = list(threads.map(lambda path: upload(client, path.read_bytes()).json(), files))
    for answer, (_, row) in zip(answers, model.predict(files).iterrows(), strict=True):
        assert answer["predicted"] == row["class"]
        assert chances(answer) == pytest.approx(row[model.attributes].to_dict(), abs=1e-4)


def test_a_box_and_corrections_give_the_librarys_explanation(client, own):
    path, how = own / "images" / "000.png", {"box": (0, 8, 64, 64), "has": ["middle"]}
    plain = upload(client, path.read_bytes()).json()
    answer = client.post("/api/explain", json={"picture": plain["picture"], **how}).json()
    why = attrilens.load(own / "model.attrilens").explain(path, **how)
    assert answer["classes"] == pytest.approx(why.classes)
    assert answer["margin"] == pytest.approx(why.margin) != plain["margin"]


def test_an_upload_is_shown_and_measured_upright(client):
    exif, file = Image.Exif(), io.BytesIO()
    exif[274] = 6
    Image.new("RGB", (60, 20)).save(file, "JPEG", exif=exif)
    answer = upload(client, file.getvalue()).json()
    shown = Image.open(io.BytesIO(client.get(f"/api/pictures/{answer['picture']}").content))
    assert shown.size == (answer["width"], answer["height"]) == (20, 60)


def test_old_uploads_make_room(start, own, monkeypatch):
    files = [(own / "images" / f"00{i}.png").read_bytes() for i in range(3)]
    monkeypatch.setattr(pictures, "KEPT_UPLOAD_BYTES", sum(map(len, files)) - 1)
    client = start()
    ids = [upload(client, content).json()["picture"] for content in files]
    assert [client.get(f"/api/pictures/{key}").status_code for key in ids] == [404, 200, 200]


def test_search_pages_through_the_librarys_ranking(client, own):
    query = "top and not colour=red"
    expected = attrilens.load(own / "model.attrilens").search(query, own / "images")
    hits = client.get("/api/search", params={"q": query, "top": 30, "offset": 20}).json()["hits"]
    assert [hit["score"] for hit in hits] == pytest.approx(list(expected["score"][20:50]), abs=1e-4)
    assert "^" in client.get("/api/search", params={"q": "top and"}).json()["detail"]


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_a_preview_is_what_saving_then_gives(start, own, method):
    file, images = own / "model.attrilens", own / "images"
    how = {"backbone": str(own / "pixels.onnx"), "method": method, "output": file}
    attrilens.train(own / "labels.csv", images, **how)
    with changing(file) as model:
        model.add_class("shown", examples=[images / "001.png"])
    client, before = start(), file.read_bytes()
    client.post("/api/classes/preview", json={"has": ["colour=red"]})
    preview = client.post("/api/classes/preview", json=DRAFT).json()
    assert file.read_bytes() == before
    assert client.post("/api/classes", json=DRAFT).status_code == 201
    model, best = attrilens.load(file), preview["hits"][0]
    assert preview["wins"] == (model.predict(images)["class"] == "twin").sum()
    expected = model.explain(images / best["name"]).classes["twin"]
    assert best["score"] == pytest.approx(expected, abs=1e-3)


def test_a_preview_names_lookalikes(client):
    draft = {"has": ["top"], "lacks": ["middle"]}
    assert client.post("/api/classes/preview", json=draft).json()["lookalikes"] == ["dot"]
    assert client.get("/api/classes/description?name=DOT").json()["has"] == ["top"]


def test_saving_loses_no_other_class(client, own):
    with changing(own / "model.attrilens") as model:
        model.add_class("from the shell", has="top")
    drafts = [DRAFT | {"name": name} for name in "abcd"]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda draft: client.post("/api/classes", json=draft), drafts))
    assert sorted(client.get("/api/model").json()["added"]) == [*"abcd", "from the shell"]
    changes = [{"name": "A"}, {"name": "dot"}, {"name": " "}, {"name": "A", "replace": True}]
    answers = [client.post("/api/classes", json=DRAFT | change) for change in changes]
    assert [answer.status_code for answer in answers] == [409, 422, 422, 201]


def test_the_app_follows_a_retrained_model_and_outlives_a_damaged_one(client, own, settled):
    table = pd.read_csv(own / "labels.csv").rename(columns={"top": "upper"})
    how = {"backbone": str(own / "pixels.onnx"), "output": own / "model.attrilens"}
    attrilens.train(table, own / "images", **how)
    settled(client)
    (own / "model.attrilens").write_bytes(b"damaged")
    assert client.get("/api/search?q=upper").json()["among"] == 120


def test_it_answers_while_the_folder_is_embedded(start, own, settled, monkeypatch):
    describe, paused, resume, calls = embed.describe, threading.Event(), threading.Event(), []

    def pausing(*arguments, **options):
        if calls and not paused.is_set():
            paused.set()
            resume.wait(30)
        calls.append(1)
        return describe(*arguments, **options)

    monkeypatch.setattr(embed, "describe", pausing)
    (own / "images" / "zzz.png").write_bytes(b"")
    client = start(wait=False)
    paused.wait(30)
    scan = client.get("/api/status").json()["scan"]
    assert (scan["state"], scan["done"], scan["total"]) == ("running", 16, 121)
    assert client.get("/api/search?q=top").json()["among"] == 16
    assert upload(client, (own / "images" / "100.png").read_bytes()).status_code == 200
    resume.set()
    status = settled(client)
    assert status["pictures"] == 120
    assert "zzz.png (empty file)" in status["scan"]["notes"][0]


def test_a_model_of_plain_features_still_takes_classes(start, own, model):
    model.save(own / "model.attrilens")
    with pytest.raises(InputError, match="cannot read images"):
        start()
    client, draft = start(images=None), {"name": "imp", "has": ["horn"]}
    assert "cannot read images" in upload(client, b"x").json()["detail"]
    assert client.get("/api/search?q=horn").json() == {"hits": [], "among": 0, "fit": 0}
    assert client.get("/api/suspects").status_code == 404
    assert client.post("/api/classes/preview", json=draft).json()["hits"] == []
    assert client.post("/api/classes", json=draft).status_code == 201


def test_bad_input_is_named(client, own):
    good, json = (own / "images" / "000.png").read_bytes(), {"Content-Type": "application/json"}
    key = upload(client, good).json()["picture"]
    for answer, words in [
        (upload(client, b""), "empty file"),
        (upload(client, b"text"), "not an image"),
        (upload(client, good[:90]), "damaged"),
        (upload(client, good, box="1,2,3"), "four whole numbers"),
        (upload(client, good, box="70,70,90,90"), "empty box"),
        (client.post("/api/predict", content=good), "file"),
        (client.post("/api/explain", json={"picture": key, "has": ["tpo"]}), "'top'?"),
        (client.post("/api/explain", json={"picture": key, "hass": []}), "hass"),
        (client.post("/api/explain", content='{"picture": NaN}', headers=json), "picture"),
        (client.post("/api/explain", content="[" * 100_000, headers=json), "pars"),
        (client.post("/api/explain", content='{"\\ud800": 1}', headers=json), "body"),
        (client.post("/api/classes/preview", json={}), "nothing is said"),
        (client.get("/api/search?q=top&top=0"), "top"),
        (client.get(f"/api/pictures/{key}?side=99999"), "side"),
    ]:
        assert answer.is_client_error
        assert words in answer.json()["detail"]


NAMES = st.sampled_from(["top", "dot", "bar", "colour", "colour=red", "colour=green", "", ","])
VALUES = st.one_of(
    NAMES, st.text(), st.lists(NAMES), st.lists(st.integers(), min_size=4, max_size=4), st.none()
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(st.sampled_from(["box", "has", "lacks", "against"]), VALUES, max_size=2))
def test_no_request_is_a_server_error(client, body):
    key = client.get("/api/pictures").json()["hits"][0]["id"]
    assert client.post("/api/explain", json={"picture": key} | body).status_code in (200, 422)
    assert client.post("/api/classes/preview", json=body).status_code in (200, 422)


def test_replacing_a_reopened_class_keeps_what_ticks_cannot_say(client, own):
    said = {"top": 0.7, "colour=red": 0.5, "colour=green": 0.5}
    with changing(own / "model.attrilens") as model:
        model.add_class("odd", signature=said, examples=sorted((own / "images").iterdir())[3:20:4])
        before = model.adapt(own / "images", classes="odd").added["odd"]
    ticks = client.get("/api/classes/description?name=odd").json()
    assert (sorted(ticks["has"]), ticks["lacks"]) == (sorted(said), [])
    client.post("/api/classes", json=ticks | {"lacks": ["middle"], "replace": True})
    model = attrilens.load(own / "model.attrilens")
    after = model.added["odd"]
    found = pd.Series(after.signature, model.attributes).dropna().to_dict()
    assert found == pytest.approx(said | {"middle": 0})
    assert after.n_examples == 5
    assert (after.pool_mean == before.pool_mean).all()


def test_a_retrained_model_reads_no_picture(client, own, monkeypatch):
    how = {"backbone": str(own / "pixels.onnx"), "output": own / "model.attrilens"}
    attrilens.train(
        pd.read_csv(own / "labels.csv").rename(columns={"top": "up"}), own / "images", **how
    )
    monkeypatch.delattr(embed, "describe")
    assert client.get("/api/search?q=up").json()["among"] == 120
