"""Confidence intervals, by resampling groups of rows.

The groups are dealt at random into at most `BUCKETS` buckets, and the buckets are resampled. Every
figure is a function of counts, so one pass counts each bucket and one matrix product gives all the
resamples. Their cost does not grow with the rows.
"""

from dataclasses import dataclass

import numpy as np

BUCKETS, RESAMPLES, FEWEST_GROUPS = 512, 500, 5
CUTS = 64


@dataclass(frozen=True)
class Figure:
    """A value with its 95% interval. What cannot be measured is None."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Resampled:
    """One attribute's figures in each resample, with its curves on all the rows.

    Attributes
    ----------
    decisions : (1 + r, 4) the rows rightly passed over, the false alarms, the misses and the hits:
        first in the data, then in each resample.
    curve : (k, 2) recall and precision, from the highest score down.
    reliability : (b, 3) the mean probability, mean label and row count of each tenth that has rows.
    """

    auc: np.ndarray
    ap: np.ndarray
    f1: np.ndarray
    f1_of_no: np.ndarray
    calibration_error: np.ndarray
    decisions: np.ndarray
    curve: np.ndarray
    reliability: np.ndarray


class Bootstrap:
    """Resamples of rows with the given `groups` (n,). Too few groups give no resamples."""

    def __init__(self, groups: np.ndarray, weight: np.ndarray | None = None) -> None:
        self._weight = np.ones(len(groups)) if weight is None else weight
        random = np.random.default_rng(0)
        distinct, codes = np.unique(groups, return_inverse=True)
        self.groups = len(distinct)
        self.size = size = min(len(distinct), BUCKETS)
        self.buckets = random.permutation(len(distinct))[codes] % size
        count = RESAMPLES if size >= FEWEST_GROUPS else 0
        self.draws = random.multinomial(size, np.full(size, 1 / size), count).astype(np.float32)

    def figure(self, value: float | None, resampled: np.ndarray, count: float = np.inf) -> Figure:
        """Centre the resamples on `value`: binning shifts them, and so does a distance's bias.

        `count` is how many rows it rests on, where that is fewer than all.
        """
        if value is None or np.isnan(value):
            return Figure()
        if not len(known := resampled[~np.isnan(resampled)]):
            return Figure(float(value))
        low, middle, high = np.quantile(known, [0.025, 0.5, 0.975])
        low, high = np.clip([value + low - middle, value + high - middle], 0, 1)
        if low > 1 - 1e-6:
            # Resampling cannot find a mistake where there is none. This is the binomial bound.
            low = 0.025 ** (1 / max(min(self.groups, count), 1))
        return Figure(float(value), float(low), float(high))

    def share(self, value: float | None, resampled: np.ndarray, count: float) -> Figure:
        """Do as `figure` does for a share of `count` rows, whose resamples vary too little if the
        rows are few.
        """
        found = self.figure(value, resampled)
        if found.value is None or found.low is None or found.high is None:
            return found
        low, high = wilson_interval(found.value, count)
        return Figure(found.value, min(found.low, low), max(found.high, high))

    def attribute(
        self, rows: np.ndarray, y: np.ndarray, yes: np.ndarray, p: np.ndarray, decided: np.ndarray
    ) -> Resampled:
        """Resample the `rows` that have labels `y`, cut to `yes`, of which both kinds are there."""
        # Each score of the rarer label gets a bin to itself, so up to `CUTS` of them are exact.
        rarer = np.sort(p[yes == (2 * np.count_nonzero(yes) < len(yes))])
        cuts = np.unique(rarer[np.linspace(0, len(rarer) - 1, CUTS).round().astype(int)])
        edges = np.sort(np.r_[cuts, np.nextafter(cuts, 2)])
        bins = 2 * (len(edges) - np.searchsorted(edges, p, "right")) + yes
        ranked = self.totals(rows, bins, 2 * len(edges) + 2)
        misses, hits = ranked[:, 0::2].cumsum(1), ranked[:, 1::2].cumsum(1)
        found, alarms = ranked[:, 1::2], ranked[:, 0::2]

        decisions = self.totals(rows, 2 * yes + decided, 4)
        rest, alarm, miss, hit = decisions.T
        tenths = np.minimum(p * 10, 9).astype(int)
        sizes, predicted, labelled = (self.totals(rows, tenths, 10, w) for w in (None, p, y))
        with np.errstate(invalid="ignore", divide="ignore"):
            precision = hits / np.maximum(hits + misses, 1e-9)
            figures = [
                (alarms * (hits - found / 2)).sum(1) / (hits[:, -1] * misses[:, -1]),
                (found * precision).sum(1) / hits[:, -1],
                2 * hit / (2 * hit + miss + alarm),
                2 * rest / (2 * rest + miss + alarm),
                np.abs(predicted - labelled).sum(1) / sizes.sum(1),
            ]
            reliability = np.c_[predicted[0] / sizes[0], labelled[0] / sizes[0], sizes[0]]
        auc, ap, f1, f1_of_no, calibration = (values[1:] for values in figures)
        curve = np.c_[hits[0] / hits[0, -1], precision[0]][found[0] > 0]
        return Resampled(
            auc, ap, f1, f1_of_no, calibration, decisions, curve, reliability[sizes[0] > 0]
        )

    def classes(self, y: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The overall and the per-class accuracy of each resample; -1 in `y` is left out."""
        known = y >= 0
        names, codes = np.unique(y[known], return_inverse=True)
        sizes, right = (
            self.totals(known, codes, len(names), weight)[1:]
            for weight in (None, (y == predicted)[known])
        )
        with np.errstate(invalid="ignore"):
            return right.sum(1) / sizes.sum(1), steady_mean((right / sizes).T)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The mean of `values` (n,): first in the data, then in each resample."""
        rows, one_bin = np.arange(len(values)), np.zeros(len(values), int)
        sums, sizes = (self.totals(rows, one_bin, 1, weight)[:, 0] for weight in (values, None))
        return np.asarray(sums / sizes)

    def counts(self, rows: np.ndarray) -> np.ndarray:
        """How many `rows` there are, repeats included: in the data, then in each resample."""
        return self.totals(rows, np.zeros(len(rows), int), 1)[:, 0]

    def totals(
        self, rows: np.ndarray, bins: np.ndarray, width: int, weight: np.ndarray | None = None
    ) -> np.ndarray:
        """The sum of `weight` in each bin: a first row for the data, then one for each resample."""
        weight = self._weight[rows] * (1 if weight is None else weight)
        sums = np.bincount(self.buckets[rows] * width + bins, weight, self.size * width)
        sums = sums.reshape(self.size, width)
        return np.vstack([sums.sum(0), self.draws @ sums.astype(np.float32)])


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    """Wilson's 95% interval for a `share` of `count` independent trials.

    >>> [round(end, 2) for end in wilson_interval(5 / 6, 6)]
    [0.44, 0.97]
    """
    z = 1.96**2 / max(count, 1e-9)
    middle, half = share + z / 2, (z * share * (1 - share) + z**2 / 4) ** 0.5
    return max((middle - half) / (1 + z), 0.0), min((middle + half) / (1 + z), 1.0)


def steady_mean(resampled: np.ndarray) -> np.ndarray:
    """The mean (r,) of figures (k, r). A figure that a resample lacks counts at its own mean."""
    known = ~np.isnan(resampled)
    own = np.nansum(resampled, 1, keepdims=True) / np.maximum(known.sum(1, keepdims=True), 1)
    return np.asarray(np.where(known, resampled, own).mean(0))
