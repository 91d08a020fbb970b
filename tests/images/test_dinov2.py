import re
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

import httpx
import huggingface_hub
import numpy as np
import onnx
import pytest

from attrilens.core.progress import Notes
from attrilens.demo.beetle import draw_beetle
from attrilens.errors import InputError
from attrilens.images.backbones import base as backbones
from attrilens.images.backbones.base import IMAGENET_MEAN, IMAGENET_STD
from attrilens.images.backbones.registry import backbone_from, choose_backbone
from attrilens.images.backbones.weights import FILE, downloading, published_weights
from attrilens.images.cache import cache_folder
from attrilens.images.embed import embed
from attrilens.images.picture import Picture

DEFAULT = choose_backbone(None)
GRAPH = f"backbones/{DEFAULT.key}-patches.onnx"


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
    return embed(pictures, backbone_from(DEFAULT.recipe | {"precision": "float32"})).features


@pytest.fixture(scope="module")
def features(pictures):
    return embed(pictures, DEFAULT, cache=False).features


def test_the_graph_agrees_with_transformers(images, exact):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    source = DEFAULT.checkpoint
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
        "core": lambda t: np.average(t[:, 1:], axis=1, weights=bell * (from_centre < 0.3)),
        "vertical": lambda t: (t[:, 1:] * depth[:, None]).mean(axis=1) + shift,
    }
    expected = np.hstack([pools[name](tokens[layer]) for layer, name in DEFAULT.recipe["pooling"]])
    np.testing.assert_allclose(exact[:, : DEFAULT.pooled_width], expected, atol=2e-3)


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
from attrilens.images import embed
from attrilens.images.backbones import registry
registry.choose_backbone(None).start()
heavy = {"onnx", "huggingface_hub", "safetensors", "scipy", "cv2", "torch", "pillow_heif"}
sys.exit(", ".join(heavy & set(sys.modules)) or None)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_damaged_graph_is_built_again(pictures, features, monkeypatch):
    path = cache_folder() / GRAPH
    whole = path.read_bytes()
    path.write_bytes(whole[:-5000] + bytes([whole[-5000] ^ 64]) + whole[-4999:])
    monkeypatch.setattr(backbones, "_started", {})
    assert np.array_equal(embed(pictures, DEFAULT, cache=False).features, features)
    assert path.read_bytes() == whole


def test_the_download_is_announced_and_its_remedy_works(monkeypatch, tmp_path, empty_cache):
    source = DEFAULT.checkpoint
    file = huggingface_hub.hf_hub_download(source.repository, FILE, revision=source.revision)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="Connect to the internet once") as failure:
        published_weights(source, notes := Notes())
    assert "facebook/dinov2-small (88 MB" in notes.texts[0]
    target = Path(re.search(r"save it here as (.*)\.$", str(failure.value))[1])
    target.parent.mkdir(parents=True)
    shutil.copy(file, target)
    assert "layernorm.weight" in published_weights(source, notes)


def test_other_weights_are_refused(monkeypatch, tmp_path):
    (path := tmp_path / "model.safetensors").write_bytes(b"other")
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: str(path))
    with pytest.raises(InputError, match="checksum"):
        published_weights(DEFAULT.checkpoint, Notes())


def test_patch_tokens_pool_to_the_features(images, features):
    tokens = DEFAULT.patch_tokens(np.stack(images))
    assert tokens.shape == (3, 11, 11, 6 * 384)
    layer_11 = np.s_[..., 4 * 384 : 5 * 384]
    np.testing.assert_allclose(tokens.mean((1, 2))[layer_11], features[layer_11], atol=1e-3)


@pytest.mark.parametrize(
    ("cause", "message"),
    [
        (
            httpx.HTTPStatusError("no", request=None, response=httpx.Response(403)),
            "refused .HTTP 403",
        ),
        (ssl.SSLCertVerificationError("certificate verify failed"), "SSL_CERT_FILE"),
        (ConnectionRefusedError("refused"), "Connect to the internet"),
    ],
)
def test_a_failed_download_names_its_own_cause_and_sends_no_telemetry(cause, message):
    with pytest.raises(InputError, match=message) as failure, downloading("a/b", "Or not."):
        assert huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY
        raise OSError("Please check your connection") from cause
    assert "check your connection" not in str(failure.value)
