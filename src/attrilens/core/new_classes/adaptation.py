"""Move new classes toward the unlabelled rows that they win, if those show them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from attrilens.core.blocks.rows import Rows
from attrilens.core.new_classes.cost import held_out_column, held_out_leads, limit_cost
from attrilens.core.new_classes.matching import Matcher, NewClass
from attrilens.core.predictor import Predictor, TrainedScores, softmax

ROUNDS = 4
FEWEST_ROWS = 3
MOST_ROWS = 20_000
# A class stands out in a pool if, among the rows that fit it as well as some top share of the
# trained classes' rows do, the pool has this many times more, and so many standard deviations.
TOP_SHARES = (0.1, 0.03, 0.01)
LEAST_RATIO, LEAST_DEVIATIONS = 1.5, 3.0
# The share of a description that the rows which a class adopts must bear out.
LEAST_AGREEMENT = 1 / 3


def adapt(
    predictor: Predictor,
    new: Sequence[NewClass],
    pool: Rows,
    candidates: np.ndarray,
    kept: np.ndarray,
) -> list[NewClass | None]:
    """Give each new class the mean of the rows that it wins among `candidates`, in a few rounds.

    Any earlier pool is forgotten. A class that the pool does not show gets None. `kept` masks the
    trained classes, whose accuracy limits each new one.
    """
    X = pool.select(np.random.default_rng(0).permutation(len(pool)) < MOST_ROWS).load()
    trained, matcher = predictor.score_trained(X), predictor.matcher
    start = [limit_cost(matcher, replace(item, pool_mean=None), kept) for item in new]
    # With no trained class among the candidates, the user has said what the pool holds.
    in_doubt = candidates[: len(kept)].any()
    shown = np.array([not in_doubt or _stands_out(matcher, trained, item) for item in start])
    moved = start
    for _ in range(ROUNDS):
        P = softmax(predictor.score_new(trained, moved, candidates).classes)
        shares = (np.where(P.max(1, keepdims=True) == P, P, 0)[:, -len(new) :] ** 2 * shown).T
        moved = [_adopting(matcher, *pair, X, kept) for pair in zip(start, shares, strict=True)]
    found: list[NewClass | None] = []
    for item, share in zip(moved, shares, strict=True):
        adopted = item.pool_mean is not None
        borne_out = adopted and (not in_doubt or _agrees(predictor, trained, item, share))
        found.append(item if borne_out else None)
    return found


def _adopting(
    matcher: Matcher, item: NewClass, share: np.ndarray, X: np.ndarray, kept: np.ndarray
) -> NewClass:
    if np.count_nonzero(share) < FEWEST_ROWS:
        return item
    mean = (share.astype(X.dtype) @ X) / share.sum(dtype=X.dtype)
    return limit_cost(matcher, replace(item, pool_mean=mean), kept)


def _stands_out(matcher: Matcher, trained: TrainedScores, item: NewClass) -> bool:
    """Whether more of the pool fits `item` than would if it held trained classes alone.

    Rates are taken by rival, so that a pool full of one trained class proves nothing.
    """
    if not matcher.held_out:
        return True
    rivals, count = held_out_column(matcher, "predicted"), trained.classes.shape[1]
    usual, lead = held_out_leads(matcher, item), matcher.total_lead(trained.compatibility, item)
    sizes = np.bincount(rivals, minlength=count)
    mix = np.bincount(trained.compatibility.rival, minlength=count)
    for share in TOP_SHARES:
        cut = np.quantile(usual, 1 - share, method="higher")
        above = np.bincount(rivals, usual >= cut, count)
        rate, found = (above + share) / (sizes + 1), np.count_nonzero(lead > cut)
        # The luck of the pool, and that of the held-out rows, where a count of 0 proves little.
        expected, doubt = mix @ rate, (above + 2) / (sizes + 2) ** 2
        spread = (mix @ (rate * (1 - rate)) + mix**2 @ doubt) ** 0.5
        if found >= max(LEAST_RATIO * expected, expected + LEAST_DEVIATIONS * spread, FEWEST_ROWS):
            return True
    return False


def _agrees(
    predictor: Predictor, trained: TrainedScores, item: NewClass, share: np.ndarray
) -> bool:
    """Whether the adopted rows depart from the usual attributes the way that the description does.

    Without this, a class that is absent would adopt any other stranger in the pool.
    """
    model = predictor.attributes
    said = np.nan_to_num(item.signature - model.rates) * model.varies
    seen = share @ trained.probabilities / share.sum() - model.rates
    return bool(np.abs(said) @ (said * seen > 0) >= LEAST_AGREEMENT * np.abs(said).sum())
