"""scikit-activeml's strategies, choosing the cells to label for each attribute."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

BATCH = 25
STRATEGIES = ("TypiClust", "margin sampling", "Badge")


def picked_by(strategy: str, X: np.ndarray, truth: pd.DataFrame, budget: int) -> np.ndarray:
    """A mask of `truth`'s cells. TypiClust picks whole rows. The others start from its first
    batch, and then pick for each attribute with a logistic regression.
    """
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import Badge, TypiClust, UncertaintySampling

    Z = PCA(256, random_state=0).fit_transform(scale(X.astype(float))) / X.shape[1] ** 0.5
    rows = np.full(len(Z), np.nan)
    for _ in range(budget // BATCH if strategy == "TypiClust" else 1):
        rows[TypiClust(random_state=0).query(Z, rows, batch_size=BATCH)] = 0
    known = np.tile(~np.isnan(rows)[:, None], truth.shape[1])
    if strategy == "TypiClust":
        return known
    picker = UncertaintySampling("margin_sampling", random_state=0)
    picker = Badge(random_state=0) if strategy == "Badge" else picker
    for mask, name in zip(known.T, truth, strict=True):
        codes, values = pd.factorize(truth[name])
        model = SklearnClassifier(
            LogisticRegression(C=30), classes=np.arange(len(values)), random_state=0
        )
        while mask.sum() < budget:
            mask[picker.query(Z, np.where(mask, codes, np.nan), model, batch_size=BATCH)] = True
    return known
