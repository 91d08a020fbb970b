"""Linear SVMs on wide features, by coordinate descent on the dual.

A free intercept requires the signed dual variables to add up to zero. An augmented Lagrangian
holds them to that, with the intercept as its multiplier, so that they can still move one at a time.
"""

import numpy as np

from attrilens.core.compiled import dual_sweeps

MOST_ROUNDS = 300
SWEEPS = 3
STIFF = 0.1
LEAST = 0.3
STATS = [0]


def dual_path(
    A: np.ndarray,
    gram: bool,
    norms: np.ndarray,
    sign: np.ndarray,
    cost: np.ndarray,
    Cs: np.ndarray,
    squared: bool,
    tol: float,
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Solve one problem at each of the rising `Cs`, starting from its solution at the one before.

    Parameters
    ----------
    A : ndarray of shape (n, d) or (n, n)
        The centred features or, with `gram`, their Gram matrix.
    norms : ndarray of shape (n,)
        The squared length of each row of features.
    sign, cost : ndarray of shape (n,)
        The labels as -1 or 1, and their weights.

    Returns
    -------
    solution : ndarray of shape (len(Cs), d) or (len(Cs), n)
        The weights or, with `gram`, each row's share in them.
    intercept : ndarray of shape (len(Cs),)
    converged : bool
    """
    random = np.random.default_rng(0)
    beta, state, intercept = np.zeros(len(A)), np.zeros(A.shape[1]), 0.0
    solutions, intercepts = np.zeros((len(Cs), len(state))), np.zeros(len(Cs))
    counted, stiffness = cost > 0, STIFF * norms.mean() or 1.0
    for stage, C in enumerate(Cs):
        bound = C * cost
        upper = np.full(len(A), np.inf) if squared else bound
        softness = squared / np.where(counted, 2 * bound, 1)
        for _ in range(MOST_ROUNDS):
            STATS[0] += 1
            margin = state if gram else A @ state.astype(A.dtype)
            alpha, slack = sign * beta, 1 - sign * (margin + intercept)
            loss = bound @ np.maximum(slack, 0) ** (1 + squared)
            gap = loss - alpha @ (slack - softness * alpha / 2) + 0.1 * abs(beta.sum())
            if gap <= tol * (beta @ margin / 2 + loss):
                break
            error = slack - softness * alpha
            movable = counted & np.where(error > 0, alpha < upper, alpha > 0)
            active = np.flatnonzero(movable | ((alpha > 0) & (alpha < upper)))
            least = LEAST * np.abs(error[movable]).sum() / max(movable.sum(), 1)
            order = np.array([random.permutation(active) for _ in range(SWEEPS)])
            rows = A, gram, order, sign, upper, softness, norms
            intercept = dual_sweeps(*rows, stiffness, intercept, least, beta, state)
        else:
            solutions[stage:], intercepts[stage:] = beta if gram else state, intercept
            return solutions, intercepts, False
        solutions[stage], intercepts[stage] = beta if gram else state, intercept
    return solutions, intercepts, True
