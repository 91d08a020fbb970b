import json
import pickle
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto
from PIL import Image
from threadpoolctl import threadpool_info, threadpool_limits

from attrilens.data.picture import Picture
from attrilens.errors import InputError
from attrilens.images import backbone as backbones
from attrilens.images import classic
from attrilens.images.backbone import Backbone, choose_backbone
from attrilens.images.embed import embed
from attrilens.images.recipes import PRESETS

DEFAULT = choose_backbone(None).recipe
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=5,
)


@pytest.mark.parametrize("name", PRESETS)
def test_a_backbone_survives_json_and_pickle(name):
    backbone = choose_backbone(name)
    assert Backbone(json.loads(json.dumps(backbone.recipe))) == backbone
    assert pickle.loads(pickle.dumps(backbone)).key == backbone.key


def test_the_key_follows_what_decides_the_features():
    changes = [{}, {"size": 168}, {"precision": "float32"}, {"pooling": DEFAULT["pooling"][::-1]}]
    keys = {Backbone(DEFAULT | change).key for change in changes}
    keys |= {Backbone(DEFAULT, {"words": np.full(3, value)}).key for value in (0, 1)}
    assert len(keys) == 6
    assert Backbone(DEFAULT | {"name": "other"}) == choose_backbone("facebook/dinov2-small")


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
    with pytest.raises(InputError, match=f"backbone's '{next(iter(change))}' cannot be"):
        Backbone(DEFAULT | change)


@given(st.sampled_from(sorted(set(DEFAULT) - {"name", "version", "size"})), JSON)
def test_any_other_json_is_an_input_error(field, value):
    for recipe in value, DEFAULT | {field: value}:
        with pytest.raises(InputError):
            Backbone(recipe)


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
    assert (first.start()(np.zeros((1, 8, 8, 3), np.uint8)) == 0).all()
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

    rebuilt = Backbone(json.loads(json.dumps(backbone.recipe)), backbone.arrays)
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
            embed(pictures[:1], Backbone(recipe, arrays))
    with pytest.raises(InputError, match="none could be read"):
        choose_backbone("classic")
