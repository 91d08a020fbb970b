"""`core.predictor.Predictor` as ONNX nodes, on one row of features."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from attrilens.core.attribute_model import LARGEST_LOGIT, AttributeModel
from attrilens.core.familiar import FamiliarColours, example_means
from attrilens.core.grades import LEAST_PROBABILITY
from attrilens.core.new_classes.matching import NewClass, paper_signatures
from attrilens.core.numbers import Numbers
from attrilens.core.predictor import Predictor
from attrilens.core.projection import KernelProjection, LinearProjection, Scaler, unit
from attrilens.images.backbones.graph import Graph

# What `Compatibility` holds of a row. Given the row's rival, a lead is affine in these.
_FACTS = "attributes", "latent", "classes", "familiar", "plainly_familiar"


def scores(g: Graph, x: str, predictor: Predictor, new: Sequence[NewClass]) -> tuple[str, str]:
    """The attributes' probabilities (1, m), and the scores (1, c) of trained and `new` classes."""
    model, head, m = predictor.attributes, predictor.head, len(predictor.attributes.rates)
    latent = _projected(g, x, model.projection)
    logits = g.exact_linear(latent, model.coef, model.intercept)
    if model.attention is not None:
        attended = g.add("Mul", _block(g, x, model.probe_columns), model.attention)
        logits = g.add("Add", logits, g.part(attended, 1, 0, m))
    P = _probabilities(g, logits, model)
    trained = g.add("Identity", np.zeros((1, 1)))
    if head is not None:
        evidence = g.add("Sub", logits if head.on_logits else P, head.center)
        trained = g.exact_linear(evidence, head.coef.T, head.intercept)
        if head.slope is not None:
            direct = g.add("Mul", g.part(latent, 1, -len(head.slope)), head.slope)
            trained = g.add("Add", trained, direct)
        if model.attention is not None:
            trained = g.add("Add", trained, g.part(attended, 1, m))
    if new:
        leads = _leads(g, x, latent, g.add("ArgMax", trained, axis=1, keepdims=0), predictor, new)
        leads = _nearest_first(g, leads, P, predictor, new) if predictor.nearest else leads
        best = g.total(trained, 1, "ReduceMax", keep=True)
        trained = g.add("Concat", trained, g.add("Add", best, leads), axis=1)
    return P, g.part(trained, 1, int(head is None))


def decisions(g: Graph, P: str, winner: str, model: AttributeModel, applicable: np.ndarray) -> str:
    """Booleans (1, m), as `model.predictions.decide` gives them for the class at `winner` (1,)."""
    barred, required = np.zeros((2, *applicable.shape), bool)
    if model.barred is not None and model.required is not None:
        barred[: len(model.barred)], required[: len(model.barred)] = model.barred, model.required

    def of_winner(table: np.ndarray) -> str:
        return str(g.add("Gather", table, winner, axis=0))

    parts, done = [], 0
    above = g.add("Or", g.add("Greater", P, model.thresholds), of_winner(required))
    P = g.add("Mul", P, of_winner(1.0 - barred))
    for start, stop in model.choices:
        run = g.part(P, 1, start, stop)
        if start in model.grades[:, 0]:
            up_to = g.add("MatMul", run, np.triu(np.ones((stop - start, stop - start))) - 0.5)
            run = g.add("Sign", g.add("Relu", up_to))
        elif model.boosts is not None:
            run = g.add("Mul", run, model.boosts[start:stop])
        chosen = g.add("ArgMax", run, axis=1)
        parts += [g.part(above, 1, done, start), g.add("Equal", chosen, np.arange(stop - start))]
        done = stop
    decided = g.add("Concat", *parts, g.part(above, 1, done), axis=1)
    return str(g.add("And", decided, of_winner(applicable & ~barred & model.labelled)))


def estimates(g: Graph, P: str, numbers: Numbers) -> str:
    """Each number's low end, estimate and high end (q, 3), as in `Numbers.estimates`."""
    rows = []
    parts = numbers.scale.columns.tolist(), numbers.knots, numbers.curves, numbers.whole
    for column, knots, curves, whole in zip(*parts, strict=True):
        beyond = g.add("Sub", g.part(P, 1, column, column + 1), knots[:-1])
        crossed = g.add("Div", beyond, np.maximum(np.diff(knots), 1e-9))
        crossed = g.add("Clip", crossed, np.array(0.0), np.array(1.0))
        answers = g.exact_linear(crossed, np.diff(curves).T, curves[:, 0])
        rows.append(g.add("Round", answers) if whole else answers)
    return str(g.add("Concat", *rows, axis=0))


