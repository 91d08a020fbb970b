"""How much a model answers when it may hold back, and how often it is then right."""

from typing import Any

import numpy as np

from attrilens.scoring.metrics import ScoredRows


def selective(rows: ScoredRows, given: np.ndarray, level: float) -> dict[str, Any]:
    """The share of known cells that are ``answered`` and their ``accuracy``: in all, and for each
    of the ``attributes`` and the class. `given` (n, m + 1) masks the answers, with the class last.
    ``pictures`` is the share of the rows with all of those answers, which need no check.
    """

    def tally(known: np.ndarray, answered: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.sum([known, known & answered, known & answered & right], axis=1)

    counts = {"class": tally(rows.y >= 0, given[:, -1], rows.y == rows.predicted)}
    for attribute, span in zip(rows.schema.attributes, rows.schema.spans, strict=True):
        for name, part in attribute.decisions(span).items():
            known, right = ~np.isnan(rows.Y[:, part]), rows.decided[:, part] == rows.truth[:, part]
            counts[name] = tally(*np.all([known, given[:, part], right], axis=2))
    counts = {name: own for name, own in counts.items() if own[0]}
    each = [{"attribute": name, **_shares(*own)} for name, own in counts.items()]
    known = np.c_[~np.isnan(rows.Y), rows.y >= 0]
    settled = float((given >= known).all(axis=1)[known.any(axis=1)].mean())
    return {
        "level": level,
        "pictures": settled,
        **_shares(*np.sum(list(counts.values()), axis=0)),
        "attributes": each,
    }


def _shares(known: int, answered: int, right: int) -> dict[str, float | None]:
    return {
        "answered": float(answered / known),
        "accuracy": float(right / answered) if answered else None,
    }
