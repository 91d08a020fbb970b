"""From one picture's pixels to what a model says of it."""

import numpy as np

from attrilens.core.progress import Progress
from attrilens.export import scores
from attrilens.export.resizing import resized
from attrilens.export.tensors import Row, Tensor
from attrilens.storage.contents import ModelContents


def answers(
    model: ModelContents,
    image: Tensor,
    progress: Progress,
    *,
    proposed: Tensor | None = None,
    sure_cuts: np.ndarray | None = None,
) -> dict[str, Row]:
    """The answers that the model has, by name. ``winner`` is a column of the class scores, or -1
    if no class is given.

    With a `proposed` one (1,), the picture is an object's box, as in `model.finding.described`.
    With `sure_cuts`, answers are held back as in `model.predictions.answered`.
    """
    g, backbone = image.graph, model.own_backbone()
    pixels = resized(image, backbone.size, backbone.size).reshape(
        1, backbone.size, backbone.size, 3
    )
    x = g.tensor(backbone.add_to(g, pixels.name, progress), np.float32)
    return answers_to_features(model, x, proposed, sure_cuts)


def answers_to_features(
    model: ModelContents, x: Tensor, proposed: Tensor | None, sure_cuts: np.ndarray | None
) -> dict[str, Row]:
    """`answers`, from one row (1, d) of features."""
    g, known, predictor = x.graph, model.classes, model.predictor
    P, classes = (
        g.tensor(name, np.float32) for name in scores.scores(g, x.name, predictor, known.new)
    )
    rows, places = {}, np.flatnonzero(known.candidates())
    winner = _winner(model, classes, places)
    boxed = proposed is not None
    odd = g.tensor(scores.unfamiliar(g, x.name, winner.name, predictor, known.new, boxed), bool)
    if proposed is not None and len(places):
        winner = proposed.where(winner < len(known.trained), winner)
    given_class = winner if boxed else winner.where(~odd, -1)
    if len(places):
        chances = classes.op("Gather", places, axis=1).op("Softmax", axis=1)
        rows["class_probabilities"] = Row(chances, (len(places),))
        if sure_cuts is not None:
            chance = chances[0][g.tensor(known.candidates().cumsum() - 1, np.int64)[winner]]
            is_sure = (chance >= sure_cuts[-1]) & (winner < len(known.trained))
            given_class = given_class.where(is_sure, -1)
    rows |= {"winner": Row(given_class), "unfamiliar": Row(odd)}

    if m := len(model.schema.columns):
        decided = scores.decisions(g, P.name, winner.name, predictor.attributes, model.applicable)
        present = g.tensor(decided, bool) & ~odd
        if sure_cuts is not None:
            applies = g.tensor(model.applicable, bool)[winner]
            answered = _sure_enough(model, P, present, sure_cuts) & applies & ~odd
            rows["answered"], present = Row(answered, (m,)), present & answered
        rows["probabilities"], rows["decisions"] = Row(P, (m,)), Row(present, (m,))
        rows["is_tag"] = Row(
            present & ~(g.tensor(predictor.attributes.least_tag, np.float32) > P), (m,)
        )
    if count := len(model.schema.numbers):
        estimates = g.tensor(scores.estimates(g, P.name, predictor.numbers), np.float32)
        rows["estimates"] = Row(estimates.expand(0), (count, 3))
    return rows


def _winner(model: ModelContents, classes: Tensor, places: np.ndarray) -> Tensor:
    """The best (1,) of the columns of `classes` (1, c) at `places`, as in `Predictor.judge`."""
    g = classes.graph
    if not len(places):
        return g.tensor([-1], np.int64)
    competing = classes.op("Gather", places, axis=1)
    if (class_cut := model.predictor.class_cut) is not None:
        place, cut = class_cut
        rivals = np.delete(np.arange(len(model.classes.trained)), place)
        lead = classes[0][[place]] - classes[0][rivals].op("ReduceMax")
        boost = ((lead > cut).astype(np.float32) * 2 - 1) * 1e30
        competing += boost * (places == place)
    return g.tensor(places, np.int64)[competing.op("ArgMax", dtype=np.int64, axis=1, keepdims=0)]


def _sure_enough(model: ModelContents, P: Tensor, decided: Tensor, cuts: np.ndarray) -> Tensor:
    """Which columns (1, m) have an answer that reaches its cut. A number always has."""
    m = len(model.schema.columns)
    passes = P.where(decided, 1 - P) >= P.graph.tensor(cuts[:m], np.float32).where(
        decided, cuts[m:-1]
    )
    # The values of one choice are answered together: if any column from its first to last passes.
    first, stop = np.arange(m), np.arange(m) + 1
    for span in model.schema.choices:
        first[span], stop[span] = span.start, span.stop
    passed = passes[0].astype(np.float32).op("Pad", [1, 0]).op("CumSum", 0)
    is_number = np.isin(np.arange(m), list(model.schema.numbers))
    return (passed[stop] - passed[first] + is_number > 0).expand(0)
