"""How well objects are found and counted, with intervals from resampling the pictures."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from attrilens.core.finding.detections import Detections
from attrilens.scoring.bootstrap import CUTS, Bootstrap, Figure, steady_mean
from attrilens.scoring.matching import LEAST_IOU, match, overlaps
from attrilens.storage.finding_record import ClassFindingFigures, FindingFigures

# COCO's grids: the IoUs from 0.5 to 0.95, and the recalls at which precision is read.
LEAST_IOUS, RECALLS = np.linspace(LEAST_IOU, 0.95, 10), np.linspace(0, 1, 101)


@dataclass(frozen=True, eq=False)
class ScoredObjects:
    """Labelled objects beside found ones. Both number the same pictures and classes.

    Attributes
    ----------
    labelled : its scores are not read.
    found : the weak ones too, since average precision ranks them all.
    kept : (k,) which of those reach their threshold.
    pictures : (p,) the numbers of all the pictures, in order, with those that have no object.
    groups : (p,) pictures that share a number are not independent. None if all are.
    """

    labelled: Detections
    found: Detections
    kept: np.ndarray
    class_names: tuple[str, ...]
    pictures: np.ndarray
    groups: np.ndarray | None = None

    @cached_property
    def matches(self) -> np.ndarray:
        """Each found object's place (10, k) among the labelled at each of `LEAST_IOUS`, or -1."""
        return match(self.labelled, self.found, LEAST_IOUS)

    @cached_property
    def right(self) -> np.ndarray:
        """Which found objects (k,) are kept, and are labelled ones at an IoU of 0.5."""
        return np.asarray(self.kept & (self.matches[0] >= 0))

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.pictures if self.groups is None else self.groups)

    @cached_property
    def average_precisions(self) -> dict[int, np.ndarray]:
        """Each labelled class's (2, 1 + r): at an IoU of 0.5 and over all, in the data and then in
        each resample.
        """
        numbers = np.unique(self.labelled.classes).tolist()
        return {number: _average_precisions(self, number) for number in numbers}

    def places(self, objects: Detections) -> np.ndarray:
        """The place of each object's picture among `pictures`."""
        return np.searchsorted(self.pictures, objects.pictures)


def scored_objects(
    labelled: Detections,
    found: Detections,
    kept: np.ndarray,
    class_names: tuple[str, ...],
    pictures: np.ndarray,
    groups: np.ndarray | None = None,
) -> ScoredObjects:
    """The objects that can be scored: those in some `pictures`, given in any order.

    A labelled box without a class is left out. So is what was found on it, which is neither right
    nor false.
    """
    labelled = labelled.take(np.isin(labelled.pictures, pictures))
    unnamed, labelled = labelled.take(labelled.classes < 0), labelled.take(labelled.classes >= 0)
    judged = np.isin(found.pictures, pictures)
    if len(unnamed):
        judged[overlaps(unnamed, found, LEAST_IOU)[0]] = False
        judged |= match(labelled, found, LEAST_IOUS[:1])[0] >= 0
    order = np.argsort(pictures)
    groups = None if groups is None else groups[order]
    return ScoredObjects(
        labelled, found.take(judged), kept[judged], class_names, pictures[order], groups
    )


def measure_finding(objects: ScoredObjects) -> FindingFigures:
    """The figures of each class that was labelled or found, and of all together.

    Average precision is pycocotools', without its limit of 100 objects in a picture.
    """
    labelled, found, classes = objects.labelled, objects.found, []
    for number in np.union1d(labelled.classes, found.classes[objects.kept]).tolist():
        labels, finds = labelled.classes == number, found.classes == number
        figures = _at_thresholds(objects, labels, finds)
        precisions = objects.average_precisions.get(number)
        figures["ap50"], figures["ap50_95"] = _with_intervals(objects, precisions, labels)
        classes.append(ClassFindingFigures(name=objects.class_names[number], **_fields(figures)))

    labels, finds = np.ones(len(labelled), bool), np.ones(len(found), bool)
    figures = _at_thresholds(objects, labels, finds)
    means = mean_average_precisions(objects)
    figures["map50"], figures["map50_95"] = _with_intervals(objects, means, labels)
    return FindingFigures(pictures=len(objects.pictures), classes=classes, **_fields(figures))


def mean_average_precisions(objects: ScoredObjects) -> np.ndarray | None:
    """The mean (2, 1 + r) of `ScoredObjects.average_precisions`; None if nothing is labelled."""
    if not objects.average_precisions:
        return None
    by_measure = np.stack(list(objects.average_precisions.values()), axis=1)
    return np.array([np.r_[each[:, 0].mean(), steady_mean(each[:, 1:])] for each in by_measure])


