"""What every benchmark shares: the data folder, a stopwatch, and the row that it prints."""

import os
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import psutil

from attrilens.core.metrics import mean_known, ranking_scores


def data_folder() -> Path:
    """The folder of real data sets."""
    if "ATTRILENS_DATA" not in os.environ:
        raise SystemExit("Set ATTRILENS_DATA to the folder of real data sets.")
    return Path(os.environ["ATTRILENS_DATA"])


@dataclass(frozen=True)
class Run:
    """A call's best time, the most resident memory that it added, and what it returned."""

    seconds: float
    megabytes: float
    result: Any

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.megabytes:.0f} MB"


def measure(call: Callable[[], Any], repeats: int = 1) -> Run:
    """Time `call`. Memory is sampled, with that of child processes, in the first repeat alone."""
    process, done = psutil.Process(), threading.Event()
    start = peak = sum(p.memory_info().rss for p in (process, *process.children(recursive=True)))

    def watch() -> None:
        nonlocal peak
        family, ticks = [process], 0
        while not done.wait(0.01):
            if ticks % 20 == 0:
                family = [process, *process.children(recursive=True)]
            ticks += 1
            try:
                peak = max(peak, sum(member.memory_info().rss for member in family))
            except psutil.NoSuchProcess:
                ticks = 0

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        began = time.perf_counter()
        result = call()
        times = [time.perf_counter() - began]
    finally:
        done.set()
        watcher.join()
    times += timeit.repeat(call, number=1, repeat=repeats - 1)
    return Run(min(times), (peak - start) / 2**20, result)


def command(*words: object, repeats: int = 1) -> Run:
    """Measure an attrilens command from a cold process."""
    call = [sys.executable, "-m", "attrilens", *map(str, words)]
    return measure(partial(subprocess.run, call, check=True, capture_output=True), repeats)


@contextmanager
def empty_cache() -> Iterator[Path]:
    """Lend a temporary folder, which also holds the cache meanwhile."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, ATTRILENS_CACHE=f"{folder}/cache"),
    ):
        yield Path(folder)


def versus(job: str, ours: Run, peer_name: str, peer: Run, accuracy: str = "") -> dict[str, str]:
    """One row of the speed table. `accuracy` gives ours, then the peer's."""
    return {
        "job": job,
        "attrilens": str(ours),
        "peer": f"{peer_name}: {peer}",
        "ratio": f"{peer.seconds / ours.seconds:.1f}x",
        "accuracy (ours, peer)": accuracy,
    }


def figures(*shares: float) -> str:
    """Shares from 0 to 1 as per cent: ``96.5 / 73.0``."""
    return " / ".join(f"{100 * share:.1f}" for share in shares)


def supplied_features(split: str) -> np.ndarray:
    """The DINOv2 features that come with a-Pascal's tables."""
    return np.load(data_folder() / f"apascal/{split}_dinov2.npy").astype(np.float32)


def auc_and_ap(Y: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    auc, ap = ranking_scores(Y, scores)
    return mean_known(auc), mean_known(ap)
