import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from attrilens.core.finding.boxes import iou
from attrilens.core.finding.detections import Detections
from attrilens.core.finding.suppression import ANY_CLASS_IOU, SAME_CLASS_IOU, suppressed
from attrilens.core.finding.thresholds import unbiased_thresholds


def drawn(rng, count, classes=2):
    corners = rng.uniform(0, 60, (count, 2))
    boxes = np.c_[corners, corners + rng.uniform(20, 40, (count, 2))]
    return Detections(
        np.zeros(count, int), boxes, rng.integers(classes, size=count), rng.random(count)
    )


@given(st.integers(0, 10_000), st.integers(0, 80))
def test_suppression_keeps_what_comparing_every_pair_keeps(seed, count):
    candidates, kept = drawn(np.random.default_rng(seed), count), []
    overlap = iou(candidates.boxes, candidates.boxes)
    for place in np.argsort(-candidates.scores):
        alike = candidates.classes[kept] == candidates.classes[place]
        if (overlap[place, kept] <= np.where(alike, SAME_CLASS_IOU, ANY_CLASS_IOU)).all():
            kept.append(place)
    np.testing.assert_array_equal(suppressed(candidates).boxes, candidates.boxes[kept])


def test_near_equal_boxes_of_one_class_vote_by_their_scores():
    boxes = np.array([[0, 0, 100, 100], [10, 0, 110, 100], [4, 0, 104, 100]], float)
    candidates = Detections(np.zeros(3, int), boxes, np.array([0, 0, 1]), np.array([0.8, 0.4, 0.7]))
    voted = suppressed(candidates, vote=True)
    np.testing.assert_allclose(voted.boxes, [[2, 0, 102, 100]])
    alone = suppressed(candidates.take(slice(1)), vote=True)
    assert alone.scores[0] < voted.scores[0] < 1


def test_thresholds_give_each_common_class_its_count_and_a_rare_one_the_common_threshold():
    rng = np.random.default_rng(0)
    found = drawn(rng, 2000)
    found.scores[found.classes == 1] *= 0.5
    labelled = drawn(rng, 600)
    thresholds = unbiased_thresholds(labelled, found, 3)
    counted = found.take(found.scores >= thresholds[found.classes]).counts(1, 3)[0]
    assert counted[:2] == pytest.approx(labelled.counts(1, 3)[0, :2], rel=0.02)
    assert (found.scores >= thresholds[2]).sum() == 600
