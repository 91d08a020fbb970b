import numpy as np
import pandas as pd
import pytest

import attrilens
from attrilens.report.summary import summarise
from attrilens.scoring.bootstrap import Figure
from attrilens.scoring.trust import verdict_on
from tests.shop import FLAGS, shop


def tag_probabilities(found):
    rows = zip(found.index, found.tags, strict=True)
    return np.array(
        [
            found.at[i, tag]
            for i, tags in rows
            for tag in tags.split(", ")
            if tag in (*FLAGS, "rare")
        ]
    )


def test_no_tag_is_under_three_tenths():
    known, rng = shop(noise=3), np.random.default_rng(0)
    table = known.table.assign(rare=1 * (rng.random(360) < 0.02), hue=rng.choice([*"abcdefg"], 360))
    found = attrilens.train(table, features=known.X, ignore="class").predict(
        features=shop(noise=3, seed=1).X
    )
    assert 0.3 <= tag_probabilities(found).min() < 0.5
    assert found.hue.isin([*"abcdefg"]).all()


def test_softness_is_decided_for_each_column():
    known = shop(noise=3)
    degrees = np.random.default_rng(0).uniform(0.6, 1, 360).round(2)
    hedged = known.table.astype({"horn": float}).assign(wet=np.where(degrees > 0.9, 1, degrees))
    hedged.loc[0, "horn"] = 0.5
    plain, soft = (
        attrilens.train(table, features=known.X).contents.predictor.attributes.thresholds
        for table in (known.table, hedged)
    )
    np.testing.assert_allclose(soft[:6], plain[:6], atol=0.03)
    assert soft[-1] == pytest.approx(hedged.wet.mean(), abs=1e-3)


def test_one_class_has_no_accuracy(fresh):
    table = fresh.table.assign(**{"class": "all"})
    model = attrilens.train(table, features=fresh.X)
    assert model.summary["validation"]["class_accuracy"] is None
    assert model.evaluate(table, features=fresh.X + 1)["class_accuracy"] is None


def test_a_few_rows_give_no_figure_or_a_wide_interval(model, fresh):
    table = pd.DataFrame({"class": [*"aaabbb"], "horn": [0, 1] * 3})
    noise = np.random.default_rng(0).normal(size=(6, 9))
    validation = attrilens.train(table, features=noise).summary["validation"]
    assert [validation[key] for key in ("class_accuracy", "mean_auc", "macro_f1")] == [None] * 3
    few = fresh.seen().rows(np.arange(320) < 6)
    low, high = model.evaluate(few.table, features=few.X)["intervals"]["class_accuracy"]
    assert (low < 0.62, high > 0.95) == (True, True)
    low, high = model.summary["validation"]["intervals"]["class_accuracy"]
    assert low < model.summary["validation"]["class_accuracy"] < high < low + 0.1


def test_training_rows_are_counted_among_the_labelled(fresh):
    table = fresh.table.astype(object)
    table[40:] = None
    figures = attrilens.train(table, features=fresh.X).evaluate(table, features=fresh.X).to_dict()
    assert (figures["rows"], figures["training_rows"]) == (40, 40)
    assert "All 40 labelled rows were among the training rows" in figures["notes"][-1]


def test_one_training_row_does_not_cost_an_audit_its_model():
    known, new = shop(each=100, flips=0, noise=1.2), shop(each=3, flips=0, noise=1.2, seed=1)
    model = attrilens.train(known.table, features=known.X)
    alone = model.audit(new.table, features=new.X)
    both = model.audit(pd.concat([new.table, known.table[:1]]), features=np.r_[new.X, known.X[:1]])
    pd.testing.assert_frame_equal(both[both.index < 27], alone, check_dtype=False)


def test_a_common_value_is_not_trusted_for_being_common():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 4))
    texture = np.where(X[:, 0] + rng.normal(0, 0.5, 6000) > 2.1, "frosted", "clear")
    table = pd.DataFrame({"texture": texture, "big": X[:, 1] > 0})
    model = attrilens.train(table[:2000], features=X[:2000])
    report = summarise(model.evaluate(table[2000:], features=X[2000:]).results)
    verdicts = {a.name: a.verdict for a in report.attributes}
    assert report.attributes[0].figures["auc"].low > 0.95
    assert verdicts["texture=clear"] == verdicts["texture=frosted"] != "trusted"
    assert verdicts["big"] == "trusted"


GOOD, WIDE, POOR = Figure(0.97, 0.95, 0.99), Figure(0.85, 0.6, 0.99), Figure(0.5, 0.4, 0.6)
RATES = ["precision", "recall", "precision_of_no", "recall_of_no"]


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize(
    ("figure", "here", "in_training", "verdict"),
    [
        (GOOD, (60, 60), (90, 90), "trusted"),
        (GOOD, (9, 600), (90, 90), "scarce"),
        (GOOD, (600, 9), (90, 90), "scarce"),
        (WIDE, (20, 600), (90, 90), "scarce"),
        (WIDE, (90, 600), (12, 90), "scarce"),
        (WIDE, (90, 600), (90, 90), "fair"),
        (POOR, (90, 600), (90, 90), "weak"),
        (Figure(1), (90, 600), (90, 90), "scarce"),
        (Figure(), (0, 0), (90, 90), "scarce"),
    ],
)
def test_the_worst_rate_gives_the_verdict(rate, figure, here, in_training, verdict):
    figures = dict.fromkeys(RATES, GOOD) | {rate: figure}
    assert verdict_on(figures, here, in_training, True)[0] == verdict
