"""One answer for several pictures of one thing."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from attrilens.core.attribute_model import probabilities_from
from attrilens.core.familiar import allowing_boxes
from attrilens.core.new_classes.matching import NewClass
from attrilens.core.predictor import Predictor, softmax
from attrilens.dataset.features import Features
from attrilens.dataset.schema import Names
from attrilens.dataset.texts import fold, key_of, text_of
from attrilens.errors import InputError
from attrilens.model.predictions import Predictions, decide
from attrilens.storage.contents import ModelContents


def predict_groups(
    model: ModelContents, batch: Features, group: str, classes: Names, anyway: bool
) -> tuple[Features, Predictions]:
    """A row for each value of the column `group`, from the mean log-odds of its pictures.

    Unfamiliar pictures count only in a group that has no others. A row without a value is alone.
    """
    column = next((name for name in batch.carried if fold(str(name)) == fold(group)), None)
    if column is None:
        raise InputError(f"Give a table with a column {group!r}, which says what belongs together.")
    keys = [key_of(text_of(cell)) or row for row, cell in enumerate(batch.carried[column])]
    codes, candidates = pd.factorize(np.array(keys, object))[0], model.classes.candidates(classes)
    rows = batch.X.stack(partial(_log_odds, model.predictor, model.classes.new, candidates))
    rows[:, -1] = allowing_boxes(rows[:, -1], batch.boxed[batch.ok])
    if classes is not None or anyway:
        rows[:, -1] = 0
    own, count, m = codes[batch.ok], codes.max() + 1, len(model.schema.columns)
    counted = (rows[:, -1] == 0) | (np.bincount(own, rows[:, -1] == 0, count) == 0)[own]
    means = (
        pd.DataFrame(rows[counted]).groupby(own[counted]).mean().reindex(range(count)).to_numpy()
    )
    reasons = np.zeros(count, np.uint8)
    np.bitwise_or.at(reasons, own[counted], rows[counted, -1].astype(np.uint8))
    sizes = np.bincount(own[counted], minlength=count)

    P = probabilities_from(means[:, :m], model.predictor.attributes.choices)
    winners, chance = np.full(count, -1), np.full(count, np.nan)
    if candidates.any():
        shares = softmax(means[:, m:-1])
        winners = np.where(sizes > 0, np.flatnonzero(candidates)[shares.argmax(1)], -1)
        chance = shares.max(1)
    decided, first = decide(model, P, winners), np.unique(codes, return_index=True)[1]
    named = [column, *(["image"] if "image" in batch.carried and column != "image" else [])]
    carried = batch.carried[named].iloc[first].reset_index(drop=True).assign(pictures=sizes)
    problems = {int(code): batch.problems[first[code]] for code in np.flatnonzero(sizes == 0)}
    whole = replace(batch, problems=problems, carried=carried)
    return whole, Predictions(P, decided, winners, chance, reasons)


def _log_odds(
    predictor: Predictor, new: list[NewClass], candidates: np.ndarray, X: np.ndarray
) -> np.ndarray:
    trained = predictor.score_trained(X)
    scores = predictor.score_new(trained, new, candidates)
    P = scores.probabilities.clip(1e-12, 1 - 1e-12)
    _, reasons = predictor.judge(trained, new, scores.classes)
    return np.column_stack([np.log(P / (1 - P)), scores.classes[:, candidates], reasons])
