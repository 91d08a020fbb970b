"""Any transformers or timm model as a backbone, by default on a GPU when there is one.

Only safetensors weights and JSON settings are read, and the network is one that the installed
libraries define, so a model's folder cannot bring code with it.
"""

import hashlib
import inspect
import json
import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from attrilens.core.progress import Progress
from attrilens.errors import InputError, listing, require
from attrilens.images.backbones.base import IMAGENET_MEAN, IMAGENET_STD
from attrilens.images.backbones.devices import GPU_BATCH, Network, in_batches, kind_of
from attrilens.images.backbones.networks import (
    OwnNetwork,
    count_prefix,
    explained,
    normalised,
    pooled,
)
from attrilens.images.backbones.torch_runtime import cuda_device
from attrilens.images.backbones.weights import downloading

_NEEDS = "Name an image model that transformers or timm defines, with safetensors weights."
_PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
_WEIGHTS = "model*.safetensors"
# Settings that make transformers fetch or pick code; those that start with "_" are others.
_UNSAFE = ("auto_map", "attn_implementation", "quantization_config", "backbone", "file")


class TorchModel(OwnNetwork, tag="torch", frozen=True, kw_only=True):
    """A folder, or a `revision` on the Hugging Face Hub.

    Attributes
    ----------
    processor : whether the model's own processor makes its input, in place of `mean` and `std`.
    pooling_head : whether the output of its attention pooling stands in for a class token.
    """

    revision: Annotated[str, msgspec.Meta(pattern=r"\A([0-9a-f]{40})?\Z")]
    processor: bool = False
    pooling_head: bool = False

    @classmethod
    def named(cls, name: str, progress: Progress) -> Self:
        """Describe the model in the folder `name`, or the one of that name on the Hub."""
        _libraries()
        local = Path(name, "config.json").is_file()
        source = str(Path(name).resolve()) if local else name
        folder = Path(source) if local else _fetch(source, None, progress)
        with explained(source, _NEEDS):
            config, module = _settings(folder / "config.json"), _module(folder)
            timm, vision = config.get("pretrained_cfg", {}), getattr(module, "config", None)
            own = not timm and any((folder / file).is_file() for file in _PROCESSOR_FILES)
            size = timm.get("input_size", [0])[-1] or getattr(vision, "image_size", None) or 224
            draft = cls(
                name=name,
                version=1,
                size=_input_size(_processor(folder)) if own else size,
                width=1,
                sha256=_checksum(folder, own),
                source=source,
                revision="" if local else folder.name,
                mean=tuple(map(float, timm.get("mean") or IMAGENET_MEAN)),  # type: ignore[arg-type]
                std=tuple(map(float, timm.get("std") or IMAGENET_STD)),  # type: ignore[arg-type]
                processor=own,
                pooling_head=bool(getattr(module, "use_head", False)),
            )
            network, side = draft._network(folder, module), draft.size
            noise = np.random.default_rng(0).integers(0, 256, (1, side, side, 3), np.uint8)
            if not np.allclose(output := network(noise), network(noise), rtol=1e-3, atol=1e-3):
                raise ValueError("it describes the same picture differently each time")
        patch = getattr(vision, "patch_size", None)
        prefix = count_prefix(output, (side // patch) ** 2 if isinstance(patch, int) else None)
        width = pooled(output, prefix).shape[1]
        return msgspec.structs.replace(draft, prefix_tokens=prefix, width=width)

    def _refuse_device(self, device: str) -> None:
        if kind_of(device) != "cuda":
            raise InputError(f"{self.name} runs on PyTorch, not on {device}. Use cpu or cuda.")

    def _torch_device(self) -> Any:
        torch, _ = _libraries()
        if self.device is None:
            return torch.accelerator.current_accelerator(check_available=True) or torch.device(
                "cpu"
            )
        return torch.device("cpu") if self.device == "cpu" else cuda_device(self.device)

    def load(self, progress: Progress) -> Network:
        """Load the model, after checking that its files are the ones it was made from."""
        _libraries()
        folder = (
            _fetch(self.source, self.revision, progress) if self.revision else Path(self.source)
        )
        with explained(self.source, _NEEDS):
            if _checksum(folder, self.processor) == self.sha256:
                return self._network(folder, _module(folder))
        raise InputError(
            f"The backbone at {folder} is missing or has changed. Put the original files there, "
            "or train the model again."
        )

    def _network(self, folder: Path, module: Any) -> Network:
        torch, _ = _libraries()
        module = module.to(device := self._torch_device())
        if processor := self.processor and _processor(folder):
            # The crops have the model's size already, and a centre crop would cut parts off.
            processor.do_resize = processor.do_center_crop = False

        def forward(crops: np.ndarray) -> np.ndarray:
            with torch.inference_mode(), explained(folder, _NEEDS):
                if processor:
                    inputs = processor(images=list(crops), return_tensors="pt")
                else:
                    x = torch.from_numpy(normalised(crops, self.mean, self.std))
                    inputs = {"pixel_values": x.permute(0, 3, 1, 2)}
                out = self._forward(module, {key: x.to(device) for key, x in inputs.items()})
                return np.asarray(out.cpu().numpy(), np.float32)

        # Torch spreads each call over the cores itself; the other threads decode meanwhile.
        return in_batches(forward, 1 if device.type == "cpu" else GPU_BATCH)

    def _forward(self, module: Any, inputs: dict[str, Any]) -> Any:
        if hasattr(module, "forward_head"):  # timm's
            maps = module.forward_features(inputs["pixel_values"])
            return module.forward_head(maps, pre_logits=True)
        taken = inspect.signature(module.forward).parameters
        out = module(**{key: x for key, x in inputs.items() if key in taken})
        if not self.pooling_head:
            return out.last_hidden_state
        return _libraries()[0].cat([out.pooler_output[:, None], out.last_hidden_state], 1)


def _libraries() -> tuple[Any, Any]:
    purpose, extra = "A transformers or timm backbone", "attrilens with the 'torch' extra"
    return require("torch", purpose, extra), require("transformers", purpose, extra)


def _fetch(repository: str, revision: str | None, progress: Progress) -> Path:
    """The model's folder in the Hub's cache. What is there already is used without a call."""
    from huggingface_hub import snapshot_download

    files = ["config.json", *_PROCESSOR_FILES, _WEIGHTS]
    wanted: dict[str, Any] = {"revision": revision, "allow_patterns": files}
    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(repository, local_files_only=True, **wanted))
        if (folder / "config.json").exists() and any(folder.glob(_WEIGHTS)):
            return folder
    progress.note(f"Downloading {repository} from the Hugging Face Hub. This happens once.")
    advice = (
        f"Without a network, run 'hf download {repository} --local-dir DIR' on another machine, "
        "copy DIR here, and name it as the backbone."
    )
    with downloading(repository, advice):
        return Path(snapshot_download(repository, **wanted))


def _checksum(folder: Path, with_processor: bool) -> str:
    digest, settings = hashlib.sha256(), ["config.json", *(_PROCESSOR_FILES * with_processor)]
    for path in [*(folder / name for name in settings), *sorted(folder.glob(_WEIGHTS))]:
        if path.is_file():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _settings(path: Path) -> dict[str, Any]:
    def safe(table: dict[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in table.items() if not k.startswith("_") and k not in _UNSAFE}

    return dict(json.loads(path.read_bytes(), object_hook=safe)) if path.is_file() else {}


def _processor(folder: Path) -> Any:
    options = {"backend": "pil", "trust_remote_code": False, "local_files_only": True}
    return _libraries()[1].AutoImageProcessor.from_pretrained(folder, **options)


def _input_size(processor: Any) -> int:
    """The side that a processor gives to a square picture, which it may hand on as patches."""
    pixels = processor(images=[np.zeros((256, 256, 3), np.uint8)], return_tensors="pt")
    shape = pixels["pixel_values"].shape
    return int(shape[-1] if len(shape) == 4 else math.isqrt(shape[1]) * processor.patch_size)


def _module(folder: Path) -> Any:
    """The model in evaluation mode; of a text-image model, its vision half."""
    from safetensors.torch import load_file

    torch, transformers = _libraries()
    config, state = _settings(folder / "config.json"), {}
    for path in sorted(folder.glob(_WEIGHTS)):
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
