"""Numbers get an estimate, and an interval that holds nine labels in ten."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.linear_model import RidgeCV

import attrilens
from attrilens.cli import main
from attrilens.dataset.kinds import GRADES, NUMBER
from attrilens.dataset.schema import Attribute, Schema
from attrilens.io.tables.labels import read_dataset
from attrilens.model.descriptions import usual_answers

SCHEMA = dict.fromkeys(("weight", "spots", "tilt"), "number")


def measured(count, seed=0):
    """A skewed weight, a count with many zeros, and a tilt that is negative half of the time."""
    rng = np.random.default_rng(seed)
    causes = rng.normal(size=(count, 3))
    X = causes @ np.random.default_rng(9).normal(size=(3, 40)) + rng.normal(size=(count, 40))
    table = {
        "weight": (50 * np.exp(causes[:, 0] + rng.normal(0, 0.3, count))).round(2),
        "spots": rng.poisson(np.exp(1.5 * causes[:, 1] - 0.5).clip(max=40)),
        "tilt": (10 * causes[:, 2] + rng.normal(0, 3, count)).round(1),
        "class": np.where(causes[:, 0] > 0, "heavy", "light"),
    }
    return pd.DataFrame(table), X.astype("f4")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    (table, X), path = measured(800), tmp_path_factory.mktemp("numbers") / "m.attrilens"
    attrilens.train(table, features=X, schema=SCHEMA, output=path)
    return attrilens.load(path)


@pytest.mark.parametrize("name", SCHEMA)
def test_estimates_are_close_and_intervals_hold(model, name):
    (train, X), (test, Z) = measured(800), measured(3000, 1)
    found = model.predict(features=Z)
    low, estimate, high = (found[name + end] for end in ("_low", "", "_high"))
    error, held = (estimate - test[name]).abs().mean(), test[name].between(low, high).mean()
    ridge = RidgeCV(np.logspace(-2, 4, 13)).fit(X, train[name]).predict(Z)
    assert error < {"tilt": 1.06}.get(name, 0.8) * np.abs(ridge - test[name]).mean()
    assert 0.87 <= held <= 0.94
    assert (estimate % 1 == 0).all() == (name == "spots")
    assert name not in " ".join(found.tags)
    for scores in model.evaluate(test, features=Z), attrilens.score(found, test, schema=SCHEMA):
        figures = next(each for each in scores["numbers"] if each["attribute"] == name)
        assert figures["mean_error"] == pytest.approx(error, rel=1e-3)
        assert figures["coverage"] == pytest.approx(held, abs=0.002)


def test_intervals_widen_where_the_model_errs_more(model):
    test, Z = measured(3000, 1)
    found = model.predict(features=Z)
    heavy, widths = found.weight > 50, found.weight_high - found.weight_low
    assert widths[heavy].mean() > 2.5 * widths[~heavy].mean()
    held = test.weight.between(found.weight_low, found.weight_high)
    assert held.groupby(heavy).mean().between(0.85, 0.95).all()


def test_intervals_follow_noise_that_the_size_does_not_explain():
    def rows(count, seed):
        X = np.random.default_rng(seed).normal(size=(count, 4)).astype("f4")
        noise = np.random.default_rng(seed + 9).normal(size=count) * np.where(
            X[:, 0] > 0, 0.5, 0.05
        )
        return pd.DataFrame({"tilt": X[:, 0] + noise}), X

    (table, X), (_, Z) = rows(600, 0), rows(500, 1)
    found = attrilens.train(table, features=X, attributes="tilt").predict(features=Z)
    widths = found.tilt_high - found.tilt_low
    assert widths[Z[:, 0].clip(0.5, 1) == Z[:, 0]].mean() > 2 * widths[Z[:, 0] < -0.7].mean()


def test_a_measurement_is_learned_only_if_it_is_named():
    table, X = measured(200)
    readings = dict(attrilens.train(table, features=X).summary["readings"])
    assert "--attributes" in readings["weight"]
    model = attrilens.train(table, features=X, attributes="weight")
    assert model.attributes == ["weight"]
    assert model.summary["validation"]["numbers"][0]["known"] == 200


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "2", "-0.25"],
        ["1,234.5 kg", "2kg", "-0.25"],
        ["1.234,5", "2", "-0,25"],
        ["$1,234.50", "$2", "-$0.25"],
        ["1 234,5", "2,0", "\N{MINUS SIGN}0,25"],
        ["1.2345e3", "+2", "-.25"],
    ],
)
def test_numbers_are_read_as_people_write_them(cells):
    table = pd.DataFrame({"id": range(5), "w": [*cells, "?", ""]})
    Y = read_dataset(table, declared={"w": "number"}, need_images=False).Y
    np.testing.assert_array_equal(Y[:, 0], [1234.5, 2, -0.25, np.nan, np.nan])


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["1,234", "56"], "thousands or the decimals"), (["2 kg", "3 kg", "500 g"], "in one unit")],
)
def test_a_cell_that_could_be_misread_is_refused(cells, message):
    with pytest.raises(attrilens.InputError, match=message):
        read_dataset(pd.DataFrame({"w": cells}), declared={"w": "number"}, need_images=False)


@pytest.mark.parametrize(
    ("query", "rule"),
    [
        ("weight>80", "weight > 80"),
        ("weight >= 30 and weight<60", "30 <= weight < 60"),
        ("spots=0", "spots == 0"),
        ("spots != 0 and not tilt < -2.5", "spots != 0 and tilt >= -2.5"),
        ("tilt<-5 or tilt>5", "abs(tilt) > 5"),
    ],
)
def test_queries_compare_numbers(model, query, rule):
    test, Z = measured(1500, 1)
    hits = model.search(query, features=Z).sort_index()
    assert hits.fits.tolist() == model.predict(features=Z).eval(rule).tolist()
    assert hits.score.mean() == pytest.approx(test.eval(rule).mean(), abs=0.08)


def test_a_number_alone_is_no_query_and_no_description(model):
    with pytest.raises(attrilens.InputError, match="Compare it"):
        model.search("weight", features=measured(5)[1])
    with pytest.raises(attrilens.InputError, match="Give its size"):
        model.explain(features=measured(1)[1], has="weight")


def test_classes_are_described_and_explained_by_numbers():
    (table, X), (test, Z) = measured(800), measured(1000, 1)
    table["class"] = pd.cut(table.tilt, [-99, -4, 4, 99], labels=["left", "mid", "right"])
    seen = table["class"] != "right"
    table["class"] = table["class"].astype(object).where(seen)
    model = attrilens.train(table, features=X, schema=SCHEMA)
    assert model.signatures.tilt["left"] == pytest.approx(-10.5, abs=1.5)
    model.add_class("up", signature={"tilt": 12}).add_class("down", has="tilt<-4")
    assert model.signatures.tilt["up"] == pytest.approx(12, abs=0.01)
    chosen = model.predict(features=Z, classes=["up", "down"])["class"]
    assert ((chosen == "up") == (test.tilt > 0))[test.tilt.abs() > 6].mean() > 0.9
    why = model.explain(features=Z[:1], has="tilt=-20")
    assert why.numbers["tilt"] == pytest.approx([-20] * 3, abs=0.01)
    assert "tilt about -20" in repr(why)


def test_slips_are_found_and_corrected(tmp_path):
    (table, X), path = measured(400), tmp_path / "labels.csv"
    table.loc[(rows := table.weight.between(30, 60).to_numpy().nonzero()[0][:2]), "weight"] *= 100
    table.to_csv(path, index=False)
    model = attrilens.train(path, features=X, schema=SCHEMA)
    review = attrilens.review(model, path, features=X)
    suspects = review.suspects().query("attribute == 'weight'")[:2]
    assert set(suspects.row) == set(rows)
    review.decide(dict(zip(suspects.index, [41.5, "42"], strict=True)))
    assert review.apply() == 2
    assert pd.read_csv(path).weight[suspects.row].tolist() == [41.5, 42]


def test_numbers_are_filled_in_and_marked(model, tmp_path):
    (table, X), path = measured(100, 1), tmp_path / "labels.csv"
    table.assign(tilt=table.tilt[:50]).to_csv(path, index=False, sep=";", decimal=",")
    path.write_bytes(model.filled(path, features=X).content())
    filled = pd.read_csv(path, sep=";", decimal=",")
    assert filled.tilt.tolist() == [*table.tilt[:50], *model.predict(features=X).tilt[50:]]
    assert (~np.isnan(read_dataset(path, declared=SCHEMA, need_images=False).Y[:, 2])).sum() == 50


def test_numbers_are_labelled_in_pages(tmp_path):
    table, X = measured(400)
    table.loc[::7, "tilt"], table.loc[1::7, "tilt"] = 0, -1
    work = attrilens.label(tmp_path / "l.csv", features=X, schema={"tilt": "number"})
    for _ in range(4):
        work.answer(page := work.ask(), [None, *table.tilt[page.rows[1:]]])
    assert np.corrcoef(page.guesses, table.tilt[page.rows])[0, 1] > 0.5
    assert work.undo().guesses == [None, *table.tilt[page.rows[1:]]]
    stale = pd.read_csv(work.table, dtype=str).rename(columns={"tilt": "lean"})
    work.redo()
    assert work.fill() == 400 - 96
    stale.to_csv(work.table, index=False)
    answers = attrilens.label(work.table, features=X).answers().dropna(subset="value")
    assert answers.value.to_dict() == table.tilt[answers.index].to_dict()
    assert (len(answers), set(answers.attribute)) == (92, {"lean"})
    assert 2 < work.progress().error[0] < 7
    with pytest.raises(attrilens.InputError, match="takes a number"):
        work.answer(work.ask(size=1), ["heavy"])


def test_the_commands_show_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, X = measured(200)
    table[["weight"]].to_csv("t.csv", index=False)
    np.save("X.npy", X)

    def run(line):
        result = CliRunner().invoke(main, [*line.split(), "--features", "X.npy"])
        assert result.exit_code == 0, result.output
        return result.stdout

    assert "weight is off by" in run("train t.csv --attributes weight -o m.attrilens")
    assert "Its intervals are" in run("evaluate m.attrilens t.csv --report r.html")
    assert (tmp_path / "r.html").read_text().count("estimated") == 200
    assert "nine times in ten" in run("explain m.attrilens --row 0")
    assert pd.read_csv(io.StringIO(run("predict m.attrilens --sure 0.9"))).weight_low.notna().all()
    (tmp_path / "other").mkdir()
    attrilens.train(table[:30], features=X[:30], attributes="weight", output="other/m.attrilens")
    lines = run("evaluate m.attrilens t.csv --against other/m.attrilens --report r.html")
    assert re.search(r"weight .* -[\d.]+ to -[\d.]+ +clear", lines)
    assert 'class="outcome better"' in (tmp_path / "r.html").read_text()


def test_two_models_are_compared_on_their_errors(model):
    (table, X), (test, Z) = measured(40), measured(500, 1)
    weaker = attrilens.train(table[["tilt", "spots"]], features=X, attributes="tilt,spots")
    ours, theirs = (each.evaluate(test, features=Z) for each in (model, weaker))
    found = ours.against(theirs).figures.set_index("attribute").loc["tilt"]
    one, other = ((m.predict(features=Z).tilt - test.tilt).abs() for m in (model, weaker))
    assert [found.this, found.other] == pytest.approx([one.mean(), other.mean()], rel=1e-3)
    assert found.high - found.low == pytest.approx(2 * 1.96 * (one - other).sem(), rel=0.25)


def test_a_report_does_not_judge_a_number_as_a_yes_or_no(tmp_path):
    table, X = measured(300)
    table["class"] = np.where(table.weight > 50, "heavy", "light")
    table["large"] = table.weight > 45
    model = attrilens.train(table, features=X, schema=SCHEMA | {"large": "yes/no"})
    model.evaluate(table, features=X).save_report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "of 1 attribute can be trusted" in page
    assert set(re.findall(r'data-attribute="(\d+)"[^>]*>(\w+)</a>', page)) == {("0", "large")}
    assert "<option>weight" not in page


def test_classes_are_listed_with_their_usual_sizes():
    schema = Schema(
        (Attribute("dent"), Attribute("area", NUMBER), Attribute("wear", GRADES, ("S", "M", "L")))
    )
    assert usual_answers(schema, np.array([0.9, 0.25, 0, 0.5, 0.5])) == [
        "dent",
        "area=0.25",
        "wear=M to L",
    ]
    assert usual_answers(schema, np.array([0.6, np.nan, 0.7, 0.2, 0.1])) == ["wear=S", "dent"]
