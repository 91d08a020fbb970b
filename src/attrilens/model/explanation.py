"""Why a picture got its class."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.familiar import allowing_boxes
from attrilens.core.predictor import softmax
from attrilens.dataset.schema import Names, marked
from attrilens.dataset.texts import rounded_numeral
from attrilens.model.descriptions import class_signatures
from attrilens.model.predictions import EXPLANATIONS, decide, estimates_of, main_reason, significant
from attrilens.storage.contents import ModelContents

USUAL, RARE = 0.7, 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """One row's class, and its lead over the runner-up taken apart.

    ``attributes.contribution.sum() + other == margin``.

    Attributes
    ----------
    predicted, runner_up : str or None
    classes : dict
        Each candidate's probability, the likeliest first.
    margin : float
        The log-odds of the predicted class against the runner-up.
    attributes : DataFrame
        ``attribute``, ``probability``, ``present``, ``corrected`` and ``contribution``, which is
        positive where the attribute, or its absence, speaks for the predicted class. An attribute
        with named values has its whole part at the chosen value.
    numbers : dict
        Each number's low end, estimate and high end. Its ``probability`` says how large it is.
    other : float
        What does not pass through named attributes: the picture's direct likeness to each class,
        examples, and how common the classes are.
    missing, unexpected : list of str
        Attributes that the class usually has but this row lacks, and the reverse.
    guessed : list of str
        Attributes that rest on their words alone.
    unfamiliar : bool
        Whether the picture is unlike the training pictures. It then has no class or attributes.
    reason : str or None
        Why it is unfamiliar, and what to do about it.
    """

    predicted: str | None
    runner_up: str | None
    classes: dict[str, float]
    margin: float
    attributes: pd.DataFrame
    other: float
    missing: list[str]
    unexpected: list[str]
    guessed: list[str]
    unfamiliar: bool
    reason: str | None
    numbers: dict[str, list[float]]

    def to_dict(self) -> dict[str, Any]:
        """JSON values, as ``explain --json`` prints them."""
        return asdict(replace(self, attributes=self.attributes.to_dict("records")))  # type: ignore[arg-type]

    def phrase(self, attribute: str, present: bool) -> str:
        """What is said of an attribute: its name, ``not`` and its name, or its size."""
        if attribute in self.numbers:
            return f"{attribute} about {rounded_numeral(self.numbers[attribute][1])}"
        return f"{'' if present else 'not '}{marked(attribute, attribute in self.guessed)}"

    def __repr__(self) -> str:
        if self.unfamiliar:
            return f"{self.reason} To answer anyway, add --anyway."
        strongest = self.attributes.loc[self.attributes.contribution.abs().nlargest(8).index]
        lines = [f"{self.predicted} rather than {self.runner_up}, by {self.margin:.2f}"]
        for name, present, part in strongest[["attribute", "present", "contribution"]].to_numpy():
            lines.append(f"{part:+7.2f}  {self.phrase(name, present)}")
        rest = self.attributes.contribution.sum() - strongest.contribution.sum()
        lines += [f"{rest:+7.2f}  other attributes", f"{self.other:+7.2f}  not through attributes"]
        return "\n".join(lines)


def explain(
    model: ModelContents,
    x: np.ndarray,
    corrections: np.ndarray,
    classes: Names,
    against: str | None,
    anyway: bool = False,
    boxed: bool = False,
) -> Explanation:
    """Explain features `x` (d,), with the true attributes in `corrections` (m,) put in.

    `boxed` says that they are of a box, which is never taken for a whole scene.
    """
    predictor, known, compared = model.predictor, model.classes, model.classes.candidates(classes)
    candidates = np.flatnonzero(compared)
    if against is not None:
        compared = compared | known.candidates([against])
    trained = predictor.score_trained(x[None], corrections[None])
    found = predictor.score_new(trained, known.new, compared, explain=True)
    assert found.contributions is not None
    P, scores, parts = (
        found.probabilities[0],
        found.classes[0],
        found.contributions[0].astype(float),
    )
    ranked = candidates[np.argsort(-scores[candidates], kind="stable")]
    winner = np.r_[ranked, -1][:1]
    (present,) = decide(model, P[None], winner, by_rules=bool(np.isnan(corrections).all()))
    competing = np.where(known.candidates(classes), found.classes, -np.inf)
    (reasons,) = allowing_boxes(predictor.judge(trained, known.new, competing)[1], boxed)
    reason = main_reason(int(reasons)) if classes is None and not anyway else None
    if reason:
        ranked, present = ranked[:0], present & False
    names = known.at(ranked).tolist()
    chances = softmax(scores[None, ranked])[0].tolist() if names else []

    first, second = [*ranked, -1, -1][:2]
    # A correction may turn the class to compare with into the winner.
    if against is not None and names and (rival := known.find(against)) != names[0]:
        second = np.flatnonzero(known.candidates([rival]))[0]
    margin, contribution = 0.0, np.zeros(len(P))
    if second >= 0:
        margin, contribution = float(scores[first] - scores[second]), parts[first] - parts[second]
    # That the colour is red and that it is not blue are one reason, so the chosen value takes all.
    for span in model.schema.choices:
        contribution[span] = present[span] * contribution[span].sum()
    table = pd.DataFrame(
        {
            "attribute": model.schema.columns,
            "probability": P.astype(float),
            "present": present,
            "corrected": ~np.isnan(corrections),
            "contribution": contribution,
        }
    )
    usual = class_signatures(model)[names[0]] if names else np.full(len(P), np.nan)
    usual = np.where(predictor.attributes.varies, usual, np.nan)
    usual[list(model.schema.numbers)] = np.nan
    numbers, given = {}, predictor.numbers.scale.sizes_of(corrections)
    for column, (answers,) in estimates_of(model, P[None]).items():
        answers = (
            answers if np.isnan(given[column]) else significant(np.full(3, float(given[column])))
        )
        if not np.isnan(answers).any():
            numbers[model.schema.numbers[column]] = answers.tolist()
    predicted, runner_up = known.at(np.array([first, second]))
    return Explanation(
        predicted,
        runner_up,
        dict(zip(names, chances, strict=True)),
        margin,
        table.sort_values("contribution", ascending=False, kind="stable", ignore_index=True),
        margin - float(contribution.sum()),
        missing=table.attribute[(usual >= USUAL) & ~present].tolist(),
        unexpected=table.attribute[(usual <= RARE) & present].tolist(),
        guessed=model.record.guessed or [],
        unfamiliar=reason is not None,
        reason="This picture is {}. {}".format(*EXPLANATIONS[reason]) if reason else None,
        numbers=numbers,
    )
