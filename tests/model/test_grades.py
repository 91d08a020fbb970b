"""Grades are learned in their order, and no value that ranks well goes unpredicted."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, mean_absolute_error

import attrilens
from attrilens.core.attribute_model import probabilities_from
from attrilens.core.heads.boosts import choose_boosts

SIZES = np.array(["XS", "S", "M", "L", "XL"])


def graded(count, seed=0):
    """Five grades along one direction. The fourth is narrow."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 200)).astype("f4")
    X[:, :6] += (level := rng.normal(size=count))[:, None]
    return np.digitize(level + rng.normal(0, 0.1, count), [-0.8, 0.2, 0.9, 1.25]), X


@pytest.fixture(scope="module")
def model():
    grades, X = graded(500)
    return attrilens.train(pd.DataFrame({"severity": grades}), features=X)


def test_a_column_of_a_few_numbers_is_learned_as_grades(model, tmp_path):
    (train, X), (test, Z) = graded(500), graded(2000, 1)
    unordered = attrilens.train(pd.DataFrame({"severity": SIZES[train]}), features=X)
    right = unordered.predict(features=Z).severity == SIZES[test]
    model.save(tmp_path / "m")
    found = attrilens.load(tmp_path / "m").predict(features=Z)
    given = found.severity.astype(int)
    assert (given == test).mean() > right.mean() + 0.015
    assert (given[test == 3] == 3).mean() > 0.25
    np.testing.assert_allclose(found.filter(like="severity=").sum(axis=1), 1, atol=1e-5)

    for evaluation in (
        model.evaluate(pd.DataFrame({"severity": test}), features=Z),
        attrilens.score(found, pd.DataFrame({"severity": test})),
    ):
        (figures,) = evaluation["named"]
        assert figures["kappa"] == pytest.approx(
            cohen_kappa_score(test, given, weights="quadratic")
        )
        assert figures["mean_error"] == pytest.approx(mean_absolute_error(test, given))


def test_the_median_grade_is_given(model):
    P = np.array([[0.4, 0.05, 0.1, 0.1, 0.35], [0.3, 0.25, 0.05, 0.05, 0.35]])
    assert model.contents.predictor.attributes.decide(P).argmax(1).tolist() == [2, 1]


def test_odds_of_reaching_each_grade_that_cross_still_give_probabilities():
    run = np.array([[0, 4]])
    P = probabilities_from(np.log([[1, 3, 9, 1 / 3]]), run, run)
    np.testing.assert_allclose(P, [[0.25, 0, 0.5, 0.25]], atol=1e-6)


def test_codes_without_an_order_are_named_values(capsys):
    grades, X = graded(500)
    table = pd.DataFrame({"code": np.array([3, 0, 4, 1, 2])[grades]})
    model = attrilens.train(table, features=X)
    assert "show no order in 'code'" in capsys.readouterr().err
    assert "kappa" not in model.summary["validation"]["named"][0]
    as_words = attrilens.train("c" + table.astype(str), features=X)
    assert ("c" + model.predict(features=X).code).equals(as_words.predict(features=X).code)


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("severity>=3", [3, 4]),
        ("severity > 2.5", [3, 4]),
        ('"severity"<1', [0]),
        ("severity≥1 and severity<=2", [1, 2]),
        ("not severity>0 or severity=4", [0, 4]),
        ("severity>9", []),
    ],
)
def test_queries_compare_grades(model, query, wanted):
    _, X = graded(200, 1)
    found, hits = model.predict(features=X), model.search(query, features=X).sort_index()
    assert hits.fits.tolist() == found.severity.astype(int).isin(wanted).tolist()
    expected = found[[f"severity={grade}" for grade in wanted]].sum(axis=1)
    np.testing.assert_allclose(hits.score, expected.astype(float), atol=1e-5)


def test_words_are_grades_once_they_are_declared():
    grades, X = graded(300)
    table = pd.DataFrame({"size": SIZES[grades], "kind": SIZES[grades]})
    model = attrilens.train(table, features=X, schema={"size": {"grades": [*SIZES]}})
    hits = model.search('size > "M"', features=X).sort_index()
    assert hits.fits.tolist() == model.predict(features=X)["size"].isin(["L", "XL"]).tolist()
    for query, message in (
        ("size>XXL", "no grade 'XXL'"),
        ("kind>M", "no order"),
        ("sise>M", "size"),
    ):
        with pytest.raises(attrilens.InputError, match=message):
            model.search(query, features=X)


def test_labelling_keeps_grades_in_order(tmp_path):
    grades, X = graded(300)
    work = attrilens.label(tmp_path / "l.csv", features=X, schema={"g": {"grades": [4, 0, 1, 3]}})
    work.add("g", [2])
    for _ in range(4):
        work.answer(page := work.ask(), grades[page.rows])
    assert (page.kind, page.values) == ("grades", [*"01234"])
    # The model's own figure rests on one random page, so it is judged on all the open rows.
    model = attrilens.train(work.table, features=X)
    assert model.summary["validation"]["named"][0]["kappa"] is not None
    still_open = pd.read_csv(work.table)["g"].isna().to_numpy()
    predicted = model.predict(features=X[still_open])["g"].astype(int)
    kappa = cohen_kappa_score(grades[still_open], predicted, weights="quadratic")
    assert kappa > 0.8


def test_a_value_that_ranks_well_but_is_never_the_likeliest_gets_a_boost():
    rng = np.random.default_rng(0)
    rare = np.where(rng.random(2000) < 0.2, rng.uniform(0.2, 0.45, 2000), 0.001)
    P = np.c_[0.9 - rare, rare, np.full(2000, 0.1)]
    Y = np.eye(3)[(rng.random((2000, 1)) > P.cumsum(1)).sum(1)]
    boosts = choose_boosts(P, Y, np.ones(2000), np.array([[0, 3]]))
    assert boosts[[0, 2]].tolist() == [1, 1]  # The last is never the likeliest, but ranks badly.
    assert ((P * boosts).argmax(1) == 1).sum() == pytest.approx(Y[:, 1].sum() / 3, abs=2)
