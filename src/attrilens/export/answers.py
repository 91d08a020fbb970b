"""From one picture's pixels to what a model says of it."""

import numpy as np

from attrilens.core.progress import Progress
from attrilens.export import scores
from attrilens.export.resizing import resized
from attrilens.export.tensors import Row, Tensor
from attrilens.storage.contents import ModelContents


def answers(
    model: ModelContents, image: Tensor, progress: Progress, proposed: Tensor | None = None
) -> dict[str, Row]:
    """The answers that the model has, by name. ``winner`` is a column of the class scores, or -1.

    With a `proposed` one (1,), the picture is an object's box, as in `model.finding.described`.
    """
    g, backbone = image.graph, model.own_backbone()
    known, predictor = model.classes, model.predictor
    pixels = resized(image, backbone.size, backbone.size).expand(0)
    x = backbone.add_to(g, pixels.name, progress)
    P, classes = (g.tensor(name, np.float32) for name in scores.scores(g, x, predictor, known.new))

    given = {}
    if len(places := np.flatnonzero(known.candidates())):
        classes = classes.op("Gather", places, axis=1)
        best = classes.op("ArgMax", dtype=np.int64, axis=1, keepdims=0)
        winner = g.tensor(places, np.int64)[best]
        given["class_probabilities"] = Row(classes.op("Softmax", axis=1), (len(places),))
    else:
        winner = g.tensor([-1], np.int64)
    boxed = proposed is not None
    odd = g.tensor(scores.unfamiliar(g, x, winner.name, predictor, known.new, boxed), bool)
    if proposed is not None and len(places):
        winner = proposed.where(winner < len(known.trained), winner)
    given |= {"winner": Row(winner), "unfamiliar": Row(odd)}

    if m := len(model.schema.columns):
        decided = scores.decisions(g, P.name, winner.name, predictor.attributes, model.applicable)
        present = g.tensor(decided, bool) & ~odd
        given["probabilities"], given["decisions"] = Row(P, (m,)), Row(present, (m,))
        given["is_tag"] = Row(present & (predictor.attributes.least_tag <= P), (m,))
    if count := len(model.schema.numbers):
        estimates = g.tensor(scores.estimates(g, P.name, predictor.numbers), np.float32)
        given["estimates"] = Row(estimates.expand(0), (count, 3))
    return given
