"""What a new class takes from the trained ones, and the penalty that holds that to a limit."""

from dataclasses import dataclass, replace

import numpy as np

from attrilens.core.new_classes.matching import HeldOutFold, Matcher, NewClass
from attrilens.core.predictor import Predictor
from attrilens.core.projection import KernelProjection
from attrilens.errors import InputError

STAND_IN_ROWS = 3000
# The limit is kept by this many standard errors, so that it also holds on rows still to come.
MARGIN = 1.28


@dataclass(frozen=True)
class Cost:
    """The accuracy that trained classes lose on held-out rows: in all, and each (c,) on its own."""

    overall: float
    by_class: np.ndarray


def checked_cost(max_cost: float) -> float:
    if not (isinstance(max_cost, int | float | np.floating) and 0 <= max_cost <= 1):
        raise InputError(f"max_cost is a share of the accuracy, from 0 to 1, not {max_cost!r}.")
    return float(max_cost)


def with_stand_in_rows(predictor: Predictor) -> Predictor:
    """Give a predictor from format 1, which kept no held-out rows, its kernel's training rows.

    The space was fitted to those, so they understate a cost if they are few.
    """
    matcher, kernel = predictor.matcher, predictor.attributes.projection
    if matcher.held_out or predictor.head is None or not isinstance(kernel, KernelProjection):
        return predictor
    X = kernel.scaler.inverse(kernel.landmarks[:: 1 + len(kernel.landmarks) // STAND_IN_ROWS])
    y = predictor.score_trained(X).classes.argmax(1)
    fold = HeldOutFold(matcher.space, matcher.scaler(X).astype(np.float16), y, y, np.ones(len(y)))
    return replace(predictor, matcher=replace(matcher, held_out=(fold,)))


def held_out_leads(matcher: Matcher, new: NewClass) -> np.ndarray:
    """The log-odds (n,) of `new` on the held-out rows, before its penalty."""
    return np.concatenate(
        [matcher.total_lead(fold.compatibility, new) for fold in matcher.held_out]
    )


def held_out_column(matcher: Matcher, name: str) -> np.ndarray:
    """One of a `HeldOutFold`'s arrays, over all the folds."""
    return np.concatenate([getattr(fold, name) for fold in matcher.held_out])


def limit_cost(matcher: Matcher, new: NewClass, kept: np.ndarray) -> NewClass:
    """`new` with the least penalty that keeps its cost within its `max_cost`.

    That holds for the accuracy over all rows, and for the mean of the classes' own. `kept` (c,)
    masks the trained classes that were not removed.
    """
    if new.max_cost >= 1 or not matcher.held_out:
        return replace(new, penalty=0.0)
    lead = held_out_leads(matcher, new)
    order = np.argsort(-lead)
    shares = _shares(matcher, kept)[:, order]
    bound = shares.cumsum(1) + MARGIN * np.sqrt((shares**2).cumsum(1))
    over = np.flatnonzero((bound > new.max_cost).any(0))
    return replace(new, penalty=max(float(lead[order[over[0]]]), 0.0) if len(over) else 0.0)


def cost_of(matcher: Matcher, new: NewClass, kept: np.ndarray) -> Cost | None:
    """What `new` costs under its penalty; None if there is no trained class to take from."""
    if not matcher.held_out or not kept.any():
        return None
    taken = _shares(matcher, kept) * (held_out_leads(matcher, new) > new.penalty)
    y = held_out_column(matcher, "y")
    by_class = np.bincount(y, taken[1], len(kept)) * len(np.unique(y[kept[y]]))
    return Cost(float(taken[0].sum()), by_class)


def _shares(matcher: Matcher, kept: np.ndarray) -> np.ndarray:
    """Each held-out row's part (2, n) in the overall and in the per-class accuracy."""
    y, predicted, weight = (held_out_column(matcher, n) for n in ("y", "predicted", "weight"))
    weight = weight * kept[y]
    sizes = np.bincount(y, weight)
    shares = np.stack([weight, weight / np.where(sizes > 0, sizes, 1)[y]])
    return np.asarray((y == predicted) * shares / np.maximum(shares.sum(1, keepdims=True), 1e-30))
