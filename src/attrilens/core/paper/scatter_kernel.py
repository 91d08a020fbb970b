"""The pass that SIMPLS makes over wide features for each component."""

import numpy as np

from attrilens.core.paper.compiled import compiled

Four = tuple[float, float, float, float]


@compiled
def scatter_times(
    X: np.ndarray, shift: np.ndarray, R: np.ndarray, W: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """``(T * W).T @ Z``, and ``T = Z @ R.T``, for ``Z = X - shift``, reading X from memory once.

    Four rows at a time give their scores, and are added in while they are still in cache. They come
    one from each quarter of X, since four streams from memory are faster than one. Three rows of R
    at a time share each value that is loaded.
    """
    n, d = X.shape
    P, T = np.zeros(R.shape, X.dtype), np.empty(W.shape, X.dtype)
    zero, quarter = X.dtype.type(0), (n + 3) // 4
    for i in range(quarter):
        at = i, i + quarter, i + 2 * quarter, i + 3 * quarter
        a, b, c, e = X[i], X[min(at[1], n - 1)], X[min(at[2], n - 1)], X[min(at[3], n - 1)]
        shared = len(R) - len(R) % 3
        for f in range(0, shared, 3):
            s = t = u = (zero, zero, zero, zero)
            for j in range(d):
                z = a[j] - shift[j], b[j] - shift[j], c[j] - shift[j], e[j] - shift[j]
                s, t, u = _add(s, z, R[f, j]), _add(t, z, R[f + 1, j]), _add(u, z, R[f + 2, j])
            s, t, u = _weigh(s, W, at, f, T), _weigh(t, W, at, f + 1, T), _weigh(u, W, at, f + 2, T)
            p, q, r = P[f], P[f + 1], P[f + 2]
            for j in range(d):
                z = a[j] - shift[j], b[j] - shift[j], c[j] - shift[j], e[j] - shift[j]
                p[j] += _dot(s, z)
                q[j] += _dot(t, z)
                r[j] += _dot(u, z)
        for f in range(shared, len(R)):
            s = (zero, zero, zero, zero)
            for j in range(d):
                z = a[j] - shift[j], b[j] - shift[j], c[j] - shift[j], e[j] - shift[j]
                s = _add(s, z, R[f, j])
            s = _weigh(s, W, at, f, T)
            for j in range(d):
                z = a[j] - shift[j], b[j] - shift[j], c[j] - shift[j], e[j] - shift[j]
                P[f, j] += _dot(s, z)
    return P, T


@compiled
def _add(s: Four, z: Four, r: float) -> Four:
    return s[0] + z[0] * r, s[1] + z[1] * r, s[2] + z[2] * r, s[3] + z[3] * r


@compiled
def _dot(s: Four, z: Four) -> float:
    return s[0] * z[0] + s[1] * z[1] + s[2] * z[2] + s[3] * z[3]


@compiled
def _weigh(s: Four, W: np.ndarray, at: tuple[int, int, int, int], f: int, T: np.ndarray) -> Four:
    """Keep scores in `T`, and multiply them by their rows' weights. A row past the end has none."""
    n, zero = len(W), W.dtype.type(0)
    for k in range(4):
        if at[k] < n:
            T[at[k], f] = s[k]
    return (
        s[0] * W[at[0], f],
        s[1] * W[at[1], f] if at[1] < n else zero,
        s[2] * W[at[2], f] if at[2] < n else zero,
        s[3] * W[at[3], f] if at[3] < n else zero,
    )
