"""What a class that is still being described would match."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from attrilens.core.familiar import allowing_boxes
from attrilens.core.predictor import TrainedScores, softmax
from attrilens.storage.contents import ModelContents


@dataclass(frozen=True)
class Matches:
    """How a model's last class does on n rows.

    Attributes
    ----------
    log_odds : its odds against all other classes, which still rank rows whose `probability` is 1.
    wins : where `predict` would give it: it beats the `rival`, which is the best other class or
        None, and the row is not unfamiliar.
    """

    log_odds: np.ndarray
    probability: np.ndarray
    wins: np.ndarray
    rival: np.ndarray

    def takes_from(self) -> dict[str, int]:
        """The rows that it wins, counted by the class that they have without it."""
        return dict(Counter(name for name in self.rival[self.wins] if name).most_common())


def matches_of(model: ModelContents, parts: Sequence[TrainedScores], boxed: np.ndarray) -> Matches:
    candidates, new = model.classes.candidates(), model.classes.new
    found = [(np.empty(0), np.empty(0), np.empty(0, bool), np.empty(0, int), np.empty(0))]
    for part in parts:
        scores = model.predictor.score_new(part, new, candidates).classes
        _, reasons = model.predictor.judge(part, new, scores)
        scores = scores[:, candidates]
        own, others = scores[:, -1], scores[:, :-1]
        log_odds, rival = own, np.full(len(own), -1)
        if others.size:
            log_odds = own - np.logaddexp.reduce(others, axis=1)
            rival = np.flatnonzero(candidates)[others.argmax(1)]
        wins = scores.argmax(1) == others.shape[1]
        found.append((log_odds, softmax(scores)[:, -1], wins, rival, reasons))
    log_odds, probability, wins, rival, reasons = map(np.concatenate, zip(*found, strict=True))
    wins &= allowing_boxes(reasons, boxed) == 0
    return Matches(log_odds, probability, wins, model.classes.at(rival))
