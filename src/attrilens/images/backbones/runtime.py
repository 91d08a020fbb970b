"""ONNX Runtime, with its telemetry off. No other module imports it."""

import os

import numpy as np

from attrilens.errors import InputError, listing
from attrilens.images.backbones.devices import CPU_PROVIDER, GPU_BATCH, Network, in_batches

# It reads this once, as it is imported; without it, it queues reports about this machine for
# upload.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

# For a process that imported it first: this stops the reports about our sessions.
onnxruntime.disable_telemetry_events()


def require_provider(provider: str) -> None:
    if provider not in (available := onnxruntime.get_available_providers()):
        raise InputError(
            f"This ONNX Runtime has no {provider}, only {listing(available)}. Install a build "
            "with it in place of onnxruntime, or choose another device."
        )


def open_session(
    graph: bytes, provider: str = CPU_PROVIDER, *, optimise: bool = True
) -> onnxruntime.InferenceSession:
    """A session that runs on its caller's thread: a picture per core beats splitting one."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(graph, options, [provider], enable_fallback=False)
    if provider not in session.get_providers():  # It would go on with the processor.
        raise InputError(
            f"ONNX Runtime could not start {provider}. Install the libraries that it needs, or "
            "choose another device."
        )
    return session


def on_provider(graph: bytes, provider: str) -> Network:
    """Run one of our own float graphs: in batches, unless on the processor."""
    if provider == CPU_PROVIDER:
        return one_at_a_time(graph)
    session = open_session(graph, provider)
    name = session.get_inputs()[0].name
    return in_batches(lambda rows: session.run(None, {name: rows})[0], GPU_BATCH)


def one_at_a_time(graph: bytes) -> Network:
    """Run one of our own graphs on each row of a batch."""
    session = open_session(graph, optimise=False)
    name = session.get_inputs()[0].name
    return lambda rows: np.vstack([session.run(None, {name: row[None]})[0] for row in rows])
