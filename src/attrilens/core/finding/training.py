"""Training one detection head by AdamW, on views whose tokens are read one at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from attrilens.core.adamw import Checkpoint
from attrilens.core.finding.head import POINTS_A_SIDE, DetectionHead, points_of
from attrilens.core.finding.loss import assign, output_gradient
from attrilens.core.finding.scan import MIRRORS

HIDDEN, LAYERS = 64, 3
RATE, DECAY = 3e-3, 0.05
BATCH = 3
# A head takes `STEPS` for `VIEWS`.
STEPS, VIEWS, GROWTH = 1500, 300, 0.75
EPOCH_STEPS = 50
"""A checkpoint is made after this many steps."""
FIRST_SCORE = 0.01


@dataclass(frozen=True)
class Example:
    """A view to train on. `read()` gives its standardised tokens (rows, columns, d).

    Its `boxes` (k, 4) are in its own pixels, and those of class -1 are to be ignored.
    """

    read: Callable[[], np.ndarray]
    mirror: int
    boxes: np.ndarray
    classes: np.ndarray


def epochs_for(views: int) -> int:
    """More views need fewer passes each, so the steps grow more slowly than they do."""
    return math.ceil(STEPS * (views / VIEWS) ** GROWTH / EPOCH_STEPS)


def first_head(channels: int, n_classes: int, reach: float, seed: int) -> DetectionHead:
    """A head that finds nothing yet. Its boxes' edges are `reach` patches from their points."""
    rng = np.random.default_rng(seed)

    def drawn(size: float, *shape: int) -> np.ndarray:
        return np.asarray(size * rng.standard_normal(shape), np.float32)

    at_a_point = [np.log(FIRST_SCORE / (1 - FIRST_SCORE))] * n_classes + [np.log(reach)] * 4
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
    examples: list[Example], epochs: int, start: Checkpoint[DetectionHead], seed: int
) -> Iterator[Checkpoint[DetectionHead]]:
    """Go on from `start`, changing its arrays, and yield after each epoch that is left."""
    rng, steps = np.random.default_rng(seed), epochs * EPOCH_STEPS
    rounds = -(-steps * BATCH // len(examples))
    order = np.concatenate([rng.permutation(len(examples)) for _ in range(rounds)])
    for epoch in range(start.epochs, epochs):
        for step in range(epoch * EPOCH_STEPS, (epoch + 1) * EPOCH_STEPS):
            batch = order[step * BATCH : (step + 1) * BATCH]
            gradients = [_gradient(start.head, examples[place]) for place in batch]
            start.step(gradients, step + 1, steps, RATE, DECAY)
        yield replace(start, epochs=epoch + 1)


def _gradient(head: DetectionHead, example: Example) -> DetectionHead:
    tokens = example.read()
    targets = assign(points_of(tokens.shape[:2]), example.boxes, example.classes)
    outputs, seen = head.forward(tokens, example.mirror)
    return head.gradient(seen, output_gradient(outputs, targets))
