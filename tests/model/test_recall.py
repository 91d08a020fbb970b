"""A recall that is asked for is kept, and what fails is named."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import norm

import attrilens
from attrilens.cli import main
from attrilens.core.progress import Notes
from attrilens.core.recall import fit_recall
from attrilens.core.targets import Targets
from tests.model.test_agreement import inspected


@pytest.mark.parametrize("copies", [1, 5])
def test_the_promise_is_seldom_broken_and_the_cut_is_not_far_too_low(copies):
    rng, recalls = np.random.default_rng(0), []
    for _ in range(300):
        scores, count = rng.normal(size=(200, 1)).repeat(copies, axis=0), 200 * copies
        groups = np.arange(200).repeat(copies)
        targets = Targets(np.ones((count, 1)), np.full(count, -1), 0, np.ones(count), groups)
        calibration = fit_recall(scores, np.empty((0, 2), int), np.empty((count, 0)), targets)
        recalls.append(norm.sf(calibration.cut(0, 0.95)[0]))
    assert np.mean(np.array(recalls) < 0.95) <= 0.1
    assert np.median(recalls) < 0.98


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    (table, X), path = inspected(1500), tmp_path_factory.mktemp("recall") / "m.attrilens"
    attrilens.train(table.assign(kind="k" + table["class"]), features=X, output=path)
    return attrilens.load(path)


@pytest.mark.parametrize("name", ["defect", "crack", "class=crack", "kind=kcrack"])
def test_an_attribute_a_class_or_a_value_is_found_as_often_as_asked(model, name):
    (test, Z), notes = inspected(6000, 1), Notes()
    has = test.defect if name == "defect" else test["class"] == "crack"

    def flagged(**how):
        found = model.predict(features=Z, progress=notes, **how)
        is_class = name in ("crack", "class=crack")
        return found["class"] == "crack" if is_class else found.tags.str.contains(name)

    assert flagged()[has].mean() < 0.8
    given = flagged(recall={name: 0.95})
    assert 0.94 <= given[has].mean() < 0.99
    said = float(notes.texts[0].split("flags about ")[1].split("%")[0])
    assert said == pytest.approx(100 * given.mean(), abs=4)


def test_evaluate_and_fill_take_the_same_cut(model):
    test, Z = inspected(2000, 1)
    how = {"features": Z, "recall": {"defect": 0.95}}
    assert model.evaluate(test, **how).attributes.recall[0] > 0.94
    filled = model.fill(test[["left"]], **how)
    assert (filled.defect == "True").equals(model.predict(**how).tags.str.contains("defect"))


@pytest.mark.parametrize(
    ("how", "message"),
    [
        (
            {"recall": {"crack": 0.999}},
            r"needs 2,302 examples, and it had 2\d\d. Label 2,0\d\d more",
        ),
        ({"recall": {"defect": 98}}, "a share from 0.5"),
        ({"recall": {"defcet": 0.9}}, "Did you mean 'defect'"),
        ({"recall": {"crack": 0.9, "dent": 0.9}}, "Ask for one"),
        ({"recall": {"defect": 0.9}, "sure": 0.9}, "exclude each other"),
    ],
)
def test_a_recall_that_cannot_be_promised_is_refused(model, how, message):
    with pytest.raises(attrilens.InputError, match=message):
        model.predict(features=inspected(5)[1], **how)


def test_the_commands_name_what_fails(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, X = inspected(600)
    table.loc[:29, "class"] = "haze"
    table.to_csv("t.csv", index=False)
    np.save("X.npy", X)

    def run(line):
        return CliRunner().invoke(main, [*line.split(), "--features", "X.npy"]).output

    trained = run("train t.csv -o m.attrilens")
    seldom = trained.split("Seldom found: ")[1]
    assert "class haze (0 of 30)" in seldom
    assert "class free" not in seldom
    assert "component" not in trained
    assert "To find 90% of 'defect'" in run("predict m.attrilens --recall defect=0.9")
    assert "as in defect=0.98" in run("predict m.attrilens --recall defect")
    said = run("predict m.attrilens --sure 0.6 -o p.csv")
    settled = pd.read_csv("p.csv").unsure.isna().sum()
    assert 0 < settled < 600
    assert f"{settled} of 600 pictures" in said
    assert f"{settled / 6:.1f}% of the pictures need no check" in run(
        "evaluate m.attrilens t.csv --sure 0.6"
    )
