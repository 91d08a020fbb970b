"""Everything that training fits, as the stages from features to attributes and classes.

features -> latent scores -> attributes -> trained classes -> new classes
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from attrilens.core.attribute_model import AttributeModel
from attrilens.core.blocks.rows import Block
from attrilens.core.corrections import CorrectionRule, corrected
from attrilens.core.familiar import Familiar, Reason, reasons_from
from attrilens.core.feature_layout import FeatureLayout
from attrilens.core.new_classes.matching import (
    Compatibility,
    Matcher,
    NewClass,
    balanced,
    nearest_signature,
    paper_signatures,
)
from attrilens.core.numbers import NO_ESTIMATES, Numbers
from attrilens.core.recall import RecallCalibration, leads
from attrilens.core.sure import SelectiveCalibration

Leads = Iterator[tuple[np.ndarray, np.ndarray]]
"""Each new class's log-odds against the rows' rivals: by attribute (n, m), and the rest (n,)."""


def softmax(scores: np.ndarray) -> np.ndarray:
    """Each row's scores as probabilities, none of them subnormal."""
    P = np.exp(np.maximum(scores - scores.max(1, keepdims=True), -60))
    P /= P.sum(1, keepdims=True)
    return np.asarray(P)


@dataclass(frozen=True)
class ClassHead:
    """Scores ``(evidence - center) @ coef.T + slope * direct + intercept`` of the trained classes.

    The evidence is the attributes' probabilities, or their log-odds with `on_logits`. The direct
    scores are the latent space's last c columns; without a `slope` there are none.
    """

    center: np.ndarray
    coef: np.ndarray
    slope: np.ndarray | None
    intercept: np.ndarray
    on_logits: bool = False

    def __call__(self, evidence: np.ndarray, latent: np.ndarray) -> np.ndarray:
        """The scores (n, c), given the `evidence` less its centre."""
        scores = np.asarray(evidence @ self.coef.T + self.intercept)
        if self.slope is not None:
            scores += self.slope * latent[:, -len(self.slope) :]
        return scores


@dataclass(frozen=True)
class Scores:
    """Some rows' attributes (n, m), and their class scores (n, c): trained first, then new.

    A class that is not a candidate scores minus infinity. If they were asked for, `contributions`
    (n, c, m) hold each attribute's share of each score.
    """

    probabilities: np.ndarray
    classes: np.ndarray
    contributions: np.ndarray | None = None


@dataclass(frozen=True)
class TrainedScores:
    """Rows `X` as far as the trained classes. That is nearly all of the work of a prediction, so
    it is kept where many descriptions are tried on the same rows. A block spares holding them.

    Attributes
    ----------
    probabilities, change : (n, m) the attributes after any corrections, and how far those count.
    evidence, coef : (n, m) and (c, m), whose product is the attributes' part of `classes` (n, c).
        Without trained classes, one blank class stands in as every row's rival.
    """

    X: np.ndarray | Block
    latent: np.ndarray
    matcher: Matcher
    familiar: Familiar | None
    probabilities: np.ndarray
    change: np.ndarray
    evidence: np.ndarray
    coef: np.ndarray
    classes: np.ndarray

    @cached_property
    def compatibility(self) -> Compatibility:
        return self.matcher.compatibility(self.features(), self.classes.argmax(1), self.latent)

    @cached_property
    def oddness(self) -> np.ndarray:
        """`Familiar.oddness`; 0 in a model that calls nothing unfamiliar."""
        if self.familiar is None:
            return np.zeros((len(self.latent), len(Reason)))
        return self.familiar.oddness(self.features())

    def features(self) -> np.ndarray:
        return self.X.load() if isinstance(self.X, Block) else self.X


