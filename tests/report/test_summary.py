import re
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

import attrilens
from attrilens.errors import InputError
from attrilens.report import maps
from attrilens.report.page import render
from attrilens.report.summary import summarise
from tests.shop import shop


def test_figures_examples_and_confusion_are_the_evaluations(model):
    rows = shop(seed=2, noise=2.5).seen()
    evaluation = model.evaluate(rows.table, features=rows.X)
    summary, predicted = summarise(evaluation.results), model.predict(features=rows.X)
    assert len(summary.headline) == 6
    for name, figure in summary.headline.items():
        assert figure.low < figure.value == evaluation[name] < figure.high

    counts = confusion_matrix(rows.table["class"], predicted["class"])
    assert (summary.confusion.counts == counts).all()
    assert summary.mixups[0].count == (counts - np.diag(counts.diagonal())).max()

    horn = next(a for a in summary.attributes if a.name == "horn")
    has = rows.table["horn"] == 1
    p, first = predicted["horn"], [found[0].row for found in horn.examples.values()]
    assert has[first].tolist() == [True, False, True]
    assert p[first].tolist() == [p[has].max(), p[~has].max(), p[has].min()]


def sections(evaluation):
    page = render(summarise(evaluation.results))
    assert not re.search(r"\bnan\b", page)
    return set(re.findall(r'<section id="([\w-]+)"', page))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("method", ["auto", "paper"])
def test_a_model_without_classes_or_without_attributes(method, fresh):
    table = fresh.table.drop(columns="class")
    model = attrilens.train(table, features=fresh.X, method=method)
    found = sections(model.evaluate(table, features=fresh.X))
    assert found == {"trust", "headline", "named", "sure", "attributes", "latent"}
    if method == "auto":
        model = attrilens.train(fresh.table[["class"]], features=fresh.X)
        found = sections(model.evaluate(fresh.table[["class"]], features=fresh.X))
        assert found == {"headline", "sure", "confusion", "latent"}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("n", [1, 3, 12])
@pytest.mark.parametrize("columns", [["class"], ["horn"], ["class", "horn", "colour"]])
def test_tiny_and_partial_tables(model, fresh, n, columns):
    rows = fresh.seen()
    found = sections(model.evaluate(rows.table[columns][:n], features=rows.X[:n]))
    assert ("confusion" in found) == ("class" in columns)


def test_vast_maps_are_cut_and_say_so(model, fresh, monkeypatch):
    monkeypatch.setattr(maps, "MOST_CLASSES", 3)
    summary = summarise(model.evaluate(fresh.table, features=fresh.X).results)
    assert summary.confusion.counts.shape == (3, 3)
    assert "3 of 8 classes" in summary.confusion.note
    assert "3 of 8 classes" in summary.class_map.note


def test_failed_rows_are_named_and_no_path_leaks(album, tmp_path):
    table = pd.read_csv(album / "labels.csv")
    table["image"] = [str(album / "images" / name) for name in table["image"]]
    table.loc[0, "image"] = str(tmp_path / "gone.png")
    table.to_csv(tmp_path / "absolute.csv", index=False)
    shutil.copytree(album / "images", tmp_path / "folder" / "dot")
    model = attrilens.load(album / "model.attrilens")
    pages = [
        render(summarise(model.evaluate(tmp_path / name).results))
        for name in ("absolute.csv", "folder")
    ]
    assert "gone.png: missing" in pages[0]
    assert "among the training rows" in pages[0]
    assert "data:image/jpeg" in pages[0]
    assert not any(tmp_path.name in page or str(album) in page for page in pages)


def test_a_report_never_replaces_a_picture(album):
    evaluation = attrilens.load(album / "model.attrilens").evaluate(
        album / "labels.csv", album / "images"
    )
    with pytest.raises(InputError, match="would overwrite"):
        evaluation.save_report(album / "images" / "000.png")


def test_a_table_of_classes_alone_gets_no_verdicts(model, fresh):
    assert not summarise(
        model.evaluate(fresh.table[["class"]], features=fresh.X).results
    ).attributes


def test_a_perfect_ap_is_only_as_sure_as_its_positives_are_many():
    truth = pd.DataFrame({"rare": np.arange(1000) < 12})
    (rare,) = summarise(attrilens.score(truth * 0.8, truth).results).attributes
    assert rare.figures["ap"].low == pytest.approx(0.025 ** (1 / 12))
