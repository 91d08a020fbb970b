"""The checks that every estimator makes of what it is given."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from attrilens.core.blocks.rows import Rows
from attrilens.core.blocks.threads import threaded_rows
from attrilens.errors import InputError


def check_features(estimator: BaseEstimator, X: Any, *, reset: bool) -> Rows:
    """Read an array, DataFrame, sparse matrix, memory map or `Rows` as `Rows`.

    Numbers are not copied. With `reset`, the estimator's ``n_features_in_`` and
    ``feature_names_in_`` are set; without, X must agree with them.

    Raises
    ------
    InputError
        If X is not a matrix of numbers, or holds NaN or infinity.
    """
    try:
        usable = isinstance(X, Rows) or _is_matrix(X)
        rows = Rows.of(X if usable else _as_array(X, "X", accept_sparse="csr"))
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    except ValueError as error:
        raise InputError(str(error)) from error
    if not len(rows):
        raise InputError("X has no rows. Give at least one.")
    with threaded_rows(rows) as shared:
        if not all(shared.map(_sums_are_finite)):
            rows.check_finite()
    return rows


def check_targets(Y: Any, n_rows: int, *, unknown: bool = False) -> np.ndarray:
    """Read Y as numbers of shape (n,) or (n, m). With `unknown`, a cell may be NaN."""
    if Y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    if sparse.issparse(Y):
        Y = Y.toarray()
    if not _is_matrix(Y):
        try:
            Y = _as_array(Y, "Y", ensure_2d=False)
        except ValueError as error:
            raise InputError(str(error)) from error
    if len(Y) != n_rows:
        raise InputError(f"X has {n_rows:,} rows but Y has {len(Y):,}. Give one row of each.")
    if Y.dtype.kind == "f" and (bad := np.isinf(Y) if unknown else ~np.isfinite(Y)).any():
        raise InputError(
            f"Y has {'infinity' if unknown else 'NaN or infinity'} in row {bad.nonzero()[0][0]} "
            "(counted from 0). Remove that row or fill in its values."
        )
    return Y


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """Read sample weights as float64 of shape (n,), none negative and not all zero."""
    if sample_weight is None:
        return None
    weight = np.asarray(sample_weight, np.float64)
    if weight.ndim == 0:
        weight = np.full(n_rows, weight)
    if weight.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weight.shape}, but X has {n_rows:,} rows.")
    if (bad := ~np.isfinite(weight) | (weight < 0)).any():
        raise InputError(
            f"sample_weight is {weight[bad][0]} in row {bad.argmax()} (counted from 0). "
            "Weights must be finite and not negative."
        )
    if not weight.any():
        raise InputError("Every sample weight is zero. Give at least one row a positive weight.")
    return weight


def _is_matrix(X: Any) -> bool:
    """Whether X can be used as it is, which spares small jobs the time of `check_array`."""
    plain = type(X) in (np.ndarray, np.memmap)
    return plain and X.ndim == 2 and X.size > 0 and X.dtype.char in "?bBhHiIlLqQefd"


def _as_array(X: Any, name: str, **options: Any) -> Any:
    array = check_array(X, ensure_all_finite=False, input_name=name, **options)
    return array if array.dtype.char in "?bBhHiIlLqQefd" else array.astype(np.float64)


def _sums_are_finite(X: np.ndarray) -> bool:
    """One matrix-vector product finds NaN and infinity several times faster than `np.isfinite`."""
    with np.errstate(all="ignore"):
        return bool(np.isfinite(X @ np.ones(X.shape[1], X.dtype)).all())
