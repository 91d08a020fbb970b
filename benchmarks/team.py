"""Twenty labellers at once: from Enter to the next page, and whether any answer is lost."""

import multiprocessing
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pandas as pd

import attrilens
from attrilens.core.progress import silent
from benchmarks.harness import data_folder

NAMES = [f"labeller {number}" for number in range(20)]
ATTRIBUTES = ["class", "gender", "baseColour", "season", "usage"]
# A page of 24 takes a labeller some time between these, in seconds. They work for `SECONDS`.
THINKING, SECONDS = (5, 15), 60
# Each attribute has this many answers when they start.
HEAD_START = 240

Waits = list[tuple[float, float]]
"""Seconds until each page came, and until its pictures had too."""
Said = list[tuple[str, str, str, str]]
"""Answers as their labeller, key, attribute and value."""


def run() -> Iterator[dict[str, str]]:
    """The catalogue's 2,500 pictures. Each labeller slips on one answer in twenty."""
    for interface, team in ("browsers on one server", _browsers), ("Python processes", _processes):
        with tempfile.TemporaryDirectory() as scratch:
            table = _begun(Path(scratch, "labels.csv"))
            yield _row(interface, table, team(table))


def _truth() -> pd.DataFrame:
    parts = [pd.read_csv(data_folder() / f"fashion/{name}.csv") for name in ("train", "val")]
    return pd.concat(parts).set_index("image")[ATTRIBUTES].ffill()


def _open(table: Path, labeller: str, schema: Any = None) -> attrilens.Labelling:
    images = data_folder() / "fashion/images"
    return attrilens.label(table, images, schema=schema, labeller=labeller, progress=silent)


def _begun(table: Path) -> Path:
    truth = _truth()
    truth[[]].to_csv(table)
    work = _open(table, "", {name: sorted(set(truth[name])) for name in truth})
    for attribute in ATTRIBUTES:
        for size in 48, HEAD_START - 48:
            page = work.ask(attribute, size=size)
            work.answer(page, truth[attribute][page.keys])
    return table


def _label(
    name: str, turn: Callable, show: Callable[[], None], after: Callable[[float], None]
) -> tuple[Waits, Said]:
    """`turn` saves the last page's values, and gives the next one's attribute, keys and choices.

    Then `show` fetches its pictures, and `after` fills the time until some moment.
    """
    truth, rng = _truth(), np.random.default_rng(NAMES.index(name))
    waits, said, end = [], [], time.monotonic() + SECONDS
    time.sleep(rng.uniform(0, np.mean(THINKING)))
    attribute, keys, choices = turn(None)
    while (until := time.monotonic() + rng.uniform(*THINKING)) < end:
        after(until)
        slips = rng.random(len(keys)) < 0.05
        values = np.where(slips, rng.choice(choices, len(keys)), truth[attribute][keys]).tolist()
        said += [(name, key, attribute, value) for key, value in zip(keys, values, strict=True)]
        began = time.perf_counter()
        attribute, keys, choices = turn(values)
        dealt = time.perf_counter()
        show()
        waits.append((dealt - began, time.perf_counter() - began))
    return waits, said


def _sleep_until(moment: float) -> None:
    time.sleep(max(moment - time.monotonic(), 0))


def _browsers(table: Path) -> list[tuple[Waits, Said]]:
    command = [sys.executable, "-m", "attrilens", "label", table, "--port", "0", "--no-browser"]
    command += ["--images", data_folder() / "fashion/images"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                while client.get("/api/status").json()["scan"]["state"] != "done":
                    time.sleep(0.2)
                with ThreadPoolExecutor(len(NAMES)) as pool:
                    return list(pool.map(partial(_browser, client), NAMES))
        finally:
            server.kill()  # What it has acknowledged must be on the disk already.


def _browser(client: httpx.Client, name: str) -> tuple[Waits, Said]:
    """It makes the app's own requests, while the app trains its model."""
    who, page = {"labeller": name, "session": name}, {}

    def post(route: str, **body: Any) -> Any:
        return client.post(f"/api/label/{route}", json=who | body).raise_for_status().json()

    def turn(values: list[str] | None) -> tuple[str, list[str], list[str]]:
        if values:
            keys = [tile["key"] for tile in page["pictures"]]
            facts = {fact: page[fact] for fact in ("attribute", "random", "revision")}
            post("answers", values=dict(zip(keys, values, strict=True)), **facts)
        page.update(post("page")["page"])
        return page["attribute"], [tile["key"] for tile in page["pictures"]], page["values"]

    def show() -> None:
        urls = [f"/api/pictures/{tile['id']}?side=384" for tile in page["pictures"]]
        with ThreadPoolExecutor(6) as connections:
            list(connections.map(client.get, urls))

    def side_panel(until: float) -> None:
        """It is asked for again and again while the model trains, ever less often."""
        pause = 1.5
        while post("team") and client.get("/api/label/progress").json().get("training"):
            if time.monotonic() + pause > until:
                break
            time.sleep(pause)
            pause = min(2 * pause, 10)
        _sleep_until(until)

    return _label(name, turn, show, side_panel)


def _processes(table: Path) -> list[tuple[Waits, Said]]:
    with multiprocessing.Manager() as manager, ProcessPoolExecutor(len(NAMES)) as pool:
        return list(pool.map(partial(_process, table, manager.Barrier(len(NAMES))), NAMES))


def _process(table: Path, barrier: Any, name: str) -> tuple[Waits, Said]:
    work = _open(table, name)
    page = work.ask()
    barrier.wait()

    def turn(values: list[str] | None) -> tuple[str, list[str], list[str]]:
        nonlocal page
        if values:
            work.answer(page, values)
        page = work.ask()
        return page.attribute, page.keys, page.values

    return _label(name, turn, lambda: None, _sleep_until)


def _row(interface: str, table: Path, results: list[tuple[Waits, Said]]) -> dict[str, str]:
    waits, shown = np.array([wait for own_waits, _ in results for wait in own_waits]).T
    said = {answer for _, answers in results for answer in answers}
    answers = _open(table, "").answers().query("labeller != ''")
    kept = set(answers[["labeller", "key", "attribute", "value"]].itertuples(False, None))
    return {
        "20 labellers as": interface,
        "pages": str(len(waits)),
        "median wait": f"{np.median(waits):.2f} s",
        "95th percentile": f"{np.quantile(waits, 0.95):.2f} s",
        "with 24 thumbnails": f"{np.quantile(shown, 0.95):.2f} s",
        "answers lost": f"{len(said - kept)} of {len(said):,}",
        "asked twice": f"{(answers.asked == 'repeated').mean():.1%}",
    }
