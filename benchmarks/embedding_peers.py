"""DINOv2-small on other runtimes, with the default backbone's size and pools."""

import os
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel

from attrilens.core.blocks.threads import cores
from attrilens.images.backbones.base import IMAGENET_MEAN, IMAGENET_STD
from attrilens.images.backbones.dinov2 import DEFAULT, PATCH, PRESETS
from attrilens.images.backbones.regions import region
from attrilens.images.backbones.runtime import open_session

OURS = PRESETS[DEFAULT]
Network = Callable[[np.ndarray], np.ndarray]
"""From uint8 crops to their pools, on all cores."""


class Pooled(torch.nn.Module):
    """transformers' network, with its positions resampled once and not for each batch."""

    def __init__(self) -> None:
        super().__init__()
        source, grid = OURS.checkpoint, OURS.size // PATCH
        self.net = AutoModel.from_pretrained(source.repository, revision=source.revision)
        own, tokens = self.net.embeddings, torch.zeros(1, 1 + grid * grid, source.width)
        positions = own.interpolate_pos_encoding(tokens, OURS.size, OURS.size)
        self.register_buffer("positions", positions.detach())
        shares = np.array([region(name, grid) for _, name in OURS.pooling], np.float32)
        self.register_buffer("shares", torch.tensor(shares))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        own = self.net.embeddings
        x = own.patch_embeddings(pixels.to(self.shares.dtype))
        x = torch.cat([own.cls_token.expand(x.shape[0], -1, -1), x], 1) + self.positions
        pools = []
        for number, layer in enumerate(self.net.encoder.layer, 1):
            x = layer(x)
            if places := [i for i, (n, _) in enumerate(OURS.pooling) if n == number]:
                pools.append((self.shares[places] @ self.net.layernorm(x)).flatten(1))
        return torch.cat(pools, 1).float()


def networks(folder: Path, calibration: np.ndarray) -> dict[str, Network]:
    """Each peer with the batching that suits it: torch in batches, the others a picture a core."""
    os.environ["CI"] = "true"  # OpenVINO and NNCF then send no telemetry.
    import nncf
    import openvino
    from onnxruntime.quantization import quantize_dynamic

    net, exact, integer = Pooled().eval(), folder / "exact.onnx", folder / "integer.onnx"
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(net, (torch.tensor(scaled(calibration[:1])),), exact, dynamo=False)
    quantize_dynamic(exact, integer, op_types_to_quantize=["MatMul"], per_channel=True)
    session, core = open_session(integer.read_bytes()), openvino.Core()
    calibrated = nncf.quantize(
        core.read_model(exact),
        nncf.Dataset(list(scaled(calibration)[:, None])),
        model_type=nncf.ModelType.TRANSFORMER,
        subset_size=len(calibration),
    )

    def with_torch(dtype: torch.dtype) -> Network:
        own = torch.inference_mode()(deepcopy(net).to(dtype))
        return lambda crops: np.vstack([own(x) for x in torch.tensor(scaled(crops)).split(16)])

    def with_openvino(model: openvino.Model) -> Network:
        own = core.compile_model(model, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"})
        queue = openvino.AsyncInferQueue(own)
        queue.set_callback(lambda request, row: np.copyto(row, request.get_output_tensor().data[0]))

        def network(crops: np.ndarray) -> np.ndarray:
            found = np.empty((len(crops), OURS.pooled_width), np.float32)
            for crop, row in zip(crops, found, strict=True):
                queue.start_async(scaled(crop[None]), row)
            queue.wait_all()
            return found

        return network

    name = session.get_inputs()[0].name
    return {
        "transformers, bfloat16": with_torch(torch.bfloat16),
        "OpenVINO, bfloat16": with_openvino(core.read_model(exact)),
        "OpenVINO, integers by NNCF": with_openvino(calibrated),
        "ONNX Runtime, `quantize_dynamic`": on_cores(
            lambda crop: session.run(None, {name: scaled(crop)})[0]
        ),
    }


def on_cores(one: Network) -> Network:
    def network(crops: np.ndarray) -> np.ndarray:
        with ThreadPoolExecutor(cores()) as pool:
            return np.vstack(list(pool.map(one, crops[:, None])))

    return network


def scaled(crops: np.ndarray) -> np.ndarray:
    mean, std = (255 * np.float32(own)[:, None, None] for own in (IMAGENET_MEAN, IMAGENET_STD))
    return (np.ascontiguousarray(crops.transpose(0, 3, 1, 2), np.float32) - mean) / std
