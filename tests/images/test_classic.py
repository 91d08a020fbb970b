from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from attrilens.images.backbones import classic_descriptors as local
from attrilens.images.backbones import classic_features as classic

SIZE = classic.SIZE
WORDS = {"hog": 1000, "texton": 256, "colour": 128, "edge": 9}


def blobs(seed):
    small = np.random.default_rng(seed).integers(256, size=(12, 12, 3), dtype=np.uint8)
    return np.array(Image.fromarray(small).resize((SIZE, SIZE), Image.Resampling.BICUBIC))


def stripes(degrees, period=16, phase=0):
    y, x = np.mgrid[:SIZE, :SIZE]
    along = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
    grey = 128 + 100 * np.sin(2 * np.pi * (along + phase) / period)
    return np.repeat(grey[..., None], 3, axis=2).astype(np.uint8)


def histograms(row):
    """Each kind's seven histograms."""
    parts = np.split(row, 7 * np.cumsum(list(WORDS.values()))[:-1])
    return {name: part.reshape(7, WORDS[name]) for name, part in zip(WORDS, parts, strict=True)}


@pytest.fixture(scope="module")
def crops():
    return np.stack([*map(blobs, range(4)), *map(stripes, (0, 45, 90))])


@pytest.fixture(scope="module")
def codebooks(crops):
    return classic.learn_codebooks(crops)


def test_rows_hold_seven_histograms_of_each_kind(crops, codebooks):
    X = classic.describe(crops, codebooks)
    assert X.shape == (len(crops), 9751) and X.dtype == np.float32 and X.min() >= 0
    for part in histograms(X[0]).values():
        lengths = np.linalg.norm(part, axis=1)
        assert lengths[0] > 0.1 and lengths == pytest.approx(lengths[0], rel=1e-4)
    assert classic.describe(crops[:0], codebooks).shape == (0, classic.WIDTH)


def test_learning_is_repeatable(crops, codebooks):
    again = classic.learn_codebooks(crops)
    assert all(np.array_equal(again[name], array) for name, array in codebooks.items())
    assert all(array.dtype == np.float32 for array in again.values())


def test_a_row_depends_on_neither_batch_nor_thread(crops, codebooks):
    frozen = crops.copy()
    frozen.flags.writeable = False
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(3) as pool:
        alone = list(pool.map(lambda crop: classic.describe(crop[None], codebooks), frozen))
        assert np.array_equal(np.vstack(alone), classic.describe(crops, codebooks))


def test_colour_histogram_counts_votes_within_a_radius(crops, codebooks):
    whitening, words = codebooks["colour_whitening"], codebooks["colour_words"].astype(float)
    centres = words[:3].T / 2
    radius_squared = words[-1] + (centres**2).sum(axis=1)
    tiles = local.to_lab(crops[0]).reshape(32, 4, 32, 4, 3).mean(axis=(1, 3)).reshape(-1, 3)
    distances = cdist(tiles @ whitening[:-1] + whitening[-1], centres, "sqeuclidean")
    counts = np.maximum(radius_squared - distances, 0).sum(axis=0)
    whole = histograms(classic.describe(crops[:1], codebooks)[0])["colour"][0] ** 3
    assert whole / whole.sum() == pytest.approx(counts / counts.sum(), abs=1e-5)


@pytest.mark.parametrize("cell", range(6))
def test_a_change_shows_most_in_its_own_cell(crops, codebooks, cell):
    changed = crops[0].copy()
    top, left = 6 + 43 * (cell // 2), 12 + 64 * (cell % 2)
    changed[top : top + 30, left : left + 40] = stripes(0, 8)[:30, :40]
    before, after = map(histograms, classic.describe(np.stack([crops[0], changed]), codebooks))
    for name in ("hog", "texton"):
        assert np.linalg.norm(after[name] - before[name], axis=1)[1:].argmax() == cell


@pytest.mark.parametrize(("degrees", "expected"), [(0, 0), (45, 2), (90, 4), (135, 6)])
def test_edges_fall_in_the_bin_of_their_direction(degrees, expected):
    (bins,) = local.edges(local.to_lab(stripes(degrees)))
    assert bins.sum(axis=(0, 1))[:8].argmax() == expected


def test_hog_words_follow_direction_and_not_position(codebooks):
    pictures = np.stack([stripes(0), stripes(0, phase=5), stripes(90)])
    first, shifted, turned = (
        histograms(x)["hog"][0] for x in classic.describe(pictures, codebooks)
    )
    assert first @ shifted > 0.9 and first @ turned < 0.6


def test_one_blank_training_picture_is_enough(crops):
    codebooks = classic.learn_codebooks(np.full((1, SIZE, SIZE, 3), 255, np.uint8))
    X = classic.describe(crops, codebooks)
    assert np.isfinite(X).all() and len(np.unique(X, axis=0)) == len(X)


@settings(max_examples=20)
@given(st.tuples(*[st.integers(0, 255)] * 3), st.integers(0, SIZE))
def test_flat_and_two_tone_pictures_give_bounded_features(codebooks, colour, split):
    crop = np.zeros((1, SIZE, SIZE, 3), np.uint8)
    crop[:, :split] = colour
    X = classic.describe(crop, codebooks)
    assert X.min() >= 0 and X.max() <= 1 + 1e-6
