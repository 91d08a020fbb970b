"""Whole commands from a cold process, beside a transformers script."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import data_folder, measure, versus

PEER = """
import sys, torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel
name = "facebook/dinov2-small"
processor = AutoImageProcessor.from_pretrained(name, local_files_only=True)
model = AutoModel.from_pretrained(name, local_files_only=True)
with torch.inference_mode():
    pixels = processor(images=Image.open(sys.argv[1]).convert("RGB"), return_tensors="pt")
    print(model(**pixels).pooler_output.shape)
"""


def run() -> Iterator[dict[str, str]]:
    data = data_folder() / "wbcatt"
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"ATTRILENS_CACHE": folder}
        model, images = Path(folder, "cells.attrilens"), ("--images", data / "images")

        def call(*words: object) -> None:
            subprocess.run(
                [sys.executable, *map(str, words)], env=env, check=True, capture_output=True
            )

        def timed(*words: object, repeats: int = 1):
            return measure(lambda: call("-m", "attrilens", *words), repeats)

        train = "train", data / "train.csv", *images, "-o", model
        evaluate = "evaluate", model, data / "val.csv", *images
        runs = {
            "`--help`": timed("--help", repeats=5),
            "`demo`, with an empty cache": timed("demo", Path(folder, "demo")),
            "`train` on wbcatt's 1,500 images": timed(*train),
            "The same again, from the cache": timed(*train),
            "`evaluate` on its 1,030 others": timed(*evaluate),
            "The same again, with `--report`": timed(*evaluate, "--report", Path(folder, "r.html")),
            "`add-class`": timed("add-class", model, "new", "--has", "cell_size=small"),
            "`audit`": timed("audit", model, data / "train.csv", *images),
            "`search` of 2,530 cached images": timed(
                "search", model, "cell_size=big", data / "images"
            ),
        }
        # Each repeat takes another picture, so that none comes from the cache.
        pictures = iter(sorted((data_folder() / "apascal/images").glob("*.jpg")))
        ours = measure(lambda: call("-m", "attrilens", "predict", model, next(pictures)), 5)
        peer = measure(lambda: call("-c", PEER, next(pictures)), 3)
    yield versus("`predict` on one image, from a cold process", ours, "transformers", peer)
    for name, run in runs.items():
        yield {"command": name, "time": f"{run.seconds:.2g} s", "memory": f"{run.megabytes:.0f} MB"}
