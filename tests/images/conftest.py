import io

import numpy as np
import pytest
from onnx import TensorProto, helper
from PIL import Image

from attrilens.images.backbones.registry import choose_backbone


@pytest.fixture(scope="session")
def scene():
    """Make a smooth colour picture that spans all 256 levels and has no symmetry."""

    def make(seed=0, size=(96, 64)):
        coarse = np.random.default_rng(seed).integers(0, 256, (4, 5, 3), np.uint8)
        coarse[0, 0], coarse[-1, -1] = 255, 0
        return Image.fromarray(coarse).resize(size, Image.Resampling.BILINEAR)

    return make


@pytest.fixture(scope="session")
def saved():
    """Encode a picture as the bytes of a file."""

    def save(image, kind="PNG", **options):
        out = io.BytesIO()
        image.save(out, kind, **options)
        return out.getvalue()

    return save


@pytest.fixture(scope="session")
def write_graph():
    """Write an ONNX file of one operator."""

    def write(path, op="Flatten", shape=("n", 3, 8, 8), kind=TensorProto.FLOAT, notes=(), **more):
        x, y = (
            helper.make_tensor_value_info("x", kind, shape),
            helper.make_empty_tensor_value_info("y"),
        )
        graph = helper.make_graph([helper.make_node(op, ["x"], ["y"], **more)], "g", [x], [y])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
        helper.set_model_props(model, dict(notes))
        path.write_bytes(model.SerializeToString())
        return str(path)

    return write


@pytest.fixture(scope="session")
def pixels(tmp_path_factory, write_graph):
    """A backbone whose features are a picture's 8 x 8 x 3 pixel values."""
    path = tmp_path_factory.mktemp("graph") / "pixels.onnx"
    return choose_backbone(write_graph(path, shape=("n", 8, 8, 3), kind=TensorProto.UINT8))


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ATTRILENS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
