"""Any transformers or timm model as a backbone, on a GPU when there is one.

Only safetensors weights and JSON settings are read, and the network is one that the installed
libraries define, so a model's folder cannot bring code with it.
"""

import hashlib
import json
import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from attrilens.core.work import Progress
from attrilens.errors import InputError, listing, require
from attrilens.images.networks import explained, normalised, pooled
from attrilens.images.recipes import IMAGENET_MEAN, IMAGENET_STD, Encoder, Recipe, new_recipe
from attrilens.images.weights import downloading

GPU_BATCH = 32
_NEEDS = "Name an image model that transformers or timm defines, with safetensors weights."
_SETTINGS = ("config.json", "preprocessor_config.json")
_FILES = [*_SETTINGS, "model*.safetensors"]
# Settings that make transformers fetch or pick code; those that start with "_" are others.
_UNSAFE = ("auto_map", "attn_implementation", "quantization_config", "backbone", "file")


def torch_recipe(name: str, progress: Progress) -> Recipe:
    """Describe the model in the folder `name`, or the one of that name on the Hugging Face Hub."""
    _libraries()
    local = Path(name, "config.json").is_file()
    source = str(Path(name).resolve()) if local else name
    folder = Path(source) if local else _fetch(source, None, progress)
    with explained(source, _NEEDS):
        config, given = (_settings(folder / file) for file in _SETTINGS)
        timm = config.get("pretrained_cfg", {})
        size = timm.get("input_size", [0])[-1] or config.get("vision_config", config).get(
            "image_size"
        )
        size = _side(given.get("crop_size")) or size or _side(given.get("size")) or 224
        mean = given.get("image_mean") or timm.get("mean") or IMAGENET_MEAN
        std = given.get("image_std") or timm.get("std") or IMAGENET_STD
        scaling = {"mean": [float(v) for v in mean], "std": [float(v) for v in std]}
        encode = _encoder(folder, scaling)
        noise = np.random.default_rng(0).integers(0, 256, (1, size, size, 3), np.uint8)
        width = (features := encode(noise)).shape[1]
        if not np.allclose(features, encode(noise), rtol=1e-3, atol=1e-3):
            raise ValueError("it describes the same picture differently each time")
    origin = {"source": source, "revision": "" if local else folder.name}
    return new_recipe("torch", name, size, width, sha256=_checksum(folder), **origin, **scaling)


def torch_encoder(recipe: Recipe, progress: Progress) -> Encoder:
    """Load the recipe's model, after checking that its files are the ones it was made from."""
    _libraries()
    source = recipe["source"]
    folder = _fetch(source, recipe["revision"], progress) if recipe["revision"] else Path(source)
    with explained(source, _NEEDS):
        same = _checksum(folder) == recipe["sha256"]
    if not same:
        raise InputError(
            f"The backbone at {folder} is missing or has changed. Put the original files there, "
            "or train the model again."
        )
    return _encoder(folder, recipe)


def _libraries() -> tuple[Any, Any]:
    purpose, extra = "A transformers or timm backbone", "attrilens with the 'torch' extra"
    return require("torch", purpose, extra), require("transformers", purpose, extra)


def _fetch(repository: str, revision: str | None, progress: Progress) -> Path:
    """The model's folder in the Hub's cache. What is there already is used without a call."""
    from huggingface_hub import snapshot_download

    wanted: dict[str, Any] = {"revision": revision, "allow_patterns": _FILES}
    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(repository, local_files_only=True, **wanted))
        if (folder / "config.json").exists() and any(folder.glob(_FILES[-1])):
            return folder
    progress(f"Downloading {repository} from the Hugging Face Hub. This happens once.", 0, 0)
    with downloading(repository, "Check that the Hub has a model of that name."):
        return Path(snapshot_download(repository, **wanted))


def _checksum(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in [folder / "config.json", *sorted(folder.glob(_FILES[-1]))]:
        if path.is_file():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _settings(path: Path) -> dict[str, Any]:
    def safe(table: dict[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in table.items() if not k.startswith("_") and k not in _UNSAFE}

    return dict(json.loads(path.read_bytes(), object_hook=safe)) if path.is_file() else {}


def _side(size: Any) -> int | None:
    return next(iter(size.values())) if isinstance(size, dict) else size


def _network(folder: Path) -> Any:
    """The model in evaluation mode; of a text-image model, its vision half."""
    from safetensors.torch import load_file

    torch, transformers = _libraries()
    config, state = _settings(folder / "config.json"), {}
    for path in sorted(folder.glob(_FILES[-1])):
        state.update(load_file(path))
    if not state:
        raise ValueError("it has no model.safetensors, and pickled weights can run code")
    if "architecture" in config:
        timm = require("timm", "A timm backbone", "attrilens with the 'torch' extra")
        build = timm.models.model_entrypoint(config["architecture"].partition(".")[0])
        options = {"num_classes": config.get("num_classes"), **config.get("model_args", {})}
        network = build(**{**options, "pretrained": False})
        network.load_state_dict(state)
        return network.float().eval()
    settings = transformers.AutoConfig.for_model(**config)
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # It would list the classifier that we leave out.
    try:
        network, report = transformers.MODEL_MAPPING[type(settings)].from_pretrained(
            None, config=settings, state_dict=state, dtype=torch.float32, output_loading_info=True
        )
    finally:
        transformers.logging.set_verbosity(verbosity)
    # Transformers fills gaps with random numbers. The pooler and the mask token are never used.
    if absent := [key for key in report["missing_keys"] if not re.search("pooler|mask_token", key)]:
        raise ValueError(f"its weights lack {listing(sorted(absent), 3)}")
    return getattr(network, "vision_model", network).eval()


def _encoder(folder: Path, scaling: Recipe) -> Encoder:
    torch, _ = _libraries()
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    with explained(folder, _NEEDS):
        network = _network(folder).to(device)
    # Kernels differ by batch size, so every batch has the same size. On a CPU, one costs little.
    batch = 1 if device.type == "cpu" else GPU_BATCH
    # Torch spreads each call over the cores itself; the other threads decode meanwhile.
    turn = threading.Lock()

    def forward(crops: np.ndarray) -> np.ndarray:
        padded = np.pad(normalised(crops, scaling), [(0, batch - len(crops))] + [(0, 0)] * 3)
        x = torch.from_numpy(padded).permute(0, 3, 1, 2)
        with turn, torch.inference_mode(), explained(folder, _NEEDS):
            x = x.to(device)
            if hasattr(network, "forward_head"):
                out = network.forward_head(network.forward_features(x), pre_logits=True)
            else:
                out = network(pixel_values=x).last_hidden_state
            return pooled(out[: len(crops)].cpu().numpy())

    return lambda crops: np.concatenate(
        [forward(crops[i : i + batch]) for i in range(0, len(crops), batch)]
    )
