"""scikit-activeml's strategies, choosing the cells to label; and logistic regression."""

from itertools import product

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.preprocessing import StandardScaler, scale

BATCH = 25
CS = 0.001, 0.01, 0.1, 1
STRATEGIES = ("TypiClust", "margin sampling", "Badge")


def picked_by(strategy: str, X: np.ndarray, truth: pd.DataFrame, budget: int) -> np.ndarray:
    """A mask of `truth`'s cells. TypiClust picks whole rows. The others start from its first
    batch, and then pick for each attribute with a logistic regression.
    """
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import Badge, TypiClust, UncertaintySampling

    Z = PCA(256, random_state=0).fit_transform(scale(X.astype(float))) / X.shape[1] ** 0.5
    rows = np.full(len(Z), np.nan)
    for start in range(0, budget if strategy == "TypiClust" else BATCH, BATCH):
        rows[TypiClust(random_state=0).query(Z, rows, batch_size=min(BATCH, budget - start))] = 0
    known = np.tile(~np.isnan(rows)[:, None], truth.shape[1])
    if strategy == "TypiClust":
        return known
    picker = UncertaintySampling("margin_sampling", random_state=0)
    picker = Badge(random_state=0) if strategy == "Badge" else picker
    for mask, name in zip(known.T, truth, strict=True):
        codes, values = pd.factorize(truth[name])
        model = SklearnClassifier(
            LogisticRegression(alpha=1 / 30), classes=np.arange(len(values)), random_state=0
        )
        while mask.sum() < budget:
            size = min(BATCH, budget - int(mask.sum()))
            mask[picker.query(Z, np.where(mask, codes, np.nan), model, batch_size=size)] = True
    return known


def balanced_logistic_f1(
    X: np.ndarray,
    truth: pd.DataFrame,
    draws: list[np.ndarray],
    X_test: np.ndarray,
    test: pd.DataFrame,
) -> float:
    """The mean macro F1 from each mask of rows in `draws`.

    C is chosen on the pool's other rows, whose labels cost the peer no answers.
    """
    scaler = StandardScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)

    def on_rest_and_test(C: float) -> tuple[float, ...]:
        results = []
        for drawn, name in product(draws, truth):
            y = truth[name].to_numpy(str)
            model = LogisticRegression(alpha=1 / C, class_weight="balanced").fit(X[drawn], y[drawn])
            splits = (y[~drawn], X[~drawn]), (test[name].to_numpy(str), X_test)
            results.append([f1_score(a, model.predict(b), average="macro") for a, b in splits])
        return tuple(np.mean(results, axis=0))

    return max(map(on_rest_and_test, CS))[1]
