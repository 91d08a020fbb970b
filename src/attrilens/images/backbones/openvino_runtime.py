"""OpenVINO on the processor, with its telemetry off. No other module imports it."""

import os
from collections import deque
from types import ModuleType
from typing import Any

import numpy as np

from attrilens.core.blocks.threads import cores
from attrilens.errors import require
from attrilens.images.backbones.devices import Network


def openvino_library() -> ModuleType:
    # Without this, the import itself reports to Google Analytics.
    os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
    return require("openvino", "The device openvino", "attrilens with the 'openvino' extra")


def on_openvino(graph: bytes) -> Network:
    """Run one of our own graphs on each row of a batch, with a stream for each core."""
    core = openvino_library().Core()
    model = core.read_model(graph)
    shape = model.input().get_partial_shape()
    shape[0] = 1
    model.reshape(shape)
    settings = {"NUM_STREAMS": cores(), "INFERENCE_NUM_THREADS": cores()}
    # Pinned streams would wait for a core on which another thread is decoding.
    compiled = core.compile_model(model, "CPU", settings | {"ENABLE_CPU_PINNING": False})
    idle: deque[Any] = deque()

    def network(rows: np.ndarray) -> np.ndarray:
        try:
            request = idle.pop()
        except IndexError:
            request = compiled.create_infer_request()
        outputs = []
        for row in rows:
            request.start_async(row[None])
            request.wait()
            outputs.append(request.get_output_tensor().data.copy())
        idle.append(request)
        return np.vstack(outputs)

    return network
