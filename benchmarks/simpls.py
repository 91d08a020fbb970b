"""SIMPLS beside the faster of ikpls's two algorithms, in float32."""

import contextlib
import io
from collections.abc import Iterator
from functools import partial

import numpy as np
from ikpls.fast_cross_validation.numpy import PLS as FoldedPLS
from ikpls.numpy import PLS

from attrilens.core.blocks.rows import Rows
from attrilens.core.paper.simpls import fit_simpls_folds, project
from attrilens.estimators.simpls import SIMPLS
from benchmarks.harness import Run, measure, versus

SHAPES = {
    "wide": (6340, 9751, 64, 35),
    "many targets": (7000, 2048, 312, 35),
    "tall": (100_000, 768, 64, 35),
    "small": (600, 96, 64, 20),
    "few rows": (500, 20_000, 10, 15),
    "narrow": (200_000, 50, 5, 10),
}
UNSCALED = {"scale_X": False, "scale_Y": False, "dtype": np.float32}


def synthetic(n: int, d: int, m: int) -> tuple[np.ndarray, np.ndarray]:
    """Features and yes/no targets that share 50 factors of falling strength."""
    random = np.random.default_rng(0)
    factors = random.standard_normal((n, 50), np.float32) / np.arange(1, 51, dtype="f4") ** 0.5
    X = factors @ random.standard_normal((50, d), np.float32)
    X += 4 * random.random((n, d), np.float32)
    return X, (factors @ random.standard_normal((50, m), np.float32) > 1).astype(np.float32)


def squared_error(Y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.square(predicted - Y).mean(axis=(-2, -1))


def fit_peer(X: np.ndarray, Y: np.ndarray, k: int, algorithm: int) -> PLS:
    return PLS(algorithm, **UNSCALED).fit(X, Y, k)


def validate(X: np.ndarray, Y: np.ndarray, k: int, folds: np.ndarray) -> np.ndarray:
    """The held-out error of each number of components."""
    errors = np.zeros(k)
    for fold, fit in enumerate(fit_simpls_folds(Rows.of(X), Y, k, folds, range(5), whiten=False)):
        T = project(Rows.of(X).select(folds == fold), fit.x_mean, fit.weights).astype(float)
        residual, Q = Y[folds == fold] - fit.y_mean, fit.y_loadings
        overlap = ((T.T @ T) * (Q.T @ Q)).cumsum(axis=0).cumsum(axis=1).diagonal()
        explained = np.vecdot(T.T @ residual, Q.T).cumsum()
        errors += (np.vdot(residual, residual) - 2 * explained + overlap) / residual.size / 5
    return errors


def validate_peer(
    X: np.ndarray, Y: np.ndarray, k: int, folds: np.ndarray, algorithm: int, n_jobs: int
) -> np.ndarray:
    with contextlib.redirect_stdout(io.StringIO()):
        errors = FoldedPLS(algorithm, **UNSCALED).cross_validate(
            X, Y, k, folds, squared_error, n_jobs=n_jobs, verbose=0
        )
    return np.mean(list(errors.values()), axis=0)


def fastest(calls: dict[str, partial], repeats: int) -> tuple[str, Run]:
    runs = {name: measure(call, repeats) for name, call in calls.items()}
    return min(runs.items(), key=lambda item: item[1].seconds)


def run() -> Iterator[dict[str, str]]:
    for name, (n, d, m, k) in SHAPES.items():
        X, Y = synthetic(n, d, m)
        size = f"{name}: {n:,} x {d:,}, {m} targets, {k} components"
        # The second algorithm forms X'X, which takes seconds to minutes on the widest shapes.
        algorithms, repeats = (1, 2) if d < 5000 else (1,), 30 if name == "small" else 3
        ours = measure(partial(SIMPLS(k, whiten=False).fit, X, Y), repeats)
        calls = {f"ikpls {a}": partial(fit_peer, X, Y, k, a) for a in algorithms}
        peer_name, peer = fastest(calls, repeats)
        errors = [squared_error(Y, ours.result.predict(X))]
        errors.append(squared_error(Y, peer.result.predict(X, k)))
        yield versus(
            f"SIMPLS.fit, {size}", ours, peer_name, peer, "MSE {:.4f}, {:.4f}".format(*errors)
        )
        if name in ("wide", "many targets", "tall"):
            job = X, Y, k, np.arange(n) % 5
            ours = measure(partial(validate, *job), 2)
            calls = {
                f"ikpls {a} fast cross-validation, n_jobs={n_jobs}": partial(
                    validate_peer, *job, a, n_jobs
                )
                # On tall folds the first algorithm is many times slower than the second.
                for a in ((2,) if name == "tall" else algorithms)
                for n_jobs in (1, -1)
            }
            peer_name, peer = fastest(calls, 1)
            accuracy = f"best held-out MSE {ours.result.min():.4f}, {peer.result.min():.4f}"
            yield versus(f"5 folds, {size}", ours, peer_name, peer, accuracy)
