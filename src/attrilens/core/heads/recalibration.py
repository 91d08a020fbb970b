"""Calibration on the validation sample, for heads that were fitted to labels which a model picked.

Such labels lie near the boundary, so heads learn where it is but not how sure they may be away from
it. A few random labels cannot tell that for one attribute, so all attributes share a correction,
and each departs from it only as far as its own labels demand.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from attrilens.core.heads.attributes import Heads
from attrilens.core.heads.logistic import log_loss

# The standard deviations of the priors on the shared slope and shift, and on each attribute's own.
SHARED_SLOPE, SHARED_SHIFT, OWN_SLOPE, OWN_SHIFT = 0.5, 0.5, 0.2, 0.4
# With this many random labels, a picked one counts half in a head, and soon after hardly at all.
ENOUGH_VALIDATION = 100


def head_weights(validation: np.ndarray) -> np.ndarray:
    """How much each cell (n, m) counts in its head."""
    of_picked = 1 / (1 + (validation.sum(0) / ENOUGH_VALIDATION) ** 3)
    return np.where(validation, 1, of_picked).astype(np.float32)


def recalibrated(heads: Heads, Y: np.ndarray, validation: np.ndarray, weight: np.ndarray) -> Heads:
    """Rescale and shift the log-odds of each column that has picked labels."""
    picked = (~np.isnan(Y) & ~validation).any(0)
    rows, columns = np.nonzero(~np.isnan(Y) & validation & picked)
    z, y, m = heads.held_out[rows, columns].astype(float), Y[rows, columns], Y.shape[1]

    def lines(b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slope = 1 + picked * (SHARED_SLOPE * b[0] + OWN_SLOPE * b[2 : 2 + m])
        return slope, picked * (SHARED_SHIFT * b[1] + OWN_SHIFT * b[2 + m :])

    def objective(b: np.ndarray) -> tuple[float, np.ndarray]:
        slope, shift = lines(b)
        logits = slope[columns] * z + shift[columns]
        error = weight[rows] * (expit(logits) - y)
        slopes, shifts = np.bincount(columns, error * z, m), np.bincount(columns, error, m)
        shared = SHARED_SLOPE * slopes.sum(), SHARED_SHIFT * shifts.sum()
        gradient = np.r_[shared, OWN_SLOPE * slopes, OWN_SHIFT * shifts]
        return weight[rows] @ log_loss(y, logits) + b @ b / 2, gradient + b

    slope, shift = lines(minimize(objective, np.zeros(2 + 2 * m), jac=True, method="L-BFGS-B").x)
    slope = slope.clip(0.1)
    return Heads(
        heads.coef * slope, heads.intercept * slope + shift, heads.held_out * slope + shift
    )
