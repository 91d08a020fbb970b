"""One graph from a picture's pixels, at any size, to its probabilities and decisions."""

from itertools import starmap
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from attrilens.core.progress import Progress
from attrilens.dataset.schema import marked
from attrilens.errors import InputError
from attrilens.export.scores import decisions, estimates, scores, unfamiliar
from attrilens.images.backbones.graph import Graph
from attrilens.storage.contents import ModelContents

MOST_PAIRS = 10_000
"""Of an added class and a trained one. Each pair has a row of weights."""
MOST_RIVALS = 500
FLOAT, BOOL, STRING = TensorProto.FLOAT, TensorProto.BOOL, TensorProto.STRING


def onnx_model(model: ModelContents, progress: Progress) -> bytes:
    _refuse_unfit(model)
    backbone, known, predictor = model.own_backbone(), model.classes, model.predictor
    g = Graph(getattr(backbone, "precision", "float32"))
    x = backbone.add_to(g, _resized(g, "image", backbone.size), progress)
    P, classes = scores(g, x, predictor, known.new)
    winner = g.add("Identity", np.array([-1]))
    if len(places := np.flatnonzero(known.candidates())):
        classes = g.add("Gather", classes, places, axis=1)
        winner = g.add("Gather", places, g.add("ArgMax", classes, axis=1, keepdims=0))
    odd = unfamiliar(g, x, winner, predictor, known.new)
    g.output(odd, "unfamiliar", BOOL, [1])
    if columns := model.schema.columns:
        decided = decisions(g, P, winner, predictor.attributes, model.applicable)
        present = g.add("And", decided, g.add("Not", odd))
        likely = g.add("GreaterOrEqual", P, np.array(predictor.attributes.least_tag, float))
        guessed = zip(columns, predictor.attributes.guessed, strict=True)
        tags = _texts(g, list(starmap(marked, guessed)))
        tags = g.add("Compress", tags, g.reshape(g.add("And", present, likely), -1))
        g.output(tags, "tags", STRING, [None])
        g.output(_texts(g, list(columns)), "attributes", STRING, [len(columns)])
        g.output(g.reshape(P, -1), "probabilities", FLOAT, [len(columns)])
        g.output(g.reshape(present, -1), "decisions", BOOL, [len(columns)])
    if model.schema.numbers:
        count = len(model.schema.numbers)
        g.output(_texts(g, list(model.schema.numbers.values())), "numbers", STRING, [count])
        g.output(estimates(g, P, predictor.numbers), "estimates", FLOAT, [count, 3])
    if len(places):
        given = g.add("Where", odd, np.array([-1]), winner)
        g.output(g.add("Gather", _texts(g, [*known.columns, ""]), given), "class", STRING, [1])
        g.output(_texts(g, known.at(places).tolist()), "classes", STRING, [len(places)])
        chances = g.reshape(g.add("Softmax", classes, axis=1), -1)
        g.output(chances, "class_probabilities", FLOAT, [len(places)])
    image = helper.make_tensor_value_info("image", TensorProto.UINT8, ["height", "width", 3])
    return g.serialised("attrilens", [image], {})


def _refuse_unfit(model: ModelContents) -> None:
    if model.backbone is None:
        raise InputError("This model was trained on features from elsewhere, so it has no graph.")
    if model.backbone.levels:
        raise InputError(
            "An exported model takes 8-bit pixels, and this one was trained on deeper pictures."
        )
    added, trained = len(model.classes.added), len(model.classes.trained)
    if added and (added * trained > MOST_PAIRS or trained > MOST_RIVALS):
        raise InputError(
            f"{added:,} added classes beside {trained:,} trained ones are too many to export. The "
            f"limits are {MOST_RIVALS} trained ones, and {MOST_PAIRS:,} for the product."
        )


def _resized(g: Graph, image: str, side: int) -> str:
    """Pillow's bicubic resize, to uint8 (1, side, side, 3)."""
    x = g.add("Unsqueeze", g.add("Transpose", image, perm=[2, 0, 1]), np.array([0]))
    how: Any = {"mode": "cubic", "antialias": 1, "cubic_coeff_a": -0.5, "exclude_outside": 1}
    x = g.add("Resize", g.add("Cast", x, to=FLOAT), "", "", np.array([1, 3, side, side]), **how)
    x = g.add("Clip", g.add("Round", x), np.array(0.0), np.array(255.0))
    return str(g.add("Transpose", g.add("Cast", x, to=TensorProto.UINT8), perm=[0, 2, 3, 1]))


def _texts(g: Graph, texts: list[str]) -> str:
    return str(g.add("Constant", value_strings=[text.encode(errors="replace") for text in texts]))
