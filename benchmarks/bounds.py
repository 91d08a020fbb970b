"""The bounds of each checkpoint's values in static integers, for its `Checkpoint`."""

from collections.abc import Iterator

import numpy as np
import onnx
import pandas as pd

from attrilens.images.backbones.dinov2 import PRESETS
from attrilens.images.backbones.runtime import open_session
from attrilens.images.backbones.siglip import TEACHER
from attrilens.images.backbones.transformer_graph import LEAST_HIDDEN
from attrilens.images.decode import square_crops
from attrilens.io.inputs import read_inputs
from benchmarks.harness import data_folder

DATA, EACH = ("apascal", "fashion"), 16


def run() -> Iterator[dict[str, str]]:
    for backbone in PRESETS["dinov2-small"], PRESETS["dinov2-base"], TEACHER:
        # The graph for GPUs has a node for each attention and each GELU.
        model = onnx.load_from_string(backbone.on("cuda").onnx_graph())
        attentions, gelus = (
            [node.output[0] for node in model.graph.node if node.op_type == operator][:12]
            for operator in ("MultiHeadAttention", "Gelu")
        )
        model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, attentions + gelus))
        session = open_session(model.SerializeToString())
        values = session.run(attentions + gelus, {"pixels": _crops(backbone.size)})
        mixed = [_best_bound(x, signed=True) for x in values[:12]]
        hidden = [_best_bound(x, signed=False) for x in values[12:]]
        yield {"backbone": backbone.name, "bounds": str(tuple(zip(mixed, hidden, strict=True)))}


def _crops(side: int) -> np.ndarray:
    pictures = []
    for name in DATA:
        table = pd.read_csv(data_folder() / name / "train.csv").sample(EACH, random_state=0)
        pictures += read_inputs(table, images=data_folder() / name / "images")[0]
    crops = [square_crops(p.source.read_bytes(), [p.box], side, {})[0] for p in pictures]
    return np.stack([crop.pixels for crop in crops])


def _best_bound(values: np.ndarray, signed: bool) -> float:
    """The bound with the least squared error, from clipping above it and rounding below it."""
    sizes = np.abs(values.astype(np.float32)).ravel()
    bounds = sizes.max() * np.linspace(0.2, 1, 33)
    large = sizes[sizes > bounds[0]]
    clipping = [np.square((large - bound).clip(0)).sum() / len(sizes) for bound in bounds]
    steps = (2 * bounds if signed else bounds - LEAST_HIDDEN) / 255
    return round(float(bounds[np.argmin(clipping + steps**2 / 12)]), 1)
