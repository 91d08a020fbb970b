"""Everything that training fits, and the one way from features to attributes and classes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from attrilens.core.describer import Describer
from attrilens.core.matching import (
    Matcher,
    NewClass,
    View,
    balanced,
    nearest_signature,
    paper_signatures,
)

SURE_LOGIT = 2.0
# A correction of up to this many nats of surprise counts at face value; at most, five times that.
PLAIN_SURPRISE = 2.0
# Log-odds that a new class gains on its rival for a correction that sets the two wholly apart.
CORRECTION_WEIGHT = 2.0

Leads = Iterator[tuple[np.ndarray, np.ndarray]]
"""Each new class's log-odds against the rows' rivals: by attribute (n, m), and the rest (n,)."""


def softmax(scores: np.ndarray) -> np.ndarray:
    """Each row's scores as probabilities, none of them subnormal."""
    P = np.exp(np.maximum(scores - scores.max(1, keepdims=True), -60))
    P /= P.sum(1, keepdims=True)
    return np.asarray(P)


@dataclass(frozen=True)
class ClassHead:
    """Scores ``(evidence - center) @ coef.T + slope * direct + intercept`` of the training classes.

    The evidence is the attributes' probabilities, or their log-odds with `on_logits`. The direct
    scores are the latent space's last c columns; without a `slope` there are none.
    """

    center: np.ndarray
    coef: np.ndarray
    slope: np.ndarray | None
    intercept: np.ndarray
    on_logits: bool = False


@dataclass(frozen=True)
class Verdict:
    """Some rows' attributes (n, m), and their scores (n, c): training classes first, then new.

    If they were asked for, `parts` (n, c, m) hold each attribute's share of each score.
    """

    probabilities: np.ndarray
    scores: np.ndarray
    parts: np.ndarray | None = None


@dataclass(frozen=True)
class Recogniser:
    """A fitted model, without names.

    Attributes
    ----------
    head : None without training classes.
    signatures : (c, m) each attribute's frequency in each training class; NaN is unknown.
    nearest : whether new classes are ranked by the paper's rule, the nearest signature.
    """

    describer: Describer
    head: ClassHead | None
    matcher: Matcher
    signatures: np.ndarray
    nearest: bool

    def judge(
        self,
        X: np.ndarray,
        new: Sequence[NewClass] = (),
        corrections: np.ndarray | None = None,
        explain: bool = False,
    ) -> Verdict:
        """Score rows, each on its own. `corrections` (n, m) holds true attributes, or else NaN."""
        return Sight(self, X, corrections).verdict(new, explain)

    def signature_of(self, item: NewClass) -> np.ndarray:
        """A new class's signature, with the gaps filled by the attributes of its mean example."""
        if (mean := item.prototype()[0]) is None:
            return item.signature
        seen = self.describer(mean[None])[0]
        return np.where(np.isnan(item.signature), seen, item.signature)


class Sight:
    """All that a recogniser makes of rows `X` before it is told of any new class.

    That is nearly all of the work, so one sight can judge many descriptions quickly.
    """

    def __init__(
        self, recogniser: Recogniser, X: np.ndarray, corrections: np.ndarray | None = None
    ) -> None:
        self._recogniser, self._X = recogniser, X
        describer, head = recogniser.describer, recogniser.head
        latent = describer.projection(X)
        self.probabilities = P = describer.probabilities(latent)
        self._change = change = np.zeros_like(P)
        if corrections is not None:
            self.probabilities = corrected(P, corrections, describer.choices)
            self._change = change = _weighed(self.probabilities, P)
        if head is None:  # One blank class stands in as every row's rival.
            self._evidence, self._coef = 0 * P, np.zeros((1, P.shape[1]))
            self._scores = np.zeros((len(P), 1))
            return
        evidence = P + change
        if head.on_logits:
            logits = describer.logits(latent)
            yes, no = np.maximum(logits, SURE_LOGIT), np.minimum(logits, -SURE_LOGIT)
            evidence = np.select([change > 0, change < 0], [yes, no], logits)
        self._evidence, self._coef = evidence - head.center, head.coef
        self._scores = self._evidence @ head.coef.T + head.intercept
        if head.slope is not None:
            self._scores += head.slope * latent[:, -len(head.slope) :]

    def verdict(self, new: Sequence[NewClass] = (), explain: bool = False) -> Verdict:
        scores, best = [self._scores], self._scores.max(1)
        parts = [self._evidence[:, None] * self._coef] if explain else []
        leads = self._nearest_first(new) if new and self._recogniser.nearest else self._leads(new)
        for lead, rest in leads:
            scores.append(best + lead.sum(1) + rest)
            if explain:
                parts.append((self._evidence * self._coef[self._view.rival] + lead)[:, None])
        real = np.s_[:, int(self._recogniser.head is None) :]
        by_attribute = np.hstack(parts)[real] if explain else None
        return Verdict(self.probabilities, np.column_stack(scores)[real], by_attribute)

    @cached_property
    def _view(self) -> View:
        return self._recogniser.matcher.view(self._X, self._scores.argmax(1))

    def _leads(self, new: Sequence[NewClass]) -> Leads:
        model = self._recogniser
        for item in new:
            parts, rest = model.matcher.lead(self._view, item)
            if self._change.any():
                rivals = model.signatures[self._view.rival] if model.head else np.nan
                apart = np.nan_to_num(item.signature - np.nan_to_num(rivals, nan=0.5))
                parts += CORRECTION_WEIGHT * self._change * apart * model.describer.varies
            yield parts, rest

    def _nearest_first(self, new: Sequence[NewClass]) -> Leads:
        """Give the best lead to the nearest signature, and put the others behind it.

        The paper's rule only ranks new classes. Against training classes it would seldom pick one.
        """
        describer = self._recogniser.describer
        P = balanced(self.probabilities, describer.rates) * describer.varies
        best, best_parts = np.full(len(P), -np.inf), np.zeros_like(P)
        for parts, rest in self._leads(new):
            ahead = (lead := parts.sum(1) + rest) > best
            best[ahead], best_parts[ahead] = lead[ahead], parts[ahead]
        S = paper_signatures(np.array([*map(self._recogniser.signature_of, new)]))
        S = np.nan_to_num(S, nan=0.5) * describer.varies
        nearest = (P - S[nearest_signature(P, S).argmax(1)]) ** 2
        for signature in S:
            yield best_parts + nearest - (P - signature) ** 2, best - best_parts.sum(1)


def _weighed(P: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The change that corrections make, enlarged where they overturn a sure prediction.

    Such a correction says that the picture was misread, so it must also be able to outweigh the
    direct class scores, which come from the same reading.
    """
    surprise = -(P * np.log(predicted) + (1 - P) * np.log1p(-predicted + 1e-15))
    return np.asarray((P - predicted) * (1 + np.clip(surprise - PLAIN_SURPRISE, 0, 4)))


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
