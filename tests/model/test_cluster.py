import os
import signal

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import attrilens
from attrilens.core.blocks import rows
from attrilens.core.kernel import fit as auto
from tests.finding_fixtures import quick_finder, tray_model, trays
from tests.shop import shop

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def killer(client, stage):
    """A progress callback that kills a worker once `stage` is under way."""
    victims = list(client.wait_for_workers(2) or client.run(os.getpid).values())[:1]

    def progress(name, done, total):
        if name == stage and 0 < done < total and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    return progress, victims


def test_training_and_prediction_equal_the_local_ones_when_a_worker_dies(
    client, tmp_path, monkeypatch
):
    monkeypatch.setattr(auto, "EXACT_ROWS", 300)
    monkeypatch.setattr(rows, "BLOCK_BYTES", 1)
    known, path = shop(each=150, noise=2), tmp_path / "X.npy"
    np.save(path, known.X)
    expected = attrilens.train(known.table, features=path).predict(features=path)
    progress, victims = killer(client, "Fitting the model")
    model = attrilens.train(known.table, features=path, scheduler=client, progress=progress)
    assert not victims
    found = model.predict(features=path, scheduler=client.scheduler.address)
    pd.testing.assert_frame_equal(found, expected, atol=2e-3)


def test_the_papers_method_equals_the_local_one(client):
    known = shop(each=100, noise=2)
    local, remote = (
        attrilens.train(known.table, features=known.X, method="paper", scheduler=scheduler)
        for scheduler in (None, client)
    )
    found, expected = (model.predict(features=known.X)["horn"] for model in (remote, local))
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_embedding_equals_the_local_one_when_a_worker_dies(client, tmp_path, monkeypatch):
    for i, pixels in enumerate(
        np.random.default_rng(0).integers(256, size=(40, 9, 9, 3), dtype="u1")
    ):
        Image.fromarray(pixels).save(tmp_path / f"{i}.png")
    expected = attrilens.embed(tmp_path)
    monkeypatch.setenv("ATTRILENS_CACHE", str(tmp_path / ".cache"))
    progress, victims = killer(client, "Embedding")
    np.testing.assert_array_equal(
        attrilens.embed(tmp_path, scheduler=client, progress=progress), expected
    )
    assert not victims


def test_a_finder_trains_and_finds_as_it_does_here(client, monkeypatch):
    quick_finder(monkeypatch, steps=1)
    monkeypatch.setattr("attrilens.training.finding.VIEWS", 1)
    table = pd.read_csv(trays() / "train.csv")[:8]
    here, there = (
        attrilens.train(table, trays(), find=True, scheduler=scheduler).contents.finder
        for scheduler in (None, client)
    )
    assert here.key == there.key
    # Bytes that no cache has seen.
    data = (trays() / "tray_1_001.jpg").read_bytes()
    found = tray_model().find([data + b"1", b"no picture"], scheduler=client)
    pd.testing.assert_frame_equal(found, tray_model().find([data + b"2", b"no picture"]))