def average_precision(hits: np.ndarray, labelled: int) -> float:
    """COCO's average precision of a ranking, in which the `hits` (k,) are of `labelled` objects.

    >>> round(average_precision(np.array([True, False, True]), labelled=2), 3)
    0.835
    """
    found = np.arange(1, hits.sum() + 1)
    precision = np.r_[_best_from_here(found / (np.flatnonzero(hits) + 1)), 0]
    return float(precision[np.searchsorted(found / labelled, RECALLS)].mean())


def _average_precisions(objects: ScoredObjects, number: int) -> np.ndarray:
    found, places, bootstrap = objects.found, objects.places(objects.found), objects.bootstrap
    ranking = np.flatnonzero(found.classes == number)
    ranking = ranking[np.lexsort((places[ranking], -found.scores[ranking]))]
    labels = objects.labelled.classes == number
    count, *resampled_counts = bootstrap.counts(objects.places(objects.labelled)[labels])
    by_iou = []
    for hits in objects.matches[:, ranking] >= 0:
        with np.errstate(invalid="ignore"):
            resampled = _precision_sums(hits, places[ranking], bootstrap) / resampled_counts
        by_iou.append(np.r_[average_precision(hits, int(count)), resampled])
    return np.array([by_iou[0], np.mean(by_iou, axis=0)])


def _precision_sums(hits: np.ndarray, places: np.ndarray, bootstrap: Bootstrap) -> np.ndarray:
    """The sum (r,) of the precisions at a ranking's hits, in each resample of its pictures.

    The ranking is cut into at most `CUTS` runs that each end on a hit.
    """
    ends = np.flatnonzero(hits)
    if len(ends) > CUTS:
        ends = ends[np.linspace(0, len(ends) - 1, CUTS).round().astype(int)]
    runs = np.searchsorted(ends, np.arange(len(hits)))
    totals = bootstrap.totals(places, 2 * runs + hits, 2 * len(ends) + 2)[1:]
    false, right = totals[:, 0::2], totals[:, 1::2]
    precision = right.cumsum(1) / np.maximum((right + false).cumsum(1), 1)
    return np.asarray((right * _best_from_here(precision)).sum(1))


def _best_from_here(precision: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(precision[..., ::-1], axis=-1)[..., ::-1]


def _with_intervals(
    objects: ScoredObjects, precisions: np.ndarray | None, labels: np.ndarray
) -> list[Figure]:
    """The two average precisions (2, 1 + r) of the labelled objects in a mask."""
    if precisions is None:
        return [Figure(), Figure()]
    return [objects.bootstrap.share(row[0], row[1:], int(labels.sum())) for row in precisions]


def _at_thresholds(
    objects: ScoredObjects, labels: np.ndarray, finds: np.ndarray
) -> dict[str, Figure | int]:
    """The figures of the labelled and found objects in two masks."""
    bootstrap, found_in = objects.bootstrap, objects.places(objects.found)
    places = (
        objects.places(objects.labelled)[labels],
        found_in[finds & objects.kept],
        found_in[finds & objects.right],
    )
    labelled, found, right = map(bootstrap.counts, places)
    figures: dict[str, Figure | int] = {"objects": int(labelled[0]), "found": int(found[0])}
    for name, among in ("precision", found), ("recall", labelled):
        with np.errstate(invalid="ignore"):
            share = right / among
        figures[name] = bootstrap.share(share[0], share[1:], float(among[0]))

    true_counts, counts = (np.bincount(p, minlength=len(objects.pictures)) for p in places[:2])
    excess = counts - true_counts
    for name, errors in ("count_error", np.abs(excess)), ("count_bias", excess):
        mean, *resampled = bootstrap.mean(errors).tolist()
        ends = np.quantile(resampled, [0.025, 0.975]).tolist() if resampled else []
        if ends and not excess.any():
            # Resampling finds no miscount where there is none. So many pictures may be off by one.
            most = 1 - 0.025 ** (1 / bootstrap.groups)
            ends = [-most if name == "count_bias" else 0.0, most]
        figures[name] = Figure(mean, *ends)
    return figures


def _fields(figures: dict[str, Figure | int]) -> dict[str, Any]:
    """Each figure's value under its name, and their intervals together."""
    fields: dict[str, Any] = {"intervals": {}}
    for name, figure in figures.items():
        fields[name] = figure.value if isinstance(figure, Figure) else figure
        if isinstance(figure, Figure) and figure.low is not None:
            fields["intervals"][name] = figure.low, figure.high
    return fields
