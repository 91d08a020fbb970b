"""Figures rest on a sample that stands for all the pictures, and that no model has had a say in."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import attrilens
from attrilens.io.tables.sampling import batch_weights


@pytest.fixture
def noisy(desk):
    """A desk with one attribute that can be told about four times in five."""

    def of_size(count):
        rng = np.random.default_rng(0)
        desk.X = rng.normal(size=(count, 6)).astype("f4")
        desk.truth = pd.DataFrame({"a": desk.X[:, 0] + rng.normal(0, 0.8, count) > 0})
        return desk

    return of_size


def measured(model):
    return model.summary["validation"]["attributes"][0]["known"]


@pytest.mark.parametrize("step", ["next rows", "page"])
def test_the_labels_that_a_table_came_with_go_on_measuring_it(noisy, step):
    desk = noisy(3000)
    desk.save(
        desk.truth.astype(object).where(desk.truth.index.to_series() < 1500).reset_index(names="id")
    )
    work = desk.open(None)
    if step == "page":
        desk.answer(work)
    else:
        work.next_rows()
    alone = attrilens.train(desk.read(), features=desk.X)
    assert 1500 <= measured(desk.train()) == measured(alone) <= 1524


@pytest.mark.parametrize("labeller", ["honest", "accepts every guess"])
def test_a_full_column_does_not_make_the_models_picks_the_sample(noisy, labeller):
    desk = noisy(600)
    work, random_rows = desk.open({"a": "yes/no"}), 0
    while page := work.ask():
        guessed = labeller != "honest" and not page.random
        work.answer(page, page.guesses if guessed else desk.right(page))
        random_rows += page.random * len(page.rows)
    progress = work.progress().iloc[0]
    assert (progress.answers, progress.random) == (600, random_rows)
    assert random_rows == 120 == measured(desk.train())
    assert progress.accuracy == pytest.approx(0.78, abs=0.08)


def test_nor_does_a_column_that_is_completed_in_a_spreadsheet(noisy):
    desk = noisy(300)
    desk.answer(work := desk.open({"a": "yes/no"}), 3)
    picked = work.answers().query("asked == 'picked'").index
    desk.save(desk.read().assign(a=desk.truth.a.map({True: "yes", False: "no"})))
    assert len(picked) == 48
    assert not work.answers().validation[picked].any()


def test_new_pictures_of_another_kind_are_drawn_and_weighed(photos, album, tmp_path, capsys):
    truth = (pd.read_csv(album / "labels.csv").set_index("image").top == "Y").to_dict()

    def answer(work):
        work.answer(page := work.ask(), [truth[key] for key in page.keys])
        return page

    work = photos(schema={"top": "yes/no"})
    while work.ask():
        answer(work)
    assert work.progress()[["accuracy", "verdict"]].to_numpy().tolist() == [[1, "done"]]
    rng = np.random.default_rng(0)
    for number in range(360):
        noise = rng.integers(256, size=(8, 8, 3), dtype=np.uint8)
        Image.fromarray(noise).save(tmp_path / "images" / f"new {number}.png")
        truth[f"new {number}.png"] = rng.random() < 0.5

    work = photos()
    assert work.progress().verdict[0] == "more"
    assert work.progress().accuracy.isna().all()
    how = {"images": tmp_path / "images", "backbone": str(album / "pixels.onnx")}
    attrilens.train(work.table, **how)
    assert "360 rows joined labels.csv later" in capsys.readouterr().err
    page = answer(work)
    assert page.random
    assert all(key.startswith("new") for key in page.keys)
    # A quarter of the pictures can be told. They are two thirds of the sample.
    assert work.progress().accuracy[0] == pytest.approx(0.625, abs=0.13)
    figures = attrilens.train(work.table, **how).summary["validation"]["attributes"][0]
    assert figures["auc"] < 0.8


def test_each_attributes_sample_is_weighed_by_the_batches_sizes():
    batches, sample = np.repeat([1, 2], [1500, 900]), np.zeros((2400, 2), bool)
    sample[:1500, 0] = sample[:30, 1] = sample[1500:1524] = True
    weights = batch_weights(batches, sample)
    for column in sample.T:
        share = np.average(batches[column] == 2, weights=weights[column])
        assert share == pytest.approx(900 / 2400, abs=0.01)


def test_a_table_keeps_its_sample_with_either_of_our_columns(noisy, capsys):
    desk = noisy(600)
    desk.answer(desk.open({"a": "yes/no"}), 4)
    table = desk.read()
    for column in "random_order", "attrilens_row":
        assert measured(attrilens.train(table.drop(columns=column), features=desk.X)) == 24
    desk.save(table[["id", "a"]])
    assert measured(desk.train()) == 24
    desk.path.with_suffix(".answers.jsonl").unlink()
    desk.train()
    assert "lost its log and its record of the random rows" in capsys.readouterr().err


def test_rows_that_may_yet_be_drawn_show_no_guess(desk):
    desk.answer(work := desk.open(), 2, "furry")
    page = work.ask("furry", rows=range(540), size=540)
    unguessed = [row for row, guess in zip(page.rows, page.guesses, strict=True) if guess is None]
    assert len(unguessed) == 540 // 5 - 24
    work.answer(page, desk.right(page))
    assert not work.answers().query("validation").guess_shown.any()


def test_a_label_that_is_corrected_on_a_page_stays_in_the_sample(noisy):
    desk = noisy(300)
    page = (work := desk.open({"a": "yes/no"})).ask("a", rows=range(24))
    desk.save(desk.read().assign(a=desk.truth.a.map({True: "yes", False: "no"})))
    before = work.answers().validation
    work.answer(page, ~desk.truth.a[page.rows], overwrite=True)
    assert before.all()
    assert work.answers().validation.all()
