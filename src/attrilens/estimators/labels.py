"""Labels as scikit-learn users give them, and predictions in the same shape."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets

from attrilens.errors import InputError
from attrilens.estimators.inputs import check_targets


@dataclass(frozen=True)
class LabelShape:
    """The labels of a 1-d (`flat`) y, or the column numbers and the type of a 2-d one."""

    flat: bool
    classes: np.ndarray
    dtype: np.dtype

    def margins(self, margins: np.ndarray) -> np.ndarray:
        """Margins (n, m) as ``decision_function`` returns them: (n,) for two labels."""
        return margins[:, 0] if self.flat and len(self.classes) <= 2 else margins

    def decide(self, margins: np.ndarray) -> np.ndarray:
        """What ``predict`` returns, given the result of `margins`."""
        if not self.flat:
            return (margins > 0).astype(self.dtype)
        return self.classes[
            np.where(margins > 0, -1, 0) if margins.ndim == 1 else margins.argmax(1)
        ]


def check_labels(y: Any, n_rows: int, *, fractions: bool = False) -> tuple[np.ndarray, LabelShape]:
    """Read y as columns (n, m) of 0, 1 and NaN. A 1-d y gets one for each label, or one for two."""
    if isinstance(y, pd.DataFrame) and y.isna().any(axis=None):
        y = y.to_numpy(float, na_value=np.nan)
    labels: Any = y if y is None or sparse.issparse(y) else np.asarray(y)
    classes = None
    if np.shape(labels)[1:] == (1,) and not sparse.issparse(labels) and not _shares(labels):
        labels = labels[:, 0]
    if labels is not None and labels.ndim == 1:
        if labels.dtype.kind == "f":
            check_targets(labels, n_rows)
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        columns = np.arange(len(classes))
        y = codes[:, None] == (columns if len(columns) > 2 else columns[-1:])
    Y = check_targets(y, n_rows, unknown=True)
    # Beside 0, a -1 is unknown, as in scikit-learn's semi-supervised estimators.
    if (Y == -1).any() and (Y == 0).any():
        Y = np.where(Y == -1, np.nan, Y)
    if (bad := (Y < 0) | (Y > 1) if fractions else (Y != 0) & (Y != 1) & ~np.isnan(Y)).any():
        row, column = np.argwhere(bad)[0]
        raise InputError(
            f"Y has {Y[row, column]} in row {row}, column {column} (counted from 0). "
            "Use 1 for yes, 0 for no and NaN or -1 for unknown, or give class labels as a 1-d y."
        )
    flat, dtype = classes is not None, np.dtype(int) if Y.dtype.kind == "f" else Y.dtype
    shape = LabelShape(flat, np.arange(Y.shape[1]) if classes is None else classes, dtype)
    return Y.astype(np.float32, copy=False), shape


def _shares(labels: np.ndarray) -> bool:
    return labels.dtype.kind in "biuf" and not ((labels < 0) | (labels > 1)).any()


def check_codes(values: Any, n_rows: int, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place among the distinct `values`, or -1 where there is none; and those values."""
    if values is None:
        return np.full(n_rows, -1), np.empty(0)
    if np.shape(values) != (n_rows,):
        raise InputError(f"{name} has shape {np.shape(values)}, but X has {n_rows:,} rows.")
    codes, distinct = pd.factorize(pd.Series(values))
    return codes, np.asarray(distinct)


def check_groups(groups: Any, n_rows: int) -> np.ndarray:
    """A number for each row, shared by the rows of one group. A row without a group is alone."""
    codes = check_codes(groups, n_rows, "groups")[0]
    return np.where(codes < 0, -1 - np.arange(n_rows), codes)
