import io

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

import attrilens
from attrilens.images.depth import bulk, common_levels


def tiff(values, **options):
    tifffile.imwrite(
        out := io.BytesIO(), values, photometric="rgb" if values.ndim == 3 else None, **options
    )
    return out.getvalue()


def opencv(suffix, *options):
    return lambda values: cv2.imencode(suffix, values[..., ::-1], options)[1].tobytes()


@pytest.fixture
def seen(pixels):
    """The 8 x 8 pixels that the backbone gets of each file."""
    return lambda *files: attrilens.embed(list(files), backbone=pixels.source)


@pytest.mark.parametrize(
    ("dtype", "top", "encode"),
    [
        ("f4", 1, tiff),
        ("f2", 1, tiff),
        ("f8", 255, tiff),
        ("f4", 1, opencv(".tiff", cv2.IMWRITE_TIFF_COMPRESSION, 5)),
        ("f4", 1, lambda values: tiff(values.transpose(2, 0, 1), planarconfig="separate")),
        ("u2", 4095, lambda values: tiff(values.transpose(2, 0, 1), planarconfig="separate")),
        ("f4", 1, lambda v: tiff(np.rot90(v), extratags=[(274, "H", 1, 6)])),
        ("f2", 1, lambda v: tiff(np.rot90(v), extratags=[(274, "H", 1, 6)])),
        ("u2", 4095, opencv(".ppm")),
        ("u2", 4095, opencv(".jp2", cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000)),
    ],
)
def test_deep_colour_looks_like_its_eight_bits(scene, saved, seen, dtype, top, encode):
    deep, plain = seen(encode((np.asarray(scene()) / 255 * top).astype(dtype)), saved(scene()))
    assert np.abs(deep - plain).max() <= 2


@pytest.mark.parametrize(
    ("dtype", "top", "stray"), [("f4", 1, 1.01), ("f4", 1, -9), ("u2", 4095, 65535)]
)
def test_one_stray_pixel_changes_little(scene, seen, dtype, top, stray):
    values = (np.asarray(scene().convert("L")) / 255 * top).astype(dtype)
    spoilt = values.copy()
    spoilt[30, 30] = stray
    clean = seen(tiff(values))
    assert clean.max() > 150
    assert np.abs(seen(tiff(spoilt)) - clean).max() <= 3


def test_dimness_is_learned_from_sixteen_bits_and_the_scale_is_kept(scene, pixels, tmp_path):
    for i in range(60):
        values = np.asarray(scene(i).convert("L")) * np.uint16(64 if i % 2 else 257)
        cv2.imwrite(str(tmp_path / f"{i}.png"), values)
    table = pd.DataFrame({"image": [f"{i}.png" for i in range(60)], "dim": [0, 1] * 30})
    # Alone, a dim picture is brightened. That must not come back out of the cache.
    assert attrilens.embed(tmp_path / "1.png", backbone=pixels.source).max() > 150
    attrilens.train(table, tmp_path, backbone=pixels.source, output=tmp_path / "m")
    model = attrilens.load(tmp_path / "m")
    assert model.summary["validation"]["mean_auc"] > 0.99
    assert model.predict(tmp_path / "1.png").tags[0] == "dim"


@given(st.integers(-6, 6), st.floats(-1, 0), st.integers(0, 100))
def test_any_range_of_floats_keeps_its_contrast(exponent, low, seed):
    values = np.random.default_rng(seed).uniform(low, 1, (40, 40)) * 10.0**exponent
    black, white = common_levels("float", [bulk(values)])
    scaled = ((values - black) / (white - black)).clip(0, 1)
    assert np.ptp(scaled) > 0.12
    assert np.mean((scaled == 0) | (scaled == 1)) < 0.2
