"""Each test here fails if the piece that it names is switched off."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score

import attrilens
from attrilens.core.blocks.rows import Rows
from attrilens.core.kernel import fit as kernel
from attrilens.core.kernel.prior import TeacherScores
from attrilens.core.metrics import calibration_error, mean_known, ranking_scores
from attrilens.core.new_classes import fit as matching
from attrilens.core.new_classes.rehearsal import CUE_SCALES, USUAL_WEIGHTS
from attrilens.core.targets import Targets
from attrilens.core.training import Settings, fit_attributes
from tests.shop import HIDDEN, shop, signatures

NO_CHOICES = np.empty((0, 2), int)


def fitted(X, Y, settings=None, **options):
    targets = Targets(Y.astype("f4"), np.full(len(X), -1), 0, np.ones(len(X)), np.arange(len(X)))
    return fit_attributes(Rows.of(X), targets, NO_CHOICES, settings or Settings(), **options)


def auc(Y, P):
    return mean_known(ranking_scores(Y.astype(float), P)[0])


def test_tuning_finds_a_narrow_kernel_among_idle_columns():
    X = np.random.default_rng(0).normal(size=(1400, 8))
    Y = np.sin(3 * X[:, :1]) > 0
    assert auc(Y[800:], fitted(X[:800], Y[:800]).model(X[800:])) > 0.9


def test_a_fit_can_take_the_settings_of_another(monkeypatch):
    X = np.random.default_rng(0).normal(size=(300, 5))
    first = fitted(X, X[:, :2] > 0)
    monkeypatch.delattr(kernel, "tune_kernel")
    np.testing.assert_array_equal(fitted(X, X[:, :2] > 0, first.settings).model(X), first.model(X))


@pytest.mark.parametrize("exact_rows", [8000, 10], ids=["exact", "landmarks"])
def test_a_prior_stands_in_for_labels(monkeypatch, exact_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 30))
    Y = X @ rng.normal(size=(30, 3)) > 0
    scores = fitted(X[:900], Y[:900]).model(X[:900])
    teacher = TeacherScores(X[:900], (scores - scores.mean(0)) / scores.std(0))
    monkeypatch.setattr(kernel, "EXACT_ROWS", exact_rows)
    few = X[900:930], Y[900:930]
    alone, taught = fitted(*few), fitted(*few, teacher=teacher)
    assert auc(Y[930:], alone.model(X[930:])) + 0.06 < auc(Y[930:], taught.model(X[930:]))
    assert auc(few[1], taught.probabilities) > 0.8


def test_heads_calibrate_and_borrow_from_other_attributes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 40))
    signal = X @ rng.normal(size=40) / 3
    Y = 1.0 * (signal[:, None] + rng.logistic(size=(5000, 6)) > 1)
    hidden = Y[:1500].copy()
    hidden[60:, 0] = np.nan
    P = fitted(X[:1500], hidden).model(X[1500:])
    assert calibration_error(Y[1500:], P, np.ones(3500))[1:].max() < 0.04
    assert (
        auc(Y[1500:, :1], P[:, :1])
        > auc(Y[1500:, :1], fitted(X[:60], Y[:60, :1]).model(X[1500:])) + 0.04
    )


def test_thresholds_find_more_of_a_rare_attribute_than_one_half_would():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(22_000, 3))
    Y = 1.4 * X[:, :1] + rng.logistic(size=(22_000, 1)) > 3
    model = fitted(X[:2000], Y[:2000]).model
    P, truth = model(X[2000:]), Y[2000:]
    assert f1_score(truth, model.decide(P)) > f1_score(truth, P > 0.5) + 0.05


def harmonic_mean(model, X, y, new):
    right = model.predict(X) == y
    old, new = right[~new].mean(), right[new].mean()
    return 2 * old * new / (old + new)


def test_rehearsal_learns_which_cues_suit_the_data(monkeypatch):
    rng = np.random.default_rng(0)
    S, y = 1.0 * (rng.random((40, 12)) < 0.4), np.tile(np.arange(40), 60)
    # Classes differ by far more than their attributes say, so strangeness is the best cue.
    means = S @ rng.normal(size=(12, 60)) + 2 * rng.normal(size=(40, 60))
    X, new = means[y] + rng.normal(0, 2.5, (2400, 60)), y >= 36
    seen = ~new & (np.arange(2400) < 1200)

    def figure():
        model = attrilens.ZeroShotClassifier(S, max_cost=1).fit(X[seen], y[seen])
        return harmonic_mean(model, X[1200:], y[1200:], new[1200:])

    rehearsed, usual = figure(), np.tile(USUAL_WEIGHTS * CUE_SCALES, (4, 4, 1))
    monkeypatch.setattr(matching, "rehearse", lambda *_: (usual, 8e-3))
    assert rehearsed > figure() + 0.1


def test_a_trained_class_s_contributions_are_what_its_attributes_move(model, fresh):
    predictor, x = model.contents.predictor, fresh.X[fresh.table["class"] == "goat"].mean(0)
    why = model.explain(features=x, against="ape")
    parts = why.attributes.set_index("attribute").contribution
    for j, name in enumerate(model.attributes[:6]):
        # Without an attribute's weights, the margin falls by just its contribution.
        head = replace(predictor.head, coef=predictor.head.coef * (np.arange(9) != j))
        without = attrilens.Model(replace(model.contents, predictor=replace(predictor, head=head)))
        rest = without.explain(features=x, classes="goat", against="ape").margin
        assert why.margin - rest == pytest.approx(parts[name], abs=1e-4)


def test_a_new_class_s_contributions_come_from_what_was_said_of_it(model, fresh):
    x = fresh.X[fresh.table["class"] == HIDDEN].mean(0)
    rival = model.explain(features=x).predicted
    why = model.add_class(HIDDEN, has="furry,horn,wings,spots").explain(features=x, against=rival)
    parts = why.attributes.set_index("attribute").contribution
    lacked = [
        n for n in ("furry", "horn", "wings", "spots") if model.signatures.loc[rival, n] < 0.5
    ]
    assert why.predicted == HIDDEN
    assert parts[lacked].min() > 0.3
    assert not parts.drop(["furry", "horn", "wings", "spots"]).round(5).any()


def test_descriptions_alone_tell_new_classes_apart():
    known, new = shop(), shop(seed=1)
    hidden = ["cow", "hydra", HIDDEN]
    known, new = (
        known.rows(~known.table["class"].isin(hidden)),
        new.rows(new.table["class"].isin(hidden)),
    )
    model = attrilens.train(known.table, features=known.X).add_classes(signatures())
    assert (
        model.predict(features=new.X, classes=hidden)["class"] == new.table["class"]
    ).mean() > 0.85
