"""Choose the kernel's scaling, width and penalty by left-out loss on a sample of the rows."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.special import entr

from attrilens.core.blocks.mapper import Mapper
from attrilens.core.blocks.threads import threaded
from attrilens.core.heads.attributes import fit_heads
from attrilens.core.heads.logistic import log_loss
from attrilens.core.kernel.ridge import fit_ridge
from attrilens.core.kernel.scaling import other_scalers, reweighted
from attrilens.core.projection import Scaler, squared_distances
from attrilens.core.targets import Targets, known_mean, varying

MOST_PATTERNS = 5
MOST_COLUMNS = 128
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
    with threaded(len(X) > 200) as mapper:
        best = _search(X, targets, standard, mapper)
    return replace(best.scaler, gain=best.scaler.gain * np.float32(best.gamma**0.5)), best.alpha


def _search(X: np.ndarray, targets: Targets, standard: Scaler, mapper: Mapper) -> _Trial:
    descend = partial(_descend, X, targets, mapper)
    best = descend(_Trial(standard, 0, 0, np.inf))
    for scaler in other_scalers(standard, X):
        if _better(descend(replace(best, scaler=scaler), steps=0), best):
            best = descend(replace(best, scaler=scaler))
    # Weights for the columns are learned from these same labels, which flatters their left-out
    # error. So they need several rows for each column, and a clear gain.
    even = best.scaler if best.scaler.compress else standard
    for _ in range(3 if len(X) >= 3 * X.shape[1] > 3 else 0):
        relevance = _relevance(X, targets, best) * best.scaler.gain / np.maximum(even.gain, 1e-30)
        trial = descend(replace(best, scaler=reweighted(even, relevance)))
        if trial.error > best.error * (0.99 - 0.25 * X.shape[1] / len(X)):
            break
        best = trial
    return best


def _better(trial: _Trial, than: _Trial) -> bool:
    return trial.error < than.error * (1 - WORTH_A_CHANGE)


def _kernel(distances: np.ndarray, gamma: float) -> np.ndarray:
    return np.asarray(np.exp(np.clip(distances * -gamma, -18, 0)))


def _descend(
    X: np.ndarray, targets: Targets, mapper: Mapper, start: _Trial, steps: int = 12
) -> _Trial:
    """Walk over the grid of widths and penalties while the error falls."""
    Z = start.scaler(X)
    distances = squared_distances(Z, Z)
    columns = np.concatenate([c for _, c in targets.patterns()[:MOST_PATTERNS]])
    columns = columns[varying(targets.matrix()[:, columns])]
    if not len(columns):
        return start
    columns = columns[:: 1 + len(columns) // MOST_COLUMNS]
    T, weight = targets.matrix()[:, columns], targets.weight
    # Halfway between counting every cell alike and counting every attribute alike.
    rate = known_mean(T, weight)
    importance = 1 / np.sqrt(known_mean((T - rate) ** 2, weight) + 0.01)
    # No fit gets under the entropy of a soft label, which would hide what a change gains.
    entropy = entr(T) + entr(1 - T)

    @cache
    def attempt(width: int, penalty: int) -> _Trial:
        trial = replace(start, width=width, penalty=penalty)
        K = _kernel(distances, trial.gamma)
        scores = fit_ridge(K, targets, trial.alpha, MOST_PATTERNS)[1][:, columns]
        # The loss after Platt scaling. Squared error would bend the kernel to fit the labels'
        # steps, which the heads do anyway, and so rank worse.
        heads = fit_heads(scores, T, weight, np.zeros(len(T), int))
        z = scores @ heads.coef.astype(np.float32) + heads.intercept.astype(np.float32)
        losses = np.nan_to_num(log_loss(T, z) - entropy)
        return replace(trial, error=float(weight @ losses @ importance))

    best = attempt(start.width, start.penalty)
    for _ in range(steps):
        moves = [(best.width + i, best.penalty + j) for i, j in ((0, 1), (0, -1), (1, 0), (-1, 0))]
        moves = [(i, j) for i, j in moves if -6 <= i <= 5 and -4 <= j <= 4]
        trials = mapper(lambda move: attempt(*move), moves)
        trial = min(trials, key=lambda trial: trial.error)
        if not _better(trial, best):
            break
        best = trial
    return best


def _relevance(X: np.ndarray, targets: Targets, trial: _Trial) -> np.ndarray:
    """The root mean square gradient of the fitted scores along each scaled column."""

    Z = trial.scaler(X)
    K = _kernel(squared_distances(Z, Z), trial.gamma)
    dual = fit_ridge(K.copy(), targets, trial.alpha, MOST_PATTERNS)[0]
    if dual.shape[1] > 16:  # random mixtures of the targets have the same mean square gradient
        dual = dual @ np.random.default_rng(0).standard_normal((dual.shape[1], 16), np.float32)
    squares = sum(((K @ (a[:, None] * Z) - (K @ a)[:, None] * Z) ** 2).mean(0) for a in dual.T)
    return np.asarray(squares**0.5)
