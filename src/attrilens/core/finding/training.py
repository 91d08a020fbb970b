"""Training one detection head by AdamW, on windows cut from views' tokens."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from attrilens.core.adamw import Checkpoint
from attrilens.core.finding.boxes import centres, sides
from attrilens.core.finding.head import POINTS_A_SIDE, DetectionHead, points_of
from attrilens.core.finding.loss import assign, output_gradient
from attrilens.core.finding.scan import MIRRORS, PATCH
from attrilens.core.finding.standardising import Standardiser

# These were chosen on held-out training pictures of BCCD and a-Pascal.
HIDDEN, LAYERS = 64, 3
RATE, DECAY, DROPOUT = 3e-3, 0.05, 0.1
BATCH = 3
# A head takes `STEPS` for `VIEWS`. More views need fewer passes, so the steps grow more slowly.
STEPS, VIEWS, GROWTH = 1000, 80, 0.58
EPOCH_STEPS = 100
"""A checkpoint is made after this many steps."""
# A window has this many patches a side, or as many times a large object's longer side.
SMALLEST_WINDOW, WINDOW_TO_OBJECT = 16, 1.5
FOCUSED_SHARE = 0.3
"""This share of the windows are put round an object, of each class equally often."""
FIRST_SCORE = 0.01


@dataclass(frozen=True)
class Example:
    """A view to train on. `read()` gives its int8 tokens (rows, columns, d).

    Its `boxes` (k, 4) are in its own pixels, and those of class -1 are to be ignored.
    """

    read: Callable[[], np.ndarray]
    mirror: int
    boxes: np.ndarray
    classes: np.ndarray


def epochs_for(views: int) -> int:
    return math.ceil(STEPS * (views / VIEWS) ** GROWTH / EPOCH_STEPS)


def first_head(examples: list[Example], channels: int, n_classes: int, seed: int) -> DetectionHead:
    """A head that finds nothing yet, with boxes of the `examples`' usual size."""
    rng = np.random.default_rng(seed)

    def drawn(size: float, *shape: int) -> np.ndarray:
        return np.asarray(size * rng.standard_normal(shape), np.float32)

    reach = _side_in_patches(examples, 0.5) / 2
    at_a_point = [0] * n_classes + [np.log(FIRST_SCORE / (1 - FIRST_SCORE))] + [np.log(reach)] * 4
    outward_bias = np.tile(np.array(at_a_point, np.float32), POINTS_A_SIDE**2)
    return DetectionHead(
        inward=drawn(channels**-0.5, channels, HIDDEN),
        inward_bias=drawn(0, MIRRORS, HIDDEN),
        kernels=drawn(0.5 * (9 * HIDDEN) ** -0.5, LAYERS, 3, 3, HIDDEN, HIDDEN),
        kernel_biases=drawn(0, LAYERS, HIDDEN),
        outward=drawn(0.05 * HIDDEN**-0.5, HIDDEN, len(outward_bias)),
        outward_bias=outward_bias,
    )


def train_head(
    examples: list[Example],
    standardiser: Standardiser,
    epochs: int,
    start: Checkpoint[DetectionHead],
    seed: int,
) -> Iterator[Checkpoint[DetectionHead]]:
    """Go on from `start`, changing its arrays, and yield after each epoch that is left."""
    steps, head = epochs * EPOCH_STEPS, start.head
    places, focuses = _deal(examples, steps * BATCH, np.random.default_rng(seed))
    side = max(SMALLEST_WINDOW, round(WINDOW_TO_OBJECT * _side_in_patches(examples, 0.95)))

    def gradient(turn: int, rng: np.random.Generator) -> DetectionHead:
        example = examples[places[turn]]
        tokens, corner = _window(example.read(), side, focuses[turn], rng)
        points = points_of(tokens.shape[:2]) + corner
        targets = assign(points, example.boxes, example.classes)
        outputs, seen = head.forward(_dropped_out(standardiser(tokens), rng), example.mirror)
        return head.gradient(seen, output_gradient(outputs, targets))

    for epoch in range(start.epochs, epochs):
        rng = np.random.default_rng([seed, epoch])
        for step in range(epoch * EPOCH_STEPS, (epoch + 1) * EPOCH_STEPS):
            gradients = [gradient(turn, rng) for turn in range(step * BATCH, (step + 1) * BATCH)]
            start.step(gradients, step + 1, steps, RATE, DECAY)
        yield replace(start, epochs=epoch + 1)


def _side_in_patches(examples: list[Example], quantile: float) -> float:
    """A quantile of the boxes' longer sides."""
    longer = sides(np.vstack([example.boxes for example in examples])).max(axis=1, initial=0)
    return float(np.quantile(longer, quantile)) / PATCH if len(longer) else 1.0


def _deal(
    examples: list[Example], count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The example (count,) of each turn, and the point (count, 2) that it must show, or NaN."""
    rounds = math.ceil(count / len(examples))
    places = np.concatenate([rng.permutation(len(examples)) for _ in range(rounds)])[:count]
    focuses = np.full((count, 2), np.nan)

    classes = np.concatenate([example.classes for example in examples])
    if len(known := np.flatnonzero(classes >= 0)):
        chances = 1 / np.bincount(classes[known])[classes[known]]
        focused = rng.random(count) < FOCUSED_SHARE
        objects = rng.choice(known, focused.sum(), p=chances / chances.sum())
        owners = np.repeat(np.arange(len(examples)), [len(each.classes) for each in examples])
        places[focused] = owners[objects]
        focuses[focused] = centres(np.vstack([example.boxes for example in examples]))[objects]
    return places, focuses


def _window(
    tokens: np.ndarray, side: int, focus: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """At most `side` patches across and down of a view's `tokens`, and its corner's x and y."""
    room = np.maximum(np.subtract(tokens.shape[1::-1], side), 0)
    if np.isnan(focus[0]):
        # A window may be drawn beyond the edge and pushed back, or edges would seldom be seen.
        corner = rng.integers(-side // 4, room + side // 4 + 1)
    else:
        corner = np.rint(focus / PATCH - side * rng.uniform(0.2, 0.8, 2)).astype(int)
    left, top = corner.clip(0, room)
    return tokens[top : top + side, left : left + side], np.array([left, top], np.float32) * PATCH


def _dropped_out(tokens: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Dropout, in place. Random bytes are several times quicker to draw than random floats."""
    cut = round(256 * DROPOUT)
    tokens *= np.frombuffer(rng.bytes(tokens.size), np.uint8).reshape(tokens.shape) >= cut
    tokens *= 256 / (256 - cut)
    return tokens
