import json
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attrilens.core.finding.detections import Detections
from attrilens.scoring import matching
from attrilens.scoring.detection import ScoredObjects, measure_finding, scored_objects

NAMES = ("ant", "bee", "fly")


def detections(*rows):
    """From rows of picture, xmin, ymin, xmax, ymax, class and score."""
    table = np.array(rows, float).reshape(-1, 7)
    return Detections(table[:, 0].astype(int), table[:, 1:5], table[:, 5].astype(int), table[:, 6])


def crowded(seed, pictures, count, decimals=6, spread=30):
    """Objects that overlap, and finds of them that are off, doubled, misnamed or missing."""
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, spread, (count, 2))
    boxes = np.c_[corners, corners + rng.integers(10, 16, (count, 2))].astype(float)
    places, classes = rng.integers(0, pictures, count), rng.choice(3, count, p=[0.6, 0.3, 0.1])
    labelled = Detections(places, boxes, classes, np.ones(count))
    of = rng.integers(0, count, 2 * count)
    misnamed = rng.random(len(of)) < 0.2
    found = Detections(
        places[of],
        boxes[of] + rng.integers(-2, 3, (len(of), 4)),
        np.where(misnamed, rng.integers(0, 3, len(of)), classes[of]),
        (rng.random(len(of)) * np.where(misnamed, 0.7, 1)).round(decimals),
    )
    return ScoredObjects(labelled, found, found.scores >= 0.5, NAMES, np.arange(pictures))


def by_pycocotools(objects):
    """Its precisions, by IoU, recall and class."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    def as_coco(each):
        coco = COCO()
        rows = zip(each.pictures, each.boxes.tolist(), each.classes, each.scores, strict=True)
        coco.dataset = {
            "images": [{"id": picture} for picture in objects.pictures.tolist()],
            "categories": [{"id": number} for number in range(3)],
            "annotations": [
                {"id": i, "image_id": picture, "category_id": number, "score": score}
                | {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": 1, "iscrowd": 0}
                for i, (picture, (x0, y0, x1, y1), number, score) in enumerate(rows, 1)
            ],
        }
        coco.createIndex()
        return coco

    evaluation = COCOeval(as_coco(objects.labelled), as_coco(objects.found), "bbox")
    evaluation.params.areaRng, evaluation.params.maxDets = [[0, 1e10]], [1000]
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval["precision"][..., 0, 0]


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.integers(1, 6), st.integers(1, 60), st.sampled_from([1, 6]))
def test_average_precision_equals_pycocotools(seed, pictures, count, decimals):
    pytest.importorskip("pycocotools")
    objects = crowded(seed, pictures, count, decimals, spread=8)
    figures, expected = measure_finding(objects), by_pycocotools(objects)
    assert figures.map50 == pytest.approx(expected[0][expected[0] >= 0].mean())
    assert figures.map50_95 == pytest.approx(expected[expected >= 0].mean())
    for row in figures.classes:
        precisions = expected[:, :, NAMES.index(row.name)]
        if row.objects:
            assert (row.ap50, row.ap50_95) == pytest.approx(
                (precisions[0].mean(), precisions.mean())
            )
        else:
            assert row.ap50 is None and (precisions == -1).all()


def test_a_crowded_picture_is_matched_in_parts(monkeypatch):
    objects = crowded(0, 2, 50)
    expected = objects.matches
    monkeypatch.setattr(matching, "PAIRS_AT_ONCE", 70)
    assert (replace(objects).matches == expected).all()


def test_precision_recall_and_counts_are_of_the_kept_objects():
    labelled = detections((3, 0, 0, 10, 10, 0, 1), (3, 20, 0, 30, 10, 0, 1), (5, 0, 0, 9, 9, 1, 1))
    found = detections(
        (3, 0, 0, 10, 9, 0, 0.9),
        (3, 20, 0, 30, 10, 0, 0.2),  # Too weak.
        (5, 0, 0, 9, 9, 0, 0.8),  # Misnamed.
        (8, 0, 0, 5, 5, 0, 0.7),  # In an empty picture, like the next.
        (8, 9, 9, 15, 15, 2, 0.7),
    )
    objects = ScoredObjects(labelled, found, found.scores > 0.5, NAMES, np.array([3, 5, 8, 9]))
    figures = measure_finding(objects)
    assert (figures.pictures, figures.objects, figures.found) == (4, 3, 4)
    assert (figures.precision, figures.recall) == (1 / 4, 1 / 3)
    assert (figures.count_error, figures.count_bias) == (3 / 4, 1 / 4)
    assert figures.intervals == {}
    ant, bee, fly = figures.classes
    assert (ant.precision, ant.recall, ant.count_error) == (1 / 3, 1 / 2, 3 / 4)
    assert (bee.ap50, bee.precision, bee.recall, bee.count_bias) == (0, None, 0, -1 / 4)
    assert (fly.ap50, fly.precision, fly.recall) == (None, 0, None)
    assert figures.map50 == ant.ap50 / 2
    assert matching.match_boxes(labelled, found).tolist() == [0, 1, 2, -1, -1]


@pytest.mark.parametrize("labels, finds", [(0, 0), (0, 1), (1, 0)])
def test_nothing_labelled_or_found_gives_plain_json(labels, finds):
    labelled, found = (detections(*[(0, 0, 0, 9, 9, 0, 1)] * count) for count in (labels, finds))
    figures = measure_finding(ScoredObjects(labelled, found, found.scores > 0, NAMES, np.arange(6)))
    json.dumps(msgspec.to_builtins(figures), allow_nan=False)
    assert figures.map50 == (0 if labels else None)
    assert figures.count_bias == (finds - labels) / 6


def test_intervals_cover_the_figures_of_many_pictures():
    truth = measure_finding(crowded(1000, 3000, 15_000))
    covered = dict.fromkeys(truth.intervals, 0)
    for seed in range(30):
        for name, (low, high) in measure_finding(crowded(seed, 60, 300)).intervals.items():
            covered[name] += low <= getattr(truth, name) <= high
            assert high - low < (1.5 if name.startswith("count") else 0.25)
    assert len(covered) == 6 and min(covered.values()) >= 25


def test_pictures_of_one_group_add_no_confidence():
    objects = crowded(0, 40, 200)
    grouped = replace(objects, groups=objects.pictures // 10)
    assert measure_finding(objects).intervals and not measure_finding(grouped).intervals


def test_other_pictures_and_boxes_without_a_class_are_left_out():
    labelled = detections(
        (1, 0, 0, 10, 10, -1, 1),
        (2, 0, 0, 10, 10, -1, 1),
        (2, 0, 0, 10, 11, 1, 1),
        (4, 0, 0, 9, 9, 0, 1),
    )
    found = detections(*[(picture, 0, 0, 10, 10, 1, 0.9) for picture in (1, 2, 3, 4)])
    objects = scored_objects(labelled, found, found.scores > 0, NAMES, np.array([3, 2, 1]))
    figures = measure_finding(objects)
    assert objects.found.pictures.tolist() == [2, 3]
    assert (figures.objects, figures.precision, figures.recall) == (1, 0.5, 1)


def test_a_few_right_counts_do_not_promise_that_all_are():
    objects = detections(*[(picture, 0, 0, 9, 9, 0, 1) for picture in range(6)])
    scored = ScoredObjects(objects, objects, objects.scores > 0, NAMES, np.arange(6))
    intervals = measure_finding(scored).intervals
    assert intervals["count_error"] == pytest.approx((0, 0.459), abs=1e-3)
    assert intervals["count_bias"] == pytest.approx((-0.459, 0.459), abs=1e-3)
