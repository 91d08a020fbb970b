"""Large linear SVMs, by coordinate descent on the dual.

A free intercept requires the signed dual variables to add up to zero. An augmented Lagrangian
holds them to that, with the intercept as its multiplier, so that they can still move one at a time.
Each round takes all margins in one product, measures the duality gap, and then sweeps over only
the rows that can move.
"""

import numpy as np

from attrilens.core.paper.compiled import compiled

# The Lagrangian's penalty, as a share of a row's mean squared length.
STIFFNESS = 0.1
# A row at a bound stays in the sweeps while its margin is this near to 1.
NEAR = 0.02
# A round ends when the gap of its rows has fallen to this share, or after this many sweeps.
REDUCTION, MOST_SWEEPS = 0.03, 30


@compiled
def dual_path(
    A: np.ndarray,
    gram: bool,
    norms: np.ndarray,
    sign: np.ndarray,
    cost: np.ndarray,
    Cs: np.ndarray,
    squared: bool,
    tol: float,
    leeway: float,
    most_visits: int,
    out: np.ndarray,
) -> bool:
    """Solve one problem at each of the rising `Cs`, and say whether all converged.

    Parameters
    ----------
    A : ndarray of shape (n, d) or (n, n)
        The centred features or, with `gram`, their Gram matrix.
    norms : ndarray of shape (n,)
        The squared length of each row of features.
    sign, cost : ndarray of shape (n,)
        The labels as -1 or 1, and their weights.
    leeway : float
        The slack that the caller will remove by scaling the solution up.
    most_visits : int
        The number of row visits after which to give up on a C.
    out : ndarray of shape (len(Cs), A.shape[1] + 1)
        Receives the weights or, with `gram`, each row's share in them; then the intercept.
    """
    n, d = A.shape
    state = np.zeros(d, A.dtype)  # The weights or, with `gram`, the margins.
    alpha, upper, softness, reach = np.zeros(n), np.empty(n), np.zeros(n), np.empty(n)
    slack, active = np.empty(n), np.empty(n, np.uint32)
    stiffness = STIFFNESS * norms.mean() + 1e-300
    intercept = excess = 0.0
    seed, converged, real = np.uint64(1), True, state.dtype.type
    for stage in range(len(Cs)):
        C = Cs[stage]
        # Most hinge rows stay at their bound as it rises; a squared hinge's slacks fall instead.
        growth = C / Cs[stage - 1] if stage and not squared else 1.0
        excess *= growth
        for j in range(d):
            state[j] *= growth
        for i in range(n):
            upper[i] = np.inf if squared and cost[i] > 0 else C * cost[i]
            alpha[i] = min(alpha[i] * growth, upper[i])
            softness[i] = 0.5 / (C * cost[i]) if squared and cost[i] > 0 else 0.0
            reach[i] = 1 / (norms[i] + stiffness + softness[i])
        visits = 0
        while True:
            for i in range(n):
                margin = state[i] if gram else _dot(A, i, state)
                slack[i] = 1 - sign[i] * (margin + intercept)
            loss = dual = square = 0.0
            for i in range(n):
                hinge = max(slack[i] - leeway, 0.0)
                loss += C * cost[i] * (hinge * hinge if squared else hinge)
                dual += alpha[i] * (slack[i] - softness[i] * alpha[i] / 2)
                square += alpha[i] * (1 - slack[i])
            gap = loss - dual + 0.1 * abs(excess)
            allowed = tol * (loss + (square - intercept * excess) / 2)
            if gap <= allowed or visits > most_visits:
                converged &= gap <= allowed
                break
            count = 0
            for i in range(n):
                error = slack[i] - softness[i] * alpha[i]
                active[count] = i
                count += ((error > -NEAR) & (alpha[i] < upper[i])) | (
                    (error < NEAR) & (alpha[i] > 0)
                )
            visits += n // 4 + 1
            for _ in range(MOST_SWEEPS):
                seed = _shuffle(active, count, seed)
                kept, seen = 0, 0.0
                for place in range(count):
                    i = active[place]
                    margin = state[i] if gram else _dot(A, i, state)
                    old = alpha[i]
                    error = 1 - sign[i] * (margin + intercept + stiffness * excess)
                    error -= softness[i] * old
                    new = min(max(old + error * reach[i], 0.0), upper[i])
                    active[kept] = i
                    kept += (new != old) | (abs(error) < NEAR)
                    if new != old:
                        if squared:
                            seen += C * cost[i] * error * error
                        else:
                            seen += upper[i] * max(error, 0.0) - old * error
                        alpha[i] = new
                        excess += (new - old) * sign[i]
                        change = real((new - old) * sign[i])
                        for j in range(d):
                            state[j] += change * A[i, j]
                intercept += stiffness * excess
                visits, count = visits + count, kept
                if seen <= max(REDUCTION * gap, allowed / 2):
                    break
        for j in range(d):
            out[stage, j] = alpha[j] * sign[j] if gram else state[j]
        out[stage, d] = intercept
    return converged


@compiled
def _dot(A: np.ndarray, i: int, w: np.ndarray) -> float:
    total = w.dtype.type(0)
    for j in range(len(w)):
        total += A[i, j] * w[j]
    return total


@compiled
def _shuffle(items: np.ndarray, count: int, seed: np.uint64) -> np.uint64:
    """Fisher-Yates on Knuth's linear congruential generator, which needs no state but `seed`."""
    for place in range(count - 1, 0, -1):
        seed = seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((seed >> np.uint64(32)) * np.uint64(place + 1)) >> np.uint64(32)
        items[place], items[other] = items[other], items[place]
    return seed
