"""Whether held-out rows show that a head helps."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, log_softmax

from attrilens.core.heads.logistic import log_loss
from attrilens.core.training import Classified

# A head is kept if it takes away this share of the log loss, by so many standard errors.
LEAST_SHARE, LEAST_ERRORS = 0.02, 1.0
# Under this share, it must not lower the decisions' F1 either. Over it, a fall is taken for chance.
LARGE_SHARE = 0.1
# Under this log loss in every column, the rows are as good as always right.
SOLVED = 0.02


@dataclass(frozen=True)
class Gain:
    """The `share` of the held-out log loss that is taken away, its standard `error`, and the rise
    in the attributes' mean `f1`.
    """

    share: float
    error: float
    f1: float

    @property
    def is_clear(self) -> bool:
        is_real = self.share > max(LEAST_SHARE, LEAST_ERRORS * self.error)
        return is_real and (self.f1 >= 0 or self.share > LARGE_SHARE)


def gain_of(joined: Classified, alone: Classified) -> Gain:
    """Compare two fits of the same rows. Rows of one group count as one piece of evidence."""
    targets = alone.attributes.targets
    groups = np.unique(targets.groups, return_inverse=True)[1]
    after, before = (np.bincount(groups, _losses(fit)[0].sum(1)) for fit in (joined, alone))
    total, saved = max(before.sum(), 1e-12), before - after
    share, error = saved.sum() / total, saved.std() * len(saved) ** 0.5 / total
    return Gain(float(share), float(error), _mean_f1(joined) - _mean_f1(alone))


def has_room(fit: Classified) -> bool:
    """Whether any column, or the class, errs enough for a head to be worth its training."""
    losses, weights = _losses(fit)
    return bool((losses.sum(0) > SOLVED * weights.sum(0)).any())


def _mean_f1(fit: Classified) -> float:
    """Over the columns that have a yes in the validation sample. Numbers have none."""
    held = fit.attributes
    known, decided = held.targets.validation_sample(), held.model.decide(held.probabilities)
    yes, no = known.Y == 1, known.Y == 0
    found, wrong = known.weight @ (decided & yes), known.weight @ (decided & no | ~decided & yes)
    judged = yes.any(0)
    return float(np.mean(2 * found[judged] / (2 * found + wrong)[judged])) if judged.any() else 0.0


def _losses(fit: Classified) -> tuple[np.ndarray, np.ndarray]:
    """The weighted log losses (k, m + 1) in the validation sample, the class last; and weights."""
    held, model = fit.attributes, fit.attributes.model
    known = held.targets.validation_sample()
    Y = np.where(model.varies & ~model.guessed, model.head_targets(known.Y), np.nan)
    of_class, labelled = np.zeros(len(Y)), known.y >= 0
    if labelled.any():
        chances = log_softmax(fit.class_scores[labelled], axis=1)
        of_class[labelled] = -chances[np.arange(len(chances)), known.y[labelled]]
    weights = np.c_[~np.isnan(Y), labelled] * known.weight[:, None]
    Y = np.nan_to_num(Y)
    least = entr(Y) + entr(1 - Y)  # A number or a fraction has this loss even if it is met exactly.
    return np.c_[log_loss(Y, held.logits) - least, of_class] * weights, weights
