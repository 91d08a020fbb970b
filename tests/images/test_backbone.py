import json
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from threadpoolctl import threadpool_info, threadpool_limits

from attrilens.errors import InputError
from attrilens.images.backbones import base as backbones
from attrilens.images.backbones import classic_features as classic
from attrilens.images.backbones.dinov2 import PRESETS
from attrilens.images.backbones.networks import count_prefix, pooled
from attrilens.images.backbones.registry import backbone_from, choose_backbone
from attrilens.images.embed import embed
from attrilens.images.picture import Picture

DEFAULT = choose_backbone(None).recipe
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=5,
)


@pytest.mark.parametrize("name", PRESETS)
def test_a_backbone_survives_json_and_pickle(name):
    backbone = choose_backbone(name)
    assert backbone_from(json.loads(json.dumps(backbone.recipe))) == backbone
    assert pickle.loads(pickle.dumps(backbone)).key == backbone.key


def test_the_key_follows_what_decides_the_features():
    changes = [{}, {"size": 168}, {"precision": "float32"}, {"pooling": DEFAULT["pooling"][::-1]}]
    keys = {backbone_from(DEFAULT | change).key for change in changes}
    keys |= {backbone_from(DEFAULT, {"words": np.full(3, value)}).key for value in (0, 1)}
    assert len(keys) == 6
    assert backbone_from(DEFAULT | {"name": "other"}) == choose_backbone("facebook/dinov2-small")


@pytest.mark.parametrize(
    "change",
    [
        {"kind": "pickle"},
        {"version": 2},
        {"size": 14_000},
        {"size": 155},
        {"width": 7},
        {"sha256": "0" * 64},
        {"pooling": [[13, "mean"]] * 7},
        {"name": "\x1b[2J"},
        {"trust_remote_code": True},
    ],
)
def test_absurd_recipes_are_refused(change):
    with pytest.raises(InputError, match=f"recipe cannot be used: .*{next(iter(change))}"):
        backbone_from(DEFAULT | change)


@given(st.sampled_from(sorted(set(DEFAULT) - {"name", "version", "size", "levels"})), JSON)
def test_any_other_json_is_an_input_error(field, value):
    for recipe in value, DEFAULT | {field: value}:
        with pytest.raises(InputError):
            backbone_from(recipe)


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'dinov2-base'"):
        choose_backbone("dino2-base")


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ({"op": "Identity"}, [(1 - 0.485) / 0.229, -0.456 / 0.224, (0.2 - 0.406) / 0.225]),
        (
            {"op": "Identity", "shape": (4, 3, 8, 8), "notes": {"mean": "0,0,0", "std": "1,1,2"}},
            [1, 0, 0.1],
        ),
        (
            {"shape": (1, "h", "w", 3), "kind": TensorProto.UINT8, "notes": {"size": "9"}},
            [255, 0, 51] * 81,
        ),
    ],
)
def test_a_user_s_graph_gets_the_input_it_declares(tmp_path, write_graph, saved, graph, expected):
    backbone = choose_backbone(write_graph(tmp_path / "own.onnx", **graph))
    picture = Picture(saved(Image.new("RGB", (30, 20), (255, 0, 51))))
    np.testing.assert_allclose(embed([picture], backbone).features[0], expected, rtol=1e-5)


def test_a_user_s_graph_is_known_by_its_content(tmp_path, write_graph, empty_cache, monkeypatch):
    first = choose_backbone(write_graph(tmp_path / "a.onnx", "Relu"))
    assert choose_backbone(write_graph(tmp_path / "b.onnx", "Relu")) == first
    assert choose_backbone(write_graph(tmp_path / "a.onnx", "Abs")) != first
    assert (first.features(np.zeros((1, 8, 8, 3), np.uint8)) == 0).all()
    shutil.rmtree(empty_cache)
    monkeypatch.setattr(backbones, "_started", {})
    with pytest.raises(InputError, match=r"a\.onnx is missing or has changed"):
        first.start()


def test_unsuitable_graphs_are_refused(tmp_path, write_graph):
    (tmp_path / "text.onnx").write_text("text")
    write_graph(tmp_path / "table.onnx", shape=("n", 5))
    write_graph(tmp_path / "huge.onnx", shape=("n", 3, 90_000, 90_000))
    for name in "text", "table", "huge", "absent":
        with pytest.raises(InputError, match=f"{name}.onnx"):
            choose_backbone(str(tmp_path / f"{name}.onnx"))


