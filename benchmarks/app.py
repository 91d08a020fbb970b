"""The app's latency on wbcatt over loopback, and its answers to 20 clients at once."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx
import numpy as np

import attrilens
from attrilens.core.progress import silent
from benchmarks.harness import data_folder

CLIENTS, EACH, REPEATS = 20, 10, 40
SECONDS_TO_EMBED = 900


def run() -> Iterator[dict[str, str]]:
    """The server is the real command, in its own process. Uploads never come from a cache."""
    data = data_folder() / "wbcatt"
    with tempfile.TemporaryDirectory() as scratch:
        model_file = Path(scratch) / "cells.attrilens"
        model = attrilens.train(data / "train.csv", data / "images", output=model_file)
        command = [sys.executable, "-m", "attrilens", "serve", model_file, "--port", "0"]
        command += ["--images", data / "images"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                address = re.search(r"http://\S+", server.stdout.readline())[0]
                with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                    yield from _jobs(client, model, sorted((data / "images").rglob("*.jpg")))
            finally:
                server.terminate()


def _jobs(client: httpx.Client, model: Any, files: list[Path]) -> Iterator[dict[str, str]]:
    deadline = time.monotonic() + SECONDS_TO_EMBED
    while (status := client.get("/api/status").json())["scan"]["state"] == "running":
        if time.monotonic() > deadline:
            raise SystemExit("The folder took too long to embed.")
        time.sleep(0.2)
    folder, names = f"{status['pictures']:,} pictures", model.attributes

    def upload(path: Path) -> httpx.Response:
        return client.post("/api/predict", files={"file": path.read_bytes()})

    def correct(name: str) -> httpx.Response:
        return client.post("/api/explain", json={"picture": picture, "has": [name]})

    def search(name: str) -> httpx.Response:
        return client.get("/api/search", params={"q": f'"{name}" and not "{names[-1]}"'})

    def preview(name: str) -> httpx.Response:
        return client.post("/api/classes/preview", json={"has": [name, names[-1]]})

    def where(name: str) -> httpx.Response:
        return client.get(f"/api/pictures/{picture}/where", params={"attribute": name})

    def like(_: str) -> httpx.Response:
        return client.get("/api/search", params={"q": "", "like": picture})

    picture = upload(files.pop()).json()["picture"]
    yield _row("one new picture", [_timed(upload, files.pop()) for _ in range(REPEATS)])
    for job, call in [
        ("a corrected attribute", correct),
        ("another attribute's heat map", where),
        (f"a search of {folder}", search),
        (f"the likest of {folder}", like),
        (f"a described class on {folder}", preview),
    ]:
        yield _row(job, [_timed(call, name) for name in np.resize(names, REPEATS)])

    firsts = []
    for _ in range(REPEATS):
        picture = upload(files.pop()).json()["picture"]
        firsts.append(_timed(where, names[0]))
    yield _row("a picture's first heat map", firsts)

    files = files[: CLIENTS * EACH]
    began = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        timed = list(pool.map(lambda path: _timed(upload, path), files))
    rate = len(files) / (time.perf_counter() - began)
    expected = model.predict(files, progress=silent).to_dict("records")
    right = sum(
        _agrees(answer.json(), row) for (_, answer), row in zip(timed, expected, strict=True)
    )
    result = f"{right} of {len(files)} equal Model.predict; {rate:.0f} pictures/s"
    yield _row(f"new pictures from {CLIENTS} clients at once", timed, result)


def _timed(call: Callable[[Any], httpx.Response], argument: Any) -> tuple[float, Any]:
    began = time.perf_counter()
    response = call(argument).raise_for_status()
    return time.perf_counter() - began, response


def _agrees(answer: dict[str, Any], row: dict[str, Any]) -> bool:
    gaps = [abs(a["probability"] - row[a["attribute"]]) for a in answer["attributes"]]
    return answer["predicted"] == row["class"] and max(gaps) < 1e-3


def _row(job: str, timed: Iterable[tuple[float, Any]], result: str = "") -> dict[str, str]:
    median, slow = 1000 * np.quantile([seconds for seconds, _ in timed], [0.5, 0.95])
    times = {"median": f"{median:.0f} ms", "95th percentile": f"{slow:.0f} ms"}
    return {"job": job} | times | {"answers": result}
