import numpy as np
import pytest

import attrilens
from tests.shop import HIDDEN, shop


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_explanations_add_up_to_the_predicted_odds(method, fresh):
    known = shop().seen()
    model = attrilens.train(known.table, features=known.X, method=method)
    model.add_class(HIDDEN, has="furry,horn,wings,spots")
    predictions = model.predict(features=fresh.X[:40])
    assert HIDDEN in set(predictions["class"])
    for x, (name, chance) in zip(
        fresh.X, predictions[["class", "class_probability"]].values, strict=False
    ):
        why = model.explain(features=x)
        assert (why.predicted, why.classes[name]) == (name, pytest.approx(chance, abs=1e-3))
        odds = np.log(why.classes[name] / why.classes[why.runner_up])
        assert why.attributes.contribution.sum() + why.other == pytest.approx(odds, abs=1e-3)


def test_a_correction_moves_its_own_part_and_nothing_else(model, fresh):
    x = fresh.X[(fresh.table["class"] == "ape") & (fresh.table.wings == 0)][0]
    options = {"features": x, "classes": "ape,hydra"}
    before, after = model.explain(**options), model.explain(**options, lacks="furry")
    parts = [why.attributes.set_index("attribute").contribution for why in (before, after)]
    moved = parts[1] - parts[0]
    assert list(moved[moved.abs() > 1e-5].index) == ["furry"]
    assert after.margin - before.margin == pytest.approx(moved["furry"], abs=1e-4)
    assert moved["furry"] < -0.5


@pytest.mark.parametrize(
    ("correction", "expected"),
    [
        ({"has": "horn,tail"}, "goat"),
        ({"has": "wings,colour=green"}, "bat"),
        ({"has": "Furn. Leg", "lacks": "furry"}, "desk"),
    ],
)
def test_corrections_change_the_class(model, fresh, correction, expected):
    x = fresh.X[fresh.table["class"] == "ape"].mean(0)
    assert model.explain(features=x).predicted == "ape"
    assert model.explain(features=x, **correction).predicted == expected


def test_the_attribute_that_sets_two_classes_apart_speaks_loudest(model, fresh):
    x = fresh.X[fresh.table["class"] == "goat"].mean(0)
    why = model.explain(features=x, against="ape")
    assert why.predicted == "goat"
    assert set(why.attributes.attribute[:2]) == {"horn", "tail"}
    unusual = model.explain(features=x, lacks="tail", has="Furn. Leg", classes="goat")
    assert (unusual.missing, unusual.unexpected) == (["tail"], ["Furn. Leg"])


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_true_attributes_raise_class_accuracy(method):
    known, new = shop(noise=4), shop(noise=4, seed=1)
    model = attrilens.train(known.table, features=known.X, method=method)
    truth, curve = model.evaluate(new.table, features=new.X), []
    for count in (0, 3, 6, 9):
        corrections = np.where(np.arange(9) < count, truth.rows.Y, np.nan)
        scores = model.contents.predictor.predict(new.X, corrections=corrections).classes
        curve.append((scores.argmax(1) == truth.rows.y).mean())
    assert np.diff(curve).min() > 0.01


def test_search_ranks_the_matching_rows_first(model, fresh):
    table = fresh.table
    wanted = (table.furry == 1) & (table["Furn. Leg"] == 0) & table.colour.isin(["blue", "red"])
    query = 'furry and not "Furn. Leg" and (colour=blue or colour=red)'
    found = model.search(query, features=fresh.X)
    assert wanted[found.index[: wanted.sum()]].mean() > 0.97
    assert list(model.search(query, features=fresh.X, top=5).index) == list(found.index[:5])


@pytest.mark.parametrize("retrain", [True, False])
def test_audit_finds_planted_mistakes(model, retrain):
    known = shop(flips=0, seed=5).seen()
    table, planted = known.table, {(3, "horn"), (50, "tail"), (90, "colour"), (120, "class")}
    table.loc[3, "horn"], table.loc[50, "tail"] = 1 - table.horn[3], 1 - table["tail"][50]
    table.loc[90, "colour"] = "red" if table.colour[90] != "red" else "blue"
    true_class, table.loc[120, "class"] = (
        table["class"][120],
        "ape" if table["class"][120] != "ape" else "emu",
    )
    model = attrilens.train(table, features=known.X) if retrain else model
    found = model.audit(table, features=known.X, top=4)
    assert set(zip(found.index, found.attribute, strict=True)) == planted
    assert found.suggestion[120] == true_class
