import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import attrilens
from attrilens.core.blocks.rows import Rows
from attrilens.core.copies import chains, hashes
from attrilens.core.copies.grouping import group_copies
from attrilens.core.progress import Notes, silent
from attrilens.core.targets import Targets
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
    truths = [model.evaluate(val[:250], images)["macro_f1"] for model in models]
    assert claims[1] < claims[0] + 0.03
    assert truths[1] > truths[0] - 0.015


def pan(seed, frames=30):
    scene = clouds(seed, (400, 160))
    return [scene.crop((left, 0, left + 160, 160)) for left in range(0, 240, 240 // frames)]


def test_the_frames_of_a_clip_are_held_out_together(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for clip in range(12):
        coins = rng.integers(0, 2, 4)
        for frame, picture in enumerate(pan(clip, 20)):
            picture.save(tmp_path / f"{clip}-{frame}.jpg")
            rows.append([f"{clip}-{frame}.jpg", *coins])
    table = pd.DataFrame(rows, columns=["image", *"abcd"])
    unseen = table.index % 20 == 19
    model = attrilens.train(table[~unseen], tmp_path)
    assert model.summary["validation"]["mean_auc"] < 0.7
    assert model.summary["copies"] >= 12 * 18 - 3
    assert model.evaluate(table[unseen], tmp_path)["training_rows"] >= 8


def walks(rng, clips, frames):
    """Features that drift from frame to frame, so far that a clip's ends are barely alike."""
    steps = rng.normal(0, 1.5 / frames**0.5, (clips, frames, 300))
    return (rng.normal(size=(clips, 1, 300)) + steps.cumsum(1)).reshape(-1, 300)


def groups_of(X, Y=None, y=None, picture_hashes=None, progress=silent):
    n = len(X)
    Y, y = np.empty((n, 0)) if Y is None else Y, np.full(n, -1) if y is None else y
    targets = Targets(Y, y, y.max() + 1, np.ones(n), np.arange(n))
    return group_copies(Rows.of(X), targets, picture_hashes, progress).groups


@pytest.mark.parametrize("limits", [{}, {"BLOCK_ROWS": 250, "MOST_ROWS_UNSAMPLED": 100}])
def test_clips_are_joined_and_tight_kinds_of_distinct_rows_are_not(monkeypatch, limits):
    for name, value in limits.items():
        monkeypatch.setattr(chains, name, value)
    rng = np.random.default_rng(0)
    kinds = rng.normal(size=(4, 300)).repeat(50, axis=0) + rng.normal(0, 0.3, (200, 300))
    groups = groups_of(np.r_[walks(rng, 3, 100), kinds])
    assert (groups[:300] == groups[:300:100].repeat(100)).all()
    assert len(set(groups)) == 3 + 200


@pytest.mark.parametrize(("labels_differ", "expected"), [(False, 6), (True, 240)])
def test_still_shots_are_joined_unless_their_labels_differ(labels_differ, expected):
    rng, shot = np.random.default_rng(0), np.arange(6).repeat(40)
    X = rng.normal(size=(6, 300))[shot] + rng.normal(0, 0.2, (240, 300))
    bits = (rng.random((6, 512)) < 0.5)[shot] ^ (rng.random((240, 512)) < 0.1)
    Y = (np.arange(240) if labels_differ else shot)[:, None] % 2.0
    assert len(set(groups_of(X, Y, picture_hashes=np.packbits(bits, axis=1)))) == expected


def test_clips_that_cross_each_other_are_found_by_the_order_of_their_rows():
    rng = np.random.default_rng(0)
    clips = walks(rng, 4, 12).reshape(4, 12, 300)
    clips = clips - clips[:, 6:7] + rng.normal(0, 0.35, (4, 1, 300))
    groups = groups_of(np.r_[clips.reshape(48, 300), rng.normal(size=(50, 300))])
    assert [len(set(clip)) for clip in groups[:48].reshape(4, 12)] == [1] * 4
    assert len(set(groups[48:])) == 50


def test_shuffled_frames_are_joined_though_their_labels_change():
    rng = np.random.default_rng(0)
    order, Y = rng.permutation(300), np.arange(300)[:, None] // 25 % 2.0
    groups = groups_of(walks(rng, 6, 50)[order], Y[order])[np.argsort(order)]
    assert [len(set(clip)) for clip in groups.reshape(6, 50)] == [1] * 6
    assert len(set(groups)) == 6


def test_a_clip_that_is_a_whole_class_is_split_with_a_warning():
    X, y, notes = walks(np.random.default_rng(0), 5, 100), np.repeat([0, 0, 1, 1, 2], 100), Notes()
    groups = groups_of(X, y=y, progress=notes)
    assert len(set(groups[:400])) == 4
    assert len(set(groups[400:])) > 1
    assert "100 rows look like frames of one clip" in notes.texts[0]
