"""The promise of --sure, on answers whose true accuracy is known."""

import numpy as np
import pytest

from attrilens.core.sure import fit_calibration
from attrilens.core.targets import Targets

CLASS = -1


def calibration_of(confidence, right, groups=None, validation=None, weight=None):
    """Of held-out answers for the class alone. The true class is always 0."""
    n = len(right)
    targets = Targets(
        Y=np.empty((n, 0)),
        y=np.zeros(n, int),
        n_classes=2,
        weight=np.ones(n) if weight is None else weight,
        groups=np.arange(n) if groups is None else groups,
        validation=None if validation is None else validation[:, None],
    )
    no_attributes = np.empty((n, 0))
    return fit_calibration(
        P=no_attributes,
        decided=no_attributes.astype(bool),
        choices=np.empty((0, 2), int),
        classes=np.where(right, 0, 1),
        class_probability=confidence,
        targets=targets,
    )


@pytest.mark.parametrize("copies", [1, 10])
def test_a_model_just_short_of_the_level_seldom_gets_a_cut(copies):
    """Its answers are 89.5% right at every confidence, so any cut for 90% breaks the promise."""
    rng, broken = np.random.default_rng(0), []
    for _ in range(400):
        answers = rng.random(200), rng.random(200) < 0.895, np.arange(200)
        calibration = calibration_of(*(array.repeat(copies) for array in answers))
        broken.append(np.isfinite(calibration.cuts(0.9)[CLASS]))
    assert np.mean(broken) <= 0.1


def test_a_calibrated_model_keeps_the_promise_and_answers_much():
    """Confidence is uniform from 0.6 to 1, so the answers above a cut are (1 + cut) / 2 right."""
    rng, cuts = np.random.default_rng(0), []
    for _ in range(200):
        confidence = rng.uniform(0.6, 1, 1000)
        cuts.append(calibration_of(confidence, rng.random(1000) < confidence).cuts(0.9)[CLASS])
    assert np.mean((1 + np.array(cuts)) / 2 < 0.9) <= 0.1
    assert np.median(cuts) < 0.87  # The best cut is 0.8.


def test_labels_that_a_model_picked_do_not_move_the_cut():
    rng = np.random.default_rng(0)
    confidence, drawn = rng.uniform(0.6, 1, 2000), np.arange(2000) < 500
    right = (rng.random(2000) < confidence) | ~drawn
    expected = calibration_of(confidence[drawn], right[drawn]).cuts(0.9)
    assert np.isfinite(expected[CLASS])
    assert calibration_of(confidence, right, validation=drawn).cuts(0.9) == expected


@pytest.mark.parametrize("pictures", [5, 30, 66])
def test_67_pictures_are_needed_for_95_per_cent_however_many_boxes_they_hold(pictures):
    def all_right(count):
        groups = np.arange(count).repeat(16)
        return calibration_of(np.full(len(groups), 0.99), np.ones(len(groups), bool), groups)

    assert np.isinf(all_right(pictures).cuts(0.95)[CLASS])
    assert all_right(pictures).pictures_needed(0.95)[CLASS] == 67 - pictures
    assert all_right(67).cuts(0.95)[CLASS] == 0.99


def test_the_count_allows_for_mistakes():
    def one_wrong_in(period, count):
        return calibration_of(np.full(count, 0.9), np.arange(count) % period > 0)

    # By the binomial distribution, 1 mistake passes among 103 answers, and 2 among 135.
    assert one_wrong_in(68, 68).pictures_needed(0.95)[CLASS] == pytest.approx(135 - 68, abs=2)
    assert np.isinf(one_wrong_in(10, 100).pictures_needed(0.95)[CLASS])


def test_one_confident_mistake_among_thousands_of_boxes_does_not_withhold_the_rest():
    rng = np.random.default_rng(0)
    confidence, groups = np.linspace(1, 0.9, 4000), rng.integers(280, size=4000)
    calibration = calibration_of(confidence, np.arange(4000) != 10, groups)
    assert calibration.cuts(0.95)[CLASS] == 0.9
    assert 19 <= calibration.pictures_needed(0.99)[CLASS] < 100


def test_a_cluster_of_confident_mistakes_does_not_withhold_the_rest():
    right = np.ones(1400, bool)
    right[np.r_[40:340:23, 1100:1400:2]] = False
    confidence = np.linspace(1, 0.3, 1400)
    assert calibration_of(confidence, right).cuts(0.95)[CLASS] < confidence[1000]


def test_a_few_rows_that_stand_for_most_pictures_count_as_few():
    answers, weight = (
        (np.full(500, 0.99), np.ones(500, bool)),
        np.r_[np.full(10, 100), np.ones(490)],
    )
    assert np.isinf(calibration_of(*answers, weight=weight).cuts(0.95)[CLASS])
    assert calibration_of(*answers).cuts(0.95)[CLASS] == 0.99
