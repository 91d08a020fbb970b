"""Leading an attribute to the accuracy that the user needs, which `sure` can then promise."""

import math
from dataclasses import dataclass

import numpy as np

from attrilens.core.sure import MOST_GROWTH, fewest_answers
from attrilens.io.tables.sampling import PAGE
from attrilens.labelling.measurement import Measurement

# More random pages are asked for if they would have this much more of the pictures answered.
WORTH_DRAWING = 0.1
MOST_STEPS = 30


@dataclass(frozen=True)
class Promise:
    """What a model can promise at the accuracy `sure`.

    Attributes
    ----------
    answered : the share of the validation sample that it answers.
    sample_wanted : the size to which that sample is worth growing.
    with_more_pictures : the share that it would answer with a far larger sample.
    """

    sure: float
    answered: float
    sample_wanted: int
    with_more_pictures: float


def promise_of(model: Measurement | None, sure: float, largest_sample: int) -> Promise:
    """Extrapolate from the `model`'s sample, supposing that more rows are right as often."""
    if model is None or model.calibration is None:
        return Promise(sure, 0, math.ceil(fewest_answers(sure)), 0)
    calibration, sample = model.calibration, model.sample
    step = max(PAGE, (largest_sample - sample) // MOST_STEPS)
    sizes = np.r_[np.arange(sample, largest_sample, step), max(sample, largest_sample)]
    shares = np.array([calibration.share_answered(sure, size / sample) for size in sizes])
    if shares.max() > 0:
        wanted = sizes[((shares > 0) & (shares > shares.max() - WORTH_DRAWING)).argmax()]
    else:  # One unlucky answer in a small sample is no reason to give up.
        wanted = min(2 * fewest_answers(sure), largest_sample)
    far_more = MOST_GROWTH * max(1, fewest_answers(sure) / sample)
    return Promise(sure, float(shares[0]), int(wanted), calibration.share_answered(sure, far_more))
