"""Commands on folders of 100,000 and 300,000 pictures that have been embedded before."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

import attrilens
from attrilens.core.progress import silent
from attrilens.images.backbones.dinov2 import DEFAULT, PRESETS
from attrilens.images.cache_table import feature_table
from attrilens.images.embed import embed
from attrilens.images.feature_cache import FeatureCache
from attrilens.images.patches import packed_tokens
from attrilens.images.picture import Picture
from attrilens.images.seen_files import SETTLING_SECONDS
from benchmarks.harness import command, data_folder, empty_cache

PART, SEARCHED, TRAINED = 10_000, 100_000, 300_000


def write(folder: Path, cells: pd.DataFrame, real: np.ndarray, tokens: np.ndarray) -> None:
    """Embedding so many would take most of an hour. So each file is a stub, for which the cache
    holds a real cell's features, mixed with another's; and the table has that cell's labels. Those
    that are searched have its `tokens` too, for a model with an attention head.
    """
    backbone, rng, tables = PRESETS[DEFAULT], np.random.default_rng(0), []
    with (
        closing(feature_table(backbone.key, backbone.width, silent)) as features,
        closing(FeatureCache(backbone, silent)) as whole,
    ):
        for start in range(0, TRAINED, PART):
            below = f"{'searched' if start < SEARCHED else 'others'}/{start}"
            (folder / "images" / below).mkdir(parents=True)
            own, others = rng.integers(len(real), size=(2, PART))
            X = real[own] + 0.6 * (real[others] - real.mean(0))
            names, rows = [f"{below}/{i}.jpg" for i in range(PART)], []
            for name, x, cell in zip(names, X, own, strict=True):
                (folder / "images" / name).write_text(name)
                vector = x.tobytes() + (tokens[cell].tobytes() if start < SEARCHED else b"")
                rows.append((hashlib.sha256(name.encode()).hexdigest(), (vector, rng.bytes(64))))
            (whole if start < SEARCHED else features).put(rows)
            tables.append(cells.iloc[own].assign(img_name=names))
    pd.concat(tables).to_csv(folder / "labels.csv", index=False)
    time.sleep(SETTLING_SECONDS)


def run() -> Iterator[dict[str, str]]:
    data = data_folder() / "wbcatt"
    cells = pd.read_csv(data / "train.csv")
    pictures = [Picture(data / "images" / name) for name in cells["img_name"]]
    real = embed(pictures, PRESETS[DEFAULT])
    tokens, _ = packed_tokens(pictures, real.digests, real.backbone, silent)
    small = attrilens.train(cells, data / "images", progress=silent)
    with empty_cache() as folder:
        write(folder, cells, real.features[:], tokens)
        small.save(model := folder / "small.attrilens")
        images, large = folder / "images", folder / "large.attrilens"
        search = "search", model, "cell_size=big", images / "searched", "--top", 20
        jobs = {
            f"`search` of {SEARCHED:,}, new to the model": search,
            "The same again": search,
            f"`train` on {TRAINED:,}": (
                "train",
                folder / "labels.csv",
                "--images",
                images,
                "-o",
                large,
            ),
            f"`predict` on {TRAINED:,}": ("predict", large, images, "-o", folder / "answers.csv"),
        }
        for name, words in jobs.items():
            yield {"command": name, "time and memory": str(command(*words))}
