import os
import signal
from copy import copy
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants
from hypothesis import settings
from PIL import Image

import attrilens
from attrilens.demo.data_set import draw_demo
from attrilens.images.backbones.weights import LONGEST_WAIT
from tests.browser import album
from tests.capped import refusals
from tests.shop import shop
from tests.specks import specks

__all__ = ["album", "refusals", "specks"]

# A background job ignores Ctrl-C, and would pass that on to the commands that some tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# Some tests have transformers download its own copy of a model.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    folder = os.environ.get("ATTRILENS_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set ATTRILENS_DATA to the folder of real data sets")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keep the tests out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ATTRILENS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def _trained():
    known = shop().seen()
    return attrilens.train(known.table, features=known.X)


@pytest.fixture
def model(_trained):
    """A model of the made-up shop, less its hidden class, that a test may change."""
    return copy(_trained)


@pytest.fixture(scope="session")
def beetles(tmp_path_factory):
    """The demo's folder, with ``model.attrilens`` trained on the default backbone."""
    draw_demo(folder := tmp_path_factory.mktemp("beetles"))
    attrilens.train(folder / "labels.csv", folder / "images", output=folder / "model.attrilens")
    return folder


@pytest.fixture(scope="session")
def stranger(tmp_path_factory):
    """A picture that is like no beetle."""
    stripes = np.random.default_rng(0).integers(0, 255, (12, 1, 3), np.uint8)
    path = tmp_path_factory.mktemp("stranger") / "stranger.png"
    Image.fromarray(stripes).resize((200, 160), Image.Resampling.NEAREST).save(path)
    return path


@pytest.fixture(scope="session")
def fresh():
    """Rows of every class of the shop that no model was trained on."""
    return shop(seed=1)
