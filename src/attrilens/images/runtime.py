"""Backbones that run on ONNX Runtime: the presets, and a user's own ``.onnx`` file."""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnxruntime

from attrilens.core.work import Progress
from attrilens.errors import InputError
from attrilens.images.cache import cache_folder, keep_file
from attrilens.images.networks import explained, normalised, pooled
from attrilens.images.recipes import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    MAX_SIZE,
    WEIGHTS,
    Encoder,
    Recipe,
    new_recipe,
)
from attrilens.images.weights import published_weights

_NEEDS = "It must be one self-contained ONNX file whose only input is a batch of RGB pictures."
_INPUT_TYPES = {"tensor(float)": "f4", "tensor(float16)": "f2", "tensor(uint8)": "u1"}
_MAX_GRAPH_BYTES = 2**31  # Protocol buffers hold no more.


def dinov2_encoder(recipe: Recipe, key: str, progress: Progress) -> Encoder:
    """Start a preset's graph, building it from the published weights if it is not in the cache."""
    path, session = cache_folder() / "backbones" / f"{key}.onnx", None
    with suppress(InputError), explained(path, _NEEDS):
        session = _session(path, optimise=False)
    if session is None:
        from attrilens.images.dinov2 import build_graph

        weights = published_weights(recipe["sha256"], progress)
        spiky = WEIGHTS[recipe["sha256"]].spiky
        graph = build_graph(weights, recipe["size"], recipe["pooling"], recipe["precision"], spiky)
        keep_file(path, graph, progress)
        session = _session(graph, optimise=False)
    return lambda crops: np.concatenate([session.run(None, {"pixels": c[None]})[0] for c in crops])


def onnx_recipe(path: Path, progress: Progress) -> Recipe:
    """Describe a user's graph, and keep a copy so that models outlive a move of the file."""
    graph = _read_graph(path)
    if graph is None:
        raise InputError(f"There is no ONNX file under 2 GB at {path}. Check the path.")
    with explained(path, _NEEDS):
        session = _session(graph)
        _, sides = _layout(session)
        notes = session.get_modelmeta().custom_metadata_map
        size = next((side for side in sides if isinstance(side, int)), int(notes.get("size", 224)))
        if size > MAX_SIZE:
            raise ValueError(f"its pictures are {size} pixels wide, and the limit is {MAX_SIZE}")
        scaling = {
            name: [float(v) for v in notes[name].split(",")] if name in notes else list(default)
            for name, default in (("mean", IMAGENET_MEAN), ("std", IMAGENET_STD))
        }
        width = len(_describe(session, np.zeros((size, size, 3), np.uint8), scaling))
    sha256 = hashlib.sha256(graph).hexdigest()
    if not _copy_of(sha256).exists():
        keep_file(_copy_of(sha256), graph, progress)
    source = str(path.resolve())
    return new_recipe("onnx", path.name, size, width, sha256=sha256, source=source, **scaling)


def onnx_encoder(recipe: Recipe) -> Encoder:
    """Start the user's graph that has the recipe's checksum."""
    for path in _copy_of(recipe["sha256"]), Path(recipe["source"]):
        graph = _read_graph(path)
        if graph and hashlib.sha256(graph).hexdigest() == recipe["sha256"]:
            break
    else:
        raise InputError(
            f"The backbone {recipe['source']} is missing or has changed. Put the original file "
            "there, or pass it once to `attrilens embed --backbone`, which keeps a copy."
        )
    with explained(path, _NEEDS):
        session = _session(graph)

    def encode(crops: np.ndarray) -> np.ndarray:
        with explained(path, _NEEDS):
            return np.stack([_describe(session, crop, recipe) for crop in crops])

    return encode


def _session(graph: Path | bytes, *, optimise: bool = True) -> onnxruntime.InferenceSession:
    """A session that runs on its caller's thread: a picture per core beats splitting one."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(graph, options, providers, enable_fallback=False)


def _copy_of(sha256: str) -> Path:
    return cache_folder() / "backbones" / f"{sha256}.onnx"


def _read_graph(path: Path) -> bytes | None:
    with suppress(OSError):
        if path.is_file() and 0 < path.stat().st_size < _MAX_GRAPH_BYTES:
            return path.read_bytes()
    return None


def _layout(session: onnxruntime.InferenceSession) -> tuple[bool, list[int | str | None]]:
    """Whether the input has its channels first, and its height and width."""
    first, *others = session.get_inputs()
    shape = first.shape
    if others or len(shape) != 4 or first.type not in _INPUT_TYPES:
        raise ValueError(f"it takes {[(i.name, i.type, i.shape) for i in (first, *others)]}")
    return (False, shape[1:3]) if shape[3] == 3 else (True, shape[2:])


def _describe(
    session: onnxruntime.InferenceSession, crop: np.ndarray, scaling: Recipe
) -> np.ndarray:
    """Run one picture alone, since a quantised graph may scale a whole batch by one range."""
    first = session.get_inputs()[0]
    dtype = _INPUT_TYPES[first.type]
    x = crop[None] if dtype == "u1" else normalised(crop[None], scaling).astype(dtype)
    x = x.transpose(0, 3, 1, 2) if _layout(session)[0] else x
    if isinstance(batch := first.shape[0], int):
        x = x.repeat(max(batch, 1), axis=0)
    (output,) = session.run([session.get_outputs()[0].name], {first.name: np.ascontiguousarray(x)})
    return np.asarray(pooled(output)[0])
