"""Writing predictions as CSV, beside pandas."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from attrilens.io.tables.csv_output import csv_bytes
from benchmarks.harness import measure, versus


def run() -> Iterator[dict[str, str]]:
    for rows in 6000, 200_000:
        frame = pd.DataFrame(np.random.default_rng(0).beta(0.3, 2, (rows, 64)).round(4))
        frame.insert(0, "image", [f"photos/{row}.jpg" for row in range(rows)])
        ours = measure(lambda frame=frame: sum(map(len, csv_bytes(frame))), 2)
        peer = measure(lambda frame=frame: len(frame.to_csv(index=False).encode()), 2)
        yield versus(f"{rows:,} rows of 64 probabilities", ours, "DataFrame.to_csv", peer)
