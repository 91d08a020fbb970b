"""Training and predicting from memory-mapped features, up to a million rows."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import attrilens
from benchmarks.harness import auc_and_ap, figures, measure, supplied_features

SIZES = (10_000, 100_000, 1_000_000)
SHARD = 10_000


def _write(folder: Path, n: int) -> None:
    """Blends of a-Pascal's rows, labelled by a random network: 64 attributes, 16% positive."""
    real, rng = supplied_features("train"), np.random.default_rng(0)
    real = (real - real.mean(0)) / real.std(0)
    first, second = rng.normal(size=(768, 48)) / 28, rng.normal(size=(48, 64))
    Y = np.empty((n, 64), np.uint8)
    with (folder / "X.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (n, 768)}
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, n, SHARD):
            X = real[rng.integers(len(real), size=(2, SHARD))].sum(0) * np.float32(0.7)
            signal = np.tanh(X @ first) @ second
            Y[start : start + SHARD] = signal + rng.normal(size=signal.shape) > signal.std(0)
            file.write(X.tobytes())
    np.save(folder / "Y.npy", Y)


def _one(folder: Path, name: str) -> None:
    """Fit and predict in this process, and print the times."""
    X, Y = np.load(folder / "X.npy", mmap_mode="r"), np.load(folder / "Y.npy")
    model = attrilens.SIMPLS(35) if name == "SIMPLS" else attrilens.AttributeClassifier()
    began = time.perf_counter()
    model.fit(X, Y)
    fitted = time.perf_counter()
    (model.predict if name == "SIMPLS" else model.predict_proba)(X)
    times = fitted - began, time.perf_counter() - fitted
    auc = (
        "" if name == "SIMPLS" else figures(auc_and_ap(Y[model.held_out_rows_], model.held_out_)[0])
    )
    print(json.dumps([*times, auc]))


def run() -> Iterator[dict[str, str]]:
    for n in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            _write(Path(folder), n)
            for name in ("SIMPLS", "default method"):
                command = [sys.executable, "-m", "benchmarks.scale", folder, name]
                process = measure(partial(subprocess.check_output, command))
                fit, predict, auc = json.loads(process.result)
                yield {
                    "768 features, 64 attributes": name,
                    "rows": f"{n:,}",
                    "fit": f"{fit:.3g} s",
                    "predict": f"{predict:.3g} s",
                    "peak memory": f"{process.megabytes:.0f} MB",
                    "held-out AUC": auc,
                }


if __name__ == "__main__":
    _one(Path(sys.argv[1]), sys.argv[2])
