"""What the report shows of a finder, as plain data."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.blocks.threads import cores, thread_pool
from attrilens.core.finding.boxes import centres, intersections, sides
from attrilens.core.finding.detections import Detections
from attrilens.errors import InputError
from attrilens.images.decode import thumbnail, upright_size
from attrilens.images.depth import Levels
from attrilens.images.picture import Picture
from attrilens.report.examples import jpeg_uri
from attrilens.report.results import FindingResults
from attrilens.scoring.bootstrap import Figure
from attrilens.scoring.mistakes import Cause, Mistakes, mistakes_of
from attrilens.storage.finding_record import FindingFigures

MOST_SHOWN, MOST_BOXES, SIDE = 12, 30, 256
# A view is this many times as wide as the object in its middle, and at least so many pixels.
SURROUNDINGS, LEAST_VIEW = 3, 96
MISSES = {
    Cause.ALONE: "not seen",
    Cause.MISPLACED: "boxed badly",
    Cause.WEAK: "seen, but not surely enough to count",
    Cause.MISNAMED: "taken for another class",
}
FALSE_FINDS = {
    Cause.ALONE: "where nothing like it is labelled",
    Cause.MISPLACED: "boxed badly",
    Cause.DOUBLED: "on an object that was already found",
    Cause.MISNAMED: "given the wrong class",
}

type Rectangle = tuple[float, float, float, float]
"""The left, top, width and height, in a view's pixels."""


@dataclass(frozen=True)
class View:
    """A part of a picture as a data `uri`, its size, the `box` of a mistake, and the boxes that
    are `labelled` and `found` around it.
    """

    uri: str
    width: int
    height: int
    box: Rectangle
    labelled: list[Rectangle]
    found: list[Rectangle]


@dataclass(frozen=True)
class Shown:
    """One mistake. `view` is None if its picture can no longer be read."""

    picture: str
    class_name: str
    cause: str
    score: float | None
    view: View | None


@dataclass(frozen=True)
class Gallery:
    """All the misses or false finds, counted by their `causes`; and the `worst` of them."""

    causes: list[tuple[str, int]]
    worst: list[Shown]


@dataclass(frozen=True)
class FindingSummary:
    """The `figures` of finding; and the `headline` and `named` figures of the `described` objects
    that were found.
    """

    figures: FindingFigures
    misses: Gallery
    false_finds: Gallery
    described: int
    headline: dict[str, Figure]
    named: list[dict[str, Any]]
    numbers: list[dict[str, Any]]


def summarise_finding(results: FindingResults, levels: Levels) -> FindingSummary:
    misses, false_finds = mistakes_of(results.objects)
    return FindingSummary(
        figures=results.figures,
        misses=_gallery(results, misses, levels, missed=True),
        false_finds=_gallery(results, false_finds, levels, missed=False),
        described=results.metrics.headline["rows"],
        headline=results.intervals.headline,
        named=results.metrics.named,
        numbers=results.metrics.numbers,
    )


def _gallery(results: FindingResults, mistakes: Mistakes, levels: Levels, missed: bool) -> Gallery:
    objects, names = results.objects, results.objects.class_names
    wrong, others = objects.labelled, objects.found
    if not missed:
        wrong, others = others, wrong
    wrong, texts = wrong.take(mistakes.places), MISSES if missed else FALSE_FINDS
    causes = [Cause(cause) for cause in mistakes.causes]

    def show(place: int) -> Shown:
        cause, picture = texts[causes[place]], wrong.pictures[place]
        if causes[place] == Cause.MISNAMED:
            other = names[others.classes[mistakes.others[place]]]
            cause = f"taken for {other}" if missed else f"labelled as {other}"
        return Shown(
            picture=results.names[picture],
            class_name=names[wrong.classes[place]],
            cause=cause,
            score=None if missed else float(wrong.scores[place]),
            view=_view(results, picture, wrong.boxes[place], levels),
        )

    with thread_pool(cores()) as mapper:
        worst = list(mapper(show, _varied(wrong).tolist()))
    return Gallery(Counter(texts[cause] for cause in causes).most_common(), worst)


def _varied(ranked: Detections) -> np.ndarray:
    """The places of the worst mistakes. The classes take turns, and a picture comes again last."""
    repeats = _earlier_equals(
        ranked.pictures * (ranked.classes.max(initial=0) + 1) + ranked.classes
    )
    order = np.argsort(repeats, kind="stable")
    return order[np.argsort(_earlier_equals(ranked.classes[order]), kind="stable")][:MOST_SHOWN]


def _earlier_equals(values: np.ndarray) -> np.ndarray:
    return pd.Series(values).groupby(values).cumcount().to_numpy()


def _view(results: FindingResults, place: int, box: np.ndarray, levels: Levels) -> View | None:
    picture, objects = results.pictures[place], results.objects
    try:
        whole = np.array(upright_size(picture))
        size = np.minimum(max(SURROUNDINGS * sides(box).max(), LEAST_VIEW), whole).astype(int)
        corner = np.clip(centres(box) - size / 2, 0, whole - size).astype(int)
        window = np.r_[corner, corner + size]
        jpeg = thumbnail(Picture(picture.source, tuple(window.tolist())), SIDE, levels)
    except InputError:
        return None

    def rectangles(boxes: np.ndarray) -> list[Rectangle]:
        return [tuple(row) for row in np.c_[boxes[:, :2] - corner, sides(boxes)].round(1).tolist()]

    def around(each: Detections) -> list[Rectangle]:
        boxes = each.boxes[each.pictures == place].astype(float)
        boxes = boxes[intersections(boxes, window[None])[:, 0] > 0]
        distances = np.abs(centres(boxes) - centres(box)).sum(1)
        return rectangles(boxes[np.argsort(distances)[:MOST_BOXES]])

    return View(
        uri=jpeg_uri(jpeg),
        width=int(size[0]),
        height=int(size[1]),
        box=rectangles(box[None].astype(float))[0],
        labelled=around(objects.labelled),
        found=around(objects.found.take(objects.kept)),
    )
