"""Where a network runs, and in what precision. Neither is part of what its features are."""

import re
import threading
from collections.abc import Callable
from typing import Literal

import numpy as np

from attrilens.errors import InputError, suggestion

Precision = Literal["int8", "static_int8", "float32", "float16"]
Network = Callable[[np.ndarray], np.ndarray]
"""From uint8 crops (n, size, size, 3) to float32 outputs. Threads may share it."""

CPU_PROVIDER = "CPUExecutionProvider"
GPU_BATCH = 32
_NAME = re.compile(r"cpu|openvino|cuda(:(0|[1-9][0-9]?))?|[A-Za-z]+ExecutionProvider")


def checked_device(name: str) -> str:
    """Refuse what is no device's name. Whether this machine has it shows when a network starts."""
    if not _NAME.fullmatch(name := str(name)):
        raise InputError(
            f"There is no device {name!r}.{suggestion(name, ['cpu', 'cuda', 'openvino'])} Name "
            "cpu, openvino, cuda, cuda:N for the GPU of that number, or a provider of ONNX Runtime "
            "such as CoreMLExecutionProvider."
        )
    return name


def kind_of(device: str | None) -> str:
    """A device's name without its number."""
    return (device or "cpu").partition(":")[0]


def is_accelerator(device: str | None) -> bool:
    """Whether the network leaves the processor's cores free."""
    return kind_of(device) not in ("cpu", "openvino", CPU_PROVIDER)


def precision_on(device: str | None, on_cpu: Precision) -> Precision:
    """The precision of the graph that a device is given."""
    known: dict[str, Precision] = {"cpu": on_cpu, "openvino": "static_int8", "cuda": "float16"}
    return known.get(kind_of(device), "float32")


def in_batches(run: Network, size: int) -> Network:
    """Give `run` batches of exactly `size`, one at a time.

    Kernels differ by batch size, and so would a picture's features by the others in its run.
    """
    turn = threading.Lock()

    def run_padded(crops: np.ndarray) -> np.ndarray:
        padded = np.zeros((size, *crops.shape[1:]), crops.dtype)
        padded[: len(crops)] = crops
        with turn:
            return run(padded)[: len(crops)]

    return lambda crops: np.concatenate(
        [run_padded(crops[start : start + size]) for start in range(0, len(crops), size)]
    )
