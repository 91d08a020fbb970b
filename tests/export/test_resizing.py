import io

import numpy as np
import onnxruntime
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from onnx import TensorProto
from PIL import Image

from attrilens.export.resizing import on_white, resized
from attrilens.export.tensors import Program
from attrilens.images.decode import resized_parts

sizes = st.tuples(st.integers(2, 200), st.integers(2, 200))


@pytest.fixture(scope="module")
def session():
    g = Program("float32")
    image, size = g.tensor("image", np.uint8), g.tensor("size", float)
    g.output(
        resized(on_white(image), size[0], size[1]).name,
        "resized",
        TensorProto.UINT8,
        [None, None, 3],
    )
    inputs = [image.declared([None] * 3), size.declared([2])]
    return onnxruntime.InferenceSession(g.serialised("resizing", inputs, {}))


@settings(max_examples=60)
@given(sizes, sizes | st.tuples(st.integers(1, 15), st.integers(1, 15)), st.sampled_from([3, 4]))
@example((1, 1), (9, 9), 3)
@example((50, 40), (50, 40), 4)
def test_every_pixel_is_as_the_decoder_gives_it(session, size, wanted, channels):
    image = np.random.default_rng(size).integers(0, 256, (*size[::-1], channels), np.uint8)
    Image.fromarray(image).save(file := io.BytesIO(), "PNG")
    (expected,) = resized_parts(file.getvalue(), [(0, 0, *size)], [wanted], {})
    (pixels,) = session.run(None, {"image": image, "size": np.array(wanted, float)})
    blocks = np.maximum(np.divide(size, wanted) // 3, 1).prod()
    np.testing.assert_allclose(pixels, expected * 1.0, atol=2 if blocks in (3, 9, 25) else 0)
