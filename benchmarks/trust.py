"""Where the model looks, unfamiliar pictures, and answers that are sure, beside MAPIE."""

import io
import time
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance

import attrilens
from attrilens.core.progress import silent
from attrilens.images.decode import square_crops
from benchmarks.datasets import apascal
from benchmarks.harness import data_folder, figures

MOSAICS_EACH, SIDE, SURE = 4, 154, 0.95
ALTERED_CELLS = 150
ALTERATIONS = {
    "grey": lambda picture: picture.convert("L"),
    "a fifth darker": lambda picture: ImageEnhance.Brightness(picture).enhance(0.8),
    "a twentieth darker": lambda picture: ImageEnhance.Brightness(picture).enhance(0.95),
}


def run() -> Iterator[dict[str, str]]:
    yield _mosaics()
    yield from map(_unfamiliar, (60, 1500))
    yield _scenes()
    yield from map(_ordinary, ("wbcatt", "coffee", "fashion"))
    yield from map(_sure, (100, 1500))


def _mosaics() -> dict[str, str]:
    """Four test objects in a square, of which one has the attribute."""
    folder, (test, Y, *_) = data_folder() / "apascal", apascal("test")
    model = attrilens.train(folder / "train.csv", folder / "images", progress=silent)
    rng, hits, times = np.random.default_rng(0), [], []

    def crop(row):
        data = (folder / "images" / test["image"][row]).read_bytes()
        box = tuple(test.loc[row, ["xmin", "ymin", "xmax", "ymax"]])
        return square_crops(data, [box], SIDE, {})[0].pixels

    for j in np.repeat(np.arange(Y.shape[1]), MOSAICS_EACH):
        rows, place = (
            list(rng.choice(np.flatnonzero(Y.any(1) & (Y[:, j] == 0)), 3)),
            rng.integers(4),
        )
        rows.insert(place, rng.choice(np.flatnonzero(Y[:, j])))
        crops = list(map(crop, rows))
        mosaic = Image.fromarray(np.vstack([np.hstack(crops[:2]), np.hstack(crops[2:])]))
        mosaic.save(file := io.BytesIO(), "BMP")
        began = time.perf_counter()
        heat = model.where(file.getvalue(), model.attributes[j])
        times.append(time.perf_counter() - began)
        down, across = np.unravel_index(heat.argmax(), heat.shape)
        hits.append(2 * (down // SIDE) + across // SIDE == place)
    return {
        "hottest point on the object": figures(np.mean(hits)),
        "median time": f"{1000 * np.median(times):.0f} ms",
    }


def _cells(rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    train, val = (pd.read_csv(data_folder() / f"wbcatt/{part}.csv") for part in ("train", "val"))
    return train.sample(rows, random_state=0), val


def _unfamiliar(rows: int) -> dict[str, str]:
    (train, val), images = _cells(rows), data_folder() / "wbcatt/images"
    model = attrilens.train(train, images, progress=silent)
    photographs = sorted((data_folder() / "apascal/images").iterdir())[::4]
    row = {"training cells": str(rows), "photographs": _unfamiliar_share(model, photographs)}
    cells = [Image.open(images / name) for name in val["img_name"][:ALTERED_CELLS]]
    for name, alter in ALTERATIONS.items():
        row[f"cells, {name}"] = _unfamiliar_share(model, list(map(alter, cells)))
    return row


def _scenes() -> dict[str, str]:
    """A model of BCCD's boxes, asked about whole test pictures and their cut-out cells."""
    folder = data_folder() / "bccd"
    model = attrilens.train(folder, progress=silent)
    boxes = model.evaluate(folder, progress=silent).results.pictures
    fields = sorted({picture.source for picture in boxes})
    cut_outs = [Image.open(picture.source).crop(picture.box) for picture in boxes]
    return {
        f"{len(fields)} whole fields": _unfamiliar_share(model, fields),
        f"{len(cut_outs)} cut-outs": _unfamiliar_share(model, cut_outs),
    }


def _ordinary(name: str) -> dict[str, str]:
    """The share of validation pictures that are wrongly unfamiliar, by the size of the model."""
    folder = data_folder() / name
    train, row = pd.read_csv(folder / "train.csv"), {"data": name}
    val = [folder / "images" / file for file in pd.read_csv(folder / "val.csv").iloc[:, 0]]
    for rows in 15, 60, 1000:
        table = train.sample(rows, random_state=0)
        model = attrilens.train(table, folder / "images", progress=silent)
        row[f"{rows} training rows"] = _unfamiliar_share(model, val)
    return row


def _unfamiliar_share(model: attrilens.Model, pictures: list) -> str:
    return figures((model.predict(pictures, progress=silent).status == "unfamiliar").mean())


def _sure(rows: int) -> dict[str, str]:
    """MAPIE needs rows of its own, so its model is trained on the other two thirds."""
    from mapie.risk_control import BinaryClassificationController

    (train, val), images = _cells(rows), data_folder() / "wbcatt/images"
    model = attrilens.train(train, images, progress=silent)
    ours = model.evaluate(val, images, sure=SURE, progress=silent)["sure"]
    held, rest = train[: rows // 3], train[rows // 3 :]
    model, peer = attrilens.train(rest, images, progress=silent), []
    said = [model.predict(own, images=images, anyway=True, progress=silent) for own in (held, val)]
    for name in train.columns[2:]:
        (known, right), (asked, truly) = (
            _confidence(own, name, table[name])
            for own, table in zip(said, (held, val), strict=True)
        )
        peers = BinaryClassificationController(
            lambda c: np.c_[1 - c, c], "precision", SURE, 0.9, "recall", np.linspace(0.5, 0.999, 30)
        )
        with warnings.catch_warnings(action="ignore"):
            cut = peers.calibrate(known, right).best_predict_param
        given = asked >= (np.inf if cut is None else cut)
        peer.append((given.mean(), truly[given].mean() if given.any() else np.inf))
    own = [(a["answered"], a["accuracy"] or np.inf) for a in ours["attributes"][1:]]

    def summary(each):
        answered, accuracy = np.transpose(each)
        return figures(answered.mean(), accuracy.min()) if answered.any() else "none"

    title = "answered / worst attribute's accuracy"
    return {"training cells": str(rows), title: summary(own), "MAPIE": summary(peer)}


def _confidence(said: pd.DataFrame, name: str, truth: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each answer's probability, and whether it is right."""
    if (values := said.filter(like=f"{name}=")).shape[1]:
        return values.max(axis=1).to_numpy(), (said[name] == truth.to_numpy()).to_numpy(int)
    p = said[name].to_numpy()
    return np.maximum(p, 1 - p), ((p > 0.5) == (truth.to_numpy() == "yes")).astype(int)
