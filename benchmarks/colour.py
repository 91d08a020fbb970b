"""The shop's catalogue, with and without the histogram of colours."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import attrilens
from attrilens.core.progress import silent
from attrilens.images.backbones.registry import backbone_from, choose_backbone
from benchmarks.harness import data_folder, figures

DRAWS = 3


def run() -> Iterator[dict[str, str]]:
    folder, usual = data_folder() / "fashion", choose_backbone(None)
    plain = usual.recipe | {"colour": False, "width": usual.pooled_width}
    train = pd.read_csv(folder / "train.csv")
    for rows in 200, 1000:
        for title, backbone in ("with", usual), ("without", backbone_from(plain)):
            found = []
            for seed in range(DRAWS):
                table, how = train.sample(rows, random_state=seed), {"progress": silent}
                model = attrilens.train(table, folder / "images", backbone=backbone, **how)
                scores = model.evaluate(folder / "val.csv", folder / "images", **how)
                named = {own["attribute"]: own["accuracy"] for own in scores["named"]}
                found.append(named | {"class": scores["class_accuracy"]})
            means = {name: figures(np.mean([own[name] for own in found])) for name in found[0]}
            yield {"rows": str(rows), "histogram": title} | means
