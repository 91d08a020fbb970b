"""The manual's examples give an exported model the pixels that `predict` works from."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper
from PIL import ExifTags, Image

from attrilens.images.decode import square_crops

MANUAL = Path(__file__).parents[2] / "docs/export.md"
SIDE = 16
PICTURES = {
    "cut-out": lambda rgba: (rgba, "PNG", {}),
    "grey cut-out": lambda rgba: (rgba.convert("LA"), "PNG", {}),
    "palette cut-out": lambda rgba: (rgba.convert("RGB").quantize(4), "PNG", {"transparency": 0}),
    "palette": lambda rgba: (rgba.convert("RGB").quantize(4), "GIF", {}),
    "grey": lambda rgba: (rgba.convert("L"), "JPEG", {}),
    "turned": lambda rgba: (rgba.convert("RGB"), "JPEG", {"exif": turned(), "subsampling": 0}),
}
# Each example is run with a line more, which prints what it passed to the model.
RUNNERS = {
    "python": ([sys.executable, "-c"], "print(image.tobytes().hex())"),
    "js": (["node", "--input-type=module", "-e"], 'console.log(data.toString("hex"));'),
}


def turned():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return exif


def stand_in_model():
    """A graph with an exported model's input and outputs."""
    image = helper.make_tensor_value_info("image", TensorProto.UINT8, [SIDE, SIDE, 3])
    names = ["class", "tags", "unfamiliar"]
    nodes = [helper.make_node("Shape", ["image"], [name]) for name in names]
    outputs = [helper.make_tensor_value_info(name, TensorProto.INT64, [3]) for name in names]
    graph = helper.make_graph(nodes, "stand-in", [image], outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


@pytest.mark.parametrize("kind", PICTURES)
@pytest.mark.parametrize("language", RUNNERS)
def test_the_examples_prepare_pictures_as_predict_does(tmp_path, language, kind):
    if language == "js":
        if not (modules := os.environ.get("ATTRILENS_NODE_MODULES")):
            pytest.skip("set ATTRILENS_NODE_MODULES to a folder with onnxruntime-node and sharp")
        (tmp_path / "node_modules").symlink_to(modules)
    (tmp_path / "model.onnx").write_bytes(stand_in_model().SerializeToString())
    quarters = [[(200, 0, 0, 255), (0, 90, 0, 0)], [(0, 0, 160, 128), (250, 220, 40, 255)]]
    rgba = Image.fromarray(np.array(quarters, np.uint8)).resize(
        (SIDE, SIDE), Image.Resampling.NEAREST
    )
    picture, file_format, options = PICTURES[kind](rgba)
    picture.save(photo := tmp_path / "photo.jpg", file_format, **options)

    (example,) = re.findall(rf"```{language}\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    command, last_line = RUNNERS[language]
    printed = subprocess.check_output([*command, example + last_line], cwd=tmp_path, text=True)
    given = np.frombuffer(bytes.fromhex(printed.split()[-1]), np.uint8).reshape(SIDE, SIDE, 3)
    (expected,) = square_crops(photo.read_bytes(), [None], SIDE, {})
    np.testing.assert_allclose(given.astype(int), expected.pixels, atol=2)