def unfamiliar(
    g: Graph, x: str, winner: str, predictor: Predictor, new: Sequence[NewClass], boxed: bool
) -> str:
    """A boolean (1,), as in `Predictor.judge`, given the place (1,) of the winning class.

    A `boxed` picture is never a scene.
    """
    if (familiar := predictor.familiar) is None:
        return str(g.add("Identity", np.zeros(1, bool)))
    pooled, colours, scenes = (
        _block(g, x, familiar.layout.pooled),
        familiar.colours,
        None if boxed else familiar.scenes,
    )
    direction = _unit(g, pooled)
    distance = _nearest_distance(g, direction, familiar.prototypes)
    oddness = [
        g.add("Div", distance, familiar.limits[:1]),
        _colour_oddness(g, _block(g, x, familiar.layout.colour), colours)
        if colours
        else np.zeros(1),
        g.exact_linear(pooled, scenes.weights, scenes.intercept) if scenes else np.zeros(1),
    ]
    allowance = g.add("Identity", np.ones(len(oddness)))
    for place, item in enumerate(new, len(predictor.signatures)):
        of_class = g.add("Identity", familiar.allowance(item))
        for mean in example_means(item):
            to_examples = _nearest_distance(g, direction, familiar.directions(mean[None]))
            nearer = g.add("Less", to_examples, distance)
            lifted = g.add("And", nearer, np.array([True, False, False]))
            of_class = g.add("Where", lifted, np.array([np.inf]), of_class)
        allowance = g.add("Where", g.add("Equal", winner, np.array([place])), of_class, allowance)
    excess = g.add("Sub", g.add("Concat", *oddness, axis=0), allowance)
    return str(g.add("Greater", g.total(excess, 0, "ReduceMax", keep=True), np.zeros(1)))


def _nearest_distance(g: Graph, direction: str, prototypes: np.ndarray) -> str:
    nearest = g.total(g.add("MatMul", direction, prototypes.T), 1, "ReduceMax")
    return str(g.add("Sub", np.ones(1), nearest))


def _colour_oddness(g: Graph, histogram: str, colours: FamiliarColours) -> str:
    lightness = g.total(g.reshape(histogram, 1, *colours.histograms.shape[1:]), 2, "ReduceL2")
    parts = zip((histogram, lightness), colours.profiles, colours.limits[:, None], strict=True)
    multiples = [
        g.add("Div", _nearest_distance(g, _unit(g, profile), known), limit)
        for profile, known, limit in parts
    ]
    return str(g.add("Max", *multiples))


def _block(g: Graph, x: str, columns: slice | None) -> str:
    assert columns is not None
    return g.part(x, 1, columns.start, columns.stop)


def _scaled(g: Graph, x: str, scaler: Scaler) -> str:
    z = g.add("Sub", _block(g, x, scaler.columns), scaler.center)
    z = g.add("Div", z, scaler.spread)
    z = g.add("Mul", g.add("Asinh", z) if scaler.compress else z, scaler.gain)
    return str(z if scaler.basis is None else g.add("MatMul", z, scaler.basis))


def _projected(g: Graph, x: str, projection: KernelProjection | LinearProjection) -> str:
    if isinstance(projection, LinearProjection):
        return str(g.add("MatMul", g.add("Sub", x, projection.center), projection.weights))
    if own := projection.prototypes:
        classes = g.add("MatMul", _unit(g, _scaled(g, x, own.scaler)), own.means.T)
        rest = np.zeros((1, projection.dual.shape[1]))
        kernel = replace(projection, prototypes=None)
        first = _projected(g, x, kernel) if len(kernel.landmarks) else rest
        return str(g.add("Concat", first, classes, axis=1))
    z, landmarks = _scaled(g, x, projection.scaler), projection.landmarks.astype(np.float32)
    near = g.exact_linear(z, 2 * landmarks.T, -(landmarks**2).sum(1))
    kernel = g.add("Exp", g.add("Sub", near, g.total(z, 1, "ReduceSumSquare", keep=True)))
    latent = g.add("MatMul", kernel, projection.dual)
    if projection.colour and len(projection.colour.landmarks):
        latent = g.add("Add", latent, _projected(g, x, projection.colour))
    return str(latent)


def _probabilities(g: Graph, logits: str, model: AttributeModel) -> str:
    # ONNX Runtime's own sigmoid rounds small values to 0, and a choice divides by them.
    logits = g.add("Clip", logits, np.array(-LARGEST_LOGIT), np.array(LARGEST_LOGIT))
    P = g.add("Reciprocal", g.add("Add", g.add("Exp", g.add("Neg", logits)), np.ones(1)))
    parts, done = list[str](), 0
    for start, stop in model.choices:
        run = g.part(P, 1, start, stop)
        if start in model.grades[:, 0]:
            run = _grade_probabilities(g, run, stop - start)
        shares = g.add("LpNormalization", run, axis=1, p=1)
        parts, done = [*parts, g.part(P, 1, done, start), shares], stop
    return str(g.add("Concat", *parts, g.part(P, 1, done), axis=1))


