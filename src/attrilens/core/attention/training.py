"""Training one head by AdamW, on tokens that are read a batch at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from attrilens.core.adamw import Checkpoint
from attrilens.core.attention.head import AttentionHead
from attrilens.core.blocks.threads import threaded
from attrilens.core.targets import known_mean
from attrilens.core.training import AttributeFit

BATCH = 32


@dataclass(frozen=True)
class Schedule:
    """The size of a head, and how it is trained.

    Attributes
    ----------
    rate, decay : AdamW's highest learning rate, and its weight decay.
    patch_share : how many of the patches a step sees. Fewer are quicker, and fit less noise.
    parts : a batch is shared among the cores in this many, so the result does not depend on them.
    """

    hidden: int
    rate: float
    decay: float
    dropout: float
    patch_share: float
    parts: int


@dataclass(frozen=True)
class Tokens:
    """`read(rows, views)` gives int8 tokens (b, p, d) in one of `views` views for each row.
    ``(tokens - center) / spread`` is standardised.
    """

    read: Callable[[np.ndarray, np.ndarray], np.ndarray]
    views: int
    patches: int
    center: np.ndarray
    spread: np.ndarray

    def standardised(self, rows: np.ndarray, views: np.ndarray, patches: np.ndarray) -> np.ndarray:
        tokens = self.read(rows, views).take(patches, axis=1).astype(np.float32)
        tokens -= self.center
        tokens /= self.spread
        return tokens

    def absorbed(self, head: AttentionHead, steps: float) -> AttentionHead:
        """`head` for the tokens themselves, which were stored in `steps` to the unit."""
        inward = head.inward / self.spread[:, None]
        return replace(head, inward=inward * steps, position=head.position - self.center @ inward)


def head_labels(held: AttributeFit) -> tuple[np.ndarray, np.ndarray]:
    """The targets (k, m + c) of a fit's rows, with NaN for unknown, and each cell's weight."""
    T = held.model.head_targets(held.targets.matrix())
    return T, (~np.isnan(T) * held.targets.weight[:, None]).astype(np.float32)


def first_head(tokens: Tokens, T: np.ndarray, seed: int, schedule: Schedule) -> AttentionHead:
    rng, (d, t) = np.random.default_rng(seed), (len(tokens.center), T.shape[1])
    rate = np.nan_to_num(known_mean(T, np.ones(len(T))), nan=0.5).clip(0.005, 0.995)
    h = schedule.hidden
    shapes = (d, h), (tokens.patches, h), (h, t), (h, t), (h, t)
    sizes = (3 * d) ** -0.5, 0.02, 0.02, 0.02, 0
    weights = [
        size * rng.standard_normal(shape, "f4") for size, shape in zip(sizes, shapes, strict=True)
    ]
    weights.append(np.log(rate / (1 - rate)).astype(np.float32))
    return AttentionHead(*weights)


def train_head(
    tokens: Tokens,
    rows: np.ndarray,
    T: np.ndarray,
    weight: np.ndarray,
    epochs: int,
    start: Checkpoint[AttentionHead],
    schedule: Schedule,
) -> Iterator[Checkpoint[AttentionHead]]:
    """Go on from `start`, changing its arrays, and yield after each epoch.

    `T` and `weight` (k, t) are the targets of `rows`. Each step sees a random view of each row.
    """
    head, steps = start.head, math.ceil(len(rows) / BATCH)

    def gradient(task: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]) -> AttentionHead:
        places, views, patches, kept = task
        batch_tokens = tokens.standardised(rows[places], views, patches)
        return head.gradient(batch_tokens, patches, T[places], weight[places], kept)

    for epoch in range(start.epochs, epochs):
        rng = np.random.default_rng([epoch, len(rows)])
        with threaded(schedule.parts > 1) as mapper:
            batches = np.array_split(rng.permutation(len(rows)), steps)
            for step, batch in enumerate(batches, 1 + epoch * steps):
                parts = np.array_split(batch, min(schedule.parts, len(batch)))
                gradients = mapper(gradient, map(partial(_task, tokens, schedule, rng), parts))
                start.step(gradients, step, epochs * steps, schedule.rate, schedule.decay)
        yield replace(start, epochs=epoch + 1)


def predict_head(tokens: Tokens, rows: np.ndarray, head: AttentionHead) -> np.ndarray:
    """The log-odds (k, t) of `rows`, as the mean over their views."""

    def predict(part: np.ndarray) -> np.ndarray:
        views = (np.full(len(part), view) for view in range(tokens.views))
        every = np.arange(tokens.patches)
        return np.mean([head(tokens.standardised(part, view, every)) for view in views], axis=0)

    with threaded() as mapper:
        return np.vstack(list(mapper(predict, np.array_split(rows, 1 + len(rows) // 8))))


def _task(
    tokens: Tokens, schedule: Schedule, rng: np.random.Generator, places: np.ndarray
) -> tuple[np.ndarray, ...]:
    count, dropout = round(schedule.patch_share * tokens.patches), schedule.dropout
    patches = np.sort(rng.permutation(tokens.patches)[:count])
    kept = (rng.random((len(places), schedule.hidden)) > dropout) / np.float32(1 - dropout)
    return places, rng.integers(tokens.views, size=len(places)), patches, kept.astype(np.float32)
