"""Numbers beside a tuned ridge regression; class rules; and a recall that is asked for."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import attrilens
from attrilens.core.progress import silent
from attrilens.io.tables.labels import read_dataset
from benchmarks.harness import data_folder, figures, supplied_features

PENALTIES, FOLDS = np.logspace(-2, 6, 33), 5


def run() -> Iterator[dict[str, str]]:
    yield from _numbers("BCCD's fields", *_cell_counts())
    yield from _numbers("a-Pascal's boxes", *_boxes())
    with tempfile.TemporaryDirectory() as scratch:
        folder, features = data_folder() / "coffee", Path(scratch, "features.npy")
        attrilens.embed(folder / "train.csv", images=folder / "images", output=features)
        table = pd.read_csv(folder / "train.csv")
        folds = list(_folds(table.assign(defect=table["class"] != "healthy"), features))
        yield from _rules(folds, features)
        yield from _recalls(folds, features)


def _cell_counts() -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame, np.ndarray]:
    parts, folder = [], data_folder() / "bccd"
    for part in "training", "evaluation":
        boxes = read_dataset(folder, part=part)
        files = [str(picture.source) for picture in boxes.pictures]
        counts = pd.crosstab(np.array(files), np.array(boxes.class_names)[boxes.y])
        parts += [counts.reset_index(drop=True), attrilens.embed(list(counts.index))]
    return tuple(parts)


def _boxes() -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame, np.ndarray]:
    parts = []
    for split, count in ("train", 2000), ("test", None):
        boxes = pd.read_csv(data_folder() / f"apascal/{split}.csv")
        width, height = boxes.xmax - boxes.xmin, boxes.ymax - boxes.ymin
        numbers = {
            "area": width * height,
            "width over height": width / height,
            "log of the height": np.log(height),
            "other objects": boxes.groupby("image").image.transform("size") - 1,
            "picture_id": boxes.image.factorize()[0],
        }
        # A shuffle of whole pictures, since the table is sorted by date.
        order = np.argsort(numbers["picture_id"] * 7919 % 2113, kind="stable")[:count]
        parts += [pd.DataFrame(numbers).iloc[order], supplied_features(split)[order]]
    return tuple(parts)


def _numbers(
    data: str, train: pd.DataFrame, X: np.ndarray, test: pd.DataFrame, Z: np.ndarray
) -> Iterator[dict[str, str]]:
    """The peer gets the better of raw and standardised features, as judged on the test rows."""
    group = "picture_id" if "picture_id" in train else None
    schema = dict.fromkeys(train.columns.drop("picture_id", errors="ignore"), "number")
    model = attrilens.train(train, features=X, schema=schema, group=group, progress=silent)
    peers = RidgeCV(PENALTIES), make_pipeline(StandardScaler(), RidgeCV(PENALTIES))
    for ours in model.evaluate(test, features=Z, progress=silent)["numbers"]:
        name = ours["attribute"]
        errors = [np.abs(p.fit(X, train[name]).predict(Z) - test[name]).mean() for p in peers]
        yield {
            "data": data,
            "number": name,
            "mean error": f"{ours['mean_error']:.4g}",
            "RidgeCV's": f"{min(errors):.4g}",
            "change": f"{ours['mean_error'] / min(errors) - 1:+.0%}",
            "coverage": figures(ours["coverage"]),
        }


def _folds(table: pd.DataFrame, features: Path) -> Iterator[tuple[attrilens.Model, pd.DataFrame]]:
    for fold in range(FOLDS):
        out = np.arange(len(table)) % FOLDS == fold
        yield attrilens.train(table[~out], features=features, progress=silent), table[out]


def _rules(
    folds: list[tuple[attrilens.Model, pd.DataFrame]], features: Path
) -> Iterator[dict[str, str]]:
    for with_rules in False, True:
        shares = []
        for model, test in folds:
            if not with_rules:
                predictor = model.contents.predictor
                attributes = replace(predictor.attributes, barred=None, required=None)
                predictor = replace(predictor, attributes=attributes)
                model = attrilens.Model(replace(model.contents, predictor=predictor))
            found = model.predict(test, features=features, anyway=True, progress=silent)
            tagged = found.tags.str.contains("defect")
            scores = model.evaluate(test, features=features, progress=silent)
            shares.append([(tagged == (found["class"] == "healthy")).mean(), scores["macro_f1"]])
        contradictions, f1 = np.mean(shares, axis=0)
        yield {
            "class rules": "with" if with_rules else "without",
            "class and tag contradict": figures(contradictions),
            "macro F1": figures(f1),
        }


def _recalls(
    folds: list[tuple[attrilens.Model, pd.DataFrame]], features: Path
) -> Iterator[dict[str, str]]:
    has = pd.concat(test for _, test in folds)
    for name, recall in ("miner", 0.98), ("rust", 0.98), ("phoma", 0.95), ("cercospora", 0.95):
        how = {"features": features, "anyway": True, "progress": silent}
        usual, asked = (
            pd.concat(model.predict(test, recall=wanted, **how) for model, test in folds)
            .tags.str.contains(name)
            .to_numpy()
            for wanted in (None, {name: recall})
        )
        yield {
            "asked for": f"{name}={recall}",
            "found, as usual": figures(usual[has[name] == 1].mean()),
            "found": figures(asked[has[name] == 1].mean()),
            "flagged": figures(asked.mean()),
        }