def test_features_that_are_not_finite_are_a_failure(tmp_path, write_graph, saved):
    backbone = choose_backbone(write_graph(tmp_path / "log.onnx", "Log"))
    pictures = [Picture(saved(Image.new("L", (9, 9), level))) for level in (255, 0)]
    assert embed(pictures, backbone).problems == [None, "the backbone returned NaN or infinity"]


def test_classic_learns_once_and_travels(scene, saved, monkeypatch, empty_cache):
    noise = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
    images = [Image.blend(scene(seed), Image.fromarray(noise), 0.2) for seed in range(6)]
    pictures = [Picture(saved(image)) for image in images] + [Picture(b"text")]
    backbone = choose_backbone("classic", pictures)
    monkeypatch.delattr(classic, "learn_codebooks")
    assert choose_backbone("classic", pictures).key == backbone.key

    with pytest.raises(InputError, match="no network to run on cuda"):
        backbone.on("cuda")

    rebuilt = backbone_from(json.loads(json.dumps(backbone.recipe)), backbone.arrays)
    together = embed(pictures[:6], rebuilt, cache=False).features
    assert together.shape == (6, 9751)
    for threads in 1, 2:
        with threadpool_limits(threads, "blas"):
            before = threadpool_info()
            assert np.array_equal(
                together[2:4], embed(pictures[2:4], backbone, cache=False).features
            )
            assert threadpool_info() == before
    for recipe, arrays in (
        (backbone.recipe | {"settings": {"version": 99}}, backbone.arrays),
        (backbone.recipe, {}),
        (backbone.recipe, {name: array[:1] for name, array in backbone.arrays.items()}),
    ):
        with pytest.raises(InputError):
            embed(pictures[:1], backbone_from(recipe, arrays))
    with pytest.raises(InputError, match="none could be read"):
        choose_backbone("classic")


def test_weights_in_another_file_are_part_of_a_graph(tmp_path, saved, monkeypatch, empty_cache):
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, (1, 3, 8, 8))
    y, path = helper.make_empty_tensor_value_info("y"), tmp_path / "net.onnx"
    picture, found = Picture(saved(Image.new("RGB", (8, 8), "white"))), []
    for factor in 1, 2:
        weights = numpy_helper.from_array(np.full((1, 3, 8, 8), factor, np.float32), "w")
        graph = helper.make_graph(
            [helper.make_node("Mul", ["x", "w"], ["y"])], "g", [x], [y], [weights]
        )
        net = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
        monkeypatch.chdir(tmp_path)
        (tmp_path / "net.data").unlink(missing_ok=True)
        onnx.save(net, path, save_as_external_data=True, location="net.data", size_threshold=0)
        found.append(embed([picture], backbone := choose_backbone(str(path))).features)
    np.testing.assert_allclose(found[1], 2 * found[0], rtol=1e-5)
    shutil.rmtree(empty_cache)
    monkeypatch.setattr(backbones, "_started", {})
    monkeypatch.chdir(tmp_path.parent)
    np.testing.assert_array_equal(embed([picture], backbone).features, found[1])


@pytest.mark.parametrize(("prefix", "width"), [(0, 3), (1, 6), (5, 6)])
def test_only_patches_are_averaged(prefix, width):
    tokens = np.r_[np.full((prefix, 3), 9), np.ones((49, 3))][None]
    assert count_prefix(tokens) == prefix
    assert pooled(tokens, prefix).tolist() == [[9, 9, 9, 1, 1, 1][-width:]]


@pytest.mark.parametrize("where", ["here", "on a worker"])
def test_no_telemetry_is_written(album, tmp_path, where):
    script = f"import attrilens; attrilens.load({str(album / 'model.attrilens')!r})"
    if where == "here":
        script += f".predict({str(album / 'images/000.png')!r})"
    else:  # A worker gets a backbone by pickle, and never imports the package's front.
        backbone = pickle.dumps(choose_backbone(str(album / "pixels.onnx")))
        script = f"import pickle; pickle.loads({backbone!r}).start()"
    unset = ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI")
    env = {k: v for k, v in os.environ.items() if k not in unset} | {"HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=env, check=True)
    assert not list(tmp_path.iterdir())
