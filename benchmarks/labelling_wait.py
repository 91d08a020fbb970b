"""From Enter to the next page of labelling, and opening a long log."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from fastapi.testclient import TestClient

import attrilens
from attrilens.core.progress import silent
from attrilens.dataset.events import Provenance
from attrilens.dataset.history import annotations
from attrilens.sync.log_file import Log
from attrilens.web import create_labelling_app
from benchmarks.datasets import apascal
from benchmarks.harness import data_folder, supplied_features
from benchmarks.labelling import answer_pages

ATTRIBUTES, PAGES = 8, 100


def run() -> Iterator[dict[str, str]]:
    table = apascal("train")[0]
    names, rng = list(table.columns[6:]), np.random.default_rng(0)
    for size in 6000, 100_000:
        # Beyond the real rows, the features are those rows' with noise. All 64 columns are in the
        # file, and the pages stay on eight, so that each gets hundreds of answers.
        rows, X = np.arange(size) % len(table), supplied_features("train")
        X = X[rows] + (size > len(table)) * X.std(0) * rng.standard_normal((size, X.shape[1]), "f4")
        schema = dict.fromkeys(names, "ignore") | dict.fromkeys(names[::ATTRIBUTES], "yes/no")
        with tempfile.TemporaryDirectory() as scratch:
            blank = pd.DataFrame({"id": range(size)}).reindex(columns=["id", *names])
            blank.to_csv(path := Path(scratch, "labels.csv"), index=False)
            work = attrilens.label(path, features=X, schema=schema, progress=silent)
            wait = answer_pages(work, table.iloc[rows], 24 * PAGES)["wait"]
        yield _row("Python", size, wait)
    yield _row("the app, with its 24 thumbnails", len(table), _through_the_app(table))
    yield from _opening()


def _opening(pictures: int = 20_000, attributes: int = 50) -> Iterator[dict[str, str]]:
    """A million answers, in pages of 24."""
    rng, names = np.random.default_rng(0), [f"attribute {i}" for i in range(attributes)]
    X = rng.standard_normal((pictures, 64), "f4")
    with tempfile.TemporaryDirectory() as scratch:
        path, schema = Path(scratch, "labels.csv"), dict.fromkeys(names, "yes/no")
        attrilens.label(path, features=X, schema=schema, progress=silent)
        (log := Log(path)).read()
        for definition in log.record.asked:
            answers = definition.answer([0]), definition.answer([1])
            for items in np.array_split(rng.permutation(pictures), pictures // 24):
                given = [answers[int(x > 0)] for x in X[items, definition.id]]
                provenance = Provenance("person", "picked", time.time())
                page = annotations(definition.id, provenance, items, given)
                log.record.add("answer", annotations=[page], session="tab")
        log.save()
        attrilens.label(path, features=X, progress=silent)  # This writes them to the table.
        for job, call in {
            "reading the log": Log(path).read,
            "label(), with the table": lambda: attrilens.label(path, features=X, progress=silent),
        }.items():
            began = time.perf_counter()
            call()
            yield {"a million answers": job, "time": f"{time.perf_counter() - began:.2f} s"}


def _through_the_app(table: pd.DataFrame) -> float:
    """The pages come without a pause, so the model's training runs beside them."""
    schema, waits = dict.fromkeys(table.columns[6::ATTRIBUTES], "yes/no"), []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(6) as browser:
        table.drop(columns=table.columns[6:]).drop(columns="class").to_csv(
            path := Path(scratch, "labels.csv"), index=False
        )
        app = create_labelling_app(path, data_folder() / "apascal/images", schema)
        with TestClient(app, "http://127.0.0.1") as client:
            while client.get("/api/status").json()["scan"]["state"] == "running":
                time.sleep(0.1)
            synced = app.state.workspace.teaching.work.synced
            truth = table.set_axis([synced.record.items[item].key for item in synced.view.items])

            def thumbnail(tile):
                box = ",".join(map(str, tile["box"]))
                return client.get(f"/api/pictures/{tile['id']}?side=384&box={box}").content

            page = client.post("/api/label/page", json={}).json()["page"]
            for _ in range(PAGES):
                name, keys = page["attribute"], [tile["key"] for tile in page["pictures"]]
                values = (truth[name][keys] == 1).to_dict()
                began = time.perf_counter()
                answers = {"attribute": name, "values": values, "random": page["random"]}
                client.post("/api/label/answers", json=answers).raise_for_status()
                page = client.post("/api/label/page", json={}).json()["page"]
                list(browser.map(thumbnail, page["pictures"]))
                waits.append(time.perf_counter() - began)
    return np.quantile(waits, 0.95)


def _row(interface: str, size: int, wait: float) -> dict[str, str]:
    return {"through": interface, "pictures": f"{size:,}", "95th percentile": f"{wait:.2f} s"}
