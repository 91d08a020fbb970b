from dataclasses import replace

import numpy as np
import pytest

from attrilens.core.progress import silent
from attrilens.report.finding import summarise_finding
from attrilens.report.page import render
from attrilens.report.summary import summarise
from attrilens.scoring.detection import ScoredObjects
from tests.finding_fixtures import tray_model, trays
from tests.scoring.test_detection import detections

LABELLED = detections(
    (0, 0, 0, 20, 20, 0, 1),
    (0, 40, 0, 60, 20, 0, 1),
    (0, 80, 0, 100, 20, 1, 1),
    (1, 0, 0, 20, 20, 0, 1),
    (1, 200, 140, 220, 160, 0, 1),
)
FOUND = detections(
    (0, 0, 0, 20, 20, 0, 0.9),
    (0, 1, 0, 20, 20, 0, 0.6),
    (0, 40, 0, 60, 20, 0, 0.3),
    (0, 80, 0, 100, 20, 0, 0.8),
    (1, 0, 0, 20, 60, 0, 0.7),
    (2, 0, 0, 20, 20, 0, 0.95),
)


@pytest.fixture(scope="module")
def results():
    results = tray_model().evaluate(trays() / "test.csv", progress=silent).results
    objects = ScoredObjects(LABELLED, FOUND, FOUND.scores > 0.5, ("ant", "<i>bee"), np.arange(6))
    return replace(results, finding=replace(results.finding, objects=objects))


def test_each_mistake_has_its_cause_and_the_worst_come_first(results):
    summary = summarise_finding(results.finding, None)
    assert [(shown.class_name, shown.cause) for shown in summary.misses.worst] == [
        ("<i>bee", "taken for ant"),
        ("ant", "boxed badly"),
        ("ant", "seen, but not surely enough to count"),
        ("ant", "not seen"),  # Its picture has been shown.
    ]
    assert [(shown.score, shown.cause) for shown in summary.false_finds.worst] == [
        (0.95, "where nothing like it is labelled"),
        (0.8, "labelled as <i>bee"),
        (0.7, "boxed badly"),
        (0.6, "on an object that was already found"),
    ]
    corner = summary.misses.worst[-1].view
    assert (corner.width, corner.height, corner.box) == (96, 96, (72, 68, 20, 20))
    assert (corner.labelled, corner.found) == ([corner.box], [])


def test_the_page_says_it_in_words_with_pictures_and_no_path(results):
    page = render(summarise(results))
    assert "It finds 2 in 10 of the objects, and 2 in 10 of its finds are right" in page
    assert page.count('<image href="data:image/jpeg') == 8
    assert "How well it describes the objects that it finds" in page
    assert "<i>bee" not in page and str(trays()) not in page
