"""Everything that training fits, and the one way from features to attributes and classes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from attrilens.core.describer import Describer
from attrilens.core.matching import Matcher, NewClass, balanced, nearest_signature, paper_signatures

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
        latent = self.describer.projection(X)
        P = predicted = self.describer.probabilities(latent)
        if corrections is not None:
            P = corrected(P, corrections, self.describer.choices)
        change = np.zeros_like(P) if corrections is None else _weighed(P, predicted)
        evidence, coef, scores = self._trained(latent, predicted, change)
        parts = [evidence[:, None] * coef] if explain else []
        if new:
            rows, rival = np.arange(len(X)), scores.argmax(1)
            columns = []
            leads = self._leads(X, P, change, rival, new)
            for lead, rest in self._nearest_first(leads, P, new) if self.nearest else leads:
                columns.append(scores[rows, rival] + lead.sum(1) + rest)
                if explain:
                    parts.append((evidence * coef[rival] + lead)[:, None])
            scores = np.column_stack([scores, *columns])
        skip = int(self.head is None)
        return Verdict(P, scores[:, skip:], np.hstack(parts)[:, skip:] if explain else None)

    def signature_of(self, item: NewClass) -> np.ndarray:
        """A new class's signature, with the gaps filled by the attributes of its mean example."""
        if (mean := item.prototype()[0]) is None:
            return item.signature
        seen = self.describer(mean[None])[0]
        return np.where(np.isnan(item.signature), seen, item.signature)

    def _trained(
        self, latent: np.ndarray, P: np.ndarray, change: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The centred evidence, its weights and the scores; with no head, of one blank class."""
        if (head := self.head) is None:
            return 0 * P, np.zeros((1, P.shape[1])), np.zeros((len(P), 1))
        evidence = P + change
        if head.on_logits:
            logits = self.describer.logits(latent)
            sure = np.where(
                change > 0, np.maximum(logits, SURE_LOGIT), np.minimum(logits, -SURE_LOGIT)
            )
            evidence = np.where(change != 0, sure, logits)
        evidence = evidence - head.center
        scores = evidence @ head.coef.T + head.intercept
        if head.slope is not None:
            scores += head.slope * latent[:, -len(head.slope) :]
        return evidence, head.coef, scores

    def _leads(
        self,
        X: np.ndarray,
        P: np.ndarray,
        change: np.ndarray,
        rival: np.ndarray,
        new: Sequence[NewClass],
    ) -> Leads:
        trained = self.signatures if self.head else np.full((1, P.shape[1]), np.nan)
        view = self.matcher.view(X, rival)
        for item in new:
            parts, rest = self.matcher.lead(view, item)
            if change.any():
                apart = np.nan_to_num(item.signature - np.nan_to_num(trained, nan=0.5))[rival]
                parts += CORRECTION_WEIGHT * change * apart * self.describer.varies
            yield parts, rest

    def _nearest_first(self, leads: Leads, P: np.ndarray, new: Sequence[NewClass]) -> Leads:
        """Give the best of `leads` to the nearest signature, and put the others behind it.

        The paper's rule only ranks new classes. Against training classes it would seldom pick one.
        """
        best, best_parts = np.full(len(P), -np.inf), np.zeros_like(P)
        for parts, rest in leads:
            ahead = (lead := parts.sum(1) + rest) > best
            best[ahead], best_parts[ahead] = lead[ahead], parts[ahead]
        varies = self.describer.varies
        S = paper_signatures(np.array([*map(self.signature_of, new)]))
        S, P = np.nan_to_num(S, nan=0.5) * varies, balanced(P, self.describer.rates) * varies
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
