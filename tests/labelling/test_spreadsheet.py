"""Labelling without the app."""

import io

import numpy as np
import pandas as pd
from click.testing import CliRunner

import attrilens
from attrilens.cli import main
from tests.shop import shop


def test_the_next_rows_are_listed_by_line_and_some_measure_the_model(desk):
    np.save(features := desk.path.with_name("X.npy"), desk.X)
    desk.open()

    def listed():
        line = ["next-rows", str(desk.path), "--features", str(features), "--top", "40"]
        return pd.read_csv(io.StringIO(CliRunner().invoke(main, line).stdout))

    rows = listed()
    assert listed().equals(rows)
    assert rows.why.value_counts().to_dict() == {"teaches most": 30, "drawn at random": 10}
    assert (rows.line == rows.id + 2).all()
    table = desk.read()
    for name in "furry", "horn", "colour", "class":
        table.loc[rows.id, name] = desk.truth[name][rows.id].astype(str)
    table.to_csv(desk.path, index=False)
    assert desk.open().progress().random.tolist() == [10] * 4
    assert not set(listed().id) & set(rows.id)


def test_corrections_do_not_lower_the_reported_accuracy_and_checked_rows_count():
    made, test = shop(each=80, noise=2), shop(each=80, noise=2, seed=1)
    truth = made.table[["class", "furry"]]
    begun = truth.astype(object).where(truth.index.to_series() < 150)
    first = attrilens.train(begun, features=made.X)
    filled = first.fill(begun, features=made.X).assign(**truth)
    corrected = attrilens.train(filled, features=made.X)
    checked = attrilens.train(filled.assign(row_checked="x"), features=made.X)
    assert corrected.summary["rows"] < 400 < checked.summary["rows"] == 720
    said = [model.summary["validation"]["class_accuracy"] for model in (first, corrected, checked)]
    assert said[1] > said[0] - 0.04
    assert abs(said[2] - checked.evaluate(test.table, features=test.X)["class_accuracy"]) < 0.05
