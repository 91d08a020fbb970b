import shutil
import time
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from attrilens.web import create_app
from tests.browser import album, browser, page

__all__ = ["album", "browser", "page"]


@pytest.fixture
def own(album, tmp_path):
    """A copy of the album that a test may change."""
    return shutil.copytree(album, tmp_path / "album")


@pytest.fixture
def settled():
    """Ask for `path` until the task under `key` has ended."""

    def wait(client, path="/api/status", key="scan"):
        for _ in range(6000):
            if (answer := client.get(path).json())[key]["state"] != "running":
                return answer
            time.sleep(0.01)
        raise TimeoutError(path)

    return wait


@pytest.fixture
def start(own, settled):
    """Start the app on the album. The client is aimed at no socket."""
    with ExitStack() as stack:

        def client(wait=True, **options):
            app = create_app(own / "model.attrilens", **{"images": own / "images"} | options)
            started = stack.enter_context(TestClient(app, "http://127.0.0.1:8765"))
            if wait:
                settled(started)
            return started

        yield client


@pytest.fixture
def client(start):
    return start()
