"""NVIDIA's GPUs, through PyTorch.

ONNX Runtime's build for CUDA overwrites the files of its usual one, so it cannot be an extra.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from attrilens.errors import InputError, require
from attrilens.images.backbones.devices import GPU_BATCH, Network, in_batches


def cuda_device(name: str) -> Any:
    """The ``torch.device`` called `name`, if this machine has it."""
    torch = require("torch", f"The device {name}", "attrilens with the 'cuda' extra")
    if not torch.backends.cuda.is_built():
        raise InputError(
            f"PyTorch {torch.__version__} was built without CUDA. Install a build with it, as "
            "pytorch.org says, or choose another device."
        )
    if not (count := torch.cuda.device_count()):
        raise InputError(
            "PyTorch finds no GPU. Check the driver with nvidia-smi, and CUDA_VISIBLE_DEVICES; or "
            "choose another device."
        )
    if (number := torch.device(name).index or 0) >= count:
        raise InputError(f"There is no {name}: the last GPU here is cuda:{count - 1}.")
    return torch.device("cuda", number)


def on_cuda(graph: bytes, name: str) -> Network:
    """Run one of our own graphs in batches.

    Its few hundred kernels are recorded once and replayed by one call. Launched one by one from
    Python, they would take longer than they run, and keep the other threads waiting.
    """
    import onnx
    import torch

    from attrilens.images.backbones.torch_graph import torch_function

    device, model = cuda_device(name), onnx.load_from_string(graph)
    _, *sides = (axis.dim_value for axis in model.graph.input[0].type.tensor_type.shape.dim)
    with _using(device):
        function, recording = torch_function(model, device), torch.cuda.CUDAGraph()
        pixels = torch.zeros(GPU_BATCH, *sides, dtype=torch.uint8, device=device)
        function(pixels)  # The libraries set themselves up on a first call, which is not recorded.
        stream = torch.cuda.Stream()
        with torch.cuda.graph(recording, stream=stream, capture_error_mode="thread_local"):
            features = function(pixels)

    def run(crops: np.ndarray, constants: object = function) -> np.ndarray:
        """The recording holds only the addresses of the `constants`, so they are kept here."""
        with _using(device):
            pixels.copy_(torch.from_numpy(crops))
            recording.replay()
            return np.asarray(features.cpu().numpy())

    return in_batches(run, GPU_BATCH)


@contextmanager
def _using(device: Any) -> Iterator[None]:
    import torch

    try:
        # A caller's autocast would change the features, which go to the cache.
        with (
            torch.cuda.device(device),
            torch.inference_mode(),
            torch.autocast("cuda", enabled=False),
        ):
            yield
    except RuntimeError as error:
        cause = " ".join(str(error).split()).partition(". ")[0][:200]
        raise InputError(
            f"The network could not run on {device}: {cause}. See with nvidia-smi what else uses "
            "that GPU, or choose another device."
        ) from error
