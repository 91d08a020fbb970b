"""The way to a real Label Studio and back. It runs if ATTRILENS_LABEL_STUDIO names that program."""

import json
import os
import re
import shutil
import socket
import subprocess
import time

import httpx
import numpy as np
import pandas as pd
import pytest

import attrilens
from attrilens.io.tables.labels import read_dataset
from tests.browser import browser

__all__ = ["browser"]

USER, PASSWORD, TOKEN = "tester@example.com", "a password for this test", "0" * 40
SILENT = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
}
SCHEMA = {"marks": {"values": ["top", "middle"], "several": True}, "area": "number"}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("label studio")


@pytest.fixture(scope="module")
def server(home):
    """A client of a server on loopback, which is started as the note from `predict` says."""
    if not (program := os.environ.get("ATTRILENS_LABEL_STUDIO")):
        pytest.skip("set ATTRILENS_LABEL_STUDIO to the label-studio program")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "start", "--no-browser", "--internal-host", "127.0.0.1", "-p", str(port)]
    command += ["--data-dir", str(home / "data"), "--username", USER, "--password", PASSWORD]
    command += ["--user-token", TOKEN, "--enable-legacy-api-token"]
    local = {"LOCAL_FILES_SERVING_ENABLED": "true", "LOCAL_FILES_DOCUMENT_ROOT": str(home)}
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | SILENT | local
    how = {"base_url": f"http://127.0.0.1:{port}", "headers": {"Authorization": f"Token {TOKEN}"}}
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process,
        httpx.Client(**how, timeout=120, trust_env=False) as client,
    ):
        try:
            wait_for(client, process, home / "log")
            yield client
        finally:
            process.terminate()


def wait_for(client, process, log):
    for _ in range(600):
        assert process.poll() is None, log.read_text()
        try:
            return client.get("/health")
        except httpx.TransportError:
            time.sleep(0.5)
    pytest.fail("Label Studio did not start")


@pytest.fixture(scope="module")
def model(album):
    table = pd.read_csv(album / "labels.csv")
    marks = [", ".join(m for m in ("top", "middle") if row[m] == "Y") for row in table.iloc]
    table = table.assign(marks=[text or "none" for text in marks], area=table.index % 17 / 4)
    table["price"] = table.pop("colour").map({"red": "$5 or less", "green": "over $5"})
    table = table[["image", "class", "top", "marks", "area", "price"]]
    backbone = str(album / "pixels.onnx")
    return attrilens.train(table, album / "images", schema=SCHEMA, backbone=backbone)


@pytest.fixture
def page(browser, server):
    """A page that is signed in, and that reaches nothing but the server's own content."""
    with browser.new_context(viewport={"width": 1600, "height": 1400}) as context:
        context.route(re.compile(r"^https?://(?!127\.0\.0\.1:)|heidi-tips"), lambda r: r.abort())
        page = context.new_page()
        page.set_default_timeout(90_000)
        page.goto(f"{server.base_url}/user/login/")
        page.fill("#email", USER)
        page.fill("#password", PASSWORD)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        yield page


def sent(server, path, **content):
    response = server.post(f"/api/{path}", **content)
    assert response.is_success, response.text
    return response.json()


@pytest.mark.parametrize("with_boxes", [False, True], ids=["whole pictures", "boxes"])
def test_one_changed_answer_comes_back_alone(
    server, page, model, album, home, monkeypatch, with_boxes
):
    monkeypatch.chdir(home)
    (photos := home / "my photos").mkdir(exist_ok=True)
    names = ["a+b #1.png", "théière & co.png", "plain.png"]
    for number, name in enumerate(names):
        shutil.copy(album / "images" / f"{number:03}.png", photos / name)
    inputs = pd.DataFrame({"image": [f"my photos/{name}" for name in names]})
    inputs = inputs.assign(xmin=2, ymin=0, xmax=60, ymax=64) if with_boxes else inputs
    said = model.predict(inputs, anyway=True).iloc[0]

    interface = model.annotate(inputs, "label-studio-interface").decode()
    project = sent(server, "projects", json={"title": "Check", "label_config": interface})["id"]
    sent(server, "storages/localfiles", json={"project": project, "path": str(photos)})
    tasks = json.loads(model.annotate(inputs, "label-studio", anyway=True))
    assert sent(server, f"projects/{project}/import", json=tasks)["prediction_count"] == 3

    ids = sorted(task["id"] for task in server.get(f"/api/tasks?project={project}").json()["tasks"])
    for task in reversed(ids):
        page.goto(f"{server.base_url}/projects/{project}/data?task={task}")
        page.wait_for_function("document.querySelector('img[alt=image]')?.naturalWidth === 64")
    if with_boxes:
        page.locator(".lsf-outliner-item").first.click()
    other = "no" if said.top > 0.5 else "yes"
    page.locator(f"input[name={other}]").first.click()
    with page.expect_response(lambda r: r.request.method == "POST" and "/annotations" in r.url):
        page.get_by_test_id("bottombar-submit-button").click()

    for kind, file in ("JSON", "full.json"), ("JSON_MIN", "least.json"), ("CSV", "rows.csv"):
        query = {"exportType": kind, "download_all_tasks": "true", "download_resources": "false"}
        (home / file).write_bytes(
            server.get(f"/api/projects/{project}/export", params=query).content
        )
        back = read_dataset(home / file, schema=model.contents.schema)
        assert all(picture.source.is_file() for picture in back.pictures)
        (row,) = np.flatnonzero(back.answered.any(axis=1))
        assert back.pictures[row].source.name == names[0]
        assert back.pictures[row].box == ((2, 0, 60, 64) if with_boxes else None)
        assert back.class_names[back.y[row]] == said["class"]
        labels = dict(zip(back.schema.columns, back.Y[row], strict=True))
        assert labels.pop("top") == (other == "yes")
        assert labels.pop("area") == pytest.approx(said.area)
        assert labels == {name: name in said.tags for name in labels}

    tables = [album / "labels.csv", home / "full.json"]
    again = attrilens.train(tables, album / "images", backbone=str(album / "pixels.onnx"))
    assert again.summary["rows"] == 120 + 1
