import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import attrilens
from attrilens.core.copies import hashes
from attrilens.images.perceptual_hash import perceptual_hash
from tests.shop import shop

CHANGES = {
    "re-saved": lambda image: image,
    "resized": lambda image: image.resize((image.width // 2, image.height // 2)),
    "mirrored": ImageOps.mirror,
    "upended": lambda image: image.rotate(90, expand=True),
    "tilted": lambda image: image.rotate(17, Image.Resampling.BILINEAR),
    "tilted, on a larger canvas": lambda image: image.rotate(25, Image.Resampling.BILINEAR, True),
}


def clouds(seed, size=(160, 128)):
    coarse = np.random.default_rng(seed).integers(40, 256, (10, 12, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def resaved(image):
    image.save(out := io.BytesIO(), "JPEG", quality=60)
    return Image.open(out)


def apart(*images):
    a, b = (np.frombuffer(perceptual_hash(image), np.uint8)[None] for image in images)
    return hashes.bits_apart(a, b)[0]


@given(st.integers(0, 10**6), st.sampled_from(list(CHANGES)))
def test_a_copy_keeps_its_hash_and_another_picture_does_not(seed, change):
    assert apart(clouds(seed), resaved(CHANGES[change](clouds(seed)))) < 110
    assert apart(clouds(seed), clouds(seed + 1)) > 170


def test_plain_pictures_are_not_copies_of_each_other():
    assert apart(Image.new("RGB", (50, 50), "red"), Image.new("RGB", (50, 50), "blue")) > 170


@pytest.mark.parametrize("change", CHANGES)
def test_coin_flips_stay_coin_flips_with_copies(tmp_path, album, change, capsys):
    for i in range(60):
        clouds(i).save(tmp_path / f"{i}.png")
        CHANGES[change](clouds(i)).save(tmp_path / f"{i}.jpg", quality=60)
    coins = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (60, 4)), columns=[*"abcd"])
    first, second = (
        coins.assign(image=[f"{i}.{kind}" for i in range(60)]) for kind in ("png", "jpg")
    )
    backbone = str(album / "pixels.onnx")
    summary = attrilens.train(pd.concat([first, second]), tmp_path, backbone=backbone).summary
    assert summary["validation"]["mean_auc"] < 0.65
    assert 57 <= summary["copies"] <= 60
    assert f"{summary['copies']} of the 120 rows are copies" in capsys.readouterr().err

    attrilens.train(first[:40], tmp_path, backbone=backbone, output=tmp_path / "m")
    model = attrilens.load(tmp_path / "m")
    assert model.evaluate(second[:40], tmp_path)["training_rows"] >= 38
    assert model.evaluate(second[40:], tmp_path)["training_rows"] == 0


@pytest.mark.parametrize("most_pairs", [hashes.MOST_PAIRS, 100], ids=["all pairs", "sorted"])
def test_near_copies_are_found_in_features_alone(monkeypatch, most_pairs):
    monkeypatch.setattr(hashes, "MOST_PAIRS", most_pairs)
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(200, 300)), pd.DataFrame(rng.integers(0, 2, (200, 3)), columns=[*"abc"])
    again = X + rng.normal(0, 0.15, X.shape)
    summary = attrilens.train(pd.concat([Y, Y]), features=np.r_[X, again]).summary
    assert summary["copies"] > 190
    assert summary["validation"]["mean_auc"] < 0.6
    model = attrilens.train(Y[:120], features=X[:120])
    assert 114 <= model.evaluate(Y, features=again)["training_rows"] <= 120


@pytest.mark.parametrize("each", [2, 3, 8])
def test_a_small_tight_class_is_not_a_set_of_copies(each):
    known = shop(each=each, flips=0)
    rng = np.random.default_rng(0)
    X = known.X @ rng.normal(size=(24, 200)) + rng.normal(0, 2, (len(known.X), 200))
    summary = attrilens.train(known.table, features=X).summary
    assert summary["copies"] == 0
    assert summary["validation"]["class_accuracy"] > 0.8


def test_copies_of_blood_cells_move_neither_the_claim_nor_the_truth(data, tmp_path):
    images = data / "wbcatt/images"
    table, val = pd.read_csv(data / "wbcatt/train.csv")[:120], pd.read_csv(data / "wbcatt/val.csv")
    changes = list(CHANGES.values()) * 20
    for name, change in zip(table.img_name, changes, strict=True):
        change(Image.open(images / name)).save(tmp_path / name, quality=60)
    copies = table.assign(img_name=[str(tmp_path / name) for name in table.img_name])
    models = [attrilens.train(t, images) for t in (table, pd.concat([table, copies]))]
    claims = [model.summary["validation"]["macro_f1"] for model in models]
    truths = [model.evaluate(val[:400], images)["macro_f1"] for model in models]
    assert claims[1] < claims[0] + 0.03
    assert truths[1] > truths[0] - 0.015
