import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from attrilens.core.finding.augmenting import shown_in, training_view
from attrilens.core.finding.boxes import centres, sides
from attrilens.core.finding.detections import Detections
from attrilens.core.finding.planning import DEEP, SHALLOW, choose_layers, choose_scan
from attrilens.core.finding.scan import PATCH, Scan
from attrilens.errors import InputError
from attrilens.images.canvases import canvases

seeds = st.integers(0, 10_000)


def objects_of(boxes, classes=None, pictures=None):
    zeros = np.zeros(len(boxes), int)
    classes, pictures = (zeros if each is None else np.array(each) for each in (classes, pictures))
    return Detections(pictures, np.array(boxes, float), classes, zeros + 1.0)


def squares(picture, side, count=40):
    corners = np.random.default_rng(0).uniform(0, 1, (count, 2)) * np.subtract(picture, side)
    return np.c_[corners, corners + side]


@given(st.integers(30, 1500), st.integers(30, 1500), st.floats(0.3, 2), seeds)
def test_every_small_object_is_whole_in_each_tile_that_answers_for_it(width, height, scale, seed):
    scan = Scan((392, 392), (scale,), 70)
    views = scan.views((width, height))
    assert len(views) == scan.count((width, height))
    rng = np.random.default_rng(seed)
    side = min((scan.overlap - PATCH) / scale - 3, width, height)
    corners = rng.uniform(0, 1, (30, 2)) * [width - side, height - side]
    for box in np.c_[corners, corners + side]:
        x, y = centres(box)
        owners = [v for v in views if v.core[0] <= x < v.core[2] and v.core[1] <= y < v.core[3]]
        assert owners
        for view in owners:
            inside = view.to_view(box[None])
            np.testing.assert_allclose(view.clipped(inside), inside, atol=1e-6)
            np.testing.assert_allclose(sides(inside)[0], side * scale, rtol=0.06)
            np.testing.assert_allclose(view.to_picture(inside)[0], box, atol=1e-6)


@pytest.mark.parametrize("scan", [Scan((168, 126)), Scan((140, 140), (0.9,), 42)])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_training_view_has_its_box_where_its_pixels_show_the_object(scan, orientation):
    upright = Image.new("RGB", (400, 300))
    upright.paste("white", box := (250, 60, 290, 110))
    stored = upright if orientation == 1 else upright.transpose(Image.Transpose.ROTATE_90)
    (exif := Image.Exif())[0x0112] = orientation
    stored.save(file := io.BytesIO(), "PNG", exif=exif)
    objects = objects_of([box])
    views = [training_view(scan, upright.size, objects, number, 5) for number in range(16)]
    assert {view.mirror for view in views} == {0, 1, 2, 3}

    shown = 0
    for view, pixels in zip(views, canvases(file.getvalue(), views, scan.canvas, {}), strict=True):
        boxes, _ = shown_in(scan, view, objects)
        if white := Image.fromarray(pixels[..., 2] > 200).getbbox():
            np.testing.assert_allclose(boxes[0], white, atol=1.5)
            shown += 1
    assert shown >= 10


def test_an_object_that_is_mostly_cut_off_is_ignored():
    scan = Scan((140, 140), (1.0,), 42)
    objects = objects_of([(130, 0, 170, 40), (110, 50, 150, 90), (200, 0, 240, 40)], [0, 1, 2])
    boxes, classes = shown_in(scan, scan.views((400, 140))[0], objects)
    assert classes.tolist() == [-1, 1]
    assert boxes[1].tolist() == [110, 50, 140, 90]


def test_cells_are_seen_whole_in_their_pictures_shape_and_early_layers():
    sizes = np.array([[640, 480]])
    cells = objects_of(np.r_[squares(sizes[0], 100), squares(sizes[0], 36, 4)], [0] * 40 + [1] * 4)
    scan = choose_scan(sizes, cells)
    assert not scan.scales
    assert scan.canvas[0] / scan.canvas[1] == pytest.approx(4 / 3, abs=0.05)
    assert 36 * scan.canvas[0] / 640 >= 1.5 * PATCH  # The rare small class decides.
    assert choose_layers(scan, sizes, cells) == SHALLOW
    large = objects_of(squares(sizes[0], 250))
    assert choose_scan(sizes, large).canvas < scan.canvas
    assert choose_layers(scan, sizes, large) == DEEP


def test_small_objects_in_twelve_megapixels_go_in_tiles_of_about_their_own_scale():
    sizes = np.array([[4000, 3000]])
    scan = choose_scan(sizes, objects_of(squares(sizes[0], 20)))
    assert len(scan.scales) == 1
    assert PATCH < 20 * scan.scales[0] <= 2 * PATCH
    assert 20 * scan.scales[0] + PATCH < scan.overlap
    assert scan.count((4000, 3000)) < 150


def test_large_objects_among_small_ones_are_learned_on_a_coarser_level():
    picture = 4000, 3000
    objects = objects_of(np.r_[squares(picture, 20), squares(picture, 500, 5)], [0] * 40 + [1] * 5)
    scan = choose_scan(np.array([picture]), objects)
    assert len(scan.scales) == 2
    taught = {0: set(), 1: set()}
    for number in range(40):
        view = training_view(scan, picture, objects, number, 0)
        taught[view.level] |= set(shown_in(scan, view, objects)[1].tolist()) - {-1}
    assert taught == {0: {0}, 1: {1}}


def test_too_many_tiles_are_refused():
    with pytest.raises(InputError, match="the limit is 2,500"):
        Scan((392, 392), (3.0,), 42).views((12_000, 12_000))