@dataclass(frozen=True)
class Predictor:
    """A fitted model, without names.

    Attributes
    ----------
    layout : the blocks of the features that it takes.
    head : None without trained classes.
    signatures : (c, m) each attribute's frequency in each trained class; NaN is unknown.
    nearest : whether new classes are ranked by the paper's rule, the nearest signature.
    familiar : what tells unfamiliar pictures; None for features of unknown origin.
    calibration : how often held-out answers were right, by their confidence.
    numbers : what turns the probabilities of the numbers' columns into estimates.
    recall : how many held-out examples each cut would miss.
    class_cut : a trained class that wins whenever its lead over the others is above a cut.
    fallback : beside the default's attention head, the predictor of features that lack it.
    """

    layout: FeatureLayout
    attributes: AttributeModel
    head: ClassHead | None
    matcher: Matcher
    signatures: np.ndarray
    nearest: bool
    corrections: CorrectionRule
    familiar: Familiar | None = None
    calibration: SelectiveCalibration | None = None
    numbers: Numbers = NO_ESTIMATES
    recall: RecallCalibration | None = None
    class_cut: tuple[int, float] | None = None
    fallback: Predictor | None = None

    @property
    def width(self) -> int:
        return self.layout.width

    @property
    def without_head(self) -> Predictor:
        """Added classes keep their examples in this one's features, which outlast a training."""
        return self.fallback or self

    def predict(
        self,
        X: np.ndarray,
        new: Sequence[NewClass] = (),
        candidates: np.ndarray | None = None,
        corrections: np.ndarray | None = None,
        explain: bool = False,
    ) -> Scores:
        """Score rows, each on its own: `score_trained`, then `score_new`."""
        return self.score_new(self.score_trained(X, corrections), new, candidates, explain)

    def score_trained(self, X: np.ndarray, corrections: np.ndarray | None = None) -> TrainedScores:
        """Score attributes and trained classes. `corrections` (n, m) is true attributes or NaN."""
        model, head = self.attributes, self.head
        latent = model.projection(X)
        logits = model.logits(latent, X)
        P = predicted = model.probabilities(logits)
        change = np.zeros_like(P)
        if corrections is not None:
            P = corrected(predicted, corrections, model.choices)
            change = self.corrections.change(P, predicted)
        if head is None:
            blank = np.zeros((1, P.shape[1])), np.zeros((len(P), 1))
            return TrainedScores(X, latent, self.matcher, self.familiar, P, change, 0 * P, *blank)
        evidence = predicted + change
        if head.on_logits:
            evidence = self.corrections.logits(logits, change)
        evidence = evidence - head.center
        classes = head(evidence, latent)
        if model.attention is not None:
            classes += model.attended(X)[:, P.shape[1] :]
        return TrainedScores(
            X, latent, self.matcher, self.familiar, P, change, evidence, head.coef, classes
        )

    def score_new(
        self,
        trained: TrainedScores,
        new: Sequence[NewClass],
        candidates: np.ndarray | None = None,
        explain: bool = False,
    ) -> Scores:
        """Put the `new` classes beside the trained. `candidates` is a mask over them all."""
        if candidates is not None and not candidates[: len(self.signatures)].any():
            # A penalty protects the trained classes, and would only skew a choice among new ones.
            new = [replace(item, penalty=0.0) for item in new]
        scores, best = [trained.classes], trained.classes.max(1)
        parts = [trained.evidence[:, None] * trained.coef] if explain else []
        leads_of = self._nearest_first if new and self.nearest else self._leads
        for lead, rest in leads_of(trained, new):
            scores.append(best + lead.sum(1) + rest)
            if explain:
                rivals = trained.evidence * trained.coef[trained.compatibility.rival]
                parts.append((rivals + lead)[:, None])
        real = np.s_[:, int(self.head is None) :]
        classes = np.column_stack(scores)[real]
        if candidates is not None:
            classes = np.where(candidates, classes, -np.inf)
        return Scores(trained.probabilities, classes, np.hstack(parts)[real] if explain else None)

    def judge(
        self, trained: TrainedScores, new: Sequence[NewClass], classes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class (n,) by its scores `classes`, or -1 if there is no candidate; and the
        reasons (n,) for which it is unfamiliar.
        """
        winners = np.full(len(classes), -1)
        if np.isfinite(classes).any():
            winners = self._with_class_cut(trained, classes).argmax(1)
        exceeded = trained.oddness > 1
        for place, item in enumerate(new, len(self.signatures)):
            won = exceeded.any(1) & (winners == place)
            if self.familiar and won.any():
                X = trained.features()[won]
                exceeded[won] = self.familiar.exceeded(X, trained.oddness[won], item)
        return winners, reasons_from(exceeded)

    def signature_of(self, item: NewClass) -> np.ndarray:
        """A new class's signature, with the gaps filled by the attributes of its mean example."""
        if (mean := self.matcher.prototype(item)[0]) is None:
            return item.signature
        seen = self.without_head.attributes(mean[None])[0]
        return np.where(np.isnan(item.signature), seen, item.signature)

    def _with_class_cut(self, trained: TrainedScores, classes: np.ndarray) -> np.ndarray:
        if self.class_cut is None:
            return classes
        (place, cut), classes = self.class_cut, classes.copy()
        wins = np.where(leads(trained.classes)[:, place] > cut, 1e30, -1e30)
        classes[:, place] = np.where(np.isfinite(classes[:, place]), wins, -np.inf)
        return classes

    def _leads(self, trained: TrainedScores, new: Sequence[NewClass]) -> Leads:
        for item in new:
            parts, rest = self.matcher.lead(trained.compatibility, item)
            if trained.change.any():
                rivals = self.signatures[trained.compatibility.rival] if self.head else np.nan
                apart = np.nan_to_num(item.signature - np.nan_to_num(rivals, nan=0.5))
                weight = self.corrections.new_class_weight * self.attributes.varies
                parts += weight * trained.change * apart
            yield parts, rest - self.matcher.rule.faded(item.penalty, parts.sum(1) + rest)

    def _nearest_first(self, trained: TrainedScores, new: Sequence[NewClass]) -> Leads:
        """Give the best lead to the nearest signature, and put the others behind it.

        The paper's rule only ranks new classes. Against trained classes it would seldom pick one.
        """
        model = self.attributes
        P = balanced(trained.probabilities, model.rates) * model.varies
        best, best_parts = np.full(len(P), -np.inf), np.zeros_like(P)
        for parts, rest in self._leads(trained, new):
            ahead = (lead := parts.sum(1) + rest) > best
            best[ahead], best_parts[ahead] = lead[ahead], parts[ahead]
        S = paper_signatures(np.array([*map(self.signature_of, new)]))
        S = np.nan_to_num(S, nan=0.5) * model.varies
        nearest = (P - S[nearest_signature(P, S).argmax(1)]) ** 2
        for signature in S:
            yield best_parts + nearest - (P - signature) ** 2, best - best_parts.sum(1)
