"""Apps are told that they are shared, but run in this process or on 127.0.0.1."""

import logging
import re
import socket

import httpx
import pytest
import uvicorn
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from attrilens.errors import InputError
from attrilens.web import create_app, create_labelling_app, server
from tests.browser import serving

SHARED, FIXED = "0.0.0.0", "a-fixed-secret_0123"


@pytest.fixture(autouse=True)
def no_fixed_secret(monkeypatch):
    monkeypatch.delenv("ATTRILENS_SECRET", raising=False)


@pytest.fixture
def shared(album):
    return lambda: create_app(album / "model.attrilens", album / "images", host=SHARED)


def visitor(app, port=8765):
    return TestClient(app, f"http://127.0.0.1:{port}", follow_redirects=False)


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


@pytest.mark.parametrize("labelling", [False, True])
def test_every_route_asks_for_the_secret(own, shared, labelling):
    backbone = str(own / "pixels.onnx")
    app = shared()
    if labelling:
        app = create_labelling_app(own / "new.csv", own / "images", None, backbone, host=SHARED)
    routes = [
        (method, re.sub(r"{.*?}", "x", path))
        for path, methods in app.openapi()["paths"].items()
        for method in methods
    ]
    assert ("get", "/api/pictures/x") in routes
    assert (("post", "/api/label/answers") in routes) == labelling
    files = ["", "docs", "openapi.json", "theme.css", "swagger-ui.css"]
    files += [path.name for path in server.STATIC.iterdir()]
    routes += [("get", f"/{name}") for name in files]
    routes += [("head", "/"), ("options", "/"), ("get", "/no/such"), ("get", "/api/model/")]
    client, secret = visitor(app), app.state.secret.value
    for method, path in routes:
        for headers in {}, bearer(secret[:-1]) | {"Cookie": "attrilens-8765=0"}:
            assert client.request(method, path, headers=headers).status_code == 401, path
    for path in [*files, "api/model", "api/status"]:
        assert client.get(f"/{path}", headers=bearer(secret)).status_code == 200, path


def test_the_link_gives_a_cookie_for_one_port_and_one_run(shared):
    client = visitor(app := shared())
    secret = app.state.secret.value
    for wrong in "", "é", "%ff", secret[:-1], f"{secret}0":
        answer = client.get(f"/?secret={wrong}")
        assert (answer.headers["Location"], answer.headers.get("Set-Cookie")) == ("/", None)
    for header in b"Bearer", b"Bearer \xe9", f"Basic {secret}":
        assert client.get("/", headers={"Authorization": header}).status_code == 401
    assert client.get(f"/api/model?secret={secret}").status_code == 401

    cookie = client.get(f"/?secret={secret}").headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and secret not in cookie
    second = visitor(shared(), 9000)
    second.cookies = client.cookies
    second.get(f"/?secret={second.app.state.secret.value}")
    client.cookies = second.cookies
    assert client.get("/api/model").is_success and second.get("/api/model").is_success

    restarted = visitor(shared())
    restarted.cookies = client.cookies
    refusal = restarted.get("/api/model")
    assert refusal.status_code == 401 and "out of date" in refusal.json()["detail"]
    assert "default-src 'none'" in refusal.headers["Content-Security-Policy"]


def test_the_secret_does_not_let_in_other_hosts_or_origins(shared):
    client = visitor(app := shared())
    link = f"/?secret={app.state.secret.value}"
    assert "Set-Cookie" not in client.get(link, headers={"Host": "other.example"}).headers
    client.get(link)
    other_port = {"Origin": "http://127.0.0.1:9000"}
    assert client.post("/api/classes/remove", json={}, headers=other_port).status_code == 403


def test_a_fixed_secret_outlasts_a_restart_and_loopback_ignores_it(own, shared, monkeypatch):
    monkeypatch.setenv("ATTRILENS_SECRET", FIXED)
    first, restarted = visitor(shared()), visitor(shared())
    assert first.get("/api/model", headers=bearer(FIXED)).is_success
    first.get(f"/?secret={FIXED}")
    restarted.cookies = first.cookies
    assert restarted.get("/api/model").is_success

    for unfit in "too-short", "long enough, but with spaces":
        monkeypatch.setenv("ATTRILENS_SECRET", unfit)
        with pytest.raises(InputError, match="16 or more") as caught:
            create_labelling_app(own / "new.csv", own / "images", host=SHARED)
        assert unfit not in str(caught.value) and not (own / "new.csv").exists()
    for host in "127.0.0.1", "localhost", "::1":
        answer = visitor(create_app(own / "model.attrilens", host=host)).get("/?secret=x")
        assert answer.status_code == 200 and "Set-Cookie" not in answer.headers


def test_an_app_for_loopback_refuses_a_server_on_another_address(album):
    app = create_app(album / "model.attrilens")

    async def elsewhere(scope, receive, send):
        await app(scope | {"server": ("192.0.2.1", 8765)}, receive, send)

    refusal = visitor(elsewhere).get("/api/model")
    assert refusal.status_code == 403 and "made for loopback" in refusal.text


@pytest.mark.parametrize("fixed", [False, True])
def test_the_printed_link_works_and_the_browsers_works_once(shared, monkeypatch, capsys, fixed):
    launched = []
    monkeypatch.setenv("ATTRILENS_SECRET", FIXED if fixed else "")
    monkeypatch.setattr(server.click, "launch", launched.append)
    monkeypatch.setattr(uvicorn.Server, "run", lambda self, sockets: None)
    app = shared()
    server.run(lambda: app, "127.0.0.1", 0, browse=True)
    printed = "".join(capsys.readouterr())
    assert FIXED not in printed and app.state.secret.value not in launched[0]
    link = re.search(r"http://\S+", printed)[0].replace("$ATTRILENS_SECRET", FIXED)
    statuses = [TestClient(app).get(each).status_code for each in [link, *launched] * 2]
    assert statuses == [200, 200, 200, 401]


def test_all_addresses_get_a_link_for_other_machines(shared, capsys):
    app = shared()
    server._announce(SHARED, SHARED, 8765, app.state.secret, browse=False)
    here, there = re.findall(r"http://\S+", capsys.readouterr().out)
    assert there == here.replace("127.0.0.1", socket.gethostname())
    assert TestClient(app).get(there).is_success


def test_a_browser_gets_in_by_the_link_and_leaves_no_trace_of_it(shared, page, caplog, monkeypatch):
    app, referers, log = shared(), [], logging.getLogger("uvicorn.access")
    secret = app.state.secret.value
    page.on("request", lambda request: referers.append(request.headers.get("referer", "")))
    with serving(app) as address, caplog.at_level(logging.INFO, log.name):
        monkeypatch.setattr(log, "handlers", [caplog.handler])
        assert page.goto(f"{address}/?secret=stale").status == 401
        expect(page.get_by_role("heading")).to_contain_text("Open the link")
        # As from a mail: the link is on another site's page.
        page.goto(f"data:text/html,<a href='{address}/?secret={secret}%23search'>link</a>")
        page.get_by_role("link").click()
        page.wait_for_function("() => document.querySelector('#search .tile img')?.naturalWidth")
        assert page.url == f"{address}/#search"
        assert page.evaluate("document.cookie") == ""
        httpx.get(f"{address}/docs?secret={secret}", trust_env=False)
        page.context.clear_cookies()
        page.evaluate("dispatchEvent(new Event('focus'))")
        expect(page.get_by_role("alert")).to_contain_text("Open the link")
    assert '"GET / HTTP/1.1" 303' in caplog.text
    assert any(referers) and secret not in caplog.text + "".join(referers)
