import os
import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from attrilens.errors import InputError
from attrilens.web import guard, serve


def test_other_hosts_and_origins_are_refused(client):
    for headers, status in [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]:8765"}, 200),
        ({"Origin": "http://127.0.0.1:8765"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "localhost@other.example"}, 403),
        ({"Host": "192.0.2.1"}, 403),
        ({"Host": ""}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403),
    ]:
        answer = client.get("/api/model", headers=headers)
        assert answer.status_code == status, headers
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]


def test_an_open_app_answers_to_addresses_but_not_to_any_name(start):
    client = start(host="0.0.0.0", wait=False)
    client.headers["Authorization"] = f"Bearer {client.app.state.secret.value}"
    assert client.get("/", headers={"Host": "192.0.2.1:8765"}).status_code == 200
    assert client.get("/", headers={"Host": "other.example"}).status_code == 403


def test_large_bodies_are_refused_with_or_without_a_length(client, monkeypatch):
    monkeypatch.setattr(guard, "MAX_UPLOAD_BYTES", 5000)
    request = client.build_request("POST", "/api/predict", files={"file": bytes(6000)})
    kind = {"Content-Type": request.headers["Content-Type"]}
    for body in request.read(), iter([request.read()]):
        assert client.post("/api/predict", content=body, headers=kind).status_code == 413
    assert client.post("/api/classes", json={"name": "x" * 2**20}).status_code == 413


def test_no_file_outside_the_folder_is_served(start, own, settled):
    images, outside = own / "images", own / "outside"
    outside.mkdir()
    (images / "000.png").rename(outside / "secret.png")
    (images / "000.png").symlink_to(outside / "secret.png")
    (images / "linked").symlink_to(outside)
    (images / "alias.png").symlink_to(images / "005.png")
    (images / os.fsdecode(b"caf\xe9.png")).write_bytes((images / "006.png").read_bytes())
    client = start()
    ids = {hit["name"]: hit["id"] for hit in client.get("/api/pictures?top=999").json()["hits"]}
    assert {"alias.png", "caf?.png"} <= set(ids)
    assert "000.png" not in ids and "linked/secret.png" not in ids
    assert "000.png, linked/secret.png" in settled(client)["scan"]["notes"][0]

    (images / "001.png").unlink()
    (images / "001.png").symlink_to(outside / "secret.png")
    for name in ids["001.png"], "002.png", "..%2Foutside%2Fsecret.png", "%00":
        assert client.get(f"/api/pictures/{name}").status_code == 404
    assert client.get("/..%2Fserver.py").status_code == 404


def test_a_busy_port_is_one_line(own):
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(InputError) as caught:
        serve(own / "model.attrilens", port=busy.getsockname()[1])
    assert re.fullmatch(r"Cannot listen on .* in use\. .*--port.*", str(caught.value))


def test_the_command_listens_on_loopback_and_ends_quietly(own):
    command = [sys.executable, "-m", "attrilens", "serve", own / "model.attrilens", "--port", "0"]
    with subprocess.Popen(
        [*command, "--images", own / "images"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            assert httpx.get(f"{address}/api/suspects", trust_env=False, timeout=60).is_success
            server.send_signal(signal.SIGINT)
            assert server.communicate(timeout=60) == ("", "")
            assert server.returncode == 0
        finally:
            server.kill()
