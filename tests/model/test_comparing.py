import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import attrilens
from attrilens.errors import InputError
from tests.shop import FLAGS, shop


def test_the_paired_difference_finds_a_small_loss_and_the_rows_behind_it(model):
    test = shop(each=100, seed=2).seen()
    table = test.table.assign(id=[f"p{row}" for row in range(800)])
    said = model.predict(table, features=test.X)
    worse = said.assign(horn=np.r_[1 - said.horn[:24], said.horn[24:]])
    this, other = (
        attrilens.score(own.sample(frac=1, random_state=0), table) for own in (said, worse)
    )
    comparison = this.against(other)
    figures = comparison.figures.set_index(["attribute", "figure"])
    expected = [average_precision_score(table.horn, own.horn) for own in (said, worse)]
    assert figures.loc["horn", "ap"][["this", "other"]].tolist() == pytest.approx(expected)
    assert (
        0
        < figures.low["horn", "f1"]
        < figures.difference["horn", "f1"]
        < figures.high["horn", "f1"]
    )
    assert figures.loc["tail", "ap"][["low", "high"]].tolist() == [0, 0]
    assert comparison.changed.id.tolist() == table.id[:24].tolist()
    assert set(comparison.changed.attribute) == {"horn"}


def test_models_are_compared_on_what_they_share(model, fresh):
    known = shop(each=3, noise=2).seen()
    weak = attrilens.train(known.table[["spots", "colour", "class"]], features=known.X)
    this, other = (own.evaluate(fresh.table, features=fresh.X) for own in (model, weak))
    comparison = this.against(other)
    assert comparison.figures.set_index("figure").low["class_accuracy"] > 0
    assert "furry" in comparison.notes[0]
    with pytest.raises(InputError, match="one table"):
        this.against(weak.evaluate(fresh.table[:50], features=fresh.X[:50]))


def test_a_table_of_predictions_is_scored_as_the_model_is(model, tmp_path):
    test = shop(seed=2).seen()
    said, own = model.predict(features=test.X), model.evaluate(test.table, features=test.X)
    scored = attrilens.score(said, test.table)
    for figure in "mean_auc", "mean_ap", "class_accuracy":
        assert scored[figure] == pytest.approx(own[figure], abs=1e-3)
    assert attrilens.score(test.table, test.table)["macro_f1"] == 1
    scored.save_report(tmp_path / "report.html")
    assert "Furn. Leg" in (tmp_path / "report.html").read_text()
    with pytest.raises(InputError, match="from 0 to 1"):
        attrilens.score(said.assign(horn=said.horn * 100), test.table)
    with pytest.raises(InputError, match="no image column"):
        attrilens.score(said[1:], test.table)


def test_a_group_gets_one_answer_that_beats_its_single_pictures(model):
    test = shop(seed=2, noise=0).seen()
    table = test.table.loc[test.table.index.repeat(3)].rename_axis("product").reset_index()
    X = test.X.repeat(3, 0) + np.random.default_rng(0).normal(0, 2.5, (960, 24)).astype("f4")
    single, joint = (model.predict(table, features=X, group=group) for group in (None, "product"))
    assert joint.pictures.tolist() == [3] * 320
    alone = (single["class"] == table["class"]).mean()
    assert (joint["class"] == test.table["class"]).mean() > alone + 0.05


def test_corrections_work_on_a_batch_as_on_each_row(model):
    test = shop(seed=2, noise=3).seen()
    said = model.predict(features=test.X, has="wings", lacks="furry")
    each = [model.explain(features=x, has="wings", lacks="furry").predicted for x in test.X[:20]]
    assert said["class"][:20].tolist() == each
    plain, told = (
        model.predict(test.table[FLAGS], features=test.X, known=k) for k in (False, True)
    )
    assert (told["class"] == test.table["class"]).mean() > (
        plain["class"] == test.table["class"]
    ).mean() + 0.1


def test_pictures_are_matched_by_their_own_names_unless_those_repeat():
    truth = pd.DataFrame({"image": [f"{row}.jpg" for row in range(8)], "furry": ["yes", "no"] * 4})
    assert (
        attrilens.score(truth.assign(image="photos/" + truth.image)[::-1], truth)["macro_f1"] == 1
    )
    twice = pd.concat(truth.assign(image=f"{folder}/" + truth.image) for folder in "ab")
    with pytest.raises(InputError, match="No row"):
        attrilens.score(twice, truth)


@pytest.mark.parametrize("row", range(0, 48, 8))
def test_one_differing_row_is_never_a_clear_difference(row):
    truth = pd.DataFrame({"class": list("abcdef") * 8, "horn": [1, 0, 0, 0] * 12})
    slip = truth.copy()
    slip.loc[row] = "z", 0
    figures = attrilens.score(truth, truth).against(attrilens.score(slip, truth)).figures
    assert (figures.difference > 0).any()
    assert not ((figures.low > 0) | (figures.high < 0)).any()
