"""Deciding among named values so that none that ranks well goes unpredicted.

A value that is rare, or lies between two others, may never be the likeliest. Its probability is
then multiplied by a boost before the values are compared. The probabilities stay as they are.
"""

import numpy as np

from attrilens.core.metrics import ranking_scores

FEWEST_ROWS, LEAST_AUC, MOST_BOOST = 10, 0.8, 4.0
# A boost has a value chosen for this many rows for each that has it.
CHOSEN_SHARE = 1 / 3


def choose_boosts(
    P: np.ndarray, Y: np.ndarray, weight: np.ndarray, choices: np.ndarray
) -> np.ndarray | None:
    """Each column's boost (m,), from held-out probabilities; None if no value needs one."""
    boosts = np.ones(P.shape[1], np.float32)
    for start, stop in choices:
        known = ~np.isnan(Y[:, start:stop]).any(axis=1)
        run, has, w = P[known, start:stop], Y[known, start:stop] > 0.5, weight[known]
        chosen = np.bincount(run.argmax(axis=1), w, stop - start)
        wanted = CHOSEN_SHARE * (w @ has)
        for j in np.flatnonzero((chosen < wanted) & (has.sum(axis=0) >= FEWEST_ROWS)):
            if ranking_scores(1.0 * has[:, [j]], run[:, [j]], w)[0][0] >= LEAST_AUC:
                needed = run.max(axis=1) / run[:, j]
                order = np.argsort(needed)
                enough = np.searchsorted(w[order].cumsum(), wanted[j])
                boosts[start + j] = min(needed[order[enough]], MOST_BOOST)
    return boosts if (boosts > 1).any() else None
