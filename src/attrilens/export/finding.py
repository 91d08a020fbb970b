"""`images.finder.Finder.find` as ONNX nodes.

Objects are the rows of a float64 matrix (k, 6): a box, a class and a score.
"""

import numpy as np

from attrilens.core.finding import head, suppression
from attrilens.core.finding.scan import PATCH, Scan
from attrilens.core.progress import Progress
from attrilens.export.resizing import cropped, resized
from attrilens.export.tensors import Program, Row, Tensor, arange, concatenate, vector
from attrilens.images.canvases import BLANK
from attrilens.images.finder import MOST_OBJECTS, Finder

CLASS, SCORE, COLUMNS = 4, 5, 6
# A view is a row of ten numbers.
WINDOW, SIZE, CORE = slice(0, 4), slice(4, 6), slice(6, 10)
FAR = 1e18


def found_objects(finder: Finder, image: Tensor, progress: Progress) -> Tensor:
    """The objects in an `image` (height, width, 3) that reach their thresholds, the best first."""
    g, views = image.graph, _views(finder.scan, image)

    def add_view(number: Tensor, so_far: Tensor) -> list[Tensor]:
        view = views[number]
        outputs = _outputs(finder, _canvas(finder.scan, image, view), progress)
        objects = _suppressed(_candidates(outputs, finder, view), vote=True)
        # An object only yields to a better one, so those under every threshold can go now.
        objects = objects[objects.column(SCORE) >= finder.thresholds.min()]
        centres = _centres(objects)
        inside = (centres >= view[CORE][:2]) & (centres < view[CORE][2:])
        return [concatenate(so_far, objects[inside.column(0) & inside.column(1)])]

    (joined,) = g.repeat(add_view, [_no_objects(g)], views.size(0))
    objects = _suppressed(_best_first(joined))
    objects = concatenate(_boxes(objects).op("Round"), objects.part(1, CLASS), axis=1)
    objects = objects[_areas(_boxes(objects)) > 0][:MOST_OBJECTS]
    thresholds = g.tensor(finder.thresholds, float)[objects.column(CLASS).astype(np.int64)]
    return objects[objects.column(SCORE) >= thresholds]


def _views(scan: Scan, image: Tensor) -> Tensor:
    """`Scan.views`, as (views, 10)."""
    width, height = (image.size(axis).astype(float) for axis in (1, 0))
    if not scan.scales:
        return vector(0, 0, width, height, *scan.canvas, -FAR, -FAR, FAR, FAR).expand(0)
    levels = []
    for scale in scan.scales:
        across, down = _spans(scan, width, 0, scale), _spans(scan, height, 1, scale)
        tiles = arange(across.size(0) * down.size(0))
        pairs = across[tiles.op("Mod", across.size(0))], down[tiles / across.size(0)]
        levels.append(concatenate(*(each.expand(2) for each in pairs), axis=2).reshape(-1, 10))
    return concatenate(*levels)


def _spans(scan: Scan, side: Tensor, axis: int, scale: float) -> Tensor:
    """The tiles (n, 5) along one axis: each one's start, stop, size, and its core's two ends."""
    reach = side.minimum(round(scan.canvas[axis] / scale))
    gaps = ((side - reach) * scale / (scan.canvas[axis] - scan.overlap)).op("Ceil")
    starts = (arange(gaps + 1) * ((side - reach) / gaps.maximum(1))).op("Round")
    sizes = starts * 0 + (reach * scale).op("Round").clip(1, scan.canvas[axis])
    before, after = (side.graph.tensor([end], float) for end in (-FAR, FAR))
    borders = concatenate(before, (starts[1:] + starts[:-1] + reach) / 2, after)
    margin = PATCH / 2 / scale
    columns = starts, starts + reach, sizes, borders[:-1] - margin, borders[1:] + margin
    return concatenate(*(column.expand(1) for column in columns), axis=1)


def _canvas(scan: Scan, image: Tensor, view: Tensor) -> Tensor:
    """`images.canvases.canvases`, as (1, height, width, 3)."""
    width, height = view[SIZE][0], view[SIZE][1]
    pixels = resized(cropped(image, view[WINDOW]), width, height).astype(np.int32)
    padding = vector(0, 0, 0, scan.canvas[1] - height, scan.canvas[0] - width, 0).astype(np.int64)
    canvas = ((pixels - BLANK).op("Pad", padding) + BLANK).astype(np.uint8)
    return canvas.reshape(1, scan.canvas[1], scan.canvas[0], 3)


