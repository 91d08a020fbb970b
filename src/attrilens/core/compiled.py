"""The two loops that NumPy cannot run fast. Only large jobs import this module, and so Numba.

Both are serial and release the GIL, and their callers bring the threads: each of Numba's own
threading layers is unsafe under either threads or fork, or needs a further library.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np


def _compile(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled = numba.njit(nogil=True, fastmath={"reassoc", "contract", "nsz"})(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return compiled
    return compiled


@_compile
def scatter_times(X: np.ndarray, shift: np.ndarray, R: np.ndarray, W: np.ndarray) -> np.ndarray:
    """``((R @ Z.T) * W.T) @ Z`` for ``Z = X - shift``, reading X from memory once.

    Each step takes the scores of four rows while it adds in the four before them, which are still
    in cache, so that the stream from memory never pauses.
    """
    n, d = X.shape
    last = n - 1
    P = np.zeros(R.shape, X.dtype)
    scores = np.zeros((len(R), 4), X.dtype)
    zero = scores[0, 0]
    for i in range(0, n + 4, 4):
        a0, a1 = X[min(i, last)], X[min(i + 1, last)]
        a2, a3 = X[min(i + 2, last)], X[min(i + 3, last)]
        h = max(i - 4, 0)
        b0, b1, b2, b3 = X[h], X[min(h + 1, last)], X[min(h + 2, last)], X[min(h + 3, last)]
        for f in range(len(R)):
            r, p, t = R[f], P[f], scores[f]
            t0, t1, t2, t3 = t[0], t[1], t[2], t[3]
            s0 = s1 = s2 = s3 = zero
            for j in range(d):
                c = shift[j]
                s0 += (a0[j] - c) * r[j]
                s1 += (a1[j] - c) * r[j]
                s2 += (a2[j] - c) * r[j]
                s3 += (a3[j] - c) * r[j]
                p[j] += t0 * (b0[j] - c) + t1 * (b1[j] - c) + t2 * (b2[j] - c) + t3 * (b3[j] - c)
            t[0], t[1], t[2], t[3] = s0, s1, s2, s3
            for row in range(4):
                t[row] *= W[i + row, f] if i + row < n else zero
    return P


@_compile
def dual_sweeps(
    A: np.ndarray,
    gram: bool,
    order: np.ndarray,
    sign: np.ndarray,
    upper: np.ndarray,
    softness: np.ndarray,
    norms: np.ndarray,
    stiffness: float,
    intercept: float,
    least: float,
    beta: np.ndarray,
    state: np.ndarray,
) -> float:
    """Improve an SVM's signed dual variables `beta` one at a time, and return the new intercept.

    ``state = A.T @ beta`` is kept up to date. It holds the weights when A is the features, and the
    margins when A is their Gram matrix. Each row of `order` is a sweep. A row whose margin is off
    by under `least` is passed over, since an update costs far more than a look.
    """
    excess = beta.sum()
    for sweep in order:
        for i in sweep:
            row = A[i]
            if gram:
                margin = state[i]
            else:
                margin = 0.0
                for j in range(len(state)):
                    margin += row[j] * state[j]
            error = sign[i] - margin - intercept - stiffness * excess - softness[i] * beta[i]
            if abs(error) > least:
                new = beta[i] + error / (norms[i] + stiffness + softness[i])
                change = sign[i] * min(max(sign[i] * new, 0.0), upper[i]) - beta[i]
                if change != 0:
                    beta[i] += change
                    excess += change
                    for j in range(len(state)):
                        state[j] += change * row[j]
        intercept += stiffness * excess
    return intercept
