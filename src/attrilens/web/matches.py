"""What a class that is still being described would match."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from attrilens.core.matching import NewClass
from attrilens.core.recogniser import Recogniser, softmax
from attrilens.model.state import State


class KeptRows:
    """Features `X` (n, d), judged again for each tick of a description.

    Nearly all of the work is in the latent scores and the matcher's view of the rows. Neither
    depends on the new classes, so the recogniser here works them out once.
    """

    def __init__(self, recogniser: Recogniser, X: np.ndarray) -> None:
        self._X, describer = X, recogniser.describer
        projection: Any = self._once(describer.projection)
        matcher: Any = recogniser.matcher
        if matcher is not None:
            matcher = _WithView(matcher, self._once(matcher.view))
        describer = replace(describer, projection=projection)
        self._recogniser = replace(recogniser, describer=describer, matcher=matcher)
        self.probabilities = describer(X)

    def scores(self, new: Sequence[NewClass]) -> np.ndarray:
        return self._recogniser.judge(self._X, new).scores

    def _once(self, function: Callable[..., Any]) -> Callable[..., Any]:
        own = self._X
        kept: list[Any] = []

        def call(X: np.ndarray, *more: Any) -> Any:
            if X is own and not kept:
                kept.append(function(X, *more))
            return kept[0] if X is own else function(X, *more)

        return call


@dataclass(frozen=True)
class _WithView:
    """A matcher with another `view`."""

    matcher: Any
    view: Callable[..., Any]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.matcher, name)


@dataclass(frozen=True)
class Standing:
    """How a model's last class does on n rows.

    Attributes
    ----------
    log_odds : its odds against all other classes, which still rank rows whose `probability` is 1.
    wins : where it beats the `rival`: the best other class, or None.
    """

    log_odds: np.ndarray
    probability: np.ndarray
    wins: np.ndarray
    rival: np.ndarray

    def takes_from(self) -> dict[str, int]:
        """The rows that it wins, counted by the class that they have without it."""
        return dict(Counter(name for name in self.rival[self.wins] if name).most_common())


def standing(model: State, parts: Sequence[KeptRows]) -> Standing:
    candidates, new = np.flatnonzero(model.candidates()), list(model.added.values())
    found = [(np.empty(0), np.empty(0), np.empty(0, bool), np.empty(0, int))]
    for part in parts:
        scores = part.scores(new)[:, candidates]
        own, others = scores[:, -1], scores[:, :-1]
        log_odds, rival = own, np.full(len(own), -1)
        if others.size:
            log_odds = own - np.logaddexp.reduce(others, axis=1)
            rival = candidates[others.argmax(1)]
        found.append((log_odds, softmax(scores)[:, -1], scores.argmax(1) == others.shape[1], rival))
    log_odds, probability, wins, rival = map(np.concatenate, zip(*found, strict=True))
    return Standing(log_odds, probability, wins, model.class_names(rival))
