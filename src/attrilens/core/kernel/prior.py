"""A teacher's scores as the mean that kernel ridge regression is drawn toward.

A student learns the scores from our own features, so predictions need no teacher. Each column then
takes as much of the student's score as its labels bear out.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve

from attrilens.core.blocks.rows import Rows
from attrilens.core.kernel.ridge import KernelBlocks, fit_ridge
from attrilens.core.projection import KernelProjection, Scaler, rbf_gram
from attrilens.core.targets import Targets, known_mean, varying

# The student's ridge penalty over the kernel's width. It is smoothed well past the best fit to the
# teacher, since that averages the teacher's mistakes away. Chosen on a-Pascal's training rows.
SMOOTHING = 15
# Priors on the correlation between a column's words and its labels: its usual value, how far a
# whole table may depart from that, and how far one column may depart from its table.
USUAL_TRUST, TABLE_SPREAD, COLUMN_SPREAD = 0.5, 0.25, 0.15
UNLABELLED_RATE = 0.15
MOST_ROWS = 8000


@dataclass(frozen=True)
class TeacherScores:
    """A pool's features `X` (p, d), with standardised `scores` (p, m + c)."""

    X: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True)
class Trust:
    """How much of the student's score each column takes.

    Attributes
    ----------
    weight : (t,) in labels per standard deviation of the score.
    correlation : (t,) the same, in standard deviations of the labels.
    change : (n, t) what a row's held-out score gains if its own label has no say in `weight`.
    """

    weight: np.ndarray
    correlation: np.ndarray
    change: np.ndarray


def fit_student(teacher: TeacherScores, scaler: Scaler) -> KernelProjection:
    """Kernel ridge regression on the teacher's scores, scaled to a deviation of 1 over the pool."""
    landmarks = np.clip(scaler(teacher.X), -6e4, 6e4).astype(np.float16)
    K = rbf_gram(Z := landmarks.astype(np.float32))
    dual = solve(K + _penalty(Z) * np.eye(len(K), dtype=np.float32), teacher.scores, assume_a="pos")
    dual /= np.maximum((K @ dual).std(0), 1e-6)
    return KernelProjection(scaler, landmarks, dual.astype(np.float32))


def linear_smoother(Z: np.ndarray) -> np.ndarray:
    """The matrix (r, p) from scores to the weights of a linear student on scaled rows `Z`. It ranks
    as well as `fit_student`, whose kernel is about ``2 z . z'`` at so large a penalty.
    """
    ridge = _penalty(Z) / 2 * np.eye(Z.shape[1], dtype=np.float32)
    return np.asarray(solve(Z.T @ Z + ridge, Z.T, assume_a="pos"))


def _penalty(Z: np.ndarray) -> float:
    return float(SMOOTHING * np.clip(Z.var(0).sum(), 1e-3, 0.6) * min(len(Z) / 1000, 1))


def fit_trust(T: np.ndarray, residuals: np.ndarray, surprises: np.ndarray) -> Trust:
    """Regress the labels' held-out `residuals` on the student's own, its `surprises`.

    All are (n, t), and `T` has NaN for unknown. The columns share a prior, so words that fail for
    most of a table are soon doubted for the rest.
    """
    known = ~np.isnan(T) & (varying(T) if len(T) else False)
    residuals, surprises = np.where(known, residuals, 0), np.where(known, surprises, 0)
    rate = smoothed_rate(T)
    deviation = np.sqrt(rate * (1 - rate))
    noise = ((residuals**2).sum(0) / deviation**2 + 4) / (known.sum(0) + 4)
    evidence, precision = residuals * surprises / deviation / noise, surprises**2 / noise
    pull, certainty = evidence.sum(0), precision.sum(0)
    share = 1 / (1 + certainty * COLUMN_SPREAD**2)
    table = (share @ pull + USUAL_TRUST / TABLE_SPREAD**2) / (
        share @ certainty + 1 / TABLE_SPREAD**2
    )

    def posterior(pull: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        return np.maximum(
            (pull + table / COLUMN_SPREAD**2) / (certainty + 1 / COLUMN_SPREAD**2), 0.01
        )

    correlation, without = (
        posterior(pull, certainty),
        posterior(pull - evidence, certainty - precision),
    )
    change = (without - correlation) * deviation * surprises
    return Trust((correlation * deviation).astype(np.float32), correlation, change)


def smoothed_rate(T: np.ndarray) -> np.ndarray:
    """Each column's share of yes, which is `UNLABELLED_RATE` without labels and never 0 or 1."""
    return np.asarray((np.nansum(T, 0) + 2 * UNLABELLED_RATE) / ((~np.isnan(T)).sum(0) + 2))


def trusted_prior(
    student: KernelProjection, X: Rows, targets: Targets, alpha: float
) -> tuple[KernelProjection, Trust, float]:
    """The student, with each column weighted by its labels; and a ridge penalty from `alpha` up,
    since good words leave less to learn. Of many rows, a sample decides.
    """
    chosen = targets.sample(MOST_ROWS)[0]
    sample, T = targets[chosen], targets[chosen].matrix()
    trust, least = fit_trust(T, T, T), np.inf
    features = X.select(chosen).load() if len(T) else student.scaler.center[None]
    K, scores = KernelBlocks(student.scaler(features)), student(features)
    for penalty in alpha * 3.0 ** np.arange(4) if len(T) else ():
        residuals = T - known_mean(T, sample.weight) - fit_ridge(K, sample, penalty)[1]
        # Expecting all of the labels but the student's score leaves that score as the target.
        rest = np.nan_to_num(T - scores)
        smoothed = fit_ridge(K, sample, penalty, expected=rest)[1] - rest
        surprises = scores - known_mean(scores + 0 * T, sample.weight) - smoothed
        trial = fit_trust(T, residuals, surprises)
        error = np.nansum((residuals - trial.weight * surprises - trial.change) ** 2)
        if error >= least:
            break
        trust, least, alpha = trial, error, penalty
    change = np.zeros((len(targets), targets.width), np.float32)
    change[chosen] = trust.change
    return replace(student, dual=student.dual * trust.weight), replace(trust, change=change), alpha
