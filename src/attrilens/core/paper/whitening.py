"""Decorrelate the attributes (section 2.2)."""

import numpy as np

RANK_TOLERANCE = 1e-10


def whitening_matrix(covariance: np.ndarray) -> np.ndarray:
    """Find Psi such that ``Psi.T @ covariance @ Psi`` is the identity (eq. 6-10).

    Eq. 9 divides by zero when attributes are constant, duplicated or given per class, so only the
    directions that vary are kept. They are found from the correlations, so that the rank does not
    depend on the attributes' units. That rotates eq. 9's matrix, which SIMPLS does not notice.

    Parameters
    ----------
    covariance : ndarray of shape (m, m)

    Returns
    -------
    ndarray of shape (m, rank)

    Examples
    --------
    >>> whitening_matrix(np.array([[4.0, 0.0], [0.0, 0.0]])).tolist()
    [[0.5], [0.0]]
    """
    variance = covariance.diagonal()
    scale = 1 / np.sqrt(np.where(variance > 0, variance, np.inf))
    values, vectors = np.linalg.eigh(covariance * scale * scale[:, None])
    keep = values > RANK_TOLERANCE * max(values[-1], 1)
    return scale[:, None] * vectors[:, keep] / np.sqrt(values[keep])
