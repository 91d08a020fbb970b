"""The linear space in which new classes are matched."""

import numpy as np

from attrilens.core.kernel.ridge import inverse_factor
from attrilens.core.new_classes.matching import WhitenedRidge
from attrilens.core.targets import Targets, class_means


def fit_whitened_ridge(
    Z: np.ndarray, targets: Targets, shrinkages: tuple[float, ...]
) -> list[WhitenedRidge]:
    """Fit at each shrinkage of the covariance. `targets` has no unknown attribute."""
    share = (targets.weight / targets.weight.sum()).astype(np.float32)
    center, mean = share @ Z, share @ targets.Y
    Z, Y = Z - center, targets.Y - mean
    rooted = Z * np.sqrt(share)[:, None]
    covariance, cross = rooted.T @ rooted, (Z.T * share) @ Y
    both = class_means(np.c_[Z, Y], targets.y, targets.n_classes, share)
    means, signatures = np.split(np.nan_to_num(both), [Z.shape[1]], axis=1)
    spaces = []
    for shrinkage in shrinkages:
        whitening = inverse_factor(covariance + shrinkage * np.eye(len(center), dtype=np.float32))
        coef = whitening.T @ cross
        weights = whitening @ coef
        spread = np.sqrt(np.maximum((weights * (covariance @ weights)).sum(0), 1e-8))
        spread[np.ptp(targets.Y, axis=0) < 1e-6] = np.inf
        spaces.append(WhitenedRidge(center, whitening, coef, mean, spread, means, signatures))
    return spaces
