import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from attrilens.images.drawing import NamedBox, draw_boxes


def marked(boxes):
    return np.asarray(draw_boxes(Image.new("L", (120, 90), 128), boxes)).astype(int) - 128


def test_a_box_is_outlined_in_its_classs_colour_and_named_above():
    pixels = marked([NamedBox((10, 40, 50, 80), "cat", 0), NamedBox((60, 40, 99, 80), "dog", 1)])
    assert pixels[60, :55].any(axis=1).nonzero()[0].tolist() == [10, 49]
    assert (pixels[60, 10] != pixels[60, 60]).any()
    assert (pixels[25:40, 10:50] > 90).all(axis=2).any()


@given(st.integers(0, 119), st.integers(0, 89), st.sampled_from(["cat", "кот", "猫", "a\nb"]))
def test_a_name_stays_in_the_picture_wherever_its_box_is(x, y, name):
    assert marked([NamedBox((x, y, x + 1, y + 1), name, 2)]).any(axis=2).sum() > 100
