"""Choose the kernel's scaling, width and penalty by left-out error on a sample of the rows."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from attrilens.core.projection import Scaler, squared_distances
from attrilens.core.ridge import fit_ridge
from attrilens.core.scaling import other_scalers, reweighted
from attrilens.core.targets import Targets, known_mean

MOST_PATTERNS = 5
# A change must lower the error by this share, so that small samples do not chase noise.
WORTH_A_CHANGE = 0.002


@dataclass(frozen=True)
class _Trial:
    """The kernel ``exp(-gamma |z - z'|^2)``, with ``gamma = 0.6 * 2^width`` on unit variance."""

    scaler: Scaler
    width: int
    penalty: int
    error: float

    @property
    def gamma(self) -> float:
        return float(0.6 * 2.0**self.width)

    @property
    def alpha(self) -> float:
        # A wide kernel is nearly linear, and then only the ratio of alpha to gamma matters.
        return float(0.4 * 3.0**self.penalty * min(self.gamma, 0.6))


def tune_kernel(X: np.ndarray, targets: Targets, standard: Scaler) -> tuple[Scaler, float]:
    """Return a scaler with the kernel's width folded in, and the ridge penalty."""
    best = _descend(X, targets, _Trial(standard, 0, 0, np.inf))
    for scaler in other_scalers(standard, X):
        if _better(_descend(X, targets, replace(best, scaler=scaler), steps=0), best):
            best = _descend(X, targets, replace(best, scaler=scaler))
    # Weights for the columns are learned from these same labels, which flatters their left-out
    # error. So they need many rows for each column, and a clear gain.
    even = best.scaler if best.scaler.compress else standard
    for _ in range(3 if len(X) >= 8 * X.shape[1] > 8 else 0):
        relevance = _relevance(X, targets, best) * best.scaler.gain / np.maximum(even.gain, 1e-30)
        trial = _descend(X, targets, replace(best, scaler=reweighted(even, relevance)))
        if trial.error > best.error * (0.99 - 0.25 * X.shape[1] / len(X)):
            break
        best = trial
    return replace(best.scaler, gain=best.scaler.gain * np.float32(best.gamma**0.5)), best.alpha


def _better(trial: _Trial, than: _Trial) -> bool:
    return trial.error < than.error * (1 - WORTH_A_CHANGE)


def _kernel(distances: np.ndarray, gamma: float) -> np.ndarray:
    return np.asarray(np.exp(np.clip(distances * -gamma, -18, 0)))


def _descend(X: np.ndarray, targets: Targets, start: _Trial, steps: int = 12) -> _Trial:
    """Walk over the grid of widths and penalties while the error falls."""
    Z = start.scaler(X)
    distances = squared_distances(Z, Z)
    T = targets.matrix()
    T = T - known_mean(T, targets.weight).astype(np.float32)
    columns = np.concatenate([c for _, c in targets.patterns()[:MOST_PATTERNS]])
    # Halfway between counting every cell alike and counting every attribute alike.
    importance = 1 / np.sqrt(known_mean(T**2, targets.weight)[columns] + 0.01)

    @cache
    def attempt(width: int, penalty: int) -> _Trial:
        trial = replace(start, width=width, penalty=penalty)
        held_out = fit_ridge(_kernel(distances, trial.gamma), targets, trial.alpha, MOST_PATTERNS)[
            1
        ]
        errors = targets.weight @ np.nan_to_num(T - held_out)[:, columns] ** 2
        return replace(trial, error=float(errors @ importance))

    best = attempt(start.width, start.penalty)
    for _ in range(steps):
        moves = [(best.width + i, best.penalty + j) for i, j in ((0, 1), (0, -1), (1, 0), (-1, 0))]
        trials = [attempt(i, j) for i, j in moves if -4 <= i <= 5 and -3 <= j <= 3]
        trial = min(trials, key=lambda trial: trial.error)
        if not _better(trial, best):
            break
        best = trial
    return best


def _relevance(X: np.ndarray, targets: Targets, trial: _Trial) -> np.ndarray:
    """The root mean square gradient of the fitted scores along each scaled column."""

    Z = trial.scaler(X)
    K = _kernel(squared_distances(Z, Z), trial.gamma)
    dual = fit_ridge(K, targets, trial.alpha, MOST_PATTERNS)[0]
    if dual.shape[1] > 16:  # random mixtures of the targets have the same mean square gradient
        dual = dual @ np.random.default_rng(0).standard_normal((dual.shape[1], 16), np.float32)
    squares = sum(((K @ (a[:, None] * Z) - (K @ a)[:, None] * Z) ** 2).mean(0) for a in dual.T)
    return np.asarray(squares**0.5)
