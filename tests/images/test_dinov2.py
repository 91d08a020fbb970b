import subprocess
import sys

import huggingface_hub
import numpy as np
import onnx
import pytest

from attrilens.data.picture import Picture
from attrilens.errors import InputError
from attrilens.images import backbone as backbones
from attrilens.images.backbone import Backbone, choose_backbone
from attrilens.images.beetle import draw_beetle
from attrilens.images.cache import cache_folder
from attrilens.images.embed import embed
from attrilens.images.recipes import IMAGENET_MEAN, IMAGENET_STD, WEIGHTS
from attrilens.images.weights import published_weights

DEFAULT = choose_backbone(None)
GRAPH = f"backbones/{DEFAULT.key}.onnx"


@pytest.fixture(scope="module")
def images():
    rng = np.random.default_rng(0)
    kinds = [("red", "spots", {"horn"}), ("blue", "plain", {"on a leaf"}), ("gold", "stripes", ())]
    return [draw_beetle(*kind, rng).resize((DEFAULT.size,) * 2) for kind in kinds]


@pytest.fixture(scope="module")
def pictures(images, saved):
    return [Picture(saved(image)) for image in images]


@pytest.fixture(scope="module")
def exact(pictures):
    return embed(pictures, Backbone(DEFAULT.recipe | {"precision": "float32"})).features


@pytest.fixture(scope="module")
def features(pictures):
    return embed(pictures, DEFAULT, cache=False).features


def test_the_graph_agrees_with_transformers(images, exact):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    source = WEIGHTS[DEFAULT.recipe["sha256"]]
    model = transformers.AutoModel.from_pretrained(source.repository, revision=source.revision)
    x = torch.tensor((np.stack(images) / 255 - IMAGENET_MEAN) / IMAGENET_STD).permute(0, 3, 1, 2)
    with torch.inference_mode():
        states = model(x.float(), output_hidden_states=True).hidden_states
        shift = model.layernorm.bias.detach().numpy()
        tokens = [model.layernorm(state).numpy() for state in states]
    grid = DEFAULT.size // 14
    from_centre = np.hypot(*(np.indices((grid, grid)) - (grid - 1) / 2)).ravel() / grid
    bell = np.exp(-(from_centre**2) / (2 * 0.15**2))
    depth = (np.arange(grid**2) // grid - (grid - 1) / 2) / grid
    pools = {
        "class": lambda t: t[:, 0],
        "mean": lambda t: t[:, 1:].mean(axis=1),
        "centre": lambda t: np.average(t[:, 1:], axis=1, weights=bell),
        "vertical": lambda t: (t[:, 1:] * depth[:, None]).mean(axis=1) + shift,
    }
    expected = np.hstack([pools[name](tokens[layer]) for layer, name in DEFAULT.recipe["pooling"]])
    np.testing.assert_allclose(exact, expected, atol=2e-3)


def test_integers_stay_near_the_exact_features(features, exact):
    cosines = (features * exact).sum(1) / np.linalg.norm([features, exact], axis=2).prod(0)
    assert cosines.min() > 0.99


def test_integer_products_cannot_saturate_without_vnni(features):
    constants = map(onnx.numpy_helper.to_array, onnx.load(cache_folder() / GRAPH).graph.initializer)
    largest = max(np.abs(c.astype(int)).max() for c in constants if c.dtype == np.int8)
    assert 2 * 255 * largest < 2**15


def test_features_do_not_depend_on_the_batch(pictures, features):
    assert np.array_equal(embed(pictures[1:2], DEFAULT).features[0], features[1])
    assert np.array_equal(embed(pictures[::-1] * 6, DEFAULT).features[:3], features[::-1])


def test_a_warm_start_imports_nothing_heavy(features):
    script = """
import sys
from attrilens.images import backbone, embed
backbone.choose_backbone(None).start()
heavy = {"onnx", "huggingface_hub", "safetensors", "scipy", "cv2", "torch", "pillow_heif"}
sys.exit(", ".join(heavy & set(sys.modules)) or None)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_damaged_graph_is_built_again(pictures, features, monkeypatch):
    path = cache_folder() / GRAPH
    whole = path.read_bytes()
    path.write_bytes(whole[:5000])
    monkeypatch.setattr(backbones, "_started", {})
    assert np.array_equal(embed(pictures, DEFAULT, cache=False).features, features)
    assert path.read_bytes() == whole


def test_the_download_is_announced_and_its_failure_explained(monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    notes = []
    with pytest.raises(InputError, match=r"Connect to the internet once, or copy .*dinov2-small"):
        published_weights(DEFAULT.recipe["sha256"], lambda *note: notes.append(note))
    assert [("facebook/dinov2-small (88 MB" in text, *rest) for text, *rest in notes] == [
        (True, 0, 0)
    ]


def test_other_weights_are_refused(monkeypatch, tmp_path):
    (path := tmp_path / "model.safetensors").write_bytes(b"other")
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: str(path))
    with pytest.raises(InputError, match="checksum"):
        published_weights(DEFAULT.recipe["sha256"], print)
