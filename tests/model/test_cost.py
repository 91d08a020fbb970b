import re
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import attrilens
from attrilens import InputError
from benchmarks.datasets import HELD_OUT_CLASSES
from tests.shop import HIDDEN, shop


def accuracy(model, rows):
    return (model.predict(features=rows.X)["class"] == rows.table["class"]).mean()


@pytest.fixture(scope="module", params=["auto", "paper"])
def base(request):
    known = shop(each=80, noise=1.5).seen()
    return attrilens.train(known.table, features=known.X, method=request.param)


@pytest.fixture(scope="module")
def old():
    return shop(each=200, noise=1.5, seed=1).seen()


def test_a_twin_of_a_trained_class_costs_three_points_unless_allowed_more(base, old, capsys):
    twin = {"features": old.X[old.table["class"] == "goat"][:20], "has": "furry,horn,tail"}
    costs = []
    for limit in 0.03, 1:
        cost = accuracy(base, old) - accuracy(
            copy(base).add_class("yak", **twin, max_cost=limit), old
        )
        said = float(re.search(r"costs the trained classes ([\d.]+)", capsys.readouterr().err)[1])
        assert said / 100 == pytest.approx(cost, abs=0.025)
        costs.append(cost)
    assert costs[0] <= 0.03 < 0.045 < costs[1]
    with pytest.raises(InputError, match="from 0 to 1"):
        copy(base).add_class("yak", **twin, max_cost=3)


def test_the_limit_does_not_skew_a_choice_among_new_classes(base, old):
    models = [copy(base), copy(base)]
    for model, limit in zip(models, (0, 1), strict=True):
        model.add_class("yak", has="furry,horn,tail", max_cost=limit).add_class("fly", has="wings")
    assert models[0].added["yak"].penalty > 0
    pd.testing.assert_frame_equal(*(m.predict(features=old.X, classes="yak,fly") for m in models))


@pytest.mark.parametrize("only", [None, "goat"])
def test_adapting_leaves_a_class_that_the_pool_does_not_show(base, old, only, capsys):
    model = copy(base).add_class(HIDDEN, has="furry,horn,wings")
    before = model.predict(features=old.X)
    model.adapt(features=old.X if only is None else old.X[old.table["class"] == only])
    assert f"do not show {HIDDEN!r}" in capsys.readouterr().err
    pd.testing.assert_frame_equal(model.predict(features=old.X), before)
    model.adapt(features=shop(noise=1.5, seed=3).X)
    assert model.added[HIDDEN].pool_mean is not None
    assert accuracy(model, old) > accuracy(base, old) - 0.03


def test_a_model_of_format_1_limits_a_new_class_too(fresh):
    model = attrilens.load(Path(__file__).parents[1] / "storage/format1/tags.attrilens")
    rows = fresh.seen()
    before, goats = accuracy(model, rows), rows.X[rows.table["class"] == "goat"]
    free = accuracy(copy(model).add_class("yak", features=goats, max_cost=1), rows)
    assert free + 0.02 < accuracy(model.add_class("yak", features=goats), rows) < before


def test_a_mannequin_leaves_apascal_alone(data):
    train, test = (pd.read_csv(data / f"apascal/{split}.csv") for split in ("train", "test"))
    X, X_test = (np.load(data / f"apascal/{split}_dinov2.npy") for split in ("train", "test"))
    seen, old = (~table["class"].isin(HELD_OUT_CLASSES[0]) for table in (train, test))
    model = attrilens.train(train[seen], features=X[seen])
    before = model.evaluate(test[old], features=X_test[old])["class_accuracy"]
    model.add_class("mannequin", has="Head,Torso,Arm,Plastic")
    assert model.evaluate(test[old], features=X_test[old])["class_accuracy"] > before - 0.03
    # The whole test set also holds five classes that are new, and are not mannequins.
    for pool in X_test[old], X_test:
        assert model.adapt(features=pool).added["mannequin"].pool_mean is None
