"""ONNX Runtime, with its telemetry off. No other module imports it."""

import os
from collections.abc import Callable

import numpy as np

# It reads this once, as it is imported; without it, it queues reports about this machine for
# upload.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

# For a process that imported it first: this stops the reports about our sessions.
onnxruntime.disable_telemetry_events()


def open_session(graph: bytes, *, optimise: bool = True) -> onnxruntime.InferenceSession:
    """A session that runs on its caller's thread: a picture per core beats splitting one."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(graph, options, providers, enable_fallback=False)


def one_at_a_time(graph: bytes) -> Callable[[np.ndarray], np.ndarray]:
    """Run one of our own graphs on each row of a batch."""
    session = open_session(graph, optimise=False)
    name = session.get_inputs()[0].name
    return lambda rows: np.vstack([session.run(None, {name: row[None]})[0] for row in rows])
