"""Whole commands from a cold process, beside a transformers script."""

import subprocess
import sys
from collections.abc import Iterator
from operator import attrgetter

from benchmarks.harness import command, data_folder, empty_cache, measure, versus

PEER = """
import sys, torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel
name, local = "facebook/dinov2-small", "download" not in sys.argv
processor = AutoImageProcessor.from_pretrained(name, local_files_only=local)
model = AutoModel.from_pretrained(name, local_files_only=local)
with torch.inference_mode():
    pixels = processor(images=Image.open(sys.argv[1]).convert("RGB"), return_tensors="pt")
    print(model(**pixels).pooler_output.shape)
"""


def run() -> Iterator[dict[str, str]]:
    data = data_folder() / "wbcatt"
    cell = next((data / "images").iterdir())
    with empty_cache() as folder:
        model, images = folder / "cells.attrilens", ("--images", data / "images")
        train = "train", data / "train.csv", *images, "-o", model
        evaluate = "evaluate", model, data / "val.csv", *images
        predict = "predict", model, data / "val.csv", *images
        where = "explain", model, cell, "--where", "cell_size=big", "-o", folder / "where.png"
        runs = {
            "`--help`": command("--help", repeats=5),
            "`demo`, with an empty cache": command("demo", folder / "demo"),
            "`train` on wbcatt's 1,500 images": command(*train),
            "The same again, from the cache": command(*train),
            "`evaluate` on its 1,030 others": command(*evaluate),
            "The same again, with `--report`": command(
                *evaluate, "--report", folder / "r.html", repeats=2
            ),
            "`predict --sure` on those": command(*predict, "--sure", 0.95, "-o", folder / "p.csv"),
            "`predict --format coco`": command(
                *predict, "--format", "coco", "-o", folder / "p.json"
            ),
            "`odd`": command("odd", model, data / "val.csv", *images),
            "`search`": command("search", model, "cell_size=big", data / "val.csv", *images),
            "`explain --where`": command(*where, repeats=2),
            "`add-class`": command("add-class", model, "new", "--has", "cell_size=small"),
            "`audit`": command("audit", model, data / "train.csv", *images),
            "`export`": command("export", model, "-o", folder / "model.onnx"),
        }
        # Each repeat takes another picture, so that none comes from the cache.
        pictures = sorted((data_folder() / "apascal/images").glob("*.jpg"))[:5]
        ours = min(
            (command("predict", model, path) for path in pictures), key=attrgetter("seconds")
        )
        script = [sys.executable, "-c", PEER, pictures[0]]
        subprocess.run([*script, "download"], check=True, capture_output=True)
        peer = measure(lambda: subprocess.run(script, check=True, capture_output=True), 3)
    yield versus("`predict` on one image, from a cold process", ours, "transformers", peer)
    for name, run in runs.items():
        yield {"command": name, "time and memory": str(run)}
