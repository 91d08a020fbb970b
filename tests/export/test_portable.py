"""The portable form in other runtimes. A finder's file has every kind of node that any has."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

from attrilens.core.finding.boxes import iou
from attrilens.core.progress import silent
from attrilens.errors import InputError
from attrilens.images.backbones.openvino_runtime import openvino_library
from tests.finding_fixtures import SIZE, tray_model, trays

IN_NODE = """
import { readFileSync } from "node:fs";
import * as ort from "onnxruntime-web";

ort.env.wasm.numThreads = 1;
const session = await ort.InferenceSession.create(readFileSync("model.onnx"));
const image = new ort.Tensor("uint8", new Uint8Array(readFileSync("pixels")), [%d, %d, 3]);
const outputs = Object.entries(await session.run({ image }));
const lists = outputs.map(([name, tensor]) => [name, Array.from(tensor.data, Number)]);
console.log(JSON.stringify(Object.fromEntries(lists)));
"""


def run(content, pixels):
    session = onnxruntime.InferenceSession(content)
    outputs = session.run(None, {session.get_inputs()[0].name: pixels})
    return dict(zip((output.name for output in session.get_outputs()), outputs, strict=True))


@pytest.fixture(scope="module")
def portable():
    """The file, a picture's pixels, and what ONNX Runtime makes of them."""
    content = tray_model().export(portable=True, progress=silent)
    pixels = np.array(Image.open(trays() / "tray_1_001.jpg"))
    return content, pixels, run(content, pixels)


def test_it_is_standard_and_finds_the_best_object(portable):
    content, _, outputs = portable
    onnx.checker.check_model(content)
    assert b"com.microsoft" not in content and b"value_strings" not in content
    best = tray_model().find(trays() / "tray_1_001.jpg", progress=silent).head(1)
    overlaps = iou(best[["xmin", "ymin", "xmax", "ymax"]].to_numpy(float), outputs["boxes"])[0]
    assert overlaps.max() > 0.8
    classes = json.loads(outputs["names"].tobytes())["classes"]
    assert classes[outputs["class_index"][overlaps.argmax()]] == best["class"][0]


def test_openvino_gives_the_same(portable):
    content, pixels, expected = portable
    try:
        core = openvino_library().Core()
    except InputError:
        pytest.skip("needs the openvino extra")
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    outputs = core.compile_model(core.read_model(content), "CPU", settings)(pixels)
    for name, values in expected.items():
        np.testing.assert_allclose(outputs[name] * 1.0, values, atol=0.01, err_msg=name)


def test_onnxruntime_web_gives_the_same(portable, tmp_path):
    content, pixels, expected = portable
    modules = Path(os.environ.get("ATTRILENS_NODE_MODULES", ""))
    if not (modules / "onnxruntime-web").is_dir():
        pytest.skip("set ATTRILENS_NODE_MODULES to a folder with onnxruntime-web")
    (tmp_path / "node_modules").symlink_to(modules)
    (tmp_path / "model.onnx").write_bytes(content)
    pixels.tofile(tmp_path / "pixels")
    command = ["node", "--input-type=module", "-e", IN_NODE % SIZE[::-1]]
    outputs = json.loads(subprocess.check_output(command, cwd=tmp_path))
    for name, values in expected.items():
        np.testing.assert_allclose(outputs[name], values.ravel(), atol=0.01, err_msg=name)


def test_a_batch_with_transparency_gives_what_predict_does(tmp_path):
    model = tray_model()
    model.contents = replace(model.contents, finder=None)
    files = [tmp_path / f"{number}.png" for number in (1, 2)]
    for number, file in enumerate(files, 1):
        picture = Image.open(trays() / f"tray_1_00{number}.jpg")
        picture.putalpha(Image.linear_gradient("L").resize(SIZE))
        picture.save(file)
    outputs = run(model.export(batch=True), np.array([Image.open(file) for file in files]))
    expected = model.predict(files, progress=silent)
    np.testing.assert_allclose(outputs["probabilities"], expected[outputs["attributes"]], atol=1e-3)
    assert outputs["class"].tolist() == expected["class"].fillna("").tolist()