def _outputs(finder: Finder, canvas: Tensor, progress: Progress) -> Tensor:
    """`Finder.outputs`, as (points, c + 5)."""
    g = canvas.graph
    tokens = g.tensor(finder.tokeniser.add_to(g, canvas.name, progress), np.float32)
    outputs = []
    for each in finder.heads:
        hidden = (tokens @ each.inward + each.inward_bias[0]).op("Relu")
        hidden = hidden.transpose(0, 2, 1).reshape(1, -1, *finder.scan.grid)
        for layer, (kernel, bias) in enumerate(zip(each.kernels, each.kernel_biases, strict=True)):
            weights = (g.tensor(a, np.float32) for a in (kernel.transpose(3, 2, 0, 1), bias))
            step = head.dilation_of(layer)
            hidden += hidden.op("Conv", *weights, dilations=[step] * 2, pads=[step] * 4).op("Relu")
        last = hidden.transpose(0, 2, 3, 1) @ each.outward + each.outward_bias
        outputs.append(last.reshape(-1, each.n_classes + head.BESIDE_CLASSES))
    return outputs[0].op("Mean", *outputs[1:])


def _candidates(outputs: Tensor, finder: Finder, view: Tensor) -> Tensor:
    """The best of a view's points and classes, as objects in the picture's pixels."""
    g, n_classes = outputs.graph, len(finder.class_names)
    objectness = ((outputs.columns(n_classes, n_classes + 1) / 2).op("Tanh") + 1) / 2
    scores = (objectness * outputs.columns(0, n_classes).op("Softmax", axis=1)).reshape(-1)
    count = (scores >= suppression.WEAKEST).astype(np.int64).sum(0)
    best = _places_of_best(scores, count.minimum(suppression.MOST_CANDIDATES))
    points, classes = best / n_classes, best.op("Mod", n_classes)

    distances = outputs[points].part(1, -4).clip(*head.LOG_DISTANCES).op("Exp") * PATCH
    places = g.tensor(np.tile(head.points_of(finder.scan.grid), 2), float)[points]
    corners = places + distances.astype(float) * [-1, -1, 1, 1]
    size, origin, end = (concatenate(two, two) for two in (view[SIZE], view[:2], view[2:4]))
    boxes = corners.clip(0, size) / (size / (end - origin)) + origin
    others = (each.astype(float).expand(1) for each in (classes, scores[best]))
    return concatenate(boxes, *others, axis=1)[_areas(boxes) > 0]


def _suppressed(candidates: Tensor, vote: bool = False) -> Tensor:
    """`suppression.suppressed` of candidates that have the best first."""
    g, boxes = candidates.graph, _boxes(candidates)
    classes, scores, areas = candidates.column(CLASS), candidates.column(SCORE), _areas(boxes)
    starts, stops = boxes.columns(0, 2), boxes.columns(2, 4)
    limits = g.tensor([suppression.ANY_CLASS_IOU, suppression.SAME_CLASS_IOU], float)

    def take_best(_: Tensor, unbeaten: Tensor, winners: Tensor) -> list[Tensor]:
        place = unbeaten.reshape(-1).astype(np.int32).op("ArgMax", dtype=np.int64, keepdims=0)
        shared = concatenate(starts.maximum(starts[place]), stops.minimum(stops[place]), axis=1)
        overlap = _areas(shared)
        overlap /= areas[place] + areas - overlap
        winner, alike = candidates[place], (classes - classes[place]).op("Abs") < 0.5
        if vote:
            votes = scores * (alike & (overlap >= suppression.VOTING_IOU)).astype(float)
            box = (votes * votes) @ boxes / (votes * votes).sum(0)
            power = suppression.AGREEMENT
            agreed = scores[place] ** (1 - power) * votes.sum(0) ** power
            winner = concatenate(box, vector(classes[place], agreed.op("Tanh")))
        beaten = overlap > limits[alike.astype(np.int64)]
        return [unbeaten & ~beaten, concatenate(winners, winner.expand(0))]

    def none_left(unbeaten: Tensor, _: Tensor) -> Tensor:
        return unbeaten.astype(np.int32).sum(0) < 1

    unbeaten = Row((scores > 0).reshape(-1))
    return _best_first(g.repeat(take_best, [unbeaten, _no_objects(g)], none_left)[1])


def _no_objects(g: Program) -> Row:
    # OpenVINO reads an empty constant as a scalar.
    return Row(g.tensor(np.zeros((1, COLUMNS)), float)[:0], (COLUMNS,))


def _best_first(objects: Tensor) -> Tensor:
    return objects[_places_of_best(objects.column(SCORE), objects.size(0))]


def _places_of_best(scores: Tensor, count: Tensor) -> Tensor:
    g = scores.graph
    return g.tensor(g.add("TopK", scores.name, count.reshape(1).name, outputs=2)[1], np.int64)


def _boxes(objects: Tensor) -> Tensor:
    return objects.columns(0, 4)


def _centres(objects: Tensor) -> Tensor:
    return (objects.columns(0, 2) + objects.columns(2, 4)) / 2


def _areas(boxes: Tensor) -> Tensor:
    sides = (boxes.columns(2, 4) - boxes.columns(0, 2)).maximum(0)
    return sides.column(0) * sides.column(1)
