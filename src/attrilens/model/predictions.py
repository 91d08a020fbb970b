"""The table of predictions."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from attrilens.data.schema import fold
from attrilens.model.batch import Batch
from attrilens.model.state import Outcome, State

OWN_COLUMNS = ("status", "class", "class_probability", "tags")


def prediction_table(state: State, batch: Batch, outcome: Outcome) -> pd.DataFrame:
    """A row for each input: what was carried over, `OWN_COLUMNS`, then the attributes."""
    P = outcome.probabilities
    decided = state.recogniser.describer.decide(P)
    status = np.full(len(batch), "ok", object)
    status[list(batch.problems)] = list(batch.problems.values())
    names = state.class_names(outcome.winners)
    own = status, names, rounded(outcome.confidence), _joined(state.attributes, decided)

    described: list[tuple[str, Any]] = []
    for attribute, span in zip(state.schema.attributes, state.schema.spans, strict=True):
        if attribute.kind != "flag":
            described.append((attribute.name, _joined(attribute.values, decided[:, span])))
        described += zip(attribute.columns, map(rounded, P[:, span].T), strict=True)
    return with_carried(batch.carried, dict(zip(OWN_COLUMNS, own, strict=True)), described)


def with_carried(
    carried: pd.DataFrame, own: dict[str, Any], attributes: list[tuple[str, Any]] | None = None
) -> pd.DataFrame:
    """Join the input's columns, ours and the attributes'. Ours keep their names in a clash."""
    taken = {fold(name) for name in own}

    def free(name: str, kind: str) -> str:
        while fold(name) in taken:
            name = f"{name} ({kind})"
        taken.add(fold(name))
        return name

    first = {free(str(name), "input"): column.array for name, column in carried.items()}
    taken.add("image")
    last = {free(name, "attribute"): values for name, values in attributes or ()}
    return pd.DataFrame(first | own | last, copy=False)


def rounded(probabilities: np.ndarray) -> np.ndarray:
    """Six decimals: all that float32 holds, in numbers that are short to write."""
    return probabilities.astype(float).round(6)


def _joined(names: list[str] | tuple[str, ...], present: np.ndarray) -> np.ndarray:
    """Each row's names with commas between; each distinct row is joined once."""
    packed = np.ascontiguousarray(np.packbits(np.c_[present, np.ones(len(present), bool)], axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    texts = [", ".join(compress(names, present[row].tobytes())) for row in first]
    return np.array(texts, object)[inverse]
