"""A browser for the tests of the report and the app, and small pictures for them to show."""

import os
import shutil
import socket
import threading
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import uvicorn
from onnx import TensorProto, helper
from PIL import Image

import attrilens

BROWSER = os.environ.get("ATTRILENS_BROWSER", "chromium")
chromium_only = pytest.mark.skipif(
    "firefox" in BROWSER, reason="Firefox's driver has no touch, drag, download or print"
)
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
MARKUP = '<img src=x onerror="window.hacked=1"></script>'
KINDS = {"dot": (1, 0, 0), "bar": (0, 1, 0), MARKUP: (0, 0, 1), "=all": (1, 1, 1)}
MARKS = ["top", "middle", f"low {MARKUP}"]


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which(BROWSER)):
        pytest.skip(f"{BROWSER} is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        if "firefox" in BROWSER:  # An ordinary Firefox is driven by WebDriver BiDi.
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=path)
        else:
            yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def page(browser):
    """A page that fails its test if a script breaks, a name runs, or anything remote is fetched."""
    faults = []

    def log(message):
        if message.type == "error" and "status of 4" not in message.text:
            faults.append(message.text)

    def fetch(request):
        if not request.url.removeprefix("blob:").startswith(
            ("file:", "data:", "http://127.0.0.1:")
        ):
            faults.append(request.url)

    with browser.new_context(viewport={"width": 1440, "height": 960}, has_touch=True) as context:
        page = context.new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", log)
        page.on("request", fetch)
        yield page
        assert page.is_closed() or not page.evaluate(
            "window.hacked || document.querySelector('img[src=x]')"
        )
    assert not faults, faults


@contextmanager
def serving(application):
    """The address of a real server."""
    server = uvicorn.Server(
        uvicorn.Config(application, log_level="error", ws="none", timeout_graceful_shutdown=5)
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def go(page, view):
    page.get_by_role("link", name=view, exact=True).press("Enter")


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def draw(marks, colour, rng):
    """A noisy square with a band for each mark, over a strip of its colour."""
    pixels = np.zeros((4, 4, 3))
    pixels[:3] = 140 * np.array(marks)[:, None, None]
    pixels[3, :, {"red": 0, "green": 1}[colour]] = 160
    pixels += rng.uniform(0, 70, pixels.shape)
    return Image.fromarray(pixels.astype(np.uint8).repeat(16, 0).repeat(16, 1))


@pytest.fixture(scope="session")
def album(tmp_path_factory):
    """A folder with images/, labels.csv and model.attrilens, whose features are 8 x 8 pixels."""
    folder, rng, rows = tmp_path_factory.mktemp("album"), np.random.default_rng(0), []
    (folder / "images").mkdir()
    for number, kind in enumerate(list(KINDS) * 30):
        marks = np.array(KINDS[kind]) ^ (rng.random(3) < 0.06)
        colour = rng.choice(["red", "green"])
        draw(marks, colour, rng).save(folder / "images" / f"{number:03}.png")
        rows.append([f"{number:03}.png", kind, colour, *np.array(["N", "Y"])[marks]])
    table = pd.DataFrame(rows, columns=["image", "class", "colour", *MARKS])
    table.to_csv(folder / "labels.csv", index=False)

    x = helper.make_tensor_value_info("x", TensorProto.UINT8, ("n", 8, 8, 3))
    y = helper.make_empty_tensor_value_info("y")
    graph = helper.make_graph([helper.make_node("Flatten", ["x"], ["y"])], "pixels", [x], [y])
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    (folder / "pixels.onnx").write_bytes(network.SerializeToString())
    attrilens.train(
        folder / "labels.csv",
        folder / "images",
        backbone=str(folder / "pixels.onnx"),
        output=folder / "model.attrilens",
    )
    return folder
