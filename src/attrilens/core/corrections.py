"""True attributes, given by the user in place of predicted ones."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class CorrectionRule:
    """How much a correction counts in the class scores. A model keeps the values it was made with.

    Attributes
    ----------
    sure_logit : the least log-odds of a corrected attribute, where classes are read from log-odds.
    plain_surprise : a correction of up to this many nats of surprise counts at face value.
    most_extra : each further nat counts it once more, up to this many.
    new_class_weight : the log-odds that a new class gains on its rival from a correction that sets
        the two wholly apart.
    """

    sure_logit: float = 2.0
    plain_surprise: float = 2.0
    most_extra: float = 4.0
    new_class_weight: float = 2.0

    def change(self, P: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """``P - predicted``, enlarged where that overturns a sure prediction.

        Such a correction says that the picture was misread, so it must also be able to outweigh
        the direct class scores, which come from the same reading.
        """
        surprise = -(P * np.log(predicted) + (1 - P) * np.log1p(-predicted + 1e-15))
        extra = np.clip(surprise - self.plain_surprise, 0, self.most_extra)
        return np.asarray((P - predicted) * (1 + extra))

    def logits(self, logits: np.ndarray, change: np.ndarray) -> np.ndarray:
        """`logits`, made sure where there is a `change`."""
        yes, no = np.maximum(logits, self.sure_logit), np.minimum(logits, -self.sure_logit)
        return np.select([change > 0, change < 0], [yes, no], logits)


def corrected(P: np.ndarray, corrections: np.ndarray, choices: np.ndarray) -> np.ndarray:
    """`P` with the known cells of `corrections`; a choice's other values share what is left."""
    known = ~np.isnan(corrections)
    P = np.where(known, corrections, P).astype(P.dtype)
    for start, stop in choices:
        run, fixed = P[:, start:stop], known[:, start:stop]
        left = np.maximum(1 - (run * fixed).sum(1, keepdims=True), 0)
        free = np.maximum((run * ~fixed).sum(1, keepdims=True), 1e-30)
        run[:] = np.where(fixed | ~fixed.any(1, keepdims=True), run, run / free * left)
    return P
