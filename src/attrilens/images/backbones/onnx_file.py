"""A user's own ``.onnx`` file as a backbone."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.images.backbones.base import IMAGENET_MEAN, IMAGENET_STD, MAX_SIZE
from attrilens.images.backbones.devices import (
    CPU_PROVIDER,
    Network,
    in_batches,
    is_accelerator,
    kind_of,
)
from attrilens.images.backbones.networks import (
    OwnNetwork,
    count_prefix,
    explained,
    normalised,
    pooled,
)
from attrilens.images.backbones.starting import require_device
from attrilens.images.cache import cache_folder, keep_file

_NEEDS = "It must be an ONNX graph under 2 GB, whose only input is a batch of RGB pictures."
_INPUT_TYPES = {"tensor(float)": "f4", "tensor(float16)": "f2", "tensor(uint8)": "u1"}
_MAX_GRAPH_BYTES = 2**31  # Protocol buffers hold no more.


class OnnxFile(OwnNetwork, tag="onnx", frozen=True, kw_only=True):
    """The checksum is that of the graph with its weights, wherever the file keeps those."""

    @classmethod
    def at(cls, path: Path, progress: Progress) -> Self:
        """Describe a graph, and keep a copy so that models outlive a move of the file."""
        from attrilens.images.backbones.runtime import open_session

        if _read(path) is None:
            raise InputError(f"There is no ONNX file under 2 GB at {path}. Check the path.")
        with explained(path, _NEEDS):
            session = open_session(graph := _with_weights(path))
            notes, sides = session.get_modelmeta().custom_metadata_map, _layout(session)[1]
            size = next((n for n in sides if isinstance(n, int)), int(notes.get("size", 224)))
            if size > MAX_SIZE:
                raise ValueError(f"its pictures are {size} pixels wide; the limit is {MAX_SIZE}")
            scaling: Any = {
                name: tuple(map(float, notes[name].split(","))) if name in notes else default
                for name, default in (("mean", IMAGENET_MEAN), ("std", IMAGENET_STD))
            }
            output = _run(session, np.zeros((size, size, 3), np.uint8), **scaling)[None]
        sha256, prefix = hashlib.sha256(graph).hexdigest(), count_prefix(output)
        if _read(_copy_of(sha256)) != graph:
            keep_file(_copy_of(sha256), graph, progress)
        return cls(
            name=path.name,
            version=1,
            size=size,
            width=pooled(output, prefix).shape[1],
            sha256=sha256,
            source=str(path.resolve()),
            prefix_tokens=prefix,
            **scaling,
        )

    def _refuse_device(self, device: str) -> None:
        if kind_of(device) in ("cuda", "openvino"):
            raise InputError(
                f"{self.name} runs on ONNX Runtime, not on {device}. Use cpu, or one of "
                "that runtime's providers, such as CUDAExecutionProvider."
            )

    def load(self, progress: Progress) -> Network:
        from attrilens.images.backbones.runtime import open_session

        require_device(self.device)
        provider = str(self.device) if is_accelerator(self.device) else CPU_PROVIDER
        with explained(self.source, _NEEDS):
            session = open_session(self._graph(), provider)

        def network(crops: np.ndarray) -> np.ndarray:
            with explained(self.source, _NEEDS):
                return np.stack([_run(session, crop, self.mean, self.std) for crop in crops])

        # Some providers allow one call at a time.
        return network if provider == CPU_PROVIDER else in_batches(network, 1)

    def _graph(self) -> bytes:
        source = Path(self.source)
        for read, path in (_read, _copy_of(self.sha256)), (_read, source), (_with_weights, source):
            graph = read(path) if path.is_file() else None
            if graph and hashlib.sha256(graph).hexdigest() == self.sha256:
                return graph
        raise InputError(
            f"The backbone {self.source} is missing or has changed. Put the original file there, "
            "or pass it once to `attrilens embed --backbone`, which keeps a copy."
        )


def _copy_of(sha256: str) -> Path:
    return cache_folder() / "backbones" / f"{sha256}.onnx"


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        if path.is_file() and 0 < path.stat().st_size < _MAX_GRAPH_BYTES:
            return path.read_bytes()
    return None


def _with_weights(path: Path) -> bytes:
    """The file's content; or, if it keeps weights in other files, the graph with those put in."""
    import onnx

    bare = onnx.load(path, load_external_data=False).SerializeToString()
    whole = onnx.load(path).SerializeToString()
    return path.read_bytes() if whole == bare else bytes(whole)


def _layout(session: Any) -> tuple[bool, list[int | str | None]]:
    """Whether the input has its channels first, and its height and width."""
    first, *others = session.get_inputs()
    shape = first.shape
    if others or len(shape) != 4 or first.type not in _INPUT_TYPES:
        raise ValueError(f"it takes {[(i.name, i.type, i.shape) for i in (first, *others)]}")
    return (False, shape[1:3]) if shape[3] == 3 else (True, shape[2:])


def _run(session: Any, crop: np.ndarray, mean: Sequence[float], std: Sequence[float]) -> np.ndarray:
    """Run one picture alone, since a quantised graph may scale a whole batch by one range."""
    first = session.get_inputs()[0]
    dtype = _INPUT_TYPES[first.type]
    x = crop[None] if dtype == "u1" else normalised(crop[None], mean, std).astype(dtype)
    x = x.transpose(0, 3, 1, 2) if _layout(session)[0] else x
    if isinstance(batch := first.shape[0], int):
        x = x.repeat(max(batch, 1), axis=0)
    (output,) = session.run([session.get_outputs()[0].name], {first.name: np.ascontiguousarray(x)})
    return np.asarray(output[0], np.float32)