def _grade_probabilities(g: Graph, reached: str, count: int) -> str:
    """`core.grades.grade_probabilities`, of a run whose first column is not used."""
    bounds = [g.add("Identity", np.ones((1, 1)))]
    for grade in range(1, count):
        bounds.append(g.add("Min", bounds[-1], g.part(reached, 1, grade, grade + 1)))
    upper, lower = (
        g.add("Concat", *each, axis=1) for each in (bounds, [*bounds[1:], np.zeros((1, 1))])
    )
    return str(g.add("Add", g.add("Sub", upper, lower), np.array(LEAST_PROBABILITY)))


def _unit(g: Graph, x: str) -> str:
    return str(g.add("LpNormalization", x, axis=1))


def _leads(
    g: Graph, x: str, latent: str, rival: str, predictor: Predictor, new: Sequence[NewClass]
) -> str:
    """Each new class's log-odds (1, k) against the best trained class."""
    matcher, space = predictor.matcher, predictor.matcher.space
    centred = g.add("Sub", _scaled(g, x, matcher.scaler), space.center)
    whitened = g.add("MatMul", centred, space.whitening)
    attributes, directions = g.add("MatMul", whitened, space.coef), [whitened, centred]
    directions = [_unit(g, own) for own in directions]
    cosines = g.add("MatMul", directions[0], unit(space.whitened_means).T)
    plainly = g.add("MatMul", directions[1], unit(space.means).T)
    scaler = matcher.latent_scaler
    facts = [
        attributes,
        _scaled(g, latent, scaler) if scaler else g.add("Div", attributes, space.spread),
        g.add("MatMul", whitened, space.whitened_means.T),
        g.total(cosines, 1, "ReduceMax", keep=True),
        g.add("Gather", plainly, rival, axis=1),
    ]
    row = g.add("Concat", *facts, *directions, np.ones((1, 1)), axis=1)
    table = g.add("Gather", _lead_table(predictor, new), rival, axis=0)
    lead = g.reshape(g.add("MatMul", row, table), 1, -1)
    penalty, fade = np.array([item.penalty for item in new]), matcher.rule.penalty_fade
    left = g.add("Sub", penalty * (1 + fade), g.add("Mul", lead, np.array(fade, float)))
    return str(g.add("Sub", lead, g.add("Min", g.add("Relu", left), penalty)))


def _lead_table(predictor: Predictor, new: Sequence[NewClass]) -> np.ndarray:
    """The affine maps (rivals, facts + 1, k), read off the matcher with one fact set at a time."""
    matcher, (c, m) = predictor.matcher, predictor.matcher.space.signatures.shape
    r = len(matcher.space.center)
    ends = np.cumsum([m, m, c, 1, 1, r, r])
    *facts, first, second, _ = np.split(np.eye(ends[-1] + 1, dtype=np.float32), ends, axis=1)
    rows = copy(predictor.score_trained(np.zeros((1, predictor.width), np.float32)).compatibility)
    for name, columns in zip(_FACTS, facts, strict=True):
        setattr(rows, name, columns[:, 0] if name.endswith("familiar") else columns)
    rows.directions, table = (first, second), np.empty((c, len(first), len(new)), np.float32)
    for rival in range(c):
        rows.rival = np.full(len(first), rival)
        table[rival] = np.transpose([matcher.total_lead(rows, item) for item in new])
    table[:, :-1] -= table[:, -1:]
    return table


def _nearest_first(
    g: Graph, leads: str, P: str, predictor: Predictor, new: Sequence[NewClass]
) -> str:
    model = predictor.attributes
    yes = g.add("Mul", P, 1 - model.rates)
    no = g.add("Mul", g.add("Sub", np.ones(1), P), model.rates)
    balanced = g.add("Mul", g.add("Div", yes, g.add("Add", yes, no)), 1.0 * model.varies)
    S = paper_signatures(np.array([*map(predictor.signature_of, new)]))
    apart = g.add("Sub", balanced, np.nan_to_num(S, nan=0.5) * model.varies)
    distances = g.reshape(g.total(apart, 1, "ReduceSumSquare"), 1, -1)
    behind = g.add("Sub", distances, g.total(distances, 1, "ReduceMin", keep=True))
    return str(g.add("Sub", g.total(leads, 1, "ReduceMax", keep=True), behind))
